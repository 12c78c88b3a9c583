"""Where a text table starts, what parts its cells, and whether it has a header."""

import csv
import re
from collections.abc import Sequence
from statistics import multimode
from typing import NamedTuple

from passonce.data.batch import Notice
from passonce.errors import BadInput, shown
from passonce.readers.reading import Reading, position
from passonce.readers.tables.cells import MISSING, is_name
from passonce.readers.tables.quoting import Record, Records
from passonce.readers.tables.schema import Schema, folded

DELIMITERS = "\t;,|"  # where several fit, the first: a comma may be a decimal one
QUOTED = re.compile(r""""[^"\t]*"|["']""")
SNIFFED_CHARS = 2**20
SURE_ROWS = 20  # enough to tell a header from a row with words in it
LABEL_HEADINGS = ("label", "class", "target")  # which no label is called
NUMERAL = re.compile(r"\s*-?[0-9]+([.,][0-9]+)?\s*")


class Start(NamedTuple):
    delimiter: str
    schema: Schema
    header: Record  # (0, []) if there is none


def find_start(lines: Sequence[str], first: int, reading: Reading) -> Start:
    """From a table's opening lines, of which the first is not empty and has the number `first`."""
    marks = reading.delimiter or [mark for mark in DELIMITERS if mark in "\t," or any(mark in line for line in lines)]
    splits = {mark: [row for row in Records(lines, mark, first) if _filled(row[1])] for mark in marks}
    if start := _naming_the_label({mark: rows for mark, rows in splits.items() if rows}, reading):
        return start
    delimiter = reading.delimiter or _sniffed(lines, reading)
    if not (rows := splits[delimiter]):
        raise BadInput("there is no table here, or a quote is opened and never closed", first)
    at = _past_titles(rows)
    if not reading.delimiter:
        _refuse_joined_label(lines[rows[at][0] - first], rows[at:], delimiter, reading)
    if not _is_header(rows[at][1], [cells for _, cells in rows[at + 1 :]], reading):
        if reading.label is not None and not position(reading.label) and not reading.labelled:
            raise BadInput(f"there is no header, and a model with the label {shown(reading.label)} needs one", first)
        schema = Schema.of_width(_width(rows, reading), reading)
        schema.notices += _doubt_of_first_row(rows, reading)
        return Start(delimiter, schema, (0, []))
    if reading.table_width:  # the model knows its columns by position
        return Start(delimiter, Schema.of_width(_width(rows[at:], reading), reading), rows[at])
    return _headed(delimiter, rows, at, reading)


def _naming_the_label(splits: dict[str, list[Record]], reading: Reading) -> Start | None:
    """The header is the first row that names the label. A title that does is alone on its line."""
    if position(reading.label) or (label := folded(reading.label or "y")).isdigit():
        return None
    found = [
        (line, -len(cells), mark, at)
        for mark, rows in splits.items()
        for at, (line, cells) in enumerate(
            rows if reading.labelled and reading.label else rows[: _past_titles(rows) + 1]
        )
        if _filled(cells) > 1 and label in map(folded, cells) and (reading.label or _all_names(cells))
    ]
    if not found:
        return None
    *_, mark, at = min(found)
    return _headed(mark, splits[mark], at, reading)


def _headed(delimiter: str, rows: list[Record], at: int, reading: Reading) -> Start:
    line, header = rows[at]
    schema = Schema.of_header(header, reading)
    if any(_filled(cells) >= _filled(header) for _, cells in rows[:at]):
        schema.notices.append(Notice("header", f"line {line} was taken as the header, and the rows above it left out"))
    if position(reading.label) and reading.label not in schema.names and len(rows) - at < SURE_ROWS:
        schema.notices.append(Notice("header", "the first row was taken as a header: to be sure, name the label"))
    return Start(delimiter, schema, rows[at])


