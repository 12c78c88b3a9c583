"""What the commands share: results go to stdout, and all else to stderr."""

import gc
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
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
    """Modules never die, so the collector need not walk them as they load, nor later, nor at exit."""
    gc.disable()
    try:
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


def require_writable(out: Path, inputs: Sequence[str]) -> None:
    """Now, and not after hours of training."""
    if out.exists() and not out.is_file():
        raise click.BadParameter(f"{out} is a folder or a device: name a file", param_hint="--out")
    if out.exists() and any(Path(path).exists() and out.samefile(path) for path in inputs):
        raise click.BadParameter(f"{out} is one of the files to be read", param_hint="--out")
    if str(out) == "-":
        raise click.BadParameter("a model cannot go to standard output: name a file", param_hint="--out")
    try:
        tempfile.NamedTemporaryFile(dir=out.parent, prefix=out.name, suffix=".trial").close()
    except OSError as error:
        raise click.BadParameter(f"cannot write {out}: {error.strerror}", param_hint="--out") from None


def kept_examples(model: "Model") -> int:
    return model.learner.size()["kept_examples"]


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
