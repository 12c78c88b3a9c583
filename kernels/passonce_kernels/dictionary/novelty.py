"""How rarely earlier signals were as hard to explain as this one."""

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import kernel, step

SHORTEST_TAIL, TAIL = 8, 20  # the largest past values, from which the tail is extrapolated
SHAPE = 0.1  # of that generalised Pareto tail: heavier than an exponential one, which errs towards fewer alarms


@kernel
def score(past: Floats, present: Floats, out: Floats) -> None:
    """−log₁₀ of the chance that one of a signal's measures is this extreme. Each row of `past` is sorted."""
    for row in range(out.size):
        least = 1.0
        for measure in range(len(past)):
            least = min(least, _share_above(past[measure], present[measure, row]))
        either = -np.expm1(len(past) * np.log1p(-least))  # as if the measures were independent
        out[row] = abs(np.log10(max(either, 1e-99)))


@step
def _share_above(past: Floats, value: float) -> float:
    """The share of values, this one among them, that are at least this large."""
    count, tail = past.size, min(TAIL, past.size // 2)
    value *= 1 - 1e-9  # a tie that rounding has broken is still a tie
    if tail >= SHORTEST_TAIL and value > past[count - tail]:
        start = past[count - tail]
        spread = (past[count - tail // 2] - start) / np.log(2)  # from the median excess, which one glitch cannot move
        return tail / (count + 1) * (1 + SHAPE * (value - start) / max(spread, 1e-3 * start)) ** (-1 / SHAPE)
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if past[middle] < value else (low, middle)
    return (count - low + 1) / (count + 1)
