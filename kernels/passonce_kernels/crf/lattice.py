"""Inference on a chain. A path y scores Σ scores[t, y_t] + Σ transitions[y_(t−1), y_t].

Each inner loop adds one row to another, so that it compiles to vector instructions without reordering a sum.
"""

import numpy as np

from passonce_kernels.arrays import Floats, Indices
from passonce_kernels.compiler.jit import kernel

STRONGEST = 100.0  # forward-backward caps transitions here, so that no column of the lattice can underflow to 0


@kernel
def best_path(scores: Floats, transitions: Floats, path: Indices) -> None:
    """Viterbi's algorithm. Ties go to the tag with the lower number."""
    length, tags = scores.shape
    best = np.empty((length, tags))  # best[t, j]: the score of the best path that ends in j at t
    for t in range(length):
        for j in range(tags):
            best[t, j] = -np.inf if t else 0.0
        for i in range(tags if t else 0):
            before = best[t - 1, i]
            for j in range(tags):
                best[t, j] = max(best[t, j], before + transitions[i, j])
        for j in range(tags):
            best[t, j] += scores[t, j]
    for t in range(length - 1, -1, -1):
        path[t], most = 0, -np.inf
        for i in range(tags):
            score = best[t, i] + (transitions[i, path[t + 1]] if t + 1 < length else 0.0)
            if score > most:
                path[t], most = i, score


@kernel
def marginals(scores: Floats, transitions: Floats) -> tuple[float, Floats, Floats]:
    """log Z; P(y_t = j) by t and j; and Σ_t P(y_(t−1) = i, y_t = j) by i and j. The chain is not empty.

    Let E_t = exp(scores_t − their largest) and M = exp(transitions). Forward: a_t = E_t ∘ (a_(t−1) M) / c_t, where c_t
    makes a_t sum to 1. Backward, from ones: b_(t−1) = M (E_t ∘ b_t / c_t). Then P(y_t) is a_t ∘ b_t.
    """
    length, tags = scores.shape
    moves, back, pairs = np.empty((tags, tags)), np.empty((tags, tags)), np.zeros((tags, tags))
    for i in range(tags):
        for j in range(tags):
            moves[i, j] = back[j, i] = np.exp(min(max(transitions[i, j], -STRONGEST), STRONGEST))
    nodes, emitted, log_z = np.zeros((length, tags)), np.empty((length, tags)), 0.0  # a_t; E_t / c_t
    for t in range(length):
        largest, total = -np.inf, 0.0
        for j in range(tags):
            largest = max(largest, scores[t, j])
        for i in range(tags if t else 0):
            before = nodes[t - 1, i]
            for j in range(tags):
                nodes[t, j] += before * moves[i, j]
        for j in range(tags):
            emitted[t, j] = np.exp(scores[t, j] - largest)
            nodes[t, j] = emitted[t, j] * (nodes[t, j] if t else 1.0)
            total += nodes[t, j]
        for j in range(tags):
            nodes[t, j] /= total
            emitted[t, j] /= total
        log_z += np.log(total) + largest
    rest = np.ones(tags)  # b_t
    for t in range(length - 1, 0, -1):
        for j in range(tags):
            nodes[t, j] *= rest[j]
            emitted[t, j] *= rest[j]
            rest[j] = 0.0
        for j in range(tags):
            after = emitted[t, j]
            for i in range(tags):
                rest[i] += after * back[j, i]
        for i in range(tags):
            before = nodes[t - 1, i]
            for j in range(tags):
                pairs[i, j] += before * emitted[t, j]
    for i in range(tags):
        nodes[0, i] *= rest[i]
        for j in range(tags):
            pairs[i, j] *= moves[i, j]
    return log_z, nodes, pairs
