"""Picks γ and C by trying some on the first examples, while the model goes on learning.

A stage ends at the 1st, 2nd, 4th, ... example, when the model starts again from all the examples so far. A stage's
trials are spread over its last quarter, so that no example waits for more than one of them.
"""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from passonce.data.warmup import Examples
from passonce.learners.svm.solver import Solver
from passonce.learners.svm.spec import KernelSpec
from passonce.learners.svm.trials import FIRMNESSES, SHARPNESSES, Choice, Sample, Start
from passonce.state import State, Stored

FIRST_TRIED = 128  # the end of the first stage that has trials
ROWS, UNTRIED_ROWS = 2048, 128  # the end of the last stage; and the same when the spec leaves nothing to try
ENTRIES, WORK = 2**21, 2**30  # long rows and many classes end the stages sooner, to keep each trial short
FEWEST_RARE = 8  # examples outside the largest class, without which a trial tells nothing
NEAR_LOSS, NEAR_GAIN = 0.1, 0.3  # shares of the best trial's loss, and of what it gains on knowing nothing


class Tuner:
    def __init__(self, spec: KernelSpec, solver_type: type[Solver]) -> None:
        self.spec, self.solver_type, self.choice = spec, solver_type, Choice()
        self.kept: Examples | None = Examples.none()  # None once the constants are final
        self.gammas = SHARPNESSES.size if spec.gamma is None and spec.kernel != "linear" else 0  # to try
        self.losses = np.zeros(self.gammas + (FIRMNESSES.size if spec.C is None else 0))  # of this stage's trials
        self.most_rows = ROWS if self.losses.size else UNTRIED_ROWS
        self._sample: Sample | None = None  # of this stage's trials, kept only to save time

    def split(self, examples: Examples, classes: int) -> Iterator[tuple[Examples, Start | None]]:
        """The examples in runs. Learn each run; then, if a new start comes with it, go on from there."""
        start, count = 0, examples.y.size
        while self.kept and start < count:
            stop = self._end_of_run(self.kept, examples, start, classes)
            run, start = examples.slice(start, stop), stop
            yield run, self._advance(self.kept.extended(run), classes)
        if start < count:
            yield examples.slice(start, count) if start else examples, None

    def stop(self) -> None:
        self.kept = self._sample = None

    def state(self) -> State:
        return {"kept": self.kept.state(), "losses": self.losses, **self.choice._asdict()} if self.kept else {}

    def restore(self, stored: Stored, width: int, classes: int) -> None:
        self.kept = Examples.restored(stored.part("kept"), width, classes) if "kept" in stored else None
        if self.kept:
            stored.require(self._affords(self.kept.y.size, self.kept.rows.values.size, 1), "kept", "is too large")
            self.losses = stored.array("losses", np.float64, self.losses.size, within=(0, np.inf))
            sharpness = stored.count("sharpness", SHARPNESSES.size - 1)
            self.choice = Choice(sharpness, stored.count("firmness", FIRMNESSES.size - 1))

    def _affords(self, rows: int, entries: int, classes: int) -> bool:
        return rows <= self.most_rows and entries <= ENTRIES and rows * (entries + 8 * rows * classes) <= WORK

    def _events(self, seen: int) -> list[int]:
        """The counts of examples at which the stage after this many has its trials, and then its end."""
        end = 1 << seen.bit_length()
        return [*range(end * 3 // 4, end, end // 64)[: self.losses.size], end] if end >= FIRST_TRIED else [end]

    def _end_of_run(self, kept: Examples, examples: Examples, start: int, classes: int) -> int:
        """A run ends at the next event, or with the first example that cannot be afforded."""
        seen, indptr = kept.y.size, examples.rows.indptr

        def too_large(stop: int) -> bool:
            return not self._affords(seen + stop - start, kept.rows.values.size + indptr[stop] - indptr[start], classes)

        due = next(event for event in self._events(seen) if event > seen)
        stop = min(examples.y.size, start + due - seen)
        return bisect_left(range(stop), True, lo=start + 1, key=too_large)

    def _advance(self, kept: Examples, classes: int) -> Start | None:
        rows, entries = kept.y.size, kept.rows.values.size
        self.kept, (*trials, end) = kept, self._events(rows - 1)
        if not self._affords(rows, entries, classes):
            self.stop()
        elif rows in trials:
            if self._sample is None or self._sample.size != trials[0]:
                self._sample = Sample(self.spec, kept.slice(0, trials[0]))
            self._try(trials.index(rows), self._sample, classes)
        elif rows == end:
            if not self._affords(2 * rows, 2 * entries, classes):
                self.stop()
            return Sample(self.spec, kept).learned(self.choice, self.solver_type(self.spec, classes))
        return None

    def _try(self, trial: int, sample: Sample, classes: int) -> None:
        """First come the trials of γ, and then those of C with the γ chosen."""
        shares, gammas = sample.class_shares(), self.gammas
        if sample.size * (1 - shares.max()) < FEWEST_RARE:
            return
        choice = Choice(trial) if trial < gammas else Choice(self.choice.sharpness, trial - gammas)
        self.losses[trial] = sample.loss(sample.learned(choice, self.solver_type(self.spec, classes)).scores)
        if trial == gammas - 1:
            # The best γ grows with the examples. The last stage picks for all that are to come, so it leans the most.
            best, ignorance = self.losses[:gammas].min(), -np.sum(shares * np.log(shares))
            slack = min(NEAR_LOSS * best, NEAR_GAIN * max(ignorance - best, 0)) * sample.size / (0.75 * ROWS)
            self.choice = Choice(int(np.flatnonzero(self.losses[:gammas] <= best + slack)[-1]))
        elif trial == self.losses.size - 1:
            self.choice = Choice(self.choice.sharpness, int(self.losses[gammas:].argmin()))
