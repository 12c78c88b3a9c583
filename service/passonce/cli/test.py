"""`passonce test`"""

import json
import re
from collections.abc import Sequence

import click

from passonce.cli import console
from passonce.cli.options import reading_options

TABLE_ROW = re.compile(r'\{\n +"(?:threshold|from)": [-\d][^}]*\}')  # each gets one line


@click.command()
@click.argument("snapshot", metavar="MODEL")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@reading_options
def test(snapshot: str, paths: Sequence[str], options: dict[str, str]) -> None:
    """Print the model's metrics on labelled files, as JSON.

    Nothing is learned.
    """
    with console.importing():
        from passonce import training
        from passonce.training.local_files import LocalFiles

        model = console.load(snapshot)
    with console.progress() as progress:
        files = LocalFiles(paths, options, progress)
        report = training.evaluate(model, files)
    click.echo(TABLE_ROW.sub(lambda row: " ".join(row[0].split()), json.dumps(report, indent=2)))
    console.warn(files, (warning["detail"] for warning in report["warnings"]))
