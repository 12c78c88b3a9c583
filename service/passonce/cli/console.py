"""What the commands share: results go to stdout, and all else to stderr."""

import gc
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from passonce.cli import with_flags
from passonce.errors import BadSnapshot

if TYPE_CHECKING:
    from passonce.model import Model
    from passonce.training import Files, Progress

BAR = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


@contextmanager
def progress(wanted: bool = True) -> Iterator["Progress"]:
    """A bar for each stage in turn, on a terminal only."""
    bars: dict[str, Any] = {}

    def show(stage: str, examples: int, done: float | None) -> None:
        from tqdm import tqdm

        if stage not in bars:
            close()
            shape = {"total": 1, "bar_format": BAR} if done is not None else {"unit": " examples", "unit_scale": True}
            bars[stage] = tqdm(desc=stage, leave=False, **shape)
        if done is not None:
            bars[stage].set_postfix_str(f"{examples:,} examples", refresh=False)
        bars[stage].update((examples if done is None else done) - bars[stage].n)

    def close() -> None:
        while bars:
            bars.popitem()[1].close()

    try:
        yield show if wanted and sys.stderr.isatty() else lambda *_: None
    finally:
        close()


@contextmanager
def importing() -> Iterator[None]:
    """numba is many objects that never die. The collector need not walk them as they load, nor later, nor at exit."""
    gc.disable()
    try:
        import numba  # noqa: F401 - from deeper down, its loops straddle two of CPython's stack chunks: an mmap a call

        yield
    finally:
        gc.freeze()
        gc.enable()


def load(path: str) -> "Model":
    from passonce.model import Model

    try:
        return Model.load(path)
    except BadSnapshot as error:
        error.add_note(path)
        raise


def say(message: str) -> None:
    click.echo(message, err=True)


def warn(files: "Files", warnings: Iterable[str]) -> None:
    for detail in warnings:
        say(f"warning: {with_flags(detail)}")
    if files.skipped:
        say(f"skipped {counted(files.skipped, 'bad row')}{', such as' if files.skipped > len(files.reasons) else ''}:")
        for reason in files.reasons:
            say(f"  {with_flags(reason)}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
