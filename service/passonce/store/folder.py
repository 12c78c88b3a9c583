"""One model's files: checkpoints, the journals between them, and recovery from those.

`checkpoint-N` is the state before `journal-N`. The two newest checkpoints are kept, with the journals since
the older one, so that either is enough.
"""

import contextlib
import logging
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from passonce import files
from passonce.errors import BadSnapshot, NewerFormat, NotFound, shown
from passonce.model import Model
from passonce.state import Json, State, Stored
from passonce.store import events, journal, snapshots
from passonce.store.hosted.applying import apply
from passonce.store.hosted.learning import Failed
from passonce.store.hosted.model import Cursor, HostedModel
from passonce.store.journal import Gap, Journal

log = logging.getLogger("passonce")

CHECKPOINT = re.compile(r"checkpoint-(\d+)\.(\d+|deleted)")  # its generation, and the model's version
JOURNAL = re.compile(r"journal-(\d+)")
DAMAGED = ".damaged"


class Saved(NamedTuple):
    """A checkpoint, and the stream positions that it holds."""

    path: Path
    cursors: dict[str, Cursor]


def record_of(hosted: HostedModel, group: list[events.Event]) -> State:
    """Events that the hosted model is about to apply, as the journal keeps them."""
    return {"steps": hosted.steps, "fed": hosted.fed, "events": events.to_state(group)}


class Folder:
    def __init__(self, path: Path, sync: bool) -> None:
        self.path, self.sync = path, sync
        self.kept = snapshots.Snapshots(path / "snapshots")
        for draft in path.rglob(f"*{files.UNFINISHED}"):
            draft.unlink()
        self.generation = max([0, *self._find(CHECKPOINT), *self._find(JOURNAL)])
        self.journal = Journal(self._journal_path(), sync)
        self.saved: Saved | None = None  # the newest that is known to be sound

    def journal_bytes(self) -> int:
        return sum(path.stat().st_size for path in self._find(JOURNAL).values())

    def checkpoint(self, hosted: HostedModel) -> None:
        pieces = hosted.checkpoint()
        self.journal.close()
        self.generation += 1  # first, so that no record can follow a checkpoint in an older journal
        self.journal = Journal(self._journal_path(), self.sync)
        version = hosted.model.version if hosted.model else "deleted"
        files.make_folder(self.path)
        written = self.path / f"checkpoint-{self.generation:08}.{version}"
        files.replace(written, pieces)
        self.saved = Saved(written, hosted.cursors)
        oldest = [0, *self._find(CHECKPOINT)][-2]
        for generation, path in [*self._find(CHECKPOINT).items(), *self._find(JOURNAL).items()]:
            if generation < oldest:
                files.remove(path)

    def snapshots(self) -> list[Json]:
        """Those kept, and the checkpoints, oldest first."""
        while True:
            with contextlib.suppress(FileNotFoundError):  # one was pruned meanwhile
                automatic = [
                    snapshots.describe(p, id_, int(p.suffix[1:]), "automatic") for id_, p in self._automatic().items()
                ]
                return sorted(self.kept.list() + automatic, key=lambda snapshot: snapshot["created"])

    def snapshot(self, id_: str) -> bytes:
        try:
            if path := self._automatic().get(id_):  # it leaves without the keys and the waiting examples
                return Model.from_bytes(path.read_bytes()).to_bytes()
            return self.kept.path(id_).read_bytes()
        except FileNotFoundError:
            raise NotFound(f"the snapshot {shown(id_)} has just been pruned") from None

    def set_aside(self) -> None:
        """Start afresh, keeping what could not be read for whoever wants to look into it."""
        self.journal.close()
        for path in [*self._find(CHECKPOINT).values(), *self._find(JOURNAL).values()]:
            path.rename(f"{path}{DAMAGED}")
        self.generation = 0
        self.journal = Journal(self._journal_path(), self.sync)

    def recover(
        self, blank: Callable[[], HostedModel], poisoned: dict[int, set[int]], oldest_first: bool = False
    ) -> "Recovery":
        """Rebuild the hosted model. An event that raises is noted in `poisoned`, and all is replayed without it."""
        while True:
            recovery = Recovery(blank())
            recovery.hosted.poisoned = poisoned
            try:
                base = self._load_checkpoint(recovery, oldest_first)
                for generation, path in self._find(JOURNAL).items():
                    if generation >= base:
                        self._replay(recovery, path)
                return recovery
            except Failed as failure:
                log.error("%s: an event raised, and is left out", recovery.hosted.name, exc_info=failure.__cause__)
                poisoned.setdefault(failure.step, set()).add(failure.part)

    def _load_checkpoint(self, recovery: "Recovery", oldest_first: bool) -> int:
        """Load the first sound checkpoint, and return its generation."""
        starts: list[tuple[int, Path | None]] = list(self._find(CHECKPOINT).items())
        if not starts or 0 in self._find(JOURNAL):
            starts.insert(0, (0, None))
        for generation, path in starts if oldest_first else reversed(starts):
            try:
                if path:
                    recovery.hosted.load(path.read_bytes())
                    self.saved = self.saved or Saved(path, recovery.hosted.cursors)
            except NewerFormat:
                raise
            except (BadSnapshot, OSError) as error:
                assert path
                recovery.damage[path] = f"{path.name} could not be read ({error})"
                continue
            for damaged, what in recovery.damage.items():
                recovery.damage[damaged] = f"{what}, so the model was rebuilt from the state before it and the journal"
            return generation
        raise BadSnapshot("; ".join(recovery.damage.values()))

    def _replay(self, recovery: "Recovery", path: Path) -> None:
        hosted = recovery.hosted
        for record in journal.read(path):
            if isinstance(record, Stored):
                if record.count("steps") > hosted.steps:
                    recovery.lost += max(record.count("fed") - hosted.fed, 0)
                    recovery.damage.setdefault(path, f"the records before {path.name} are missing")
                hosted.steps, hosted.fed = record.count("steps"), record.count("fed")
                recovery.outcomes = [apply(hosted, event) for event in events.from_state(record.part("events"))]
            elif record.torn and path == self.journal.path:
                self._drop_tail(hosted, record)
            else:
                recovery.damage[path] = f"bytes {record.start:,} to {record.stop:,} of {path.name} are damaged"
                recovery.lost_end = record.stop == path.stat().st_size

    def _drop_tail(self, hosted: HostedModel, tail: Gap) -> None:
        log.warning(
            "%s: dropped a torn journal tail of %d bytes, never acknowledged", hosted.name, tail.stop - tail.start
        )
        self.journal.cut(tail.start)

    def _find(self, pattern: re.Pattern[str]) -> dict[int, Path]:
        """The files of one sort, by generation, oldest first."""
        return dict(sorted((int(m[1]), path) for path in self.path.glob("*") if (m := pattern.fullmatch(path.name))))

    def _automatic(self) -> dict[str, Path]:
        return {f"auto-{n}": path for n, path in self._find(CHECKPOINT).items() if path.suffix != ".deleted"}

    def _journal_path(self) -> Path:
        return self.path / f"journal-{self.generation:08}"


class Recovery:
    """A recovered model, and what was found on the way."""

    def __init__(self, hosted: HostedModel) -> None:
        self.hosted = hosted
        self.outcomes: list[Any] = []  # of the last record's events
        self.damage: dict[Path, str] = {}
        self.lost = 0  # examples
        self.lost_end = False  # whether the damage runs to a journal's end, where no later record tells what it held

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
