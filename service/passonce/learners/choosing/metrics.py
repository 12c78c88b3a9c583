"""The metrics of a model that chooses: what was earned, and what its best choices would have earned."""

from collections.abc import Callable

import msgspec
import numpy as np

from passonce.data.batch import Batch, Notice
from passonce.learners.base.protocol import Scorer
from passonce.metrics.losses import Losses
from passonce.metrics.tally import Tally
from passonce.metrics.value import Value
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Floats

TERMS = ("squared_error", "value", "reward", "coverage")
NOTABLE = 0.05  # of the choices, uncovered


class ChoiceMetrics:
    def __init__(self) -> None:
        self.tally, self.value = Tally(*TERMS, "judged"), Value()

    def add(self, terms: Losses, weights: Floats, judged: Floats) -> None:
        """`judged` is 0 where the model never saw the other candidates, and so has no best one."""
        self.tally.add([*(terms[name] for name in TERMS), judged], weights)
        self.value.add(terms, weights * judged)

    def overall(self) -> Json:
        return self.tally.overall(_means) | self.value.report()

    def report(self) -> Json:
        found, (*terms, judged, weights) = self.tally.report(_means) | self.value.report(), self.tally.latest()
        if weights.size:
            (recent := Value()).add(dict(zip(TERMS, terms)), weights * judged)
            found["recent"] |= recent.report()
        return found

    def notices(self) -> list[Notice]:
        if not self.value.seen or self.value.uncovered < NOTABLE:
            return []
        found = "this model's best choices were seldom or never made in these decisions, so value is partly a guess"
        return [Notice("coverage", f"{found}: log decisions that explore, with their true probabilities")]

    def state(self) -> State:
        return {"tally": self.tally.state(), "value": msgspec.to_builtins(self.value)}

    def restore(self, stored: Stored) -> None:
        self.tally.restore(stored.part("tally"))
        self.value = value = stored.value("value", Value)
        stored.require(not value.seen or value.value.sums[0] > 0 and value.coverage.sums[0] > 0, "value")


class ChoiceScorer(Scorer):
    def __init__(self, judge: Callable[[Batch], Losses]) -> None:
        self.judge, self.scores = judge, ChoiceMetrics()

    def add(self, batch: Batch) -> None:
        if len(batch := batch.counted()):
            self.scores.add(self.judge(batch), batch.weights, np.ones(len(batch)))

    def report(self) -> Json:
        return self.scores.overall() | {"warnings": [notice._asdict() for notice in self.scores.notices()]}


def _means(sums: dict[str, float]) -> Json:
    return {"reward": sums["reward"] / sums["weight"], "rmse": abs(sums["squared_error"] / sums["weight"]) ** 0.5}
