"""Groups the rows of a batch by label."""

import numpy as np

from passonce_kernels.arrays import Floats, Indices, Ints
from passonce_kernels.compiler.jit import kernel
from passonce_kernels.random import splitmix64


@kernel
def distinct(codes: Indices, numbers: Floats) -> tuple[Ints, Ints]:
    """The row where each distinct (code, number) first appears, in order; and each row's place in that list."""
    size = 4
    while size < 2 * codes.size:
        size *= 2
    bits, table = numbers.view(np.int64), np.full(size, -1, np.int64)
    firsts, places, count = np.empty(codes.size, np.int64), np.empty(codes.size, np.int64), 0
    for row in range(codes.size):
        at = np.int64(splitmix64(bits[row] ^ codes[row]) & np.uint64(size - 1))
        while table[at] >= 0 and (codes[table[at]] != codes[row] or bits[table[at]] != bits[row]):
            at = (at + 1) & (size - 1)
        if table[at] < 0:
            table[at], firsts[count], places[row] = row, row, count
            count += 1
        places[row] = places[table[at]]
    return firsts[:count], places


@kernel
def any_missing(numbers: Floats) -> bool:
    missing = False
    for k in range(numbers.size):
        missing |= numbers[k] != numbers[k]
    return missing


@kernel
def any_zero(weights: Floats) -> bool:
    zero = False
    for k in range(weights.size):
        zero |= weights[k] == 0
    return zero
