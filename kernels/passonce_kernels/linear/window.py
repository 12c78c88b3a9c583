"""The latest examples, laid end to end in arrays with room to spare."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats, Ints, Rows
from passonce_kernels.compiler.jit import kernel


class Kept(NamedTuple):
    """Rows `span[0]` to `span[1]` are the window. Later ones have been written, but have not yet arrived."""

    rows: Rows
    y: Floats
    weights: Floats
    span: Ints
    most_rows: int
    most_entries: int


@kernel
def write(kept: Kept, at: int, rows: Rows, y: Floats, weights: Floats) -> None:
    """Copy examples in from row `at` on, without their zeros."""
    end = np.uint64(kept.rows.indptr[at])
    for i in range(y.size):
        for k in range(np.uint64(rows.indptr[i]), np.uint64(rows.indptr[i + 1])):
            kept.rows.columns[end], kept.rows.values[end] = rows.columns[k], rows.values[k]
            end += np.uint64(rows.values[k] != 0)
        kept.rows.indptr[at + i + 1], kept.y[at + i], kept.weights[at + i] = end, y[i], weights[i]


@kernel
def oldest(indptr: Ints, first: int, stop: int, most_rows: int, most_entries: int) -> int:
    """The oldest row that a window ending at `stop` has room for. It always holds the newest."""
    first = max(first, stop - most_rows)
    while first < stop - 1 and indptr[stop] - indptr[first] > most_entries:
        first += 1
    return first
