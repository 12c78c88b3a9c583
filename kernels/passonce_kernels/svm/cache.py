"""Kernel rows kept for reuse. A fetched row always has the bits of one computed afresh."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Singles
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.svm.points import TILE, Points, Records, fill_tile, point_at

FEWEST_LINES = 2  # a step needs two rows at once
SHORT_POINT = 32  # values, up to which computing a tile again is quicker than looking in other rows

LINE = np.dtype(
    [
        ("stamp", np.int64),  # the row is right for the points born by this clock; 0 while the line is free
        ("slot", np.int32),
        ("recent", np.int32),  # whether it was used since the hand last came by
    ]
)
HAND = np.dtype([("next", np.int64), ("last_fetched", np.int64), ("last_freed", np.int64)])


class Cache(NamedTuple):
    rows: Singles  # (line, slot). What a row holds for a free slot means nothing, but it is finite.
    lines: Records  # of LINE
    hand: Records  # one HAND


@step
def release(points: Points, cache: Cache, slot: int) -> None:
    line = points.slots[slot]["line"]
    if line >= 0:
        cache.lines[line]["stamp"] = cache.lines[line]["recent"] = 0
        cache.hand[0]["last_freed"], points.slots[slot]["line"] = line, -1


@step
def vacate(points: Points, cache: Cache) -> int:
    """A free line. The hand goes round and takes the first that was not used since its last visit."""
    hand = cache.hand[0]
    while cache.lines[hand["last_freed"]]["stamp"]:
        at = hand["next"]
        hand["next"], line = (at + 1) % cache.lines.size, cache.lines[at]
        if not line["stamp"]:
            return at
        if not line["recent"] and at != hand["last_fetched"]:
            release(points, cache, np.int64(line["slot"]))
        line["recent"] = 0
    return hand["last_freed"]


@step
def mirror(points: Points, cache: Cache, slot: int, tile: int) -> bool:
    """Copy K(new, slot) from the rows of a tile's newer points. False if one of them is not cached."""
    line = points.slots[slot]["line"]
    for other in range(tile * TILE, (tile + 1) * TILE):
        entry = points.slots[other]
        if entry["born"] > cache.lines[line]["stamp"]:
            if entry["line"] < 0:
                return False
            cache.rows[line, other] = cache.rows[entry["line"], slot]
    return True


@routine
def fetch(points: Points, cache: Cache, slot: int) -> int:
    """The line that holds a stored point's row. The line fetched just before stays as it is."""
    entry, counts = points.slots[slot], points.counts[0]
    if entry["line"] < 0:
        entry["line"] = vacate(points, cache)
    at = np.int64(entry["line"])
    line, point = cache.lines[at], point_at(points, slot)
    if line["stamp"] < counts["clock"]:
        worth_mirroring = line["stamp"] > 0 and point.columns.size > SHORT_POINT
        for tile in range((counts["top"] + TILE - 1) // TILE):
            if points.newest[tile] > line["stamp"] and not (worth_mirroring and mirror(points, cache, slot, tile)):
                fill_tile(points, point, tile, cache.rows[at])
    line["stamp"], line["slot"], line["recent"] = counts["clock"], slot, 1
    cache.hand[0]["last_fetched"] = at
    return at
