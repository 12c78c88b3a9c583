"""The first examples of a stream, kept so that a learner can pick its constants from them and start again."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from passonce.state import State, Stored
from passonce_kernels.arrays import KINDS, Floats, Ints, Rows

ROWS = 1024
ENTRIES = 2**21  # long rows end the warm-up sooner


class Examples(NamedTuple):
    rows: Rows
    y: Floats
    weights: Floats

    @classmethod
    def none(cls) -> Self:
        rows = Rows(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0), np.arange(KINDS, dtype=np.uint8))
        return cls(rows, np.zeros(0), np.zeros(0))

    def slice(self, start: int, stop: int) -> "Examples":
        indptr, columns, values, kinds = self.rows
        entries = slice(indptr[start], indptr[stop])
        rows = Rows(indptr[start : stop + 1] - indptr[start], columns[entries], values[entries], kinds)
        return Examples(rows, self.y[start:stop], self.weights[start:stop])

    def extended(self, more: "Examples") -> "Examples":
        """A copy of these and `more`, whose `kinds` has only the columns that they use. Both start at entry 0."""
        width = max(self.rows.kinds.size, int(more.rows.columns.max(initial=0)) + 1)
        rows = Rows(
            np.concatenate([self.rows.indptr, self.rows.indptr[-1] + more.rows.indptr[1:]]),
            np.concatenate([self.rows.columns, more.rows.columns]),
            np.concatenate([self.rows.values, more.rows.values]),
            more.rows.kinds[:width].copy(),
        )
        return Examples(rows, np.concatenate([self.y, more.y]), np.concatenate([self.weights, more.weights]))

    def row_of_entries(self) -> Ints:
        return np.repeat(np.arange(self.y.size), np.diff(self.rows.indptr))

    def squares(self) -> Floats:
        """Each row's ‖x‖²."""
        return np.bincount(self.row_of_entries(), self.rows.values**2, self.y.size).astype(np.float64)

    def state(self, with_kinds: bool = True) -> State:
        state = {**self.rows._asdict(), "y": self.y, "weights": self.weights}
        return state if with_kinds else state | {"kinds": None}

    @classmethod
    def restored(cls, stored: Stored, width: int, classes: int | None) -> Self:
        """`classes` is None for regression."""
        y = stored.array("y", np.float64, None, within=(0, classes) if classes else None)
        kinds = np.zeros(width, np.uint8)
        if "kinds" in stored:
            kinds = stored.array("kinds", np.uint8, None, within=(0, KINDS))
        stored.require(KINDS <= kinds.size <= width, "kinds")
        columns = stored.array("columns", np.int32, None, within=(KINDS, kinds.size))
        values = stored.array("values", np.float64, columns.size)
        rows = Rows(stored.offsets("indptr", y.size, columns.size), columns, values, kinds)
        return cls(rows, y, stored.array("weights", np.float64, y.size, within=(0, np.inf)))


class WarmUp:
    """Hands back all the examples so far after the 1st, 2nd, 4th, ... and 1,024th, and then forgets them."""

    def __init__(self) -> None:
        self.kept: Examples | None = Examples.none()

    def split(self, examples: Examples) -> Iterator[tuple[Examples, Examples | None]]:
        """The examples in runs. Learn each run; then, if a sample comes with it, start again from that sample."""
        start, count = 0, examples.y.size
        while self.kept and start < count:
            due = 1 << self.kept.y.size.bit_length()
            indptr = examples.rows.indptr
            filled = int(np.searchsorted(indptr, indptr[start] + ENTRIES - self.kept.rows.values.size))
            stop = min(count, start + due - self.kept.y.size, filled)
            run = examples.slice(start, stop)
            sample = self.kept.extended(run)
            over = sample.y.size == ROWS or sample.rows.values.size >= ENTRIES
            self.kept, start = None if over else sample, stop
            yield run, sample if over or sample.y.size == due else None
        if start < count:
            yield examples.slice(start, count) if start else examples, None

    def state(self) -> State:
        return {"kept": self.kept and self.kept.state()}

    def restore(self, stored: Stored, width: int, classes: int | None) -> None:
        self.kept = Examples.restored(stored.part("kept"), width, classes) if "kept" in stored else None
        stored.require(not self.kept or (self.kept.y.size < ROWS and self.kept.rows.values.size < ENTRIES), "kept")
