"""CSV and TSV. A regular block of rows is split at once; one with anything odd in it is read a row at a time."""

import codecs
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import pyarrow as pa

from passonce.data.batch import Notice
from passonce.errors import BadInput, TooLarge, Unsupported
from passonce.readers import splitting
from passonce.readers.reading import Reading
from passonce.readers.tables.block import Block, Column, strings
from passonce.readers.tables.header import DELIMITERS, OPENING_ROWS, Start, find_start
from passonce.readers.tables.quoting import ROW_BYTES, TOO_LONG, Records, row_ends
from passonce.readers.tables.rows import blocks_of, opening_block
from passonce.readers.tables.schema import Schema
from passonce_kernels.parsing.cells import GAP, split_cells
from passonce_kernels.parsing.table import CELLS

ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}  # the first that fits is taken
BLOCK, BLOCK_A_COLUMN = 2**20, 2**11  # bytes. A wide table has larger blocks, since each column of one has its cost.
OPENING_CHARS = 2**18  # where the header is looked for
BLANK = DELIMITERS + ' \n"'
IS_BLANK = np.isin(np.arange(256), list(f"{BLANK}\xa0".encode()))


def blocks(file: IO[bytes], reading: Reading, head: bytes = b"") -> Iterator[Block]:
    """Given the `head` of its table, the file is a later part of that, and its lines count from its own start."""
    first = b"" if head else splitting.head_of(file)
    encoding = _encoding(head or first)
    line, opening = _opening(b"".join(_texts([head or first], encoding, final=False)))
    if not opening:
        if len(first) >= splitting.HEAD_BYTES:
            raise BadInput("there is no table here: the file starts with megabytes of empty lines")
        return
    start = find_start(opening, line, reading)
    start.schema.dialect = f"{ENCODINGS[encoding]}, {start.schema.delimiter!r} between cells, {start.schema.dialect}"
    if encoding == "cp1252":  # one bad byte makes a whole file of UTF-8 look like this
        start.schema.notices.append(
            Notice("encoding", f"the table is not UTF-8, and was read as {ENCODINGS[encoding]}")
        )
    size = min(max(BLOCK, BLOCK_A_COLUMN * len(start.schema.names)), 16 * BLOCK)
    raw = chain((first[at : at + size] for at in range(0, len(first), size)), splitting.raw_blocks(file, size))
    yield from _blocks(_texts(raw, encoding), start._replace(end=0, faults=[]) if head else start)


def _encoding(head: bytes) -> str:
    if head.isascii() and b"\0" not in head[:8]:
        return "utf_8"
    from charset_normalizer import from_bytes

    even = head[: len(head) - len(head) % 2] if head[:2] in splitting.UTF16_MARKS else head
    matches = {match.encoding for match in from_bytes(even, cp_isolation=list(ENCODINGS), threshold=float("inf"))}
    encoding = next((name for name in ENCODINGS if name in matches), None)
    if encoding is None or (encoding != "utf_16" and b"\0" in head[:8]):
        advice = "for a workbook, use format=xlsx" if head.startswith(b"PK") else "save the table as CSV in UTF-8"
        raise Unsupported(f"this is not text in UTF-8, UTF-16 or Windows-1252: {advice}")
    return encoding


def _texts(raw: Iterable[bytes], encoding: str, final: bool = True) -> Iterator[bytes]:
    """Whole lines of UTF-8 that end in LF. Bytes that do not fit the encoding stay, for their row to be refused."""
    if encoding == "utf_16":
        raw = splitting.from_utf16(raw, final)
    elif encoding == "cp1252":
        raw = (block.decode(encoding, "surrogateescape").encode(errors="surrogateescape") for block in raw)
    for straddling, rest in splitting.whole_lines(raw, "csv"):
        if text := (straddling + rest).removeprefix(codecs.BOM_UTF8):
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
            yield text if text.endswith(b"\n") else text + b"\n"


def _opening(text: bytes) -> tuple[int, list[str]]:
    """The first lines from the first that is not empty, and its number."""
    start, opening = text.rfind(b"\n", 0, len(text) - len(text.lstrip(BLANK.encode()))) + 1, list[str]()
    for line in islice(io.BytesIO(text[start:]), OPENING_ROWS):
        if len(opening) <= 5 or sum(map(len, opening)) < OPENING_CHARS:
            opening.append(line.decode(errors="replace"))
    return text.count(b"\n", 0, start) + 1, opening


