"""Cuts a file or a pipe into blocks that split no example: for threads, for requests, and for shards."""

import codecs
import contextlib
import io
import os
import re
import select
import shutil
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any

from passonce import limits
from passonce.errors import BadInput, TooLarge

PATIENCE = 0.05  # seconds that a slow pipe gets to fill a block
TOO_LONG = f"one example may take at most {limits.BODY_BYTES >> 20} MB"
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
HEAD_BYTES = 2**22  # of a table, which settle its encoding and its header
GLANCE = 2**16  # the bytes that tell what kind of input a new model is sent
SIGHT = 2**16  # the bytes on each side of a shard's start that are looked at
BLANK_LINE = re.compile(rb"(?s).*(?:\n[ \t]*\r?\n|\r[ \t]*\r(?=[^\n]))")  # up to the last one


def blocks(file: IO[bytes], size: int) -> Iterator[bytes]:
    """UTF-8, about `size` bytes at a time."""
    raw = raw_blocks(file, size)
    first = next(raw, b"")
    whole = chain([first], raw)
    return from_utf16(whole) if first.startswith(UTF16_MARKS) else whole


def raw_blocks(file: IO[bytes], size: int) -> Iterator[bytes]:
    read = getattr(file, "read1", file.read)
    while part := read(size):
        parts, held, deadline = [part], len(part), time.monotonic() + PATIENCE
        while held < size and has_more(file, max(deadline - time.monotonic(), 0)) and (part := read(size - held)):
            parts.append(part)
            held += len(part)
        yield b"".join(parts)
        if not part:
            return


def from_utf16(blocks: Iterable[bytes], final: bool = True) -> Iterator[bytes]:
    """What PowerShell's `>` writes, as UTF-8. Unless they are `final`, the blocks may end within a character."""
    decoder = codecs.getincrementaldecoder("utf-16")()
    try:
        yield from (decoder.decode(block).encode() for block in blocks)
        decoder.decode(b"", final)
    except UnicodeError:
        raise BadInput("this starts as UTF-16 text but is damaged; save it as UTF-8") from None


def glance(file: IO[bytes]) -> bytes:
    """The next bytes, which stay unread. Of a pipe, only what has come."""
    if not is_on_disk(file):
        return file.peek(GLANCE) if hasattr(file, "peek") else b""
    start, head = file.tell(), file.read(GLANCE)
    file.seek(start)
    return head


def head_in_utf8(data: bytes) -> bytes:
    head = bytes(data[:GLANCE])
    return head.decode("utf-16", "ignore").encode() if head[:2] in UTF16_MARKS else head


def head_of(file: IO[bytes]) -> bytes:
    head = file.read(HEAD_BYTES)
    return head + file.readline(4 * HEAD_BYTES) if len(head) == HEAD_BYTES else head


@contextlib.contextmanager
def seekable(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """The file, or a copy of a pipe."""
    with contextlib.ExitStack() as stack:
        if not file.seekable():
            shutil.copyfileobj(file, file := stack.enter_context(tempfile.TemporaryFile()))
        yield file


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


def count_lines(text: bytes, format: str) -> int:
    """Those that end in it."""
    return text.count(b"\n") + (text.count(b"\r") - text.count(b"\r\n") if returns_end_lines(format) else 0)


def whole_sentences(texts: Iterable[bytes]) -> Iterator[bytes]:
    """From whole lines of CoNLL."""
    held = bytearray()
    for text in texts:
        start = max(len(held) - 1, 0)
        held += text
        if found := BLANK_LINE.match(held, start):
            yield bytes(held[: found.end()])
            held = held[found.end() :]
        if len(held) > limits.BODY_BYTES:
            raise TooLarge(f"{TOO_LONG}: is there an empty line after each sentence?", 1)
    yield bytes(held)


def row_start(file: IO[bytes], near: int, is_table: bool) -> int | None:
    """The next place where a row surely starts, if one is in sight."""
    file.seek(near - SIGHT)
    seen = file.read(2 * SIGHT)
    end = seen.find(b"\n", SIGHT) + 1
    is_utf16 = b"\0" in seen
    has_open_quotes = is_table and any(line.count(b'"') % 2 for line in seen.split(b"\n")[1:-1])
    return None if not end or is_utf16 or has_open_quotes else near - SIGHT + end


class Stretch(io.RawIOBase):
    """The bytes of a file from where it is up to `stop`, and a count of their lines."""

    def __init__(self, file: IO[bytes], stop: int) -> None:
        self.file, self.stop, self.lines = file, stop, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.file.read(min(len(buffer), self.stop - self.file.tell()))
        buffer[: len(data)], self.lines = data, self.lines + data.count(b"\n")
        return len(data)
