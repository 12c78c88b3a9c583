"""JSON examples: one, an array of them, or one after another."""

import numpy as np

from passonce_kernels.arrays import Bytes, Ints
from passonce_kernels.compiler.jit import kernel
from passonce_kernels.compiler.subroutines import inlined
from passonce_kernels.parsing.faults import CUT_OFF, NO_COMMA, NO_OBJECT, NO_X, OPEN_ARRAY, REPEATED_KEY, UNKNOWN_KEY
from passonce_kernels.parsing.json_fields import read_plain_fields
from passonce_kernels.parsing.json_tokens import (
    CLOSE_LIST,
    CLOSE_OBJECT,
    NULL,
    OPEN_LIST,
    OPEN_OBJECT,
    skip_space,
    unexpected,
)
from passonce_kernels.parsing.json_values import (
    AS_FEATURE,
    AS_ID,
    AS_LABEL,
    AS_WEIGHT,
    IGNORED,
    read_name,
    read_value,
)
from passonce_kernels.parsing.naming import path_of
from passonce_kernels.parsing.octets import (
    BYTE_ORDER_MARK,
    COMMA,
    NEWLINE,
    RETURN,
    SPACE,
    TAB,
    U,
    first_bytes,
    peek,
    peek_word,
)
from passonce_kernels.parsing.sheet import DONE, FAULT, FULL, Sheet, Sheets, begin_row, end_row, is_full, refuse

WRAPPED, FLAT, EITHER = range(3)  # `sheet.shape`: {"x": ..., "y": ...}; a record that holds its label; whichever fits
# `sheet.expected`: outside any array; in one after its bracket, a comma or an example; past a broken example.
ANYTHING, FIRST_ITEM, ITEM, SEPARATOR, NEXT_LINE = range(5)
END, ROWS, SINGLE = range(3)  # the columns of `bodies`
X, Y, WEIGHT, ID = (U(path_of(name)) for name in ("x", "y", "weight", "id"))
HAS_X, HAS_Y, HAS_WEIGHT, HAS_ID, HAS_OTHER, HAS_FEATURES = 1, 2, 4, 8, 16, 32


@kernel
def read_json(data: Bytes, sheets: Sheets, bodies: Ints) -> int:
    """Read bodies laid end to end. Given where each ends, it counts its rows and says if it was one lone object."""
    sheet = sheets[0]
    while sheet.body < bodies.shape[0]:
        body, before = U(sheet.body), sheet.rows
        status = _read_body(data[: bodies[body, END]], sheet)
        bodies[body, ROWS] += sheet.rows - before
        if status != DONE:
            return status
        bodies[body, SINGLE] = sheet.values_read == 1
        sheet.body += 1
        if sheet.body < bodies.shape[0]:
            sheet.line, sheet.values_read = 1, 0
    return DONE


@inlined
def _read_body(data: Bytes, sheet: Sheet) -> int:
    """Unless this is the `last` of the input, an example that runs past its end is left for the next call."""
    while sheet.at < data.size:
        at, expected = sheet.at, sheet.expected
        byte, sheet.at = peek(data, at), at + 1
        if byte == NEWLINE:
            sheet.line, sheet.indented = sheet.line + 1, 0
            if expected == NEXT_LINE and (sheet.by_line or _starts_value(peek(data, at + 1))):
                sheet.expected = ANYTHING
        elif (expected == NEXT_LINE) | (byte == SPACE) | (byte == TAB) | (byte == RETURN):
            sheet.indented = 1
        elif (byte == COMMA) & (expected == SEPARATOR):
            sheet.expected = ITEM
        elif (byte == CLOSE_LIST) & ((expected == FIRST_ITEM) | (expected == SEPARATOR)):
            sheet.expected, sheet.position = ANYTHING, 0
        elif (byte == OPEN_LIST) & (expected == ANYTHING) & (sheet.by_line == 0):
            sheet.expected, sheet.values_read = FIRST_ITEM, 2
        elif expected == SEPARATOR:
            return _refuse_array(sheet, NO_COMMA, at)
        elif byte == 0xEF and first_bytes(peek_word(data, at), 3) == BYTE_ORDER_MARK:
            sheet.at = at + 3
        else:
            sheet.at, line = at, sheet.line
            if is_full(sheet):
                return FULL
            stop = _read_example(data, at, sheet)
            if (sheet.fault == CUT_OFF) & (sheet.last == 0):
                sheet.line = line
                begin_row(sheet)
                return DONE
            _move_on(sheet, stop, line)
            if end_row(sheet, line):
                return FAULT
    if sheet.last and FIRST_ITEM <= sheet.expected <= SEPARATOR:
        return _refuse_array(sheet, OPEN_ARRAY, data.size)
    return DONE


