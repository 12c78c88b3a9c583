"""The flags that say how files are read, for every command that reads one."""

import functools
from collections.abc import Callable
from typing import Any

import click

COLUMNS = {
    "ignore": "Columns to leave out.",
    "category": "Columns that are categories, whatever they look like.",
    "text": "Columns that are text, whatever they look like.",
}
FLAGS = {
    "format": click.option(
        "--format",
        metavar="F",
        help="json, ndjson, csv, tsv, parquet, xlsx, libsvm, vw, conll or idx. By default, as the file's name ends.",
    ),
    "label": click.option("--label", metavar="COL", help="The label's column: a name, a position from 1, or last."),
    "labels": click.option("--labels", metavar="FILE", help="An IDX file's labels. By default, named as MNIST's are."),
    **{
        role: click.option(f"--{role}", metavar="COL,...", multiple=True, help=meaning)
        for role, meaning in COLUMNS.items()
    },
    "weight": click.option("--weight", metavar="COL", help="The column of the examples' weights."),
    "decimal": click.option("--decimal", type=click.Choice(["point", "comma"]), help="Settles 1.234 and 1,234."),
    "date_order": click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="Settles 01/02/2024."),
    "delimiter": click.option(
        "--delimiter", metavar="CHAR", help="One character, tab or space. By default it is detected."
    ),
    "on_error": click.option(
        "--on-error", type=click.Choice(["fail", "skip"]), help="Stop at a bad row (the default), or leave it out."
    ),
}


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags. Those that were given reach the command as `options`, spelled as in a query."""

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        values = {name: given.pop(name) for name in FLAGS}
        options = {name: ",".join(value) if name in COLUMNS else value for name, value in values.items() if value}
        command(**given, options=options)

    decorated: Callable[..., None] = gathered
    for flag in reversed(FLAGS.values()):
        decorated = flag(decorated)
    return decorated
