"""How well scores part two classes, at every threshold."""

import numpy as np

from passonce.metrics.tally import MOST
from passonce.state import Json, State, Stored, grown
from passonce_kernels.arrays import Floats, Indices
from passonce_kernels.metrics.ranking import FIRST, SHIFT, SIDE, count_scores

# The table of thresholds steps by recall, and so is as fine for a rare class as for a common one.
RECALLS = np.array([0.001, 0.002, 0.005, 0.01, *np.arange(1, 50) / 50, 0.99, 0.995, 0.999, 1])
SMALL = [step / 10**power for power in range(6, 1, -1) for step in (1, 2, 5)]
BANDS = np.array([0, *SMALL, *np.arange(1, 10) / 10, *(round(1 - edge, 6) for edge in reversed(SMALL)), 1])


class Ranking:
    """The weight of classes 0 and 1 by class 1's score: its log odds, or its lead. Only bins in use take memory."""

    def __init__(self) -> None:
        self.bins, self.table, self.used = np.zeros(0, np.int32), np.zeros((0, 2)), 0

    def add(self, scores: Floats, labels: Floats, weights: Floats) -> None:
        room = min(self.used + scores.size, 2 * SIDE)
        self.bins, self.table = grown(self.bins, room), grown(self.table, room)
        self.used = count_scores(scores, labels, weights, self.bins, self.table, self.used)

    def absorb(self, other: "Ranking") -> None:
        bins = np.union1d(self.bins[: self.used], other.bins[: other.used])
        table = np.zeros((bins.size, 2))
        for part in (self, other):
            table[bins.searchsorted(part.bins[: part.used])] += part.table[: part.used]
        self.bins, self.table, self.used = bins, table, bins.size

    def has_both(self) -> bool:
        return bool(self.table[: self.used].any(axis=0).all())

    def areas(self, positive: int) -> tuple[float, float]:
        """The area under the ROC curve, and the average precision. Rows in one bin tie."""
        _, hits, misses = self._descending(positive)
        recalled, precisions = hits / hits.sum(), hits.cumsum() / (hits + misses).cumsum()
        auc = (misses / misses.sum() * (recalled.cumsum() - recalled / 2)).sum()
        return min(float(auc), 1.0), min(float((recalled * precisions).sum()), 1.0)

    def thresholds(self, positive: int, probabilistic: bool) -> list[Json]:
        """For each of `RECALLS`, the highest threshold that reaches it."""
        bins, hits, misses = self._descending(positive)
        found, flagged = hits.cumsum(), (hits + misses).cumsum()
        cuts = _sigmoid(_lower_edges(bins)) if probabilistic else _lower_edges(bins)
        reaching = found.searchsorted(RECALLS * found[-1])
        rows = np.unique(np.searchsorted(-cuts, -cuts[reaching], "right") - 1)[::-1]  # bins may round to one threshold
        return _rows(
            threshold=cuts[rows],
            precision=found[rows] / flagged[rows],
            recall=found[rows] / found[-1],
            flagged=flagged[rows] / flagged[-1],
        )

    def reliability(self, positive: int) -> list[Json]:
        """For each band of probability, the mean that was given and the share that proved positive."""
        bins, hits, misses = self._descending(positive)
        chances, weights = _sigmoid((_lower_edges(bins) + _lower_edges(bins + 1)) / 2), hits + misses
        bands, places = np.unique(BANDS[1:-1].searchsorted(chances, "right"), return_inverse=True)
        totals, given, found = (np.bincount(places, column) for column in (weights, weights * chances, hits))
        edges = {"from": BANDS[bands], "to": BANDS[bands + 1]}
        return _rows(**edges, predicted=given / totals, observed=found / totals, share=totals / totals.sum())

    def state(self) -> State:
        return {"bins": self.bins[: self.used], "weights": self.table[: self.used]}

    def restore(self, stored: Stored) -> None:
        self.bins = stored.array("bins", np.int32, None, within=(-SIDE, SIDE))
        self.table, self.used = stored.array("weights", np.float64, self.bins.size, 2, within=(0, MOST)), self.bins.size
        stored.require((np.diff(self.bins) > 0).all() and self.table.any(axis=1).all(), "bins")

    def _descending(self, positive: int) -> tuple[Indices, Floats, Floats]:
        """The bins of the positive class's score from the top, with that class's weights and the other's."""
        bins, table = self.bins[: self.used], self.table[: self.used]
        return (bins[::-1], table[::-1, 1], table[::-1, 0]) if positive else (-1 - bins, table[:, 0], table[:, 1])


def _lower_edges(bins: Indices) -> Floats:
    return np.sign(bins) * ((np.abs(bins).astype(np.int64) + FIRST) << SHIFT).view(np.float64)


def _sigmoid(scores: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -scores))


def _rows(**columns: Floats) -> list[Json]:
    return [dict(zip(columns, row)) for row in zip(*(column.tolist() for column in columns.values()))]
