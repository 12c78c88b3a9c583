"""`gd` and `2gd`: gradient descent and Newton's method on the kept examples, the batch side of Bottou's comparison."""

from typing import Any, ClassVar

import numpy as np

from passonce.data.warmup import Examples
from passonce.learners.linear.estimator import SOUND
from passonce.learners.linear.window import Windowed
from passonce.spec import Task
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import KINDS, Floats, Rows
from passonce_kernels.linear.losses import HUBER, LOG, SQUARED, loss_slopes, losses
from passonce_kernels.linear.products import times, transposed_times
from passonce_kernels.linear.window import oldest

HALVINGS = 60
CONJUGATE_STEPS = 100
BIAS = 0  # the row of the weights that holds it; no learned feature has that column


class Objective:
    """The cost on fixed examples, and its first two derivatives at `w`."""

    def __init__(self, loss: int, l2: float, examples: Examples, w: Floats) -> None:
        self.loss, self.rows, self.y, self.w = loss, examples.rows, examples.y, w
        self.shares = (examples.weights / examples.y.size)[:, None]
        self.l2 = np.where(np.arange(len(w)) == BIAS, 0.0, l2)[:, None]
        self.scores = self.forward(w)
        slopes = loss_slopes(loss, self.scores, self.y)
        self.gradient = self.backward(self.rows, slopes) + self.l2 * w
        self.chances = None  # the softmax's, whose curvature couples the classes
        if loss == LOG and w.shape[1] > 1:
            self.chances = self.bends = slopes + (self.y[:, None] == np.arange(w.shape[1]))
        elif loss == LOG:
            self.bends = np.abs(slopes) * (1 - np.abs(slopes))
        elif loss == HUBER:  # its straight parts get a little curvature, so that there is always a minimum to aim at
            errors = np.abs(self.scores - self.y[:, None])
            self.bends = np.where(errors <= 1, 1.0, 0.1 / np.maximum(errors, 1))
        else:
            self.bends = 1.0 * ((slopes != 0) | (loss == SQUARED))

    def forward(self, w: Floats) -> Floats:
        return times(self.rows, w) + w[BIAS]

    def backward(self, rows: Rows, by_row: Floats) -> Floats:
        by_row = self.shares * by_row
        by_column = transposed_times(rows, by_row, len(self.w))
        by_column[BIAS] = by_row.sum(axis=0)
        return by_column

    def hessian_times(self, direction: Floats) -> Floats:
        moves = self.forward(direction)
        if self.chances is not None:
            moves -= (self.chances * moves).sum(axis=1, keepdims=True)
        return self.backward(self.rows, self.bends * moves) + self.l2 * direction

    def hessian_diagonal(self) -> Floats:
        bends = self.bends if self.chances is None else self.chances * (1 - self.chances)
        return self.backward(self.rows._replace(values=self.rows.values**2), bends) + self.l2

    def descended(self, direction: Floats) -> Floats:
        """w + t·direction for the first t of 1, 1/2, ... that lowers the cost enough (Armijo's rule), or else w."""
        moves, slope = self.forward(direction), _inner(self.gradient, direction)
        before = self._cost(self.w, self.scores)
        for t in 0.5 ** np.arange(HALVINGS):
            w = self.w + t * direction
            if self._cost(w, self.scores + t * moves) <= before + 1e-4 * t * slope and np.abs(w).max() < SOUND[1]:
                return w
        return self.w

    def _cost(self, w: Floats, scores: Floats) -> float:
        return _inner(self.shares[:, 0], losses(self.loss, scores, self.y)) + _inner(self.l2 * w, w) / 2


class GradientDescent(Windowed):
    """Takes one step over the whole window whenever a quarter of it is new, and one for each `revisit`."""

    conjugate_steps: ClassVar[int] = 1  # one is the gradient, as far as the curvature along it suggests
    w: Floats  # only as wide as the last step needed

    def __init__(self, spec: Any, task: Task) -> None:
        super().__init__(spec, task)
        self.start(Examples.none())

    def add_class(self) -> None:
        self.classes += 1
        self.w = self.with_new_class(self.w)

    def start(self, sample: Examples) -> None:
        self.hold(Examples.none())
        self.w = np.zeros((KINDS, self.outputs))
        self.due = max(sample.y.size, 1)  # the rows still to come before the next step

    def update(self, examples: Examples) -> Floats:
        self.write(examples)
        served, done = [], 0
        while done < examples.y.size:
            run = examples.slice(done, min(done + self.due, examples.y.size))
            served.append(self.scores(run.rows))
            done, self.due, kept = done + run.y.size, self.due - run.y.size, self.kept()
            self.span[1] += run.y.size
            self.span[0] = oldest(kept.rows.indptr, self.span[0], self.span[1], kept.most_rows, kept.most_entries)
            if not self.due:
                self.revisit()
        return np.concatenate(served)

    @np.errstate(all="ignore")  # a step that overflows is not taken
    def revisit(self) -> None:
        window = self.window()
        w = self.coefficients(max(len(self.w), int(window.rows.columns.max(initial=0)) + 1))
        w[BIAS] = self.w[BIAS]
        objective = Objective(self.loss, (self.spec.l2 or 0) + self.prior / self.count, window, w)
        self.w = objective.descended(self._direction(objective))
        self.due = max(self.count // 4, len(w) // 256, 1)

    def scores(self, rows: Rows) -> Floats:
        known = (rows.columns >= KINDS) & (rows.columns < len(self.w))  # any other reads as a column that stays 0
        return times(rows._replace(columns=np.where(known, rows.columns, np.int32(1))), self.w) + self.w[BIAS]

    def coefficients(self, width: int) -> Floats:
        weights = grown(self.w, width)[:width].copy()
        weights[BIAS] = 0
        return weights

    def state(self, width: int) -> State:
        return super().state(width) | {"w": self.w, "due": self.due}

    def restore(self, stored: Stored, width: int) -> None:
        super().restore(stored, width)
        self.w, self.due = stored.array("w", np.float64, None, self.outputs, within=SOUND), stored.count("due")
        stored.require(KINDS <= len(self.w) <= width and self.due > 0, "w")

    def _metric(self, objective: Objective) -> Floats:
        """What each entry of a gradient is divided by, to make it a direction."""
        return np.where(np.arange(len(objective.w)) == BIAS, 1 / self.usual.bias_rate, 1.0)[:, None]

    def _direction(self, objective: Objective) -> Floats:
        """Conjugate gradients on H·direction = -gradient, which need no room for H."""
        metric, direction, residual = self._metric(objective), np.zeros_like(objective.w), -objective.gradient
        along = residual / metric
        size = first = _inner(residual, along)
        for n in range(self.conjugate_steps):
            bent = objective.hessian_times(along)
            if not (curvature := _inner(along, bent)) > 0:
                return direction if n else along
            direction, residual = direction + size / curvature * along, residual - size / curvature * bent
            size, last = _inner(residual, residual / metric), size
            if size <= first * min(0.01, max(first**0.5, 1e-8)):  # ever more exact as the optimum nears
                break
            along = residual / metric + size / last * along
        return direction


class Newton(GradientDescent):
    conjugate_steps = CONJUGATE_STEPS

    def _metric(self, objective: Objective) -> Floats:
        diagonal = objective.hessian_diagonal()
        return np.where(diagonal > 0, diagonal, 1.0)


def _inner(a: Floats, b: Floats) -> float:
    """Not `@`, whose rounding depends on the number of threads."""
    return (a * b).sum()
