"""Where a text table starts, what parts its cells, and whether it has a header."""

import csv
import re
from collections.abc import Sequence
from statistics import multimode
from typing import NamedTuple

from passonce.data.batch import Notice
from passonce.errors import BadInput, shown
from passonce.readers.reading import Reading, position
from passonce.readers.tables.quoting import Record, Records
from passonce.readers.tables.schema import Schema
from passonce.readers.text.spellings import MISSING, folded, is_name

DELIMITERS = "\t;,|"  # where several fit, the first: a comma may be a decimal one
QUOTED = re.compile(r""""[^"\t]*"|["']""")
OPENING_ROWS = 100  # where the header is looked for
SNIFFED_CHARS = 2**20
SURE_ROWS = 20  # enough to tell a header from a row with words in it
LABEL_HEADINGS = ("label", "class", "target")  # which no label is called
NUMERAL = re.compile(r"\s*-?[0-9]+([.,][0-9]+)?\s*")
UNIT = re.compile(r"\(.*\)|\[.*\]")
RULE = re.compile(r":?-{3,}:?")  # under the header of a table in Markdown
UNITS = "this looks like a row of units, under the header: remove it, or join it to the headings"


class Start(NamedTuple):
    schema: Schema
    header: list[str]  # empty if there is none
    end: int  # the last line before the examples
    faults: list[BadInput]


def find_start(lines: Sequence[str], first: int, reading: Reading) -> Start:
    """From a table's opening lines, of which the first is not empty and has the number `first`."""
    marks = reading.delimiter or [mark for mark in DELIMITERS if mark in "\t," or any(mark in line for line in lines)]
    splits = {mark: [row for row in Records(lines, mark, first) if _filled(row[1])] for mark in marks}
    if found := _naming_the_label({mark: rows for mark, rows in splits.items() if rows}, reading):
        delimiter, start = found[0], _headed(splits[found[0]], found[1], reading)
    else:
        delimiter = reading.delimiter or _sniffed(lines, reading)
        if not (rows := splits[delimiter]):
            raise BadInput("there is no table here, or a quote is opened and never closed", first)
        if not reading.delimiter:
            at = _past_titles(rows)
            _refuse_joined_label(lines[rows[at][0] - first], rows[at:], delimiter, reading)
        start = _unnamed_start(rows, reading)
    start.schema.delimiter = delimiter
    return start


def start_of_rows(rows: list[Record], reading: Reading) -> Start:
    """From opening rows that need no splitting."""
    found = _naming_the_label({"": rows}, reading)
    return _headed(rows, found[1], reading) if found else _unnamed_start(rows, reading)


def _unnamed_start(rows: list[Record], reading: Reading) -> Start:
    """Where no row names the label."""
    at = _past_titles(rows)
    if not _is_header(rows[at][1], [cells for _, cells in rows[at + 1 :]], reading):
        if reading.label is not None and not position(reading.label) and not reading.labelled:
            detail = f"there is no header, and a model with the label {shown(reading.label)} needs one"
            raise BadInput(detail, rows[0][0])
        schema = Schema.of_width(_width(rows, reading), reading)
        schema.notices, schema.dialect = _doubt_of_first_row(rows, reading), "no header"
        return Start(schema, [], 0, [])
    if reading.table_width:  # the model knows its columns by position
        return _below(Schema.of_width(_width(rows[at:], reading), reading), rows[at:], reading)
    return _headed(rows, at, reading)


def _naming_the_label(splits: dict[str, list[Record]], reading: Reading) -> tuple[str, int] | None:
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
    return min(found)[2:] if found else None


def _headed(rows: list[Record], at: int, reading: Reading) -> Start:
    line, header = rows[at]
    schema = Schema.of_header(header, reading)
    if any(_filled(cells) >= _filled(header) for _, cells in rows[:at]):
        schema.notices.append(Notice("header", f"line {line} was taken as the header, and the rows above it left out"))
    if position(reading.label) and reading.label not in schema.names and len(rows) - at < SURE_ROWS:
        schema.notices.append(Notice("header", "the first row was taken as a header: to be sure, name the label"))
    return _below(schema, rows[at:], reading)


def _below(schema: Schema, rows: list[Record], reading: Reading) -> Start:
    """The header is the first of these rows. The next may be a rule, or may give units."""
    (line, header), below = rows[0], [cells for _, cells in rows[1:]]
    schema.dialect, faults = f"the header on line {line}", []
    end = line + sum(cell.count("\n") for cell in header) * bool(reading.format != "xlsx")
    second = [cell.strip() for cell in below[0]] if below else []
    if second and all(RULE.fullmatch(cell) for cell in second if cell):
        end = rows[1][0]
    elif len(second) >= _reach(header) and _are_units(second, below[1:], schema):
        end, faults = rows[1][0], [BadInput(UNITS, rows[1][0])]
    return Start(schema, [cell.strip() for cell in header], end, faults)


def _are_units(cells: list[str], below: list[list[str]], schema: Schema) -> bool:
    """Words above each column of numbers, and no label like those below; or nothing but brackets."""
    columns = list(zip(cells, *(row for row in below if len(row) >= len(cells))))
    above_numbers = [at for at, (_, *rest) in enumerate(columns) if _all_numbers(rest)]
    if not (any(cells[at] not in MISSING for at in above_numbers) and _all_names(cells)):
        return False
    label = schema.roles.index("label") if "label" in schema.roles[: len(cells)] else None
    has_no_label = label is not None and (label in above_numbers or not cells[label] and any(columns[label][1:]))
    return has_no_label or all(UNIT.fullmatch(cell) for cell in cells if cell)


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
