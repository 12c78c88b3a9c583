"""The rows of a stream that may be sorted by its label, kept so that they can be learned again in a shuffle."""

import numpy as np

from passonce.data.inputs.offsets import gather
from passonce.data.warmup import Examples
from passonce.learners.base.structured import fields_of, restored, widened, within
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import Ints, Rows
from passonce_kernels.auto.order import ORDER, follow_order

ROWS, ENTRIES = 2**17, 2**24  # past either, the rows are let go


class SortedRows:
    def __init__(self, classes: int) -> None:
        """`classes` is 0 for regression."""
        self.order, self.counts = np.zeros(1, ORDER), np.zeros(classes)
        self.store, self.over = Examples.none(), False  # the store has room to spare

    def __len__(self) -> int:
        return int(self.order["count"][0])

    @property
    def shuffled(self) -> int:
        """The first rows, which are to be learned in a shuffle. It is 0 unless the stream has looked sorted."""
        return int(self.order["shuffled"][0])

    def add_class(self) -> None:
        self.counts = widened(self.counts, 0, 1)

    def add(self, examples: Examples) -> int:
        """Keep these rows, or those up to the one after which it is `over`. Returns how many."""
        (indptr, columns, values, kinds), y, weights = self.store
        first, filled, new = len(self), int(indptr[len(self)]), examples.rows.indptr
        room = min(ROWS - first, int(np.searchsorted(new, new[0] + ENTRIES - filled)))
        ruled_out = follow_order(self.order, self.counts, examples.y[:room])
        run = examples.slice(0, len(self) - first)
        rows = Rows(
            _written(indptr, first + 1, filled + run.rows.indptr[1:]),
            _written(columns, filled, run.rows.columns),
            _written(values, filled, run.rows.values),
            run.rows.kinds[: max(kinds.size, int(run.rows.columns.max(initial=0)) + 1)],
        )
        self.store = Examples(rows, _written(y, first, run.y), _written(weights, first, run.weights))
        self.over = ruled_out >= 0 or len(self) == ROWS or rows.indptr[len(self)] >= ENTRIES
        if self.over and self.shuffled:
            self.order["shuffled"] = len(self)
        return run.y.size

    def rows(self, start: int = 0) -> Examples:
        return self.store.slice(start, len(self))

    def shuffle(self) -> Examples:
        order = np.argsort(
            np.random.PCG64(0).random_raw(self.shuffled), kind="stable"
        )  # NumPy never changes these bits
        indptr, columns, values, kinds = self.store.rows
        ends, at = gather(indptr, order)
        return Examples(Rows(ends, columns[at], values[at], kinds), self.store.y[order], self.store.weights[order])

    def rises_with(self, columns: Ints) -> bool:
        """Whether one of these columns goes one way through the shuffled rows, and varies."""
        rows = self.store.slice(0, self.shuffled).rows
        steps = (np.sign(np.diff(rows.values[rows.columns == column] / 2)) for column in columns.tolist())
        return any(abs(signs.sum()) > 0.9 * np.count_nonzero(signs) for signs in steps)

    def state(self) -> State:
        return {"order": fields_of(self.order), "rows": self.rows().state()}

    def restore(self, stored: Stored, width: int) -> None:
        self.store = Examples.restored(stored.part("rows"), width, self.counts.size or None)
        self.order, y = restored(stored.part("order"), ORDER, 1), self.store.y
        sound = len(self) == y.size < ROWS and self.store.rows.values.size < ENTRIES
        stored.require(sound and within(self.order["shuffled"], 0, y.size + 1), "order")
        if self.counts.size:
            self.counts = np.bincount(y.astype(int), minlength=self.counts.size).astype(float)


def _written(array: np.ndarray, start: int, items: np.ndarray) -> np.ndarray:
    array = grown(array, start + items.size)
    array[start : start + items.size] = items
    return array
