"""`linear`, and `auto`, the default learner, which adds trees to it. Neither is misled by a stream that is sorted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from passonce.data import warmup
from passonce.data.warmup import Examples, WarmUp
from passonce.learners.auto.blended import Blended, guesses_from
from passonce.learners.auto.codes import Codes
from passonce.learners.auto.ensemble import Ensemble
from passonce.learners.auto.horizon import Horizon
from passonce.learners.auto.order import SortedRows
from passonce.learners.auto.replay import Replay
from passonce.learners.auto.trackers import Trackers
from passonce.learners.base.member import Member
from passonce.learners.base.protocol import Guess, OneByOne
from passonce.learners.pairs.member import MANY
from passonce.learners.trees.member import Forests
from passonce.spec import Task
from passonce.state import State, Stored
from passonce_kernels.arrays import DATES, NUMBER


class Linear(Blended):
    """While the stream looks sorted by its label, the ensemble that answers is one that learned it in a shuffle."""

    members: ClassVar[Sequence[type[Member]]] = Trackers, Codes
    makes_codes, most_outputs = True, MANY

    def __init__(self, spec: Any, task: Task) -> None:
        super().__init__(spec, task)
        self.sorted: SortedRows | None = SortedRows(0 if self.problem.regression else 1)
        self.cache: tuple[int, Ensemble | None] = 0, None  # how many rows were shuffled, and that ensemble

    def served(self) -> Ensemble:
        """It is a function of the kept rows, so it is made only when somebody asks."""
        if self.sorted is None or not (shuffled := self.sorted.shuffled):
            return self.ensemble
        if self.cache[0] != shuffled:
            self.cache = shuffled, None if self._is_series(self.sorted) else self._relearned(self.sorted)
        ensemble = self.cache[1] or self.ensemble
        if ensemble.t < len(self.sorted):
            ensemble.learn(rest := self.sorted.rows(ensemble.t), self._blank(rest.y.size))
        return ensemble

    def one_by_one(self, example: Examples) -> OneByOne | None:
        horizon = self.problem.horizon
        if self.sorted is not None or self.warm_up.kept is not None or horizon.new_count:
            return None
        horizon.stated = self.spec.horizon
        return Replay(self.ensemble, example, self._blank(1))

    def add_class(self) -> None:
        super().add_class()
        self.cache = 0, None
        if self.sorted is not None:
            self.sorted.add_class()

    def size(self) -> dict[str, int]:
        sizes = super().size()
        return sizes | {"kept_examples": max(sizes["kept_examples"], len(self.sorted or ()))}

    def state(self, width: int) -> State:
        return super().state(width) | {"sorted": None if self.sorted is None else self.sorted.state()}

    def restore(self, stored: Stored, width: int) -> None:
        super().restore(stored, width)
        self.sorted = SortedRows(0 if self.problem.regression else self.classes) if "sorted" in stored else None
        if self.sorted is not None:
            self.sorted.restore(stored.part("sorted"), width)

    def _learn(self, examples: Examples, guess: Guess) -> None:
        if self.sorted is None:
            return super()._learn(examples, guess)
        kept = self.sorted.add(examples)
        super()._learn(examples.slice(0, kept), guess)
        if self.sorted.over:
            self._adopt()
            super()._learn(examples.slice(kept, examples.y.size), guesses_from(guess, kept))
        return None

    def _settle(self) -> None:
        self._adopt()
        super()._settle()

    def _adopt(self) -> None:
        """Go on from the ensemble that answers, and let the kept rows go."""
        if (served := self.served()) is not self.ensemble and self.sorted is not None:
            served.problem.horizon = self.problem.horizon
            self.ensemble, self.problem = served, served.problem
            if self.warm_up.kept:
                self.warm_up.kept = self.sorted.shuffle().extended(self.sorted.rows(self.sorted.shuffled))
        self.sorted, self.cache = None, (0, None)

    def _relearned(self, kept: SortedRows) -> Ensemble:
        rows = kept.shuffle()
        sample = [sample for _, sample in WarmUp().split(rows.slice(0, min(rows.y.size, warmup.ROWS))) if sample][-1]
        ensemble = Ensemble(replace(self.problem, horizon=Horizon(None)), self.members, sample)
        ensemble.learn(rows, self._blank(rows.y.size))
        return ensemble

    def _is_series(self, kept: SortedRows) -> bool:
        """A quantity that rises with a date was not sorted: it grew."""
        kinds = kept.store.rows.kinds
        dated = (self.fields.kinds[self.fields.of_column[: kinds.size]] == DATES) & (kinds == NUMBER)
        return self.problem.regression and kept.rises_with(np.flatnonzero(dated))


class Auto(Linear):
    members = (*Linear.members, Forests)
