"""Judges the probabilities that were given to each of several labels."""

import math

import numpy as np

from passonce_kernels.arrays import Flags, Floats
from passonce_kernels.compiler.jit import kernel

COLUMNS = ("loss", "error", "had", "given", "both")
LOSS, ERROR, HAD, GIVEN, BOTH, TRIVIAL = range(6)
LEAST_CHANCE, LIGHTEST, HEAVIEST = 1e-7, 1e-100, 1e100


@kernel
def judge_sets(chances: Floats, y: Flags, weights: Floats, threshold: float, seen: Floats, counts: Floats) -> Floats:
    """Each row's COLUMNS, and the loss of the labels' shares so far. It is added to `seen` and to `counts`."""
    judged = np.zeros((TRIVIAL + 1, weights.size))
    for i in range(weights.size):
        weight = min(max(weights[i], LIGHTEST), HEAVIEST)
        for c in range(y.shape[1]):
            p, had = chances[i, c] if chances[i, c] == chances[i, c] else 0.0, y[i, c]
            given, share = chances[i, c] >= threshold, seen[c] / (seen[-1] + weight)
            judged[LOSS, i] -= math.log(max(p if had else 1 - p, LEAST_CHANCE))
            judged[TRIVIAL, i] -= math.log(max(share if had else 1 - share, LEAST_CHANCE))
            judged[ERROR, i] = max(judged[ERROR, i], had != given)
            if had or given:
                for column, holds in enumerate((had, given, had and given)):
                    judged[HAD + column, i] += holds
                    counts[c, column] += weight * holds
                seen[c] += weight * had
        seen[-1] += weight
    return judged
