"""What γ and C mean on a sample, and how well a solver does with them."""

from typing import NamedTuple

import numpy as np

from passonce.data.scaling import median
from passonce.data.warmup import Examples
from passonce.learners.svm import scaling
from passonce.learners.svm.solver import Solver
from passonce.learners.svm.spec import KernelSpec
from passonce_kernels.arrays import Floats
from passonce_kernels.svm.scaling import KernelUnits

SHARPNESSES = 2.0 ** np.arange(-2, 7)  # γ times the mean squared distance between two examples
FIRMNESSES = 4.0 ** np.arange(-1, 4)  # C times the usual weight, and times the usual K(x, x)
TEMPERATURES = 1.5 ** np.arange(-8, 5)  # in units of the usual gap between two scores
WORST_LOSS = 8.0  # of one example


class Choice(NamedTuple):
    """Places in `SHARPNESSES` and `FIRMNESSES`. A spec's own `gamma` or `C` overrules them."""

    sharpness: int = 3
    firmness: int = 2


class Restart(NamedTuple):
    scales: KernelUnits
    cost: float  # C
    solver: Solver  # which has learned the sample
    scores: Floats  # that it gave each example just before learning it


class Sample:
    def __init__(self, spec: KernelSpec, examples: Examples) -> None:
        self.spec, self.examples, self.size = spec, examples, examples.y.size
        self.scales = scaling.widened(scaling.fitted(examples, spec), examples.rows.kinds.size)
        indptr, columns, values = scaling.vectors_of(self.scales, examples.rows, learning=True)
        columns, values = columns[: indptr[-1]], values[: indptr[-1]]
        squares = np.bincount(np.repeat(np.arange(self.size), np.diff(indptr)), values * values, self.size)
        self.usual_square = median(squares[squares > 0].astype(np.float64))
        distance = 2 * float(squares.mean() - np.sum((np.bincount(columns, values) / self.size) ** 2))
        self.distance = distance if distance > 1e-4 * self.usual_square + 1e-12 else 1.0  # else the rows are all alike

    def learned(self, choice: Choice, solver: Solver) -> Restart:
        """Teach a new solver the sample."""
        spec, (rows, y, weights) = self.spec, self.examples
        stretch = 1.0 if spec.gamma else float(SHARPNESSES[choice.sharpness]) / self.distance
        scales, square = self.scales._replace(gain=self.scales.gain * stretch**0.5), self.usual_square * stretch
        diagonal = {"rbf": 1.0, "linear": square, "poly": (1 + square) ** spec.power}[spec.kernel]
        cost = spec.C or float(FIRMNESSES[choice.firmness]) / min(max(diagonal * median(weights), 1e-100), 1e100)
        vectors = scaling.vectors_of(scales, rows, learning=True)
        return Restart(scales, cost, solver, solver.learn(vectors, y, weights, cost, rows.kinds.size))

    def loss(self, scores: Floats) -> float:
        """The later examples' log loss at the best temperature: smoother than the error, and as blind to scale."""
        scores, y = scores[self.size // 4 :], self.examples.y[self.size // 4 :].astype(np.int64)
        lags = scores - scores.max(axis=1, keepdims=True)
        lags = lags / median(-lags[lags < -1e-100])
        own = lags[np.arange(y.size), y]
        losses = (np.log(np.exp(lags / heat).sum(axis=1)) - own / heat for heat in TEMPERATURES)
        return min(float(np.minimum(each, WORST_LOSS).mean()) for each in losses)

    def class_shares(self) -> Floats:
        return np.unique_counts(self.examples.y).counts / self.size
