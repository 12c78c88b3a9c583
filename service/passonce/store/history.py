"""The points that a model can go back to: dense near the present, sparse further back, and in bounded disk.

They cost no writes. A point is a checkpoint that recovery no longer needs, or a place in the journal after one, from
which the model is rebuilt when it is asked for. Pruning moves those files here instead of removing them.
"""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import msgspec

from passonce import files, limits
from passonce.state import Json
from passonce.store import snapshots

OVERSHOOT, SLACK = 1 / 4, 1000  # going back d examples overshoots by at most OVERSHOOT * (d + SLACK)
STEP = 125  # examples between the newest points
MOST_POINTS = 500  # before they are thinned
ROLLBACKS = 8  # the latest are not thinned


class Point(msgspec.Struct, frozen=True, array_like=True):
    generation: int  # of its checkpoint, and of the journal after that
    fed: int
    version: int
    time: float
    bytes: int  # roughly
    replayed: bool  # whether it takes the journal too

    @property
    def id(self) -> str:
        return f"auto-{self.generation}" + (f"-{self.fed}" if self.replayed else "")

    @property
    def stems(self) -> set[str]:
        """Of the files that it needs."""
        sorts = ["checkpoint"] * bool(self.generation) + ["journal"] * self.replayed
        return {f"{sort}-{self.generation:08}" for sort in sorts if self.version}

    def describe(self) -> Json:
        return snapshots.describe(self.id, self.version, self.bytes, self.time, "automatic")


class History:
    def __init__(self, folder: Path, kept: snapshots.Snapshots) -> None:
        self.folder, self.kept = folder, kept
        self.points: list[Point] = []  # oldest first. Other threads read it, so it is replaced and never changed.

    def resume(self, points: list[Point]) -> None:
        """From those that a checkpoint lists, of which some were pruned just after it was written."""
        there = {
            name.partition(".")[0] for folder in (self.folder.parent, self.folder) for name in files.names_in(folder)
        }
        self.points = [point for point in points if point.stems <= there]

    def note_examples(self, latest: Point, count: int) -> None:
        """Add points among the `count` examples that have just been learned."""
        now, new = latest.fed, []
        if not self.points and latest.version == count:  # an empty model takes no file at all
            self.points = [Point(latest.generation, now - count, 0, latest.time, 0, True)]
        back, room = 0, min(count, now + 1 - STEP - (self.points[-1].fed if self.points else 0))
        while back < room:
            new.append(msgspec.structs.replace(latest, fed=now - back, version=latest.version - back))
            back += STEP + back // 8
        if new:
            points = self.points + new[::-1]
            self.points = _thinned(points, OVERSHOOT) if len(points) > MOST_POINTS else points

    def note_checkpoint(self, point: Point) -> None:
        same = self.points and self.points[-1].replayed and self.points[-1].version == point.version
        self.points = [*(self.points[:-1] if same and self.points[-1].fed == point.fed else self.points), point]

    def forget_journals(self, generation: int) -> None:
        """From this generation on, replaying them would not give what was served."""
        self.points = [p for p in self.points if not (p.replayed and p.version and p.generation >= generation)]

    def prune(self, retired: list[Path]) -> None:
        """Thin the points, and keep of these files and the earlier ones just those that the points need."""
        paths = [*retired, *(self.folder / name for name in files.names_in(self.folder))]
        rollbacks = [each for each in self.kept.list() if each["reason"] == "restore"]
        overshoot, points, sizes = OVERSHOOT, self.points, {path: path.stat().st_size for path in paths}
        while True:
            points = _thinned(points, overshoot)
            wanted = {stem for point in points for stem in point.stems}
            needed = [path for path in paths if path.stem in wanted]
            undoable = _spaced(rollbacks, points, max(1, int(ROLLBACKS * OVERSHOOT / overshoot)))
            used = sum(sizes[path] for path in needed) + sum(each["bytes"] for each in undoable)
            if used <= limits.HISTORY_BYTES or len(points) < 2:
                break
            overshoot, points = 1.5 * overshoot, points[1:] if overshoot > 2**10 else points
        self.points = points
        for path in paths:
            if path not in needed:
                files.remove(path)
            elif path.parent != self.folder:
                files.make_folder(self.folder)
                path.rename(self.folder / path.name)
        for each in rollbacks:
            if each not in undoable:
                self.kept.discard(each["id"])


def _thinned(points: list[Point], overshoot: float) -> list[Point]:
    """A point goes if its neighbours are close enough. Checkpoints are preferred, so that journals can go."""

    def close(earlier: Point, later: Point) -> bool:
        gap = max(later.fed - earlier.fed, abs(later.version - earlier.version))
        return gap <= overshoot * (points[-1].fed - later.fed + SLACK)

    if len(points) < 3:
        return points
    places = [at for at, point in enumerate(points) if not (point.replayed and at)]
    anchors = _sparse(places, lambda a, b: close(points[a], points[b]))
    kept = [points[0]]
    for start, stop in pairwise(sorted({*anchors, len(points) - 1})):
        between = [] if close(points[start], points[stop]) else range(start + 1, stop)
        kept += [points[at] for at in _sparse([start, *between, stop], lambda a, b: close(points[a], points[b]))[1:]]
    return kept


def _sparse(places: list[int], close: Callable[[int, int], bool]) -> list[int]:
    kept = places[:1]
    for place, following in pairwise(places[1:]):
        if not close(kept[-1], following):
            kept.append(place)
    return kept + places[1:][-1:]


def _spaced(rollbacks: list[Json], points: list[Point], latest: int) -> list[Json]:
    """The latest few, and of the others the last one between each two points."""
    times = [snapshots.timestamp(point.time) for point in points]
    by_gap = {sum(each["created"] > at for at in times): each for each in rollbacks[:-latest]}
    return [each for gap, each in by_gap.items() if gap] + rollbacks[-latest:]
