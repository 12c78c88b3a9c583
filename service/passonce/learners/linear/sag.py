"""`sag`: the stochastic average gradient over a window of examples; with a `penalty`, SAGA."""

from copy import deepcopy
from typing import Any

import numpy as np

from passonce.data.scaling import HUGE
from passonce.data.warmup import Examples
from passonce.learners.linear.estimator import SOUND
from passonce.learners.linear.field_penalty import FieldPenalty
from passonce.learners.linear.window import Windowed, WindowSpec
from passonce.penalties.spec import PenaltyKey, PenaltySpec
from passonce.spec import Task
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import KINDS, Bytes, Floats, Rows
from passonce_kernels.linear import sag
from passonce_kernels.linear.memory import COVERED, DRIFT, SCALE, USED, WAITED, GradientMemory, fold, predict, refresh
from passonce_kernels.linear.sag import Problem, Urn
from passonce_kernels.penalties import PenaltyArrays

BY_COLUMN = ("v", "sums", "marks", "pulls", "support")
DEFAULT_STRENGTH = 1e-3  # of a penalty, times the usual feature's size


class SagSpec(WindowSpec, frozen=True, kw_only=True, omit_defaults=True):
    # A [penalty](../learners/penalties.md) that drops features or whole columns.
    penalty: PenaltyKey | None = None


