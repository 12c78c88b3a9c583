"""What the benchmarks share: their arguments, their clock, and the look of their tables and plots."""

import argparse
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")

FIGURES = Path(__file__).resolve().parent.parent / "docs" / "figures"
KEPT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "passonce-benchmarks")
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")  # Okabe and Ito's
STYLE = {
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4,
}


def parser(description: str | None, needs_data: bool = False) -> argparse.ArgumentParser:
    """A parser with `--data`, to which a benchmark may add arguments of its own."""
    made = argparse.ArgumentParser(description=description)
    about = "a folder of public data sets, laid out as docs/benchmarks/data.md says"
    made.add_argument("--data", type=Path, metavar="DIR", required=needs_data, help=about)
    return made


def comparing(made: argparse.ArgumentParser) -> argparse.ArgumentParser:
    made.add_argument("--sets", nargs="+", metavar="SET", help="only these")
    made.add_argument("--learners", nargs="*", metavar="NAME", default=["auto"], help="ours; none runs only the peers")
    return made


def kept(name: str, package: str, compute: Callable[[], T]) -> T:
    """A peer's result, computed once for each version of its package. Delete `KEPT` to start anew. Not for times."""
    path = KEPT / f"{package}-{version(package)}" / f"{name}.json"
    if not path.exists():
        result = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(result)
    return json.loads(path.read_text())


class Timed(NamedTuple, Generic[T]):
    seconds: float
    result: T


def best_of(runs: int, work: Callable[[], T], clock: Callable[[], float] = time.perf_counter) -> Timed[T]:
    """The shortest time of several runs, and the last one's result. With two or more, compiling is not counted."""
    times = []
    for _ in range(runs):
        start = clock()
        result = work()
        times.append(clock() - start)
    return Timed(min(times), result)


def ratio(value: float) -> str:
    return f"{value:.0f}×" if value >= 20 else f"{value:.1f}×" if value >= 1 else f"{value:.2f}×"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it comes. Floats get three digits; pass a string for more."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


@contextmanager
def plot(name: str, columns: int = 1, rows: int = 1, **options: Any) -> Iterator[Any]:
    """Matplotlib axes (an array of them, for several panels), which end up in docs/figures/NAME.png."""
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from PIL import Image

    with matplotlib.rc_context({**STYLE, "axes.prop_cycle": matplotlib.cycler(color=COLOURS)}):
        size = options.pop("figsize", (min(2 + 3.5 * columns, 11), 3.4 * rows))
        figure = Figure(size, dpi=110, layout="constrained")
        yield figure.subplots(rows, columns, **options)
        for axes in figure.axes:
            if axes.get_legend_handles_labels()[0] and not axes.get_legend():
                axes.legend()
        pixels, shape = FigureCanvasAgg(figure).print_to_buffer()
    FIGURES.mkdir(parents=True, exist_ok=True)
    Image.frombytes("RGBA", shape, pixels).convert("RGB").quantize(128).save(FIGURES / f"{name}.png", optimize=True)
    print(f"\nThe plot is docs/figures/{name}.png")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"
    return f"{value:,}" if type(value) is int else "" if value is None else str(value)
