"""An ensemble as an estimator. It is set up anew from all examples each time they double, until the warm-up ends."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from passonce.data.batch import Notice
from passonce.data.fields import Fields
from passonce.data.warmup import Examples, WarmUp
from passonce.learners.auto import horizon
from passonce.learners.auto.ensemble import Ensemble
from passonce.learners.auto.filter.coefficients import standard_units
from passonce.learners.auto.filter.options import Options
from passonce.learners.auto.filter.race import LENGTH
from passonce.learners.base.member import Member, Problem
from passonce.learners.base.protocol import Estimator, Guess, Part, Weight
from passonce.spec import Task
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Bytes, Floats, Ints, Rows


class Blended(Estimator):
    members: ClassVar[Sequence[type[Member]]] = ()  # beside the base rate and the filter
    settles_after, sample_rows, deviates = LENGTH, 500, True

    def __init__(self, spec: Any, task: Task, options: Options | None = None) -> None:
        self.problem = Problem(task == "regression", options or Options(), horizon.Horizon(spec.horizon))
        super().__init__(spec, task)
        self.warm_up, self.ensemble = WarmUp(), self._set_up(Examples.none())

    @property
    def fields(self) -> Fields:
        return self.problem.fields

    @fields.setter
    def fields(self, fields: Fields) -> None:
        self.problem.fields = fields

    def served(self) -> Ensemble:
        """The ensemble that answers."""
        return self.ensemble

    def add_class(self) -> None:
        self.classes = self.problem.classes = self.classes + 1
        if self.classes > 2:
            self.ensemble.add_class()

    def learn(self, rows: Rows, y: Floats, weights: Floats) -> Guess:
        return self.learn_late(rows, y, weights, None)

    def learn_late(self, rows: Rows, y: Floats, weights: Floats, delays: Ints | None) -> Guess:
        examples, guess, measure = Examples(rows, y, weights), self._blank(y.size), self.problem.horizon
        measure.stated, start = self.spec.horizon, 0
        while start < y.size:
            measuring = delays is not None or measure.new_count
            stop = min(y.size, start + horizon.PERIOD - self.ensemble.t % horizon.PERIOD) if measuring else y.size
            self._learn(examples if stop - start == y.size else examples.slice(start, stop), guesses_from(guess, start))
            if delays is not None:
                measure.add(delays[start:stop])
            if self.ensemble.t % horizon.PERIOD == 0:
                measure.update()
            start = stop
        return guess

    def relearn(self, rows: Rows, y: Floats, weights: Floats) -> Guess:
        self._settle()
        self.ensemble.relearn(Examples(rows, y, weights))
        return Guess(np.zeros((y.size, self.classes)))

    def predict(self, rows: Rows) -> Guess:
        guess = self._blank(rows.indptr.size - 1)
        self.served().predict(rows, guess)
        return guess

    def patience(self) -> int:
        return min(member.patience() for member in self.ensemble.members)

    def coefficients(self, width: int) -> Floats:
        return self.served().coefficients(width)[0]

    def standard_units(self, width: int) -> tuple[Floats, Floats]:
        return standard_units(self.served().filter.encoder, width)

    def base(self) -> Floats:
        return self.served().coefficients(0)[2]

    def other_weights(self, width: int, top: int) -> Iterator[Weight]:
        ensemble = self.served()
        yield from ensemble.coefficients(width)[1]
        for member, own in ensemble.members.items():
            for weight in member.other_weights(ensemble.blend.weights[own], top):
                yield weight._replace(values=ensemble.in_units(weight.values))

    def importances(self, width: int) -> Floats:
        ensemble, variances = self.served(), np.zeros(width)
        curvature = ensemble.filter.race.leader.curvature()
        for member, own in ensemble.members.items():
            for column, variance in member.importances(ensemble.blend.weights[own], curvature):
                variances[column] += variance
        return variances

    def report(self) -> Json:
        ensemble = self.served()
        names = [name for member in ensemble.members for name in member.priors]
        return {
            "horizon": self.spec.horizon or self.problem.horizon.measured,
            "blend": dict(zip(names, ensemble.blend.weights.tolist())),
        }

    def size(self) -> dict[str, int]:
        sizes = {name: count for member in self.ensemble.members for name, count in member.size().items()}
        return sizes | {"kept_examples": max(sizes.get("kept_examples", 0), self.warm_up.held)}

    def notices(self) -> list[Notice]:
        return self.ensemble.filter.shifts.notices(self.name_of)

    def forget_examples(self) -> None:
        self._settle()
        for member in self.ensemble.members:
            member.forget_examples()

    def fork(self) -> None:
        self._settle()
        for member in self.ensemble.members:
            member.fork()

    def held_back(self) -> int:
        return max(member.held_back() for member in self.ensemble.members)

    def merge(self, parts: Sequence[Part], kinds: Bytes) -> None:
        self.ensemble.merge(parts, kinds)

    def state(self, width: int) -> State:
        return {"warm_up": self.warm_up.state(), "delays": self.problem.horizon.state(), **self.ensemble.state(width)}

    def restore(self, stored: Stored, width: int) -> None:
        self.problem.classes = self.classes
        self.problem.horizon.restore(stored.part("delays"))
        self.warm_up.restore(stored.part("warm_up"), width, None if self.problem.regression else self.classes)
        self.ensemble = self._set_up(Examples.none())
        self.ensemble.restore(stored, width)

    def _learn(self, examples: Examples, guess: Guess) -> None:
        start = 0
        for run, sample in self.warm_up.split(examples):
            self.ensemble.learn(run, guesses_from(guess, start))
            start += run.y.size
            if sample:
                self.ensemble = self._set_up(sample)
                self.ensemble.learn(sample, self._blank(sample.y.size))

    def _settle(self) -> None:
        """Start again no more."""
        self.warm_up.kept = None

    def _set_up(self, sample: Examples) -> Ensemble:
        return Ensemble(self.problem, self.members, sample)

    def _blank(self, count: int) -> Guess:
        return Guess(np.empty((count, self.classes)), np.empty(count) if self.problem.regression else None)


def guesses_from(guess: Guess, start: int) -> Guess:
    return Guess(guess.values[start:], None if guess.std is None else guess.std[start:]) if start else guess
