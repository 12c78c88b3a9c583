"""Signals on their way to the atoms' units and back."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import kernel
from passonce_kernels.data.scaling import LARGEST, clip
from passonce_kernels.dictionary.products import add_product, clear

SQUARABLE = 1e100
OUTLYING = 10.0  # standard deviations, past which a value moves the moments no further
LOSS, SQUARED_ERROR, NONZEROS, MISFIT, COST = range(5)  # the rows of `losses`; novelty rests on the last two


class Moments(NamedTuple):
    """Each entry's own, since signals have gaps."""

    mass: Floats
    mean: Floats
    deviation: Floats  # not the variance, which would overflow at some scales and underflow at others


@kernel
def observe(moments: Moments, signals: Floats, weights: Floats) -> None:
    for row in range(len(signals)):
        for j in range(signals.shape[1]):
            if np.isnan(signals[row, j]):
                continue
            before, deviation = moments.mass[j], moments.deviation[j]
            moments.mass[j] += weights[row]
            old, new = before / moments.mass[j], weights[row] / moments.mass[j]
            gap = clip(signals[row, j], LARGEST) - moments.mean[j]
            if deviation > 0:
                gap = clip(gap, OUTLYING * deviation)
                deviation *= np.sqrt(old * (1 + new * (gap / deviation) ** 2))
            else:
                deviation = abs(gap) * np.sqrt(old * new)
            moments.mean[j] += new * gap
            moments.deviation[j] = min(deviation, LARGEST)


@kernel
def standardise(signals: Floats, offset: Floats, scale: Floats, limit: float, out: Floats) -> None:
    """out = (signals − offset)/scale, within ±limit. Gaps stay NaN."""
    for row in range(len(signals)):
        for j in range(offset.size):
            gap = clip(signals[row, j], LARGEST) - offset[j]
            out[row, j] = np.nan if np.isnan(signals[row, j]) else clip(gap / scale[j], limit) if gap else 0.0


@kernel
def rebuild(
    sent: Floats,
    signals: Floats,
    codes: Floats,
    atoms: Floats,
    offset: Floats,
    scale: Floats,
    y: Floats,
    losses: Floats,
) -> None:
    """Write each reconstruction in the units that were sent, fill the gaps of `signals`, and complete the losses."""
    for row in range(len(signals)):
        clear(y[row])
        add_product(y[row], 1.0, codes[row], atoms)
        known, nonzeros, misfit, error, whole, filled = 0, 0, 0.0, 0.0, 0.0, 0.0
        for j in range(offset.size):
            fitted = y[row, j]
            y[row, j] = clip(offset[j] + scale[j] * fitted, LARGEST)
            whole += fitted**2
            if np.isnan(signals[row, j]):
                signals[row, j] = fitted
                filled += fitted**2
            else:
                known += 1
                misfit += (signals[row, j] - fitted) ** 2
                error += clip(sent[row, j] - y[row, j], SQUARABLE) ** 2
        for entry in codes[row]:
            nonzeros += entry != 0
        losses[LOSS, row] = misfit / 2 + losses[COST, row]
        losses[SQUARED_ERROR, row] = error / max(known, 1)
        losses[NONZEROS, row] = nonzeros
        # Gaps shorten the atoms, so the penalty shrinks more and leaves a longer residual. That is no novelty.
        losses[MISFIT, row] = np.sqrt(misfit * (1 - filled / whole if filled else 1.0) * known / offset.size)
