"""The short cut that nearly every `"field": value,` takes. It leaves anything unusual to the full reader."""

import numpy as np

from passonce_kernels.arrays import Bytes
from passonce_kernels.compiler.subroutines import inlined, part
from passonce_kernels.parsing.dates import add_date
from passonce_kernels.parsing.json.tokens import BACKSLASH, skip_space
from passonce_kernels.parsing.naming import FIELD, ROOT, add_number, extend
from passonce_kernels.parsing.numbers import read_number
from passonce_kernels.parsing.octets import (
    COLON,
    COMMA,
    DOT,
    QUOTE,
    SPACE,
    WINDOW,
    U,
    is_digit,
    load_word,
    peek,
    places_within,
    store_word,
    trailing_zeros,
)
from passonce_kernels.parsing.state import Parser
from passonce_kernels.parsing.strings import add_category

REACH = 2 * WINDOW + 8  # bytes that a name and a category may take, with their punctuation


@part
def read_plain_fields(data: Bytes, at: int, parser: Parser) -> int:
    """Fields of x itself that hold a number or a category, and have a comma after them. Returns where the next is."""
    while at + REACH < data.size and data[U(at)] == QUOTE and not parser.fault:
        length = _spell_plain(data, at + 1, parser, 1)
        path, start = extend(parser, ROOT, 1, 1 + length, FIELD), at + length + 3
        if data[U(start - 2)] != QUOTE or data[U(start - 1)] != COLON or path == parser.label_path:
            break
        parser.text[0], start = DOT, start + (data[U(start)] == SPACE)
        if data[U(start)] == QUOTE:
            first = length + 2
            stop = first + _spell_plain(data, start + 1, parser, first)
            end = start + stop - first + 2
            if stop == first or data[U(end - 1)] != QUOTE or data[U(end)] != COMMA:
                break
            if not (is_digit(np.int64(data[U(start + 1)])) and add_date(parser, path, first, stop)):
                add_category(parser, path, first, stop)
        else:
            value, end = read_number(data, start, parser, True)
            if not abs(value) < np.inf or peek(data, end) != COMMA:
                break
            add_number(parser, path, 1 + length, True, value)
        at = skip_space(data, end + 1, parser)
    return at


@inlined
def _spell_plain(data: Bytes, at: int, parser: Parser, out: int) -> int:
    """Copy a `WINDOW` to `text[out:]`. Returns how much of it is ASCII with no blank, quote or escape."""
    for k in range(0, WINDOW, 8):
        store_word(parser.text, out + k, load_word(data, at + k))
    plain = places_within(data, at, QUOTE + 1, BACKSLASH - 1) | places_within(data, at, BACKSLASH + 1, 0x7E)
    return trailing_zeros(~plain)
