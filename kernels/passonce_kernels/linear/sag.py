"""The stochastic average gradient (Le Roux, Schmidt and Bach) over a window; with a penalty, SAGA.

Each kept row remembers its last slope g_i. With m rows and d = Σ g_i x_i, a step refreshes one g_i, and then
w ← (1 - ηλ)·w - η·d/m.

The steps after an arrival, and the pass after those, are always SAGA's. Neighbours in a stream often err alike, and
under SAG their stale slopes would go on pushing the weights long after the error is mended.
"""

import math
from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.compiler.prefetch import prefetch
from passonce_kernels.linear.losses import LOG, SQUARED, loss_at, slopes_at
from passonce_kernels.linear.memory import (
    COVERED,
    CURVATURE,
    DRAWS,
    DRIFT,
    EVICTED,
    GAINS,
    SCALE,
    SHARES,
    USED,
    WAITED,
    WORK,
    GradientMemory,
    catch_up_and_dot,
    catch_up_row,
    fold,
    refresh,
    remember,
    score,
)
from passonce_kernels.linear.products import add_outer
from passonce_kernels.linear.window import Kept, oldest
from passonce_kernels.penalties import PenaltyArrays, prox
from passonce_kernels.random import below

STEPS_A_ROW = 3  # one on the row that has just arrived, the others on rows drawn from the window
SAGA_PACE = 1 / 3  # of 1/L; longer steps can diverge, except on the log loss, whose slope is bounded
FOLD_BELOW = 1e-20
PROX_COST = 8  # a prox of all columns is due once steps have read an eighth as many entries


class Problem(NamedTuple):
    loss: int
    l2: float
    prior: float  # λ = l2 + prior/m
    bias_rate: float  # the bias learns like the weight of a constant feature with this square
    flattest: float  # the least curvature that a step may assume
    stride: float  # the step that would suit a usual feature by itself


class Urn(NamedTuple):
    """What a whole pass draws from. It is empty after an arrival, when all rows are equally likely."""

    rows: Ints  # places in the window, the steeper ones several times
    rates: Floats  # how often each is drawn in a pass, on average


@step
def _pick(kept: Kept, urn: Urn, draw: int) -> int:
    if urn.rows.size:
        return kept.span[0] + urn.rows[below(draw, urn.rows.size)]
    return kept.span[0] + below(draw, kept.span[1] - kept.span[0])


@step
def _draw(w: GradientMemory, kept: Kept, slopes: Floats, urn: Urn) -> int:
    """A random row of the window. The next ones are known already, and fetching them early hides the wait."""
    draw = w.counts[DRAWS] = w.counts[DRAWS] + 1
    soon, later = _pick(kept, urn, draw + 1), _pick(kept, urn, draw + 2)
    for k in range(kept.rows.indptr[soon], kept.rows.indptr[soon + 1] + 7, 8):
        prefetch(kept.rows.columns, k)
        prefetch(kept.rows.values, k)
    prefetch(kept.rows.indptr, later)
    prefetch(kept.y, later)
    prefetch(kept.weights, later)
    prefetch(slopes, later * slopes.shape[1])
    prefetch(urn.rates, later - kept.span[0])
    prefetch(urn.rows, below(draw + 3, urn.rows.size))
    return _pick(kept, urn, draw)


@step
def _search(loss: int, scores: Floats, y: float, slopes: Floats, size: float, curvature: float, trial: Floats) -> float:
    """Double the curvature L until a step of 1/L lowers this row's loss as L promises. `size` is weight·‖x‖²."""
    enough = size  # the most that the loss curves downhill from here, so there is no need to try it
    if loss == LOG:
        enough *= min(abs(slopes[0]), 0.25) if slopes.size == 1 else 0.5
    if curvature >= enough or loss == SQUARED:
        return max(curvature, enough)
    before = loss_at(loss, scores, y)
    while curvature < enough:
        promised = 0.0
        for c in range(scores.size):
            trial[c] = scores[c] - slopes[c] * size / curvature
            promised += slopes[c] * slopes[c] * size / curvature / 2
        if loss_at(loss, trial, y) <= before - promised:
            return curvature
        curvature *= 2
    return enough


