"""Products of a sparse row with a (columns, outputs) matrix. Indices are unsigned, which spares a test for wrapping."""

import numpy as np

from passonce_kernels.arrays import Floats, Rows
from passonce_kernels.compiler.jit import kernel, step


@step
def dot(rows: Rows, i: int, matrix: Floats, out: Floats) -> float:
    """out = x_i · matrix. Returns ‖x_i‖², which costs nothing on the way."""
    entries = range(np.uint64(rows.indptr[i]), np.uint64(rows.indptr[i + 1]))
    total = square = 0.0
    if out.size == 1:
        for k in entries:
            total += rows.values[k] * matrix[np.uint32(rows.columns[k]), 0]
            square += rows.values[k] * rows.values[k]
        out[0] = total
        return square
    for c in range(out.size):
        out[c] = 0.0
    for k in entries:
        column, value = np.uint32(rows.columns[k]), rows.values[k]
        square += value * value
        for c in range(out.size):
            out[c] += value * matrix[column, c]
    return square


@step
def add_outer(rows: Rows, i: int, factor: float, vector: Floats, matrix: Floats) -> None:
    """matrix += factor · x_i vectorᵀ."""
    entries = range(np.uint64(rows.indptr[i]), np.uint64(rows.indptr[i + 1]))
    if vector.size == 1:
        factor *= vector[0]
        if factor != 0:
            for k in entries:
                matrix[np.uint32(rows.columns[k]), 0] += factor * rows.values[k]
        return
    for k in entries:
        column, value = np.uint32(rows.columns[k]), factor * rows.values[k]
        for c in range(vector.size):
            matrix[column, c] += value * vector[c]


@kernel
def times(rows: Rows, matrix: Floats) -> Floats:
    """X · matrix."""
    out = np.empty((rows.indptr.size - 1, matrix.shape[1]))
    for i in range(out.shape[0]):
        dot(rows, i, matrix, out[i])
    return out


@kernel
def transposed_times(rows: Rows, matrix: Floats, width: int) -> Floats:
    """Xᵀ · matrix."""
    out = np.zeros((width, matrix.shape[1]))
    for i in range(matrix.shape[0]):
        add_outer(rows, i, 1.0, matrix[i], out)
    return out
