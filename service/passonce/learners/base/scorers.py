"""Tests a classifier or regressor on labelled batches that it does not learn."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Notice
from passonce.data.classes import Classes, label_faults, quantities
from passonce.data.inputs.features import Features
from passonce.errors import shown
from passonce.learners.base.intervals import HIGH, LOW, with_coverage
from passonce.learners.base.protocol import Guess, Scorer
from passonce.metrics.scores import ClassMetrics, QuantityMetrics
from passonce.metrics.tally import Tally
from passonce.spec import Task
from passonce.state import Json
from passonce_kernels.arrays import Floats
from passonce_kernels.metrics.scores import Decision

NAMED = 5  # labels that a warning spells out


class QuantityScorer(Scorer):
    def __init__(self, guess_for: Callable[[Features, Sequence[float]], tuple[Guess, Floats | None]]) -> None:
        self.guess_for, self.metrics, self.covered = guess_for, QuantityMetrics(), Tally("covered")

    def add(self, batch: Batch) -> None:
        if len(batch := _checked(batch, "regression")):
            (guess, bounds), y = self.guess_for(batch.x, (LOW, HIGH)), quantities(batch.y)
            self.metrics.add(np.ascontiguousarray(guess.values, np.float64), y, batch.weights)
            if bounds is not None:
                self.covered.add([(bounds[:, 0] <= y) & (y <= bounds[:, 1])], batch.weights)

    def report(self) -> Json:
        found = self.metrics.overall() if self.metrics.tally.count else {}
        return with_coverage(found, self.covered) | {"warnings": []}


class ClassScorer(Scorer):
    def __init__(
        self, values_for: Callable[[Any], Floats], classes: Classes, trained: ClassMetrics, threshold: float | None
    ) -> None:
        self.values_for, self.metrics = values_for, ClassMetrics(trained.probabilistic)
        self.known, self.positive = len(classes), trained.positive(classes.keys)
        self.decision = Decision(np.nan if threshold is None else float(threshold), self.positive or 0, True)
        self.unseen = 0
        self.classes = Classes(classes.exact, classes.labels)  # a copy, which takes in the labels never learned

    def add(self, batch: Batch) -> None:
        if not len(batch := _checked(batch, "classification")):
            return
        y, arrivals = self.classes.encode(batch.y)
        for row in arrivals[: self.known + limits.CLASSES - len(self.classes)]:
            self.classes.add(batch.y[row])
        self.metrics.make_room(len(self.classes))
        self.metrics.add(self.values_for(batch.x), np.minimum(y, len(self.classes) - 1), batch.weights, self.decision)
        self.unseen += int(np.count_nonzero(y >= self.known))

    def report(self) -> Json:
        found = self.metrics.overall(self.classes.keys, self.positive) if self.metrics.tally.count else {}
        found |= self.metrics.tables(self.positive)
        return found | {"warnings": [self._unseen()._asdict()] if len(self.classes) > self.known else []}

    def _unseen(self) -> Notice:
        rows, labels = self.unseen, self.classes.labels
        return Notice(
            "unseen_labels",
            f"{rows:,} of {self.metrics.tally.count:,} rows count as errors because their labels were never seen in "
            f"training: {_listed(labels[self.known :])}. The model knows {_listed(labels[: self.known])}",
        )


def _checked(batch: Batch, task: Task) -> Batch:
    batch = batch.counted()
    if faults := label_faults(batch.y, task):
        raise batch.first_fault(faults)
    return batch


def _listed(labels: list[object]) -> str:
    return ", ".join(map(shown, labels[:NAMED])) + (" and others" if len(labels) > NAMED else "")
