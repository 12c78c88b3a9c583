"""The short cut that nearly every `index:value` takes. It stops at anything unusual, for the full reader to judge.

One loop only cuts out each pair's digits, eight bytes to a word. Another then makes numbers of them, four at a time.
"""

import numpy as np

from passonce_kernels.arrays import Bytes
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.compiler.prefetch import prefetch
from passonce_kernels.parsing.numbers import read_number, values_of
from passonce_kernels.parsing.octets import (
    COLON,
    DOT,
    MINUS,
    NEWLINE,
    SPACE,
    WINDOW,
    ZERO,
    U,
    load_word,
    places_within,
    trailing_zeros,
)
from passonce_kernels.parsing.state import Parser

STRETCH = 2 * WINDOW
AHEAD = 2048  # bytes by which prefetching leads, since another core may have read the block
ONE = U(1 << 56)  # as eight digits
FIRST_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)


@routine
def read_plain_pairs(data: Bytes, at: int, parser: Parser) -> int:
    first = parser.size
    at, count = _cut(data, at, parser, first)
    for k in range(0, count, 4):
        values_of(parser.keys, first + k)
        values_of(parser.wholes, k)
        values_of(parser.fractions, k)
    for k in range(count):
        hundred_millionths = np.int32(parser.wholes[U(k)]) * 1e8 + np.int32(parser.fractions[U(k)])
        parser.values[U(first + k)] *= hundred_millionths / 1e8  # both are exact, so this rounds once
    parser.size, parser.room = first + count, parser.room - count
    return at


@step
def _cut(data: Bytes, at: int, parser: Parser, first: int) -> tuple[int, int]:
    """Leave each value as a factor, which is mostly its sign, times `whole`.`fraction`. Returns also how many."""
    count, room, last = 0, parser.room, data.size - 2 * STRETCH
    stretch, blanks = at - STRETCH, U(0)
    while count < room and at < last:
        if not blanks:
            stretch += STRETCH
            blanks = _blanks(data, stretch)
        end, blanks = stretch + trailing_zeros(blanks) - at, blanks & blanks - U(1)
        marks = ~places_within(data, at, ZERO, ZERO + 9)
        colon = trailing_zeros(marks)
        if U(colon - 1) >= U(8) or data[U(at + colon)] != COLON or end >= WINDOW:
            break
        ending = data[U(at + end)]
        if ending != SPACE and ending != NEWLINE:
            break
        marks &= marks - U(1)
        start, factor = colon + 1, 1.0
        if data[U(at + start)] == MINUS:
            start, factor, marks = start + 1, -1.0, marks & marks - U(1)
        point = trailing_zeros(marks)
        decimals = max(end - point - 1, 0)
        plain = point == end or (data[U(at + point)] == DOT and trailing_zeros(marks & marks - U(1)) == end)
        if plain and U(point - start - 1) < U(7) and decimals <= 8:
            whole = _digits(data, at + start, point - start)
            fraction = load_word(data, at + point + 1) & FIRST_BYTES[U(decimals)]
        else:
            (factor, stop), whole, fraction = read_number(data, at + colon + 1, parser, False), ONE, U(0)
            if not abs(factor) < np.inf or stop < at + end:
                break
        parser.keys[U(first + count)], parser.values[U(first + count)] = _digits(data, at, colon), factor
        parser.wholes[U(count)], parser.fractions[U(count)] = whole, fraction
        count, at = count + 1, at + end + 1
        if ending == NEWLINE:
            return at - 1, count
    return at, count


@step
def _blanks(data: Bytes, at: int) -> np.uint64:
    """A bit for each blank of a `STRETCH`. With several ends known, no pair waits for the one before it."""
    prefetch(data, at + AHEAD)
    return places_within(data, at, 0, SPACE) | places_within(data, at + WINDOW, 0, SPACE) << U(WINDOW)


@step
def _digits(data: Bytes, at: int, count: int) -> np.uint64:
    """From 1 to 8 digits, after as many zeros as make 8."""
    return load_word(data, at) << U(64 - 8 * count)
