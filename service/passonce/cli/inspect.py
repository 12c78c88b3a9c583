"""`passonce inspect`"""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import click

from passonce import limits
from passonce.cli import console, with_flags
from passonce.cli.options import reading_options
from passonce.errors import shown

if TYPE_CHECKING:
    from passonce.training.inspection import FieldSummary, Inspection

LISTED_COLUMNS, LISTED_LABELS = 100, 10


@click.command()
@click.argument("path", metavar="FILE")
@reading_options
def inspect(path: str, options: dict[str, str]) -> None:
    """Show how a file will be read: its columns, missing values, labels and bad rows.

    Nothing is learned. Give it the options that you would give train.
    """
    with console.importing():
        from passonce.training import inspection
        from passonce.training.local_files import LocalFiles

    with console.progress() as progress:
        found = inspection.inspect(path, options, progress, LocalFiles)
    click.echo(
        ", ".join(
            filter(None, [found.format, found.schema and found.schema.dialect, console.counted(found.rows, "example")])
        )
    )
    for paragraph in (_columns(found), _labels(found), _faults(found)):
        if lines := list(paragraph):
            click.echo("\n" + "\n".join(lines))


def _columns(found: "Inspection") -> Iterator[str]:
    summaries = found.summaries()
    listed = [_cells(summary, found.rows) for summary in islice(summaries, LISTED_COLUMNS)]
    table = [("column", "read as", "missing", "distinct", "such as"), *listed] if listed else []
    widths = [max(map(len, cells)) for cells in zip(*table)]
    for cells in table:
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(cells, "<<>><", widths)).rstrip()
    if next(summaries, None):
        yield "and more"


def _cells(summary: "FieldSummary", rows: int) -> tuple[str, str, str, str, str]:
    name, kind, seen, values = summary
    distinct = "" if values is None else f"{len(values):,}" if len(values) <= limits.CLASSES else f">{limits.CLASSES:,}"
    missing = "" if seen is None else f"{max(rows - seen, 0):,}"
    return _printable(name, 30), kind, missing, distinct, _printable(", ".join((values or [])[:3]), 44)


def _labels(found: "Inspection") -> Iterator[str]:
    labels, (least, most) = found.labels(), found.span
    if not labels:
        yield "labels: none; name their column with --label"
        return
    if found.task not in ("classification", "multilabel") and (found.task or len(labels) > LISTED_LABELS):
        yield f"labels: numbers from {least:g} to {most:g}"
    elif len(labels) > limits.CLASSES:
        yield f"labels: over {limits.CLASSES:,} different ones, which is too many for classes"
    else:
        more = f" and {len(labels) - LISTED_LABELS} more" if len(labels) > LISTED_LABELS else ""
        yield "labels: " + ", ".join(f"{shown(label)} ({count:,})" for label, count in labels[:LISTED_LABELS]) + more
    if found.format != "conll":
        yield f"task: {found.task or 'unclear from the labels; add --task classification or --task regression'}"


def _faults(found: "Inspection") -> Iterator[str]:
    yield from (f"warning: {with_flags(notice.detail)}" for notice in found.notices)
    if found.unlabelled and found.counts:
        yield f"{console.counted(found.unlabelled, 'example')} with no label, which --on-error skip leaves out"
    if found.skipped:
        yield f"{console.counted(found.skipped, 'bad row')}, which --on-error skip leaves out:"
        yield from (f"  {with_flags(str(reason))}" for reason in found.reasons)


def _printable(text: str, most: int) -> str:
    """A file's control characters must not reach the terminal."""
    text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
    return text if len(text) <= most else text[: most - 3] + "..."
