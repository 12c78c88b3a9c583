"""The size of a regression's error as a function of x, and the distribution of errors of that size.

    ln s = ln s_0 + sum of the effects of the row's categories, of its numbers' bins, and of its prediction's level

where s_0 is the estimator's own deviation. The effects are a diagonal Kalman filter on |error| / s. The errors, in
units of their `std`, are counted in a fading histogram for each band of predictions. Its quantiles are stretched about
the median, more after each miss of the 90% interval and less after each hit: adaptive conformal prediction.
"""

import math
from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import CATEGORY, KINDS, NUMBER, Floats, Ints, Rows
from passonce_kernels.auto.links import clip
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.random import splitmix64
from passonce_kernels.structured import Record, Records, record

SLOTS, MOST_NUMBERS, MOST_EFFECTS = 4096, 1024, 64  # effects, by hash; columns that may be numbers; effects of a row
PRIOR, DRIFT, USUAL_EFFECTS = 0.05, 5e-8, 16  # an effect's variance, and its growth; more effects share a prior
NARROWING = 0.8  # of the filter's, so that the errors of a young model are outgrown
CODES, FARTHEST = 31, 8  # whole numbers that have a bin each; and the last bin of others, in half deviations
LEVELS, BANDS, PERIOD = 16, 8, 128  # levels and bands of predictions, which are drawn anew so often
BINS, UNIT, REACH = 128, 0.125, 7.5  # the bins are even in asinh(error / UNIT), from -REACH to REACH
MEMORY, YOUTH = 16_000.0, 3.0  # examples; until then it is the age over this
POOLED, NORMAL = 100.0, 10.0  # the examples that all bands count for in one; and that a bell curve counts for in those
INFANCY = 32  # examples, whose errors come of knowing no scale yet, and say nothing of later ones
LOW, HIGH = 0.05, 0.95
STRETCH_RATE, MOST_STRETCH = 0.001, 1.5  # of its logarithm
STEADY = 0.5  # a larger change in ln s_0 is believed
MEAN_SIZE = math.sqrt(2 / math.pi)  # of a standard normal
LARGEST, FINITE = 1e150, 1.7e308

EFFECT = record(mean=np.float32, variance=np.float32)
SCALE = record(count=np.float64, mean=np.float64, deviation=np.float64)
GAUGE = record(
    age=np.int64,
    usual_weight=np.float64,
    square=np.float64,  # the mean of (error / s)²
    stretch=np.float64,
    slow=np.float64,  # means of ln s_0, over the memory and over a period
    fast=np.float64,
    lowest=np.float64,  # of any quantile: 0 until a label has been negative
    highest=np.float64,  # 0 until one has been positive
)


class Spread(NamedTuple):
    gauges: Records  # one GAUGE
    effects: Records
    scales: Records  # by column
    latest: Floats  # predictions, since the last period began
    edges: Floats  # between levels
    counts: Floats  # (BANDS, BINS)
    shares: Floats  # (BANDS, BINS + 1): of the errors below each edge of a bin, when the last period began
    slots: Ints  # scratch


@step
def slot_of(column: int, bin_: int) -> int:
    return np.int64(splitmix64(np.uint64(256 * column + 128 + bin_)) % np.uint64(SLOTS))


@step
def bin_of(scale: Record, x: float) -> int:
    if abs(x) <= CODES and x == int(x):
        return int(x)
    return 64 + math.floor(clip(2 * (x - scale.mean) / (scale.deviation + 1e-300), FARTHEST))


