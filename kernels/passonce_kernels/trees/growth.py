"""Grows one tree, depth first, from histograms of a sample's gradients. Only a branch's histograms are ever held.

A cell is a row of `packed` sums: h, and then g for each output. Whole numbers add up exactly, so the larger child's
histogram is its parent's less its sibling's. A split's gain is the rise in Σ_c G_c² / (H + l2).
"""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Bytes, Floats, Indices, Ints
from passonce_kernels.compiler.jit import kernel, routine, step
from passonce_kernels.structured import Records
from passonce_kernels.trees.walk import MISSING, NEVER, NODE

DEPTH = 16
FORCED = 2  # levels that split whatever they gain, since an interaction may show nothing at first


class Limits(NamedTuple):
    leaves: int
    gain: float  # the least
    curvature: float  # the least H of a leaf
    l2: float


@routine
def fill(cells: Ints, starts: Indices, bins: Bytes, packed: Ints, rows: Indices) -> None:
    """The histogram of these rows. Input j's cells begin at `starts[j]`."""
    words, width = np.uint64(packed.shape[1]), bins.shape[1]
    for k in range(cells.size):
        cells[k] = 0
    for row in rows:
        i = np.uint32(row)
        if words == 1:
            pair = packed[i, 0]
            for j in range(width):
                cells[np.uint64(np.uint32(starts[j])) + np.uint64(bins[i, j])] += pair
        else:
            for j in range(width):
                at = (np.uint64(np.uint32(starts[j])) + np.uint64(bins[i, j])) * words
                for word in range(words):
                    cells[at + word] += packed[i, word]


@step
def scan_one(cells: Indices, missing_left: bool, total: Floats, limits: Limits, best: float) -> tuple[float, int]:
    """The best score above `best` in one input's cells, and the last bin on its left; else -1. For one output."""
    h, g, found = 0, 0, -1
    for b in range(np.uint64(0 if missing_left else 1), np.uint64(len(cells) - 1)):
        h, g = h + cells[b, 0], g + cells[b, 1]
        left, right, rest = h + limits.l2, total[0] - h + limits.l2, total[1] - g
        score = float(g) * g * right + rest * rest * left
        if score > best * left * right and min(h, total[0] - h) >= limits.curvature:
            best, found = score / (left * right) * (1 + 1e-12), np.int64(b)
    return best, found


@step
def scan_many(
    cells: Indices, missing_left: bool, total: Floats, sums: Floats, limits: Limits, best: float
) -> tuple[float, int]:
    found = -1
    for c in range(total.size):
        sums[c] = 0.0
    for b in range(0 if missing_left else 1, len(cells) - 1):
        if cells[b, 0]:
            for c in range(total.size):
                sums[c] += cells[b, c]
            if min(sums[0], total[0] - sums[0]) >= limits.curvature:
                left = right = 0.0
                for c in range(1, total.size):
                    left, right = left + sums[c] * sums[c], right + (total[c] - sums[c]) * (total[c] - sums[c])
                score = left / (sums[0] + limits.l2) + right / (total[0] - sums[0] + limits.l2)
                if score > best:
                    best, found = score, b
    return best, found


@routine
def best_split(cells: Indices, starts: Indices, scratch: Floats, limits: Limits) -> tuple[float, int, int, bool]:
    """The gain, the input (or -1), the bin, and whether missing values go right. With none, they follow the crowd."""
    total, sums = scratch[0], scratch[1]
    for c in range(total.size):
        total[c] = 0.0
        for b in range(starts[1]):
            total[c] += cells[b, c]
    whole = 0.0
    for c in range(1, total.size):
        whole += total[c] * total[c] / (total[0] + limits.l2)
    best, chosen, last, missing_right = 0.0, -1, 0, False
    for j in range(starts.size - 1 if total[0] >= 2 * limits.curvature else 0):
        own = cells[starts[j] : starts[j + 1]]
        for side in range(2 if own[MISSING, 0] else 1):
            if total.size == 2:
                best, found = scan_one(own, side == 0, total, limits, best)
            else:
                best, found = scan_many(own, side == 0, total, sums, limits, best)
            if found >= 0:
                chosen, last, missing_right = j, found, side == 1
    if chosen >= 0 and last > MISSING:
        own, left, beyond = cells[starts[chosen] : starts[chosen + 1]], 0.0, last + 1
        for b in range(last + 1):
            left += own[b, 0]
        while beyond < len(own) - 1 and not own[beyond, 0]:
            beyond += 1
        last, missing_right = (last + beyond - 1) // 2, missing_right if own[MISSING, 0] else 2 * left < total[0]
    return best - whole, chosen, last, missing_right


