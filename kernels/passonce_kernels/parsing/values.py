"""Gives one value to the row, by its role. JSON and tables both come through here, so a value means one thing."""

import numpy as np

from passonce_kernels.arrays import (
    AS_CATEGORY,
    AS_CLASS,
    AS_FEATURE,
    AS_ID,
    AS_LABEL,
    AS_TEXT,
    AS_WEIGHT,
    CATEGORIES,
    IGNORED,
    NUMBERS,
    VERBATIM,
)
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.dates import add_date
from passonce_kernels.parsing.faults import BAD_ID, BAD_LABEL, BAD_WEIGHT, INFINITE, MISSING_LABEL
from passonce_kernels.parsing.labels import EXACT_WHOLES, is_whole, set_id, set_label, set_numeric_label
from passonce_kernels.parsing.naming import add_number
from passonce_kernels.parsing.octets import U
from passonce_kernels.parsing.questions import (
    BOOLEAN,
    CELL,
    MEMBER,
    MISSING,
    NORMALISE,
    NUMERAL,
    REFUSED,
    STRING,
    STRIP,
)
from passonce_kernels.parsing.spellings import interpret, may_say_more, plain_spelling, tidy
from passonce_kernels.parsing.state import Parser, refuse
from passonce_kernels.parsing.strings import add_category, add_string

ROLE_FAULTS = np.zeros(AS_CLASS + 1, np.int64)  # for a value that cannot have this role
ROLE_FAULTS[[AS_WEIGHT, AS_ID, AS_LABEL, AS_CLASS]] = BAD_WEIGHT, BAD_ID, BAD_LABEL, BAD_LABEL


@routine
def add_value(parser: Parser, sort: int, value: float, end: int, at: int) -> None:
    """To the field being read. The value is spelled after its name, up to `end`; a fault would be `at` this place."""
    role, start = parser.role, parser.name_end + 1
    is_loose = (sort == CELL) | (parser.exact == 0) & (role <= AS_TEXT)
    if is_loose:
        end = tidy(parser, start, end, STRIP if parser.exact or role > AS_TEXT else NORMALISE)
    if (sort <= MEMBER) & (end == start):
        return
    if (role == AS_CATEGORY) | (role == AS_TEXT) | (role == AS_ID) | (sort == MEMBER) & (role <= VERBATIM):
        if (sort == NUMERAL) | is_loose & (role != AS_ID):
            end = plain_spelling(parser, start, end)
        _add_as_spelled(parser, sort, end, at)
        return
    if (sort == CELL) | (sort == STRING) & ((role == AS_FEATURE) & (parser.verbatim == 0) | (role == AS_WEIGHT)):
        is_cell, sort = sort == CELL, STRING
        if may_say_more(parser, start, end):
            if role <= VERBATIM and add_date(parser, end):
                return
            sort, value, end = interpret(parser, start, end)
            sort = STRING if sort == NUMERAL and abs(value) == np.inf and not is_cell else sort
    if role <= VERBATIM:
        _add_feature(parser, sort, value, end, at)
    else:
        _set(parser, sort, value, end, at)


@step
def _add_as_spelled(parser: Parser, sort: int, end: int, at: int) -> None:
    if parser.role == AS_TEXT:
        add_string(parser, end, parser.name_end > 0)
    elif parser.role != AS_ID:
        add_category(parser, end, CATEGORIES)
    elif sort == BOOLEAN or sort == NUMERAL and not is_whole(parser, end) or not set_id(parser, end):
        refuse(parser, BAD_ID, at)


@step
def _add_feature(parser: Parser, sort: int, value: float, end: int, at: int) -> None:
    if sort == STRING:
        if not add_date(parser, end):
            add_string(parser, end, False)
    elif sort == NUMERAL and abs(value) == np.inf:
        refuse(parser, INFINITE, at)
    elif sort < MISSING:
        add_number(parser, value)
        if abs(value) >= EXACT_WHOLES and not parser.exact and is_whole(parser, end):
            add_category(parser, end, NUMBERS)  # it may be an id, whose last digits the number has lost


@step
def _set(parser: Parser, sort: int, value: float, end: int, at: int) -> None:
    """Give the row its weight or its label."""
    role, row, is_fit = parser.role, U(parser.rows), True
    if (role == IGNORED) | (sort == REFUSED) | (sort == MISSING) & (role == AS_WEIGHT):
        return
    if role == AS_WEIGHT:
        parser.weights[row] *= value
        is_fit = (sort == NUMERAL) & (value >= 0) & (parser.weights[row] < np.inf)
    elif (sort == MISSING) & (role == AS_LABEL):
        refuse(parser, MISSING_LABEL, at)
    elif sort == NUMERAL:
        is_fit = set_numeric_label(parser, value, end)
    else:
        is_fit = set_label(parser, parser.name_end + 1 if sort == BOOLEAN else end, value)
    if not is_fit:
        refuse(parser, ROLE_FAULTS[U(role)], at)
