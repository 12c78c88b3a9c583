"""JSON examples: one, an array of them, or one after another."""

import numpy as np

from passonce_kernels.arrays import AS_ID, AS_LABEL, AS_WEIGHT, IGNORED, Bytes, Ints
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.faults import CUT_OFF, NO_COMMA, NO_OBJECT, NO_X, OPEN_ARRAY, REPEATED_KEY, UNKNOWN_KEY
from passonce_kernels.parsing.json.fields import read_plain_fields
from passonce_kernels.parsing.json.tokens import (
    CLOSE_LIST,
    CLOSE_OBJECT,
    NULL,
    OPEN_LIST,
    OPEN_OBJECT,
    skip_space,
    unexpected,
)
from passonce_kernels.parsing.json.values import assign_role, read_name, read_value
from passonce_kernels.parsing.octets import (
    BYTE_ORDER_MARK,
    COMMA,
    NEWLINE,
    RETURN,
    SPACE,
    TAB,
    U,
    first_bytes,
    load_word,
    peek,
    peek_word,
    word_of,
)
from passonce_kernels.parsing.roles import CLASHING, LENIENT, STRICT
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
    refuse,
)

# `parser.shape`: {"x": ..., "y": ...}; a record that holds its label; whichever fits; any value, only to find its end.
WRAPPED, FLAT, EITHER, FRAMED = range(4)
# `parser.expected`: outside any array; in one after its bracket, a comma or an example; past a broken example.
ANYTHING, FIRST_ITEM, ITEM, SEPARATOR, NEXT_LINE = range(5)
END, ROWS, SINGLE = range(3)  # the columns of `bodies`
X, Y, WEIGHT, ID = map(word_of, (b"x", b"y", b"weight", b"id"))
HAS_X, HAS_Y, HAS_WEIGHT, HAS_ID, HAS_OTHER, HAS_FEATURES = 1, 2, 4, 8, 16, 32


@routine
def read_json(data: Bytes, parsers: Parsers, bodies: Ints) -> int:
    """Read bodies laid end to end. Given where each ends, it counts its rows and says if it was one lone object."""
    parser = parsers[0]
    while parser.body < bodies.shape[0]:
        body, before = U(parser.body), parser.rows
        status = _read_body(data[: bodies[body, END]], parser)
        bodies[body, ROWS] += parser.rows - before
        if status != DONE:
            return status
        bodies[body, SINGLE] = parser.values_read == 1
        parser.body += 1
        if parser.body < bodies.shape[0]:
            parser.line, parser.values_read = 1, 0
    return DONE


@step
def _read_body(data: Bytes, parser: Parser) -> int:
    """Unless this is the `last` of the input, an example that runs past its end is left for the next call."""
    while parser.at < data.size:
        at, expected = parser.at, parser.expected
        byte, parser.at = peek(data, at), at + 1
        if byte == NEWLINE:
            parser.line, parser.indented = parser.line + 1, 0
            if expected == NEXT_LINE and (parser.by_line or _starts_value(peek(data, at + 1))):
                parser.expected = ANYTHING
        elif (expected == NEXT_LINE) | (byte == SPACE) | (byte == TAB) | (byte == RETURN):
            parser.indented = 1
        elif (byte == COMMA) & (expected == SEPARATOR):
            parser.expected = ITEM
        elif (byte == CLOSE_LIST) & ((expected == FIRST_ITEM) | (expected == SEPARATOR)):
            parser.expected, parser.position = ANYTHING, 0
        elif (byte == OPEN_LIST) & (expected == ANYTHING) & (parser.by_line == 0):
            parser.expected, parser.values_read = FIRST_ITEM, 2
        elif expected == SEPARATOR:
            return _refuse_array(parser, NO_COMMA, at)
        elif byte == 0xEF and first_bytes(peek_word(data, at), 3) == BYTE_ORDER_MARK:
            parser.at = at + 3
        else:
            parser.at, line = at, parser.line
            if is_full(parser):
                return FULL
            stop = _read_example(data, at, parser)
            if (parser.fault == CUT_OFF) & (parser.last == 0):
                parser.line = line
                begin_row(parser)
                return DONE
            _move_on(parser, stop, line)
            row = U(parser.rows)
            parser.spans[row, 0], parser.spans[row, 1], parser.spans[row, 2] = at, stop, parser.position
            if end_row(parser, line):
                return FAULT
    if parser.last and FIRST_ITEM <= parser.expected <= SEPARATOR:
        return _refuse_array(parser, OPEN_ARRAY, data.size)
    return DONE


