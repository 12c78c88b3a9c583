"""Picks γ and C by trying some on the first examples, while the model goes on learning.

A stage ends at the 1st, 2nd, 4th, ... example, when the model starts again from all the examples so far. A stage's
trials are spread over its last quarter, so that no example waits for more than one of them.
"""

import numpy as np

from passonce.data.warmup import Examples, WarmUp
from passonce.learners.svm.solver import Solver
from passonce.learners.svm.spec import KernelSpec
from passonce.learners.svm.trials import FIRMNESSES, SHARPNESSES, Choice, Restart, Sample
from passonce.state import State, Stored

FIRST_TRIED = 128  # the end of the first stage that has trials
ROWS, UNTRIED_ROWS = 2048, 128  # the end of the last stage; and the same when the spec leaves nothing to try
ENTRIES, WORK = 2**21, 2**30  # long rows and many classes end the stages sooner, to keep each trial short
FEWEST_RARE = 8  # examples outside the largest class, without which a trial tells nothing
NEAR_LOSS, NEAR_GAIN = 0.1, 0.3  # shares of the best trial's loss, and of what it gains on knowing nothing


class Tuner(WarmUp):
    def __init__(self, spec: KernelSpec, solver_type: type[Solver]) -> None:
        super().__init__()
        self.spec, self.solver_type, self.choice, self.classes = spec, solver_type, Choice(), 1
        self.gammas = SHARPNESSES.size if spec.gamma is None and spec.kernel != "linear" else 0  # to try
        self.losses = np.zeros(self.gammas + (FIRMNESSES.size if spec.C is None else 0))  # of this stage's trials
        self.most_rows = ROWS if self.losses.size else UNTRIED_ROWS
        self._sample: Sample | None = None  # of this stage's trials, kept only to save time

    def due(self, seen: int) -> int:
        return next(event for event in self._events(seen) if event > seen)

    def affords(self, rows: int, entries: int) -> bool:
        return rows <= self.most_rows and entries <= ENTRIES and rows * (entries + 8 * rows * self.classes) <= WORK

    def advance(self, sample: Examples) -> Restart | None:
        """Make the trial that is due at this sample; or, if it ends a stage, what the model is to go on from."""
        rows, entries = sample.y.size, sample.rows.values.size
        *trials, _ = self._events(rows - 1)
        if not self.kept:
            self.stop()
        elif rows in trials:
            if self._sample is None or self._sample.size != trials[0]:
                self._sample = Sample(self.spec, sample.slice(0, trials[0]))
            self._try(trials.index(rows), self._sample)
        else:
            if not self.affords(2 * rows, 2 * entries):
                self.stop()
            return Sample(self.spec, sample).learned(self.choice, self.solver_type(self.spec, self.classes))
        return None

    def stop(self) -> None:
        self.kept = self._sample = None

    def state(self) -> State:
        return {"kept": self.kept.state(), "losses": self.losses, **self.choice._asdict()} if self.kept else {}

    def restore(self, stored: Stored, width: int, classes: int | None) -> None:
        super().restore(stored, width, classes)
        if self.kept:
            self.losses = stored.array("losses", np.float64, self.losses.size, within=(0, np.inf))
            sharpness = stored.count("sharpness", SHARPNESSES.size - 1)
            self.choice = Choice(sharpness, stored.count("firmness", FIRMNESSES.size - 1))

    def _events(self, seen: int) -> list[int]:
        """The counts of examples at which the stage after this many has its trials, and then its end."""
        end = 1 << seen.bit_length()
        return [*range(end * 3 // 4, end, end // 64)[: self.losses.size], end] if end >= FIRST_TRIED else [end]

    def _try(self, trial: int, sample: Sample) -> None:
        """First come the trials of γ, and then those of C with the γ chosen."""
        shares, gammas = sample.class_shares(), self.gammas
        if sample.size * (1 - shares.max()) < FEWEST_RARE:
            return
        choice = Choice(trial) if trial < gammas else Choice(self.choice.sharpness, trial - gammas)
        self.losses[trial] = sample.loss(sample.learned(choice, self.solver_type(self.spec, self.classes)).scores)
        if trial == gammas - 1:
            # The best γ grows with the examples. The last stage picks for all that are to come, so it leans the most.
            best, ignorance = self.losses[:gammas].min(), -np.sum(shares * np.log(shares))
            slack = min(NEAR_LOSS * best, NEAR_GAIN * max(ignorance - best, 0)) * sample.size / (0.75 * ROWS)
            self.choice = Choice(int(np.flatnonzero(self.losses[:gammas] <= best + slack)[-1]))
        elif trial == self.losses.size - 1:
            self.choice = Choice(self.choice.sharpness, int(self.losses[gammas:].argmin()))
