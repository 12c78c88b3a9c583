"""Groups the rows of a batch by label."""

import numpy as np

from passonce_kernels.arrays import Floats, Indices, Ints
from passonce_kernels.compiler.jit import routine
from passonce_kernels.random import splitmix64


@routine
def find_distinct(codes: Indices, bits: Ints, table: Ints, firsts: Ints, places: Ints) -> int:
    """Fill in the row where each distinct (code, number) first appears, and each row's place among those, whose count
    is returned. `bits` are the numbers'. `table` is zeroed, and its size is a power of two, twice the rows or more.
    """
    count = 0
    for row in range(codes.size):
        at = np.int64(splitmix64(bits[row] ^ codes[row]) & np.uint64(table.size - 1))
        while table[at] and (codes[table[at] - 1] != codes[row] or bits[table[at] - 1] != bits[row]):
            at = (at + 1) & (table.size - 1)
        if not table[at]:
            table[at], firsts[count], places[row] = row + 1, row, count
            count += 1
        places[row] = places[table[at] - 1]
    return count


@routine
def any_missing(numbers: Floats) -> bool:
    missing = False
    for k in range(numbers.size):
        missing |= numbers[k] != numbers[k]
    return missing


@routine
def any_zero(weights: Floats) -> bool:
    zero = False
    for k in range(weights.size):
        zero |= weights[k] == 0
    return zero
