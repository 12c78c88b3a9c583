"""`larank`: one SVM for all the classes, which keeps fewer points than setting each against the rest."""

import numpy as np

from passonce.learners.svm import KernelMachine, Solver
from passonce.learners.svm.solver import resized
from passonce.learners.svm.spec import KernelSpec
from passonce.state import State, Stored
from passonce_kernels.svm import larank
from passonce_kernels.svm.machine import Lesson


class LaRankSolver(Solver):
    scale = 2.0  # the right class leads by 1 at the margin
    fewest_for_own_outputs = 1

    def __init__(self, spec: KernelSpec, classes: int) -> None:
        super().__init__(spec, classes)
        self.gradients = np.zeros_like(self.machine.weights)

    def run(self, lesson: Lesson, first: int) -> int:
        return larank.learn(self.machine, self.gradients, lesson, first)

    def fit_tables(self) -> None:
        self.gradients = resized(self.gradients, self.machine.weights.shape)

    def state(self) -> State:
        return super().state() | {"gradients": self.saved_table(self.gradients)}

    def restore(self, stored: Stored, width: int) -> None:
        super().restore(stored, width)
        self.gradients = self.restored_table(stored, "gradients")


class LaRank(KernelMachine):
    solver_type = LaRankSolver
