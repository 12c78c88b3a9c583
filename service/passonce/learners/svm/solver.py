"""A kernel expansion, f(x) = scale·Σ weightₛ K(x, xₛ) + bias, that grows as one of the algorithms learns it."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from passonce.learners.svm import storage
from passonce.learners.svm.spec import KernelSpec
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import Floats, Singles
from passonce_kernels.compiler.simd import LANES
from passonce_kernels.svm import machine as compiled
from passonce_kernels.svm.machine import BUDGET, OUTPUT, Lesson, Machine, Vectors
from passonce_kernels.svm.points import Points, Records

BLOCK = 64  # vectors predicted together
PROBES = 64  # stored points at which the slopes are measured
SOUND = (-1e100, 1e100)  # stored numbers; sums of their products with kernel values are still finite


class Solver(ABC):
    """Learns vectors that are scaled already. Tables have a row for each output and a column for each slot."""

    scale: ClassVar[float] = 1.0  # which puts the margin at f = ±1
    fewest_for_own_outputs: ClassVar[int] = 3  # classes; fewer share one output, positive for class 1

    def __init__(self, spec: KernelSpec, classes: int, byte_gamma: float | None = None) -> None:
        """With `byte_gamma`, the vectors are signed bytes, and it is their γ."""
        self.spec, self.classes, self.byte_gamma = spec, classes, byte_gamma
        points = storage.no_points(spec, byte_gamma)
        outputs = np.zeros(classes if classes >= self.fewest_for_own_outputs else 1, OUTPUT)
        outputs["scale"] = self.scale
        cache, weights = storage.empty_cache(spec, points.slots.size), np.zeros((outputs.size, points.slots.size))
        self.machine = Machine(points, cache, weights, outputs, np.array([(spec.points, 0)], BUDGET), np.zeros(classes))

    @abstractmethod
    def run(self, lesson: Lesson, first: int) -> int:
        """Learn the rows from `first` on, and return where the room ran out."""

    def fit_tables(self) -> None:
        """Give the algorithm's own tables the shape that the weights now have."""
        return

    @property
    def slots(self) -> Records:
        """Up to the last one in use."""
        return self.machine.points.slots[: self.machine.points.counts[0]["top"]]

    def learn(
        self, vectors: Vectors, labels: Floats, weights: Floats, cost: float, width: int, again: bool = False
    ) -> Floats:
        """Learn with C = cost·weight, and return the scores by class that each vector had just before."""
        costs = (np.minimum(weights, 1e150) * cost).clip(*storage.COSTS)
        guesses = np.empty((labels.size, self.machine.outputs.size))
        lesson, done = Lesson(vectors, labels, costs, guesses, again), 0
        if (points := self.machine.points).scratch.size < width:
            self.machine = self.machine._replace(points=points._replace(scratch=grown(points.scratch, width)))
        while (done := self.run(lesson, done)) < labels.size:
            self._make_room(int(vectors.indptr[done + 1] - vectors.indptr[done]), width)
        return self._by_class(guesses)

    def scores(self, vectors: Vectors) -> Floats:
        return self._by_class(self._outputs(self.machine.points, vectors, BLOCK, 1)[0])

    def add_class(self) -> None:
        self.classes += 1
        points, cache, weights, outputs, budget, misfits = self.machine
        if self.classes >= self.fewest_for_own_outputs:
            if outputs.size < self.classes - 1:  # the shared output splits into its opposite and itself
                weights, outputs = np.vstack([0.0 - weights, weights]), np.tile(outputs, 2)
                outputs[0]["bias"] *= -1
            weights = resized(weights, (self.classes, points.slots.size))
            outputs = np.append(outputs, np.array([(self.scale, 0.0, 0.0)], OUTPUT))
        self.machine = Machine(points, cache, weights, outputs, budget, np.append(misfits, 0.0))
        self.fit_tables()

    def slopes(self, width: int) -> Floats:
        """(width, outputs): the gradient of each output, averaged over some of the stored points."""
        points, outputs = self.machine.points, self.machine.outputs
        weights = self.machine.weights[:, : self.slots.size] * outputs["scale"][:, None]
        used = np.flatnonzero(self.slots["born"])
        probes = used[:: used.size // PROBES + 1]
        sums = np.zeros((width, outputs.size))
        if points.degree != 1 and probes.size:
            # ∇K(z, x) is 2·K(z, x)·(x - z) for rbf, and d·(1 + z·x)^(d-1)·x for poly.
            lower = points._replace(degree=max(points.degree - 1, 0))
            values, rows = self._outputs(lower, storage.vectors_at(points, probes), probes.size, probes.size)
            weights *= (points.degree or 2) * rows[:, : self.slots.size].mean(axis=0, dtype=np.float64)
            if points.degree == 0:
                weights[:, probes] -= 2 * (values - outputs["bias"]).T / probes.size
        compiled.add_points(points, weights, sums)
        return sums

    def size(self) -> dict[str, int]:
        supporting = self.machine.weights[:, : self.slots.size].any(axis=0)
        return {"support_vectors": int(supporting.sum()), "points": int(np.count_nonzero(self.slots["born"]))}

    def state(self) -> State:
        points, _, weights, outputs, budget, misfits = self.machine
        return {
            "points": storage.points_state(points),
            "weights": self.saved_table(weights),
            "scales": outputs["scale"].copy(),
            "biases": outputs["bias"].copy(),
            "evicted": budget[0]["evicted"],
            "misfits": misfits,
        }

    def restore(self, stored: Stored, width: int) -> None:
        points = storage.restored_points(self.spec, self.byte_gamma, stored.part("points"), width, self.classes)
        self.machine = self.machine._replace(
            points=points,
            cache=storage.empty_cache(self.spec, points.slots.size),
            misfits=stored.array("misfits", np.float64, self.classes, within=(0, 2)),
        )
        self.machine = self.machine._replace(weights=self.restored_table(stored, "weights"))
        outputs = self.machine.outputs
        outputs["scale"] = stored.array("scales", np.float64, outputs.size, within=SOUND)
        outputs["bias"] = stored.array("biases", np.float64, outputs.size, within=(-1e200, 1e200))
        self.machine.budget[0]["evicted"] = stored.count("evicted")
        self.fit_tables()

    def saved_table(self, table: Floats) -> Floats:
        """Without what the free slots happen to hold."""
        return np.where(self.slots["born"] > 0, table[:, : self.slots.size], 0.0)

    def restored_table(self, stored: Stored, name: str) -> Floats:
        table = stored.array(name, np.float64, self.machine.outputs.size, self.slots.size, within=SOUND)
        stored.require(not table[:, self.slots["born"] == 0].any(), name)
        return resized(table, (len(table), self.machine.points.slots.size))

    def _make_room(self, length: int, width: int) -> None:
        """Pack the points anew, with room for one more of this length. The cache survives unless the slots are full."""
        points, cache = self.machine.points, self.machine.cache
        slots, counts = points.slots, points.counts[0]
        if counts["stored"] == slots.size:
            slots = storage.padded(slots, storage.slots_for(self.spec, slots.size + 1))
            cache = storage.empty_cache(self.spec, slots.size)
        points = storage.laid_out(
            self.spec, self.byte_gamma, slots, points.columns, points.values, counts["clock"], width, length
        )
        weights = resized(self.machine.weights, (self.machine.outputs.size, slots.size))
        self.machine = self.machine._replace(points=points, cache=cache, weights=weights)
        self.fit_tables()

    def _outputs(self, points: Points, vectors: Vectors, block: int, kept: int) -> tuple[Floats, Singles]:
        """Each vector's outputs; and the kernel rows of the last block, if that many are `kept`."""
        guesses = np.empty((vectors.indptr.size - 1, self.machine.outputs.size))
        rows, norms = np.empty((kept, points.slots.size), np.float32), np.empty(block, np.float32)
        sums = np.empty((block, guesses.shape[1], LANES))
        compiled.predict(points, self.machine.weights, self.machine.outputs, vectors, rows, norms, sums, guesses)
        return guesses, rows

    def _by_class(self, guesses: Floats) -> Floats:
        if self.classes >= self.fewest_for_own_outputs:
            return guesses
        return guesses * (-1.0, 1.0)[: self.classes] + 0.0  # + 0.0 leaves no negative zeros


def resized(table: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """The table itself if it has this shape, or else a copy padded with zeros."""
    if table.shape == shape:
        return table
    larger = np.zeros(shape, table.dtype)
    larger[: table.shape[0], : table.shape[1]] = table
    return larger
