"""Rebuilds a model from its folder: as it was last, or at a point of its history."""

import contextlib
import logging
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from passonce import files, packing
from passonce.errors import BadSnapshot, NewerFormat, NotFound, shown
from passonce.model import SNAPSHOT, SNAPSHOT_VERSION
from passonce.state import Stored
from passonce.store import events, journal
from passonce.store.folder import ATTEMPTS, CHECKPOINT, DAMAGED, JOURNAL, Folder, find
from passonce.store.history import Point
from passonce.store.hosted.applying import apply
from passonce.store.hosted.learning import Failed
from passonce.store.hosted.model import Forward, HostedModel

log = logging.getLogger("passonce")

DEATHS = 2  # of the process at one place, after which that place is passed over


class Attempts:
    """Where earlier recoveries died. Each has a line in a file, and adds a word to it before each step."""

    def __init__(self, path: Path | None) -> None:
        self.path, self.deaths = path, Counter[str]()
        if path and path.exists():
            self.deaths.update(line.split()[-1] for line in path.read_text().splitlines() if line.strip())
        self._write("\n")

    def may_try(self, place: str) -> bool:
        if self.deaths[place] >= DEATHS:
            return False
        self._write(f" {place}")
        return True

    def survived(self) -> None:
        self._write(" -")

    def _write(self, text: str) -> None:
        if self.path:  # it need only outlive the process, so it is not synced
            with contextlib.suppress(OSError), open(self.path, "a", opener=files.private) as file:
                file.write(text)


class Recovery:
    """A recovered model, and what was found on the way."""

    def __init__(self, folder: Folder, hosted: HostedModel, attempts: Attempts) -> None:
        self.folder, self.hosted, self.attempts = folder, hosted, attempts
        self.base = 0  # the generation that it started from
        self.outcomes: list[Any] = []  # of the last record's events
        self.replaced = False  # whether a journalled event put another model in place
        self.damage: dict[Path, str] = {}
        self.lost = 0  # examples
        self.lost_end = False  # whether the damage runs to a journal's end, where no later record tells what it held

    def run(self) -> None:
        self._load_checkpoint()
        for generation, path in find(self.folder.path, JOURNAL).items():
            if generation >= self.base:
                self._replay(generation, path)

    def report(self) -> None:
        """Say what was damaged, in the log and on the model, and keep a copy of those files."""
        more = ", and those of the journal's last write" if self.lost_end else ""
        detail = "; ".join([*self.damage.values(), f"{self.lost:,} examples were lost{more}"])
        log.error("%s: %s", self.hosted.name, detail)
        self.hosted.warn("damage", detail)
        for path in self.damage:
            with contextlib.suppress(OSError):
                keep = shutil.copy if JOURNAL.fullmatch(path.name) else shutil.move  # a journal has sound records too
                keep(path, f"{path}{DAMAGED}")

    def _load_checkpoint(self) -> None:
        self.folder.history.points, self.folder.changed = [], 0
        for generation, path in reversed(_starts(self.folder)):
            self.base = generation
            try:
                if path:
                    if not self.attempts.may_try(path.name):
                        raise BadSnapshot("loading it keeps killing the server, which may need more memory")
                    stored = _load(self.hosted, path)
                    self.folder.history.resume(stored.value("history", list[Point] | None) or [])
                    self.folder.note_checkpoint(self.hosted, self.base, path)
            except (BadSnapshot, OSError) as error:
                if isinstance(error, NewerFormat) or getattr(error, "errno", None) in files.SHORTAGES:
                    raise
                assert path
                self.damage[path] = f"{path.name} could not be read ({error})"
                continue
            for damaged, what in self.damage.items():
                self.damage[damaged] = f"{what}, so the model was rebuilt from the state before it and the journal"
            return
        self.folder.salvage_history()
        raise BadSnapshot("; ".join(self.damage.values()))

    def _replay(self, generation: int, path: Path) -> None:
        is_open = path == self.folder.journal.path  # so a record that failed may lie past its end
        for record in journal.read(path, self.folder.journal.size if is_open else None):
            if isinstance(record, Stored):
                self._apply(generation, path, record)
            elif record.torn and is_open:
                size = record.stop - record.start
                log.warning("%s: dropped a torn journal tail of %d bytes, never acknowledged", self.hosted.name, size)
                self.folder.journal.cut(record.start)
            else:
                self.damage[path] = f"bytes {record.start:,} to {record.stop:,} of {path.name} are damaged"
                self.lost_end = record.stop == path.stat().st_size

    def _apply(self, generation: int, path: Path, record: Stored) -> None:
        hosted, steps, fed = self.hosted, record.count("steps"), record.count("fed")
        if steps > hosted.steps:
            self.lost += max(fed - hosted.fed, 0)
            self.damage.setdefault(path, f"the records before {path.name} are missing")
        hosted.steps, hosted.fed, hosted.refusing = steps, fed, not self.attempts.may_try(str(steps))
        group = events.from_state(record.part("events"))
        if hosted.refusing:
            self.damage[path] = f"a record of {path.name} kept killing the server, and is set aside"
            self.lost += sum(len(each.batch) for each in events.flat(group) if isinstance(each, events.Learn))
        self.outcomes, hosted.refusing = [apply(hosted, event) for event in group], False
        self.replaced |= bool((kinds := events.kinds_of(group)) & events.REPLACING)
        self.folder.changed = record.value("time", float | None) or path.stat().st_mtime
        self.folder.note_history(hosted, kinds, fed, generation)


