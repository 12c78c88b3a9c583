"""Weighted sums over all rows and over the latest ones, from which any learner can make its metrics."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Floats
from passonce_kernels.metrics.scores import keep

RECENT = 1000  # the rows that `recent` covers
MOST = 1e280  # no sum gets this far


class Tally:
    """Takes a few named numbers and a weight a row. Its bits do not depend on how the rows were cut.

    >>> tally = Tally("wrong")
    >>> tally.add([[1, 0]], np.array([1.0, 3.0]))
    >>> tally.report(lambda sums: {"error": sums["wrong"] / sums["weight"]})
    {'examples': 2, 'error': 0.25, 'recent': {'examples': 2, 'error': 0.25}}
    """

    ring: Floats  # a row for each of the latest, and room for more up to RECENT
    written: int

    def __init__(self, *names: str) -> None:
        self.names = (*names, "weight")
        self.count, self.totals = 0, np.zeros(len(self.names))
        self.forget_rows()

    def add(self, columns: Floats | Sequence[Any], weights: Floats) -> Floats:
        """Take one array of equal length for each name. Returns the weights as they count, within finite bounds."""
        table, counted = np.ascontiguousarray(columns, np.float64), np.empty(weights.size)
        assert table.shape == (len(self.names) - 1, weights.size)
        if len(self.ring) < (room := min(self.written + weights.size, RECENT)):
            self.ring = np.resize(self.ring, (min(2 * room, RECENT), len(self.names)))
        keep(table, weights, self.totals, self.ring, self.written, counted)
        self.count, self.written = self.count + weights.size, self.written + weights.size
        return counted

    def absorb(self, other: "Tally") -> None:
        """Go on with another's rows."""
        self.count, self.totals = self.count + other.count, self.totals + other.totals
        self.hold(np.hstack([self.latest(), other.latest()])[:, -RECENT:])

    def latest(self) -> Floats:
        """The columns of the latest rows, oldest first, and then their weights."""
        return self.ring[np.arange(max(0, self.written - RECENT), self.written) % RECENT].T.copy()

    def hold(self, latest: Floats) -> None:
        self.ring, self.written = latest.T.copy(), latest.shape[1]

    def forget_rows(self) -> None:
        self.hold(np.zeros((len(self.names), 0)))

    def overall(self, metrics: Callable[[dict[str, float]], Json]) -> Json:
        """What `metrics` makes of the weighted sums by name, which include the `weight`. Empty before any row."""
        return self._apply(metrics, self.totals, self.count)

    def report(self, metrics: Callable[[dict[str, float]], Json]) -> Json:
        """As `overall`, with the same for the latest rows under `recent`."""
        latest = self.latest()
        latest[:-1] *= latest[-1]
        recent = self._apply(metrics, latest.sum(axis=1), latest.shape[1])
        return self.overall(metrics) | ({"recent": recent} if recent else {})

    def state(self) -> State:
        return {"count": self.count, "totals": self.totals, "latest": self.latest()}

    def restore(self, stored: Stored) -> None:
        self.count, width = stored.count("count"), len(self.names)
        self.totals = stored.array("totals", np.float64, width, within=(-MOST, MOST))
        self.hold(latest := stored.array("latest", np.float64, width, None, within=(-MOST, MOST)))
        stored.require(self.written <= min(self.count, RECENT) and (latest[-1] > 0).all(), "latest")
        stored.require(self.totals[-1] > 0 if self.count else not self.totals.any(), "totals")

    def _apply(self, metrics: Callable[[dict[str, float]], Json], sums: Floats, count: int) -> Json:
        return {"examples": count} | metrics(dict(zip(self.names, sums.tolist()))) if count else {}
