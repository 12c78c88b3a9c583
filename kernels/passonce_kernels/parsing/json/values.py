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
from passonce_kernels.parsing.json.fields import read_plain_fields
from passonce_kernels.parsing.json.tokens import (
    CLOSE_LIST,
    OPEN_LIST,
    OPEN_OBJECT,
    read_literal,
    read_string,
    skip_space,
    unexpected,
)
from passonce_kernels.parsing.labels import set_id, set_label
from passonce_kernels.parsing.naming import FIELD, add_number, extend
from passonce_kernels.parsing.numbers import read_number
from passonce_kernels.parsing.octets import COLON, COMMA, DOT, QUOTE, ZERO, U, is_digit, peek, write_digits
from passonce_kernels.parsing.state import MARGIN, Parser, add, give_up, refuse
from passonce_kernels.parsing.strings import add_category, add_string

# What a value is for. One inside a list or an object has that one's role.
AS_FEATURE, AS_CATEGORY, AS_TEXT, IGNORED, AS_WEIGHT, AS_LABEL, AS_ID = range(7)
ROLE_FAULTS = np.array([0, 0, 0, 0, BAD_WEIGHT, BAD_LABEL, BAD_ID])
STRING, NUMERAL, BOOLEAN, MISSING = range(4)


@part
def read_value(data: Bytes, at: int, parser: Parser, top: int) -> int:
    """Read the value whose name is at level `top`. Returns the position of the next token."""
    level, closers, counts = top, parser.closers, parser.counts
    while True:
        byte = peek(data, at)
        if (byte == OPEN_OBJECT) | (byte == OPEN_LIST):
            if level + 1 == closers.size:
                return give_up(parser, TOO_DEEP, at)
            if parser.roles[U(level)] > IGNORED:
                refuse(parser, ROLE_FAULTS[U(parser.roles[U(level)])], at)
            level, at = level + 1, at + 1
            closers[U(level)], counts[U(level)] = byte + 2, 0
        else:
            at = _read_scalar(data, at, parser, level, level > top and closers[U(level)] == CLOSE_LIST)
        at = skip_space(data, at, parser)
        while level > top and peek(data, at) == closers[U(level)]:
            level, at = level - 1, skip_space(data, at + 1, parser)
        if level == top:
            return at
        if counts[U(level)]:
            if peek(data, at) != COMMA:
                return unexpected(data, at, parser, NO_COMMA)
            at = skip_space(data, at + 1, parser)
        if closers[U(level)] != CLOSE_LIST:
            plain = (level == 1) & (parser.roles[0] == AS_FEATURE) & (parser.columns == 0)
            at = read_name(data, read_plain_fields(data, at, parser) if plain else at, parser, level)
        else:
            at = _read_vector(data, at, parser) if (level == 1) & (parser.roles[0] == AS_FEATURE) else at
            at = _name_position(at, parser, level)
        counts[U(level)] += 1


@part
def read_name(data: Bytes, at: int, parser: Parser, level: int) -> int:
    """Read a name and its colon. Returns where its value starts."""
    if peek(data, at) != QUOTE:
        return unexpected(data, at, parser, NO_NAME)
    at, end = read_string(data, at, parser, parser.ends[U(level - 1)] + 1)
    at = skip_space(data, at, parser)
    if peek(data, at) != COLON:
        return unexpected(data, at, parser, NO_COLON)
    _enter(parser, level, end)
    return skip_space(data, at + 1, parser)


@part
def _name_position(at: int, parser: Parser, level: int) -> int:
    start = parser.ends[U(level - 1)] + 1
    if start >= parser.text.size - MARGIN:
        return give_up(parser, TOO_LONG, at)
    _enter(parser, level, write_digits(parser.text, start, parser.counts[U(level)]))
    return at


@inlined
def _enter(parser: Parser, level: int, end: int) -> None:
    """Make the name that has been spelled up to `end` the one at this level."""
    outer = U(level - 1)
    path, role = extend(parser, parser.paths[outer], parser.ends[outer] + 1, end, FIELD), parser.roles[outer]
    if parser.columns and (level == 1) & (role == AS_FEATURE):
        role = _role_of(parser, path)
    parser.text[U(parser.ends[outer])] = DOT
    parser.paths[U(level)], parser.ends[U(level)], parser.roles[U(level)] = path, end, role


