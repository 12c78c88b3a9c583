"""Matrix products with one order of summation, which BLAS does not promise across shapes and threads."""

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.compiler.simd import LANES, doubles, fma, load, store


@kernel
def add_product(out: Floats, sign: float, weights: Floats, rows: Floats) -> None:
    """out += sign · weights @ rows. A strip of `out` stays in registers while all the rows go by."""
    size = out.size
    wide, narrow = size - size % (4 * LANES), size - size % LANES
    for j in range(0, wide, 4 * LANES):
        a, b, c, d = load(out, j), load(out, j + LANES), load(out, j + 2 * LANES), load(out, j + 3 * LANES)
        for i in range(weights.size):
            if weights[i] != 0:
                weight, at = doubles(sign * weights[i]), i * size + j
                a, b = fma(weight, load(rows, at), a), fma(weight, load(rows, at + LANES), b)
                c, d = fma(weight, load(rows, at + 2 * LANES), c), fma(weight, load(rows, at + 3 * LANES), d)
        store(out, j, a)
        store(out, j + LANES, b)
        store(out, j + 2 * LANES, c)
        store(out, j + 3 * LANES, d)
    for j in range(wide, narrow, LANES):
        a = load(out, j)
        for i in range(weights.size):
            a = fma(doubles(sign * weights[i]), load(rows, i * size + j), a)
        store(out, j, a)
    for j in range(narrow, size):
        entry = out[j]
        for i in range(weights.size):
            entry += sign * weights[i] * rows[i, j]
        out[j] = entry


@kernel
def multiply(left: Floats, right: Floats, out: Floats) -> None:
    """out = left @ right."""
    for i in range(len(left)):
        clear(out[i])
        add_product(out[i], 1.0, left[i], right)


@step
def clear(out: Floats) -> None:
    for j in range(out.size):
        out[j] = 0.0


@step
def copy(source: Floats, out: Floats) -> None:
    for j in range(out.size):
        out[j] = source[j]


@step
def length(vector: Floats) -> float:
    """The Euclidean norm, with no overflow or underflow on the way."""
    largest, squares = 1e-300, 0.0
    for entry in vector:
        largest = max(largest, abs(entry))
    inverse = 1 / largest
    for entry in vector:
        squares += (entry * inverse) ** 2
    return largest * np.sqrt(squares)


def aligned(rows: int, columns: int) -> Floats:
    """Zeros that start on a cache line, where wide loads are twice as fast."""
    room = np.zeros(rows * columns + 7)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + rows * columns].reshape(rows, columns)