def recover(folder: Folder, blank: Callable[[], HostedModel], poisoned: dict[int, set[int]], wary: bool) -> Recovery:
    """An event that raises is noted in `poisoned`, and all is replayed without it.

    If `wary`, so is one that has killed earlier recoveries. No other may run meanwhile, or it would share the blame.
    """
    attempts = Attempts(folder.path / ATTEMPTS if wary else None)
    while True:
        recovery = Recovery(folder, blank(), attempts)
        recovery.hosted.poisoned = poisoned
        try:
            recovery.run()
            return recovery
        except Failed as failure:
            log.error("%s: an event raised, and is left out", recovery.hosted.name, exc_info=failure.__cause__)
            poisoned.setdefault(failure.step, set()).add(failure.part)
        finally:
            attempts.survived()


def repeat(folder: Folder, name: str, forward: Forward) -> None:
    """Pass on the examples that are still in the journals once more, for a challenger that a crash left behind."""
    (base, checkpoint), hosted = _starts(folder)[0], HostedModel(name, None, forward)
    with contextlib.suppress(BadSnapshot, OSError, Failed):  # then the challenger counts them as missed
        _rebuild(hosted, checkpoint, [path for n, path in find(folder.path, JOURNAL).items() if n >= base])


def snapshot(folder: Folder, hosted: HostedModel | None, id_: str) -> bytes:
    """The file of one that was kept, or of a point of the history. It holds no keys and no waiting examples."""
    point = next((point for point in folder.history.points if point.id == id_), None)
    try:
        if not point:
            return folder.kept.path(id_).read_bytes()
        if hosted and not point.version:
            return hosted.emptied().to_bytes()
        past = HostedModel(hosted.name if hosted else "")
        past.most_fed = point.fed
        checkpoint = _archived(folder, CHECKPOINT, point.generation) if point.generation else None
        _rebuild(past, checkpoint, [_archived(folder, JOURNAL, point.generation)] if point.replayed else [])
    except FileNotFoundError:
        raise NotFound(f"the snapshot {shown(id_)} has just been pruned") from None
    if not past.model or past.model.version != point.version:
        raise BadSnapshot(f"the snapshot {shown(id_)} is damaged: take an earlier one")
    return past.model.to_bytes()


def _rebuild(hosted: HostedModel, checkpoint: Path | None, journals: list[Path]) -> None:
    if checkpoint:
        _load(hosted, checkpoint)
    for record in (record for path in journals for record in journal.read(path) if isinstance(record, Stored)):
        if hosted.fed >= hosted.most_fed:
            break
        hosted.fed = record.count("fed")
        for event in events.from_state(record.part("events")):
            apply(hosted, event)


def _load(hosted: HostedModel, checkpoint: Path) -> Stored:
    stored, _ = packing.unpack(checkpoint.read_bytes(), SNAPSHOT, SNAPSHOT_VERSION)
    hosted.restore(stored)
    return stored


def _starts(folder: Folder) -> list[tuple[int, Path | None]]:
    """What a recovery can start from, oldest first."""
    starts: list[tuple[int, Path | None]] = list(find(folder.path, CHECKPOINT).items())
    return [(0, None), *starts] if not starts or 0 in find(folder.path, JOURNAL) else starts


def _archived(folder: Folder, pattern: Any, generation: int) -> Path:
    if path := find(folder.path, pattern).get(generation) or find(folder.history.folder, pattern).get(generation):
        return path
    raise FileNotFoundError
