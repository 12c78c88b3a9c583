"""Cuts files into shards. The cut depends on the files alone, and never on the cluster, so the model does too."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import IO, Any

import numpy as np

from passonce import readers
from passonce.errors import BadInput
from passonce.readers import Parsed, Reading
from passonce.readers.streaming import moved
from passonce.training.sources import STDIN, UNPACKERS, Files, opened

LINED = ("ndjson", "libsvm", "vw")
DELIMITED = ("csv", "tsv")
SIGHT = 2**16  # the bytes on each side of a cut that are looked at
FEW, FEW_BYTES = 8, 2**20  # a shard for each megabyte up to 8, then one for each 64 MB up to 64
MANY, MANY_BYTES = 64, 2**26


@dataclass(slots=True)
class Piece:
    """Whole lines of a file, or all of it. Line numbers count from its own start."""

    number: int  # of the file
    path: str
    reading: Reading
    start: int
    stop: int
    whole: bool = True
    opening: int = 0  # a table's first bytes, which are read again for its header and the looks of its columns
    lines: int = 0  # those read so far, unless it is whole

    def read(self) -> Iterator[Parsed]:
        with opened(self.path) as (file, _):
            if self.whole:
                yield from readers.stream(file, self.reading)
                return
            opening = file.read(self.opening)
            lines, repeated = opening.count(b"\n"), 0
            if opening and self.reading.skip:
                repeated = readers.read(opening, self.reading).skipped
            file.seek(self.start)
            self.lines = 0
            try:
                for parsed in readers.stream(io.BufferedReader(_Stretch(opening, file, self)), self.reading):
                    batch, again = parsed.batch, min(repeated, parsed.skipped)
                    batch = batch.slice(int(np.count_nonzero(batch.lines <= lines)), len(batch))
                    reasons = [moved(reason, -lines) for reason in parsed.reasons[again:]]
                    batch.lines = batch.lines - lines
                    yield replace(parsed, batch=batch, skipped=parsed.skipped - again, reasons=reasons)
                    repeated -= again
            except BadInput as error:
                raise moved(error, -lines) from None


class _Stretch(io.RawIOBase):
    """An opening and then a piece's bytes, whose lines it counts."""

    def __init__(self, opening: bytes, file: IO[bytes], piece: Piece) -> None:
        self.opening, self.file, self.piece = io.BytesIO(opening), file, piece

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (data := self.opening.read(len(buffer))):
            data = self.file.read(min(len(buffer), self.piece.stop - self.file.tell()))
            self.piece.lines += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        buffer[: len(data)] = data
        return len(data)


def cut(files: Files, readings: Sequence[Reading], count: int | None = None) -> list[list[Piece]]:
    """At most `count` shards of about equal size, which in order are the files in order."""
    for number, path in enumerate(files.paths):
        if path == STDIN or not os.path.isfile(path):
            raise BadInput(f"workers read the files themselves, so {files.name(number)} must be an ordinary file")
    sizes = [os.path.getsize(path) for path in files.paths]
    total = max(sum(sizes), 1)
    count = count or min(max(len(sizes), min(total // FEW_BYTES, FEW), total // MANY_BYTES), MANY)
    pieces = []
    for number, (path, reading, size) in enumerate(zip(files.paths, readings, sizes)):
        pieces += _split(Piece(number, os.path.abspath(path), reading, 0, size), round(count * size / total))
    lengths = np.array([piece.stop - piece.start for piece in pieces])
    places = np.minimum((lengths.cumsum() - lengths / 2) * count // total, count - 1)
    return [[piece for _, piece in shard] for _, shard in groupby(zip(places, pieces), key=lambda pair: pair[0])]


def _split(whole: Piece, count: int) -> list[Piece]:
    is_table, count = whole.reading.format in DELIMITED, min(count, whole.stop // (2 * SIGHT))
    with open(whole.path, "rb") as file:
        is_packed = any(map(file.read(10).startswith, UNPACKERS))
        if count < 2 or is_packed or not (is_table or whole.reading.format in LINED):
            return [whole]
        opening, *cuts = (_line_end(file, max(whole.stop * n // count, SIGHT), is_table) for n in range(count))
    if not opening or not any(cuts):
        return [whole]
    return [
        replace(whole, start=start, stop=stop, whole=False, opening=opening if is_table and start else 0)
        for start, stop in pairwise([0, *filter(None, cuts), whole.stop])
    ]


def _line_end(file: IO[bytes], near: int, is_table: bool) -> int | None:
    """The next place where a row surely ends, if one is in sight."""
    file.seek(near - SIGHT)
    seen = file.read(2 * SIGHT)
    end = seen.find(b"\n", SIGHT) + 1
    is_utf16 = b"\0" in seen
    has_open_quotes = is_table and any(line.count(b'"') % 2 for line in seen.split(b"\n")[1:-1])
    return None if not end or is_utf16 or has_open_quotes else near - SIGHT + end
