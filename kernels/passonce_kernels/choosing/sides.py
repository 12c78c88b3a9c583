"""A context or a candidate as a vector: a bias, then its features on a common scale."""

import math
from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import CATEGORY, KINDS, NUMBER, WORD, Flags, Floats, Ints, Rows
from passonce_kernels.compiler.jit import kernel, routine

CONTEXT, CANDIDATE = range(2)
COUNT, MEAN, SPREAD, SPARSE = range(4)  # a number's moments on one side, and whether it came in a sparse row
FARTHEST, LARGEST = 5.0, 1e100  # in standard deviations, and as sent


class Side(NamedTuple):
    """Room for one vector. An id is a column plus 1, and 0 is the bias."""

    ids: Ints
    z: Floats


@kernel
def room_for(rows: Rows) -> Side:
    longest = 0
    for row in range(rows.indptr.size - 1):
        longest = max(longest, rows.indptr[row + 1] - rows.indptr[row])
    return Side(np.zeros(longest + 1, np.int64), np.ones(longest + 1))


@routine
def observe(rows: Rows, sparse: Flags, row: int, side: int, moments: Floats) -> None:
    """Welford's update of the row's numbers."""
    for k in range(rows.indptr[row], rows.indptr[row + 1]):
        if rows.kinds[rows.columns[k]] <= NUMBER:
            own, value = moments[rows.columns[k], side], min(max(rows.values[k], -LARGEST), LARGEST)
            own[COUNT] += 1.0
            gap = value - own[MEAN]
            own[MEAN] += gap / own[COUNT]
            own[SPREAD] += gap * (value - own[MEAN])
            if own[COUNT] == 1.0:
                own[SPARSE] = sparse[row]


@routine
def encode(rows: Rows, row: int, side: int, moments: Floats, learned: float, out: Side) -> int:
    """Returns the vector's length. Its numbers, its categories and each of its texts have a norm of about 1.

    A number is standardised, unless sparse rows have left it out: it then keeps its 0, and counts as a category.
    """
    numbers = categories = 0
    for k in range(rows.indptr[row], rows.indptr[row + 1]):
        column = rows.columns[k]
        kind, value = rows.kinds[column], min(max(rows.values[k], -LARGEST), LARGEST)
        if kind <= NUMBER:
            own = moments[column, side]
            if column < KINDS or not own[COUNT]:
                value, kind = math.copysign(value != 0, value), CATEGORY
            elif own[SPARSE] and own[COUNT] < learned:
                value, kind = value / (math.sqrt(own[MEAN] ** 2 + own[SPREAD] / own[COUNT]) + 1e-300), CATEGORY
            else:
                value = (value - own[MEAN]) / (math.sqrt(own[SPREAD] / own[COUNT]) + 1e-300) if own[SPREAD] else 0.0
        at = k - rows.indptr[row] + 1
        out.ids[at], out.z[at] = (column + 1) * 8 + kind, min(max(value, -FARTHEST), FARTHEST)
        numbers += kind <= NUMBER
        categories += kind > NUMBER and kind != WORD
    size = rows.indptr[row + 1] - rows.indptr[row] + 1
    for at in range(1, size):
        out.ids[at], kind = divmod(out.ids[at], 8)
        if kind != WORD:
            out.z[at] /= math.sqrt(numbers if kind <= NUMBER else categories)
    return size
