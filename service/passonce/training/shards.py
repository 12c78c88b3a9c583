"""Cuts files into shards. The cut depends on the files alone, and never on the cluster, so the model does too."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from passonce import readers
from passonce.errors import BadInput
from passonce.readers import Parsed, Reading, splitting
from passonce.training.sources import STDIN, UNPACKERS, Files, opened

LINED = ("ndjson", "libsvm", "vw")
DELIMITED = ("csv", "tsv")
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
    lines: int = 0  # once it has been read, unless it is whole

    def read(self) -> Iterator[Parsed]:
        with opened(self.path) as (file, _):
            if self.whole:
                yield from readers.stream(file, self.reading)
                return
            head = splitting.head_of(file) if self.start and self.reading.format in DELIMITED else b""
            file.seek(self.start)
            stretch = splitting.Stretch(file, self.stop)
            yield from readers.stream(io.BufferedReader(stretch), self.reading, head)
            self.lines = stretch.lines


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
    is_table, count = whole.reading.format in DELIMITED, min(count, whole.stop // (2 * splitting.SIGHT))
    with open(whole.path, "rb") as file:
        is_packed = any(map(file.read(10).startswith, UNPACKERS))
        if count < 2 or is_packed or not (is_table or whole.reading.format in LINED):
            return [whole]
        cuts = [
            splitting.row_start(file, max(whole.stop * n // count, splitting.SIGHT), is_table) for n in range(count)
        ]
    if not cuts[0] or not any(cuts[1:]):
        return [whole]
    ends = pairwise([0, *filter(None, cuts[1:]), whole.stop])
    return [replace(whole, start=start, stop=stop, whole=False) for start, stop in ends]
