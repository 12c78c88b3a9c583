"""The low-rank part of the Hessian: the strongest directions of the first examples' numbers."""

import numpy as np

from passonce.state import State, Stored
from passonce_kernels.arrays import Floats
from passonce_kernels.auto.filter.design import BLOCK_ENTRY, DIRECTIONS, TAIL_ENTRY, Design
from passonce_kernels.auto.filter.projection import project

SWEEPS = 4
FIRST_POSITION = 1  # the directions come right after the bias


class Projection:
    def __init__(self, basis: Floats) -> None:
        self.basis, self.transposed = basis, np.ascontiguousarray(basis.T)
        self.scratch = np.zeros(sum(basis.shape))

    @property
    def slots(self) -> slice:
        """Those of the numbers that are projected."""
        return slice(DIRECTIONS + len(self.basis), DIRECTIONS + sum(self.basis.shape))

    def apply(self, given: Design) -> Design:
        (rank, width), count, last = self.basis.shape, given.examples.size, given.examples[-1]
        block = np.empty(int(last["block_stop"]) + count * rank, BLOCK_ENTRY)
        tail = np.empty(int(last["tail_stop"]) + count * width, TAIL_ENTRY)
        design = given._replace(examples=given.examples.copy(), block=block, tail=tail)
        project(self.basis, self.transposed, FIRST_POSITION, given, design, self.scratch)
        return design

    def fold(self, weights: Floats) -> None:
        """Add to the weights of the residual, by slot, those of the directions: w = U'a + (I - U'U) b."""
        along, residual = weights[DIRECTIONS:][: len(self.basis)], weights[self.slots]
        residual += np.einsum("rj,rc->jc", self.basis, along - np.einsum("rj,jc->rc", self.basis, residual))

    def state(self) -> State:
        return {"basis": self.basis}

    @classmethod
    def restored(cls, stored: Stored, positions: int, slots: int) -> "Projection":
        basis = stored.array("basis", np.float64, None, None, within=(-2, 2))
        stored.require(FIRST_POSITION + len(basis) <= positions and DIRECTIONS + sum(basis.shape) <= slots, "basis")
        return cls(basis)


def strong_directions(z: Floats, rank: int) -> Floats:
    """Orthonormal rows that span about the top right singular vectors of z, by subspace iteration.

    `einsum` is used because the bits that BLAS and LAPACK give depend on their number of threads.
    """
    basis = z[np.linspace(0, len(z) - 1, rank).astype(int)]
    for _ in range(SWEEPS):
        basis = _orthonormal(np.einsum("ri,ij->rj", np.einsum("rj,ij->ri", basis, z), z))
    return basis


def _orthonormal(rows: Floats) -> Floats:
    """Gram and Schmidt's method, applied twice. A row that adds no direction becomes zero."""
    for r, row in enumerate(rows):
        before = np.sqrt((row * row).sum())
        for _ in range(2):
            row -= np.einsum("r,rj->j", np.einsum("rj,j->r", rows[:r], row), rows[:r])
        length = np.sqrt((row * row).sum())
        row *= 1 / length if length > 1e-10 * before else 0.0
    return rows
