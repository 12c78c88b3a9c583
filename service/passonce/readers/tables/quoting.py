"""A file's bytes as rows of cells."""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Any

from charset_normalizer import from_bytes

from passonce.errors import BadInput, TooLarge, Unsupported

ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}  # the first that fits is taken
HEAD_BYTES = 2**22  # which settle the encoding
ROW_CHARS = 2**24

Record = tuple[int, list[str]]  # the line where a row begins, and its cells

csv.field_size_limit(max(csv.field_size_limit(), ROW_CHARS))


class _Rewound(io.RawIOBase):
    """A file whose head has been read already. A pipe cannot seek back."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self.head, self.rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.head.read(len(buffer)) or self.rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def lines_of(file: IO[bytes]) -> tuple[Iterator[str], str]:
    """And the encoding's name. Later bytes that do not fit it become surrogates, for their row to be refused."""
    head = file.read(HEAD_BYTES)
    end = head.rfind(b"\n") if len(head) == HEAD_BYTES else len(head)
    matches = from_bytes(head[: end + end % 2], cp_isolation=list(ENCODINGS), threshold=float("inf"))
    encoding = next((name for name in ENCODINGS if name in {match.encoding for match in matches}), None)
    if encoding is None or (encoding != "utf_16" and b"\0" in head[:8]):
        raise Unsupported("this is not text in UTF-8, UTF-16 or Windows-1252: save the table as CSV in UTF-8")
    errors = "surrogatepass" if encoding == "utf_16" else "surrogateescape"
    text = io.TextIOWrapper(io.BufferedReader(_Rewound(head, file)), encoding.replace("8", "8_sig"), errors)
    return iter(partial(text.readline, ROW_CHARS), ""), ENCODINGS[encoding]


class Records:
    """The rows of some lines. A row whose quote is never closed has no cells, and costs only its own line."""

    def __init__(self, lines: Iterable[str], delimiter: str, first: int) -> None:
        self.lines, self.delimiter = iter(lines), delimiter
        self.taken: list[str] = []  # the lines of the row being read
        self.again: deque[str] = deque()  # lines that a stray quote swallowed
        self.line, self.reread, self.chars = first, 0, 0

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
                cells, reader = self._first_line_alone(), self._reader()
            yield self.line, cells or ([] if taken[0].strip() else [""])
            self.line += len(taken)

    def _reader(self) -> Iterator[list[str]]:
        return csv.reader(self._feed(), delimiter=self.delimiter, skipinitialspace=True, strict=True)

    def _feed(self) -> Iterator[str]:
        start = self.chars
        while line := self.again.popleft() if self.again else next(self.lines, ""):
            if not self.taken:
                start = self.chars
            self.chars += len(line)
            if self.chars - start >= ROW_CHARS:
                raise TooLarge(f"this row is longer than {ROW_CHARS:,} characters: is a quote not closed?", self.line)
            self.taken.append(line)
            yield line

    def _first_line_alone(self) -> list[str]:
        """For a row that breaks the rules of quoting. Between tabs, quotes are often plain characters."""
        line, *swallowed = self.taken
        del self.taken[1:]
        self.again.extendleft(reversed(swallowed))
        self.reread += len(swallowed)
        if self.reread > 10 * self.line + 10**6:
            raise BadInput("too many quotes are opened and never closed", self.line)
        if self.delimiter == "\t":
            return [_unwrapped(cell.strip()) for cell in line.split("\t")]
        cells = next(csv.reader([line.rstrip("\n") + "\n"], delimiter=self.delimiter, skipinitialspace=True))
        return [] if cells[-1].endswith("\n") else cells


def _unwrapped(cell: str) -> str:
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
