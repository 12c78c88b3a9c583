"""A full layer. Its weights are (inputs + 1, outputs), with the biases last, and the outputs fill whole lanes."""

import numpy as np

from passonce_kernels.arrays import Singles
from passonce_kernels.compiler.jit import kernel
from passonce_kernels.compiler.simd import LANES, fma, load, singles, store, total


@kernel
def connect(x: Singles, weights: Singles, floor: float) -> Singles:
    """max(x @ weights + biases, floor). Rectified inputs are mostly zero, and those are passed over."""
    inputs, outputs = x.shape[1], weights.shape[1]
    out = np.empty((len(x), outputs), np.float32)
    for row in range(len(x)):
        for j in range(outputs):
            out[row, j] = weights[inputs, j]
        for k in range(inputs):
            if x[row, k] != 0:
                value = singles(x[row, k])
                for j in range(0, outputs, LANES):
                    at = row * outputs + j
                    store(out, at, fma(value, load(weights, k * outputs + j), load(out, at)))
        for j in range(outputs):
            out[row, j] = max(out[row, j], floor)
    return out


@kernel
def connect_back(x: Singles, weights: Singles, slopes: Singles, gradient: Singles) -> Singles:
    """Add to the weights' gradient, given the slopes of the sums. Returns those of `x` before it was rectified."""
    inputs, outputs = x.shape[1], weights.shape[1]
    below = np.zeros(x.shape, np.float32)
    for k in range(inputs):
        for row in range(len(x)):
            if x[row, k] != 0:
                value, dot = singles(x[row, k]), singles(0)
                for j in range(0, outputs, LANES):
                    slope, at = load(slopes, row * outputs + j), k * outputs + j
                    store(gradient, at, fma(value, slope, load(gradient, at)))
                    dot = fma(slope, load(weights, at), dot)
                below[row, k] = total(dot)
    for row in range(len(x)):
        for j in range(outputs):
            gradient[inputs, j] += slopes[row, j]
    return below
