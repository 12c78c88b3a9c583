"""Rows as a kernel machine takes them: centred, scaled, in column order, in float32 and with no zeros."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import KINDS, NUMBER, Floats, Indices, Ints, Rows
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.data.scaling import clip
from passonce_kernels.svm.machine import Vectors
from passonce_kernels.svm.points import UNKNOWN

LARGEST, SMALLEST = 1e9, 1e-15  # between these, a product is a normal float32 and a sum of products is finite
WIDEST = 1e300  # of centres and spreads
LIKE_SPREADS = 4  # a sparse column, other than a flag, takes the usual spread unless its own is this many times larger


class KernelUnits(NamedTuple):
    """A value x becomes gain·clip((x - centre) / spread, ±reach)."""

    centres: Floats  # by column
    spreads: Floats  # by column; 0 until the column has left its centre
    centred: Indices  # ascending: the columns that are off their centre when absent
    usual_spread: float  # of a sparse vector's columns; 0 if there is no such vector
    reach: float  # infinite when values are used as sent
    gain: float  # √γ


@step
def first_spread(scales: KernelUnits, kind: int, size: float) -> float:
    """The spread of a column that did not vary in the first examples, from the first value that it takes."""
    if scales.reach == np.inf or kind > NUMBER:
        return 1.0
    if size != 1 and size < LIKE_SPREADS * scales.usual_spread:
        return scales.usual_spread
    return min(size, WIDEST)


@step
def scaled(scales: KernelUnits, column: int, kind: int, value: float, learning: bool) -> float:
    off = value - scales.centres[column]
    if off == 0:
        return 0.0
    spread = scales.spreads[column] or first_spread(scales, kind, abs(off))
    if learning:
        scales.spreads[column] = spread
    value = clip(off / spread, scales.reach) * scales.gain
    return 0.0 if abs(value) < SMALLEST else clip(value, LARGEST)


@step
def sort(items: Ints) -> None:
    """Shell's sort, which compiles in a tenth of the time of numba's own."""
    gap = items.size
    while gap > 1:
        gap = gap * 3 // 7 | 1
        for i in range(gap, items.size):
            item, j = items[i], i
            while j >= gap and items[j - gap] > item:
                items[j] = items[j - gap]
                j -= gap
            items[j] = item


@step
def order_by_column(columns: Indices, order: Ints) -> None:
    """Fill `order` with column·2³² + position, ascending. Unknown columns go last, as they would once learned."""
    ascending = True
    for k in range(columns.size):
        order[k] = (UNKNOWN if columns[k] < KINDS else np.int64(columns[k])) << 32 | k
        ascending &= k == 0 or order[k - 1] < order[k]
    if not ascending:
        sort(order[: columns.size])


@kernel
def convert(scales: KernelUnits, rows: Rows, learning: bool, order: Ints, vectors: Vectors) -> None:
    """Fill `vectors`, which has room for each row's values and the centred columns. `order` can hold any row."""
    end, centred = 0, scales.centred
    for row in range(rows.indptr.size - 1):
        start, count = rows.indptr[row], rows.indptr[row + 1] - rows.indptr[row]
        order_by_column(rows.columns[start : start + count], order)
        k = c = 0
        while k < count or c < centred.size:
            if k < count and (c == centred.size or order[k] >> 32 <= centred[c]):
                place, at = order[k] >> 32, start + (order[k] & 0xFFFFFFFF)
                column, value = np.int64(rows.columns[at]), rows.values[at]
                k += 1
            else:
                place = column = np.int64(centred[c])
                value = 0.0
            c += c < centred.size and centred[c] == place
            value = scaled(scales, column, rows.kinds[column], value, learning)
            if value != 0:
                vectors.columns[end], vectors.values[end] = place, value
                end += 1
        vectors.indptr[row + 1] = end
