"""Watches a stream row by row, so that what is seen does not depend on where batches were cut."""

import math

import numpy as np

from passonce_kernels.arrays import CATEGORY, INDEX, NUMBER, WORD, Bytes, Floats, Ints, Keys
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.metrics.scores import LARGEST, clipped

ROWS, USUAL, WEALTH = range(3)  # a drift gauge: rows since the last alarm, their usual value, and one wealth a stake
STAKES = (0.75, 0.25, 0.0625)
SETTLING, MEMORY = 100, 10_000  # rows: before the first bet, and that the usual value covers
TOLERATED = 1.1  # a loss is no news until it is this many times the usual one,
LEAST_LOG_LOSS, LEAST_SHARE = 0.1, 0.001  # and this large, or this share of the baseline's
MOST_RATIO, MOST_REMEMBERED = 20.0, 1000.0  # so that a few outliers neither raise the alarm nor deafen it
ALARM = 1000.0

# An order gauge. STEPS sums ½‖y - previous y‖² and SPREAD sums ‖y - mean y‖², so in a shuffled stream they are about
# equal (von Neumann's ratio). A class is a one-hot vector; CENTRE is then Σ count², and otherwise the mean.
COUNT, PREVIOUS, STEPS, SPREAD, CENTRE, RISES, FALLS = range(7)
EQUALS, COLON, ZERO = b"=:0"


@kernel
def plot(marks: Floats, sums: Floats, count: int, span: int) -> None:
    """Add `marks[k]` to `sums[k]`, whose points hold `span` rows each. When all are full, pairs of them are merged."""
    points = sums.shape[1]
    for k in range(sums.shape[0]):
        width, point, filled = span, count // span, count % span
        for i in range(marks.shape[1]):
            if point == points:
                for j in range(points):
                    sums[k, j] = sums[k, 2 * j] + sums[k, 2 * j + 1] if 2 * j < points else 0.0
                width, point = 2 * width, points // 2
            sums[k, point] += clipped(marks[k, i], LARGEST**2)
            filled += 1
            if filled == width:
                point, filled = point + 1, 0


@step
def bet(gauge: Floats, value: float, tolerated: float, least: float) -> bool:
    """Bet that `value` exceeds a bar: `tolerated` times the usual value, or `least`. Returns whether that has paid off.

    With r = value / bar, a bet multiplies its wealth by 1 + stake · (r - 1). While the mean of r is at most 1 the game
    is at best fair, whatever the values' distribution, so the wealth of 1 that starts at row n reaches ALARM · n with
    a chance of at most 1 / (ALARM · n). False alarms grow only with the logarithm of the stream's length.
    """
    gauge[ROWS] += 1.0
    usual, richest = gauge[USUAL], 1.0
    if gauge[ROWS] > SETTLING:
        bar = max(tolerated * usual, least)
        gain, value = min(value / bar, MOST_RATIO) - 1.0, min(value, MOST_REMEMBERED * bar)
        for k in range(len(STAKES)):
            gauge[WEALTH + k] = max(gauge[WEALTH + k] * (1.0 + STAKES[k] * gain), 1.0)
            richest = max(richest, gauge[WEALTH + k])
    gauge[USUAL] += (value - usual) / min((gauge[ROWS] + 2.0) / 3.0, MEMORY)  # a poor start is soon forgotten
    return richest > ALARM * gauge[ROWS]


@kernel
def find_drift(marks: Floats, baseline: int, logarithmic: bool, start: int, gauges: Floats) -> int:
    """The first row from `start` on at which the losses `marks[0]` have drifted, or -1.

    `marks[baseline]` holds the losses of a guess that never looks at x, unless `baseline` is 0. Log losses get a second
    bet, on the ratio of the two likelihoods, whose mean is 1 for a calibrated model. It sees what a rare class or noisy
    labels hide from the loss.
    """
    for i in range(start, marks.shape[1]):
        loss, trivial = clipped(abs(marks[0, i]), LARGEST**2), marks[baseline, i] if baseline else 0.0
        least = LEAST_LOG_LOSS if logarithmic else max(LEAST_SHARE * trivial, 1e-300)
        drifted = bet(gauges[0], loss, TOLERATED, least)
        if logarithmic:
            drifted |= bet(gauges[1], min(math.exp(loss - trivial), MOST_RATIO), 1.0, 1.0)
        if drifted:
            for k in range(gauges.shape[1]):
                gauges[0, k] = gauges[1, k] = 0.0
            return i
    return -1


@kernel
def find_order(y: Floats, gauge: Floats, classes: Floats) -> bool:
    """Whether labels look sorted, stopping at the row where they first do. `classes` counts each, or is empty."""
    for i in range(y.size):
        label = clipped(y[i], LARGEST)
        change = label - gauge[PREVIOUS] if gauge[COUNT] else 0.0
        gauge[COUNT] += 1.0
        gauge[PREVIOUS] = label
        if classes.size:
            gauge[STEPS] += change != 0
            gauge[CENTRE] += 2.0 * classes[int(label)] + 1.0
            classes[int(label)] += 1.0
            gauge[SPREAD] = gauge[COUNT] - gauge[CENTRE] / gauge[COUNT]
            if 10.0 * (gauge[STEPS] + 2.0) < gauge[SPREAD]:
                return True
        else:
            before = label - gauge[CENTRE]
            gauge[STEPS] += change * change / 2.0
            gauge[CENTRE] += before / gauge[COUNT]
            gauge[SPREAD] += before * (label - gauge[CENTRE])
            gauge[RISES] += change > 0
            gauge[FALLS] += change < 0
            one_way = 50.0 * min(gauge[RISES], gauge[FALLS]) < gauge[RISES] + gauge[FALLS]  # unlike a time series
            if gauge[COUNT] >= 100 and one_way and 20.0 * gauge[STEPS] < gauge[SPREAD]:
                return True
    return False


@kernel
def fields_of(keys: Keys, kinds: Bytes, name_ends: Ints, names: Bytes) -> Ints:
    """For each column, a number that stands for its field: `age`, `age=old` and `age:old` share one. -1 if it has none.

    A field named by digits has their value, since an INDEX keeps no name.
    """
    fields = np.full(keys.size, -1, np.int64)
    for column in range(keys.size):
        kind, start, end = kinds[column], name_ends[column], name_ends[column + 1]
        mark = EQUALS if kind == CATEGORY else COLON if kind == WORD else -1
        at, hashed, number, digits = start, 0, 0, True
        while at < end and names[at] != mark:
            hashed, number = (hashed ^ names[at]) * 0x100000001B3, 10 * number + names[at] - ZERO
            at, digits = at + 1, digits & (ZERO <= names[at] <= ZERO + 9)
        if kind == INDEX:
            fields[column] = keys[column]
        elif at > start and (at < end or kind == NUMBER):
            fields[column] = (number if digits else hashed | 1 << 62) & 2**63 - 1
    return fields