class Sag(Windowed):
    spec_type = SagSpec
    memory: GradientMemory
    slopes: Floats  # a row for each of the store's
    penalty: PenaltyArrays | None  # a cache

    def __init__(self, spec: Any, task: Task) -> None:
        super().__init__(spec, task)
        self.field_penalty = FieldPenalty(PenaltySpec.of(spec.penalty)) if spec.penalty else None
        self.kinds: Bytes = np.arange(KINDS, dtype=np.uint8)
        self.start(Examples.none())

    def add_class(self) -> None:
        self.classes += 1
        w, split = self.memory, self.with_new_class
        self.memory = w._replace(v=split(w.v), sums=split(w.sums), pulls=split(w.pulls), biases=split(w.biases))
        self.memory = self.memory._replace(support=split(w.support.astype(np.float64)) != 0)
        self.slopes, self.penalty = split(self.slopes), None

    def start(self, sample: Examples) -> None:
        self.hold(Examples.none())
        self.memory = self._zero(KINDS)
        self.slopes = np.zeros((0, self.outputs))
        self.penalty = None

    def update(self, examples: Examples) -> Floats:
        self.kinds = examples.rows.kinds
        if (first := self.write(examples)) is not None:
            moved, self.slopes = self.slopes[first : first + self.count], np.zeros((self.store.y.size, self.outputs))
            self.slopes[: self.count] = moved
        w, served, done = self._fitting(self.kinds.size), np.empty((examples.y.size, self.outputs)), 0
        while done < len(served):
            done += sag.learn(w, self.kept(), self.slopes, self._problem(), self._penalty(), served[done:])
            if self.field_penalty and sag.is_outgrown(w.counts):
                self._cover()
        return served

    def revisit(self) -> None:
        if self.field_penalty and self.memory.counts[COVERED] < self.memory.counts[USED]:
            self._cover()
        urn = self._urn(refresh(self.memory, self.kept(), self.slopes, self.usual.bias_rate))
        sag.descend(self.memory, self.kept(), self.slopes, self._problem(), self._penalty(), urn)
        fold(self.memory)

    def scores(self, rows: Rows) -> Floats:
        return predict(self._fitting(rows.kinds.size), rows)

    def coefficients(self, width: int) -> Floats:
        w = self._cut(width)
        weights = w.scalars[SCALE] * (w.v - (w.scalars[DRIFT] - w.marks)[:, None] * w.sums)
        return np.where(w.support, weights, 0.0) if self.field_penalty else weights

    def forget_examples(self) -> None:
        """The gradients of the window go with it, once every weight has caught up with them."""
        super().forget_examples()
        w, self.slopes = self.memory, self.slopes[:0]
        w.v[:] -= (w.scalars[DRIFT] - w.marks)[:, None] * w.sums
        w.sums[:] = w.pulls[:] = w.biases[1] = 0

    def state(self, width: int) -> State:
        w, first, stop = self._cut(width), self.saved_from(), self.span[1]
        if first > self.span[0]:  # the rows that are not saved must leave the sums too
            w = deepcopy(w)
            refresh(w, self.kept()._replace(span=np.array([first, stop])), self.slopes, self.usual.bias_rate)
        return super().state(width) | w._asdict() | {"slopes": self.slopes[first:stop], "kinds": self.kinds[:width]}

    def restore(self, stored: Stored, width: int) -> None:
        super().restore(stored, width)
        shapes = zip(GradientMemory._fields, self._zero(width))
        self.memory = w = GradientMemory(*(stored.array(name, a.dtype, *a.shape, within=SOUND) for name, a in shapes))
        self.slopes = stored.array("slopes", np.float64, self.count, self.outputs, within=SOUND)
        self.kinds = stored.array("kinds", np.uint8, width, within=(0, KINDS))
        stored.require(sag.FOLD_BELOW <= w.scalars[SCALE] <= 1 and w.scalars.min() >= 0, "scalars")
        used = max(w.counts[COVERED], self.store.rows.columns.max(initial=0) + 1)
        stored.require(w.counts.min() >= 0 and w.counts.max() < 2**58 and used <= w.counts[USED] <= width, "counts")

    def _zero(self, width: int) -> GradientMemory:
        v, penalised = np.zeros((width, self.outputs)), (width if self.field_penalty else 0, self.outputs)
        scalars, counts = np.array([1.0, 0, 0, 0, 0]), np.array([0, KINDS, 0, 0, 0, 0])
        by_column = (v, v.copy(), np.zeros(width), np.zeros(penalised), np.zeros(penalised, bool))
        return GradientMemory(*by_column, np.zeros((2, self.outputs)), scalars, counts)

    def _fitting(self, width: int) -> GradientMemory:
        """The memory, with room for this many columns."""
        if len(self.memory.v) < width:
            arrays = {name: array for name in BY_COLUMN if len(array := getattr(self.memory, name))}
            self.memory = self.memory._replace(**{name: grown(array, width) for name, array in arrays.items()})
        return self.memory

    def _cut(self, width: int) -> GradientMemory:
        w = self._fitting(width)
        return w._replace(**{name: getattr(w, name)[:width] for name in BY_COLUMN})

    def _problem(self) -> Problem:
        usual, l2 = self.usual, float(self.spec.l2 or 0)
        stride = 1 / (usual.weight * usual.bias_rate)
        return Problem(self.loss, l2, self.prior, usual.bias_rate, usual.size / 1024, stride)

    def _urn(self, sizes: Floats) -> Urn:
        """Draw steep rows more often, so that the mean curvature sets the step, and not the largest."""
        if self.probabilistic:  # the log loss curves no more than it slopes
            rows = slice(*self.span)
            bends = np.abs(self.slopes[rows]).max(axis=1) / np.maximum(self.store.weights[rows], 1 / HUGE)
            bends = np.minimum(bends, 0.25)
            sizes = sizes * (bends + bends.mean())
        copies = 1 + (sizes / (sizes.mean() or 1)).astype(np.int64)
        return Urn(np.repeat(np.arange(self.count), copies), copies / copies.mean())

    def _cover(self) -> None:
        counts = self.memory.counts
        counts[COVERED], counts[WAITED], self.penalty = counts[USED], 0, None

    def _penalty(self) -> PenaltyArrays | None:
        if self.field_penalty and self.penalty is None:
            kinds, strength = self.kinds[: self.memory.counts[COVERED]], DEFAULT_STRENGTH * self.usual.bias_rate**0.5
            self.penalty = self.field_penalty.arrays(kinds, self.fields, self.outputs, strength)
        return self.penalty
