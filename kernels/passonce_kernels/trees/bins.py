"""Numbers to bytes. Bin 0 is for a missing value, and bin b holds the values up to `edges[b]`."""

import numpy as np

from passonce_kernels.arrays import Bytes, Floats
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.trees.walk import MISSING, NEVER

BINS = 256


@step
def put_in_bins(x: Floats, edges: Floats, bins: Bytes) -> None:
    """`edges` is (inputs, BINS): it starts with -NEVER and is filled up with NEVER."""
    for i in range(len(x)):
        for j in range(x.shape[1]):
            below = np.uint64(0)
            for stride in (128, 64, 32, 16, 8, 4, 2, 1):
                below += np.uint64(stride) * np.uint64(edges[j, below + np.uint64(stride)] < x[i, j])
            bins[i, j] = below + np.uint64(1) if x[i, j] == x[i, j] else MISSING


@kernel
def draw_edges(values: Floats, counts: Floats, most: int) -> tuple[Floats, Floats]:
    """The edges of up to `most` bins of about equal count, for distinct values in order; and a value from each bin.

    A heavy value takes one bin, and leaves the rest to the others.
    """
    edges, middles = np.full(BINS, NEVER), np.full(BINS, np.nan)
    edges[MISSING], share = -NEVER, counts.sum() / most
    for _ in range(8):
        share = np.minimum(counts, share).sum() / most
    used, first, mass, left = 0, 0, 0.0, np.minimum(counts, share).sum()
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
    return edges, middles
