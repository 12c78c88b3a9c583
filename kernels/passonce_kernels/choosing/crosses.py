"""Logistic filters on the crosses of a context x with a candidate c: margin = sum of w[j, i] c[j] x[i].

Each weight has a mean and a variance. The filters differ in their prior and in how soon they forget, and the one with
the least recent loss answers. The last is a spare, which starts afresh whenever rewards fall short of what was
expected: if tastes have changed it soon leads, and if not, nothing was lost.

Rewards are mapped to [0, 1] by the range that they have shown.
"""

import math
from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Flags, Floats, Ints, Rows
from passonce_kernels.choosing.sides import CANDIDATE, CONTEXT, Side, encode, observe, room_for
from passonce_kernels.compiler.jit import kernel, routine, step
from passonce_kernels.data.keyed_sums import MOST, USED, Sums, bucket_of, find

PRIORS = (0.3, 3.0, 10.0, 100.0)  # a cross's variance before any example
RATES = (1e-6, 1e-6, 1e-4, 1e-5)  # the share of what is known of it that each decision takes away
BIAS_PRIOR, CANDIDATE_PRIOR, CONTEXT_SHARE = 10.0, 1.0, 0.1  # of weights that cross nothing; the last, of PRIORS
SPARE = len(PRIORS)
FILTERS = SPARE + 1
WEIGHT, KNOWN = range(2)  # of a cross in each filter: its mean, and the share of its prior variance that is gone
# The gauges. TWIN is the filter whose prior and rate the spare has, and LOSSES has one for each filter.
LEARNED, LOW, HIGH, RESIDUAL, EXTREME, EVIDENCE, TWIN, LOSSES = range(8)
GAUGES = LOSSES + FILTERS
REWARD, MARGIN, DOUBT = range(3)  # of a candidate. DOUBT is the variance of the part of its margin that is its own.
SETTLED, WIDENING = 100, 0.25  # after so many decisions, one reward adds at most this share to the range
CLOCK = 2**31 - 1
MEMORY = 5000.0  # decisions, over which losses and noise are averaged
ALARM, HANDICAP = 8.0, 4.0  # in nats: the evidence that starts the spare afresh, and how far behind it starts


class Filters(NamedTuple):
    crosses: Sums  # by candidate id << 32 | context id: (WEIGHT and KNOWN, filters), and when it was last learned
    moments: Floats  # (columns, sides, 4)
    gauges: Floats


class Offers(NamedTuple):
    """Decision d is the rows from `ends[d]` to `ends[d + 1]`: its context, and then its candidates."""

    rows: Rows
    sparse: Flags
    ends: Ints


@kernel
def score(filters: Filters, offers: Offers) -> Floats:
    """(3, rows): each candidate's REWARD, MARGIN and DOUBT."""
    found, x, c = np.zeros((3, offers.sparse.size)), room_for(offers.rows), room_for(offers.rows)
    for d in range(offers.ends.size - 1):
        _score(filters, offers, d, x, c, found)
    return found


@kernel
def learn(
    filters: Filters, offers: Offers, choices: Ints, y: Floats, weights: Floats, sizes: Ints, start: int, found: Floats
) -> int:
    """Score and then learn each decision from `start` on. Returns the next, if its `sizes` of crosses may not fit."""
    rows, gauges, counts = offers.rows, filters.gauges, filters.crosses.counts
    x, c, scratch = room_for(rows), room_for(rows), np.zeros((2, FILTERS))
    for d in range(start, choices.size):
        if d > start and counts[USED] + sizes[d] > counts[MOST]:
            return d
        _score(filters, offers, d, x, c, found)
        reward = _tamed(gauges, y[d])
        _widen(filters, reward)
        gauges[LEARNED] += 1.0
        context, chosen = offers.ends[d], offers.ends[d] + 1 + choices[d]
        observe(rows, offers.sparse, context, CONTEXT, filters.moments)
        observe(rows, offers.sparse, chosen, CANDIDATE, filters.moments)
        if gauges[LOW] < gauges[HIGH]:  # rewards that are all alike favour no candidate
            nx = encode(rows, context, CONTEXT, filters.moments, gauges[LEARNED], x)
            nc = encode(rows, chosen, CANDIDATE, filters.moments, gauges[LEARNED], c)
            _margins(filters, x, nx, c, nc, scratch)
            _steps(gauges, (reward - gauges[LOW]) / (gauges[HIGH] - gauges[LOW]), weights[d], scratch)
            _move(filters, x, nx, c, nc, scratch)
        if gauges[EVIDENCE] > ALARM:
            _renew_spare(filters)
    return choices.size


