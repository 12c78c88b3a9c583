"""A file as request bodies that, each read alone, give the file's examples."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO

import numpy as np

from passonce.errors import BadInput
from passonce.readers import decisions, splitting
from passonce.readers.guesses import Guesses
from passonce.readers.reading import TABLES, Parsed, Reading, moved, nothing
from passonce.readers.text import framing

BODY_BYTES = 2**18
LINE_BREAKS = re.compile(rb"\n[ \t]*")


@dataclass(slots=True)
class FilePart:
    data: bytes
    format: str
    lines: Sequence[int | None]  # in the file, for each of its own; the images of a folder have only places
    places: Sequence[str] = field(default_factory=list)  # likewise, if they come from a JSON array

    @property
    def end(self) -> str:
        return f"line {self.lines[-1]}" if self.lines[-1] else self.places[-1].removesuffix(": ")

    def located(self, detail: str, line: int | None) -> BadInput:
        """A fault in this body, as one in the file."""
        row = min(line or 0, len(self.lines)) - 1
        return BadInput((self.places[row] if line and self.places else "") + detail, line and self.lines[row])


def cut(file: IO[bytes], reading: Reading, size: int = BODY_BYTES) -> Iterator[FilePart | Parsed]:
    """Bodies of about `size` bytes, in constant memory; and between them, what was skipped or noticed in cutting."""
    if reading.format in TABLES:
        yield from _of_table(file, reading, size)
    elif reading.format == "json":
        for examples, parsed in framing.frames(splitting.blocks(file, size), reading):
            yield parsed
            if examples:
                data = b"\n".join(LINE_BREAKS.sub(b"", example.text) for example in examples)
                yield FilePart(data, "ndjson", [each.line for each in examples], [each.place for each in examples])
    else:
        yield from _of_lines(file, reading.format, size, decisions.fitted_to_file(reading, file).input == "decisions")


def _of_lines(file: IO[bytes], format: str, size: int, are_decisions: bool) -> Iterator[FilePart]:
    texts = (straddling + rest for straddling, rest in splitting.whole_lines(splitting.blocks(file, size), format))
    before = 0
    try:
        whole = splitting.whole_sentences if format == "conll" else decisions.whole_decisions if are_decisions else iter
        for data in whole(texts):
            if data.strip():
                yield FilePart(
                    data, format, range(before + 1, before + splitting.count_lines(data.rstrip(), format) + 2)
                )
            before += splitting.count_lines(data, format)
    except BadInput as error:
        raise moved(error, before) from None


def _of_table(file: IO[bytes], reading: Reading, size: int) -> Iterator[FilePart | Parsed]:
    """It is read here too, so that its header and the way that it writes numbers are settled for the whole file."""
    from passonce.readers import tables
    from passonce.readers.tables import parquet

    guesses = Guesses(",")
    for block in tables.blocks(file, reading):
        parsed = block.parsed(reading)
        guesses.add(parsed.guesses or Guesses(guesses.delimiter), 0)
        guesses.refuse_wrong(reading.settled)
        yield parsed
        rows = np.flatnonzero(np.isin(block.lines, parsed.batch.lines))
        whole = sum(column.values.nbytes for column in block.columns.values())
        for part in np.array_split(rows, min(whole // size + 1, rows.size)) if rows.size else ():
            yield FilePart(parquet.written(block, part, reading), "parquet", block.lines[part].tolist())
    yield nothing(guesses.notices(reading.settled))
