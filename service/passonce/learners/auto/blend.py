"""Weighs the members' margins by how they have scored at the horizon of use."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from passonce.learners.base.member import Prior, Problem, Run
from passonce.learners.base.structured import fields_of, filled, restored, within
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats
from passonce_kernels.auto.blend import MOST_WEIGHT, PRIOR, PROGRESS, Quadratic, blend, solve

MEMORY, MEMORY_BY_HORIZON, MOST_MEMORY = 1000, 20, 100_000  # examples
PERIOD = 16  # examples between solutions, at most
CERTAIN = 1e12


class Share(NamedTuple):
    """The `Standing` of the member that gives these margins."""

    quadratic: Quadratic
    margins: slice

    @property
    def weights(self) -> Floats:
        return self.quadratic.weights[self.margins]

    def saving(self) -> float:
        weights, slopes, _, _, progress, *_ = self.quadratic
        without = self._without()
        change = without.weights - weights
        return float((change * (slopes + without.slopes)).sum() / -2 / max(progress["loss"][0], 1e-9))

    def withdraw(self) -> None:
        (weights, slopes, curvatures, *_), without = self.quadratic, self._without()
        weights[:], slopes[:] = without.weights, without.slopes
        slopes[self.margins] = curvatures[self.margins] = curvatures[:, self.margins] = 0

    def _without(self) -> Quadratic:
        without = copy.deepcopy(self.quadratic)
        without.priors["hurdle"][self.margins] = np.inf
        solve(without)
        return without


class Blend:
    def __init__(self, problem: Problem, priors: Sequence[Prior]) -> None:
        self.problem, size = problem, len(priors)
        records = np.array([tuple(prior) for prior in priors], PRIOR)
        if problem.regression:  # so that the blend of unbiased members is unbiased, however skewed the labels
            records["precision"][0] = CERTAIN
        sums = records["mean"].copy(), np.zeros(size), np.zeros((size, size))
        scratch = np.zeros((size + 2, size + 1)), np.zeros(size, bool)
        self.quadratic = Quadratic(*sums, records, filled(1, PROGRESS, noise=1.0), *scratch)
        self.weights = self.quadratic.weights
        self.past = np.zeros((0, size))  # the weights when the last two epochs began

    def extended(self, priors: Sequence[Prior]) -> "Blend":
        """With more margins, which start at their priors."""
        old, size = self.quadratic, self.weights.size
        new = Blend(self.problem, [*map(Prior._make, old.priors.tolist()), *priors])
        weights, slopes, curvatures, _, progress, *_ = new.quadratic
        weights[:size], slopes[:size], curvatures[:size, :size], progress[:] = *old[:3], old.progress
        return new

    def begin_epoch(self, length: int) -> None:
        self.past = np.array([*self.past[-1:], self.weights])[: 2 if length else 0]

    def answer(self, run: Run, margins: Floats, out: Floats, spreads: Floats, horizon: int = 1) -> None:
        """Fill `out` and a regression's `spreads`, and learn the run's labels, if it has any."""
        memory = float(min(MEMORY + MEMORY_BY_HORIZON * horizon, MOST_MEMORY))
        past = self.past[0] if run.stale and len(self.past) else self.weights[:0]
        known = self.quadratic, past, margins, run.beliefs, run.labels
        run.call(blend, *known, out, spreads, memory, min(horizon, PERIOD))

    def restart(self) -> None:
        weights, slopes, curvatures, priors, progress, *_ = self.quadratic
        weights[:], slopes[:], curvatures[:] = priors["mean"], 0, 0
        progress["age"] = progress["loss"] = 0

    def merge(self, forks: Sequence["Blend"], shares: Sequence[int]) -> None:
        ours, theirs = self.quadratic, [fork.quadratic for fork in forks]
        ours.weights[:] = np.average([fork.weights for fork in theirs], 0, shares)
        ours.curvatures[:], ours.slopes[:] = np.average([fork.curvatures for fork in theirs], 0, shares), 0
        for name in PROGRESS.names or ():
            ours.progress[name] = np.average([fork.progress[name] for fork in theirs], 0, shares)

    def state(self) -> State:
        weights, slopes, curvatures, _, progress, *_ = self.quadratic
        sums = {"slopes": slopes, "curvatures": curvatures, "progress": fields_of(progress)}
        return {"weights": weights, "past": self.past, **sums}

    def restore(self, stored: Stored) -> None:
        weights, slopes, curvatures, _, progress, *_ = self.quadratic
        weights[:] = stored.array("weights", np.float64, weights.size, within=(0, MOST_WEIGHT + 1e-6))
        self.past = stored.array("past", np.float64, None, weights.size, within=(0, MOST_WEIGHT + 1e-6))
        slopes[:] = stored.array("slopes", np.float64, *slopes.shape)
        curvatures[:] = stored.array("curvatures", np.float64, *curvatures.shape)
        progress[:] = restored(stored.part("progress"), PROGRESS, 1)
        stored.require(within(progress["age"], 0, 2**62) and progress["noise"][0] > 0, "progress")
