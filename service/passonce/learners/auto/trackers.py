"""The members that follow drift, from slow to fast."""

from collections.abc import Sequence

import numpy as np

from passonce.data.warmup import Examples
from passonce.learners.base.member import Member, Prior, Problem, Run
from passonce.learners.base.protocol import Part
from passonce.learners.base.structured import restored, widened, within
from passonce.state import State, Stored
from passonce_kernels.arrays import Bytes, Floats
from passonce_kernels.auto.filter.design import WEIGHT
from passonce_kernels.auto.trackers import MEAN, TOGETHER, VARIANCE, Walks, corrections, track

DRIFTS = {"slow drift": (1e-4, 1e-5), "drift": (1e-2, 1e-3), "fast drift": (3.0, 1e-2)}  # of the bias; of the rest
NOWHERE = np.zeros((0, 0, 0))


class Trackers(Member):
    name, priors = "trackers", dict.fromkeys(DRIFTS, Prior(0.0, 1.0, hurdle=6.0))

    offsets: Floats  # (outputs, positions, 2, TOGETHER)
    past: list[Floats]  # the offsets when the last two epochs began

    def __init__(self, problem: Problem, sample: Examples) -> None:
        super().__init__(problem, sample)
        self.walks = walks_for([*DRIFTS.values()], problem.outputs)
        self.restart(0, 0)

    def learn(self, run: Run, out: Floats) -> None:
        if run.block_size > self.offsets.shape[1]:
            self.offsets = widened(self.offsets, 1, run.block_size - self.offsets.shape[1])
        if run.stale and len(self.past) == 2:
            self._correct(self.past[0], run, run.past_margins, out)
        known = self.walks, self.offsets, run.design, run.labels, run.margins, run.beliefs
        run.call(track, *known, self.problem.regression, NOWHERE if run.stale else out)

    def predict(self, run: Run, out: Floats, weights: Floats) -> None:
        self._correct(self.offsets, run, run.margins, out)

    def begin_epoch(self, t: int, length: int) -> None:
        self.past = [*self.past[-1:], self.offsets.copy()] if length else []

    def restart(self, t: int, kept: int) -> None:
        self.offsets, self.past = np.zeros((self.problem.outputs, 0, 2, TOGETHER)), []

    def add_class(self) -> None:
        self.walks = walks_for([*DRIFTS.values()], self.problem.outputs)._replace(noises=self.walks.noises)
        self.offsets, self.past = _with_class(self.offsets), [*map(_with_class, self.past)]

    def block_offsets(self, weights: Floats) -> Floats:
        return np.einsum("n,cjn->jc", weights, self.offsets[:, :, MEAN, : len(DRIFTS)])

    def merge(self, forks: Sequence["Trackers"], parts: Sequence[Part], kinds: Bytes, base: Floats) -> None:
        self.restart(0, 0)

    def state(self, width: int) -> State:
        past = {str(n): _by_tracker(offsets) for n, offsets in enumerate(self.past)}
        return {"noises": self.walks.noises, "offsets": _by_tracker(self.offsets), "past": past}

    def restore(self, stored: Stored, width: int) -> None:
        self.walks.noises[:] = stored.array("noises", np.float64, len(DRIFTS), within=(1e-300, np.inf))
        past = [stored.part("past").part(n) for n in "01" if "past" in stored and n in stored.part("past")]
        self.offsets, *self.past = map(self._restored, (stored.part("offsets"), *past))
        stored.require(within(self.offsets[:, :, VARIANCE], -1), "offsets")

    def _restored(self, stored: Stored) -> Floats:
        weights = restored(stored, WEIGHT, len(DRIFTS), self.problem.outputs, None)
        offsets = np.zeros((*weights.shape[1:], 2, TOGETHER))
        for name, part in _by_tracker(offsets).items():
            part[:] = weights[name]
        return offsets

    def _correct(self, offsets: Floats, run: Run, margins: Floats, out: Floats) -> None:
        run.call(corrections, self.walks, offsets, run.design, margins, run.beliefs, self.problem.regression, out)


def walks_for(drifts: Sequence[tuple[float, float]], outputs: int) -> Walks:
    scratch = np.zeros((outputs, 2, TOGETHER)), np.zeros((3, outputs))
    return Walks(widened(np.transpose(drifts), 1, TOGETHER - len(drifts)), np.ones(len(drifts)), *scratch)


def _by_tracker(offsets: Floats) -> State:
    """Views, each (trackers, outputs, positions)."""
    means, variances = offsets.transpose(2, 3, 0, 1)[:, : len(DRIFTS)]
    return {"mean": means, "variance": variances}


def _with_class(offsets: Floats) -> Floats:
    if len(offsets) == 1:  # one logit o becomes a softmax of two, (-o/2, o/2)
        offsets = np.repeat(offsets, 2, axis=0) / 2
        offsets[0, :, MEAN] *= -1
    return widened(offsets, 0, 1)