@inlined
def _starts_value(byte: int) -> bool:
    return (byte > SPACE) & (byte != CLOSE_OBJECT) & (byte != CLOSE_LIST)


@inlined
def _refuse_array(sheet: Sheet, fault: int, at: int) -> int:
    sheet.fault, sheet.fault_at, sheet.fault_line, sheet.fatal = fault, at, sheet.line, 1
    return FAULT


@inlined
def _move_on(sheet: Sheet, stop: int, line: int) -> None:
    """Past broken syntax, only the start of a line says where the next example is; within an array, nothing does."""
    sheet.values_read += 1
    if sheet.expected != ANYTHING:
        sheet.expected, sheet.position, sheet.fatal = SEPARATOR, sheet.position + 1, sheet.broken
    elif sheet.broken:
        sheet.expected, sheet.fatal = NEXT_LINE, sheet.indented & (sheet.by_line == 0)
    if sheet.broken:
        sheet.line = line
    else:
        sheet.at = stop


@inlined
def _read_example(data: Bytes, at: int, sheet: Sheet) -> int:
    line, flat, sheet.room = sheet.line, sheet.shape == FLAT, sheet.spare_keys.size
    while True:
        begin_row(sheet)
        stop, found = _read_object(data, at, sheet, flat)
        if flat | (sheet.shape == WRAPPED) | (sheet.broken != 0) or found & (HAS_X | HAS_ID) and not found & HAS_OTHER:
            break
        sheet.line, flat = line, True
    if not flat and not found & HAS_FEATURES:
        sheet.bare[U(sheet.rows)] = True
        if not sheet.labelled or sheet.id_ends[U(sheet.rows + 1)] == sheet.id_ends[U(sheet.rows)]:
            refuse(sheet, NO_X, at)
    return stop


@inlined
def _read_object(data: Bytes, at: int, sheet: Sheet, flat: bool) -> tuple[int, int]:
    """Returns where the example ends, and which keys it had."""
    if peek(data, at) != OPEN_OBJECT:
        refuse(sheet, NO_OBJECT, at)
        sheet.roles[0] = IGNORED
        return read_value(data, at, sheet, 0), 0
    at, found, sheet.roles[0] = skip_space(data, at + 1, sheet), 0, AS_FEATURE
    if peek(data, at) == CLOSE_OBJECT:
        return at + 1, found
    while True:
        start = read_plain_fields(data, at, sheet) if flat and not sheet.columns else at
        at = read_name(data, start, sheet, 1)
        key = _choose_role(sheet, flat)
        if key == HAS_OTHER:
            refuse(sheet, UNKNOWN_KEY, start)
        elif key & found:
            refuse(sheet, REPEATED_KEY, start)
        found |= key | HAS_FEATURES * (key == HAS_X and first_bytes(peek_word(data, at), 4) != NULL)
        at = read_value(data, at, sheet, np.int64(key != HAS_X))
        if peek(data, at) == CLOSE_OBJECT:
            return at + 1, found
        if peek(data, at) != COMMA:
            return unexpected(data, at, sheet, NO_COMMA), found
        at = skip_space(data, at + 1, sheet)


@inlined
def _choose_role(sheet: Sheet, flat: bool) -> int:
    """Set the role of the key just read. Returns its bit, or 0 for a flat record's feature."""
    path = sheet.paths[1]
    if path == (sheet.label_path if flat else Y):
        sheet.roles[1] = AS_LABEL if sheet.labelled else IGNORED
        return HAS_Y
    if flat:
        return 0
    if path == WEIGHT:
        sheet.roles[1] = AS_WEIGHT if sheet.labelled else IGNORED
        return HAS_WEIGHT
    sheet.roles[1] = AS_ID
    return HAS_X if path == X else HAS_ID if path == ID else HAS_OTHER
