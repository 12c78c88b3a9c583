"""A kernel machine as an estimator: it scales rows, tunes itself on the first ones, and asks for labels."""

from typing import Any, ClassVar

import numpy as np

from passonce import limits
from passonce.data.warmup import Examples
from passonce.errors import BadInput
from passonce.learners.base.protocol import Estimator, Guess
from passonce.learners.svm import scaling
from passonce.learners.svm.solver import Solver
from passonce.learners.svm.spec import KernelSpec
from passonce.learners.svm.tuning import Tuner
from passonce.spec import Task
from passonce.state import State, Stored
from passonce_kernels.arrays import Flags, Floats, Rows

ASKS_WITHIN = 0.75  # of the margin. Asking in all of it takes about 40% more labels, and gains little.


def worth_asking(scores: Floats) -> Flags:
    if scores.shape[1] == 1:
        return np.ones(len(scores), np.bool_)
    runner_up, best = np.partition(scores, -2, axis=1)[:, -2:].T
    return (best - runner_up) / 2 < ASKS_WITHIN


def no_export(spec: KernelSpec) -> BadInput:
    why = "it predicts by comparing a row with its support vectors, which are examples"
    return BadInput(f"a {spec.learner} model cannot be exported: {why}. Use the learner auto, or share it whole")


class KernelMachine(Estimator):
    spec_type = KernelSpec
    probabilistic = False
    asks = True
    solver_type: ClassVar[type[Solver]]

    def __init__(self, spec: Any, task: Task) -> None:
        super().__init__(spec, task)
        self.solver, self.tuner = self.solver_type(spec, 1), Tuner(spec, self.solver_type)
        self.scales, self.cost = scaling.as_sent(), 1.0  # the first example replaces them

    @classmethod
    def code_value(cls, spec: Any) -> float:
        """At 1, the category would drown the number in a distance."""
        return 0.25 if spec.gamma is None else 0.0

    @classmethod
    def sees_unknown_fields(cls, spec: Any) -> bool:
        return spec.gamma is not None

    @classmethod
    def tasks(cls, spec: Any) -> tuple[Task, ...]:
        if spec.degree and spec.kernel != "poly":
            raise BadInput(f'the {spec.kernel} kernel has no degree: leave it out, or add "kernel": "poly"')
        return ("classification",)

    @classmethod
    def most_classes(cls, spec: Any) -> int:
        return min(limits.CLASSES, limits.WEIGHTS // spec.points)

    def add_class(self) -> None:
        self.classes += 1
        self.solver.add_class()

    def learn(self, rows: Rows, y: Floats, weights: Floats) -> Guess:
        scores, self.tuner.classes = [], self.classes
        for run, sample in self.tuner.split(Examples(rows, y, weights)):
            scores.append(self._update(run, again=False))
            if sample and (restart := self.tuner.advance(sample)):
                self.scales, self.cost, self.solver, _ = restart
        return Guess(self.values(np.concatenate(scores)))

    def relearn(self, rows: Rows, y: Floats, weights: Floats) -> Guess:
        self.tuner.stop()  # repeated examples would reward a kernel that only remembers
        return Guess(self.values(self._update(Examples(rows, y, weights), again=True)))

    def predict(self, rows: Rows) -> Guess:
        self.scales = scaling.widened(self.scales, rows.kinds.size)
        scores = np.empty((rows.indptr.size - 1, self.classes))
        for at, block in scaling.blocks(self.scales, rows):
            scores[at] = self.solver.scores(scaling.vectors_of(self.scales, block, learning=False))
        return Guess(self.values(scores), ask=worth_asking(scores) | bool(self.tuner.kept))

    def values(self, scores: Floats) -> Floats:
        """What users get for the solver's scores."""
        return scores

    def coefficients(self, width: int) -> Floats:
        slopes = self.solver.slopes(width) * self.scales.gain
        return (slopes[:, 1:] - slopes[:, :1]) / 2 if slopes.shape[1] == 2 else slopes

    def standard_units(self, width: int) -> tuple[Floats, Floats]:
        scales = scaling.widened(self.scales, width)
        return scales.centres[:width], scales.spreads[:width]

    def size(self) -> dict[str, int]:
        size = self.solver.size()
        return size | {"kept_examples": max(size["points"], self.tuner.held)}

    def forget_examples(self) -> None:
        raise no_export(self.spec)

    def state(self, width: int) -> State:
        constants = {"scales": scaling.scales_state(self.scales, width), "cost": self.cost}
        return constants | {"solver": self.solver.state(), "tuner": self.tuner.state()}

    def restore(self, stored: Stored, width: int) -> None:
        self.scales = scaling.restored_scales(stored.part("scales"), width, standard=self.spec.gamma is None)
        self.cost = stored.value("cost", float)
        stored.require(0 < self.cost < 1e150, "cost")
        self.solver = self.solver_type(self.spec, self.classes)
        self.solver.restore(stored.part("solver"), width)
        self.tuner.restore(stored.part("tuner"), width, self.classes)

    def _update(self, examples: Examples, again: bool) -> Floats:
        rows, y, weights = examples
        self.scales = scaling.widened(self.scales, rows.kinds.size)
        scores = np.empty((y.size, self.classes))
        for at, block in scaling.blocks(self.scales, rows):
            vectors = scaling.vectors_of(self.scales, block, learning=True)
            scores[at] = self.solver.learn(vectors, y[at], weights[at], self.cost, rows.kinds.size, again)
        return scores
