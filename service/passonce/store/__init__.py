"""A data folder of models that survive crashes."""

import contextlib
import fcntl
import re
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, wait
from itertools import groupby
from pathlib import Path
from typing import Any

from passonce import files, limits
from passonce.data.batch import Batch
from passonce.errors import BadInput, Conflict, NotFound, TooLarge, Unavailable, shown
from passonce.learners.base.growth import growth
from passonce.model import Model
from passonce.spec import MODEL_NAME
from passonce.store import events, recovery
from passonce.store.events import Event
from passonce.store.hosted.model import HostedModel
from passonce.store.writer import Writer

IDLE_SECONDS = 2.0  # after which a model rests
BYTES_A_SECOND = 250_000  # a larger model costs more to load, so it is idle for longer before it is put away
RECENT = 32  # the models used last stay loaded however idle, if there is room
DELETED_NAMES = 1000  # that keep their keys and stream positions


class Store:
    def __init__(self, path: Path, sync: bool = True, memory: int = 2**62) -> None:
        """`memory` is for the models that are loaded, in bytes."""
        self.path, self.sync, self.memory = path, sync, memory
        self.writers: dict[str, Writer] = {}
        self.challengers: dict[str, list[str]] = {}  # by the name that they follow
        self.following: dict[str, str] = {}  # each challenger's leader
        self.watchers: list[Callable[[str, bool], None]] = []  # told whether a model exists, whenever that may change
        self.forward: Callable[[str, events.Forwarded], object] = self._forward
        self._spellings: defaultdict[str, list[str]] = defaultdict(list)  # by the name in lower case
        self._wanted = 0  # bytes that a model was refused since the last tidying
        self._guard = threading.Lock()
        self._recovering = threading.Lock()  # a stop in the middle of a replay would pass for a death there
        files.make_folder(path / "models")
        self._lock = open(path / "lock", "w", opener=files.private)  # noqa: SIM115
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise Conflict(
                f"another server has the data folder {path}: stop it, or choose another with --data"
            ) from None

    def recover(self) -> None:
        """Replay the models that were in use. The others are known by their summaries until they are asked for."""
        room = self.memory
        for folder in sorted(files.names_in(self.path / "models")):
            name = re.sub(r"\+([a-z])", lambda m: m[1].upper(), folder)
            if re.match(MODEL_NAME, name) and (self.path / "models" / folder).is_dir():
                with self._recovering:
                    if self._lock.closed:
                        raise Unavailable("the server is shutting down")
                    (writer := self._add(name)).recover()
                    if writer.hosted and ((room := room - writer.folder.bytes) < 0 or len(Writer.active) > RECENT):
                        writer.rest(put_away=True)
        for leader, names in self.challengers.items():
            led, followed = self.writers.get(leader), [self.writers[name].summary.followed for name in names]
            if led and not led.broken and followed and min(followed) < led.summary.fed:
                recovery.repeat(led.folder, leader, self._feed)

    def warm(self) -> None:
        """Begin to load the models that were used last."""
        room = self.memory // 2
        for writer in sorted(self.writers.values(), key=lambda writer: -writer.used)[:RECENT]:
            if writer.summary.exists and (room := room - writer.folder.bytes) > 0:
                writer.load()

    def close(self) -> None:
        """Finish all accepted work, a leader's before its challengers'."""
        with self._recovering:
            busy = [w for w in list(self.writers.values()) if w.hosted or w.backlog or w.name in self.following]
            for _, level in groupby(sorted(busy, key=self._depth), self._depth):
                wait([writer.close() for writer in level])
            for writer in list(self.writers.values()):
                writer.closed = True
            self._lock.close()

    def exists(self, name: str) -> bool:
        """Even if it could not be recovered."""
        return bool((writer := self.writers.get(name)) and (writer.summary.exists or writer.broken))

    def names(self) -> list[str]:
        return sorted(filter(self.exists, list(self.writers)))

    def require(self, name: str) -> Writer:
        """The writer of a sound model."""
        if not self.exists(name):
            raise NotFound(f"there is no model {shown(name)}")
        if (writer := self.writers[name]).broken:
            raise Unavailable(writer.broken)
        return writer

    def hosted(self, name: str) -> HostedModel:
        return self.require(name).loaded()

    def submit(self, name: str, event: Event) -> Future[Any]:
        return self.writer(name).submit(event)

    def writer(self, name: str) -> Writer:
        if writer := self.writers.get(name):
            return writer
        _check_name(name)
        try:
            with self._guard:
                return self.writers.get(name) or self._add(name)
        except OSError as error:
            raise files.disk_error(error) from error

    def check_new(self, name: str) -> None:
        """If there is no such model: refuse a name that none may have or that is another's, and a model too many."""
        if self.exists(name):
            return
        _check_name(name)
        for other in self._spellings.get(name.lower(), ()):
            if other != name and (self.exists(other) or self.writers[other].backlog):
                raise Conflict(f"there is no model {name!r}, but there is {other!r}: use that, or a name less like it")
        if len(self.writers) >= limits.MODELS and len(self.names()) >= limits.MODELS:
            raise Conflict(f"there are {limits.MODELS:,} models, which is the limit: delete one")

    def check_growth(self, name: str, model: Model, batch: Batch) -> None:
        """Before these examples are journalled or anything is allocated for them."""
        if more := growth(model.learner, batch):
            if more > limits.ROW_GROWTH_BYTES * len(batch):
                raise TooLarge(
                    f"these new features, times the model's classes, would take about {more >> 20:,} MB, and a row may"
                    f" add {limits.ROW_GROWTH_BYTES >> 20} MB: send fewer features, or lower max_features"
                )
            now = writer.folder.bytes if (writer := self.writers.get(name)) else 0
            self.make_room(name, now, now + more)

    def make_room(self, name: str, now: int, after: int) -> None:
        """A model is about to grow from so many bytes to so many. Saving it takes as much again."""
        if after > max(now, self.memory // 2):
            raise TooLarge(
                f"this would grow the model to about {after >> 20:,} MB, and this server has room for"
                f" {self.memory >> 21:,} MB in one: send fewer features or classes, lower max_features, or add memory"
            )
        if after - now > 2**20:
            folder = self.writer(name).folder
            with self._guard:
                if sum(w.folder.bytes for w in self._loaded() if w.name != name) + after > self.memory:
                    self._wanted = after
                    raise Unavailable("the server is putting other models away to make room: try again shortly")
                folder.bytes = max(folder.bytes, after)

    def tidy(self) -> None:
        """Let idle models rest, and put away those that are not worth their memory. To be called now and then."""
        now, (room, self._wanted) = time.time(), (self.memory - self._wanted, 0)
        for rank, writer in enumerate(sorted(self._loaded(), key=lambda writer: -writer.used)):
            idle, room = now - writer.used, room - writer.folder.bytes
            stale = rank >= RECENT and idle > IDLE_SECONDS + writer.folder.bytes / BYTES_A_SECOND
            away = stale or (room < 0 and rank > 0)
            if not writer.backlog and (
                away or (writer in Writer.active and now - writer.folder.changed > IDLE_SECONDS)
            ):
                writer.submit(lambda writer=writer, away=away: writer.rest(away))  # type: ignore[misc]
        self._forget_deleted()

    def leaders(self, name: str) -> list[str]:
        """The model that this one follows, the one which that follows, and so on."""
        chain: list[str] = []
        while (name := self.following.get(name, "")) and name not in chain:
            chain.append(name)
        return chain

    def _depth(self, writer: Writer) -> int:
        return len(self.leaders(writer.name))

    def _loaded(self) -> list[Writer]:
        return [writer for writer in list(self.writers.values()) if writer.hosted]

    def _changed(self, name: str) -> None:
        writer = self.writers[name]
        leader, old = writer.summary.leader, self.following.get(name)
        if leader != old:
            with self._guard:
                if old:
                    self.challengers[old] = [each for each in self.challengers[old] if each != name]
                    del self.following[name]
                if leader:
                    self.following[name], self.challengers[leader] = leader, [*self.challengers.get(leader, ()), name]
        for watcher in self.watchers:
            watcher(name, writer.summary.exists and not writer.broken)

    def _feed(self, event: events.Forwarded) -> None:
        for name in self.challengers.get(event.leader, ()):
            if name not in self.leaders(name):  # two servers can close a cycle at once
                self.forward(name, event)

    def _forward(self, name: str, event: events.Forwarded) -> None:
        """A challenger that is too far behind misses these examples, and will say so. Its leader never waits."""
        writer = self.writers[name]
        if writer.backlog < limits.BACKLOG_BYTES:
            with contextlib.suppress(Unavailable):
                writer.submit(event)

    def _add(self, name: str) -> Writer:
        folder = re.sub("[A-Z]", lambda m: f"+{m[0].lower()}", name)  # some file systems ignore case
        self.writers[name] = writer = Writer(name, self.path / "models" / folder, self.sync, self._feed, self._changed)
        self._spellings[name.lower()].append(name)
        return writer

    def _forget_deleted(self) -> None:
        """Deleted names keep their keys and stream positions, but not without bound: the oldest make way."""
        gone = [w for w in list(self.writers.values()) if not (w.summary.exists or w.hosted or w.broken or w.backlog)]
        gone.sort(key=lambda writer: (bool(writer.summary.cursors), writer.used))
        for writer in gone[:-DELETED_NAMES]:
            with self._guard:
                self.writers.pop(writer.name).close()
                self._spellings[writer.name.lower()].remove(writer.name)
                shutil.rmtree(writer.folder.path, ignore_errors=True)


def _check_name(name: str) -> None:
    if not re.match(MODEL_NAME, name):
        raise BadInput(f"{shown(name)} cannot name a model: use up to 64 letters, digits, _, - and ., not first")
