"""`kernel_sgd`: the baseline. Every example becomes a support vector, until the budget drops the oldest."""

import numpy as np

from passonce.learners.svm import KernelMachine, Solver
from passonce_kernels.arrays import Floats
from passonce_kernels.svm import sgd
from passonce_kernels.svm.machine import Lesson


class KernelSgdSolver(Solver):
    fewest_for_own_outputs = 1

    def run(self, lesson: Lesson, first: int) -> int:
        return sgd.learn(self.machine, lesson, first)


class KernelSgd(KernelMachine):
    solver_type = KernelSgdSolver
    probabilistic = True

    def values(self, scores: Floats) -> Floats:
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)
