"""Proximal operators. A solver calls `prox` and `value`, and need not know which penalty it holds."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.compiler.jit import kernel, step

NONE, GROUPS, RANKS, CHAINS = range(4)


class PenaltyArrays(NamedTuple):
    """Ω(w) = l1·‖w‖₁ + l2/2·‖w‖² + a structured term, for vectors of one length.

    Run g is `members[ends[g]:ends[g + 1]]`. The term is Σ strengths[g]·‖w_g‖ for GROUPS, which come leaves first;
    Σ strengths[g]·(w's total variation along run g) for CHAINS; Σ strengths[r]·(the r-th largest |w|) for RANKS.
    `room` and `order` are scratch, so two threads cannot share one of these.
    """

    structure: int
    l1: float
    l2: float
    ends: Ints
    members: Ints
    strengths: Floats
    room: Floats
    order: Ints


@step
def soft(u: float, threshold: float) -> float:
    """The prox of threshold·|w|."""
    return u - min(max(u, -threshold), threshold)


@kernel
def prox(penalty: PenaltyArrays, w: Floats, gain: float) -> None:
    """Replace `w` by the v that minimises ½‖v − w‖² + gain·Ω(v)."""
    if penalty.structure == RANKS:
        _shrink_ranks(penalty, w, gain)
    elif penalty.structure == CHAINS:
        for g in range(penalty.strengths.size):
            _flatten(
                w, penalty.members[penalty.ends[g] : penalty.ends[g + 1]], gain * penalty.strengths[g], penalty.room
            )
    # The l1 term keeps order and ties, so it follows those two; its entries are leaves, so it precedes groups.
    threshold = gain * penalty.l1
    for j in range(w.size):
        w[j] = soft(w[j], threshold)
    if penalty.structure == GROUPS:
        _shrink_groups(penalty, w, gain)
    if penalty.l2 > 0:  # every other term is homogeneous, so a ridge only rescales their prox
        for j in range(w.size):
            w[j] /= 1 + gain * penalty.l2


@kernel
def value(penalty: PenaltyArrays, w: Floats) -> float:
    """Ω(w)."""
    total = 0.0
    for j in range(w.size):
        total += abs(w[j]) * (penalty.l1 + 0.5 * penalty.l2 * abs(w[j]))
    if penalty.structure == RANKS:
        for rank in range(_rank(w, 0.0, penalty.order)):
            total += penalty.strengths[rank] * abs(w[penalty.order[rank]])
        return total
    for g in range(penalty.strengths.size):
        run = penalty.members[penalty.ends[g] : penalty.ends[g + 1]]
        if penalty.structure == GROUPS:
            total += penalty.strengths[g] * _norm(w, run)
        else:
            for k in range(1, run.size):
                total += penalty.strengths[g] * abs(w[run[k]] - w[run[k - 1]])
    return total


@step
def _norm(w: Floats, group: Ints) -> float:
    squares = 0.0
    for j in group:
        squares += w[j] * w[j]
    return np.sqrt(squares)


@step
def _shrink_groups(penalty: PenaltyArrays, w: Floats, gain: float) -> None:
    """One pass from leaves to root is exact for groups that are nested or disjoint (Jenatton et al., 2011)."""
    for g in range(penalty.strengths.size):
        group = penalty.members[penalty.ends[g] : penalty.ends[g + 1]]
        norm, threshold = _norm(w, group), gain * penalty.strengths[g]
        if threshold > 0:
            kept = 1 - threshold / norm if norm > threshold else 0.0
            for j in group:
                w[j] *= kept


@step
def _shrink_ranks(penalty: PenaltyArrays, w: Floats, gain: float) -> None:
    """Subtract each rank's strength from the sorted magnitudes, then pool neighbours until they fall again."""
    if w.size == 0:
        return
    least = gain * penalty.strengths[w.size - 1]  # an entry no larger than this ends at 0, so it need not be sorted
    order, sums, lengths = penalty.order, penalty.room, penalty.room[w.size :]
    pools = 0
    for rank in range(_rank(w, least, order)):
        total, length = abs(w[order[rank]]) - gain * penalty.strengths[rank], 1.0
        while pools and sums[pools - 1] / lengths[pools - 1] <= total / length:
            pools -= 1
            total, length = total + sums[pools], length + lengths[pools]
        sums[pools], lengths[pools] = total, length
        pools += 1
    for j in range(w.size):
        if abs(w[j]) <= least:
            w[j] = 0.0
    rank = 0
    for pool in range(pools):
        level = max(sums[pool] / lengths[pool], 0.0)
        for _ in range(int(lengths[pool])):
            w[order[rank]] = level if w[order[rank]] > 0 else -level
            rank += 1


@kernel
def _rank(w: Floats, floor: float, order: Ints) -> int:
    """Put the positions where |w| > floor in `order`, largest first, and count them. Heapsort needs no memory."""
    count = 0
    for j in range(w.size):
        if abs(w[j]) > floor:
            order[count] = j
            count += 1
    unbuilt, end = count // 2, count
    while end > 1:
        if unbuilt:
            unbuilt -= 1
        else:
            end -= 1
            order[0], order[end] = order[end], order[0]
        parent = unbuilt
        while 2 * parent + 1 < end:
            child = 2 * parent + 1
            if child + 1 < end and abs(w[order[child + 1]]) < abs(w[order[child]]):
                child += 1
            if abs(w[order[parent]]) <= abs(w[order[child]]):
                break
            order[parent], order[child] = order[child], order[parent]
            parent = child
    return count


@step
def _flatten(w: Floats, chain: Ints, strength: float, room: Floats) -> None:
    """The prox of total variation along a chain, by dynamic programming in linear time (Johnson, 2013).

    The least cost of entries 0..k, as a function of entry k, has a piecewise linear derivative, kept as a deque of
    knots, each with its change of slope and offset. Moving to k + 1 clips that derivative to ±strength. The two
    points where it is clipped bound entry k, given entry k + 1.
    """
    n, mass = chain.size, 0.0
    if n < 2 or strength == 0:
        return
    for j in chain:
        mass += abs(w[j])
    strength = min(strength, mass)  # the result is flat by then, and more would only cost digits
    knots, slopes, offsets, lows, highs = room, room[2 * n :], room[4 * n :], room[6 * n :], room[7 * n :]
    head = tail = n
    for k in range(n):
        before, after = strength if k else 0.0, strength if k < n - 1 else 0.0
        slope, offset = 1.0, -w[chain[k]] - before
        while head < tail and slope * knots[head] + offset < -after:
            slope, offset, head = slope + slopes[head], offset + offsets[head], head + 1
        head -= 1
        lows[k] = knots[head] = (-after - offset) / slope
        slopes[head], offsets[head] = slope, offset + after

        slope, offset = 1.0, -w[chain[k]] + before
        while tail > head + 1 and slope * knots[tail - 1] + offset > after:
            tail -= 1
            slope, offset = slope - slopes[tail], offset - offsets[tail]
        highs[k] = knots[tail] = (after - offset) / slope
        slopes[tail], offsets[tail] = -slope, after - offset
        tail += 1
    level = lows[n - 1]
    for k in range(n - 1, -1, -1):
        level = min(max(level, lows[k]), highs[k])
        w[chain[k]] = level
