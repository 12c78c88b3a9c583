"""Learning atoms from coded signals (Mairal, Bach, Ponce and Sapiro, 2010).

With the codes held, the squared error of all signals so far depends on the atoms only through Σ aᵀa and Σ aᵀx.
"""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.dictionary.products import add_product, copy, length

ENERGY, SIGNALS = range(2)
TINY = 1e-290  # too small to divide by
LOUDEST = 100.0  # no signal counts for more than this many of average energy


class Sums(NamedTuple):
    """All but `spares` fade together."""

    codes: Floats  # Σ weight·aᵀa
    signals: Floats  # Σ weight·aᵀx
    uses: Floats  # how many signals used each atom
    totals: Floats  # Σ ‖x‖², and the number of signals
    spares: Floats  # a ring of the latest √weight·x, from which new atoms are made


@kernel
def add(sums: Sums, seen: int, signals: Floats, codes: Floats, weights: Floats) -> None:
    """Take in signals that have no gaps, of which the first is number `seen`."""
    used = np.empty(codes.shape[1], np.int64)
    for row in range(len(signals)):
        signal, code, weight = signals[row], codes[row], weights[row]
        energy, most = length(signal) ** 2, LOUDEST * sums.totals[ENERGY] / sums.totals[SIGNALS]
        if energy > most > 0:
            weight, energy = weight * (most / energy), most
        sums.totals[ENERGY] += energy
        sums.totals[SIGNALS] += 1
        spare, root = sums.spares[(seen + row) % len(sums.spares)], np.sqrt(weight)
        for j in range(signal.size):
            spare[j] = root * signal[j]
        count = 0
        for k in range(code.size):
            used[count] = k
            count += code[k] != 0
        for k in used[:count]:
            sums.uses[k] += 1
            share = weight * code[k]
            for j in range(signal.size):
                sums.signals[k, j] += share * signal[j]
            for other in range(count):
                sums.codes[k, used[other]] += share * code[used[other]]


@step
def aim(sums: Sums, atoms: Floats, k: int, out: Floats) -> None:
    """Write `codes[k, k]` times the best atom k, with the others held and no bound on its length."""
    copy(sums.signals[k], out)
    add_product(out, -1.0, sums.codes[k], atoms)
    for j in range(out.size):
        out[j] += sums.codes[k, k] * atoms[k, j]


@kernel
def sweep(sums: Sums, atoms: Floats) -> None:
    """One pass of block coordinate descent over the atoms, each kept within the unit ball."""
    best = np.empty(atoms.shape[1])
    for k in range(len(atoms)):
        if sums.codes[k, k] > TINY:
            aim(sums, atoms, k, best)
            scale = 1 / max(sums.codes[k, k], length(best))
            for j in range(best.size):
                atoms[k, j] = scale * best[j]
