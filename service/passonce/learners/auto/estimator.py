"""The estimator: it sets up a pipeline anew from all examples so far, each time they double, until the warm-up ends."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from passonce.data.warmup import Examples, WarmUp
from passonce.learners.auto.filter import Filter
from passonce.learners.auto.method import Method
from passonce.learners.auto.pipeline import Pipeline
from passonce.learners.auto.runner import Runner
from passonce.learners.base.protocol import Estimator, Guess, Part
from passonce.spec import Task
from passonce.state import State, Stored
from passonce_kernels.arrays import Bytes, Floats, Rows


class Kalman(Estimator):
    settles_after = Method().race

    def __init__(self, spec: Any, task: Task, method: Method, runner_type: type[Runner] = Filter) -> None:
        super().__init__(spec, task)
        self.method, self.runner_type = method, runner_type
        self.warm_up = WarmUp()
        self.pipeline = self._set_up(Examples.none())

    def add_class(self) -> None:
        self.classes += 1
        self.pipeline.add_class()

    def learn(self, rows: Rows, y: Floats, weights: Floats) -> Guess:
        guess, start = self._blank(y.size), 0
        if self.warm_up.kept is None:
            self.pipeline.learn(Examples(rows, y, weights), guess)
            return guess
        for run, sample in self.warm_up.split(Examples(rows, y, weights)):
            self.pipeline.learn(run, Guess(guess.values[start:], None if guess.std is None else guess.std[start:]))
            start += run.y.size
            if sample:
                self.pipeline = self._set_up(sample)
                self.pipeline.learn(sample, self._blank(sample.y.size))
        return guess

    def relearn(self, rows: Rows, y: Floats, weights: Floats) -> Guess:
        guess, self.warm_up.kept = self._blank(y.size), None
        self.pipeline.relearn(Examples(rows, y, weights), guess)
        return guess

    def predict(self, rows: Rows) -> Guess:
        guess = self._blank(rows.indptr.size - 1)
        self.pipeline.predict(rows, guess)
        return guess

    def coefficients(self, width: int) -> Floats:
        return self.pipeline.coefficients(width)

    def fork(self) -> None:
        self.warm_up.kept = None
        self.pipeline.fork()

    def merge(self, parts: Sequence[Part], kinds: Bytes) -> None:
        self.pipeline.merge(parts, [part.estimator.pipeline for part in parts], kinds)

    def state(self, width: int) -> State:
        return {"warm_up": self.warm_up.state(), **self.pipeline.state(width)}

    def restore(self, stored: Stored, width: int) -> None:
        self.warm_up.restore(stored.part("warm_up"), width, self._classes())
        self.pipeline = self._set_up(Examples.none())
        self.pipeline.restore(stored, width)

    def _classes(self) -> int | None:
        return self.classes if self.task == "classification" else None

    def _set_up(self, sample: Examples) -> Pipeline:
        return Pipeline(self.method, self.runner_type, self._classes(), sample)

    def _blank(self, count: int) -> Guess:
        return Guess(np.empty((count, self.classes)), np.empty(count) if self.task == "regression" else None)
