"""LaRank for sequences (Bordes, Usunier and Bottou, 2008): a structured SVM, solved in its dual by pairs.

The primal is ½‖w‖² + C Σ_i max_y H_i(y), where H_i(y) = (y's wrong tags) + score(y) − score(true tags). In the dual,
sentence i spreads a mass C over paths, and w = Σ_i Σ_y α_iy (φ(true tags) − φ(y)). A step moves mass, within one
sentence, from the path of least H that has any to the path of greatest H.
"""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Bytes, Floats, Indices, Keys
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.crf.chain import Chain, Sentences, lattice_of, log_loss
from passonce_kernels.crf.confidence import refit
from passonce_kernels.crf.lattice import best_path
from passonce_kernels.data.vocabulary import place
from passonce_kernels.random import below

PATHS = 12  # that a sentence may give mass to. The first is always its true tags
ROUNDS, OPTIMISATIONS = 3, 10  # after a new sentence: rounds of one search and so many steps among known paths
TOLERANCE = 1e-3


class PathMasses(NamedTuple):
    sentences: Sentences
    paths: Bytes  # (tokens, PATHS)
    masses: Floats  # (sentences, PATHS)


@step
def _hinge(chain: Chain, columns: Indices, paths: Bytes, p: int) -> float:
    """H of path p, from the places where it leaves the true tags."""
    total = 0.0
    for t in range(paths.shape[0]):
        tag, true = paths[t, p], paths[t, 0]
        if tag != true:
            total += 1
            for k in range(columns.shape[1]):
                total += chain.features[columns[t, k], 0, tag] - chain.features[columns[t, k], 0, true]
        if t:
            total += chain.transitions[paths[t - 1, p], 0, tag] - chain.transitions[paths[t - 1, 0], 0, true]
    return total


@step
def _count(counts: Keys, row: int, tag: int, change: int) -> int:
    """Change one coordinate of a sparse vector by ±1, and return the change in its squared length."""
    key, zero = np.uint64(row * 256 + tag), 2**32  # `zero` keeps a used place from looking free
    at = place(counts, key)
    before = np.int64(counts[at, 1]) - zero if counts[at, 1] else 0
    counts[at, 0], counts[at, 1] = key, zero + before + change
    return 2 * before * change + 1


@kernel
def _distance(chain: Chain, columns: Indices, paths: Bytes, p: int, q: int) -> float:
    """‖φ(path p) − φ(path q)‖²."""
    differing, size, square = 0, 2, 0
    for t in range(paths.shape[0]):
        differing += paths[t, p] != paths[t, q]
    while size < 3 * differing * (columns.shape[1] + 2):
        size *= 2
    counts, rows = np.zeros((size, 2), np.uint64), chain.features.shape[0]
    for t in range(paths.shape[0]):
        for path, sign in ((p, 1), (q, -1)):
            for k in range(columns.shape[1] if paths[t, p] != paths[t, q] else 0):
                if columns[t, k]:
                    square += _count(counts, columns[t, k], paths[t, path], sign)
            if t and chain.linked and (paths[t, p] != paths[t, q] or paths[t - 1, p] != paths[t - 1, q]):
                square += _count(counts, rows + paths[t - 1, path], paths[t, path], sign)
    return float(square)


@step
def _move(chain: Chain, columns: Indices, paths: Bytes, source: int, target: int, mass: float) -> None:
    """w += mass·(φ(source) − φ(target))."""
    for t in range(paths.shape[0]):
        up, down = paths[t, source], paths[t, target]
        for k in range(columns.shape[1] if up != down else 0):
            if columns[t, k]:
                chain.features[columns[t, k], 0, up] += mass
                chain.features[columns[t, k], 0, down] -= mass
        if t and chain.linked and (up != down or paths[t - 1, source] != paths[t - 1, target]):
            chain.transitions[paths[t - 1, source], 0, up] += mass
            chain.transitions[paths[t - 1, target], 0, down] -= mass


@kernel
def _search(chain: Chain, columns: Indices, paths: Bytes, p: int) -> None:
    """Make path p the one of greatest H."""
    scores, transitions = lattice_of(chain, columns)
    for t in range(paths.shape[0]):
        scores[t, paths[t, 0]] -= chain.sharpness
    found = np.empty(paths.shape[0], np.int32)
    best_path(scores, transitions, found)
    for t in range(found.size):
        paths[t, p] = found[t]


@kernel
def improve(chain: Chain, dual: PathMasses, i: int, searching: bool) -> None:
    """One step on sentence i: among its known paths, or if `searching` among all paths."""
    start, stop = dual.sentences.indptr[i], dual.sentences.indptr[i + 1]
    columns, paths, masses = dual.sentences.columns[start:stop], dual.paths[start:stop], dual.masses[i]
    source, target, least, most, free = 0, 0, 0.0 if masses[0] > 0 else np.inf, 0.0, 0
    for p in range(1, PATHS):
        if masses[p] > 0:
            hinge = _hinge(chain, columns, paths, p)
            if hinge < least:
                source, least = p, hinge
            if hinge > most:
                target, most = p, hinge
        else:
            free = p
    if searching and free:
        _search(chain, columns, paths, free)
        hinge = _hinge(chain, columns, paths, free)
        if hinge > most:
            target, most = free, hinge
    if most - least > TOLERANCE:
        mass = min(masses[source], (most - least) / _distance(chain, columns, paths, source, target))
        masses[source] -= mass
        masses[target] += mass
        _move(chain, columns, paths, source, target, mass)


@kernel
def learn(chain: Chain, dual: PathMasses, oldest: Indices, new: int, draws: int) -> Indices:
    """Learn the sentences from number `new` on, and return each one's best path just before.

    They start with all their mass on their true tags. Sentence `new + n` reaches back to sentence `oldest[n]`.
    """
    indptr, columns, tags, _ = dual.sentences
    first = indptr[new]
    guesses = np.empty(indptr[new + oldest.size] - first, np.int32)
    for i in range(new, new + oldest.size):
        start, stop, reach = indptr[i], indptr[i + 1], i + 1 - oldest[i - new]
        scores, transitions = lattice_of(chain, columns[start:stop])
        guess, true = guesses[start - first : stop - first], tags[start:stop]
        best_path(scores, transitions, guess)
        refit(chain.fit, log_loss(scores, transitions, true)[1], guess, true)
        for turn in range(1 + ROUNDS * (1 + OPTIMISATIONS)):
            chosen = i - below(64 * (draws + i - new) + turn, reach) if turn else i
            improve(chain, dual, chosen, turn == 0 or turn % (1 + OPTIMISATIONS) == 1)
    return guesses
