"""The latest examples, at a byte an input. The very latest are also kept exactly, to draw the bins from."""

import numpy as np

from passonce.state import State, Stored
from passonce_kernels.arrays import Bytes, Floats, Singles
from passonce_kernels.trees.bins import BINS, put_in_bins, redraw_bins
from passonce_kernels.trees.walk import MISSING, NEVER

ROWS, CELLS, MARGINS = 2**18, 2**24, 2**21  # at most: rows, rows times inputs, and rows times outputs
EXACT = 4096  # rows


class Queue:
    """Rows that come at one end of an array and leave at the other. A view of them stays whole while more come."""

    def __init__(self, rows: np.ndarray) -> None:
        self.store, self.start, self.stop = rows, 0, len(rows)

    def __len__(self) -> int:
        return self.stop - self.start

    @property
    def rows(self) -> np.ndarray:
        return self.store[self.start : self.stop]

    def reserve(self, more: int) -> None:
        """Only this moves the rows."""
        if self.stop + more > len(self.store):
            store = np.empty((len(self) * 5 // 4 + more, *self.store.shape[1:]), self.store.dtype)
            store[: len(self)] = self.rows
            self.store, self.start, self.stop = store, 0, len(self)

    def extend(self, count: int) -> np.ndarray:
        """The new rows, to be filled."""
        self.reserve(count)
        self.stop += count
        return self.store[self.stop - count : self.stop]

    def keep(self, latest: int) -> None:
        self.start = max(self.start, self.stop - latest)


class Window:
    """Rows are `add`ed exactly, and get their bytes at the next `settle`."""

    def __init__(self, outputs: int, absent: Floats) -> None:
        self.outputs = outputs
        self.y, self.weights = Queue(np.zeros(0, np.float32)), Queue(np.zeros(0, np.float32))
        self.exact, self.bins = Queue(np.zeros((0, 0))), Queue(np.zeros((0, 0), np.uint8))
        self.edges, self.middles = np.zeros((0, BINS)), np.zeros((0, BINS))
        self.widen(absent)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def most(self) -> int:
        return min(ROWS, CELLS // max(len(self.edges), 1), MARGINS // self.outputs)

    def newest(self) -> Floats:
        """The rows that have no bytes yet."""
        return self.exact.rows[len(self.exact) - (len(self) - len(self.bins)) :]

    def add(self, x: Floats, y: Floats, weights: Floats) -> None:
        self.exact.extend(len(x))[:], self.y.extend(len(x))[:], self.weights.extend(len(x))[:] = x, y, weights

    def settle(self, kept: int) -> None:
        """Bin the new rows, and keep only the latest."""
        new = self.newest()
        put_in_bins(new, self.edges, self.bins.extend(len(new)))
        for queue in (self.y, self.weights, self.bins):
            queue.keep(min(kept, self.most))
        self.exact.keep(min(EXACT, len(self)))

    def widen(self, absent: Floats) -> None:
        """Take on new inputs, which the rows so far count as lacking. `absent` has an item for each, old or new."""
        if (new := absent[len(self.edges) :]).size:
            edges, middles = np.full((new.size, BINS), NEVER), np.full((new.size, BINS), np.nan)
            edges[:, MISSING], middles[:, 1] = -NEVER, new
            self.edges, self.middles = np.vstack([self.edges, edges]), np.vstack([self.middles, middles])
            self.exact = Queue(np.hstack([self.exact.rows, np.tile(new, (len(self.exact), 1))]))
            self.bins = Queue(np.hstack([self.bins.rows, np.tile((new == new).astype(np.uint8), (len(self.bins), 1))]))
        self.sizes = self._sizes()

    def redraw(self) -> None:
        """Draw anew the bins of each input that they no longer suit."""
        exact, most = self.exact.rows, BINS - 1 if self.outputs == 1 else BINS // 4
        ordered, scratch = np.sort(exact.T.copy()), np.empty((4, len(exact) + BINS))
        redraw_bins(exact, ordered, self.bins.rows, self.edges, self.middles, self.sizes, most, scratch)
        self.sizes = self._sizes()

    def latest(self, count: int) -> tuple[Floats, Singles, Singles]:
        """Rows, labels and weights. A value that is no longer known exactly is the middle of its bin."""
        first = max(len(self) - count, 0)
        older = self.middles[np.arange(len(self.middles)), self.bins.rows[first : len(self) - len(self.exact)]]
        exact = self.exact.rows[max(len(self.exact) - count, 0) :]
        return np.vstack([older, exact]), self.y.rows[first:], self.weights.rows[first:]

    def state(self) -> State:
        rows = {name: getattr(self, name).rows for name in ("y", "weights", "exact", "bins")}
        used = slice(self.sizes.max(initial=2))
        return rows | {"edges": self.edges[:, used], "middles": self.middles[:, used]}

    def restore(self, stored: Stored, inputs: int, classes: int) -> None:
        y: Singles = stored.array("y", np.float32, None, within=(0, classes) if classes else None)
        exact = stored.array("exact", np.float64, None, inputs, missing=True)
        bins: Bytes = stored.array("bins", np.uint8, None, inputs)
        stored.require(0 <= y.size - len(bins) <= len(exact) <= y.size, "bins")
        self.y, self.exact, self.bins = Queue(y), Queue(exact), Queue(bins)
        self.weights = Queue(stored.array("weights", np.float32, y.size, within=(0, np.inf)))
        edges = stored.array("edges", np.float64, inputs, None)
        middles = stored.array("middles", np.float64, *edges.shape, missing=True)
        stored.require(2 <= edges.shape[1] <= BINS and (edges[:, :-1] <= edges[:, 1:]).all(), "edges")
        padding = (0, 0), (0, BINS - edges.shape[1])
        self.edges, self.middles = (
            np.pad(edges, padding, constant_values=NEVER),
            np.pad(middles, padding, constant_values=np.nan),
        )
        self.sizes = self._sizes()
        stored.require((edges[:, -1] == NEVER).all() and (bins.max(axis=0, initial=0) < self.sizes).all(), "bins")

    def _sizes(self) -> np.ndarray:
        return (self.edges < NEVER).sum(axis=1) + 1