@step
def leader(gauges: Floats) -> int:
    best = 1
    for f in range(FILTERS):
        best = f if gauges[LOSSES + f] < gauges[LOSSES + best] else best
    return best


@step
def _kind(gauges: Floats, f: int) -> int:
    return int(gauges[TWIN]) if f == SPARE else f


@step
def _prior(kind: int, j: int, i: int) -> float:
    if i:
        return PRIORS[kind] if j else PRIORS[kind] * CONTEXT_SHARE
    return CANDIDATE_PRIOR if j else BIAS_PRIOR


@step
def _elapsed(filters: Filters, entry: int) -> int:
    return (np.int64(filters.gauges[LEARNED]) - filters.crosses.epochs[entry]) & CLOCK


@step
def _moderation(variance: float) -> float:
    """MacKay's k: the mean of the logistic function of a normal margin is about that of k times its mean."""
    return 1.0 / math.sqrt(1.0 + math.pi / 8.0 * variance)


@routine
def _score(filters: Filters, offers: Offers, d: int, x: Side, c: Side, found: Floats) -> None:
    gauges, f = filters.gauges, leader(filters.gauges)
    nx = encode(offers.rows, offers.ends[d], CONTEXT, filters.moments, gauges[LEARNED], x)
    shared_margin, shared_variance = _along(filters, f, 0, x, nx)
    for row in range(offers.ends[d] + 1, offers.ends[d + 1]):
        margin, doubt = shared_margin, 0.0
        for j in range(1, encode(offers.rows, row, CANDIDATE, filters.moments, gauges[LEARNED], c)):
            mean, variance = _along(filters, f, c.ids[j], x, nx)
            margin, doubt = margin + c.z[j] * mean, doubt + c.z[j] ** 2 * variance
        share = 1.0 / (1.0 + math.exp(-margin * _moderation(shared_variance + doubt)))
        found[REWARD, row] = gauges[LOW] + (gauges[HIGH] - gauges[LOW]) * share
        found[MARGIN, row], found[DOUBT, row] = margin, doubt


@routine
def _along(filters: Filters, f: int, id_: int, x: Side, nx: int) -> tuple[float, float]:
    """The mean and the variance of w[id_] . x."""
    values, kind = filters.crosses.values, _kind(filters.gauges, f)
    mean, variance, rate, prior, own = 0.0, 0.0, RATES[kind], _prior(kind, id_, 1), _prior(kind, id_, 0)
    for i in range(nx):
        entry = find(filters.crosses, np.uint64(id_ << 32 | x.ids[i]))
        mean += values[entry, WEIGHT, f] * x.z[i]
        unknown = 1.0 - values[entry, KNOWN, f] * max(1.0 - _elapsed(filters, entry) * rate, 0.0)
        variance += unknown * (prior if i else own) * x.z[i] ** 2
    return mean, variance


@step
def _tamed(gauges: Floats, y: float) -> float:
    """One wild reward would squeeze all others into a corner of the range. Many such widen it, step by step."""
    most = WIDENING * (gauges[HIGH] - gauges[LOW])
    return min(max(y, gauges[LOW] - most), gauges[HIGH] + most) if most and gauges[LEARNED] >= SETTLED else y


@routine
def _widen(filters: Filters, y: float) -> None:
    """Take a reward into the range. That moves the meaning of every margin, so the bias is learned anew."""
    gauges = filters.gauges
    if not gauges[LEARNED]:
        gauges[LOW] = gauges[HIGH] = y
    elif y < gauges[LOW] or y > gauges[HIGH]:
        before = gauges[HIGH] - gauges[LOW]
        gauges[LOW], gauges[HIGH] = min(gauges[LOW], y), max(gauges[HIGH], y)
        bias, shrinking = find(filters.crosses, np.uint64(0)), before / (gauges[HIGH] - gauges[LOW])
        for f in range(FILTERS):
            filters.crosses.values[bias, KNOWN, f] *= shrinking