@step
def _pace(w: GradientMemory, count: int, arrival: bool) -> float:
    """The share of the full step 1/L that is taken.

    New rows shake the weights as in SGD, so on a stream it falls as each weight gets more rows. It then doubles with
    each pass: a full step at once, along the stale slopes of the first pass, would make the second one lose ground.
    """
    drawn = w.counts[DRAWS] / count  # each arrival drew STEPS_A_ROW - 1 rows, and each pass draws `count`
    passes = 0.0 if arrival else 1 + drawn - (STEPS_A_ROW - 1)
    return min(math.sqrt(w.counts[USED] * w.v.shape[1] / count) * 2.0 ** min(passes, 64.0), 1.0)


@kernel
def shrink(w: GradientMemory, penalty: PenaltyArrays) -> None:
    """The prox for all the steps since the last one.

    A prox costs every column, so sparse steps follow the penalty's last subgradient instead. Here that guess is taken
    back and the true prox applied. The optimum is still a fixed point, and after a single step this is exactly SAGA.
    """
    fold(w)
    outputs, shares = w.v.shape[1], w.scalars[SHARES]
    v, sums, pulls = w.v.ravel(), w.sums.ravel(), w.pulls.ravel()
    used, covered = w.counts[USED] * outputs, w.counts[COVERED] * outputs
    for j in range(used):
        sums[j] -= pulls[j]
        pulls[j] = v[j] = v[j] + shares * pulls[j]
    prox(penalty, v[:covered], w.scalars[GAINS])
    for j in range(used):
        v[j] = v[j] if j < covered else 0.0  # a column waits at 0 until the penalty knows its group
        pulls[j] = (pulls[j] - v[j]) / shares
        sums[j] += pulls[j]
    w.scalars[GAINS], w.scalars[SHARES], w.counts[WORK] = 0.0, 0.0, 0


@kernel
def select(w: GradientMemory, penalty: PenaltyArrays, stride: float, count: int) -> None:
    """Keep for predicting the weights that one long proximal step along d/m would not set to 0.

    The optimum is a fixed point of any such step. Short noisy ones, as on a stream, leave few weights at exactly 0.
    """
    v, sums, pulls, support = w.v.ravel(), w.sums.ravel(), w.pulls.ravel(), w.support.ravel()
    ahead = np.empty(w.counts[COVERED] * w.v.shape[1])
    for j in range(ahead.size):
        ahead[j] = v[j] - stride * (sums[j] - pulls[j]) / count
    prox(penalty, ahead, stride)
    for j in range(ahead.size):
        support[j] = v[j] != 0 and ahead[j] != 0


