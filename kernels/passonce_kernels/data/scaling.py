"""Brings numbers of any size to about 1, and clips the wild ones."""

import math

import numpy as np

from passonce_kernels.arrays import NUMBER, Floats, Indices, Ints, Rows
from passonce_kernels.compiler.jit import kernel, step

CENTRE, SPREAD, SEEN = range(3)  # a column's entries in the table; SEEN counts its values off the centre
SETTLED = 64  # the count at which a spread stops moving
CLIP = 8.0
TARGET_CLIP = 16.0
LARGEST = 1e300  # leaves room to subtract a centre


@step
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@kernel
def any_beyond(values: Floats, limit: float) -> bool:
    found = False
    for k in range(values.size):
        found |= abs(values[k]) > limit
    return found


@kernel
def with_zeros(rows: Rows, filled: Indices) -> tuple[Ints, Indices, Floats]:
    """The rows with a 0 at their end for each of these columns, which ascend, that they lack."""
    count, end = rows.indptr.size - 1, 0
    room = rows.indptr[-1] - rows.indptr[0] + count * filled.size
    indptr, columns, values = np.zeros(count + 1, np.int64), np.empty(room, np.int32), np.empty(room)
    last_row = np.zeros(filled[-1] + 2, np.int64)  # that had each column, from 1
    for row in range(count):
        for k in range(rows.indptr[row], rows.indptr[row + 1]):
            columns[end], values[end], end = rows.columns[k], rows.values[k], end + 1
            last_row[min(rows.columns[k], last_row.size - 1)] = row + 1
        for column in filled:
            if last_row[column] <= row:
                columns[end], values[end], end = column, 0.0, end + 1
        indptr[row + 1] = end
    return indptr, columns[:end], values[:end]


@kernel
def standardise(rows: Rows, table: Floats, shared: float, learning: bool) -> Floats:
    """The rows' values as (x - centre) / spread. A column with no spread takes `shared`, or else learns one."""
    scaled = np.zeros(rows.values.size)
    for k in range(np.uint64(rows.indptr[0]), np.uint64(rows.indptr[-1])):
        column, value = np.uint32(rows.columns[k]), rows.values[k]
        if rows.kinds[column] <= NUMBER:
            offset, spread = clip(value, LARGEST) - table[column, CENTRE], table[column, SPREAD]
            if offset == 0:
                continue
            value = offset / (spread or shared or abs(offset))
            if learning and table[column, SEEN] < SETTLED and (spread or not shared):
                table[column, SEEN] += 1
                share = 1 / table[column, SEEN]  # a geometric mean, which one wild value barely moves
                table[column, SPREAD] = spread ** (1 - share) * abs(offset) ** share
        scaled[k] = clip(value, CLIP)
    return scaled


@kernel
def standardise_targets(y: Floats, target: Floats) -> Floats:
    """`target` is a centre, a spread and the recent mean square, which lets the clipping follow a trend."""
    scaled = np.empty(y.size)
    for i in range(y.size):
        scaled[i] = clip((clip(y[i], LARGEST) - target[0]) / target[1], TARGET_CLIP * math.sqrt(target[2]))
        target[2] = min(max(target[2] + (scaled[i] * scaled[i] - target[2]) / 1000, 1.0), 1e30)
    return scaled
