"""Walks a JSON value, and gives each scalar in it to the row. Level 0 is x itself, level 1 its fields, and so on.

A value inside a list or an object has that one's role, unless it is given its own.
"""

import numpy as np

from passonce_kernels.arrays import AS_FEATURE, AS_LABEL, AS_TEXT, IGNORED, VERBATIM, Bytes
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.faults import (
    BAD_LIST,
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
from passonce_kernels.parsing.labels import EXACT_WHOLES, set_listed_label
from passonce_kernels.parsing.naming import add_number, name_field
from passonce_kernels.parsing.numbers import read_number
from passonce_kernels.parsing.octets import COLON, COMMA, DOT, QUOTE, U, peek, write_digits
from passonce_kernels.parsing.questions import BOOLEAN, MEMBER, MISSING, NORMALISE, NUMERAL, STRING
from passonce_kernels.parsing.roles import may_have_role, role_of
from passonce_kernels.parsing.spellings import tidy
from passonce_kernels.parsing.state import TEXT_MARGIN, Parser, add, give_up, refuse
from passonce_kernels.parsing.values import ROLE_FAULTS, add_value


@routine
def read_value(data: Bytes, at: int, parser: Parser, top: int) -> int:
    """Read the value whose name is at level `top`. Returns the position of the next token."""
    level, closers, counts = top, parser.closers, parser.counts
    labels_at, labels_level = 0, -1  # of a list of labels, whose items are passed over, and which is then taken whole
    while True:
        byte = peek(data, at)
        if (byte == OPEN_OBJECT) | (byte == OPEN_LIST):
            if level + 1 == closers.size:
                return give_up(parser, TOO_DEEP, at)
            if labels_level >= 0:
                refuse(parser, BAD_LIST, labels_at)
            elif (parser.roles[U(level)] >= AS_LABEL) & (byte == OPEN_LIST):
                labels_at, labels_level, parser.roles[U(level)] = at, level, IGNORED
            elif parser.roles[U(level)] > IGNORED:
                refuse(parser, ROLE_FAULTS[U(parser.roles[U(level)])], at)
            level, at = level + 1, at + 1
            closers[U(level)], counts[U(level)] = byte + 2, 0
        else:
            at = _read_scalar(data, at, parser, level, level > top and closers[U(level)] == CLOSE_LIST)
        at = skip_space(data, at, parser)
        while level > top and peek(data, at) == closers[U(level)]:
            if level - 1 == labels_level:
                if not (parser.fault or set_listed_label(data, labels_at, at + 1, parser)):
                    refuse(parser, BAD_LIST, labels_at)
                labels_level = -1
            level, at = level - 1, skip_space(data, at + 1, parser)
        if level == top:
            return at
        if counts[U(level)]:
            if peek(data, at) != COMMA:
                return unexpected(data, at, parser, NO_COMMA)
            at = skip_space(data, at + 1, parser)
        if closers[U(level)] != CLOSE_LIST:
            plain = (level == 1) & (parser.roles[0] < IGNORED)
            at = read_name(data, read_plain_fields(data, at, parser) if plain else at, parser, level)
            assign_role(parser, level)
        else:
            at = _read_vector(data, at, parser) if (level == 1) & (parser.roles[0] < IGNORED) else at
            at = _name_position(at, parser, level)
        counts[U(level)] += 1


@routine
def read_name(data: Bytes, at: int, parser: Parser, level: int) -> int:
    """Read a name and its colon. Returns where its value starts."""
    if peek(data, at) != QUOTE:
        return unexpected(data, at, parser, NO_NAME)
    parser.name_end = parser.ends[U(level - 1)]
    at, end = read_string(data, at, parser, parser.name_end + 1)
    at = skip_space(data, at, parser)
    if peek(data, at) != COLON:
        return unexpected(data, at, parser, NO_COLON)
    _enter(parser, level, end if parser.exact else tidy(parser, parser.name_end + 1, end, NORMALISE))
    return skip_space(data, at + 1, parser)


@routine
def _name_position(at: int, parser: Parser, level: int) -> int:
    start = parser.ends[U(level - 1)] + 1
    if start >= parser.text.size - TEXT_MARGIN:
        return give_up(parser, TOO_LONG, at)
    _enter(parser, level, write_digits(parser.text, start, parser.counts[U(level)]))
    assign_role(parser, level)
    return at


@step
def _enter(parser: Parser, level: int, end: int) -> None:
    """Make the name that has been spelled up to `end` the one at this level."""
    outer = U(level - 1)
    parser.text[U(parser.ends[outer])] = DOT
    name_field(parser, parser.paths[outer], parser.cases[outer], parser.ends[outer] + 1, end)
    parser.paths[U(level)], parser.cases[U(level)], parser.ends[U(level)] = parser.path, parser.case, end


@step
def assign_role(parser: Parser, level: int) -> None:
    """To the name just entered. The role of x itself is only for a string that is x."""
    outer = parser.roles[U(level - 1)]
    outer = AS_FEATURE if (outer < IGNORED) & (level == 1) else outer
    own = role_of(parser) if outer <= IGNORED and may_have_role(parser) else AS_FEATURE
    parser.roles[U(level)] = own if own and outer != IGNORED else outer
    parser.featured |= parser.roles[U(level)] <= AS_TEXT


@routine
def _read_vector(data: Bytes, at: int, parser: Parser) -> int:
    """A short cut through x's own list, for as long as it holds numbers with a comma after them. They need no names."""
    while not parser.has_numbered_roles:
        value, end = read_number(data, at, parser, True)
        if not abs(value) < np.inf or peek(data, end) != COMMA:
            break
        add(parser, U(parser.counts[1]), value)
        parser.counts[1] += 1
        at = skip_space(data, end + 1, parser)
    return at


@step
def _read_scalar(data: Bytes, at: int, parser: Parser, level: int, listed: bool) -> int:
    byte, role = peek(data, at), parser.roles[U(level)]
    is_member = listed & ((byte == QUOTE) | (role > VERBATIM)) and (
        role <= VERBATIM or role == parser.roles[U(level - 1)]
    )
    own = U(level - is_member)  # in a set, order means nothing
    parser.path, parser.case, parser.name_end, parser.role = (
        parser.paths[own],
        parser.cases[own],
        parser.ends[own],
        role,
    )
    end, value = parser.name_end + 1, np.nan
    if byte == QUOTE:
        stop, end = read_string(data, at, parser, end)
        sort = MEMBER if is_member else STRING
    elif byte < COLON:
        value, stop = read_number(data, at, parser, True)
        sort, stop = NUMERAL, stop if value == value else unexpected(data, at, parser, NO_VALUE)
    else:
        value, stop = read_literal(data, at, parser)
        sort = BOOLEAN if value == value else MISSING
    if (parser.fault != 0) | (role == IGNORED):
        return stop
    if (role <= VERBATIM) & (sort >= NUMERAL) and (abs(value) != np.inf if listed else abs(value) < EXACT_WHOLES):
        add_number(parser, value)
    elif sort != MISSING:
        add_value(parser, sort, value, _spell(data, at, stop, parser, end) if sort >= NUMERAL else end, at)
    return stop


@step
def _spell(data: Bytes, at: int, stop: int, parser: Parser, out: int) -> int:
    """Copy a number or a literal to the text."""
    while at < stop and out < parser.text.size - TEXT_MARGIN:
        parser.text[U(out)], at, out = data[U(at)], at + 1, out + 1
    return out
