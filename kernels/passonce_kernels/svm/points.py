"""The stored points and their kernel values. γ is already folded into the points, unless they are bytes.

A dot product is one chain of multiply-adds in column order, in which a zero changes nothing. So K(a, b) and K(b, a)
have the same bits, whichever columns happen to be in the tiles. For bytes, it is exact in any order.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from passonce_kernels.arrays import Indices, Ints, Singles
from passonce_kernels.compiler.deferred import intrinsic, types, vectors
from passonce_kernels.compiler.jit import kernel, routine, step
from passonce_kernels.compiler.simd import (
    LANES,
    Lanes,
    fma,
    largest,
    load,
    singles,
    store,
    two_to,
    where,
)

Records = NDArray[Any]

TILE = 4 * LANES  # points, whose dot products with another are computed together
UNKNOWN = 2**31 - 1  # the column of a feature that no stored point has; it comes last in a row

SLOT = np.dtype(
    [
        ("born", np.int64),  # the clock when its point came; 0 while the slot is free
        ("start", np.int64),  # its point is columns[start:stop], of which [tail:stop] lie past the tiles
        ("tail", np.int64),
        ("stop", np.int64),
        ("cost", np.float64),  # C times the example's weight
        ("label", np.int32),
        ("line", np.int32),  # of the cache, or -1
    ]
)
COUNTS = np.dtype(
    [
        ("clock", np.int64),  # points ever added
        ("stored", np.int64),
        ("top", np.int64),  # every slot from here on is free
        ("first_free", np.int64),  # no slot before it is free
        ("entries", np.int64),  # the stored points' values
        ("end", np.int64),  # of the used part of `values`, gaps included
    ]
)


class Point(NamedTuple):
    columns: Indices  # ascending
    values: Singles
    norm: np.float32  # ‖x‖²


class Points(NamedTuple):
    """A point keeps its slot for life. All of it is in `columns` and `values`; the tiles repeat its first columns."""

    degree: int  # 0 for exp(-‖a - b‖²), 1 for a·b, and otherwise (1 + a·b)^degree
    offset: float  # the 1 of the polynomial
    scale: float  # of dot products: 1, or γ for points that are bytes
    counts: Records  # one COUNTS
    slots: Records  # a whole number of tiles of SLOT
    columns: Indices
    values: Singles
    tiles: Singles  # (tile, column, point)
    byte_tiles: NDArray[np.int8]  # likewise. Rows are bound by memory, so these are quicker. One of the two is empty.
    newest: Ints  # for each tile, the clock when a point last entered it
    norms: Singles
    diagonal: Singles  # K(x, x)
    scratch: Singles  # one zero a column


@intrinsic
def load_singles(typing: Any, array: Any, at: Any) -> Any:
    """As `load`, from float32 or from signed bytes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = builder.load(vectors.address(context, builder, array, *values), align=1)
        return builder.sitofp(items, vectors.VECTORS[vectors.SINGLES]) if array.dtype == types.int8 else items

    return vectors.SINGLES(array, types.int64), generate


@step
def tiled_columns(points: Points) -> int:
    return points.tiles.shape[1] + points.byte_tiles.shape[1]


