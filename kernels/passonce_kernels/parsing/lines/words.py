"""What LIBSVM and Vowpal Wabbit text share: a row a line, and words between blanks."""

import numpy as np

from passonce_kernels.arrays import AS_FEATURE, Bytes
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.faults import NOT_UTF8, TOO_LONG
from passonce_kernels.parsing.labels import EXACT_WHOLES, set_listed_label, set_numeric_label
from passonce_kernels.parsing.octets import (
    BYTE_ORDER_MARK,
    COMMA,
    DOT,
    HIGH_BITS,
    MINUS,
    NEWLINE,
    RETURN,
    SPACE,
    TAB,
    ZERO,
    U,
    character_length,
    first_bytes,
    first_marked,
    is_digit,
    peek_word,
    store_word,
)
from passonce_kernels.parsing.state import TEXT_MARGIN, Parser, begin_row, end_row, refuse


@step
def byte_at(data: Bytes, at: int) -> int:
    """The input ends with a line's end, whether or not it says so."""
    return np.int64(data[U(at)]) if at < data.size else NEWLINE


@step
def is_blank(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB)


@step
def ends_line(byte: int) -> bool:
    return (byte == NEWLINE) | (byte == RETURN)


@step
def skip_blanks(data: Bytes, at: int) -> int:
    while is_blank(byte_at(data, at)):
        at += 1
    return at


@routine
def begin_line(data: Bytes, parser: Parser) -> int:
    """Begin a row. Returns where its first word is."""
    begin_row(parser)
    parser.role = AS_FEATURE
    parser.room, marked = parser.spare_keys.size, first_bytes(peek_word(data, parser.at), 3) == BYTE_ORDER_MARK
    return skip_blanks(data, parser.at + 3 * marked)


@routine
def end_line(data: Bytes, at: int, parser: Parser, has_row: bool) -> bool:
    """Go on to the next line. Returns whether there is a fault to report."""
    while not ends_line(byte_at(data, at)):
        at += 1
    crlf = (byte_at(data, at) == RETURN) & (byte_at(data, at + 1) == NEWLINE)
    parser.at, parser.line = at + 1 + crlf, parser.line + 1
    return has_row and end_row(parser, parser.line - 1)


@routine
def spell(data: Bytes, at: int, stop: int, parser: Parser, out: int) -> int:
    """Copy `data[at:stop]` to `text[out:]`, and return where it ends there."""
    if out + stop - at > parser.text.size - TEXT_MARGIN:
        refuse(parser, TOO_LONG, at)
        return out
    while at < stop:
        word = peek_word(data, at)
        store_word(parser.text, out, word)
        length = character_length(word) if word & U(0x80) else min(first_marked(word & HIGH_BITS), stop - at)
        if length == 0:
            refuse(parser, NOT_UTF8, at)
            break
        at, out = at + length, out + length
    return out


@routine
def spell_name(data: Bytes, at: int, stop: int, parser: Parser, out: int) -> int:
    """The same for a name, which gets its dot. One that is all digits is a number: 007 is 7."""
    digits = at
    while digits < stop and is_digit(byte_at(data, digits)):
        digits += 1
    while digits == stop and at + 1 < stop and data[U(at)] == ZERO:
        at += 1
    parser.text[U(out)] = DOT
    return spell(data, at, stop, parser, out + 1)


@step
def take_label(data: Bytes, at: int, stop: int, parser: Parser, label: float) -> bool:
    """The number that `data[at:stop]` spells. Returns whether it is finite."""
    parser.name_end = 0
    return set_numeric_label(parser, label, spell(data, at, stop, parser, 1) if abs(label) >= EXACT_WHOLES else 1)


@routine
def take_labels(data: Bytes, start: int, stop: int, parser: Parser) -> bool:
    """Several whole numbers, such as `3,17`. Returns whether that is what `data[start:stop]` spells."""
    commas, previous = 0, COMMA
    for at in range(start, stop):
        byte = np.int64(data[U(at)])
        if not (is_digit(byte) or byte == COMMA and is_digit(previous) or byte == MINUS and previous == COMMA):
            return False
        commas, previous = commas + (byte == COMMA), byte
    return commas > 0 and is_digit(previous) and set_listed_label(data, start, stop, parser)