@step
def _starts_value(byte: int) -> bool:
    return (byte > SPACE) & (byte != CLOSE_OBJECT) & (byte != CLOSE_LIST)


@step
def _refuse_array(parser: Parser, fault: int, at: int) -> int:
    parser.fault, parser.fault_at, parser.fault_line, parser.fatal = fault, at, parser.line, 1
    return FAULT


@step
def _move_on(parser: Parser, stop: int, line: int) -> None:
    """Past broken syntax, only the start of a line says where the next example is; within an array, nothing does."""
    parser.values_read += 1
    if parser.expected != ANYTHING:
        parser.expected, parser.position, parser.fatal = SEPARATOR, parser.position + 1, parser.broken
    elif parser.broken:
        parser.expected, parser.fatal = NEXT_LINE, parser.indented & (parser.by_line == 0)
    if parser.broken:
        parser.line = line
    else:
        parser.at = stop


@step
def _read_example(data: Bytes, at: int, parser: Parser) -> int:
    line, parser.flat, parser.strict = parser.line, parser.shape == FLAT, LENIENT
    parser.room = parser.spare_keys.size
    while True:  # it is read again if it proves to be flat, or to have two spellings of a name with a role
        begin_row(parser)
        stop, found = _read_object(data, at, parser)
        is_wrapped = found & (HAS_X | HAS_ID) and not found & HAS_OTHER
        if parser.shape == EITHER and not (parser.flat or parser.broken or is_wrapped):
            parser.flat = 1
        elif parser.strict == CLASHING:
            parser.strict = STRICT
        else:
            break
        parser.line = line
    if parser.flat:
        parser.bare[U(parser.rows)] = parser.labelled and has_id(parser) and not parser.featured
    elif parser.shape != FRAMED and not found & HAS_FEATURES:
        parser.bare[U(parser.rows)] = True
        if not (parser.labelled and has_id(parser)):
            refuse(parser, NO_X, at)
    return stop


@step
def _read_object(data: Bytes, at: int, parser: Parser) -> tuple[int, int]:
    """Returns where the example ends, and which keys it had."""
    if peek(data, at) != OPEN_OBJECT or parser.shape == FRAMED:
        if peek(data, at) != OPEN_OBJECT:
            refuse(parser, NO_OBJECT, at)
        parser.roles[0] = IGNORED
        return read_value(data, at, parser, 0), 0
    at, found, parser.roles[0] = skip_space(data, at + 1, parser), 0, parser.root_role
    if peek(data, at) == CLOSE_OBJECT:
        return at + 1, found
    while True:
        start = read_plain_fields(data, at, parser) if parser.flat else at
        at = read_name(data, start, parser, 1)
        key = _choose_role(parser)
        if key == HAS_OTHER:
            refuse(parser, UNKNOWN_KEY, start)
        elif key & found:
            refuse(parser, REPEATED_KEY, start)
        found |= key | HAS_FEATURES * (key == HAS_X and first_bytes(peek_word(data, at), 4) != NULL)
        at = read_value(data, at, parser, np.int64(key != HAS_X))
        if peek(data, at) == CLOSE_OBJECT:
            return at + 1, found
        if peek(data, at) != COMMA:
            return unexpected(data, at, parser, NO_COMMA), found
        at = skip_space(data, at + 1, parser)


@step
def _choose_role(parser: Parser) -> int:
    """Set the role of the key just read. Returns its bit, or 0 for a flat record's feature."""
    if parser.flat:
        assign_role(parser, 1)
        key = HAS_Y if parser.roles[1] == AS_LABEL else 0
    else:
        name = first_bytes(load_word(parser.text, 1), min(parser.name_end - 1, 7))
        key = HAS_X if name == X else HAS_Y if name == Y else HAS_WEIGHT if name == WEIGHT else HAS_OTHER
        key = HAS_ID if name == ID else key
        parser.roles[1] = AS_LABEL if key == HAS_Y else AS_WEIGHT if key == HAS_WEIGHT else AS_ID
    if key & (HAS_Y | HAS_WEIGHT) and not parser.labelled:
        parser.roles[1] = IGNORED
    return key
