"""The members that follow drift, from slow to fast."""

from collections.abc import Sequence

import numpy as np

from passonce.data.warmup import Examples
from passonce.learners.base.member import Member, Prior, Problem, Run
from passonce.learners.base.protocol import Part
from passonce.learners.base.structured import fields_of, filled, restored, widened, within
from passonce.state import State, Stored
from passonce_kernels.arrays import Bytes, Floats
from passonce_kernels.auto.filter.design import WEIGHT
from passonce_kernels.auto.trackers import TRACKER, corrections, track
from passonce_kernels.structured import Records

DRIFTS = {"slow drift": (1e-4, 1e-5), "drift": (1e-2, 1e-3), "fast drift": (3.0, 1e-2)}  # of the bias; of the rest
NOWHERE = np.zeros((0, 0, 0))


class Trackers(Member):
    name, priors = "trackers", dict.fromkeys(DRIFTS, Prior(0.0, 1.0, hurdle=6.0))

    offsets: Records
    past: list[Records]  # the offsets when the last two epochs began

    def __init__(self, problem: Problem, sample: Examples) -> None:
        super().__init__(problem, sample)
        bias_drifts, drifts = np.transpose([*DRIFTS.values()])
        self.trackers = filled(drifts.size, TRACKER, bias_drift=bias_drifts, drift=drifts, noise=1.0)
        self.restart(0, 0)

    def learn(self, run: Run, out: Floats) -> None:
        if run.block_size > self.offsets.shape[2]:
            self.offsets = widened(self.offsets, 2, run.block_size - self.offsets.shape[2])
        if run.stale and len(self.past) == 2:
            self._correct(self.past[0], run, run.past_margins, out)
        known = self.trackers, self.offsets, run.design, run.labels, run.margins, run.beliefs
        run.call(track, *known, np.empty((3, out.shape[2])), self.problem.regression, NOWHERE if run.stale else out)

    def predict(self, run: Run, out: Floats, weights: Floats) -> None:
        self._correct(self.offsets, run, run.margins, out)

    def begin_epoch(self, t: int, length: int) -> None:
        self.past = [*self.past[-1:], self.offsets.copy()] if length else []

    def restart(self, t: int, kept: int) -> None:
        self.offsets = np.zeros((len(DRIFTS), self.problem.outputs, 0), WEIGHT)
        self.past = []

    def add_class(self) -> None:
        self.offsets, self.past = _with_class(self.offsets), [*map(_with_class, self.past)]

    def block_offsets(self, weights: Floats) -> Floats:
        return np.einsum("n,ncj->jc", weights, self.offsets["mean"])

    def merge(self, forks: Sequence["Trackers"], parts: Sequence[Part], kinds: Bytes, base: Floats) -> None:
        self.restart(0, 0)

    def state(self, width: int) -> State:
        past = {str(n): fields_of(offsets) for n, offsets in enumerate(self.past)}
        return {"noises": self.trackers["noise"], "offsets": fields_of(self.offsets), "past": past}

    def restore(self, stored: Stored, width: int) -> None:
        self.trackers["noise"] = stored.array("noises", np.float64, len(DRIFTS), within=(1e-300, np.inf))
        past = [stored.part("past").part(n) for n in "01" if "past" in stored and n in stored.part("past")]
        shape = len(DRIFTS), self.problem.outputs, None
        self.offsets, *self.past = (restored(part, WEIGHT, *shape) for part in (stored.part("offsets"), *past))
        stored.require(within(self.offsets["variance"], -1), "offsets")

    def _correct(self, offsets: Records, run: Run, margins: Floats, out: Floats) -> None:
        known = offsets, run.design, margins, run.beliefs
        run.call(corrections, *known, np.empty(out.shape[2]), self.problem.regression, out)


def _with_class(offsets: Records) -> Records:
    if offsets.shape[1] == 1:  # one logit o becomes a softmax of two, (-o/2, o/2)
        offsets = np.repeat(offsets, 2, axis=1)
        offsets["mean"] *= [[-0.5], [0.5]]
        offsets["variance"] /= 2
    return widened(offsets, 1, 1)
