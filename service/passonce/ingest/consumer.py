"""Feeds one model from its stream, each entry once."""

import logging
from concurrent.futures import Future
from typing import Any

import numpy as np

from passonce.ingest import bodies
from passonce.ingest.budget import Budget
from passonce.ingest.source import MOST_ENTRIES, Read, Source
from passonce.store import Store
from passonce.store.events import Position, Streamed
from passonce.store.hosted.model import Cursor

log = logging.getLogger("passonce")


class Consumer:
    """Reads and parses the next entries while the last ones are learned."""

    shared = False

    def __init__(self, source: Source, store: Store, name: str, budget: Budget) -> None:
        self.source, self.store, self.name, self.budget = source, store, name, budget
        self.writer = store.writer(name)
        self.position = self.cursor.position  # all up to here has been handed to the writer
        self.lag, self._most = 0, MOST_ENTRIES
        self._under_way: Future[Any] | None = None

    @property
    def cursor(self) -> Cursor:
        return self.writer.summary.cursors.get(self.source.name) or Cursor()

    def rewind(self) -> None:
        """Go on from the stored position, whatever has failed before."""
        self._settle()
        self.position = self.cursor.position

    def step(self) -> bool:
        """Read once. Returns whether anything came."""
        read = self.source.read(self.name, self.position, self._digests, self._most)
        self.lag = read.lag + len(read.entries)
        if read.position != self.position:
            try:
                self.position = self._take(read)
                self._most = min(self._most + self._most // 8 + 1, MOST_ENTRIES)
            except bodies.Overfull:
                self._most = max(len(read.entries) // 4, 1)
                self.rewind()
        if not read.lag and self.position == read.position:
            self._settle()
            self.lag = 0
        return bool(read.entries)

    def _take(self, read: Read) -> Position:
        """Hand over what was read, and return where to go on."""
        model, size = self.writer.loaded().require_model(), self.budget.cost(read.bytes)
        self.budget.reserve(size).result()
        try:
            events, unread = bodies.read_entries(
                read.entries,
                self.source.decode,
                lambda options: self.budget.within(model.reading(options)),
                lambda batch: self.store.check_growth(self.name, model, batch),
            )
            digests = np.frombuffer(read.digests, np.uint8)
            self._submit(Streamed(self.source.name, read.position, events, unread, read.notices, digests))
        finally:
            self.budget.release(size)
        return read.position

    def _digests(self) -> bytes:
        self._settle()
        return bytes(self.writer.loaded().digests.get(self.source.name, b""))

    def _submit(self, event: Streamed) -> Future[Any]:
        self._settle()
        for notice in event.notices:
            log.warning("%s: %s", self.name, notice.detail)
        self._under_way = self.writer.submit(event)
        return self._under_way

    def _settle(self) -> None:
        """Wait until what was handed over is stored, and then tell the source."""
        under_way, self._under_way = self._under_way, None
        if under_way:
            under_way.result()
        if (cursor := self.cursor).refused:
            self.source.reject(self.name, cursor.refused)
            log.warning("%s: %d entries went to the dead letters", self.name, len(cursor.refused))
            self.writer.submit(Streamed(self.source.name, cursor.position, shared=self.shared)).result()
        self._acknowledge()

    def _acknowledge(self) -> None:
        folder = self.writer.folder
        cursors = self.writer.summary.cursors if folder.sync else folder.saved.cursors if folder.saved else {}
        if self.source.name in cursors:
            self.source.acknowledge(self.name, cursors[self.source.name].position)