def _sniffed(lines: Sequence[str], reading: Reading) -> str:
    sample = QUOTED.sub("", "".join(lines))[:SNIFFED_CHARS]  # the sniffer takes quadratic time over quotes
    if reading.format == "tsv" and ("\t" in sample or reading.table_width == 2):
        return "\t"
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    try:
        return sniffer.sniff(sample, DELIMITERS).delimiter
    except csv.Error:  # a single column
        return "\t" if reading.format == "tsv" else ","


def _refuse_joined_label(line: str, rows: list[Record], delimiter: str, reading: Reading) -> None:
    """A few rows can fit two delimiters. The wrong one leaves the right one inside every label."""
    labels = _labels([cells for _, cells in rows], reading)
    if not reading.labelled or not labels or f'"{labels[0]}' in line:
        return
    for mark in DELIMITERS.replace(delimiter, ""):
        if all(mark in label and is_name(label) for label in labels):
            raise BadInput(f"either {delimiter!r} or {mark!r} could part these cells: name one with delimiter=")


def _doubt_of_first_row(rows: list[Record], reading: Reading) -> list[Notice]:
    """It may be a title. Or a header: among columns of words, only a label that never comes again tells."""
    if _filled(rows[0][1]) == 1 and _past_titles(rows):
        return [Notice("header", "the first row was read as an example, though it looks like a title")]
    first, *others = _labels([cells for _, cells in rows], reading) or [""]
    if len(others) < SURE_ROWS * max(len(set(others)) / 2, 1) or first in others or not _all_names(rows[0][1]):
        return []
    return [
        Notice("header", f"the first row was read as an example; if {shown(first)} is a heading, name it in label=")
    ]


def _past_titles(rows: list[Record]) -> int:
    """The first row that is as wide as the table, and more than half full."""
    width = _usual_width(rows)
    usual = [cells for _, cells in rows if len(cells) == width]
    reach, fullest = max(map(_reach, usual)), max(map(_filled, usual))
    return next(at for at, (_, cells) in enumerate(rows) if len(cells) >= reach and 2 * _filled(cells) > fullest)


def _is_header(cells: list[str], below: list[list[str]], reading: Reading) -> bool:
    """Whether a table's first row is a header, when no row names the label."""
    names, place = [cell.strip() for cell in cells], position(reading.label)
    if len(names) > 3 and names == [str(n) for n in range(len(names))]:  # as pandas heads a matrix
        return True
    if reading.label is None:
        return _all_names(names)
    if place is None:
        numerals = [NUMERAL.fullmatch(name) for name in names]  # a heading may be a year, but no fraction
        return _all_names(names) or not (reading.label.isdigit() or all(numerals) or any(n and n[1] for n in numerals))
    if abs(place) > len(names):
        return reading.label in names and not reading.table_width
    called, *labels = _labels([names, *(row[: len(names)] for row in below if row != cells)], reading) or [""]
    if not _all_names(names) or called in labels:
        return False
    columns = zip(names, *(row for row in below if len(row) >= len(names)))
    return called.lower() in LABEL_HEADINGS or any(name and _all_numbers(rest) for name, *rest in columns)


def _width(rows: list[Record], reading: Reading) -> int:
    """The number of columns where there is no header, less any that come of a delimiter at the end of each line."""
    width = _usual_width(rows)
    reach = max(_reach(cells) for _, cells in rows if len(cells) == width)
    if reading.table_width:
        return max(reach, min(width, reading.table_width))
    return reach if reading.labelled and (position(reading.label) or 0) < 0 else width


def _labels(rows: list[list[str]], reading: Reading) -> list[str]:
    """Empty unless the label is given by position."""
    if not (place := position(reading.label)):
        return []
    at = place - 1 if place > 0 else max(map(_reach, rows)) + place
    return [cells[at].strip() for cells in rows if 0 <= at < len(cells)]


def _all_names(cells: list[str]) -> bool:
    return all(is_name(cell) for cell in cells if cell.strip())


def _all_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if cell.strip() not in MISSING]
    return bool(present) and all(map(NUMERAL.fullmatch, present))


def _usual_width(rows: list[Record]) -> int:
    return max(multimode(len(cells) for _, cells in rows))


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _reach(cells: list[str]) -> int:
    return max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)
