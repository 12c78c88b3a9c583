"""Rows from a table's columns."""

import numpy as np

from passonce_kernels.arrays import AS_CATEGORY, CATEGORIES, IGNORED, VERBATIM, Bytes, Floats, Indices, Ints
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.compiler.prefetch import LINE, prefetch
from passonce_kernels.parsing.json.fields import copy_plain
from passonce_kernels.parsing.json.values import read_value
from passonce_kernels.parsing.lines.words import spell
from passonce_kernels.parsing.naming import add_number
from passonce_kernels.parsing.octets import WINDOW, U, load_word, store_word
from passonce_kernels.parsing.questions import CELL, NUMERAL, STRING
from passonce_kernels.parsing.spellings import may_say_more
from passonce_kernels.parsing.state import (
    DONE,
    FAULT,
    FULL,
    Parser,
    Parsers,
    begin_row,
    end_row,
    has_id,
    is_full,
)
from passonce_kernels.parsing.strings import add_category
from passonce_kernels.parsing.values import add_value

# How a column's values come: as floats, with NaN for a gap; as CSV's cells; as strings; as JSON, if they are nested.
FLOATS, CELLS, STRINGS, NESTED = range(4)
# What `columns` says of each: that; where its values start; its role; its field; and its name's place in `names`.
FORM, FIRST, ROLE, PATH, CASE, NAME_START, NAME_END = range(7)


@kernel
def read_table(
    parsers: Parsers, columns: Ints, names: Bytes, floats: Floats, ends: Indices, data: Bytes, lines: Ints
) -> int:
    """String n is `data[ends[n]:ends[n + 1]]`. A row whose line is 0 is left out.

    A fault is at the number of its column.
    """
    parser = parsers[0]
    while parser.at < lines.size:
        if is_full(parser):
            return FULL
        row = parser.at
        begin_row(parser)
        parser.at, parser.line, parser.room = row + 1, lines[row], parser.spare_keys.size
        if not lines[row]:
            continue
        for n in range(columns.shape[0]):
            if parser.fault:
                break
            _begin_field(parser, columns, n, names)
            at = U(columns[n, FIRST] + row)
            if columns[n, FORM] == FLOATS:
                _add_float(parser, floats[at])
            elif ends[at] < ends[at + U(1)]:
                prefetch(ends, at + U(LINE // 2))  # the columns are more streams than the processor follows
                prefetch(data, ends[at] + 2 * LINE)
                _add_string(parser, columns[n, FORM], data, np.int64(ends[at]), np.int64(ends[at + U(1)]))
            parser.fault_at = n
        parser.bare[U(parser.rows)] = parser.labelled and has_id(parser) and not parser.featured
        if end_row(parser, parser.line):
            return FAULT
    return DONE


@step
def _begin_field(parser: Parser, columns: Ints, n: int, names: Bytes) -> None:
    start, end = columns[n, NAME_START], columns[n, NAME_END]
    for k in range(0, end - start, 8):
        store_word(parser.text, k, load_word(names, start + k))
    parser.path, parser.case, parser.name_end = U(columns[n, PATH]), U(columns[n, CASE]), end - start
    parser.role = columns[n, ROLE]
    parser.featured |= parser.role < IGNORED


@step
def _add_float(parser: Parser, value: float) -> None:
    if parser.role <= VERBATIM and abs(value) < np.inf:
        add_number(parser, value)
    elif value == value:
        add_value(parser, NUMERAL, value, parser.name_end + 1, 0)


@step
def _add_string(parser: Parser, form: int, data: Bytes, start: int, end: int) -> None:
    if form == NESTED:
        level = np.int64(parser.name_end > 0)
        parser.paths[level], parser.cases[level] = parser.path, parser.case
        parser.ends[level], parser.roles[level] = parser.name_end, parser.role
        read_value(data[:end], start, parser, level)
        return
    out, length = parser.name_end + 1, end - start
    if length < WINDOW and start + WINDOW <= data.size and copy_plain(data, start, parser, out) >= length:
        if parser.role <= AS_CATEGORY and parser.name_end and not may_say_more(parser, out, out + length):
            add_category(parser, out + length, CATEGORIES)
            return
    else:
        length = spell(data[:end], start, end, parser, out) - out
    if not parser.fault:
        add_value(parser, CELL if form == CELLS else STRING, 0.0, out + length, 0)
