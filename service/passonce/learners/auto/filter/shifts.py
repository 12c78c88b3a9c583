"""Notices a number whose level or scale has changed for good, as when a sensor goes from Celsius to Kelvin."""

from collections.abc import Callable

import numpy as np

from passonce.data.batch import Notice
from passonce.errors import shown
from passonce.learners.base.member import Run
from passonce.state import State, Stored
from passonce_kernels.arrays import KINDS, Floats, Ints
from passonce_kernels.auto.filter.scaling import watch

STRIDE, PERIOD = 32, 2048  # one row in 32 is watched, and each period's values are set against the two before
WATCHED = PERIOD // STRIDE
MOST_COLUMNS = 512
VARIED = 12  # distinct values, without which a period says nothing of scale
NARROWER, FURTHER, WIDER = 16.0, 6.0, 64.0
NAMED = 5


class Shifts:
    def __init__(self) -> None:
        self.columns = np.zeros(0, np.int64)  # ascending
        self.values = np.zeros((WATCHED, 0))  # of this period; NaN where absent
        self.earlier = np.zeros((2, 3, 0))  # the low end, the high end and the scale in the last two; NaN if unknown
        self.found: list[tuple[int, int]] = []  # a column, and the count at which it was found to have shifted

    def watch(self, run: Run) -> None:
        first = -run.t % STRIDE
        if first < run.labels.size and self.columns.size:
            watch(run.rows, first, STRIDE, self.columns, self.values, (run.t + first) // STRIDE % WATCHED)

    @np.errstate(over="ignore")
    def review(self, t: int, columns: Ints, scales: Floats) -> tuple[Ints, Floats]:
        """End a period. Returns the columns that have shifted, and a column of recent values for each.

        `columns` are those to watch from now on, which begin with the same ones, and `scales` are theirs.
        """
        count = self.columns.size
        ordered, scales = np.sort(self.values, axis=0), scales[:count]
        present = (ordered == ordered).sum(axis=0)
        low, high = (
            ordered[at, np.arange(count)] for at in (present // 10, np.maximum(present - 1 - present // 10, 0))
        )
        (old_low, old_high, old_scale), last = self.earlier
        span, old_span = high - low, np.fmax(old_high, last[1]) - np.fmin(old_low, last[0])
        narrower = (NARROWER * span < scales) & ~(NARROWER * span >= old_span)
        further = np.maximum(low - old_high, old_low - high) > FURTHER * np.maximum(old_scale, span / 2)
        wider = (span > WIDER * np.maximum(old_scale, old_high - old_low)) & (old_scale > 0)
        if (shifted := narrower | further | wider).any():
            steps, varied = np.diff(self.values, axis=0), (np.diff(ordered, axis=0) > 0).sum(axis=0) >= VARIED
            one_way = np.minimum((steps > 0).sum(axis=0), (steps < 0).sum(axis=0)) * 8 < (steps**2 > 0).sum(axis=0)
            shifted &= varied & (further | ~one_way)

        found = self.columns[shifted], self.values[:, shifted]
        self.found = (self.found + [(column, t) for column in found[0].tolist()])[-NAMED:]
        self.columns, ends = columns[:MOST_COLUMNS], np.where(shifted, np.nan, np.array([last, [low, high, scales]]))
        self.earlier = np.concatenate([ends, np.full((2, 3, self.columns.size - count), np.nan)], axis=2)
        self.values = np.full((WATCHED, self.columns.size), np.nan)
        return found

    def forget_examples(self) -> None:
        self.values[:] = self.earlier[:] = np.nan

    def notices(self, name_of: Callable[[int], str]) -> list[Notice]:
        found = (f"the field {shown(name_of(column))} changed its level or scale" for column, _ in self.found)
        advice = "and is being learned afresh: if that is a fault, mend it and restore a snapshot from before"
        return [Notice("shift", f"{what} before example {t:,}, {advice}") for what, (_, t) in zip(found, self.found)]

    def state(self) -> State:
        return {"columns": self.columns, "values": self.values, "earlier": self.earlier, "found": self.found}

    def restore(self, stored: Stored, columns: Ints, width: int) -> None:
        """`columns` are those that may be watched."""
        self.columns = stored.array("columns", np.int64, None)
        self.values = stored.array("values", np.float64, WATCHED, self.columns.size, missing=True)
        self.earlier = stored.array("earlier", np.float64, 2, 3, self.columns.size, missing=True)
        self.found = stored.value("found", list[tuple[int, int]])[-NAMED:]
        stored.require(np.array_equal(self.columns, columns[: self.columns.size]), "columns")
        stored.require(all(KINDS <= column < width for column, _ in self.found), "found")
