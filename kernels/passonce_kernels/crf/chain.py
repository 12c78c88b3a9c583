"""The weights of a linear chain, and tagging with them."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats, Indices, Ints, Singles
from passonce_kernels.compiler.jit import kernel
from passonce_kernels.crf.confidence import confidence_of
from passonce_kernels.crf.lattice import best_path, marginals


class Chain(NamedTuple):
    """A row's plane 0 has a weight for each tag, and zeros after the last. Other planes are the learner's own."""

    features: Singles  # (columns, planes, room for tags); column 0 is no feature, and stays 0
    transitions: Singles  # (room for tags, planes, room for tags): a row for each tag before
    fit: Floats  # of the confidences
    tags: int
    linked: bool  # whether transitions are learned
    sharpness: float  # a lattice's scores are the weights times this


class Sentences(NamedTuple):
    indptr: Ints  # cuts the tokens into sentences
    columns: Indices  # (tokens, templates)
    tags: Indices
    weights: Floats


@kernel
def lattice_of(chain: Chain, columns: Indices) -> tuple[Floats, Floats]:
    """One sentence's scores by token and tag, and the transitions."""
    features, tags = chain.features, chain.tags
    scores, transitions = np.empty((columns.shape[0], tags)), np.empty((tags, tags))
    sums = np.empty(features.shape[2], np.float32)
    for t in range(columns.shape[0]):
        for j in range(sums.size):
            sums[j] = 0
        for k in range(columns.shape[1]):
            column = np.uint64(columns[t, k])
            for j in range(sums.size):
                sums[j] += features[column, 0, j]
        for j in range(tags):
            scores[t, j] = chain.sharpness * sums[j]
    for i in range(tags):
        for j in range(tags):
            transitions[i, j] = chain.sharpness * chain.transitions[i, 0, j]
    return scores, transitions


@kernel
def tag(chain: Chain, indptr: Ints, columns: Indices) -> tuple[Indices, Floats, Indices]:
    """For each token: its tag on the best path, the chance that it is right, and the likeliest other tag."""
    path, rivals = np.empty(columns.shape[0], np.int32), np.zeros(columns.shape[0], np.int32)
    confidence = np.empty(columns.shape[0])
    for i in range(indptr.size - 1):
        start, stop = indptr[i], indptr[i + 1]
        scores, transitions = lattice_of(chain, columns[start:stop])
        best_path(scores, transitions, path[start:stop])
        nodes = marginals(scores, transitions)[1]
        for t in range(start, stop):
            confidence[t], most = confidence_of(chain.fit, nodes[t - start, path[t]]), -1.0
            for j in range(chain.tags):
                if j != path[t] and nodes[t - start, j] > most:
                    rivals[t], most = j, nodes[t - start, j]
    return path, confidence, rivals


@kernel
def log_loss(scores: Floats, transitions: Floats, tags: Indices) -> tuple[float, Floats, Floats]:
    """−log P(tags), and its gradients by `scores` and by `transitions`: expected counts less observed ones."""
    loss, by_score, by_transition = marginals(scores, transitions)
    for t in range(tags.size):
        loss -= scores[t, tags[t]]
        by_score[t, tags[t]] -= 1
        if t:
            loss -= transitions[tags[t - 1], tags[t]]
            by_transition[tags[t - 1], tags[t]] -= 1
    return loss, by_score, by_transition
