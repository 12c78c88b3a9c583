"""The learning curve: a learner's losses along the whole stream, in a fixed number of points, and its drifts."""

from collections.abc import Sequence

import numpy as np

from passonce.data.batch import Notice
from passonce.metrics.losses import BASELINE, Losses
from passonce.metrics.tally import MOST
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Floats
from passonce_kernels.metrics.curve import STAKES, WEALTH, find_drift, plot

POINTS, FIRST_SPAN = 128, 16
DRIFTS = 100  # the latest are kept


class Curve:
    def __init__(self, start: int = 0) -> None:
        self.start = start  # the examples that came before it
        self.names: list[str] = []
        self.count, self.sums = 0, np.zeros((1, POINTS))  # a row of weighted sums for each name, then the weights
        self.gauges = np.zeros((2, WEALTH + len(STAKES)))
        self.drifts: list[int] = []  # the count at each alarm

    @property
    def span(self) -> int:
        """The examples in one point."""
        return FIRST_SPAN << (max(self.count - 1, 0) // (FIRST_SPAN * POINTS)).bit_length()

    def add(self, losses: Losses, weights: Floats) -> None:
        if len(losses) != len(self.names):
            self.names, self.sums = list(losses), np.zeros((len(losses) + 1, POINTS))
        table = np.array([*losses.values()], np.float64)
        plot(table, weights, self.sums, self.count, self.span)
        row, baseline = -1, len(losses) - 1 if BASELINE in losses else 0
        logarithmic = baseline > 0 and "log_loss" in losses
        is_watched = "reward" not in losses  # better choices earn more, which is harder to predict: that is no drift
        while is_watched and (row := find_drift(table, baseline, logarithmic, row + 1, self.gauges)) >= 0:
            self.drifts = [*self.drifts, self.start + self.count + row + 1][-DRIFTS:]
        self.count += table.shape[1]

    def extend(self, others: Sequence["Curve"]) -> None:
        """Go on with each of these curves in turn, at the resolution of the whole."""
        ends, sums = [np.zeros(1)], []
        for curve in (self, *others):
            start, used = int(ends[-1][-1]), -(-curve.count // curve.span)
            ends.append(start + np.minimum(np.arange(1, used + 1) * curve.span, curve.count))
            sums.append(curve.sums[:, :used])
            self.drifts = [*self.drifts, *(self.start + start + at - curve.start for at in curve.drifts if start)][
                -DRIFTS:
            ]
        old, self.count = np.concatenate(ends), int(ends[-1][-1])
        pieces = np.union1d(old, np.arange(0, self.count, self.span))  # each lies in one old point and one new
        source, points = old.searchsorted(pieces[:-1], "right") - 1, (pieces[:-1] // self.span).astype(int)
        shares = np.hstack(sums)[:, source] * (np.diff(pieces) / np.diff(old)[source])
        self.sums = np.array([np.bincount(points, row, POINTS) for row in shares])

    def later_half(self) -> tuple[int, dict[str, float]]:
        """About half of the examples, the latest: how many they are, and each loss's mean over them."""
        first = self.count // self.span // 2
        *sums, weight = self.sums[:, first:].sum(axis=1).tolist()
        return self.count - first * self.span, {name: total / weight for name, total in zip(self.names, sums)}

    def report(self) -> Json:
        if not self.count:
            return {"examples": [], "metrics": {}, "drift": []}
        starts = np.arange(max(self.count // self.span, 1))  # a point that is still filling joins the one before it
        ends = np.append(starts[1:] * self.span, self.count)
        sums = np.add.reduceat(self.sums, starts, axis=1)
        means = sums[:-1] / sums[-1]
        metrics = dict(zip(self.names, means.tolist()))
        return {"examples": (self.start + ends).tolist(), "metrics": metrics, "drift": self.drifts}

    def notices(self) -> list[Notice]:
        if not self.drifts:
            return []
        *earlier, latest = self.drifts
        again = f", and before that at {earlier[-1]:,}" if earlier else ""
        detail = f"the loss rose at example {latest:,}{again}: the data has changed. The model goes on learning"
        return [Notice("drift", f"{detail}; if the change is a fault, restore a snapshot from before it")]

    def state(self) -> State:
        drift = {"gauges": self.gauges, "drifts": self.drifts}
        return {"names": self.names, "start": self.start, "count": self.count, "sums": self.sums, **drift}

    def restore(self, stored: Stored) -> None:
        self.names = stored.value("names", list[str])
        self.start, self.count = stored.count("start"), stored.count("count")
        self.sums = stored.array("sums", np.float64, len(self.names) + 1, POINTS, within=(-MOST, MOST))
        stored.require((self.sums[-1, : -(-self.count // self.span)] > 0).all(), "sums")
        self.gauges = stored.array("gauges", np.float64, *self.gauges.shape, within=(0, MOST))
        self.drifts = stored.value("drifts", list[int])[-DRIFTS:]
