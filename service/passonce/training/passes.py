"""One pass over some files, or several."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from passonce.data.batch import Batch
from passonce.data.inputs.distortions import distorted
from passonce.errors import BadInput
from passonce.model import Model
from passonce.state import Json
from passonce.training.order import LabelOrder
from passonce.training.sources import Files, Progress, quiet, slices
from passonce.training.spill import Spill
from passonce.training.stopping import best_pass, two_samples
from passonce.training.tasks import require_task, with_task

DISTORTED_ROWS = 1024


@dataclass(frozen=True, slots=True)
class Plan:
    passes: int | Literal["auto"] = 1
    shuffle: bool | None = None  # anew for each pass; None shuffles files that are sorted by their label
    seed: int = 0
    validation: Files | None = None  # for `auto` passes
    distort: int | None = None  # the images to learn in all, each a fresh distortion of one in the files


class Trained(NamedTuple):
    model: Model  # not the one that was given, if an earlier pass proved best
    passes: int
    was_sorted: bool = False  # and so was shuffled, unasked


class Passes:
    """Makes a model's passes. Later ones read a spill of the first, so files are parsed once and may be pipes."""

    def __init__(self, model: Model, plan: Plan, kept: Spill, progress: Progress = quiet) -> None:
        self.model, self.plan, self.kept, self.progress = model, plan, kept, progress
        self.random = np.random.default_rng(plan.seed) if plan.shuffle else None
        self.made, self.was_sorted = 1, False

    def arranged(self, batches: Iterator[Batch], files: int) -> Iterator[Batch]:
        """The batches in the order of the first pass. They wait on disk for as long as they may have to be shuffled."""
        order = LabelOrder(self.model, files) if self.plan.shuffle is None else None
        with Spill() as waiting:
            for batch in batches:
                if not waiting.rows:
                    self.model.check(batch)  # an unclear task is refused now, and not once all has been read
                if not (order.add(batch) if order else self.plan.shuffle):
                    yield from chain(waiting, [batch])
                    break
                waiting.add(batch)
            else:
                if order and order.is_sorted():
                    self.random, self.was_sorted = np.random.default_rng(self.plan.seed), True
                yield from with_task(self.model, self.ordered(waiting, "pass 1"))
        yield from batches

    def first(self, batches: Iterable[Batch]) -> None:
        """Of rows that are checked as each batch is drawn."""
        learner, more = self.model.learner, self.plan.passes != 1
        if more and learner.revisits:
            learner.keep_all()
        for batch in batches:
            for rows in slices([batch]):
                self.model.learn_checked(rows)
            if self.plan.passes == "auto" or (more and not learner.revisits):
                self.kept.add(batch.counted())

    def distorted(self, batches: Iterable[Batch], total: int) -> Iterator[Batch]:
        """So many examples, going round the batches. Later rounds read a spill of the first."""
        count = 0
        for batch in slices(chain(self._keeping(batches), self._rounds()), DISTORTED_ROWS):
            batch = batch.slice(0, total - count)
            yield replace(batch, x=distorted(batch.x, count))
            count += len(batch)
            self.progress("distorting", count, count / total)
            if count == total:
                return

    def _keeping(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            if batch.input != "images":
                raise BadInput("--distort is for images, and these examples are not")
            if len(batch := batch.counted()):
                self.kept.add(batch)
                yield batch

    def _rounds(self) -> Iterator[Batch]:
        while self.kept.rows:
            yield from self.kept.shuffled(self.random) if self.random else self.kept

    def another(self) -> None:
        self.made += 1
        stage = f"pass {self.made}"
        if self.model.learner.revisits:
            self.progress(stage, 0, None)
            self.model.learner.revisit()
        else:
            for batch in slices(self.ordered(self.kept, stage)):
                self.model.relearn(batch)

    def ordered(self, rows: Spill, stage: str) -> Iterator[Batch]:
        count = 0
        for batch in rows.shuffled(self.random) if self.random else rows:
            yield batch
            count += len(batch)
            self.progress(stage, count, count / rows.rows)


def train(model: Model, files: Files, plan: Plan) -> Trained:
    """Teach a new model the files, and how to read more like them."""
    with ExitStack() as stack:
        passes = Passes(model, plan, stack.enter_context(Spill()), files.progress)
        with files:
            batches = _checked(model, files, passes.arranged(with_task(model, files.batches(model)), len(files.paths)))
            passes.first(passes.distorted(batches, plan.distort) if plan.distort else batches)
        if not model.version:
            raise BadInput("there are no examples to learn" + "".join(f"; {reason}" for reason in files.reasons[:1]))
        remember(model, files)
        if plan.validation:
            with plan.validation as held_out:
                validation = stack.enter_context(Spill())
                for batch in _checked(model, held_out, held_out.batches(model)):
                    validation.add(batch)
            if not validation.rows:
                raise BadInput("the validation file has no examples")
            best = best_pass(model, passes.another, validation)
            return Trained(Model.from_bytes(best.snapshot), best.passes, passes.was_sorted)
        for _ in range(1, _passes_needed(passes) if plan.passes == "auto" else plan.passes):
            passes.another()
        return Trained(model, passes.made, passes.was_sorted)


def evaluate(model: Model, files: Files) -> Json:
    """The model's metrics on files that it does not learn."""
    scorer, rows = model.learner.scorer(), 0
    with files:
        for batch in slices(files.batches(model)):
            try:
                scorer.add(batch)
            except BadInput:
                if not files.skip:
                    raise
                scorer.add(batch := files.without(batch, model.check(batch)))
            rows += int(np.count_nonzero(batch.weights))
    if not rows:
        raise BadInput("there are no examples to test on")
    report = {"examples": rows, **scorer.report()}
    return report | {"warnings": [notice._asdict() for notice in files.notices] + report.get("warnings", [])}


def remember(model: Model, files: Files) -> None:
    """Write into the model's spec how the files were read, and into its warnings what their reader noticed."""
    require_task(model)
    model.spec = msgspec.structs.replace(model.spec, **_spec_keys(model, files.options) | files.spec_keys)
    model.met |= files.met & set(model.spec.columns or ())
    for notice in files.notices:
        model.warn(notice)


def _spec_keys(model: Model, options: Mapping[str, str]) -> Json:
    reading = model.reading({**options, "format": "csv"})
    keys = {"label": reading.label, "decimal": reading.decimal, "date_order": reading.date_order}
    return keys | {"columns": dict(reading.columns) or None}


def _checked(model: Model, files: Files, batches: Iterable[Batch]) -> Iterator[Batch]:
    for batch in batches:
        if len(sound := files.without(batch, model.check(batch))):
            yield sound


def _passes_needed(passes: Passes) -> int:
    model, plan, rows = passes.model, replace(passes.plan, shuffle=passes.random is not None), passes.kept
    with Spill() as learned, Spill() as held_out, Spill() as kept:
        two_samples(rows, np.random.default_rng(plan.seed), learned, held_out)
        if not held_out.rows:
            return 1
        twin = Model(msgspec.to_builtins(model.spec))
        trial = Passes(twin, plan, kept)
        trial.first(learned)
        return best_pass(twin, trial.another, held_out).passes
