"""The first member. It puts labels in standard units, and answers with their running mean or shares."""

from collections.abc import Sequence

import numpy as np

from passonce.data.scaling import fit_target
from passonce.data.warmup import Examples
from passonce.learners.base.member import Member, Prior, Problem, Run
from passonce.learners.base.protocol import Part
from passonce.learners.base.structured import fields_of, filled, restored, widened, within
from passonce.state import State, Stored
from passonce_kernels.arrays import Bytes, Floats
from passonce_kernels.auto.labels import LABEL, SUMMARY, base_rates, standardise_labels

NO_LABELS = np.zeros(0, LABEL)


class BaseRate(Member):
    name, priors = "base_rate", {"base rate": Prior(1.0, 30.0)}

    def __init__(self, problem: Problem, sample: Examples) -> None:
        super().__init__(problem, sample)
        centre, scale = fit_target(sample.y) if problem.regression else (0.0, 1.0)
        units = {"centre": centre, "scale": scale, "unit_weight": _unit_weight(sample.weights), "usual_weight": 1.0}
        self.summary = filled(1, SUMMARY, deviation=1.0, **units)
        self.counts = np.zeros(0 if problem.regression else max(problem.classes, 2))

    @property
    def centre(self) -> float:
        return float(self.summary["centre"][0])

    @property
    def scale(self) -> float:
        return float(self.summary["scale"][0])

    def label(self, run: Run, y: Floats, weights: Floats) -> None:
        run.labels = labels = np.empty(y.size, LABEL)
        run.call(lambda: standardise_labels(self.summary, y, weights, labels, run.t))

    def margins(self) -> Floats:
        out = np.empty((1, self.problem.outputs))
        base_rates(self.summary, self.counts, NO_LABELS, out, False)
        return out[0]

    def learn(self, run: Run, out: Floats) -> None:
        """To a caller whose horizon is known, a long run of one class is news. To any other it is a sorted batch."""
        run.base = out[0]
        run.call(base_rates, self.summary, self.counts, run.labels, run.base, not self.problem.horizon.known)

    def predict(self, run: Run, out: Floats, weights: Floats) -> None:
        run.call(base_rates, self.summary, self.counts, NO_LABELS, out[0], False)

    def relearn(self, run: Run, out: Floats) -> None:
        run.base = out[0]
        base_rates(self.summary, self.counts, NO_LABELS, run.base, False)

    def add_class(self) -> None:
        self.counts = widened(self.counts, 0, 1)

    def forget_examples(self) -> None:
        self.summary["last"] = self.summary["surprise"] = 0

    def merge(self, forks: Sequence["BaseRate"], parts: Sequence[Part], kinds: Bytes, base: Floats) -> None:
        summaries, seed = np.concatenate([fork.summary for fork in forks]), self.counts.copy()
        for fork, part in zip(forks, parts):
            order = part.classes if seed.size > 2 else np.arange(seed.size)
            self.counts[order] += np.maximum(fork.counts - seed[order], 0)
        for name in ("mean", "deviation", "mass"):
            self.summary[name] = np.average(summaries[name], weights=[part.examples for part in parts])
        self.summary["lowest"], self.summary["highest"] = summaries["lowest"].min(), summaries["highest"].max()
        if self.counts.size:
            self.summary["mass"] = self.counts.sum()

    def state(self, width: int) -> State:
        return {"summary": fields_of(self.summary), "counts": self.counts}

    def restore(self, stored: Stored, width: int) -> None:
        self.summary = restored(stored.part("summary"), SUMMARY, 1)
        self.counts = stored.array("counts", np.float64, self.counts.size, within=(0, np.inf))
        sizes = [self.summary[name] for name in ("scale", "unit_weight", "usual_weight", "deviation")]
        stored.require(
            np.min(sizes) > 0 and within(np.array([self.summary["mass"], self.summary["ties"]]), 0), "summary"
        )
        stored.require(self.problem.regression or (self.centre, self.scale) == (0, 1), "summary")  # a class is an index


def _unit_weight(weights: Floats) -> float:
    """The weight that counts as one example: 1, unless nearly all weights lie on one side of it."""
    ordered, tenth = np.sort(weights), weights.size // 10
    return float(min(max(1.0, ordered[tenth]), ordered[-1 - tenth])) if weights.size else 1.0
