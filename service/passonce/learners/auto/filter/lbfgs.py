"""Online L-BFGS as a runner: its weights, its unfinished batch and its last few pairs of steps and gradient changes."""

from collections.abc import Sequence

import numpy as np

from passonce.learners.auto.filter.runner import Fork, Runner, Shape
from passonce.learners.base.member import Call
from passonce.learners.base.structured import enlarged, widened
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats, Ints, Singles
from passonce_kernels.auto.filter.design import UNKNOWN, Design
from passonce_kernels.auto.filter.lbfgs import FIRST_RATE, MASS, PAIRS, WEIGHTS, Memory, run_lbfgs
from passonce_kernels.auto.filter.margins import LARGEST
from passonce_kernels.structured import Records


class Lbfgs(Runner):
    def __init__(self, prior: float, regression: bool, shape: Shape, pairs: int) -> None:
        super().__init__(prior, regression)
        self.vectors = np.zeros((PAIRS + 2 * pairs, shape.slots, shape.outputs))
        self.scalars, self.pair_scratch = np.array([FIRST_RATE, 0.0]), np.zeros((2, pairs))

    def run(self, design: Design, labels: Records, margins: Floats, beliefs: Records, slots: int, call: Call) -> None:
        self._vectors(slots)
        flat, scratch = self.vectors.reshape(len(self.vectors), -1), np.empty((3, margins.shape[1]))
        memory = Memory(flat, self.scalars, self.noise, self.prior, scratch, self.pair_scratch)
        call(run_lbfgs, memory, design, labels, margins, beliefs, slots, self.regression)

    def rescale(self, slot: int, position: int, factor: float) -> float:
        """The pairs no longer hold, so they are forgotten."""
        self._vectors(slot + 1)[WEIGHTS, slot] *= factor
        self._forget()
        return factor

    def reset(self, slot: int, position: int) -> None:
        self.rescale(slot, position, 0.0)

    def repeat_prior(self, totals: Floats) -> None:
        """Its steps shrink by themselves, too fast to overfit."""

    def add_output(self, totals: Floats) -> None:
        if self.vectors.shape[2] == 1:
            self.vectors = self.vectors * [-0.5, 0.5] + 0.0
        self.vectors = widened(self.vectors, 2, 1)
        self._forget()

    def weights(self, block_slots: Ints, totals: Floats) -> Floats:
        return self._vectors(totals.size)[WEIGHTS].copy()

    def copy(self, block_slots: Ints, words: Floats, slots: int) -> Singles:
        return self._vectors(slots)[WEIGHTS].clip(-LARGEST, LARGEST).astype(np.float32)

    def merge(self, forks: Sequence[Fork], totals: Floats) -> None:
        """The mean of the forks' weights, by their examples."""
        weights, examples = self._vectors(totals.size)[WEIGHTS], sum(fork.examples for fork in forks)
        seed = weights.copy()
        for fork in forks:
            kept = fork.slots != UNKNOWN
            at = np.ix_(fork.slots[kept], fork.outputs)
            weights[at] += (fork.runner._vectors(kept.size)[WEIGHTS, kept] - seed[at]) * (fork.examples / examples)
        self._forget()

    def state(self, slots: int) -> State:
        return {"vectors": self._vectors(slots), "scalars": self.scalars, "noise": self.noise}

    def restore(self, stored: Stored, shape: Shape) -> None:
        self.noise = stored.array("noise", np.float64, 1, within=(1e-300, np.inf))
        self.vectors = stored.array("vectors", np.float64, len(self.vectors), shape.slots, shape.outputs)
        self.scalars = stored.array("scalars", np.float64, 2, within=(0, np.inf))

    def _forget(self) -> None:
        self.vectors[WEIGHTS + 1 :] = self.scalars[MASS] = 0.0

    def _vectors(self, slots: int) -> Floats:
        """A view of the first slots, for which room is made."""
        self.vectors = enlarged(self.vectors, 0, slots)
        return self.vectors[:, :slots]
