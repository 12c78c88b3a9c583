"""Where a JSON example ends is known only by reading it, so one reader takes all of a file's blocks, in order."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from passonce import limits
from passonce.errors import BadInput, TooLarge
from passonce.readers.reading import Parsed, Reading, moved
from passonce.readers.splitting import TOO_LONG
from passonce.readers.text.reader import CompiledReader, borrowed

ALWAYS_TRIED = 2**20  # bytes of an unfinished example; a longer one is tried again only once it has doubled


class JsonFeed:
    def __init__(self, reader: CompiledReader) -> None:
        self.reader, self.unread, self.tried = reader, bytearray(), 0

    def feed(self, block: bytes, last: bool) -> bytes:
        """Begin a new batch with the examples that end in this block. Returns the text that they are in."""
        self.reader.next_batch()
        self.unread += block
        if not last and self.tried >= ALWAYS_TRIED and len(self.unread) <= min(2 * self.tried, limits.BODY_BYTES):
            return b""
        data = bytes(memoryview(self.unread)[: None if last else _safe_end(self.unread)])
        del self.unread[: self.reader.feed(data, last)]
        self.tried = len(self.unread)
        if self.tried > limits.BODY_BYTES:
            blank = self.unread.count(b"\n", 0, self.tried - len(self.unread.lstrip()))
            raise TooLarge(TOO_LONG, self.reader.lines_read + blank + 1)
        return data


class Example(NamedTuple):
    text: bytes  # an object, whose syntax is sound
    line: int
    position: int  # in its array, from 1; or 0

    @property
    def place(self) -> str:
        return f"at example {self.position} of the array: " if self.position else ""


def frames(blocks: Iterable[bytes], reading: Reading) -> Iterator[tuple[list[Example], Parsed]]:
    """For each block, the examples that end in it; and what was skipped, and whether all so far is one example."""
    with borrowed(Reading(reading.format, "tokens", skip=reading.skip, exact=True)) as reader:
        json, before = JsonFeed(reader), 0
        for block, last in with_end(blocks):
            try:
                data, parsed = json.feed(block, last), reader.take()
            except BadInput as error:
                raise moved(error, before) from None
            spans = zip(np.concatenate(reader.spans).tolist(), (parsed.batch.lines + before).tolist())
            parsed.reasons, before = [moved(reason, before) for reason in parsed.reasons], before + reader.lines_read
            yield [Example(data[start:stop], line, position) for (start, stop, position), line in spans], parsed


def with_end(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    return chain(((block, False) for block in blocks), [(b"", True)])


def _safe_end(data: bytearray) -> int:
    """A place to stop that cuts no number, literal, escape or character in two, nor a line's start from its break."""
    return max(data.rfind(b"}"), data.rfind(b",")) + 1
