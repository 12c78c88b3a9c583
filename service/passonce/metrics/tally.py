"""Sums over all rows and over the latest ones, from which any learner can make its metrics."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Floats
from passonce_kernels.metrics.scores import keep

RECENT = 1000  # the rows that `recent` covers
MOST = 1e250  # no sum gets this far


class Tally:
    """Takes a few named numbers a row. Its size is fixed, and its bits do not depend on how the rows were cut.

    >>> tally = Tally("wrong", "tokens")
    >>> tally.add([[1, 0], [4, 4]])
    >>> tally.report(lambda sums: {"accuracy": 1 - sums["wrong"] / sums["tokens"]})
    {'examples': 2, 'accuracy': 0.875, 'recent': {'examples': 2, 'accuracy': 0.875}}
    """

    def __init__(self, *names: str) -> None:
        self.names, self.count = names, 0
        self.totals, self.ring = np.zeros(len(names)), np.zeros((len(names), RECENT))

    def add(self, columns: Floats | Sequence[Any]) -> None:
        """Take one array of equal length for each name."""
        table = np.ascontiguousarray(columns, np.float64)
        assert len(table) == len(self.names)
        keep(table, self.totals, self.ring, self.count)
        self.count += table.shape[1]

    def latest(self) -> Floats:
        """The columns of the latest rows, oldest first."""
        return self.ring.take(np.arange(max(0, self.count - RECENT), self.count) % RECENT, axis=1)

    def overall(self, metrics: Callable[[dict[str, float]], Json]) -> Json:
        """What `metrics` makes of the sums by name, which include the count of `examples`. Empty before any row."""
        return self._apply(metrics, self.totals, self.count)

    def report(self, metrics: Callable[[dict[str, float]], Json]) -> Json:
        """As `overall`, with the same for the latest rows under `recent`."""
        recent = self._apply(metrics, self.latest().sum(axis=1), min(self.count, RECENT))
        return self.overall(metrics) | {"recent": recent} if self.count else {}

    def state(self) -> State:
        return {"count": self.count, "totals": self.totals, "latest": self.latest()}

    def restore(self, stored: Stored) -> None:
        self.count, width = stored.count("count"), len(self.names)
        self.totals = stored.array("totals", np.float64, width, within=(-MOST, MOST))
        latest = stored.array("latest", np.float64, width, min(self.count, RECENT), within=(-MOST, MOST))
        self.ring[:, np.arange(self.count - latest.shape[1], self.count) % RECENT] = latest

    def _apply(self, metrics: Callable[[dict[str, float]], Json], sums: Floats, count: int) -> Json:
        named = dict(zip(self.names, sums.tolist()), examples=count)
        return {"examples": count} | metrics(named) if count else {}