@routine
def _margins(filters: Filters, x: Side, nx: int, c: Side, nc: int, out: Floats) -> None:
    """Each filter's margin and its variance. Each cross gets an entry if there is room, and forgets what is due."""
    crosses, gauges, values = filters.crosses, filters.gauges, filters.crosses.values
    out[:] = 0.0
    for j in range(nc):
        for i in range(nx):
            key, z = np.uint64(c.ids[j] << 32 | x.ids[i]), c.z[j] * x.z[i]
            at = bucket_of(crosses, key)
            if not crosses.buckets[at] and crosses.counts[USED] < crosses.counts[MOST]:
                crosses.buckets[at], crosses.keys[crosses.counts[USED]] = crosses.counts[USED], key
                crosses.counts[USED] += 1
            entry = np.int64(crosses.buckets[at])
            elapsed = _elapsed(filters, entry)
            crosses.epochs[entry] = np.int64(gauges[LEARNED]) & CLOCK
            for f in range(FILTERS):
                values[entry, KNOWN, f] *= max(1.0 - elapsed * RATES[_kind(gauges, f)], 0.0)
                out[0, f] += values[entry, WEIGHT, f] * z
                out[1, f] += (1.0 - values[entry, KNOWN, f]) * _prior(_kind(gauges, f), j, i) * z * z


@routine
def _steps(gauges: Floats, y: float, weight: float, scratch: Floats) -> None:
    """Judge each filter's margin and variance, and put in their place the slope and the curvature of its step."""
    best = leader(gauges)
    # Rewards inside their range vary less than clicks with the same mean would, and so each tells more.
    precision = min(max((gauges[EXTREME] + 1.0) / (gauges[RESIDUAL] + 1.0 / (1.0 + gauges[LEARNED])), 1.0), 1e6)
    for f in range(FILTERS):
        variance, k = scratch[1, f], _moderation(scratch[1, f])
        p = min(max(1.0 / (1.0 + math.exp(-k * scratch[0, f])), 1e-9), 1.0 - 1e-9)
        loss = -precision * (y * math.log(p) + (1.0 - y) * math.log(1.0 - p))
        gauges[LOSSES + f] += loss - gauges[LOSSES + f] / MEMORY
        if f == best:
            gauges[RESIDUAL] += (y - p) ** 2 - gauges[RESIDUAL] / MEMORY
            gauges[EXTREME] += (y - p) ** 2 + y * (1.0 - y) - gauges[EXTREME] / MEMORY
            fall = 1.0 / math.sqrt(precision)  # Page's test of a margin that is this much too high
            surprise = -precision * (fall * y + math.log(1.0 - p + p * math.exp(-fall)))
            gauges[EVIDENCE] = max(gauges[EVIDENCE] + min(surprise, 2.0), 0.0)
        information, slope = precision * min(weight, 1e6), k * k * p * (1.0 - p)
        gain, most = information / (1.0 + max(information - 1.0, 0.0) * slope * variance), 3.0 / math.sqrt(variance)
        scratch[0, f], scratch[1, f] = min(max(gain * k * (y - p), -most), most), gain * slope


@routine
def _move(filters: Filters, x: Side, nx: int, c: Side, nc: int, steps: Floats) -> None:
    """With u a weight's variance times its input: mean += slope u, and variance -= curvature u^2."""
    values = filters.crosses.values
    for j in range(nc):
        for i in range(nx):
            entry = find(filters.crosses, np.uint64(c.ids[j] << 32 | x.ids[i]))
            for f in range(FILTERS if entry else 0):
                prior = _prior(_kind(filters.gauges, f), j, i)
                u = (1.0 - values[entry, KNOWN, f]) * prior * c.z[j] * x.z[i]
                values[entry, WEIGHT, f] += steps[0, f] * u
                values[entry, KNOWN, f] = min(values[entry, KNOWN, f] + steps[1, f] * u * u / prior, 1.0 - 1e-6)


@routine
def _renew_spare(filters: Filters) -> None:
    """If the spare leads, it first takes its twin's place."""
    gauges, values, best = filters.gauges, filters.crosses.values, leader(filters.gauges)
    twin = _kind(gauges, best)
    for entry in range(filters.crosses.counts[USED]):
        for part in range(2):
            values[entry, part, twin] = values[entry, part, best]
            values[entry, part, SPARE] = 0.0
    gauges[LOSSES + twin] = gauges[LOSSES + best]
    gauges[LOSSES + SPARE], gauges[TWIN], gauges[EVIDENCE] = gauges[LOSSES + twin] + HANDICAP, twin, 0.0
