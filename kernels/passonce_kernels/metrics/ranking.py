"""A histogram of scores whose bins are as fine, relative to a score's size, at every size."""

import numpy as np

from passonce_kernels.arrays import Floats, Indices
from passonce_kernels.compiler.jit import routine, step

# A bin is a score's leading floating-point bits: 128 for each power of two from 2^-12 to 2^12. Those of positive scores
# count up from 0, and bin -1 - k mirrors bin k.
SHIFT, FIRST, SIDE = 52 - 7, (1023 - 12) << 7, 24 << 7


@step
def bin_of(score: float) -> int:
    size = min(max(int(np.float64(abs(score)).view(np.int64) >> SHIFT) - FIRST, 0), SIDE - 1)
    return size if score > 0 else -1 - size


@routine
def count_scores(scores: Floats, labels: Floats, weights: Floats, bins: Indices, table: Floats, used: int) -> int:
    """Add the weights of classes 0 and 1 to `table`, whose rows are the first `used` of `bins`, which ascend.

    There must be room for each row's bin. Returns how many are now in use.
    """
    for i in range(scores.size):
        if labels[i] > 1:
            continue
        wanted, at, left = bin_of(scores[i]), 0, used + 1
        while left > 1:  # a binary search with no branch to mispredict
            at += (left // 2) * (bins[at + left // 2 - 1] < wanted)
            left -= left // 2
        if at == used or bins[at] != wanted:
            for k in range(used, at, -1):
                bins[k], table[k, 0], table[k, 1] = bins[k - 1], table[k - 1, 0], table[k - 1, 1]
            bins[at], table[at, 0], table[at, 1], used = wanted, 0.0, 0.0, used + 1
        table[at, int(labels[i])] += weights[i]
    return used
