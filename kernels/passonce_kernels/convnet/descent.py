"""A step of SGD, scaled for each weight by the root of its gradient's mean square, and the average that is served."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Singles
from passonce_kernels.compiler.jit import kernel

WORKING, SERVED, SQUARES, GRADIENT = range(4)
LEAST_SQUARE = 1e-14  # which also keeps an idle weight's clear of the slow, subnormal numbers


class Step(NamedTuple):
    rate: float
    decay: float  # the share of each weight that is taken away
    novelty: float  # this gradient's share in the mean squares
    pull: float  # and the new weights' in their average


@kernel
def descend(working: Singles, served: Singles, squares: Singles, gradient: Singles, step: Step) -> None:
    """All are flat. The gradient is cleared."""
    rate, keep = np.float32(step.rate), np.float32(1 - step.decay)
    novelty, pull, least = np.float32(step.novelty), np.float32(step.pull), np.float32(LEAST_SQUARE)
    for i in range(working.size):
        square = max(squares[i] + novelty * (gradient[i] * gradient[i] - squares[i]), least)
        weight = keep * working[i] - rate * gradient[i] / np.sqrt(square)
        weight = weight if abs(weight) > least else least
        working[i], squares[i], gradient[i] = weight, square, 0
        served[i] += pull * (weight - served[i])
