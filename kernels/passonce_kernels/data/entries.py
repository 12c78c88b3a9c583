"""A batch's entries on their way to becoming rows by column."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import (
    KINDS,
    Flags,
    Floats,
    Indices,
    Ints,
    Keys,
)
from passonce_kernels.compiler.jit import kernel

LEARNING, FOLDING, CODING, KEEPING, DOUBTING = 1, 2, 4, 8, 16  # what to do. KEEPING keeps fields that are not known.
KNOWN_ONLY = 32  # stop before a row with a key that is not known as it is spelled
DROPPED, UNKNOWN, MISFIT = -1, -2, -3  # in place of a column: no value; a field not known; a value of another kind
GAPS, REPEATS, DOUBTS = 1, 2, 4  # what was found: entries to drop; columns to sum; something to warn of


class Lookup(NamedTuple):
    """A batch's features, and the columns that are found for them."""

    indptr: Ints
    keys: Keys
    values: Floats
    sparse: Flags  # by row; empty if none is
    columns: Indices
    codes: Indices  # the column of a whole number as a category, or 0; empty unless CODING


@kernel
def compact(x: Lookup, repeats: bool, code_value: float) -> tuple[Ints, Indices, Floats]:
    """The rows less their dropped entries and with their codes. With `repeats`, entries of one column are summed."""
    ends, size, kept = np.zeros(x.indptr.size, np.int64), 16, 0
    columns, values = np.empty(x.keys.size + x.codes.size, np.int32), np.empty(x.keys.size + x.codes.size)
    for row in range(x.indptr.size - 1 if repeats else 0):
        while size < 4 * (x.indptr[row + 1] - x.indptr[row]):
            size *= 2
    last = np.full(size, -1, np.int64)  # a hash set of positions; those before this row's start count as free
    for row in range(x.indptr.size - 1):
        for k in range(x.indptr[row], x.indptr[row + 1]):
            for is_code in range(1 + (x.codes.size > 0 and x.codes[k] > 0)):
                column, value = (x.codes[k], code_value) if is_code else (x.columns[k], x.values[k])
                if repeats and column >= KINDS:
                    at = column & (size - 1)
                    while last[at] >= ends[row] and columns[last[at]] != column:
                        at = (at + 1) & (size - 1)
                    if last[at] >= ends[row]:
                        values[last[at]] = min(max(values[last[at]] + value, -1e308), 1e308)
                        continue
                    last[at] = kept
                columns[kept], values[kept] = column, value
                kept += column >= 0
        ends[row + 1] = kept
    return ends, columns[:kept], values[:kept]
