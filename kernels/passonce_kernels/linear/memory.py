"""SAG's weights and its sum of slopes. Each step moves every weight, so a column catches up only when it is read."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Flags, Floats, Ints, Rows
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.linear.products import add_outer, dot
from passonce_kernels.linear.window import Kept

SCALE, DRIFT, CURVATURE, GAINS, SHARES = range(5)  # `scalars`; the last two are Σ η and Σ η/m since the last prox
DRAWS, USED, EVICTED, WORK, COVERED, WAITED = range(6)  # `counts`


class GradientMemory(NamedTuple):
    """Column j's weights are scale·(v[j] - sums[j]·(drift - marks[j]))."""

    v: Floats  # (columns, outputs)
    sums: Floats  # the same shape: d, plus `pulls`
    marks: Floats  # the drift when each column last caught up
    pulls: Floats  # m times the penalty's subgradient at the last prox; with no penalty, no rows
    support: Flags  # the weights that predict; likewise
    biases: Floats  # (2, outputs): the bias, then Σ g_i
    scalars: Floats
    counts: Ints


@step
def _catch_up(w: GradientMemory, column: int, drift: float) -> None:
    lag, w.marks[column] = drift - w.marks[column], drift
    for c in range(w.v.shape[1]):
        w.v[column, c] -= lag * w.sums[column, c]


@step
def catch_up_row(w: GradientMemory, rows: Rows, i: int) -> None:
    drift = w.scalars[DRIFT]
    for k in range(np.uint64(rows.indptr[i]), np.uint64(rows.indptr[i + 1])):
        _catch_up(w, np.uint32(rows.columns[k]), drift)


@step
def catch_up_and_dot(w: GradientMemory, rows: Rows, i: int, out: Floats) -> float:
    """As `dot` with v. With one output it is one loop, in which catching up fills the waits of the sums."""
    if out.size > 1:
        catch_up_row(w, rows, i)
        return dot(rows, i, w.v, out)
    drift, total, square = w.scalars[DRIFT], 0.0, 0.0
    for k in range(np.uint64(rows.indptr[i]), np.uint64(rows.indptr[i + 1])):
        column, value = np.uint32(rows.columns[k]), rows.values[k]
        weight = w.v[column, 0] - (drift - w.marks[column]) * w.sums[column, 0]
        w.v[column, 0], w.marks[column] = weight, drift
        total, square = total + value * weight, square + value * value
    out[0] = total
    return square


@step
def remember(w: GradientMemory, rows: Rows, i: int, sign: float, slopes: Floats) -> None:
    """d += sign·slopes·x_i. The row's columns must have caught up."""
    add_outer(rows, i, sign, slopes, w.sums)
    for c in range(slopes.size):
        w.biases[1, c] += sign * slopes[c]


@step
def score(w: GradientMemory, rows: Rows, i: int, out: Floats) -> None:
    """Row i's scores, changing nothing. What the penalty dropped stays out."""
    for c in range(out.size):
        total = 0.0
        for k in range(np.uint64(rows.indptr[i]), np.uint64(rows.indptr[i + 1])):
            column = np.uint32(rows.columns[k])
            if not w.support.size or w.support[column, c]:
                total += rows.values[k] * (w.v[column, c] - (w.scalars[DRIFT] - w.marks[column]) * w.sums[column, c])
        out[c] = w.scalars[SCALE] * total + w.biases[0, c]


@kernel
def fold(w: GradientMemory) -> None:
    """Bring every column up to date, so that the weights are `v`."""
    for column in range(w.counts[USED]):
        _catch_up(w, column, w.scalars[DRIFT])
        w.marks[column] = 0.0
        for c in range(w.v.shape[1]):
            w.v[column, c] *= w.scalars[SCALE]
    w.scalars[SCALE], w.scalars[DRIFT] = 1.0, 0.0


@kernel
def refresh(w: GradientMemory, kept: Kept, slopes: Floats, bias_rate: float) -> Floats:
    """Sum d anew to clear its rounding, and forget the curvature of evicted rows. Returns each row's weight·‖x‖²."""
    fold(w)
    for c in range(w.v.shape[1]):
        w.biases[1, c] = 0.0
        for column in range(w.counts[USED]):
            w.sums[column, c] = 0.0
    sizes, steepest = np.empty(kept.span[1] - kept.span[0]), 0.0
    for i in range(kept.span[0], kept.span[1]):
        remember(w, kept.rows, i, 1.0, slopes[i])
        square = bias_rate
        for k in range(np.uint64(kept.rows.indptr[i]), np.uint64(kept.rows.indptr[i + 1])):
            square += kept.rows.values[k] * kept.rows.values[k]
        sizes[i - kept.span[0]] = kept.weights[i] * square
        steepest = max(steepest, kept.weights[i] * square)
    for column in range(min(w.counts[USED], w.pulls.shape[0])):
        for c in range(w.v.shape[1]):
            if w.scalars[CURVATURE] > 4 * steepest:
                w.pulls[column, c] = 0.0  # found with steps so short that it may be all rounding
            w.sums[column, c] += w.pulls[column, c]
    w.scalars[CURVATURE], w.counts[EVICTED] = min(w.scalars[CURVATURE], steepest), 0
    return sizes


@kernel
def predict(w: GradientMemory, rows: Rows) -> Floats:
    scores = np.empty((rows.indptr.size - 1, w.v.shape[1]))
    for i in range(scores.shape[0]):
        score(w, rows, i, scores[i])
    return scores