@kernel
def descend(
    w: GradientMemory, kept: Kept, slopes: Floats, problem: Problem, penalty: PenaltyArrays | None, urn: Urn
) -> None:
    """Make a pass with draws from the urn; or if it is empty, take the few steps that follow an arrival."""
    rows, count, outputs = kept.rows, kept.span[1] - kept.span[0], w.v.shape[1]
    room = np.empty((3, outputs))
    scores, change, trial = room[0], room[1], room[2]
    l2 = problem.l2 + problem.prior / count
    arrival = urn.rows.size == 0
    steps = STEPS_A_ROW if arrival else count
    pace = _pace(w, count, arrival) if arrival or penalty is None else 1.0
    is_saga = arrival or penalty is not None or w.counts[DRAWS] < STEPS_A_ROW * count
    pace = min(pace, SAGA_PACE) if is_saga and penalty is None and problem.loss != LOG else pace
    for n in range(steps):
        is_new = arrival and n == 0
        i = kept.span[1] - 1 if is_new else _draw(w, kept, slopes, urn)
        rate = 1.0 if arrival else urn.rates[i - kept.span[0]]
        size = kept.weights[i] * (catch_up_and_dot(w, rows, i, scores) + problem.bias_rate) / rate
        for c in range(outputs):
            scores[c] = w.scalars[SCALE] * scores[c] + w.biases[0, c]
        slopes_at(problem.loss, scores, kept.y[i], change)
        relaxed = max(w.scalars[CURVATURE] * (1 - 0.7 / count), problem.flattest, l2)  # it halves in a pass
        w.scalars[CURVATURE] = _search(problem.loss, scores, kept.y[i], change, size, relaxed, trial)
        for c in range(outputs):
            slope = kept.weights[i] * change[c]
            change[c], slopes[i, c] = slope - slopes[i, c], slope
        remember(w, rows, i, 1.0, change)

        gain = pace / ((1 if penalty is None else 3) * w.scalars[CURVATURE] + l2)
        w.scalars[SCALE] *= 1 - gain * l2
        w.scalars[DRIFT] += gain / (count * w.scalars[SCALE])
        for c in range(outputs):
            w.biases[0, c] -= gain * problem.bias_rate * w.biases[1, c] / count
        if is_saga:  # SAGA counts the row's own change in full, where SAG counts 1/m of it
            rest = 0.0 if is_new else gain * (1 / rate - 1 / count)  # a new row has no earlier slope to correct
            add_outer(rows, i, -rest / w.scalars[SCALE], change, w.v)
            for c in range(outputs):
                w.biases[0, c] -= rest * problem.bias_rate * change[c]
        if penalty is not None:
            w.scalars[GAINS] += gain
            w.scalars[SHARES] += gain / count
            w.counts[WORK] += rows.indptr[i + 1] - rows.indptr[i] + 1
            if PROX_COST * w.counts[WORK] >= w.counts[USED] or (n == steps - 1 and not arrival):
                shrink(w, penalty)
                if arrival or n == steps - 1:
                    select(w, penalty, problem.stride, count)
        if w.scalars[SCALE] < FOLD_BELOW:
            fold(w)


@step
def _admit(w: GradientMemory, kept: Kept, slopes: Floats) -> None:
    """Take the next row into the window, and evict those that it has no more room for."""
    rows, first, newest = kept.rows, kept.span[0], kept.span[1]
    last = w.counts[USED] - 1
    for k in range(np.uint64(rows.indptr[newest]), np.uint64(rows.indptr[newest + 1])):
        last = max(last, rows.columns[k])
    w.counts[USED] = last + 1
    kept.span[0], kept.span[1] = oldest(rows.indptr, first, newest + 1, kept.most_rows, kept.most_entries), newest + 1
    for i in range(first, kept.span[0]):
        catch_up_row(w, rows, i)
        remember(w, rows, i, -1.0, slopes[i])
        w.counts[EVICTED] += 1


@kernel
def learn(
    w: GradientMemory, kept: Kept, slopes: Floats, problem: Problem, penalty: PenaltyArrays | None, served: Floats
) -> int:
    """Score and learn the next rows, one for each of `served`. Returns how many: an outgrown penalty stops it."""
    empty = Urn(w.counts[:0], w.scalars[:0])
    for n in range(served.shape[0]):
        score(w, kept.rows, kept.span[1], served[n])
        _admit(w, kept, slopes)
        if w.counts[EVICTED] >= max(kept.span[1] - kept.span[0], w.counts[USED] // 16):
            refresh(w, kept, slopes, problem.bias_rate)
        descend(w, kept, slopes, problem, penalty, empty)
        if penalty is not None:
            w.counts[WAITED] += 1
            if is_outgrown(w.counts):
                return n + 1
    return served.shape[0]


@kernel
def is_outgrown(counts: Ints) -> bool:
    """Whether to make the penalty anew for more columns. That costs them all, so a few new ones wait their turn."""
    new = counts[USED] - counts[COVERED]
    return new > 0 and 16 * max(new, counts[WAITED]) >= counts[USED]
