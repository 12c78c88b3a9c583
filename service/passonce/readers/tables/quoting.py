"""Where the rows of CSV end, given its quotes."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from passonce import limits
from passonce.errors import BadInput
from passonce.readers.tables.schema import check_width
from passonce_kernels.arrays import Ints

ROW_BYTES = 2**24
TOO_LONG = f"this row is longer than {ROW_BYTES >> 20} MB: is a quote not closed?"
QUOTED = re.compile(r'"[^"]*"')
NEWLINE, QUOTE = b'\n"'

Record = tuple[int, list[str]]  # the line where a row begins, and its cells

csv.field_size_limit(max(csv.field_size_limit(), limits.BODY_BYTES + ROW_BYTES))


def row_ends(text: bytes, delimiter: str, last: bool) -> tuple[Ints, Ints] | None:
    """Where each whole row ends; and the lines before each, and in all. None unless quotes follow RFC 4180."""
    data = np.frombuffer(text, np.uint8)
    breaks = np.flatnonzero(data == NEWLINE)
    ending = np.arange(breaks.size)
    if b'"' in text:
        quotes = np.flatnonzero(data == QUOTE)
        beside = np.append(data[quotes[::2] - 1], data[quotes[1::2] + 1])  # the text ends in LF, which is also at -1
        if last and quotes.size % 2 or not np.isin(beside, (ord(delimiter), NEWLINE, QUOTE)).all():
            return None
        ending = np.flatnonzero(np.searchsorted(quotes, breaks) % 2 == 0)
    return (breaks[ending] + 1, np.append(0, ending + 1)) if ending.size else None


class Records:
    """The rows of some lines. A row whose quote is never closed has no cells, and costs only its own line.

    Unless the lines are the `last`, it may yet be closed, and is left in `taken`.
    """

    def __init__(self, lines: Iterable[str], delimiter: str, first: int, last: bool = True) -> None:
        self.lines, self.delimiter, self.last = iter(lines), delimiter, last
        self.taken: list[str] = []  # the lines of the row being read
        self.again: deque[str] = deque()  # lines that a stray quote swallowed
        self.first, self.line, self.reread, self.ended = first, first, 0, False

    def __iter__(self) -> Iterator[Record]:
        reader, taken = self._reader(), self.taken
        while True:
            taken.clear()
            try:
                cells = next(reader)
                if len(taken) > 1 and self.delimiter == "\t" and any("\t" in cell for cell in cells):
                    raise csv.Error  # two stray quotes, with whole rows between them
            except StopIteration:
                return
            except csv.Error:
                if self.ended and not self.last:
                    return
                cells, reader = self._first_line_alone(), self._reader()
            yield self.line, cells or ([] if taken[0].strip() else [""])
            self.line += len(taken)

    def _reader(self) -> Iterator[list[str]]:
        return csv.reader(self._feed(), delimiter=self.delimiter, skipinitialspace=True, strict=True)

    def _feed(self) -> Iterator[str]:
        while line := self.again.popleft() if self.again else next(self.lines, ""):
            if len(line) > limits.TABLE_COLUMNS and not self.taken:
                check_width(QUOTED.sub("", line).count(self.delimiter) + 1, self.line)
            self.taken.append(line)
            yield line
        self.ended = True

    def _first_line_alone(self) -> list[str]:
        """For a row that breaks the rules of quoting. Between tabs, quotes are often plain characters."""
        line, *swallowed = self.taken
        del self.taken[1:]
        self.again.extendleft(reversed(swallowed))
        self.reread += len(swallowed)
        if self.reread > 10 * (self.line - self.first) + 10**6:
            raise BadInput("too many quotes are opened and never closed", self.line)
        if self.delimiter == "\t":
            return [_unwrapped(cell.strip()) for cell in line.split("\t")]
        cells = next(csv.reader([line.rstrip("\n") + "\n"], delimiter=self.delimiter, skipinitialspace=True))
        return [] if cells[-1].endswith("\n") else cells


def _unwrapped(cell: str) -> str:
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
