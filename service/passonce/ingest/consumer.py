"""Feeds one model from its stream, each entry once."""

import logging
from concurrent.futures import Future
from typing import Any

from passonce.ingest import bodies
from passonce.ingest.source import Read, Source
from passonce.store.events import Position, Streamed
from passonce.store.hosted.model import Cursor
from passonce.store.writer import Writer

log = logging.getLogger("passonce")


class Consumer:
    """Reads and parses the next entries while the last ones are learned."""

    shared = False

    def __init__(self, source: Source, writer: Writer) -> None:
        self.source, self.writer, self.name = source, writer, writer.name
        self.position = self.cursor.position  # all up to here has been handed to the writer
        self.lag = 0
        self._under_way: Future[Any] | None = None

    @property
    def cursor(self) -> Cursor:
        return self.writer.hosted.cursors.get(self.source.name) or Cursor()

    def rewind(self) -> None:
        """Go on from the stored position, whatever has failed before."""
        self._settle()
        self.position = self.cursor.position

    def step(self) -> bool:
        """Read once. Returns whether anything came."""
        read = self.source.read(self.name, self.position)
        self.lag = read.lag + len(read.entries)
        if read.position != self.position:
            self.position = self._take(read)
        if not read.lag and self.position == read.position:
            self._settle()
            self.lag = 0
        return bool(read.entries)

    def _take(self, read: Read) -> Position:
        """Hand over what was read, and return where to go on."""
        events, unread = bodies.read_entries(read.entries, self.source.decode, self.writer.hosted.require_model())
        self._submit(Streamed(self.source.name, read.position, events, unread, read.notices))
        return read.position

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
        cursors = self.writer.hosted.cursors if folder.sync else folder.saved.cursors if folder.saved else {}
        if self.source.name in cursors:
            self.source.acknowledge(self.name, cursors[self.source.name].position)
