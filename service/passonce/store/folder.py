"""One model's files: checkpoints, the journals between them, and a summary.

`checkpoint-N` is the state before `journal-N`. The two newest checkpoints are kept, with the journals since the older
one, so that either is enough. Earlier ones go to the history.
"""

import contextlib
import re
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import msgspec

from passonce import __version__, files, packing
from passonce.model import SNAPSHOT, SNAPSHOT_VERSION
from passonce.store import events
from passonce.store.history import History, Point
from passonce.store.hosted.model import Cursor, HostedModel, Summary
from passonce.store.journal import Journal
from passonce.store.snapshots import Snapshots

CHECKPOINT = re.compile(r"checkpoint-(\d+)\.(\d+|deleted)")  # its generation, and the model's version
JOURNAL = re.compile(r"journal-(\d+)")
DAMAGED = ".damaged"
SUMMARY, ATTEMPTS = "summary.json", "attempts"


class Saved(NamedTuple):
    """A checkpoint, and the stream positions that it holds."""

    generation: int
    path: Path
    cursors: dict[str, Cursor]


def find(folder: Path, pattern: re.Pattern[str]) -> dict[int, Path]:
    """The files of one sort, by generation, oldest first."""
    return {n: folder / name for n, name in sorted(_numbered(files.names_in(folder), pattern))}


class Folder:
    def __init__(self, path: Path, sync: bool) -> None:
        self.path, self.sync = path, sync
        self.kept = Snapshots(path / "snapshots")
        self.history = History(path / "history", self.kept)
        names = files.names_in(path)
        self._start(max((n for sort in (CHECKPOINT, JOURNAL) for n, _ in _numbered(names, sort)), default=0))
        self.saved: Saved | None = None  # the newest that is known to be sound
        self.bytes = 0  # of the model, as last measured
        self.changed = 0.0  # when the last record was written

    def journal_bytes(self) -> int:
        return sum(path.stat().st_size for path in find(self.path, JOURNAL).values())

    def appending(
        self, hosted: HostedModel, group: list[events.Event], meanwhile: bool
    ) -> AbstractContextManager[None]:
        """Journal events that are about to be applied."""
        self.changed = now = time.time()
        record = {"steps": hosted.steps, "fed": hosted.fed, "time": now, "events": events.to_state(group)}
        return self.journal.appending(record, meanwhile)

    def note_history(self, hosted: HostedModel, kinds: set[type], fed: int, generation: int) -> None:
        """Events of these kinds have been applied to a model that had been fed so many examples."""
        if events.Delete in kinds:
            self.history.points = []
        elif generation != (self.saved.generation if self.saved else 0):
            pass  # the journal's own checkpoint could not be written, or read
        elif hosted.model and hosted.fed > fed and not kinds & events.REPLACING:
            latest = Point(generation, hosted.fed, hosted.model.version, self.changed, self.bytes, True)
            self.history.note_examples(latest, hosted.fed - fed)

    def checkpoint(self, hosted: HostedModel) -> None:
        pieces = packing.pack(hosted.state() | {"history": self.history.points}, SNAPSHOT, SNAPSHOT_VERSION)
        self.journal.finish()
        self._start(self.generation + 1)  # first, so that no record can follow a checkpoint in an older journal
        files.make_folder(self.path)
        written = self.path / f"checkpoint-{self.generation:08}.{hosted.model.version if hosted.model else 'deleted'}"
        files.replace(written, pieces)
        self.note_checkpoint(hosted, self.generation, written)
        checkpoints = find(self.path, CHECKPOINT)
        oldest, every = [0, *checkpoints][-2], [*checkpoints.items(), *find(self.path, JOURNAL).items()]
        self.history.prune([path for generation, path in every if generation < oldest])

    def note_checkpoint(self, hosted: HostedModel, generation: int, path: Path) -> None:
        status = path.stat()
        self.saved, self.bytes = Saved(generation, path, hosted.cursors), status.st_size
        if model := hosted.model:
            when = self.changed or status.st_mtime
            self.history.note_checkpoint(Point(generation, hosted.fed, model.version, when, self.bytes, False))

    def salvage_history(self) -> None:
        """When no checkpoint can be read, nor can the list of points. The older checkpoints are points still."""
        self.history.points = [
            Point(generation, 0, int(path.suffix[1:]), path.stat().st_mtime, path.stat().st_size, False)
            for generation, path in find(self.history.folder, CHECKPOINT).items()
            if path.suffix[1:].isdigit() and int(path.suffix[1:])
        ]

    def write_summary(self, summary: Summary) -> None:
        """It only spares a start the loading of this model, so it is not synced, and may fail."""
        with contextlib.suppress(OSError), open(self.path / SUMMARY, "wb", opener=files.private) as file:
            file.write(msgspec.json.encode((self._stamp(), summary)))

    def read_summary(self) -> Summary | None:
        """If nothing has happened since it was written."""
        try:
            stamp, summary = _summaries.decode((self.path / SUMMARY).read_bytes())
        except (OSError, ValueError):
            return None
        return summary if stamp == self._stamp() else None

    def remove_drafts(self) -> None:
        for draft in self.path.rglob(f"*{files.UNFINISHED}"):
            draft.unlink()

    def set_aside(self) -> None:
        """Start afresh, keeping what could not be read for whoever wants to look into it."""
        self.journal.close()
        for name in (SUMMARY, ATTEMPTS):
            (self.path / name).unlink(missing_ok=True)
        for path in [*find(self.path, CHECKPOINT).values(), *find(self.path, JOURNAL).values()]:
            path.rename(f"{path}{DAMAGED}")
        self.history.points = []
        self.history.prune([])
        self.saved = None
        self._start(0)

    def _start(self, generation: int) -> None:
        self.generation, self.journal = generation, Journal(self.path / f"journal-{generation:08}", self.sync)

    def _stamp(self) -> str:
        return f"{__version__} {SNAPSHOT_VERSION} {self.generation} {self.journal.size}"


def _numbered(names: list[str], pattern: re.Pattern[str]) -> list[tuple[int, str]]:
    return [(int(match[1]), name) for name in names if (match := pattern.fullmatch(name))]


_summaries = msgspec.json.Decoder(tuple[str, Summary])
