"""Walks a JSON value, and gives each scalar in it to the row. Level 0 is x itself, level 1 its fields, and so on."""

import numpy as np

from passonce_kernels.arrays import Bytes
from passonce_kernels.compiler.subroutines import inlined, part
from passonce_kernels.parsing.faults import (
    BAD_ID,
    BAD_LABEL,
    BAD_WEIGHT,
    INFINITE,
    NO_COLON,
    NO_COMMA,
    NO_NAME,
    NO_VALUE,
    TOO_DEEP,
    TOO_LONG,
)
from passonce_kernels.parsing.json_fields import read_plain_fields
from passonce_kernels.parsing.json_tokens import (
    CLOSE_LIST,
    OPEN_LIST,
    OPEN_OBJECT,
    read_literal,
    read_string,
    skip_space,
    unexpected,
)
from passonce_kernels.parsing.naming import FIELD, add_number, extend
from passonce_kernels.parsing.notes import set_id, set_label
from passonce_kernels.parsing.numbers import read_number
from passonce_kernels.parsing.octets import COLON, COMMA, DOT, QUOTE, ZERO, U, is_digit, peek, write_digits
from passonce_kernels.parsing.sheet import MARGIN, Sheet, add, give_up, refuse
from passonce_kernels.parsing.strings import add_category, add_string

# What a value is for. One inside a list or an object has that one's role.
AS_FEATURE, AS_CATEGORY, AS_TEXT, IGNORED, AS_WEIGHT, AS_LABEL, AS_ID = range(7)
ROLE_FAULTS = np.array([0, 0, 0, 0, BAD_WEIGHT, BAD_LABEL, BAD_ID])
STRING, NUMERAL, BOOLEAN, MISSING = range(4)


@part
def read_value(data: Bytes, at: int, sheet: Sheet, top: int) -> int:
    """Read the value whose name is at level `top`. Returns the position of the next token."""
    level, closers, counts = top, sheet.closers, sheet.counts
    while True:
        byte = peek(data, at)
        if (byte == OPEN_OBJECT) | (byte == OPEN_LIST):
            if level + 1 == closers.size:
                return give_up(sheet, TOO_DEEP, at)
            if sheet.roles[U(level)] > IGNORED:
                refuse(sheet, ROLE_FAULTS[U(sheet.roles[U(level)])], at)
            level, at = level + 1, at + 1
            closers[U(level)], counts[U(level)] = byte + 2, 0
        else:
            at = _read_scalar(data, at, sheet, level, level > top and closers[U(level)] == CLOSE_LIST)
        at = skip_space(data, at, sheet)
        while level > top and peek(data, at) == closers[U(level)]:
            level, at = level - 1, skip_space(data, at + 1, sheet)
        if level == top:
            return at
        if counts[U(level)]:
            if peek(data, at) != COMMA:
                return unexpected(data, at, sheet, NO_COMMA)
            at = skip_space(data, at + 1, sheet)
        if closers[U(level)] != CLOSE_LIST:
            plain = (level == 1) & (sheet.roles[0] == AS_FEATURE) & (sheet.columns == 0)
            at = read_name(data, read_plain_fields(data, at, sheet) if plain else at, sheet, level)
        else:
            at = _read_vector(data, at, sheet) if (level == 1) & (sheet.roles[0] == AS_FEATURE) else at
            at = _name_position(at, sheet, level)
        counts[U(level)] += 1


@part
def read_name(data: Bytes, at: int, sheet: Sheet, level: int) -> int:
    """Read a name and its colon. Returns where its value starts."""
    if peek(data, at) != QUOTE:
        return unexpected(data, at, sheet, NO_NAME)
    at, end = read_string(data, at, sheet, sheet.ends[U(level - 1)] + 1)
    at = skip_space(data, at, sheet)
    if peek(data, at) != COLON:
        return unexpected(data, at, sheet, NO_COLON)
    _enter(sheet, level, end)
    return skip_space(data, at + 1, sheet)


@part
def _name_position(at: int, sheet: Sheet, level: int) -> int:
    start = sheet.ends[U(level - 1)] + 1
    if start >= sheet.text.size - MARGIN:
        return give_up(sheet, TOO_LONG, at)
    _enter(sheet, level, write_digits(sheet.text, start, sheet.counts[U(level)]))
    return at


