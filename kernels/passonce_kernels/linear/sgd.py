"""Stochastic gradient descent with an L2 penalty and optional averaging, at the cost of each row's non-zeros."""

import math
from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats, Rows
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.compiler.prefetch import prefetch
from passonce_kernels.linear.losses import HINGE, slopes_at
from passonce_kernels.linear.products import add_outer, dot

S, P, Q, STEPS = range(4)
FOLD_BELOW = 1e-5  # the average is a difference of terms this much larger, so it keeps eleven digits
LONGEST_MOVE = 64.0  # of a row's own score in one step, under a loss whose slope is at most 1
AHEAD = 2  # rows by which prefetching leads


class Iterate(NamedTuple):
    """The weights are s·v and their average is p·(u + q·v), so that shrinking or averaging all of them is O(1)."""

    v: Floats  # (columns, outputs)
    u: Floats  # the same, or with no rows if nothing is averaged
    biases: Floats  # (2, outputs): the bias, then its average
    scalars: Floats  # s, p, q, and the number of steps taken


class Schedule(NamedTuple):
    """Step t has the gain `gain` / (1 + `decay`·t), or that divisor to the power 3/4 when averaging."""

    gain: float
    decay: float
    l2: float
    bias_rate: float  # the bias learns like the weight of a constant feature with this square


@step
def _fold(w: Iterate) -> None:
    """Make s = p = 1 and q = 0, leaving the weights and their average as they are."""
    s, p, q = w.scalars[S], w.scalars[P], w.scalars[Q]
    for column in range(w.v.shape[0]):
        for c in range(w.v.shape[1]):
            if w.u.size:
                w.u[column, c] = p * (w.u[column, c] + q * w.v[column, c])
            w.v[column, c] *= s
    w.scalars[S], w.scalars[P], w.scalars[Q] = 1.0, 1.0, 0.0


@step
def _average(w: Iterate) -> None:
    """average += μ·(weights - average). Step t counts in proportion to t, so the poor start fades with no setting."""
    rate = 2 / (w.scalars[STEPS] + 3)
    w.scalars[P] *= 1 - rate
    w.scalars[Q] += rate * w.scalars[S] / w.scalars[P]
    for c in range(w.biases.shape[1]):
        w.biases[1, c] += rate * (w.biases[0, c] - w.biases[1, c])


@step
def _score(w: Iterate, rows: Rows, i: int, scores: Floats, served: Floats) -> float:
    """Row i's scores under the weights, and under whichever of them and their average predicts. Returns ‖x‖²."""
    square = dot(rows, i, w.v, scores)
    if w.u.size:
        dot(rows, i, w.u, served)
    for c in range(scores.size):
        plain = w.scalars[S] * scores[c] + w.biases[0, c]
        served[c] = w.scalars[P] * (served[c] + w.scalars[Q] * scores[c]) + w.biases[1, c] if w.u.size else plain
        scores[c] = plain
    return square


@step
def _fetch(w: Iterate, rows: Rows, i: int) -> None:
    for k in range(np.uint64(rows.indptr[i]), np.uint64(rows.indptr[i + 1])):
        prefetch(w.v, rows.columns[k] * w.v.shape[1])
        prefetch(w.u, rows.columns[k] * w.v.shape[1])


@kernel
def predict(w: Iterate, rows: Rows) -> Floats:
    served, scores = np.empty((rows.indptr.size - 1, w.v.shape[1])), np.empty(w.v.shape[1])
    for i in range(served.shape[0]):
        _score(w, rows, i, scores, served[i])
    return served


@kernel
def learn(w: Iterate, schedule: Schedule, loss: int, rows: Rows, y: Floats, weights: Floats) -> Floats:
    """w ← (1 - ηλ)·w - η·weight·slope·x for each row in turn. Returns the scores that each had just before."""
    outputs = w.v.shape[1]
    served, scores, slopes = np.empty((y.size, outputs)), np.empty(outputs), np.empty(outputs)
    reach = LONGEST_MOVE if loss <= HINGE else 1.0  # under a quadratic loss, 1 lands on the row's own minimum
    for i in range(y.size):
        if w.u.size and i + AHEAD < y.size:
            _fetch(w, rows, i + AHEAD)
        square = _score(w, rows, i, scores, served[i])
        slopes_at(loss, scores, y[i], slopes)
        age = 1 + schedule.decay * w.scalars[STEPS]
        gain = schedule.gain / (math.sqrt(age * math.sqrt(age)) if w.u.size else age)
        pull = min(gain * weights[i], reach / (square + schedule.bias_rate))  # so that no row makes it diverge
        w.scalars[S] *= 1 - gain * schedule.l2
        add_outer(rows, i, -pull / w.scalars[S], slopes, w.v)
        for c in range(outputs):
            w.biases[0, c] -= pull * schedule.bias_rate * slopes[c]
        if w.u.size:
            add_outer(rows, i, w.scalars[Q] * pull / w.scalars[S], slopes, w.u)
            _average(w)
        w.scalars[STEPS] += 1
        if min(w.scalars[S], w.scalars[P]) < FOLD_BELOW:
            _fold(w)
    return served
