"""`passonce predict`"""

import sys
from collections.abc import Sequence

import click

from passonce.cli import console
from passonce.cli.options import reading_options

SLICE_ROWS = 1024  # a prediction may list a thousand classes


@click.command()
@click.argument("snapshot", metavar="MODEL")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option("--explain", is_flag=True, help="Add the features that moved each prediction most.")
@click.option("--quantiles", metavar="0.05,0.95", help="Add these quantiles of a regression's label.")
@reading_options
def predict(snapshot: str, paths: Sequence[str], explain: bool, quantiles: str | None, options: dict[str, str]) -> None:
    """Print one JSON prediction a row.

    Labels are ignored. With --on-error skip, each prediction gives its row's line.
    """
    with console.importing():
        import msgspec

        from passonce.learners.base.intervals import levels_of
        from passonce.training.local_files import LocalFiles
        from passonce.training.sources import slices

        model = console.load(snapshot)
    encoder, levels = msgspec.json.Encoder(), () if quantiles is None else levels_of(quantiles)
    with console.progress(not sys.stdout.isatty()) as progress, LocalFiles(paths, options, progress) as files:
        for rows in slices(files.batches(model, labelled=False), SLICE_ROWS):
            answers = model.predict_batch(rows, explain, levels)
            for name, values in (("id", rows.ids), ("line", files.skip and files.lines(rows))):
                for answer, value in zip(answers, values or ()):
                    if value is not None:
                        answer[name] = value
            sys.stdout.buffer.write(encoder.encode_lines(answers))
            sys.stdout.buffer.flush()
    console.warn(files, (notice.detail for notice in files.notices))
