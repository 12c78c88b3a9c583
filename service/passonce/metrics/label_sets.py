"""The weighted metrics of sets of labels, each beside a baseline that never looks at `x`."""

import numpy as np

from passonce.metrics.losses import BASELINE, Losses
from passonce.metrics.tally import MOST, Tally
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Flags, Floats
from passonce_kernels.metrics.label_sets import COLUMNS, ERROR, LOSS, TRIVIAL, judge_sets


class SetMetrics:
    def __init__(self) -> None:
        self.seen = np.zeros(1)  # each label's weight, and then that of all rows; a reset leaves these
        self.reset()

    def reset(self) -> None:
        self.tally, self.counts = Tally(*COLUMNS), np.zeros((self.seen.size - 1, 3))  # by label: had, given, both

    def add(self, chances: Floats, y: Flags, weights: Floats, threshold: float) -> Losses:
        """Count these guesses and return their losses. NaN is a label that was not known."""
        self.make_room(y.shape[1])
        judged = judge_sets(chances, y, weights, threshold, self.seen, self.counts)
        self.tally.add(judged[:TRIVIAL], weights)
        return {"log_loss": judged[LOSS], "error": judged[ERROR], BASELINE: judged[TRIVIAL]}

    def make_room(self, labels: int) -> None:
        if (new := labels - len(self.counts)) > 0:
            self.counts, self.seen = np.pad(self.counts, ((0, new), (0, 0))), np.insert(self.seen, -1, np.zeros(new))

    def overall(self) -> Json:
        if not (found := self.tally.overall(_of_sums)):
            return {}
        had, given, both = self.counts[self.counts[:, :2].any(axis=1)].T
        shares = (had / self.tally.totals[-1]).clip(0, 1)
        found["macro_f1"] = float((2 * both / (had + given)).mean()) if had.size else 0.0
        by_shares = float((shares * had).sum() / (had.sum() or 1))
        entropy = -sum(float((p * np.log(p.clip(1e-300))).sum()) for p in (shares, 1 - shares))
        baseline = dict.fromkeys(("micro_f1", "precision", "recall"), by_shares)
        baseline |= {"macro_f1": float(shares.mean()) if had.size else 0.0, "log_loss": abs(entropy)}
        return found | {"baseline": baseline}

    def report(self) -> Json:
        recent = self.tally.report(_of_sums).get("recent")
        return self.overall() | ({"recent": recent} if recent else {})

    def state(self) -> State:
        return {"seen": self.seen, "counts": self.counts, "tally": self.tally.state()}

    def restore(self, stored: Stored, labels: int) -> None:
        self.tally.restore(stored.part("tally"))
        self.seen = stored.array("seen", np.float64, labels + 1, within=(0, MOST))
        self.counts = stored.array("counts", np.float64, labels, 3, within=(0, MOST))


def _of_sums(sums: dict[str, float]) -> Json:
    had, given, both, weight = sums["had"], sums["given"], sums["both"], sums["weight"]
    return {
        "micro_f1": 2 * both / (had + given or 1),
        "precision": both / (given or 1),
        "recall": both / (had or 1),
        "accuracy": 1 - sums["error"] / weight,
        "log_loss": sums["loss"] / weight,
    }
