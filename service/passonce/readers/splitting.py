"""A file or a pipe of text as chunks that split no example."""

import os
import select
import stat
import time
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from passonce import limits
from passonce.errors import TooLarge
from passonce.readers import text
from passonce.readers.reading import Reading

PATIENCE = 0.05  # seconds that a slow pipe gets to fill a block
TOO_LONG = f"one example may take at most {limits.BODY_BYTES >> 20} MB"
ALWAYS_TRIED = 2**20  # bytes of an unfinished JSON example; a longer one is tried again only once it has doubled


def blocks(file: IO[bytes], size: int) -> Iterator[bytes]:
    """UTF-8, about `size` bytes at a time."""
    raw = _raw_blocks(file, size)
    first = next(raw, b"")
    whole = chain([first], raw)
    return text.from_utf16(whole) if first.startswith(text.UTF16_MARKS) else whole


def _raw_blocks(file: IO[bytes], size: int) -> Iterator[bytes]:
    read = getattr(file, "read1", file.read)
    while piece := read(size):
        pieces, held, deadline = [piece], len(piece), time.monotonic() + PATIENCE
        while held < size and has_more(file, max(deadline - time.monotonic(), 0)) and (piece := read(size - held)):
            pieces.append(piece)
            held += len(piece)
        yield b"".join(pieces)
        if not piece:
            return


def has_more(file: IO[bytes], seconds: float = 0) -> bool:
    """Whether a read would return within this time. Only a pipe or a terminal ever says no."""
    try:
        return bool(select.select([file], [], [], seconds)[0])
    except (OSError, ValueError, TypeError, AttributeError):  # it has no descriptor
        return True


def is_on_disk(file: IO[bytes]) -> bool:
    try:
        return stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except (OSError, AttributeError):  # it has no descriptor
        return False


def returns_end_lines(format: str) -> bool:
    """In JSON a carriage return is white space."""
    return format not in ("json", "ndjson")


def whole_lines(blocks: Iterable[bytes], format: str) -> Iterator[tuple[bytes, memoryview]]:
    """For each block, the lines that end in it: the one that began earlier, which is copied, and the rest."""
    carried = bytearray()
    for block in blocks:
        end = block.rfind(b"\n") + 1
        if not end and returns_end_lines(format):
            end = block.rfind(b"\r", 0, -1) + 1
        start = block.find(b"\n") + 1 or end
        if len(carried) + (start if end else len(block)) > limits.BODY_BYTES:
            raise TooLarge(TOO_LONG, 1)
        straddling = b""
        if end:
            straddling, carried = bytes(carried) + block[:start], bytearray()
        carried += block[end:]
        yield straddling, memoryview(block)[start:end]
    yield bytes(carried), memoryview(b"")


class JsonFeed:
    """Where a JSON example ends is known only by reading it, so one reader takes all the blocks, in order."""

    def __init__(self, reading: Reading) -> None:
        self.reader, self.unread, self.tried = text.Reader(), bytearray(), 0
        self.reader.start(reading)

    def feed(self, block: bytes, last: bool) -> memoryview:
        """Begin a new batch with the examples that end in this block. Returns their text."""
        self.reader.next_batch()
        self.unread += block
        if not last and self.tried >= ALWAYS_TRIED and len(self.unread) <= min(2 * self.tried, limits.BODY_BYTES):
            return memoryview(b"")
        data = bytes(memoryview(self.unread)[: None if last else _safe_end(self.unread)])
        read = self.reader.feed(data, last)
        del self.unread[:read]
        self.tried = len(self.unread)
        if self.tried > limits.BODY_BYTES:
            blank = self.unread.count(b"\n", 0, self.tried - len(self.unread.lstrip()))
            raise TooLarge(TOO_LONG, self.reader.lines_read + blank + 1)
        return memoryview(data)[:read]


def _safe_end(data: bytearray) -> int:
    """A place to stop that cuts no number, literal, escape or character in two, nor a line's start from its break."""
    return max(data.rfind(b"}"), data.rfind(b",")) + 1