@step
def set_cell(points: Points, slot: int, column: int, value: float) -> None:
    if points.byte_tiles.size:
        points.byte_tiles[slot // TILE, column, slot % TILE] = np.int8(value)
    else:
        points.tiles[slot // TILE, column, slot % TILE] = value


@step
def norm_of(values: Singles) -> np.float32:
    norm = np.float32(0)
    for k in range(values.size):
        norm = fma(values[k], values[k], norm)
    return norm


@step
def point_at(points: Points, slot: int) -> Point:
    start, stop = points.slots[slot]["start"], points.slots[slot]["stop"]
    return Point(points.columns[start:stop], points.values[start:stop], points.norms[slot])


@step
def exp(x: Lanes) -> Lanes:
    """eˣ = 2ⁿ·eʳ with |r| ≤ ln(2)/2, to about 1e-7. x is first held within [-60, 0], so nothing is ever subnormal."""
    x = where(x > -60.0, where(x < 0.0, x, 0.0), -60.0)
    n = fma(x, 1.4426950409, 12582912.0) - 12582912.0  # adding 1.5·2²³ rounds to a whole number
    r = fma(n, 2.12194440e-4, fma(n, -0.693359375, x))  # ln 2 in two parts
    series = fma(r, fma(r, fma(r, 1 / 720, 1 / 120), 1 / 24), 1 / 6)
    return fma(r, fma(r, fma(r, series, 0.5), 1.0), 1.0) * two_to(n)


@step
def kernel_of(points: Points, dots: Lanes, norm_sums: Lanes) -> Lanes:
    if points.degree == 0:
        return exp((dots + dots - norm_sums) * points.scale)
    base, power = dots * points.scale + points.offset, singles(1.0)
    for _ in range(points.degree):
        power = power * base
    return where(power < 1e30, where(power > -1e30, power, -1e30), 1e30)


@step
def tiled_dots(tile: NDArray[Any], columns: Indices, values: Singles, dots: Singles) -> None:
    a = b = c = d = singles(0.0)
    for k in range(columns.size):
        at, value = columns[k] * TILE, singles(values[k])
        a = fma(value, load_singles(tile, at), a)
        b = fma(value, load_singles(tile, at + LANES), b)
        c = fma(value, load_singles(tile, at + 2 * LANES), c)
        d = fma(value, load_singles(tile, at + 3 * LANES), d)
    store(dots, 0, a)
    store(dots, LANES, b)
    store(dots, 2 * LANES, c)
    store(dots, 3 * LANES, d)


@step
def add_tail_dots(points: Points, slots: Records, columns: Indices, values: Singles, dots: Singles) -> None:
    spread = points.scratch
    for k in range(columns.size):
        spread[columns[k]] = values[k]
    for s in range(TILE):
        dot = dots[s]
        for at in range(np.uint64(slots[s]["tail"]), np.uint64(slots[s]["stop"])):
            dot = fma(spread[np.uint32(points.columns[at])], points.values[at], dot)
        dots[s] = dot
    for k in range(columns.size):
        spread[columns[k]] = 0


@routine
def fill_tile(points: Points, point: Point, tile: int, row: Singles) -> None:
    """Write K(point, x) into `row` for the slots of one tile."""
    columns, values, first = point.columns, point.values, tile * TILE
    known = columns.size
    while known and columns[known - 1] >= points.scratch.size:
        known -= 1
    tail = known
    while tail and columns[tail - 1] >= tiled_columns(points):
        tail -= 1
    dots = row[first : first + TILE]
    if points.byte_tiles.size:
        tiled_dots(points.byte_tiles[tile], columns[:tail], values, dots)
    else:
        tiled_dots(points.tiles[tile], columns[:tail], values, dots)
    if tail < known:
        add_tail_dots(points, points.slots[first:], columns[tail:known], values[tail:], dots)
    for at in range(first, first + TILE, LANES):
        store(row, at, kernel_of(points, load(row, at), load(points.norms, at) + point.norm))


@routine
def write(points: Points, slot: int, columns: Indices, values: Singles) -> None:
    """Put a point's values in a slot whose `born` is set. The caller has seen to room for them."""
    counts, entry, tile = points.counts[0], points.slots[slot], slot // TILE
    start = tail = counts["end"]
    for k in range(columns.size):
        points.columns[start + k], points.values[start + k] = columns[k], values[k]
        if columns[k] < tiled_columns(points):
            set_cell(points, slot, columns[k], values[k])
            tail = start + k + 1
    entry["start"], entry["tail"], entry["stop"] = start, tail, start + columns.size
    points.norms[slot] = norm = norm_of(values)
    points.diagonal[slot] = largest(kernel_of(points, singles(norm), singles(norm + norm)))
    points.newest[tile] = max(points.newest[tile], entry["born"])
    counts["end"] += columns.size
    counts["entries"] += columns.size
    counts["stored"] += 1
    counts["top"] = max(counts["top"], slot + 1)


@kernel
def write_all(points: Points, columns: Indices, values: Singles) -> None:
    """Fill an empty store whose slots say where in these arrays each point is."""
    for slot in range(points.slots.size):
        entry = points.slots[slot]
        if entry["born"]:
            start, stop = entry["start"], entry["stop"]
            write(points, slot, columns[start:stop], values[start:stop])


@kernel
def read_all(points: Points, slots: Ints, columns: Indices, values: Singles) -> None:
    """Lay these slots' points end to end."""
    end = 0
    for slot in slots:
        for at in range(points.slots[slot]["start"], points.slots[slot]["stop"]):
            columns[end], values[end] = points.columns[at], points.values[at]
            end += 1


@step
def add(points: Points, columns: Indices, values: Singles, label: int, cost: float) -> int:
    """Store a point in the first free slot."""
    counts = points.counts[0]
    slot = counts["first_free"]
    while points.slots[slot]["born"]:
        slot += 1
    counts["first_free"] = slot + 1
    counts["clock"] += 1
    entry = points.slots[slot]
    entry["born"], entry["label"], entry["cost"] = counts["clock"], label, cost
    write(points, slot, columns, values)
    return slot


@step
def erase(points: Points, slot: int) -> None:
    counts, entry = points.counts[0], points.slots[slot]
    for at in range(entry["start"], entry["tail"]):
        set_cell(points, slot, points.columns[at], np.float32(0))
    if entry["stop"] == counts["end"]:
        counts["end"] = entry["start"]
    counts["entries"] -= entry["stop"] - entry["start"]
    counts["stored"] -= 1
    counts["first_free"] = min(counts["first_free"], slot)
    entry["born"] = entry["start"] = entry["tail"] = entry["stop"] = 0
    while counts["top"] and not points.slots[counts["top"] - 1]["born"]:
        counts["top"] -= 1


@step
def oldest(points: Points, after: int) -> int:
    """The first of the stored points to have come after this clock."""
    found, first = 0, 2**63 - 1
    for slot in range(points.counts[0]["top"]):
        born = points.slots[slot]["born"]
        if after < born < first:
            found, first = slot, born
    return found
