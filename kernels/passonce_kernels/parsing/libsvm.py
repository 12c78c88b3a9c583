"""LIBSVM and SVMlight text: `label [qid:N] index:value ... [# comment]`."""

import numpy as np

from passonce_kernels.arrays import Bytes
from passonce_kernels.compiler.jit import kernel
from passonce_kernels.compiler.subroutines import inlined, part
from passonce_kernels.parsing.faults import INFINITE, NO_PAIR, TEXT_LABEL
from passonce_kernels.parsing.lines import begin_line, byte_at, end_line, ends_line, is_blank, skip_blanks, spell_name
from passonce_kernels.parsing.naming import FIELD, ROOT, add_number, extend
from passonce_kernels.parsing.numbers import read_number
from passonce_kernels.parsing.octets import COLON, U, first_bytes, is_digit, peek, peek_word, word_of
from passonce_kernels.parsing.pairs import read_plain_pairs
from passonce_kernels.parsing.sheet import DONE, FAULT, FULL, Sheet, Sheets, is_full, refuse

COMMENT = ord("#")
QUERY = word_of(b"qid:")


@kernel
def read_libsvm(data: Bytes, sheets: Sheets) -> int:
    sheet = sheets[0]
    while sheet.at < data.size:
        if is_full(sheet):
            return FULL
        at = begin_line(data, sheet)
        has_row = not _ends_row(byte_at(data, at))
        if has_row:
            at = _read_head(data, at, sheet)
        while not sheet.fault and not _ends_row(byte_at(data, at)):
            at = skip_blanks(data, read_plain_pairs(data, at, sheet))
            if not _ends_row(byte_at(data, at)):
                at = skip_blanks(data, _read_pair(data, at, sheet))
        if end_line(data, at, sheet, has_row):
            return FAULT
    return DONE


@inlined
def _ends_row(byte: int) -> bool:
    return ends_line(byte) | (byte == COMMENT)


@inlined
def _ends_word(byte: int) -> bool:
    return is_blank(byte) | _ends_row(byte)


@part
def _skip_digits(data: Bytes, at: int) -> int:
    while is_digit(peek(data, at)):
        at += 1
    return at


@inlined
def _read_head(data: Bytes, at: int, sheet: Sheet) -> int:
    """Read the label and pass the query id, either of which may be absent."""
    end = at
    while not _ends_word(byte_at(data, end)) and data[U(end)] != COLON:
        end += 1
    if byte_at(data, end) != COLON:
        if sheet.labelled:
            label, stop = read_number(data, at, sheet, False)
            sheet.numbers[U(sheet.rows)] = label
            if stop != end or not abs(label) < np.inf:
                refuse(sheet, TEXT_LABEL, at)
        at = skip_blanks(data, end)
    if first_bytes(peek_word(data, at), 4) == QUERY:
        end = _skip_digits(data, at + 4)
        if end > at + 4 and _ends_word(byte_at(data, end)):
            return skip_blanks(data, end)
    return at


@inlined
def _read_pair(data: Bytes, at: int, sheet: Sheet) -> int:
    colon = _skip_digits(data, at)
    value, end = read_number(data, colon + 1, sheet, False)
    if (colon == at) | (peek(data, colon) != COLON) | (value != value) | (not _ends_word(byte_at(data, end))):
        refuse(sheet, NO_PAIR, at)
        return at
    if abs(value) == np.inf:
        refuse(sheet, INFINITE, at)
    name_end = spell_name(data, at, colon, sheet, 0)
    add_number(sheet, extend(sheet, ROOT, 1, name_end, FIELD), name_end, True, value)
    return end
