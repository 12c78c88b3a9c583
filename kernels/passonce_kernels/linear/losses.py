"""Losses of a row's scores. `y` is a target or a class number; two classes have one score, which favours class 1.

With more classes, log is the softmax, hinge is Crammer and Singer's, and squared hinge is one against the rest.
"""

import math

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import kernel, step

LOG, HINGE, SQUARED_HINGE, SQUARED, HUBER = range(5)


@step
def _of_one(loss: int, score: float, y: float) -> tuple[float, float]:
    """The value and slope of any loss but log, for one score."""
    if loss >= SQUARED:
        error = score - y
        slope = min(max(error, -1.0), 1.0) if loss == HUBER else error
        return slope * (error - slope / 2), slope
    sign = 2 * y - 1
    shortfall = max(1 - sign * score, 0.0)
    if loss == SQUARED_HINGE:
        return shortfall * shortfall / 2, -sign * shortfall
    return shortfall, -sign if shortfall > 0 else 0.0


@step
def _rival(scores: Floats, y: int) -> int:
    """The class other than `y` with the highest score."""
    best = 1 if y == 0 else 0
    for c in range(scores.size):
        if c != y and scores[c] > scores[best]:
            best = c
    return best


@step
def _log_sum_exp(scores: Floats) -> tuple[float, float]:
    """The largest score, and log Σ exp(score - largest)."""
    top, total = scores[0], 0.0
    for c in range(scores.size):
        top = max(top, scores[c])
    for c in range(scores.size):
        total += math.exp(scores[c] - top)
    return top, math.log(total)


@step
def loss_at(loss: int, scores: Floats, y: float) -> float:
    if scores.size == 1:
        if loss != LOG:
            return _of_one(loss, scores[0], y)[0]
        margin = (2 * y - 1) * scores[0]
        return max(-margin, 0.0) + math.log1p(math.exp(-abs(margin)))
    if loss == LOG:
        top, rest = _log_sum_exp(scores)
        return top - scores[int(y)] + rest
    if loss == HINGE:
        return max(1 + scores[_rival(scores, int(y))] - scores[int(y)], 0.0)
    total = 0.0
    for c in range(scores.size):
        total += _of_one(loss, scores[c], 1.0 if c == y else 0.0)[0]
    return total


@step
def slopes_at(loss: int, scores: Floats, y: float, slopes: Floats) -> None:
    """Fill `slopes` with the loss's derivative in each score."""
    if scores.size == 1:
        slopes[0] = 1 / (1 + math.exp(-scores[0])) - y if loss == LOG else _of_one(loss, scores[0], y)[1]
    elif loss == LOG:
        top, rest = _log_sum_exp(scores)
        for c in range(scores.size):
            slopes[c] = math.exp(scores[c] - top - rest) - (c == y)
    elif loss == HINGE:
        for c in range(scores.size):
            slopes[c] = 0.0
        rival = _rival(scores, int(y))
        if scores[int(y)] < 1 + scores[rival]:
            slopes[int(y)], slopes[rival] = -1.0, 1.0
    else:
        for c in range(scores.size):
            slopes[c] = _of_one(loss, scores[c], 1.0 if c == y else 0.0)[1]


@kernel
def losses(loss: int, scores: Floats, y: Floats) -> Floats:
    values = np.empty(y.size)
    for i in range(y.size):
        values[i] = loss_at(loss, scores[i], y[i])
    return values


@kernel
def loss_slopes(loss: int, scores: Floats, y: Floats) -> Floats:
    slopes = np.empty((y.size, scores.shape[1]))
    for i in range(y.size):
        slopes_at(loss, scores[i], y[i], slopes[i])
    return slopes


@kernel
def by_class(scores: Floats, classes: int, probabilities: bool) -> Floats:
    """One margin or probability a class."""
    values = np.empty((scores.shape[0], classes))
    for i in range(scores.shape[0]):
        for c in range(classes):
            values[i, c] = scores[i, c] if classes > 2 else (2 * c - 1) * scores[i, 0] / (1 + probabilities)
        if probabilities:
            top, rest = _log_sum_exp(values[i])
            for c in range(classes):
                values[i, c] = math.exp(values[i, c] - top - rest)
    return values
