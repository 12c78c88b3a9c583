"""`huller`: two classes, parted halfway between the nearest points of their convex hulls."""

from typing import Any

import numpy as np

from passonce.learners.svm import KernelMachine, Solver
from passonce.learners.svm.solver import SOUND
from passonce.learners.svm.spec import KernelSpec
from passonce.state import State, Stored
from passonce_kernels.svm import huller
from passonce_kernels.svm.huller import Hulls
from passonce_kernels.svm.machine import Lesson


class HullerSolver(Solver):
    def __init__(self, spec: KernelSpec, classes: int) -> None:
        super().__init__(spec, classes)
        self.hulls = Hulls(np.zeros(3), np.zeros(3), np.zeros(1, np.int64))

    def run(self, lesson: Lesson, first: int) -> int:
        return huller.learn(self.machine, self.hulls, lesson, first)

    def state(self) -> State:
        return super().state() | self.hulls._asdict()

    def restore(self, stored: Stored, width: int) -> None:
        super().restore(stored, width)
        labels = self.slots["label"]
        alphas = self.machine.weights[0, : labels.size] * (2 * labels - 1)
        stored.require((alphas >= 0).all() and (np.bincount(labels, alphas) < 1.01).all(), "weights")
        products, recount = (stored.array(name, np.float64, 3, within=SOUND) for name in ("products", "recount"))
        self.hulls = Hulls(products, recount, stored.array("counted", np.int64, 1, within=(0, self.spec.points + 2)))


class Huller(KernelMachine):
    solver_type = HullerSolver
    class_limit_advice = "for more classes, use the learner lasvm or larank"

    @classmethod
    def most_classes(cls, spec: Any) -> int:
        return 2
