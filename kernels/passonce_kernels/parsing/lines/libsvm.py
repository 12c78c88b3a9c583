"""LIBSVM and SVMlight text: `label[,label...] [qid:N] index:value ... [# comment]`."""

import numpy as np

from passonce_kernels.arrays import Bytes
from passonce_kernels.compiler.jit import kernel, routine, step
from passonce_kernels.parsing.faults import INFINITE, NO_PAIR, TEXT_LABEL
from passonce_kernels.parsing.lines.pairs import read_plain_pairs
from passonce_kernels.parsing.lines.words import (
    begin_line,
    byte_at,
    end_line,
    ends_line,
    is_blank,
    skip_blanks,
    spell_name,
    take_label,
    take_labels,
)
from passonce_kernels.parsing.naming import FIELD, ROOT, add_number, extend
from passonce_kernels.parsing.numbers import read_number
from passonce_kernels.parsing.octets import COLON, U, first_bytes, is_digit, peek, peek_word, word_of
from passonce_kernels.parsing.state import DONE, FAULT, FULL, Parser, Parsers, is_full, refuse

COMMENT = ord("#")
QUERY = word_of(b"qid:")


@kernel
def read_libsvm(data: Bytes, parsers: Parsers) -> int:
    parser = parsers[0]
    while parser.at < data.size:
        if is_full(parser):
            return FULL
        at = begin_line(data, parser)
        has_row = not _ends_row(byte_at(data, at))
        if has_row:
            at = _read_head(data, at, parser)
        while not parser.fault and not _ends_row(byte_at(data, at)):
            at = skip_blanks(data, read_plain_pairs(data, at, parser))
            if not _ends_row(byte_at(data, at)):
                at = skip_blanks(data, _read_pair(data, at, parser))
        if end_line(data, at, parser, has_row):
            return FAULT
    return DONE


@step
def _ends_row(byte: int) -> bool:
    return ends_line(byte) | (byte == COMMENT)


@step
def _ends_word(byte: int) -> bool:
    return is_blank(byte) | _ends_row(byte)


@routine
def _skip_digits(data: Bytes, at: int) -> int:
    while is_digit(peek(data, at)):
        at += 1
    return at


@step
def _read_head(data: Bytes, at: int, parser: Parser) -> int:
    """Read the label and pass the query id, either of which may be absent."""
    end = at
    while not _ends_word(byte_at(data, end)) and data[U(end)] != COLON:
        end += 1
    if byte_at(data, end) != COLON:
        if parser.labelled:
            label, stop = read_number(data, at, parser, False)
            if not (take_label(data, at, end, parser, label) if stop == end else take_labels(data, at, end, parser)):
                refuse(parser, TEXT_LABEL, at)
        at = skip_blanks(data, end)
    if first_bytes(peek_word(data, at), 4) == QUERY:
        end = _skip_digits(data, at + 4)
        if end > at + 4 and _ends_word(byte_at(data, end)):
            return skip_blanks(data, end)
    return at


@step
def _read_pair(data: Bytes, at: int, parser: Parser) -> int:
    colon = _skip_digits(data, at)
    value, end = read_number(data, colon + 1, parser, False)
    if (colon == at) | (peek(data, colon) != COLON) | (value != value) | (not _ends_word(byte_at(data, end))):
        refuse(parser, NO_PAIR, at)
        return at
    if abs(value) == np.inf:
        refuse(parser, INFINITE, at)
    parser.name_end, parser.case = spell_name(data, at, colon, parser, 0), 0
    parser.path = extend(parser, ROOT, 1, parser.name_end, FIELD)
    add_number(parser, value)
    return end
