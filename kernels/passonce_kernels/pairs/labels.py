"""Pairs for several labels at once: a logistic model for each, and a small filter that makes its answer.

    log odds = t_0 + t_1 m + t_2 e + t_3 o

m is the model's own moderated margin, e the evidence of naive Bayes, and o the log odds of another model, or 0.
"""

import math
from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Flags, Floats, Rows
from passonce_kernels.auto.labels import LIGHTEST, MOST_IMPORTANCE, WEIGHT_MEMORY
from passonce_kernels.auto.links import MOST_LOGIT, class_gains, clip, moderation
from passonce_kernels.compiler.jit import kernel, routine, step
from passonce_kernels.pairs.table import RIVAL, Table, has_room, learn_row, score_row
from passonce_kernels.structured import Record, Records, record

TERMS = 4
EVIDENCE_UNIT = 0.1
BIAS_DRIFT, BLEND_DRIFT = 1e-4, 1e-6  # the variance that an example adds

LABEL = record(
    count=np.float64,  # the weight of the rows that had it
    bias=np.float64,
    variance=np.float64,
    odds=np.float64,  # scratch, as are the rest: the model's own margin
    factor=np.float64,  # its moderation
)


class Blends(NamedTuple):
    labels: Records
    means: Floats  # (labels, TERMS): t
    covariances: Floats
    terms: Floats  # scratch, (2, TERMS)


@step
def sigmoid(odds: float) -> float:
    return 1 / (1 + math.exp(-clip(odds, MOST_LOGIT)))


@kernel
def relative_weights(usual: Floats, weights: Floats) -> Floats:
    """Each over the running mean of those so far, which `usual` holds with its count."""
    relative = np.empty(weights.size)
    for i in range(weights.size):
        weight = min(max(weights[i], 1e-100), 1e100)
        weight = min(weight, MOST_IMPORTANCE * usual[0]) if usual[0] else weight
        usual[1] = min(usual[1] + 1, WEIGHT_MEMORY)
        usual[0] += (weight - usual[0]) / usual[1]
        relative[i] = min(max(weight / usual[0], LIGHTEST), MOST_IMPORTANCE)
    return relative


@step
def fill_terms(terms: Floats, label: Record, output: Record, other: float) -> None:
    terms[0], terms[1], terms[2], terms[3] = 1.0, label.odds, EVIDENCE_UNIT * output.evidence, other


@step
def learn_blend(blends: Blends, c: int, p: float, y: bool, weight: float) -> None:
    terms, gains, covariance = blends.terms[0], blends.terms[1], blends.covariances[c]
    curvature, variance = weight * max(p * (1 - p), (y - p) ** 2 / 16), 0.0  # a sure mistake would overshoot
    for j in range(TERMS):
        gains[j] = 0.0
        for k in range(TERMS):
            gains[j] += covariance[j, k] * terms[k]
        variance += gains[j] * terms[j]
    share = 1 / (1 + curvature * max(variance, 0.0))
    for j in range(TERMS):
        blends.means[c, j] += weight * (y - p) * share * gains[j]
        for k in range(TERMS):
            covariance[j, k] -= curvature * share * (gains[j] * gains[k])
        covariance[j, j] += BLEND_DRIFT * (terms[j] != 0)


@routine
def run_labels(
    table: Table,
    blends: Blends,
    rows: Rows,
    y: Flags,
    weights: Floats,
    others: Floats,
    out: Floats,
    counting: bool,
    start: int,
) -> int:
    """Write each row's probabilities to `out`, and then learn its labels, if there are `weights`.

    Returns the first row that the table has no room for, or else the number of rows.
    """
    for i in range(start, out.shape[0]):
        score_row(table, rows, i)
        joining = 0
        for c in range(out.shape[1]):
            label, output = blends.labels[c], table.outputs[c]
            base = math.log((label.count + 0.5) / (max(table.totals[0].rows - label.count, 0.0) + 0.5))
            label.factor = moderation(output.variance + label.variance, 1)
            label.odds = clip(label.factor * (output.margin + label.bias + base), MOST_LOGIT)
            fill_terms(blends.terms[0], label, output, others[i, c])
            odds = 0.0
            for k in range(TERMS):
                odds += blends.means[c, k] * blends.terms[0, k]
            out[i, c] = sigmoid(odds)
            if weights.size:
                p, v = sigmoid(label.odds), output.variance + label.variance
                output.step, output.narrowing = class_gains(y[i, c] - p, p, label.factor, v, 1.0, weights[i])
                output.count, table.joining[joining] = weights[i] * y[i, c] * counting, c
                joining += y[i, c] or p > RIVAL
        if not weights.size:
            continue
        if not has_room(table, rows, i, joining):
            return i
        for c in range(out.shape[1]):
            label, output = blends.labels[c], table.outputs[c]
            if counting:  # a later pass's losses flatter
                fill_terms(blends.terms[0], label, output, others[i, c])
                learn_blend(blends, c, out[i, c], y[i, c], weights[i])
            label.count += output.count
            label.bias += output.step * label.variance
            label.variance = max(label.variance - output.narrowing * label.variance**2, 0.0) + BIAS_DRIFT
        learn_row(table, rows, i, joining, weights[i] * counting)
    return out.shape[0]
