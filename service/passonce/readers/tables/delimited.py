"""CSV and TSV, a block of rows at a time."""

from collections.abc import Iterator
from itertools import chain
from typing import IO

from passonce.data.batch import Faults, Notice
from passonce.errors import shown
from passonce.readers.reading import Reading
from passonce.readers.tables.block import BLOCK_CELLS, Block
from passonce.readers.tables.cells import Column, doubts, refuse_wrong_guesses
from passonce.readers.tables.header import DELIMITERS, Start, find_start
from passonce.readers.tables.quoting import Records, lines_of
from passonce.readers.tables.schema import folded

BLOCK_CHARS = 2**21
OPENING_LINES, OPENING_CHARS = 100, 2**18  # where the header is looked for
BLANK = DELIMITERS + ' \n"'
TOTALS = ("total", "totals", "grand total", "sum", "subtotal")


def blocks(file: IO[bytes], reading: Reading) -> Iterator[Block]:
    lines, encoding = lines_of(file)
    first, opening = _opening(lines)
    if opening:
        start = find_start(opening, first, reading)
        header = f"the header on line {start.header[0]}" if start.header[0] else "no header"
        start.schema.dialect = f"{encoding}, {start.delimiter!r} between cells, {header}"
        if not encoding.startswith("UTF"):  # one bad byte makes a whole file of UTF-8 look like this
            start.schema.notices.append(Notice("encoding", f"the table is not UTF-8, and was read as {encoding}"))
        yield from Table(start, reading).blocks(Records(chain(opening, lines), start.delimiter, first))


def _opening(lines: Iterator[str]) -> tuple[int, list[str]]:
    """The first lines from the first that is not empty, and its number."""
    first, chars = 1, 0
    opening: list[str] = []
    for line in lines:
        if not opening and not line.strip(BLANK):
            first += 1
            continue
        opening.append(line)
        chars += len(line)
        if len(opening) >= OPENING_LINES or (chars >= OPENING_CHARS and len(opening) > 5):
            break
    return first, opening


class Table:
    def __init__(self, start: Start, reading: Reading) -> None:
        self.start, self.schema, self.width = start, start.schema, len(start.schema.names)
        self.least = max((at + 1 for at, name in enumerate(self.schema.names) if name), default=0)
        self.columns = {
            at: Column(self.schema.names[at], self.schema.roles[at], reading, start.delimiter)
            for at in self.schema.used(reading)
        }
        self.notices = dict.fromkeys(self.schema.notices)

    def blocks(self, records: Records) -> Iterator[Block]:
        header_line, header = self.start.header
        width, most = self.width, max(1, BLOCK_CELLS // self.width)
        rows: list[list[str]] = []
        lines: list[int] = []
        faults: Faults = {}
        chars = 0
        for line, cells in records:
            if line <= header_line or (cells and (cells == header or not (cells[0].strip() or "".join(cells).strip()))):
                continue  # a header comes again where files were joined
            if len(rows) >= most or records.chars - chars >= BLOCK_CHARS:
                yield self._block(rows, lines, faults)
                rows, lines, faults, chars = [], [], {}, records.chars
            if len(cells) != width:
                if fault := self._misfit(cells):
                    faults[len(rows)], cells = fault, []
                cells = (cells + [""] * width)[:width]
            rows.append(cells)
            lines.append(line)
        block = self._block(rows, lines, faults)
        yield block._replace(notices=[*self.notices, *_totals(rows), *doubts(list(self.columns.values()))])

    def _misfit(self, cells: list[str]) -> str | None:
        if not cells:
            return "a quote is opened here and never closed"
        if len(cells) >= self.least and not "".join(cells[self.width :]).strip():
            return None
        advice = f"put quotes around a cell with {self.start.delimiter!r} in it" if len(cells) > self.width else ""
        return f"the table has {self.least} columns, and this row has {len(cells)}: {advice or 'is it cut short?'}"

    def _block(self, rows: list[list[str]], lines: list[int], faults: Faults) -> Block:
        cells = list(zip(*rows)) or [()] * self.width
        refused: Faults = {}
        texts = {at: column.convert(cells[at], lines, refused) for at, column in self.columns.items()}
        refuse_wrong_guesses(list(self.columns.values()))
        for at, name in enumerate(self.schema.names):
            if not name and "".join(cells[at]).strip():
                self.notices[Notice("columns", f"column {at + 1} has no heading, and is left out")] = None
        return Block(self.schema, texts, lines, refused | faults, [])


def _totals(rows: list[list[str]]) -> list[Notice]:
    firsts = [cells[0] for cells in rows]
    if len(firsts) < 2 or folded(firsts[-1]).rstrip(":") not in TOTALS or firsts.count(firsts[-1]) > 1:
        return []
    return [Notice("rows", f"the last row starts with {shown(firsts[-1])}, and was read as an example: is it a sum?")]