@inlined
def _enter(sheet: Sheet, level: int, end: int) -> None:
    """Make the name that has been spelled up to `end` the one at this level."""
    outer = U(level - 1)
    path, role = extend(sheet, sheet.paths[outer], sheet.ends[outer] + 1, end, FIELD), sheet.roles[outer]
    if sheet.columns and (level == 1) & (role == AS_FEATURE):
        role = _role_of(sheet, path)
    sheet.text[U(sheet.ends[outer])] = DOT
    sheet.paths[U(level)], sheet.ends[U(level)], sheet.roles[U(level)] = path, end, role


@part
def _role_of(sheet: Sheet, path: np.uint64) -> int:
    low, high = 0, sheet.columns - 1
    while low < high:
        middle = low + high >> 1
        low, high = (middle + 1, high) if sheet.column_paths[U(middle)] < path else (low, middle)
    return sheet.column_roles[U(low)] if sheet.column_paths[U(low)] == path else AS_FEATURE


@part
def _read_vector(data: Bytes, at: int, sheet: Sheet) -> int:
    """A short cut through x's own list, for as long as it holds numbers with a comma after them. They need no names."""
    while not sheet.columns:
        value, end = read_number(data, at, sheet, True)
        if not abs(value) < np.inf or peek(data, end) != COMMA:
            break
        add(sheet, U(sheet.counts[1]), value)
        sheet.counts[1] += 1
        at = skip_space(data, end + 1, sheet)
    return at


@inlined
def _read_scalar(data: Bytes, at: int, sheet: Sheet, level: int, listed: bool) -> int:
    byte, role = peek(data, at), sheet.roles[U(level)]
    if listed & (byte == QUOTE) and role == sheet.roles[U(level - 1)]:  # a member of a set, where order means nothing
        level, role = level - 1, max(role, AS_CATEGORY)
    elif listed & (role != AS_FEATURE) and role == sheet.roles[U(level - 1)]:
        level -= 1
    start, value = sheet.ends[U(level)] + 1, np.nan
    if byte == QUOTE:
        stop, end = read_string(data, at, sheet, start)
        sort = STRING if end > start else MISSING
    elif byte < COLON:
        value, stop = read_number(data, at, sheet, True)
        sort, end, stop = NUMERAL, start, stop if value == value else unexpected(data, at, sheet, NO_VALUE)
    else:
        value, stop = read_literal(data, at, sheet)
        sort, end = BOOLEAN if value == value else MISSING, start
    if (sheet.fault != 0) | (role == IGNORED):
        return stop
    if (role == AS_FEATURE) & (sort != STRING):
        if abs(value) == np.inf:
            refuse(sheet, INFINITE, at)
        elif level == 0 and sort != MISSING:
            add(sheet, U(0), value)
        elif (sort != MISSING) | listed:
            add_number(sheet, sheet.paths[U(level)], start - 1, level == 1, value)
    elif sort != MISSING:
        if (sort != STRING) & (role != AS_WEIGHT) & (role != AS_LABEL):
            end = _spell(data, at, stop, sheet, start)
        if role == AS_CATEGORY:
            add_category(sheet, sheet.paths[U(level)], start, end)
        elif role < IGNORED:
            add_string(sheet, sheet.paths[U(level)], start, end, role == AS_TEXT)
        elif not _set(sheet, role, sort, value, start, end):
            refuse(sheet, ROLE_FAULTS[U(role)], at)
    return stop


@part
def _spell(data: Bytes, at: int, stop: int, sheet: Sheet, out: int) -> int:
    """Copy a number or a literal to the text. 12.0 is 12, since one gap makes a frame's whole numbers floats."""
    last = stop - 1
    while last > at and data[U(last)] == ZERO:
        last -= 1
    stop = last if data[U(last)] == DOT else stop
    while at < stop and out < sheet.text.size - MARGIN:
        sheet.text[U(out)], at, out = data[U(at)], at + 1, out + 1
    return out


@part
def _set(sheet: Sheet, role: int, sort: int, value: float, start: int, end: int) -> bool:
    """Give the row its weight, label or id. Returns whether this value can be that."""
    row = U(sheet.rows)
    if role == AS_WEIGHT:
        sheet.weights[row] *= value
        return (sort == NUMERAL) & (value >= 0) & (sheet.weights[row] < np.inf)
    if role == AS_ID:
        whole = sort == NUMERAL
        for k in range(start + (value < 0), end if whole else 0):
            whole &= is_digit(np.int64(sheet.text[U(k)]))
        return (whole | (sort == STRING)) and set_id(sheet, start, end)
    if sort == NUMERAL:
        sheet.numbers[row] = value
        return abs(value) < np.inf
    return set_label(sheet, start, end, value)
