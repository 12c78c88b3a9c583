"""A data folder of models that survive crashes."""

import contextlib
import fcntl
import re
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from passonce import files, limits
from passonce.errors import BadInput, Conflict, NotFound, Unavailable, shown
from passonce.spec import MODEL_NAME
from passonce.store import events
from passonce.store.events import Event
from passonce.store.hosted.model import HostedModel
from passonce.store.writer import Writer


class Store:
    def __init__(self, path: Path, sync: bool = True) -> None:
        self.path, self.sync = path, sync
        self.writers: dict[str, Writer] = {}
        self.challengers: dict[str, list[str]] = {}  # by the name that they follow
        self.following: dict[str, str] = {}  # each challenger's leader
        self.watchers: list[Callable[[str, bool], None]] = []  # told whether a model exists, whenever that may change
        self.forward: Callable[[str, events.Follow], object] = self._forward
        self._guard = threading.Lock()
        files.make_folder(path / "models")
        self._lock = (path / "lock").open("w")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise Conflict(
                f"another server has the data folder {path}: stop it, or choose another with --data"
            ) from None

    def recover(self) -> None:
        for folder in sorted((self.path / "models").iterdir()):
            name = re.sub(r"\+([a-z])", lambda m: m[1].upper(), folder.name)
            if folder.is_dir() and re.match(MODEL_NAME, name):
                self._add(name).recover()
                self._changed(name)
        for leader, names in self.challengers.items():
            writer = self.writers.get(leader)
            comparisons = (self.writers[name].hosted.comparison for name in names)
            if writer and not writer.broken and any(c and c.followed < writer.hosted.fed for c in comparisons):
                writer.repeat(self._feed)

    def close(self) -> None:
        """Finish all accepted work, a leader's before its challengers'."""
        for name in sorted(self.writers, key=lambda name: len(self.leaders(name))):
            self.writers[name].close()
        self._lock.close()

    def hosted(self, name: str) -> HostedModel:
        """A model that exists."""
        writer = self.writers.get(name)
        if writer and writer.broken:
            raise Unavailable(writer.broken)
        if writer is None or writer.hosted.model is None:
            raise NotFound(f"there is no model {shown(name)}")
        return writer.hosted

    def names(self) -> list[str]:
        return sorted(name for name, writer in list(self.writers.items()) if writer.hosted.model or writer.broken)

    def submit(self, name: str, event: Event) -> Future[Any]:
        return self.writer(name).submit(event)

    def writer(self, name: str) -> Writer:
        if writer := self.writers.get(name):
            return writer
        with self._guard:
            if name not in self.writers:
                self.check_room(name)
                self._forget_deleted()
                self._add(name)
            return self.writers[name]

    def check_room(self, name: str) -> None:
        """Refuse a name that no model may have, and a model too many."""
        if not re.match(MODEL_NAME, name):
            raise BadInput(f"{shown(name)} cannot name a model: use up to 64 letters, digits, _, - and ., not first")
        if len(self.writers) >= limits.MODELS and len(names := self.names()) >= limits.MODELS and name not in names:
            raise Conflict(f"there are {limits.MODELS} models, which is the limit: delete one")

    def leaders(self, name: str) -> list[str]:
        """The model that this one follows, the one which that follows, and so on."""
        chain: list[str] = []
        while (name := self.following.get(name, "")) and name not in chain:
            chain.append(name)
        return chain

    def _changed(self, name: str) -> None:
        hosted = self.writers[name].hosted
        leader, old = hosted.comparison and hosted.comparison.leader, self.following.get(name)
        if leader != old:
            with self._guard:
                if old:
                    self.challengers[old] = [each for each in self.challengers[old] if each != name]
                    del self.following[name]
                if leader:
                    self.following[name], self.challengers[leader] = leader, [*self.challengers.get(leader, ()), name]
        for watcher in self.watchers:
            watcher(name, hosted.model is not None)

    def _feed(self, event: events.Follow) -> None:
        for name in self.challengers.get(event.leader, ()):
            if name not in self.leaders(name):  # two servers can close a cycle at once
                self.forward(name, event)

    def _forward(self, name: str, event: events.Follow) -> None:
        """A challenger that is too far behind misses these examples, and will say so. Its leader never waits."""
        writer = self.writers[name]
        if writer.backlog < limits.BACKLOG_BYTES:
            with contextlib.suppress(Unavailable):
                writer.submit(event)

    def _add(self, name: str) -> Writer:
        folder = re.sub("[A-Z]", lambda m: f"+{m[0].lower()}", name)  # some file systems ignore case
        self.writers[name] = writer = Writer(name, self.path / "models" / folder, self.sync, self._feed, self._changed)
        return writer

    def _forget_deleted(self) -> None:
        """Deleted names keep their keys and stream positions, but not without bound: the oldest make way."""
        deleted = [w for w in self.writers.values() if not (w.hosted.model or w.broken or w.backlog)]
        deleted.sort(key=lambda writer: bool(writer.hosted.cursors))
        for writer in deleted[: max(len(deleted) - limits.MODELS, 0)]:
            self.writers.pop(writer.name).close()
            shutil.rmtree(writer.folder.path, ignore_errors=True)
