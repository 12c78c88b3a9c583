"""`passonce train`"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from passonce.cli import console
from passonce.cli.options import reading_options

if TYPE_CHECKING:
    from passonce.model import Model

EXPORT = "passonce export writes a model without them"


def _spec(context: click.Context, flag: click.Parameter, given: str) -> dict[str, Any]:
    try:
        spec = json.loads(given if given.lstrip().startswith(("{", "[")) else Path(given).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise click.BadParameter(f'give JSON such as \'{{"learner": "sgd"}}\', or a file of it ({error})') from None
    if not isinstance(spec, dict):
        raise click.BadParameter('a spec is a JSON object, such as {"learner": "sgd"}')
    return spec


def _passes(context: click.Context, flag: click.Parameter, given: str | None) -> int | str | None:
    if given is None or given == "auto":
        return given
    if not given.isdecimal() or not int(given):
        raise click.BadParameter("give a number from 1, or auto")
    return int(given)


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option("--out", "-o", metavar="MODEL", required=True, type=Path, help="The snapshot file to write.")
@click.option("--spec", metavar="JSON|FILE", default="{}", callback=_spec, help="The learner and its settings.")
@click.option(
    "--task",
    type=click.Choice(["classification", "regression", "multilabel", "choice"]),
    help="By default the first label tells.",
)
@reading_options
@click.option("--passes", metavar="N|auto", callback=_passes, help="1 by default. auto stops when more gain nothing.")
@click.option("--validation", metavar="FILE", help="Make passes while the loss on this file falls, and keep the best.")
@click.option(
    "--shuffle/--no-shuffle",
    default=None,
    help="Take the examples in a new random order in each pass. By default, only if they are sorted by label.",
)
@click.option("--seed", metavar="N", default=0, type=click.IntRange(0), help="For shuffles and --passes auto.")
@click.option(
    "--distort",
    metavar="N",
    type=click.IntRange(1),
    help="Learn N images in all, going round the files and distorting each afresh.",
)
@click.option("--start-from", metavar="MODEL", help="For a reader: a convnet that knows its characters.")
@click.option("--ray", metavar="local|ADDRESS", help="Learn shards in parallel on Ray, and merge them.")
@click.option("--shards", metavar="N", type=click.IntRange(1, 10_000), help="For --ray. By default, up to 64.")
def train(
    paths: Sequence[str],
    out: Path,
    spec: dict[str, Any],
    task: str | None,
    options: dict[str, str],
    passes: int | Literal["auto"] | None,
    validation: str | None,
    shuffle: bool | None,
    seed: int,
    distort: int | None,
    start_from: str | None,
    ray: str | None,
    shards: int | None,
) -> None:
    """Learn from files, in order, and write the model.

    A FILE may be compressed; - is standard input. The model remembers how its files were read.
    Images come in a folder with a subfolder for each class, a table of their paths, or an IDX file.
    """
    if validation and passes not in (None, "auto"):
        raise click.UsageError("--validation chooses the number of passes, so leave out --passes")
    if ray is not None and (validation or shuffle or passes not in (None, 1)):
        raise click.UsageError("--ray makes one pass in order, so leave out --passes, --validation and --shuffle")
    if distort and (validation or passes not in (None, 1) or ray is not None):
        raise click.UsageError("--distort makes one long pass, so leave out --passes, --validation and --ray")
    if shards and ray is None:
        raise click.UsageError("--shards needs --ray")
    console.require_writable(out, [*paths, validation or "-", options.get("labels", "-")])
    with console.importing():
        from passonce import training
        from passonce.model import Model
        from passonce.training.local_files import LocalFiles
    with console.progress() as progress:
        files = LocalFiles(paths, options, progress)
        if "learner" not in spec and files.format_names()[0] == "conll":
            spec = {"learner": "crf", **spec}
        with console.importing():
            model = Model(spec | ({"task": task} if task else {}))
        if start_from:
            model.start_from(console.load(start_from))
        held_out = LocalFiles([validation], options | {"labels": ""}, progress) if validation else None
        plan = training.Plan("auto" if validation else passes or 1, shuffle, seed, held_out, distort)
        if ray is None:
            trained = training.train(model, files, plan)
        elif any(reading.input == "images" for reading in files.readings(model)):
            raise click.ClickException("models of images cannot be merged, so leave out --ray")
        else:
            from passonce.training.cluster import train_on_ray

            trained = train_on_ray(model, files, ray, plan, shards)
    trained.model.save(out)
    if held_out:
        console.warn(held_out, (notice.detail for notice in held_out.notices if notice not in files.notices))
    console.warn(files, (warning["detail"] for warning in files.warnings(trained.model)))
    if trained.was_sorted:
        where = "" if ray is None else ", here and not on Ray"
        console.say(
            f"the examples are sorted by label, so they were learned shuffled{where}; --no-shuffle forbids that"
        )
    learned = f"{console.counted(trained.model.version, 'example')} in {console.counted(trained.passes, 'pass')}"
    console.say(f"learned {learned}, and wrote {out}")
    console.say(_estimate(trained.model) + ("; but they were distortions, so test on other images" if distort else ""))
    if kept := console.kept_examples(trained.model):
        remedy = "it cannot predict without them" if "support_vectors" in trained.model.learner.size() else EXPORT
        console.say(f"{out} holds {kept:,} of the examples; {remedy}")


def _estimate(model: "Model") -> str:
    """The first examples met a model that knew little, so the later ones tell better what new rows will score."""
    if model.learner.supervised:
        count, losses = model.history.later_half()
        figures = {"accuracy": 1 - losses["error"]} if "error" in losses else {"rmse": losses["squared_error"] ** 0.5}
        figures |= {"log_loss": losses["log_loss"]} if "log_loss" in losses else {}
    else:
        recent = model.metrics["recent"]
        count, figures = (
            recent["examples"],
            {n: recent[n] for n in ("micro_f1", "accuracy", "reward", "value", "rmse", "f1", "loss") if n in recent},
        )
    listed = ", ".join(f"{name} {value:.6g}" for name, value in figures.items())
    return f"the last {count:,}, each scored before it was first learned: {listed}"
