"""Numbers to bytes. Bin 0 is for a missing value, and bin b holds the values up to `edges[b]`."""

import numpy as np

from passonce_kernels.arrays import Bytes, Floats, Ints
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.trees.walk import MISSING, NEVER

BINS = 256
CROWDED = 8  # times its share of the exact rows, which a bin of several values may hold


@step
def bin_of(edges: Floats, x: float) -> int:
    """`edges` starts with -NEVER and is filled up with NEVER."""
    below = np.uint64(0)
    for stride in (128, 64, 32, 16, 8, 4, 2, 1):
        below += np.uint64(stride) * np.uint64(edges[below + np.uint64(stride)] < x)
    return np.int64(below) + 1 if x == x else MISSING


@step
def put_in_bins(x: Floats, edges: Floats, bins: Bytes) -> None:
    """`edges` is (inputs, BINS)."""
    for i in range(len(x)):
        for j in range(x.shape[1]):
            bins[i, j] = bin_of(edges[j], x[i, j])


@step
def _capped_sum(counts: Floats, cap: float) -> float:
    total = 0.0
    for count in counts:
        total += min(count, cap)
    return total


@routine
def draw_edges(values: Floats, counts: Floats, most: int, edges: Floats, middles: Floats) -> None:
    """The edges of up to `most` bins of about equal count, for distinct values in order; and a value from each bin.

    A heavy value takes one bin, and leaves the rest to the others.
    """
    for b in range(BINS):
        edges[b], middles[b] = NEVER, np.nan
    edges[MISSING], share = -NEVER, np.inf
    for _ in range(9):
        share = _capped_sum(counts, share) / most
    used, first, mass, left = 0, 0, 0.0, _capped_sum(counts, share)
    for k in range(values.size):
        mass += min(counts[k], share)
        ahead = min(counts[k + 1], share) if k + 1 < values.size else np.inf
        full = mass + ahead / 2 > left / (most - used) or values.size - k <= most - used
        if k + 1 == values.size or (full and used + 1 < most):
            used += 1
            middles[used], first, mass, left = values[(first + k) // 2], k + 1, 0.0, left - mass
            if k + 1 < values.size:
                between = values[k] / 2 + values[k + 1] / 2
                edges[used] = between if between < values[k + 1] else values[k]


@step
def _suits(ordered: Floats, edges: Floats, middles: Floats, size: int, most: int) -> bool:
    """While bins are spare, each value must have its own. After that, none may be crowded with several."""
    b, held, heaviest, run = 0, 0, 0, 0
    for k in range(ordered.size):
        x = ordered[k]
        if x != x:
            break
        if b == 0 or x > edges[b]:
            b, held, heaviest = bin_of(edges, x), 0, 0
        run = run + 1 if k and x == ordered[k - 1] else 1
        held, heaviest = held + 1, max(heaviest, run)
        if x != middles[b] if size < 0.9 * most else held - heaviest > CROWDED * ordered.size / most:
            return False
    return size > 2


@step
def _tally(ordered: Floats, middles: Floats, masses: Floats, values: Floats, counts: Floats) -> int:
    """Merge recent values with the middles of the bins that have older ones. Returns how many are distinct."""
    k, b, size = 0, 0, 0
    while True:
        while b < BINS and not (masses[b] and middles[b] == middles[b]):
            b += 1
        recent = ordered[k] if k < ordered.size else np.nan
        if b < BINS and not recent <= middles[b]:
            x, count, b = middles[b], masses[b], b + 1
        elif recent == recent:
            x, count, k = recent, 1.0, k + 1
        else:
            return size
        if size == 0 or x != values[size - 1]:
            values[size], counts[size], size = x, 0.0, size + 1
        counts[size - 1] += count


@step
def redraw_bins(
    exact: Floats, ordered: Floats, bins: Bytes, edges: Floats, middles: Floats, sizes: Ints, most: int, scratch: Floats
) -> None:
    """Draw anew the bins of each input that they no longer suit. An older row goes by its old bin's middle.

    The latest rows are known `exact`ly, and `ordered[j]` is their input j, sorted. `scratch` is (4, those + BINS).
    """
    older, values, counts, masses, old = len(bins) - len(exact), scratch[0], scratch[1], scratch[2], scratch[3]
    for j in range(len(edges)):
        if older and _suits(ordered[j], edges[j], middles[j], sizes[j], most):
            continue
        for b in range(BINS):
            masses[b], old[b] = 0.0, middles[j, b]
        for i in range(older):
            masses[bins[i, j]] += 1
        size = _tally(ordered[j], old, masses, values, counts)
        draw_edges(values[:size], counts[:size], most, edges[j], middles[j])
        if size == 1 and (masses[MISSING] or ordered.shape[1] and ordered[j, -1] != ordered[j, -1]):
            edges[j, 1] = NEVER / 2  # a spare bin marks it as varied: it is sometimes missing
        for b in range(BINS):
            old[b] = bin_of(edges[j], old[b])
        for i in range(len(bins)):
            bins[i, j] = old[bins[i, j]] if i < older else bin_of(edges[j], exact[i - older, j])
