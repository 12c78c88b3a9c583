"""Exact codes for min ½‖x − aD‖² + l1·‖a‖₁ + l2/2·‖a‖², by an active-set method (feature-sign search).

The atom that most violates optimality joins the set. With the signs held, the best code on the set solves a linear
system. The code moves towards it, and an atom leaves if it reaches 0 on the way. Each step lowers the objective, so
ties and nearly equal atoms do no harm, and the work grows with the atoms used, however correlated they are.
"""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.dictionary.products import add_product, clear, copy

RIDGE = 1e-10  # keeps the system solvable when an atom depends on those in the set
TOLERANCE = 1e-9  # of optimality, as a share of the largest correlation
ATOM_BITS = 12  # hold an atom's number
ATOM_MASK = 2**ATOM_BITS - 1
SIZE_MASK = 2**63 - 1 - ATOM_MASK


class ActiveSet(NamedTuple):
    """Scratch, with a row for each atom in the set."""

    atoms: Ints
    signs: Floats
    code: Floats
    goal: Floats
    gram: Floats  # the atom's products with all atoms, over the entries that the signal has
    factor: Floats  # the lower Cholesky factor of the products within the set


@kernel
def encode(
    signals: Floats,
    columns: Floats,
    gram: Floats,
    l1: float,
    l2: float,
    active: ActiveSet,
    codes: Floats,
    costs: Floats,
) -> None:
    """Write each signal's code and that code's penalty. `columns` is Dᵀ, `gram` is DDᵀ, and NaN is a gap."""
    size, count = columns.shape
    known, gaps, correlations, pulls = np.empty(size), np.empty(size, np.int64), np.empty(count), np.empty(count)
    for row in range(len(signals)):
        missing = 0
        for j in range(size):
            known[j] = signals[row, j]
            if np.isnan(known[j]):
                known[j], gaps[missing] = 0.0, j
                missing += 1
        clear(correlations)
        add_product(correlations, 1.0, known, columns)
        used = _solve(correlations, pulls, columns, gram, gaps[:missing], l1, max(l2, RIDGE), active)
        clear(codes[row])
        costs[row] = 0.0
        for n in range(used):
            codes[row, active.atoms[n]] = active.code[n]
            costs[row] += abs(active.code[n]) * (l1 + 0.5 * l2 * abs(active.code[n]))


@step
def _solve(
    correlations: Floats,
    pulls: Floats,
    columns: Floats,
    gram: Floats,
    gaps: Ints,
    l1: float,
    l2: float,
    active: ActiveSet,
) -> int:
    """Leave the code in `active`, and return the number of atoms that it uses."""
    used, slack = 0, 0.0
    for turn in range(8 * pulls.size):
        copy(correlations, pulls)
        add_product(pulls, -1.0, active.code[:used], active.gram)
        for n in range(used):
            pulls[active.atoms[n]] = 0.0
        atom = _strongest(pulls.view(np.int64))
        if turn == 0:
            slack = TOLERANCE * abs(pulls[atom])
        if used == pulls.size or not abs(pulls[atom]) > l1 + slack:
            break
        active.atoms[used], active.signs[used], active.code[used] = atom, np.sign(pulls[atom]), 0.0
        copy(gram[atom], active.gram[used])
        for gap in gaps:
            add_product(active.gram[used], -1.0, columns[gap, atom : atom + 1], columns[gap : gap + 1])
        _extend_factor(active, used, l2)
        used += 1
        while used:
            _aim(active, used, correlations, l1)
            leaving = _advance(active, used)
            if leaving < 0:
                break
            _drop(active, used, leaving)
            used -= 1
    return used


@step
def _strongest(bits: Ints) -> int:
    """Where a float is largest in size. Whole numbers sort as floats do, and their maximum compiles to vector code."""
    best = 0
    for j in range(bits.size):
        best = max(best, bits[j] & SIZE_MASK | j)
    return best & ATOM_MASK


@step
def _extend_factor(active: ActiveSet, last: int, l2: float) -> None:
    factor, pivot = active.factor, active.gram[last, active.atoms[last]] + l2
    for n in range(last):
        entry = active.gram[last, active.atoms[n]]
        for m in range(n):
            entry -= factor[n, m] * factor[last, m]
        factor[last, n] = entry / factor[n, n]
        pivot -= factor[last, n] ** 2
    factor[last, last] = np.sqrt(max(pivot, l2))


@step
def _aim(active: ActiveSet, used: int, correlations: Floats, l1: float) -> None:
    """Solve LLᵀ·goal = correlations − l1·signs."""
    factor, goal = active.factor, active.goal
    for n in range(used):
        entry = correlations[active.atoms[n]] - l1 * active.signs[n]
        for m in range(n):
            entry -= factor[n, m] * goal[m]
        goal[n] = entry / factor[n, n]
    for back in range(used):
        n = used - 1 - back
        entry = goal[n] = goal[n] / factor[n, n]
        for m in range(n):
            goal[m] -= factor[n, m] * entry


@step
def _advance(active: ActiveSet, used: int) -> int:
    """Move the code towards the goal until an entry reaches 0. Returns that entry, or -1 at the goal."""
    code, goal = active.code, active.goal
    leaving, share = -1, 1.0
    for n in range(used):
        if goal[n] * active.signs[n] < 0 and code[n] / (code[n] - goal[n]) <= share:
            leaving, share = n, code[n] / (code[n] - goal[n])
    for n in range(used):
        code[n] = (1 - share) * code[n] + share * goal[n]
    return leaving


@step
def _drop(active: ActiveSet, used: int, leaving: int) -> None:
    """Close the gap, and make the factor triangular again with Givens rotations."""
    factor = active.factor
    for n in range(leaving, used - 1):
        active.atoms[n], active.signs[n], active.code[n] = active.atoms[n + 1], active.signs[n + 1], active.code[n + 1]
        copy(active.gram[n + 1], active.gram[n])
        copy(factor[n + 1], factor[n, : n + 2])
    for n in range(leaving, used - 1):
        radius = np.sqrt(factor[n, n] ** 2 + factor[n, n + 1] ** 2)
        cos, sin = factor[n, n] / radius, factor[n, n + 1] / radius
        for m in range(n, used - 1):
            left, right = factor[m, n], factor[m, n + 1]
            factor[m, n], factor[m, n + 1] = cos * left + sin * right, cos * right - sin * left
