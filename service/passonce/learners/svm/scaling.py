"""The units in which a kernel machine measures distances, fitted to its first examples."""

from collections.abc import Iterator

import numpy as np

from passonce.data.scaling import fit_scales, median, varying
from passonce.data.warmup import Examples
from passonce.learners.svm.spec import KernelSpec
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import KINDS, NUMBER, Rows
from passonce_kernels.svm.machine import Vectors
from passonce_kernels.svm.scaling import LIKE_SPREADS, WIDEST, KernelUnits, convert

REACH = 6.0  # spreads from its centre, at which a value is clipped
VECTOR_COLUMNS = 64  # more sparse columns than this are one vector, whose proportions mean something
FAR = 4.0  # kernel widths from 0. Beyond it, ‖a‖² + ‖b‖² - 2a·b starts to cancel in float32.
FITTED_ENTRIES = 2**18  # of the sample
BLOCK_ENTRIES = 2**22


def as_sent(gain: float = 1.0) -> KernelUnits:
    return KernelUnits(np.zeros(0), np.zeros(0), np.zeros(0, np.int32), 0.0, np.inf, gain)


@np.errstate(over="ignore")
def fitted(sample: Examples, spec: KernelSpec) -> KernelUnits:
    """Standard units, or with `gamma` those that were sent. Even then rbf may move the origin, which it cannot see."""
    count = min(sample.y.size, int(np.searchsorted(sample.rows.indptr, FITTED_ENTRIES)))
    _, columns, values, kinds = rows = sample.slice(0, count).rows
    numeric = kinds <= NUMBER
    dense = numeric & (2 * np.bincount(sample.rows.columns, sample.rows.values != 0, kinds.size) > sample.y.size)
    # A named measurement that is absent is missing, and counts as its centre. Anything else that is absent is 0.
    filled = dense & ~((kinds == NUMBER) & varying(rows))
    left_out = np.repeat(np.arange(kinds.size), filled * (count - np.bincount(columns, minlength=kinds.size)))
    columns, values = columns[numeric[columns]], values[numeric[columns]]
    centres, spreads, moves = fit_scales(np.append(columns, left_out), np.pad(values, (0, left_out.size)), dense)
    if spec.gamma:
        centres[(np.abs(centres) * spec.gamma**0.5 < FAR) | (spec.kernel != "rbf")] = 0
        return as_sent(spec.gamma**0.5)._replace(centres=centres, centred=np.flatnonzero(centres).astype(np.int32))
    centred = np.flatnonzero(filled & (centres != 0)).astype(np.int32)
    sparse, usual = ~dense & (moves > 0) & (spreads != 1), 0.0
    if np.count_nonzero(sparse) > VECTOR_COLUMNS:
        usual = min(median(np.repeat(spreads[sparse], moves[sparse])), WIDEST)
        spreads[sparse & (spreads < LIKE_SPREADS * usual)] = usual
    return KernelUnits(centres, np.minimum(spreads, WIDEST), centred, usual, REACH, 1.0)


def widened(scales: KernelUnits, width: int) -> KernelUnits:
    if min(scales.centres.size, scales.spreads.size) >= width:
        return scales
    return scales._replace(centres=grown(scales.centres, width), spreads=grown(scales.spreads, width))


def blocks(scales: KernelUnits, rows: Rows) -> Iterator[tuple[slice, Rows]]:
    """The rows in runs of bounded size. Centring can make a long vector of a short row."""
    count = rows.indptr.size - 1
    size = max(1, BLOCK_ENTRIES // (scales.centred.size + 1))
    for start in range(0, max(count, 1), size):
        yield slice(start, start + size), Rows(rows.indptr[start : start + size + 1], *rows[1:])


def vectors_of(scales: KernelUnits, rows: Rows, learning: bool) -> Vectors:
    """`scales` are as wide as the rows. Learning sets the spread of each column that varies for the first time."""
    count, entries = rows.indptr.size - 1, int(rows.indptr[-1] - rows.indptr[0])
    room = entries + count * scales.centred.size
    vectors = Vectors(np.zeros(count + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
    convert(scales, rows, learning, np.empty(entries, np.int64), vectors)
    return vectors


def scales_state(scales: KernelUnits, width: int) -> State:
    centres, spreads, centred, usual_spread, _, gain = widened(scales, width)
    columns = {"centres": centres[:width], "spreads": spreads[:width], "centred": centred}
    return columns | {"usual_spread": usual_spread, "gain": gain}


def restored_scales(stored: Stored, width: int, standard: bool) -> KernelUnits:
    scales = KernelUnits(
        stored.array("centres", np.float64, width, within=(-2 * WIDEST, 2 * WIDEST)),
        stored.array("spreads", np.float64, width, within=(0, 2 * WIDEST)),
        stored.array("centred", np.int32, None, within=(KINDS, width)),
        stored.value("usual_spread", float),
        REACH if standard else np.inf,
        stored.value("gain", float),
    )
    stored.require((np.diff(scales.centred) > 0).all(), "centred", "do not ascend")
    stored.require(0 <= scales.usual_spread <= WIDEST and 0 < scales.gain < 1e30, "gain")
    return scales
