"""A tag's marginal probability p, made into the chance that it is right: σ(slope·logit(p) + offset).

Margins are no probabilities, and a likelihood is too sure of features that it has seen once. So the two numbers are
fitted, by AdaGrad, to the guesses made just before each sentence is learned.
"""

import numpy as np

from passonce_kernels.arrays import Floats, Indices
from passonce_kernels.compiler.jit import step

VALUES, SQUARES = range(2)  # the rows of a fit, whose columns are the log of the slope, and the offset
LARGEST = 8.0  # of a value
GAIN, LEAST_CHANCE = 0.1, 1e-9


@step
def _scaled_logit(fit: Floats, marginal: float) -> float:
    p = min(max(marginal, LEAST_CHANCE), 1 - LEAST_CHANCE)
    return np.exp(fit[VALUES, 0]) * np.log(p / (1 - p))


@step
def confidence_of(fit: Floats, marginal: float) -> float:
    return 1 / (1 + np.exp(-_scaled_logit(fit, marginal) - fit[VALUES, 1]))


@step
def refit(fit: Floats, by_score: Floats, guesses: Indices, tags: Indices) -> None:
    """One step on a sentence, given the gradient of its log loss, which is the marginals less its true tags."""
    by_slope = by_offset = 0.0
    for t in range(tags.size):
        right = 1.0 if guesses[t] == tags[t] else 0.0
        logit = _scaled_logit(fit, by_score[t, guesses[t]] + right)
        surprise = 1 / (1 + np.exp(-logit - fit[VALUES, 1])) - right
        by_slope, by_offset = by_slope + surprise * logit, by_offset + surprise
    for k in range(2):
        gradient = by_offset if k else by_slope
        fit[SQUARES, k] += gradient * gradient
        moved = fit[VALUES, k] - GAIN * gradient / np.sqrt(1 + fit[SQUARES, k])
        fit[VALUES, k] = min(max(moved, -LARGEST), LARGEST)
