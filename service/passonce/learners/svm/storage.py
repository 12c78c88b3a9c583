"""The arrays that hold a kernel machine's points and its cached rows: their sizes, and their saved form."""

import numpy as np

from passonce.learners.svm.spec import KernelSpec
from passonce.state import State, Stored
from passonce_kernels.arrays import KINDS, Indices, Ints, Singles
from passonce_kernels.svm.cache import FEWEST_LINES, HAND, LINE, Cache
from passonce_kernels.svm.machine import ENTRIES, Vectors
from passonce_kernels.svm.points import COUNTS, SLOT, TILE, Points, Records, read_all, write_all
from passonce_kernels.svm.scaling import LARGEST

COSTS = (1e-30, 1e30)  # the range of C times an example's weight
TILE_CELLS = 32  # for each value that there is room for: sparser columns are read point by point
MOST_TILE_CELLS = 2 * ENTRIES


def slots_for(spec: KernelSpec, points: int) -> int:
    """Whole tiles, with room to grow. The budget is applied after a point has come, so it needs one slot more."""
    return -(-max(points, min(points * 3 // 2 + 1, spec.points + 1)) // TILE) * TILE


def padded(slots: Records, size: int) -> Records:
    """A copy with this many slots, and no cached rows."""
    larger = np.zeros(size, SLOT)
    larger[: slots.size] = slots
    larger["line"] = -1
    return larger


def laid_out(
    spec: KernelSpec,
    byte_gamma: float | None,
    slots: Records,
    columns: Indices,
    values: Singles,
    clock: int,
    width: int,
    spare: int,
) -> Points:
    """The points that `slots` finds in these arrays, packed, with room for at least `spare` more values."""
    room = int((slots["stop"] - slots["start"]).sum()) * 3 // 2 + min(TILE * spare, 2**20) + spare
    tiled = min(width * 9 // 8, min(TILE_CELLS * room, MOST_TILE_CELLS) * (4 if byte_gamma else 1) // slots.size)
    counts = np.zeros(1, COUNTS)
    counts["clock"] = clock
    points = Points(
        degree=spec.power,
        offset=float(spec.kernel == "poly"),
        scale=byte_gamma or 1.0,
        counts=counts,
        slots=slots,
        columns=np.zeros(room, np.int32),
        values=np.zeros(room, np.float32),
        tiles=np.zeros((slots.size // TILE, 0 if byte_gamma else tiled, TILE), np.float32),
        byte_tiles=np.zeros((slots.size // TILE, tiled if byte_gamma else 0, TILE), np.int8),
        newest=np.zeros(slots.size // TILE, np.int64),
        norms=np.zeros(slots.size, np.float32),
        diagonal=np.zeros(slots.size, np.float32),
        scratch=np.zeros(max(width, tiled), np.float32),
    )
    write_all(points, columns, values)
    return points


def no_points(spec: KernelSpec, byte_gamma: float | None) -> Points:
    slots = padded(np.zeros(0, SLOT), TILE)
    return laid_out(spec, byte_gamma, slots, np.zeros(0, np.int32), np.zeros(0, np.float32), 0, KINDS, 0)


def empty_cache(spec: KernelSpec, slots: int) -> Cache:
    lines = max(FEWEST_LINES, min(slots, spec.cache_bytes // (4 * slots + LINE.itemsize)))
    return Cache(np.zeros((lines, slots), np.float32), np.zeros(lines, LINE), np.zeros(1, HAND))


def vectors_at(points: Points, slots: Ints) -> Vectors:
    indptr = np.append(0, np.cumsum(points.slots["stop"][slots] - points.slots["start"][slots]))
    vectors = Vectors(indptr, np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32))
    read_all(points, slots, vectors.columns, vectors.values)
    return vectors


def points_state(points: Points) -> State:
    slots = points.slots[: points.counts[0]["top"]]
    used = slots["born"] > 0
    return {
        "clock": points.counts[0]["clock"],
        "born": slots["born"].copy(),
        "labels": slots["label"] * used,
        "costs": slots["cost"] * used,
        **vectors_at(points, np.arange(slots.size))._asdict(),
    }


def restored_points(spec: KernelSpec, byte_gamma: float | None, stored: Stored, width: int, classes: int) -> Points:
    clock = stored.count("clock", 2**55)
    born = stored.array("born", np.int64, None, within=(0, clock + 1))
    used = born > 0
    stored.require(used[-1:].all() and born.size <= spec.points + 1, "born")
    stored.require(np.unique(born[used]).size == np.count_nonzero(used), "born", "repeats")
    slots = np.zeros(born.size, SLOT)
    slots["born"] = born
    slots["label"] = stored.array("labels", np.int32, born.size, within=(0, classes))
    slots["cost"] = stored.array("costs", np.float64, born.size, within=(0, 2 * COSTS[1]))
    stored.require((slots["cost"][used] >= COSTS[0]).all(), "costs")

    columns = stored.array("columns", np.int32, None, within=(KINDS, width))
    values = stored.array("values", np.float32, columns.size, within=(-2 * LARGEST, 2 * LARGEST))
    stored.require(not byte_gamma or (values == values.clip(-127, 127).round()).all(), "values", "are not bytes")
    indptr = stored.offsets("indptr", born.size, columns.size)
    stored.require(not np.diff(indptr)[~used].any(), "indptr")
    stored.require(np.isin(np.flatnonzero(columns[1:] <= columns[:-1]) + 1, indptr).all(), "columns", "do not ascend")
    slots["start"], slots["stop"] = indptr[:-1], indptr[1:]
    return laid_out(spec, byte_gamma, padded(slots, slots_for(spec, born.size + 1)), columns, values, clock, width, 0)
