"""Cuts a file into bodies that, each read alone, give the file's examples."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import IO

from passonce import limits
from passonce.data.batch import Notice
from passonce.errors import BadInput, TooLarge
from passonce.readers import splitting, tables
from passonce.readers.reading import TABLES, Columns, Reading
from passonce.readers.streaming import moved
from passonce.readers.tables.block import Block
from passonce.state import Json

PIECE_BYTES = 2**18
ANY_OBJECT = Reading("json", label="", labelled=False, skip=True)  # refuses only what nothing can be read past
IN_ARRAY = re.compile(r"(?<=^at example )\d+")
NEXT_EXAMPLE = re.compile(rb"\n[^\0- \]}]")
BLANK_LINE = re.compile(rb"(?s).*(?:\n[ \t]*\r?\n|\r[ \t]*\r(?=[^\n]))")  # up to the last one


@dataclass(slots=True)
class Piece:
    data: bytes
    lines: Sequence[int]  # in the file, for each of its own
    position: int = 0  # the examples before it in the array that it starts in
    options: dict[str, str] | None = None  # how to read it, where that is not as the file is read
    # What a table's reader had to say:
    skipped: list[BadInput] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    spec_keys: Json = field(default_factory=dict)
    columns: list[str] | None = None

    @property
    def last_line(self) -> int:
        return self.lines[min(len(self.data.rstrip().splitlines()), len(self.lines)) - 1]

    def place(self, detail: str, line: int | None) -> tuple[str, int | None]:
        """A complaint about this body, as one about the file."""
        detail = IN_ARRAY.sub(lambda number: str(int(number[0]) + self.position), detail)
        return detail, line and self.lines[min(line, len(self.lines)) - 1]


def cut(file: IO[bytes], reading: Reading, size: int = PIECE_BYTES) -> Iterator[Piece]:
    """Of about `size` bytes, in constant memory. A piece may hold no example."""
    if reading.format in TABLES:
        for block in tables.blocks(file, reading):
            yield from _table_pieces(block, reading, size)
        return
    blocks, before = splitting.blocks(file, size), 0
    try:
        for data, position in _json(blocks) if reading.format == "json" else _lines(blocks, reading.format):
            ended = data.count(b"\n")
            if splitting.returns_end_lines(reading.format):
                ended += data.count(b"\r") - data.count(b"\r\n")
            yield Piece(data, range(before + 1, before + ended + 2), position)
            before += ended
    except BadInput as error:
        raise moved(error, before) from None


def _lines(blocks: Iterable[bytes], format: str) -> Iterator[tuple[bytes, int]]:
    texts = (straddling + rest for straddling, rest in splitting.whole_lines(blocks, format))
    return ((data, 0) for data in (_sentences(texts) if format == "conll" else texts))


def _sentences(texts: Iterable[bytes]) -> Iterator[bytes]:
    held = bytearray()
    for text in texts:
        start = max(len(held) - 1, 0)
        held += text
        if found := BLANK_LINE.match(held, start):
            yield bytes(held[: found.end()])
            held = held[found.end() :]
        if len(held) > limits.BODY_BYTES:
            raise TooLarge(f"{splitting.TOO_LONG}: is there an empty line after each sentence?", 1)
    yield bytes(held)


def _json(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, int]]:
    """A cut through an array gets brackets on both its sides, in place of the comma."""
    json, opened, position = splitting.JsonFeed(ANY_OBJECT), False, 0
    for block, last in chain(((block, False) for block in blocks), [(b"", True)]):
        passing = json.reader.is_passing_over
        data = bytes(json.feed(block, last))
        if passing:  # the rest of a broken example, whose start the piece before holds
            start = found.start() if (found := NEXT_EXAMPLE.search(data)) else len(data)
            data = b"\n" * data.count(b"\n", 0, start) + data[start:]
        if opened:
            data = b"[" + re.sub(rb"\A(\s*),", rb"\1", data)
        if json.reader.is_in_array:
            body = data.rstrip()
            data = body.removesuffix(b",") + b"]" + data[len(body) :]
        yield data, position
        opened, position = json.reader.is_in_array, json.reader.position


def _table_pieces(block: Block, reading: Reading, size: int) -> Iterator[Piece]:
    """As JSON Lines, so that the header, the encoding and the delimiter are settled once for the whole file."""
    faults = [BadInput(block.faults[row], block.lines[row]) for row in sorted(block.faults)]
    end = len(block.lines) if reading.skip else min(block.faults, default=len(block.lines))
    options = {"format": "ndjson", **_listed(block.schema.forced())} | ({"on_error": "skip"} if reading.skip else {})
    keys, columns, examples = block.schema.spec_keys(), list(block.schema.features().values()), block.examples()
    rows = [row for row in range(end) if row not in block.faults]
    step = max(1, len(examples) * size // (sum(map(len, examples)) + 1))
    for part in (rows[at : at + step] for at in range(0, len(rows), step)):
        data = "".join(examples[row] for row in part).encode()
        yield Piece(data, [block.lines[row] for row in part], options=options, spec_keys=keys, columns=columns)
    if faults and not reading.skip:
        raise faults[0]
    yield Piece(b"", [], skipped=faults, notices=block.notices)


def _listed(columns: Columns) -> dict[str, str]:
    listed = {}
    for role in {role for _, role in columns}:
        csv.writer(row := io.StringIO()).writerow(name for name, its in columns if its == role)
        listed[str(role)] = row.getvalue().removesuffix("\r\n")
    return listed