@routine
def partition(rows: Indices, spare: Indices, bins: Bytes, j: int, last: int, missing_right: bool) -> int:
    """Put the rows that go left first, in their order, and return their count."""
    lefts = rights = np.uint64(0)
    for row in rows:
        value = bins[np.uint32(row), np.uint64(j)]
        right = np.uint64((value > last) | ((value == MISSING) & missing_right))
        rows[lefts] = spare[rights] = row
        lefts, rights = lefts + np.uint64(1) - right, rights + right
    for k in range(rights):
        rows[lefts + k] = spare[k]
    return np.int64(lefts)


@kernel
def gather(window: Bytes, rows: Indices, inputs: Ints) -> Bytes:
    bins = np.empty((rows.size, inputs.size), np.uint8)
    for k in range(rows.size):
        for j in range(inputs.size):
            bins[k, j] = window[np.uint32(rows[k]), np.uint64(inputs[j])]
    return bins


@kernel
def grow(bins: Bytes, packed: Ints, inputs: Ints, sizes: Ints, edges: Floats, limits: Limits) -> tuple[Records, Floats]:
    """A tree's nodes, and the gain that it owes to each input. `bins` has a column for each of `inputs`.

    Input j has `sizes[j]` bins, of which bin b holds values up to `edges[j, b]`.
    """
    starts, words = np.zeros(inputs.size + 1, np.int32), packed.shape[1]
    for j in range(inputs.size):
        starts[j + 1] = starts[j] + sizes[inputs[j]]
    histograms, scratch = np.empty((DEPTH + 2, starts[-1] * words), np.int64), np.empty((2, 2 * words))
    rows, spare = np.arange(len(bins), dtype=np.int32), np.empty(len(bins) + 1, np.int32)
    nodes, gains = np.zeros(2 * limits.leaves - 1, NODE), np.zeros(sizes.size)
    waiting, count, leaves = [(0, 0, rows.size, 0)], 1, 0  # node, its rows and depth; the k-th has histogram k
    fill(histograms[0], starts, bins, packed, rows)
    while waiting:
        at, start, stop, depth = waiting.pop()
        node, cells, gain, j, last, missing_right = nodes[at], histograms[len(waiting)], 0.0, -1, 0, False
        if depth < DEPTH and count < nodes.size:
            gain, j, last, missing_right = best_split(
                cells.view(np.int32).reshape(-1, 2 * words), starts, scratch, limits
            )
        if j < 0 or (gain < limits.gain and depth >= FORCED):
            node.threshold, node.bin, node.left, node.leaf = NEVER, 255, at, leaves
            leaves += 1
            continue
        node.test, node.bin = 2 * inputs[j] + missing_right, last
        node.threshold, node.left = edges[inputs[j], last], count
        gains[inputs[j]] += max(gain, 0.0)
        middle = start + partition(rows[start:stop], spare, bins, j, last, missing_right)
        larger, smaller = (count, start, middle, depth + 1), (count + 1, middle, stop, depth + 1)
        if middle - start < stop - middle:
            larger, smaller = smaller, larger
        sibling = histograms[len(waiting) + 1]
        fill(sibling, starts, bins, packed, rows[smaller[1] : smaller[2]])
        for k in range(cells.size):
            cells[k] -= sibling[k]
        waiting.append(larger)
        waiting.append(smaller)
        count += 2
    return nodes[:count], gains
