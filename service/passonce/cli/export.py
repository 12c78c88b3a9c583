"""`passonce export`"""

from pathlib import Path

import click

from passonce.cli import console


@click.command()
@click.argument("snapshot", metavar="MODEL")
@click.option("--out", "-o", metavar="FILE", required=True, type=Path, help="The file to write.")
def export(snapshot: str, out: Path) -> None:
    """Write a model that predicts the same and holds no example, to hand on."""
    console.require_writable(out, [snapshot])
    with console.importing():
        model = console.load(snapshot)
    model.exported().save(out)
    console.say(f"wrote {out}, without the {console.counted(console.kept_examples(model), 'example')} of {snapshot}")
