"""Vector passes that pick the points of a step. They compare in float32, and a tie goes to the first slot."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Flags, Floats, Singles
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.compiler.simd import (
    LANES,
    Lanes,
    doubles,
    fma,
    lane_numbers,
    largest,
    load,
    singles,
    store,
    where,
)

FLATTEST = 1e-12  # the least curvature that a step assumes


class Best(NamedTuple):
    """The highest score so far in each lane, and its slot."""

    scores: Lanes
    slots: Lanes


@step
def no_best() -> Best:
    return Best(singles(-np.inf), singles(-1.0))


@step
def improved(best: Best, scores: Lanes, allowed: Lanes, at: int) -> Best:
    better = allowed & (scores > best.scores)
    return Best(where(better, scores, best.scores), where(better, lane_numbers() + at, best.slots))


@step
def winner(best: Best) -> int:
    """The best slot, or -1 if none was allowed."""
    return int(-largest(where(best.scores == largest(best.scores), best.slots * -1.0, -np.inf)))


@routine
def shift(
    gradients: Floats, rises: Flags, falls: Flags, amount: float, plus: Singles, minus: Singles, top: int
) -> tuple[int, int]:
    """g -= amount·(plus - minus). Returns the slots of the largest g that can rise and the least that can fall."""
    highest = lowest = no_best()
    for at in range(0, top, LANES):
        g = fma(doubles(load(minus, at)) - load(plus, at), amount, load(gradients, at))
        store(gradients, at, g)
        highest = improved(highest, singles(g), load(rises, at), at)
        lowest = improved(lowest, singles(g) * -1.0, load(falls, at), at)
    return winner(highest), winner(lowest)


@routine
def best_partner(
    gradients: Floats, allowed: Flags, diagonal: Singles, slot: int, sign: float, row: Singles, top: int
) -> int:
    """The s that gains most in a step with `slot`: the largest d²/‖φ(slot) - φ(s)‖², where d = sign·(g - gₛ) > 0."""
    best, g, own = no_best(), doubles(gradients[slot]), diagonal[slot]
    for at in range(0, top, LANES):
        d = singles(g - load(gradients, at)) * sign
        curvature = fma(load(row, at), -2.0, load(diagonal, at) + own)
        gain = d * d / where(curvature > FLATTEST, curvature, FLATTEST)
        best = improved(best, gain, load(allowed, at) & (d > 0.0), at)
    return winner(best)


@step
def nearest(allowed: Flags, diagonal: Singles, row: Singles, top: int) -> int:
    """The allowed slot nearest, in the kernel's space, to the point whose row this is."""
    best = no_best()
    for at in range(0, top, LANES):
        best = improved(best, load(row, at) * 2.0 - load(diagonal, at), load(allowed, at), at)
    return winner(best)
