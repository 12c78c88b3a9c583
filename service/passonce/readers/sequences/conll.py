"""CoNLL text: a token a line, with its tag in the last column, and an empty line after each sentence."""

import codecs
import re
from collections.abc import Iterable, Iterator

from passonce import limits
from passonce.errors import BadInput, TooLarge, shown
from passonce.readers import splitting
from passonce.readers.reading import Parsed, Reading, position
from passonce.readers.records import NOT_UTF8
from passonce.readers.sequences.sentences import TOO_LONG, Collector

DOCUMENT_START = b"-DOCSTART-"
COMMENT = re.compile(rb"# *([\w.]+ += |new(doc|par)\b)")  # in a file without tabs, where # may be a token too
# CoNLL-U has ten columns: the token's number, the word, its lemma, its part of speech, and so on.
U_COLUMNS, U_WORD, U_TAG = 10, 1, 3
U_NUMBER = re.compile(rb"[0-9]+([-.][0-9]+)?")  # with a range for a contraction, and a fraction for an unspoken word


def read(blocks: Iterable[bytes], found: Collector) -> Iterator[Parsed]:
    _check_columns(found.reading)
    held: list[bytes] = []
    number = size = 0  # of the latest line; of the sentence so far, or -1 once it is refused
    for lines in _line_blocks(blocks):
        for number, line in enumerate(lines, number + 1):  # noqa: B020
            if not line.strip() or line.startswith(DOCUMENT_START):
                _add(found, held, number - len(held))
                held, size = [], 0
            elif size >= 0:
                held.append(line)
                size += len(line)
                if size > limits.SENTENCE_BYTES or len(held) > limits.SENTENCE_TOKENS:
                    found.refuse(TooLarge(f"{TOO_LONG}: is there an empty line after each?"), number + 1 - len(held))
                    held, size = [], -1
        yield found.take()
    _add(found, held, number + 1 - len(held))
    yield found.take()


def _line_blocks(blocks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The lines that end in each block, less the byte order mark that a file, or each of several joined, may have."""
    before = 0
    try:
        for straddling, rest in splitting.whole_lines(blocks, "conll"):
            lines = [line.removeprefix(codecs.BOM_UTF8) for line in (straddling + rest).splitlines()]
            before += len(lines)
            yield lines
    except TooLarge as error:
        raise TooLarge(error.detail, before + 1) from None


def _add(found: Collector, lines: list[bytes], first: int) -> None:
    tabbed = bool(lines) and b"\t" in lines[-1].rstrip()
    comments = next((n for n, line in enumerate(lines) if not _is_comment(line, tabbed)), len(lines))
    if comments == len(lines):
        return
    try:
        rows = _rows(lines[comments:], first + comments)
        is_universal = len(rows[0]) == U_COLUMNS and all(U_NUMBER.fullmatch(row[0]) for row in rows)
        kept, label = _layout(found.reading, len(rows[0]), is_universal)
        if is_universal and not (rows := [row for row in rows if row[0].isdigit()]):
            raise BadInput("the sentence is empty")
        tags = [row[label].decode() for row in rows] if found.reading.labelled else None
        found.add_cells(first + comments, [row[at] for row in rows for at in kept], len(kept), tags)
    except BadInput as error:
        found.refuse(error, first + comments)


def _is_comment(line: bytes, tabbed: bool) -> bool:
    return line.startswith(b"#") and (tabbed and b"\t" not in line or bool(COMMENT.match(line)))


def _rows(lines: list[bytes], first: int) -> list[list[bytes]]:
    """Each line's cells. Tabs part them if the line has any, so that a token may hold a space."""
    text = b"\n".join(lines)
    try:
        text.decode()
    except UnicodeError as error:
        raise BadInput(NOT_UTF8, first + text.count(b"\n", 0, getattr(error, "start", 0))) from None
    rows = list(map(_cells if b"\t" in text else bytes.split, lines))
    if len(set(map(len, rows))) > 1:
        n = next(n for n, row in enumerate(rows) if len(row) != len(rows[0]))
        counts = f"has {len(rows[n])} columns, and the first line of its sentence has {len(rows[0])}"
        raise BadInput(f"{shown(lines[n].decode())} {counts}", first + n)
    return rows


def _cells(line: bytes) -> list[bytes]:
    line = line.rstrip()
    return [cell.strip() or cell for cell in line.split(b"\t") if cell] if b"\t" in line.lstrip(b"\t") else line.split()


def _layout(reading: Reading, width: int, is_universal: bool) -> tuple[list[int], int]:
    """The columns of a token, and that of its tag. With no labels a last column stays, which the model then ignores."""

    def index(name: str | None) -> int | None:
        at = position(name)
        return at and (at - 1 if at > 0 else width + at)

    label = index(reading.label)
    if label is None:
        label = U_TAG if is_universal else width - 1
        dropped = {label} if reading.labelled else set()
    else:
        dropped = {label} if reading.labelled or position(reading.label) != -1 else set()
    dropped_too = {index(name) for name, _ in reading.columns}
    columns = [U_WORD] if is_universal and not dropped_too else range(width)
    kept = [at for at in columns if at not in dropped and at not in dropped_too]
    if reading.labelled and not 0 <= label < width:
        raise BadInput(f"the tag is in column {reading.label}, but this line has only {width}")
    if not kept:
        raise BadInput("a line needs a token and then its tag, with a space or a tab between them")
    return kept, label


def _check_columns(reading: Reading) -> None:
    if any(role == "weight" for _, role in reading.columns):
        raise BadInput("CoNLL text has no weights: to weigh sentences, send JSON")
    for name in (*reading.named, *([] if reading.label is None or reading.remembered else [reading.label])):
        if position(name) is None:
            raise BadInput(
                f"CoNLL columns have no names: for {shown(name)} give a position, from 1 or from -1 at the end"
            )
