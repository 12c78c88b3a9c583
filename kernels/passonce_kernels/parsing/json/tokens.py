"""JSON's white space, strings and literals."""

import numpy as np

from passonce_kernels.arrays import Bytes
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.faults import BAD_ESCAPE, CUT_OFF, NO_VALUE, NOT_UTF8, RAW_CONTROL, TOO_LONG
from passonce_kernels.parsing.octets import (
    HIGH_BITS,
    NEWLINE,
    QUOTE,
    RETURN,
    SPACE,
    TAB,
    U,
    bytes_below,
    bytes_equal,
    character_length,
    encode,
    first_bytes,
    first_marked,
    hex_digit,
    peek,
    peek_word,
    store_word,
    word_of,
)
from passonce_kernels.parsing.state import TEXT_MARGIN, Parser, give_up

BACKSLASH, OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST = b"\\{}[]"
TRUE, FALSE, NULL, UNICODE_ESCAPE = map(word_of, (b"true", b"false", b"null", b"\\u"))
ESCAPED = np.zeros(256, np.uint8)
ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')


@step
def skip_space(data: Bytes, at: int, parser: Parser) -> int:
    byte = peek(data, at)
    if byte == SPACE:
        at += 1
        byte = peek(data, at)
    return at if byte > SPACE else _skip_more_space(data, at, parser)


@routine
def _skip_more_space(data: Bytes, at: int, parser: Parser) -> int:
    while True:
        byte = peek(data, at)
        if byte == NEWLINE and not parser.by_line:
            parser.line += 1
        elif (byte != SPACE) & (byte != TAB) & (byte != RETURN):
            return at
        at += 1


@routine
def unexpected(data: Bytes, at: int, parser: Parser, fault: int) -> int:
    """Give up on the byte here, or on there being no more."""
    ended = at >= data.size or (data[U(at)] == NEWLINE) & (parser.by_line != 0)
    return give_up(parser, CUT_OFF if ended else fault, at)


@step
def read_literal(data: Bytes, at: int, parser: Parser) -> tuple[float, int]:
    """true, false or null as 1, 0 or NaN, and where it ends."""
    word = peek_word(data, at)
    if first_bytes(word, 5) == FALSE:
        return 0.0, at + 5
    if first_bytes(word, 4) == TRUE:
        return 1.0, at + 4
    return np.nan, at + 4 if first_bytes(word, 4) == NULL else unexpected(data, at, parser, NO_VALUE)


@step
def read_string(data: Bytes, at: int, parser: Parser, out: int) -> tuple[int, int]:
    """Copy the string that opens here to `text[out:]`, unescaped. Returns where it ends in each."""
    at += 1
    while out < parser.text.size - TEXT_MARGIN:
        word = peek_word(data, at)
        store_word(parser.text, out, word)
        special = bytes_equal(word, QUOTE) | bytes_equal(word, BACKSLASH) | bytes_below(word, SPACE) | word & HIGH_BITS
        plain = first_marked(special)
        at, out = at + plain, out + plain
        if plain < 8:
            if word >> U(8 * plain) & U(0xFF) == U(QUOTE):
                return at + 1, out
            at, out = _read_special(data, at, parser, out)
            if parser.broken:
                return at, out
    return give_up(parser, TOO_LONG, at), out


@routine
def _read_special(data: Bytes, at: int, parser: Parser, out: int) -> tuple[int, int]:
    """One escape, or one character of several bytes."""
    byte, word = peek(data, at), peek_word(data, at)
    if byte >= 0x80:
        length = character_length(word)
        store_word(parser.text, out, word)
        return at + length if length else give_up(parser, NOT_UTF8, at), out + length
    if byte != BACKSLASH:
        return unexpected(data, at, parser, RAW_CONTROL), out
    code, stop = _code_unit(data, at), at + 6
    if code < 0:
        code, stop = np.int64(ESCAPED[U(peek(data, at + 1))]), at + 2
        if code == 0:
            return give_up(parser, BAD_ESCAPE, at), out
    elif code >> 10 == 0x36:  # half of a pair stays as it is: JavaScript leaves one when it cuts an emoji in two
        low = _code_unit(data, stop)
        if low >> 10 == 0x37:
            code, stop = 0x10000 + ((code & 0x3FF) << 10 | low & 0x3FF), stop + 6
    return stop, encode(parser.text, out, code)


@routine
def _code_unit(data: Bytes, at: int) -> int:
    """The value of a Unicode escape, or a negative number."""
    word = peek_word(data, at)
    code = 0 if first_bytes(word, 2) == UNICODE_ESCAPE else -1
    for shift in range(16, 48, 8):
        code = code << 4 | hex_digit(np.int64(word >> U(shift)) & 0xFF)
    return code
