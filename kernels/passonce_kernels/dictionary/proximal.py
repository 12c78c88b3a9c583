"""Codes for min ½‖x − aD‖² + Ω(a) with any compiled penalty, by accelerated proximal gradient (FISTA)."""

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.dictionary.products import add_product, clear, copy, length
from passonce_kernels.penalties import PenaltyArrays, prox, value

TOLERANCE = 1e-4  # of the proximal gradient, as a share of the signal's length
MOST_STEPS = 1000


@kernel
def encode(
    signals: Floats, atoms: Floats, columns: Floats, penalty: PenaltyArrays, codes: Floats, costs: Floats
) -> None:
    """Write each signal's code and that code's penalty. `columns` is Dᵀ, and NaN is a gap."""
    count, size = atoms.shape
    ahead, trial, move, residual = np.empty(count), np.empty(count), np.empty(count), np.empty(size)
    for row in range(len(signals)):
        signal, code = signals[row], codes[row]
        clear(code)
        clear(ahead)
        _on_known(signal, 1.0, code, atoms, residual)
        gain, run, enough = 1.0, 0, TOLERANCE * length(residual)
        for _ in range(MOST_STEPS):
            _on_known(signal, 1.0, ahead, atoms, residual)
            copy(ahead, trial)
            add_product(trial, gain, residual, columns)
            prox(penalty, trial, gain)
            uphill = 0.0
            for k in range(count):
                move[k] = trial[k] - ahead[k]
                uphill -= move[k] * (trial[k] - code[k])
            _on_known(signal, 0.0, move, atoms, residual)
            moved = length(move)
            if np.sqrt(gain) * length(residual) > 1.001 * moved:  # the curvature along the move is above 1/gain
                gain /= 2
                continue
            run = 0 if uphill > 0 else run + 1
            for k in range(count):
                ahead[k], code[k] = trial[k] + run / (run + 3) * (trial[k] - code[k]), trial[k]
            if moved <= gain * enough:
                break
        costs[row] = value(penalty, code)


@step
def _on_known(signal: Floats, share: float, code: Floats, atoms: Floats, out: Floats) -> None:
    """out = share·signal − code @ atoms, and 0 in the gaps."""
    clear(out)
    add_product(out, -1.0, code, atoms)
    for j in range(out.size):
        out[j] = 0.0 if np.isnan(signal[j]) else out[j] + share * signal[j]
