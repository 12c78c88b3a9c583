"""A file of records, appended and synced one at a time. docs/reference/storage.md defines it."""

import contextlib
import os
import struct
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from passonce import files, migrations, packing
from passonce.errors import BadSnapshot, NewerFormat
from passonce.state import State, Stored

RECORD, RECORD_VERSION = migrations.RECORD, migrations.FORMAT
MAGIC = b"\xf5passonce\r\n\x1a\0\0\0\0"
HEAD = struct.Struct("<16sQQ")  # the magic, the record's own offset, and the length of what follows
CACHED_BYTES = 2**21  # of the file's end, at most, that stay in the system's cache

_writers = ThreadPoolExecutor(32, "journal")


class Gap(NamedTuple):
    """Bytes that are no record."""

    start: int
    stop: int
    torn: bool  # it ends the file short of a whole record, as a write cut off by a crash does


class Journal:
    def __init__(self, path: Path, sync: bool) -> None:
        self.path, self.sync = path, sync
        self.size = path.stat().st_size if path.exists() else 0
        self._descriptor: int | None = None
        self._unsure = False  # whether a record that failed may still lie past the end

    @contextlib.contextmanager
    def appending(self, state: State, meanwhile: bool = False) -> Iterator[None]:
        """Write and sync one record, before the block; or, with `meanwhile`, while the block runs.

        The block must then leave the state as it is. If writing fails, the record is not there, unless the error is
        `Unsure`.
        """
        descriptor = self._open()
        writing = _writers.submit(self._write, descriptor, state) if self.sync and meanwhile else None
        if not writing:
            self._write(descriptor, state)
        try:
            yield
        finally:
            if writing:
                writing.result()

    def _write(self, descriptor: int, state: State) -> None:
        pieces = packing.pack(state, RECORD, RECORD_VERSION)
        length, end = sum(map(len, pieces)), self.size
        pieces.insert(0, HEAD.pack(MAGIC, self.size, length))
        with self._taken_back(is_whole=False):
            for piece in [b"".join(pieces)] if length < 2**20 else pieces:
                while piece:
                    written = os.pwrite(descriptor, piece, end)
                    piece, end = memoryview(piece)[written:], end + written
        if self.sync:
            with self._taken_back(is_whole=True):
                files.sync(descriptor)
            if self.size // CACHED_BYTES < end // CACHED_BYTES:
                files.uncache(descriptor, end - end % CACHED_BYTES)
        self.size = end

    @contextlib.contextmanager
    def _taken_back(self, is_whole: bool) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            try:
                self._unsure = True
                self.cut(self.size)
            except OSError:  # the next append will cut it off, but a recovery would come first and find it
                if is_whole:
                    raise files.Unsure(*error.args) from error
            raise error

    def finish(self) -> None:
        """Close it, with nothing in it but what was acknowledged."""
        if self._unsure:
            self._open()
        self.close()

    def cut(self, size: int) -> None:
        self.close()
        self.size = size
        self._open()

    def close(self) -> None:
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            os.close(descriptor)

    def _open(self) -> int:
        """Open the file, dropping whatever lies past the last whole record."""
        if self._descriptor is None:
            files.make_folder(self.path.parent)
            descriptor = files.private(self.path, os.O_WRONLY | os.O_CREAT)
            try:
                os.ftruncate(descriptor, self.size)
                files.sync(descriptor)
                files.sync_folder(self.path.parent)
            except OSError:
                os.close(descriptor)
                raise
            self._descriptor, self._unsure = descriptor, False
        return self._descriptor


def read(path: Path, size: int | None = None) -> Iterator[Stored | Gap]:
    """The sound records in order, and the gaps between them, in the first `size` bytes or in all."""
    data, at = path.read_bytes()[:size], 0
    while at < len(data):
        if found := _record(data, at):
            yield found[0]
            at = found[1]
            continue
        resume = data.find(MAGIC, at + 1)
        while resume >= 0 and _end(data, resume) is None:
            resume = data.find(MAGIC, resume + 1)
        if resume < 0:
            end = _end(data, at)
            torn = end > len(data) if end else len(data) - at < HEAD.size or not any(data[at : at + HEAD.size])
            yield Gap(at, len(data), torn)
            return
        yield Gap(at, resume, False)
        at = resume


def _end(data: bytes, at: int) -> int | None:
    """Where the record that starts here says it ends. The offset tells a head from an example that looks like one."""
    if at + HEAD.size > len(data):
        return None
    magic, offset, length = HEAD.unpack_from(data, at)
    return at + HEAD.size + length if (magic, offset) == (MAGIC, at) else None


def _record(data: bytes, at: int) -> tuple[Stored, int] | None:
    if (end := _end(data, at)) is None or end > len(data):
        return None
    try:
        return packing.unpack(memoryview(data)[at + HEAD.size : end], RECORD, RECORD_VERSION)[0], end
    except NewerFormat:
        raise
    except BadSnapshot:
        return None
