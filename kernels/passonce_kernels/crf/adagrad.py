"""Maximum likelihood by stochastic gradient descent, where each weight has a step size of its own (AdaGrad).

Plane 1 of the chain sums each weight's squared gradients, which estimates the diagonal of the Fisher information.
"""

import numpy as np

from passonce_kernels.arrays import Floats, Indices, Singles
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.crf.chain import Chain, Sentences, lattice_of, log_loss
from passonce_kernels.crf.confidence import refit
from passonce_kernels.crf.lattice import best_path

DAMPING = np.float32(0.01)  # so that a first gradient far below 0.1 makes a short step
SETTLED = 1e-3  # a token whose tags' probabilities are all this close to the truth teaches nothing worth its cost
NEGLIGIBLE = 1e-10  # the square of a smaller number could be subnormal, and those are slow


@step
def _load(gradient: Floats, weight: float, slopes: Singles) -> bool:
    """Put weight·gradient in `slopes`, and tell whether it is worth a step."""
    largest = 0.0
    for j in range(gradient.size):
        largest = max(largest, abs(gradient[j]))
        slopes[j] = weight * gradient[j] if abs(weight * gradient[j]) > NEGLIGIBLE else 0.0
    return largest >= SETTLED


@step
def _descend(table: Singles, row: int, slopes: Singles, gain: np.float32) -> None:
    for j in range(slopes.size):
        squares = table[row, 1, j] + slopes[j] * slopes[j]
        table[row, 1, j] = squares
        table[row, 0, j] -= gain * slopes[j] / np.sqrt(DAMPING + squares)


@kernel
def learn(chain: Chain, sentences: Sentences, gain: float, guessing: bool) -> tuple[Floats, Indices]:
    """Learn each sentence in turn. Returns its log loss just before, and if `guessing` its best path."""
    indptr, columns, tags, weights = sentences
    losses, guesses = np.empty(weights.size), np.zeros(tags.size, np.int32)
    slopes = np.zeros(chain.features.shape[2], np.float32)
    for i in range(weights.size):
        start, stop = indptr[i], indptr[i + 1]
        scores, transitions = lattice_of(chain, columns[start:stop])
        losses[i], by_score, by_transition = log_loss(scores, transitions, tags[start:stop])
        if guessing:
            best_path(scores, transitions, guesses[start:stop])
            refit(chain.fit, by_score, guesses[start:stop], tags[start:stop])
        for t in range(start, stop):
            if _load(by_score[t - start], weights[i], slopes):
                for k in range(columns.shape[1]):
                    if columns[t, k]:
                        _descend(chain.features, np.uint64(columns[t, k]), slopes, np.float32(gain))
        for before in range(chain.tags if chain.linked else 0):
            if _load(by_transition[before], weights[i], slopes):
                _descend(chain.transitions, np.uint64(before), slopes, np.float32(gain))
    return losses, guesses