def _blocks(texts: Iterator[bytes], start: Start) -> Iterator[Block]:
    line, carried = 1, b""  # the number of the next line, and lines of a row that has not ended
    yield opening_block(start)
    try:
        for text in chain(texts, [b""]):
            last, text = not text, carried + text
            if line <= start.end:
                *above, text = text.split(b"\n", start.end + 1 - line)
                line += len(above)
            found = row_ends(text, start.schema.delimiter, last)
            if found and (block := _split(text, found[0], line + found[1][:-1], start)):
                line, carried = line + int(found[1][-1]), text[found[0][-1] :]
                yield block
            else:
                lines = io.StringIO(text.decode(errors="surrogateescape").replace("\n\ufeff", "\n"), "\n")
                records = Records(lines, start.schema.delimiter, line, last)
                yield from blocks_of(records, start, _column)
                line, carried = records.line, "".join(records.taken).encode(errors="surrogateescape")
            if len(carried) >= ROW_BYTES:
                raise TooLarge(TOO_LONG, line)
    except TooLarge as error:
        raise TooLarge(error.detail, max(error.line or 0, line)) from None


def _column(_: int, cells: Iterable[str]) -> Column:
    return strings(CELLS, [cell.encode(errors="surrogateescape") for cell in cells])


def _split(text: bytes, ends: np.ndarray, lines: np.ndarray, start: Start) -> Block | None:
    """None if a row is blank, is of another width, is the header again, or has a cell under no heading."""
    schema, starts = start.schema, np.append(0, ends[:-1])
    doubtful = np.flatnonzero(
        IS_BLANK[np.frombuffer(text, np.uint8)[starts]] & (ends - starts < 4 * len(schema.names) + 64)
    )
    if not schema.delimiter.isascii() or schema.delimiter == " ":
        return None
    if any(
        not text[a:b].replace(b"\xc2\xa0", b"").strip(BLANK.encode())
        for a, b in zip(starts[doubtful].tolist(), ends[doubtful].tolist())
    ):
        return None
    spans_lines = text.count(b"\n", starts[-1], ends[-1]) > 1 or lines[-1] - lines[0] >= lines.size
    if b'"' in text:
        columns = _quoted_columns(pa.py_buffer(text)[: ends[-1]], schema, spans_lines)
    else:
        columns = _plain_columns(text, schema, lines.size)
    if not columns:
        return None
    texts = (column.buffers()[2] for column in columns)
    if start.header and all(cell.encode() in text.to_pybytes() for cell, text in zip(start.header, texts)):
        return None
    if len(columns[0]) != lines.size or schema.delimiter == "\t" and spans_lines:  # stray quotes may enclose whole rows
        return None
    unheaded = [
        at for at, name in enumerate(schema.names) if not name and columns[at].buffers()[2].to_pybytes().strip()
    ]
    return Block(
        schema, {at: Column(CELLS, values) for at, values in enumerate(columns)}, lines, [], schema.unheaded(unheaded)
    )


def _plain_columns(text: bytes, schema: Schema, rows: int) -> list[Any] | None:
    if (width := len(schema.names)) * rows > len(text):
        return None
    ends, starts = np.zeros((width, rows + 1), np.int32), np.empty(width, np.int64)
    data = np.empty(len(text) + GAP * width, np.uint8)
    if not split_cells(np.frombuffer(text, np.uint8), ord(schema.delimiter), ends, starts, data):
        return None
    buffers = ([None, pa.py_buffer(own), pa.py_buffer(data[at : at + own[-1]])] for own, at in zip(ends, starts))
    return [pa.Array.from_buffers(pa.binary(), rows, each) for each in buffers]


def _quoted_columns(text: Any, schema: Schema, spans_lines: bool) -> list[Any] | None:
    from pyarrow import csv

    names = [str(at) for at in range(len(schema.names))]
    try:
        table = csv.read_csv(
            text,
            csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            csv.ParseOptions(delimiter=schema.delimiter, newlines_in_values=spans_lines),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.binary())),
        )
    except pa.ArrowInvalid:
        return None
    return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