@part
def _role_of(parser: Parser, path: np.uint64) -> int:
    low, high = 0, parser.columns - 1
    while low < high:
        middle = low + high >> 1
        low, high = (middle + 1, high) if parser.column_paths[U(middle)] < path else (low, middle)
    return parser.column_roles[U(low)] if parser.column_paths[U(low)] == path else AS_FEATURE


@part
def _read_vector(data: Bytes, at: int, parser: Parser) -> int:
    """A short cut through x's own list, for as long as it holds numbers with a comma after them. They need no names."""
    while not parser.columns:
        value, end = read_number(data, at, parser, True)
        if not abs(value) < np.inf or peek(data, end) != COMMA:
            break
        add(parser, U(parser.counts[1]), value)
        parser.counts[1] += 1
        at = skip_space(data, end + 1, parser)
    return at


@inlined
def _read_scalar(data: Bytes, at: int, parser: Parser, level: int, listed: bool) -> int:
    byte, role = peek(data, at), parser.roles[U(level)]
    if listed & (byte == QUOTE) and role == parser.roles[U(level - 1)]:  # a member of a set, where order means nothing
        level, role = level - 1, max(role, AS_CATEGORY)
    elif listed & (role != AS_FEATURE) and role == parser.roles[U(level - 1)]:
        level -= 1
    start, value = parser.ends[U(level)] + 1, np.nan
    if byte == QUOTE:
        stop, end = read_string(data, at, parser, start)
        sort = STRING if end > start else MISSING
    elif byte < COLON:
        value, stop = read_number(data, at, parser, True)
        sort, end, stop = NUMERAL, start, stop if value == value else unexpected(data, at, parser, NO_VALUE)
    else:
        value, stop = read_literal(data, at, parser)
        sort, end = BOOLEAN if value == value else MISSING, start
    if (parser.fault != 0) | (role == IGNORED):
        return stop
    if (role == AS_FEATURE) & (sort != STRING):
        if abs(value) == np.inf:
            refuse(parser, INFINITE, at)
        elif level == 0 and sort != MISSING:
            add(parser, U(0), value)
        elif (sort != MISSING) | listed:
            add_number(parser, parser.paths[U(level)], start - 1, level == 1, value)
    elif sort != MISSING:
        if (sort != STRING) & (role != AS_WEIGHT) & (role != AS_LABEL):
            end = _spell(data, at, stop, parser, start)
        if role == AS_CATEGORY:
            add_category(parser, parser.paths[U(level)], start, end)
        elif role < IGNORED:
            add_string(parser, parser.paths[U(level)], start, end, role == AS_TEXT)
        elif not _set(parser, role, sort, value, start, end):
            refuse(parser, ROLE_FAULTS[U(role)], at)
    return stop


@part
def _spell(data: Bytes, at: int, stop: int, parser: Parser, out: int) -> int:
    """Copy a number or a literal to the text. 12.0 is 12, since one gap makes a frame's whole numbers floats."""
    last = stop - 1
    while last > at and data[U(last)] == ZERO:
        last -= 1
    stop = last if data[U(last)] == DOT else stop
    while at < stop and out < parser.text.size - MARGIN:
        parser.text[U(out)], at, out = data[U(at)], at + 1, out + 1
    return out


@part
def _set(parser: Parser, role: int, sort: int, value: float, start: int, end: int) -> bool:
    """Give the row its weight, label or id. Returns whether this value can be that."""
    row = U(parser.rows)
    if role == AS_WEIGHT:
        parser.weights[row] *= value
        return (sort == NUMERAL) & (value >= 0) & (parser.weights[row] < np.inf)
    if role == AS_ID:
        whole = sort == NUMERAL
        for k in range(start + (value < 0), end if whole else 0):
            whole &= is_digit(np.int64(parser.text[U(k)]))
        return (whole | (sort == STRING)) and set_id(parser, start, end)
    if sort == NUMERAL:
        parser.numbers[row] = value
        return abs(value) < np.inf
    return set_label(parser, start, end, value)
