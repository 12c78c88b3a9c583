"""Atoms that are convex patches of a grid: structured sparse PCA (Jenatton, Obozinski and Bach, 2010), on a stream.

As in that paper, an atom's zeros are a union of half-planes, cut along rows, columns and diagonals, so what is left is
a convex octagon. The paper's penalty on those half-planes becomes a budget of cells here: a stream allows no search
for a penalty's strength, and the strength that suits one atom shrinks another to a single cell.

With the codes and the other atoms held, the error grows with the distance to the best unconstrained atom. So the best
patch is the one that holds most of that atom's energy.
"""

import numpy as np

from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.dictionary.atoms import TINY, Sums, aim
from passonce_kernels.dictionary.products import copy, length

# An octagon is the cells with DOWN[side]·row + ACROSS[side]·column ≥ bounds[side] on all eight sides.
DOWN = (1, -1, 0, 0, 1, -1, 1, -1)
ACROSS = (0, 0, 1, -1, 1, -1, -1, 1)
TOP, BOTTOM, LEFT, RIGHT = range(4)


@kernel
def sweep(sums: Sums, atoms: Floats, width: int, area: int) -> None:
    """One pass of block coordinate descent over atoms of length 1 and at most `area` cells."""
    best, moved = np.empty(atoms.shape[1]), np.empty(atoms.shape[1])
    for k in range(len(atoms)):
        aim(sums, atoms, k, best)
        copy(best, moved)
        crop(moved, width, area)
        for j in range(best.size):
            best[j] *= atoms[k, j] != 0
        chosen = moved if length(moved) > length(best) else best  # the search is greedy, so the old patch may win
        norm = length(chosen)
        if norm > TINY:
            for j in range(best.size):
                atoms[k, j] = chosen[j] / norm


@kernel
def crop(atom: Floats, width: int, area: int) -> None:
    """Zero all but an octagon of at most `area` cells: the best window of twice that, less its faintest edges."""
    height, norm = atom.size // width, max(length(atom), TINY)
    energy, bounds = np.empty((height, width)), np.empty(8, np.int64)
    for j in range(atom.size):
        energy[j // width, j % width] = (atom[j] / norm) ** 2
    cells = _best_window(energy, 2 * area, np.zeros((height + 1, width + 1)), bounds)
    while cells > area:
        faintest, least, lost = 0, np.inf, 0
        for side in range(8):
            total, count = _edge(energy, bounds, side)
            while not count:
                bounds[side] += 1
                total, count = _edge(energy, bounds, side)
            if count < cells and total / count < least:
                faintest, least, lost = side, total / count, count
        if not lost:  # only sums that overflowed have no faintest edge
            break
        bounds[faintest] += 1
        cells -= lost
    for j in range(atom.size):
        if not _inside(bounds, j // width, j % width):
            atom[j] = 0.0


@step
def _best_window(energy: Floats, area: int, corner: Floats, bounds: Ints) -> int:
    """Bound the squarest window of about this area that holds most energy, and count its cells."""
    height, width = energy.shape
    wide = min(max(int(np.ceil(np.sqrt(area))), -(-area // height)), width)
    tall = min(-(-area // wide), height)
    top, left, most = 0, 0, -1.0
    for r in range(1, height + 1):
        for c in range(1, width + 1):  # corner[r, c] is the energy above row r and left of column c
            corner[r, c] = energy[r - 1, c - 1] + corner[r - 1, c] + corner[r, c - 1] - corner[r - 1, c - 1]
            if r >= tall and c >= wide:
                held = corner[r, c] - corner[r - tall, c] - corner[r, c - wide] + corner[r - tall, c - wide]
                if held > most:
                    top, left, most = r - tall, c - wide, held
    for side in range(8):
        down, across = DOWN[side], ACROSS[side]
        bounds[side] = down * (top + (tall - 1) * (down < 0)) + across * (left + (wide - 1) * (across < 0))
    return tall * wide


@step
def _edge(energy: Floats, bounds: Ints, side: int) -> tuple[float, int]:
    """The energy and the number of the octagon's cells that lie on one side."""
    down, across, total, count = DOWN[side], ACROSS[side], 0.0, 0
    first, last = (bounds[TOP], -bounds[BOTTOM]) if across else (bounds[LEFT], -bounds[RIGHT])
    for along in range(first, last + 1):
        r, c = (along, across * (bounds[side] - down * along)) if across else (down * bounds[side], along)
        if _inside(bounds, r, c):
            total, count = total + energy[r, c], count + 1
    return total, count


@step
def _inside(bounds: Ints, row: int, column: int) -> bool:
    inside = True
    for side in range(8):
        inside &= DOWN[side] * row + ACROSS[side] * column >= bounds[side]
    return inside
