"""Labels and weights in standard units, and the base rate: what to expect of a label before looking at x."""

import math

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.auto.links import WILD, clip
from passonce_kernels.compiler.jit import step
from passonce_kernels.structured import Record, Records, record

LIGHTEST, HEAVIEST = 1e-12, 1e6  # weights, where 1 is one example
MOST_IMPORTANCE, WEIGHT_MEMORY = 30.0, 1000
MOST_LABEL = 1e100  # in standard units
IMPROBABLE = 40.0  # nats: a run of one class that chance would not make
MEMORY = 1e5  # examples, of the base rate

LABEL = record(
    t=np.int64,  # the examples that came before it
    y=np.float64,
    weight=np.float64,  # what it counts for in learning
    importance=np.float64,  # and in judging: its weight over the usual one, or 0 where the order is not to be trusted
    ties=np.float64,  # labels in a row, just before this one, that were exactly at the centre
    wild=np.bool_,  # a quantity so far from the rest that it is taken for a mistake
)
SUMMARY = record(
    centre=np.float64,
    scale=np.float64,
    unit_weight=np.float64,
    usual_weight=np.float64,
    ties=np.float64,
    mass=np.float64,  # the weight that the base rate rests on
    mean=np.float64,
    deviation=np.float64,  # the mean distance from that mean
    lowest=np.float64,  # -1 once a label has been negative, else 0
    highest=np.float64,  # 1 once one has been positive
    last=np.float64,  # the class of the present run
    surprise=np.float64,  # -ln of that run's chance
)


@step
def standardise_labels(summaries: Records, y: Floats, weights: Floats, labels: Records, t: int) -> None:
    summary = summaries[0]
    for i in range(y.size):
        label = labels[i]
        label.t, label.y = t + i, clip((y[i] - summary.centre) / summary.scale, MOST_LABEL)
        label.weight = min(max(weights[i] / summary.unit_weight, LIGHTEST), HEAVIEST)
        tame = min(label.weight, MOST_IMPORTANCE * summary.usual_weight)
        label.importance, label.ties, label.wild = tame / summary.usual_weight, summary.ties, False
        summary.usual_weight += (tame - summary.usual_weight) / WEIGHT_MEMORY
        summary.ties = summary.ties + 1 if y[i] == summary.centre else 0.0


@step
def count_quantity(summary: Record, label: Record) -> None:
    error, most = label.y - summary.mean, WILD * summary.deviation * (1 + label.ties)
    label.wild = abs(error) > most
    summary.mass = min(summary.mass + label.importance, MEMORY)
    share = label.importance / (summary.mass + 1)
    summary.deviation += share * (min(abs(error), most) - summary.deviation) + 1e-100
    if not label.wild:
        summary.mean += share * error
    sent = summary.centre + summary.scale * label.y
    summary.lowest, summary.highest = min(summary.lowest, -(sent < 0)), max(summary.highest, sent > 0)


@step
def count_class(summary: Record, counts: Floats, label: Record, suspicious: bool) -> None:
    y = int(label.y)
    surprise = math.log((summary.mass + counts.size) / (counts[y] + 1))
    summary.last, summary.surprise = label.y, surprise + summary.surprise * (label.y == summary.last)
    counts[y] += label.importance
    summary.mass += label.importance
    if summary.mass > 2 * MEMORY:
        summary.mass /= 2
        for c in range(counts.size):
            counts[c] /= 2
    if suspicious and summary.surprise > IMPROBABLE:
        label.importance = 0.0


@step
def base_rates(summaries: Records, counts: Floats, labels: Records, out: Floats, suspicious: bool) -> None:
    """Write down the base rate before each label, and then count the label. With no labels, only write.

    `counts` is by class, and empty for a regression. If `suspicious`, an improbable run of one class judges nothing.
    """
    summary = summaries[0]
    for i in range(out.shape[0]):
        if counts.size > 2:
            for c in range(counts.size):
                out[i, c] = math.log((counts[c] + 1) / (summary.mass + counts.size))
        else:
            out[i, 0] = math.log((counts[1] + 1) / (counts[0] + 1)) if counts.size else summary.mean
        if labels.size and counts.size:
            count_class(summary, counts, labels[i], suspicious)
        elif labels.size:
            count_quantity(summary, labels[i])
