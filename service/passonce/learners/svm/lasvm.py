"""`lasvm`: the soft-margin SVM, solved as the examples come. Each class is set against the rest."""

import numpy as np

from passonce.learners.svm import KernelMachine, Solver
from passonce.learners.svm.solver import resized
from passonce.learners.svm.spec import KernelSpec
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.svm import lasvm
from passonce_kernels.svm.lasvm import Dual, Gaps
from passonce_kernels.svm.machine import Lesson


class LaSvmSolver(Solver):
    gaps = Gaps()

    def __init__(self, spec: KernelSpec, classes: int, byte_gamma: float | None = None) -> None:
        super().__init__(spec, classes, byte_gamma)
        weights = self.machine.weights
        self._set_dual(np.zeros_like(weights), np.full((len(weights), 2), -1))

    def run(self, lesson: Lesson, first: int) -> int:
        return lasvm.learn(self.machine, self.dual, lesson, first, self.gaps)

    def fit_tables(self) -> None:
        gradients, ends = self.dual.gradients, self.dual.ends
        outputs, slots = self.machine.weights.shape
        if len(gradients) == 1 < outputs:  # the first class's output is the opposite of the second's
            gradients, ends = np.vstack([-gradients, gradients]), np.vstack([ends[:, ::-1], ends])
        if len(gradients) < outputs:  # every point is outside the new class, with α = 0
            used = np.flatnonzero(self.slots["born"])
            gradients = np.vstack([gradients, np.full(slots, -1.0)])
            ends = np.vstack([ends, [-1, used[0] if used.size else -1]])
            self.machine.outputs[-1]["bias"] = -1
        self._set_dual(resized(gradients, (outputs, slots)), ends)

    def state(self) -> State:
        return super().state() | {"gradients": self.saved_table(self.dual.gradients), "ends": self.dual.ends}

    def restore(self, stored: Stored, width: int) -> None:
        super().restore(stored, width)
        ends = stored.array("ends", np.int64, self.machine.outputs.size, 2, within=(-1, self.slots.size))
        stored.require(self.slots["born"][ends[ends >= 0]].all(), "ends")
        self._set_dual(self.restored_table(stored, "gradients"), ends)

    def _set_dual(self, gradients: Floats, ends: Ints) -> None:
        alphas, slots = self.machine.weights, self.machine.points.slots
        positives = np.arange(len(alphas)) if len(alphas) > 1 else np.ones(1)
        limits = np.where(slots["label"] == positives[:, None], 1, -1) * slots["cost"] * (slots["born"] > 0)
        self.dual = Dual(gradients, alphas < np.maximum(limits, 0), alphas > np.minimum(limits, 0), ends)


class LaSvm(KernelMachine):
    solver_type = LaSvmSolver