@step
def find_effects(spread: Spread, rows: Rows, i: int, prediction: float) -> tuple[int, int, float]:
    """Fill the slots. Returns how many they are, the prediction's band, and s / s_0."""
    level = 0
    for edge in spread.edges:
        level += prediction > edge
    spread.slots[0], spread.slots[1], spread.slots[2] = slot_of(0, 0), slot_of(1, level), slot_of(2, level // 4)
    count, total = 3, 0.0
    for k in range(rows.indptr[i], rows.indptr[i + 1]):
        j = np.int64(rows.columns[k])
        is_number = rows.kinds[j] <= NUMBER and j < spread.scales.size
        if j >= KINDS and count < MOST_EFFECTS and (is_number or rows.kinds[j] == CATEGORY):
            spread.slots[count] = slot_of(
                j, bin_of(spread.scales[j], clip(rows.values[k], LARGEST)) if is_number else 0
            )
            count += 1
    for n in range(count):
        total += share_of(n, count) * spread.effects[spread.slots[n]].mean
    steadied = spread.gauges[0].slow - spread.gauges[0].fast  # s_0 jumps at each outlier
    return count, level * BANDS // LEVELS, math.exp(clip(total + clip(steadied, STEADY), 10.0))


@step
def share_of(n: int, count: int) -> float:
    """The value of a row's nth feature. The first three are the bias and the level, fine and coarse."""
    return 2.0 if n < 3 else math.sqrt(min(USUAL_EFFECTS / count, 1.0))


@step
def learn_effects(spread: Spread, count: int, residual: float, weight: float) -> None:
    variance = 1 / weight
    for n in range(count):
        variance += share_of(n, count) ** 2 * spread.effects[spread.slots[n]].variance
    for n in range(count):
        effect = spread.effects[spread.slots[n]]
        gain = share_of(n, count) * effect.variance
        effect.mean += gain * residual / variance
        effect.variance = min(max(effect.variance - NARROWING * gain * gain / variance, 0.0) + DRIFT, PRIOR)


@step
def learn_scales(spread: Spread, rows: Rows, i: int) -> None:
    for k in range(rows.indptr[i], rows.indptr[i + 1]):
        j = rows.columns[k]
        if j < spread.scales.size and rows.kinds[j] <= NUMBER:
            scale = spread.scales[j]
            offset = clip(rows.values[k], LARGEST) - scale.mean
            offset = clip(offset, 10 * scale.deviation) if scale.deviation else offset
            scale.count = min(scale.count + 1, MEMORY)
            scale.mean += offset / scale.count
            scale.deviation += (scale.count > 1) * (abs(offset) - scale.deviation) / scale.count


@step
def error_at(place: float) -> float:
    """At a place among the bins, from 0 to BINS."""
    return UNIT * math.sinh(REACH * (2 * place / BINS - 1))


@step
def quantile(shares: Floats, level: float) -> float:
    low, high = 0, BINS
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if shares[middle] <= level else (low, middle)
    return error_at(low + min(max((level - shares[low]) / (shares[high] - shares[low] + 1e-300), 0.0), 1.0))


@kernel
def errors_at(spread: Spread, levels: Floats) -> Floats:
    """(BANDS, levels): the quantiles of the error, in units of `std`."""
    errors, stretch = np.empty((BANDS, levels.size)), math.exp(spread.gauges[0].stretch)
    for band in range(BANDS):
        median = quantile(spread.shares[band], 0.5)
        for n in range(levels.size):
            errors[band, n] = median + stretch * (quantile(spread.shares[band], levels[n]) - median)
    return errors


@kernel
def draw_shares(spread: Spread) -> None:
    """Each band leans on all, and all on a logistic curve of variance 1."""
    below, all_below, totals, total = np.zeros(BANDS), 0.0, np.zeros(BANDS), 0.0
    for band in range(BANDS):
        for b in range(BINS):
            totals[band] += spread.counts[band, b]
        total += totals[band]
    for b in range(BINS + 1):
        pooled = (all_below + NORMAL / (1 + math.exp(-clip(error_at(b) * math.pi / math.sqrt(3), 500.0)))) / (
            total + NORMAL
        )
        for band in range(BANDS):
            spread.shares[band, b] = (below[band] + POOLED * pooled) / (totals[band] + POOLED)
            if b < BINS:
                below[band] += spread.counts[band, b]
                all_below += spread.counts[band, b]


@kernel
def end_period(spread: Spread, length: int) -> None:
    """Move the edges towards the quantiles of the latest predictions, fade the counts, and sum them."""
    age = spread.gauges[0].age
    latest, share = spread.latest[:length], length / min(length + age / YOUTH, MEMORY)
    for n in range(1, length):
        at, value = n, latest[n]
        while at and latest[at - 1] > value:
            latest[at], at = latest[at - 1], at - 1
        latest[at] = value
    for n in range(LEVELS - 1):
        wanted = (latest[(n + 1) * length // LEVELS - 1] + latest[(n + 1) * length // LEVELS]) / 2
        spread.edges[n] += (1.0 if age == length else share) * (wanted - spread.edges[n])
    for band in range(BANDS):
        for b in range(BINS):
            spread.counts[band, b] *= 1 - share * (age > length)
    draw_shares(spread)


@step
def std_of(spread: Spread, deviation: float, factor: float) -> float:
    return min(deviation * factor * math.sqrt(spread.gauges[0].square), FINITE)


@kernel
def predict_spread(spread: Spread, rows: Rows, predictions: Floats, stds: Floats) -> Ints:
    """Turn the estimator's deviations into `stds`, and return the rows' bands."""
    bands = np.empty(stds.size, np.int64)
    for i in range(stds.size):
        _, bands[i], factor = find_effects(spread, rows, i, predictions[i])
        stds[i] = std_of(spread, stds[i], factor)
    return bands


@kernel
def learn_spread(
    spread: Spread, rows: Rows, predictions: Floats, deviations: Floats, served: Floats, y: Floats, weights: Floats
) -> Floats:
    """Returns the bounds of each row's 90% interval, (2, rows), from before its label.

    A prediction of NaN is none. `served` has the `std` that was given with a prediction, or NaN.
    """
    gauge, bounds = spread.gauges[0], np.full((2, y.size), np.nan)
    for i in range(y.size):
        count, band, factor = find_effects(spread, rows, i, predictions[i])
        std = served[i] if served[i] > 0 else std_of(spread, deviations[i], factor)
        z, size = (y[i] - predictions[i]) / std, abs(y[i] - predictions[i]) / (deviations[i] * factor)
        learn_scales(spread, rows, i)
        lowest, highest = gauge.lowest, gauge.highest
        gauge.lowest, gauge.highest = -FINITE if y[i] < 0 else lowest, FINITE if y[i] > 0 else highest
        if z != z or size != size:
            continue
        shares, stretch = spread.shares[band], math.exp(gauge.stretch)
        median = quantile(shares, 0.5)
        low = median + stretch * (quantile(shares, LOW) - median)
        high = median + stretch * (quantile(shares, HIGH) - median)
        bounds[0, i] = min(max(predictions[i] + std * low, lowest), highest)
        bounds[1, i] = min(max(predictions[i] + std * high, lowest), highest)

        gauge.age += 1
        memory, weight = min(1 + gauge.age / YOUTH, MEMORY), min(max(weights[i], 1e-100), 1e100)
        weight = min(weight, 30 * gauge.usual_weight) if gauge.age > 1 else weight
        gauge.usual_weight += (weight - gauge.usual_weight) / min(gauge.age, 1000)
        weight = min(weight / max(gauge.usual_weight, 1e-100), 30.0)
        missed = (z < low or z > high) - (1 - HIGH + LOW)
        gauge.stretch = min(max(gauge.stretch + STRETCH_RATE * weight * missed, -MOST_STRETCH / 3), MOST_STRETCH)
        logarithm = clip(math.log(deviations[i]), 750.0)
        gauge.slow += (logarithm - gauge.slow) / (memory if gauge.age > 1 else 1.0)
        gauge.fast += (logarithm - gauge.fast) / (min(memory, PERIOD) if gauge.age > 1 else 1.0)
        if gauge.age > INFANCY:
            gauge.square += weight / (30 + memory) * (min(max(size * size, 1e-6), 100.0) - gauge.square)
            learn_effects(spread, count, min(size / MEAN_SIZE, 8.0) - 1, weight)
        spread.counts[band, min(int((clip(math.asinh(z / UNIT) / REACH, 1.0) + 1) * BINS / 2), BINS - 1)] += weight

        length = PERIOD if gauge.age > 2 * PERIOD else LEVELS
        spread.latest[(gauge.age - 1) % length] = clip(predictions[i], LARGEST)
        if gauge.age % length == 0:
            end_period(spread, length)
    return bounds
