"""Scores as probabilities, at a sharpness that is fitted to scores which were given before their labels were seen."""

import numpy as np

from passonce_kernels.arrays import Floats, Singles
from passonce_kernels.compiler.jit import kernel

SHARPNESS, CURVATURE = range(2)
BLUNTEST, SHARPEST = 0.2, 2.0
PRIOR = 10.0  # the curvature that the sharpness has before any example
MEMORY = 5000  # examples


@kernel
def softmax(scores: Singles, classes: int, gauge: Floats, y: Floats, weights: Floats) -> Floats:
    """Each row's probabilities. After each row that has a weight, the sharpness takes a Newton step on the log loss."""
    out = np.empty((len(scores), classes))
    for row in range(len(scores)):
        top, total, mean, square = scores[row, :classes].max(), 0.0, 0.0, 0.0
        for c in range(classes):
            score = float(scores[row, c]) - top
            out[row, c] = share = np.exp(gauge[SHARPNESS] * score)
            total, mean, square = total + share, mean + share * score, square + share * score * score
        for c in range(classes):
            out[row, c] /= total
        if row < weights.size and weights[row] > 0:
            mean, square = mean / total, square / total
            slope = mean - (float(scores[row, int(y[row])]) - top)
            gauge[CURVATURE] += weights[row] * max(square - mean * mean, 0.0) - gauge[CURVATURE] / MEMORY
            change = min(max(weights[row] * slope / (PRIOR + gauge[CURVATURE]), -0.05), 0.05)
            gauge[SHARPNESS] = min(max(gauge[SHARPNESS] - change, BLUNTEST), SHARPEST)
    return out
