"""The short road for a caller who brings one dict at a time. Its results are the long road's, bit for bit.

Each example is written into the same arrays, and the scoring of guesses waits until there are many. A call declines,
having changed nothing, whenever there is a fault, a doubt or a new class: the long road then has its say.
"""

import math
from typing import Any, Self

import numpy as np

from passonce import readers
from passonce.data.vocabulary import NO_CODES, NO_FLAGS
from passonce.data.warmup import Examples
from passonce.errors import BadInput
from passonce.learners.base.answers import answers_of
from passonce.learners.base.protocol import Learner, OneByOne
from passonce.learners.base.supervised import Supervised
from passonce.metrics.curve import Curve
from passonce.readers import lone
from passonce.readers.objects import labels_of
from passonce.state import Json
from passonce_kernels.arrays import Rows
from passonce_kernels.data.entries import Lookup

FEATURES, TEXT_BYTES = 512, 2**16  # of an example, at most
UNSCORED = 1024  # examples, at most
TRIAL_GAP = 100
FOUND = 1, 0
LABELS = str, int, float, np.integer, np.floating, np.bool_


class Lone:
    def __init__(self, learner: Supervised, reading: readers.Reading, curve: Curve, example: Examples, work: OneByOne):
        self.learner, self.vocabulary, self.curve = learner, learner.vocabulary, curve
        self.example, self.work, self.fields = example, work, self.vocabulary.finished
        self.reading = reading.but(format="ndjson", remembered=False)
        indptr, columns, values, _ = example.rows
        self.row = Lookup(indptr, np.zeros(FEATURES, np.uint64), values, NO_FLAGS, columns, NO_CODES)
        self.find, self.count = self.vocabulary.for_known(self.row)
        self.text: bytes | None = None  # of the example in the arrays, if all its keys are known
        self.numbers: lone.Numbers | None = None  # that reads dicts like the last, whose keys are in the arrays
        self.until_trial = 0  # dicts to be read as text, before `numbers` is tried again
        self.classes: dict[tuple[type, Any], float] = {}  # by label
        self.unscored: list[list[float]] = []  # the guess, the label and the weight of each

    @classmethod
    def of(cls, learner: Learner, reading: readers.Reading, curve: Curve) -> Self | None:
        if not isinstance(learner, Supervised) or not learner.estimator or learner.opening.kept or reading.columns:
            return None
        rows = Rows(np.zeros(2, np.int64), np.zeros(FEATURES, np.int32), np.zeros(FEATURES), learner.vocabulary.kinds)
        work = learner.estimator.one_by_one(example := Examples(rows, np.zeros(1), np.ones(1)))
        return cls(learner, reading, curve, example, work) if work else None

    def predict(self, x: dict[Any, Any]) -> Json | None:
        if self.fields < self.vocabulary.finished or not (self._is_known(x) or self._look_up(x, learning=False)):
            return None
        self.work.predict()
        learner, guess = self.learner, self.work.guess
        if learner.intervals or learner.spec.threshold is not None:
            assert learner.estimator
            if learner.intervals:
                learner.intervals.predict(self.example.rows, guess, ())
            return answers_of(learner.estimator, learner.classes, guess, learner.choices(guess.values))[0]
        (chances,), classes = guess.values.tolist(), learner.classes
        return {"y": classes.labels[chances.index(max(chances))], "proba": dict(zip(classes.keys, chances))}

    def learn(self, x: dict[Any, Any], y: Any, weight: Any) -> bool:
        number = self._number(y)
        if number is None or type(weight) not in (float, int) or not 0 < weight < 2**53:
            return False
        if self.fields < self.vocabulary.finished:  # they may be read in another way
            return False
        if self._is_known(x):
            self.count()
        elif not self._look_up(x, learning=True):
            return False
        example, guess = self.example, self.work.guess
        example.y[0], example.weights[0] = number, weight
        self.work.learn()
        if self.learner.intervals:
            self.learner.intervals.learn(example, guess, None)
        self.unscored.append([*guess.values.tolist()[0], number, weight])
        if len(self.unscored) == UNSCORED:
            self.score()
        return True

    def score(self) -> None:
        """Bring the metrics and the curve up to date."""
        if self.unscored:
            table, self.unscored = np.array(self.unscored, np.float64), []
            values, y, weights = table[:, :-2].copy(), table[:, -2].copy(), table[:, -1].copy()
            self.curve.add(self.learner.score(values, y, weights), weights)

    def _is_known(self, x: dict[Any, Any]) -> bool:
        """Put the example in the arrays, if nothing in it is new or odd. One that was just predicted is there."""
        if self.numbers and self.numbers.read(x):
            self.text = None
            return self.find() == FOUND
        reading, row, self.numbers = self.reading, self.row, None
        text = lone.text_of(x, reading, self.text)
        if text is None or len(text) > TEXT_BYTES:
            return False
        if text != self.text:
            row.indptr[1] = count = lone.read(text, reading, row.keys, row.values)
            self.text = text if count and self.find() == FOUND else None
            self.until_trial -= 1
            if self.text and self.until_trial < 0:
                self.numbers, self.until_trial = lone.Numbers.like(x, reading, row.values), TRIAL_GAP
        return self.text is not None

    def _look_up(self, x: dict[Any, Any], learning: bool) -> bool:
        """The same, by the long road's reader."""
        learner, vocabulary, self.text, self.numbers = self.learner, self.vocabulary, None, None
        batch = readers.from_python(x, None, None, self.reading).batch
        if not 0 < batch.x.keys.size <= FEATURES or batch.notices or learner.doubts(batch, False, None):
            return False
        rows = vocabulary.learn(batch.x, learner.budget(len(learner.classes))) if learning else vocabulary.find(batch.x)
        self.row.indptr[1] = count = rows.indptr[1]
        self.row.columns[:count], self.row.values[:count] = rows.columns, rows.values
        if learning:
            self.find, self.count = vocabulary.for_known(self.row)
        if rows.kinds.size > self.example.rows.kinds.size:
            self.example = self.example._replace(rows=self.example.rows._replace(kinds=rows.kinds))
            self.work.take(self.example)
        return True

    def _number(self, y: Any) -> float | None:
        """The label as the estimator takes it."""
        if not self.learner.classes:
            return float(y) if isinstance(y, float) and math.isfinite(y) or type(y) is int and abs(y) < 2**53 else None
        if not isinstance(y, LABELS):
            return None
        if (number := self.classes.get(key := (type(y), y))) is None:
            try:
                known = self.learner.classes.known(labels_of(y, 1, True))
            except BadInput:
                return None
            if known is not None:
                number = self.classes[key] = known.item()
        return number
