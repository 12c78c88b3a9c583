"""Keeps one model level with the shared log, and shares its checkpoints with the other servers."""

import dataclasses
import logging
from collections.abc import Callable
from concurrent.futures import Future
from itertools import chain, groupby
from typing import Any

import msgspec
import numpy as np

from passonce import packing
from passonce.errors import BadSnapshot, NewerFormat, PassonceError
from passonce.ingest import bodies
from passonce.ingest.consumer import Consumer
from passonce.ingest.redis.reader import START, order, pairs
from passonce.ingest.redis.source import RedisSource
from passonce.ingest.source import Entry, Read
from passonce.store import events
from passonce.store.events import Adopt, Event, Position, Streamed
from passonce.store.folder import Saved
from passonce.store.journal import RECORD, RECORD_VERSION

log = logging.getLogger("passonce")

MODELS = "passonce:models"  # a hash: each name's first event, which comes before its stream
SNAPSHOT = "passonce:snapshot:"
EVENT = b"event"
PIECE = 2**26  # of a checkpoint, for Redis takes strings of up to 512 MB

# A full Redis refuses a whole transaction, but lets a script go on once it has made a first write that frees memory.
SWAP = "redis.call('DEL', KEYS[1]) redis.call('HSET', KEYS[1], unpack(ARGV))"


def encode(event: Event) -> bytes:
    return b"".join(packing.pack({"events": events.to_state([event])}, RECORD, RECORD_VERSION))


def decode(data: bytes) -> Event:
    (event,) = events.from_state(packing.unpack(data, RECORD, RECORD_VERSION)[0].part("events"))
    return event


def rank(position: Position) -> tuple[int, int]:
    return order(position.get("entry", START))


class Replica(Consumer):
    """An entry is a producer's `data`, or an `event` that a server added with a `ticket` by which it awaits it."""

    shared = True
    source: RedisSource

    def __init__(self, tickets: dict[bytes, Future[Any]], is_full: Callable[[], bool], *consumer: Any) -> None:
        super().__init__(*consumer)
        self.is_full = is_full
        self.tickets = tickets
        self._offered: Saved | None = None

    def rewind(self) -> None:
        """A newcomer starts from the shared checkpoint, or else from the name's first event."""
        if self.writer.broken:
            self.writer.submit(events.Delete()).result()
        if not (self.writer.summary.cursors or self._adopt({})):
            first = self.source.client.hget(MODELS, self.name)
            self._submit(self._streamed({}, [decode(first) if first else events.Create({})])).result()
        super().rewind()

    def _streamed(self, after: Position, *contents: Any) -> Streamed:
        return dataclasses.replace(Streamed(self.source.name, after, *contents), shared=True)

    def _take(self, read: Read) -> Position:
        count = read.position.get("count", 0) - len(read.entries)
        if (read.notices or count != self.position.get("count", 0)) and self._adopt(self.position):
            self.lag += 1
            return self.cursor.position
        for from_servers, grouped in groupby(read.entries, key=lambda entry: entry[1][0] == EVENT):
            run = list(grouped)
            count += len(run)
            after = read.position | {"entry": run[-1][0], "count": count}
            (self._apply_events if from_servers else self._apply_data)(run, after)
        if read.notices or not read.entries:
            self._submit(self._streamed(read.position, [], [], read.notices)).result()
            self.writer.submit(events.Checkpoint()).result()  # the log no longer leads here, so newcomers need this
        return read.position

    def _apply_data(self, run: list[Entry], after: Position) -> None:
        if model := self.writer.loaded().model:
            read = bodies.read_entries(run, self.source.decode, model.reading, lambda _: None)  # as every server would
            self._submit(self._streamed(after, *read))
        else:
            self._submit(self._streamed(after, [], [(id_, {"detail": "the model was deleted"}) for id_, _ in run]))

    def _apply_events(self, run: list[Entry], after: Position) -> None:
        """These may change how later entries are read, so they are awaited."""
        event, tickets = self._streamed(after), []
        for id_, fields in run:
            try:
                event.events.append(decode(fields[1]))
                tickets.append(fields[-1])
            except NewerFormat:
                raise  # going on without it would part this server from the others
            except (BadSnapshot, ValueError, TypeError) as error:
                event.unread.append((id_, {"detail": f"the field 'event' is for servers: {error}"}))
        outcomes = self._submit(event).result()
        for ticket, outcome in zip(tickets, outcomes):
            if done := self.tickets.pop(ticket, None):
                (done.set_exception if isinstance(outcome, PassonceError) else done.set_result)(outcome)

    def _adopt(self, position: Position) -> bool:
        """Take on the shared checkpoint, if it is past this position."""
        if rank(shared := self._shared_position()) <= rank(position):
            return False
        self._settle()
        fields = pairs(self.source.client.hgetall(SNAPSHOT + self.name))
        data = b"".join(fields[field] for field in sorted(fields) if field.startswith(b"piece"))
        log.info("%s: starting from the shared snapshot at %s", self.name, shared["entry"])
        self.writer.submit(Adopt(np.frombuffer(data, np.uint8))).result()
        return True

    def _acknowledge(self) -> None:
        """Share a new checkpoint. The log is trimmed up to the one before, so a server just behind needs neither.

        If Redis is full, it is trimmed up to a new one.
        """
        folder, key, full = self.writer.folder, SNAPSHOT + self.name, self.source.trim and self.is_full()
        if full and rank(self._shared_position()) < rank(self.cursor.position):
            self.writer.submit(events.Checkpoint()).result()
        saved = folder.saved
        if saved is None or (saved is self._offered and not full) or not saved.cursors:
            return
        shared, position = self._shared_position(), saved.cursors[self.source.name].position
        if rank(shared) < rank(position):
            try:
                data = saved.path.read_bytes()
            except FileNotFoundError:  # a newer one has taken its place
                return
            pieces = [(f"piece{at:016}", data[at : at + PIECE]) for at in range(0, len(data), PIECE)]
            self.source.client.eval(SWAP, 1, key, "position", msgspec.json.encode(position), *chain(*pieces))
        if full or rank(shared) < rank(position):
            self.source.acknowledge(self.name, position if full else shared)
        self._offered = saved

    def _shared_position(self) -> Position:
        return msgspec.json.decode(self.source.client.hget(SNAPSHOT + self.name, "position") or b"{}")
