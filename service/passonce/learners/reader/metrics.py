"""The share of texts that are read right, and what rejecting the less confident would gain."""

import numpy as np

from passonce.metrics.ranking import Ranking
from passonce.metrics.tally import Tally
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Floats

CERTAIN = 1e-9  # a confidence counts as no closer than this to 0 or 1


class TextMetrics:
    def __init__(self) -> None:
        self.tally, self.ranking = Tally("right", "confidence"), Ranking()

    def add(self, answers: list[Json], texts: list[str], weights: Floats) -> Floats:
        """Returns 1 for each wrong answer."""
        right = np.array([answer.get("y") == text for answer, text in zip(answers, texts)], np.float64)
        confidence = np.array([_confidence(answer) for answer in answers]).clip(CERTAIN, 1 - CERTAIN)
        self.ranking.add(np.log(confidence / (1 - confidence)), right, self.tally.add([right, confidence], weights))
        return 1 - right

    def overall(self) -> Json:
        return self.tally.overall(_summary)

    def report(self) -> Json:
        return self.tally.report(_summary)

    def tables(self) -> Json:
        """At each threshold of confidence, `flagged` is the share that is read, and `precision` the accuracy there."""
        if not self.ranking.has_both():
            return {}
        return {"thresholds": self.ranking.thresholds(1, True), "reliability": self.ranking.reliability(1)}

    def state(self) -> State:
        return {"tally": self.tally.state(), "ranking": self.ranking.state()}

    def restore(self, stored: Stored) -> None:
        self.tally.restore(stored.part("tally"))
        self.ranking.restore(stored.part("ranking"))


def _confidence(answer: Json) -> float:
    """An answer that a model of another sort served has none."""
    return found if isinstance(found := answer.get("confidence"), float) else 0.0


def _summary(sums: dict[str, float]) -> Json:
    return {"accuracy": sums["right"] / sums["weight"], "confidence": sums["confidence"] / sums["weight"]}
