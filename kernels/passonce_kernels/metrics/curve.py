"""The learning curve and the drift alarm, row by row, so that neither depends on where batches were cut."""

import math

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.metrics.scores import LARGEST, bounded_weight, clipped

ROWS, USUAL, WEALTH = range(3)  # a drift gauge: rows since the last alarm, their usual value, and one wealth a stake
STAKES = (0.75, 0.25, 0.0625)
SETTLING, MEMORY = 100, 10_000  # rows: before the first bet, and that the usual value covers
TOLERATED = 1.1  # a loss is no news until it is this many times the usual one,
LEAST_LOG_LOSS, LEAST_SHARE = 0.1, 0.001  # and this large, or this share of the baseline's
MOST_RATIO, MOST_REMEMBERED = 20.0, 1000.0  # so that a few outliers neither raise the alarm nor deafen it
ALARM = 1000.0


@routine
def plot(losses: Floats, weights: Floats, sums: Floats, count: int, span: int) -> None:
    """Add the weighted `losses[k]` to `sums[k]`, and the weights to its last row.

    A point holds `span` rows. When all are full, pairs of them are merged.
    """
    points = sums.shape[1]
    for k in range(sums.shape[0]):
        width, point, filled = span, count // span, count % span
        for i in range(losses.shape[1]):
            if point == points:
                for j in range(points):
                    sums[k, j] = sums[k, 2 * j] + sums[k, 2 * j + 1] if 2 * j < points else 0.0
                width, point = 2 * width, points // 2
            loss = clipped(losses[k, i], LARGEST**2) if k < len(losses) else 1.0
            sums[k, point] += bounded_weight(weights[i]) * loss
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


@routine
def find_drift(losses: Floats, baseline: int, logarithmic: bool, start: int, gauges: Floats) -> int:
    """The first row from `start` on at which `losses[0]` have drifted, or -1.

    `losses[baseline]` holds those of a guess that never looks at x, unless `baseline` is 0. Log losses get a second
    bet, on the ratio of the two likelihoods, whose mean is 1 for a calibrated model. It sees what a rare class or noisy
    labels hide from the loss.
    """
    for i in range(start, losses.shape[1]):
        loss, trivial = clipped(abs(losses[0, i]), LARGEST**2), losses[baseline, i] if baseline else 0.0
        least = LEAST_LOG_LOSS if logarithmic else max(LEAST_SHARE * trivial, 1e-300)
        drifted = bet(gauges[0], loss, TOLERATED, least)
        if logarithmic:
            drifted |= bet(gauges[1], min(math.exp(loss - trivial), MOST_RATIO), 1.0, 1.0)
        if drifted:
            for k in range(gauges.shape[1]):
                gauges[0, k] = gauges[1, k] = 0.0
            return i
    return -1
