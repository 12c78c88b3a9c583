"""The first examples of a stream, kept so that a learner can pick its constants from them and start again."""

from bisect import bisect_left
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

    @property
    def held(self) -> int:
        return self.kept.y.size if self.kept else 0

    def due(self, seen: int) -> int:
        """The count of examples at which the next sample is handed back."""
        return 1 << seen.bit_length()

    def affords(self, rows: int, entries: int) -> bool:
        """Whether this much is still kept. The example that makes it more ends the warm-up, with a last sample."""
        return rows < ROWS and entries < ENTRIES

    def split(self, examples: Examples) -> Iterator[tuple[Examples, Examples | None]]:
        """The examples in runs. Learn each run; then, if a sample comes with it, start again from that sample."""
        start, count = 0, examples.y.size
        while self.kept and start < count:
            run = examples.slice(start, self._end_of_run(self.kept, examples, start))
            due, sample = self.due(self.kept.y.size), self.kept.extended(run)
            self.kept = sample if self.affords(sample.y.size, sample.rows.values.size) else None
            start += run.y.size
            yield run, sample if not self.kept or sample.y.size == due else None
        if start < count:
            yield examples.slice(start, count) if start else examples, None

    def state(self) -> State:
        return {"kept": self.kept and self.kept.state()}

    def restore(self, stored: Stored, width: int, classes: int | None) -> None:
        self.kept = Examples.restored(stored.part("kept"), width, classes) if "kept" in stored else None
        stored.require(not self.kept or self.affords(self.kept.y.size, self.kept.rows.values.size), "kept")

    def _end_of_run(self, kept: Examples, examples: Examples, start: int) -> int:
        rows, indptr = kept.y.size - start, examples.rows.indptr
        entries, last = kept.rows.values.size - indptr[start], min(examples.y.size, self.due(kept.y.size) - rows)
        return bisect_left(range(last), True, start + 1, key=lambda n: not self.affords(rows + n, entries + indptr[n]))
