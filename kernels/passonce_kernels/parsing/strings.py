"""What a string becomes: a category, a bag of words, or both."""

import math

import numpy as np

from passonce_kernels.arrays import CATEGORIES, CATEGORY, KIND_SHIFT, NUMBER, TEXT, WORD
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.characters import BLANK, character_at
from passonce_kernels.parsing.dates import add_derived
from passonce_kernels.parsing.naming import TERM, VALUE, add_named, extend, extend_folded
from passonce_kernels.parsing.octets import COLON, EQUALS, U, encode, word_of
from passonce_kernels.parsing.state import Parser, sum_repeats

SHORT = 32  # characters in the longest text that is also a category
WORDS = word_of(b"@words")


@step
def add_category(parser: Parser, end: int, holds: int) -> None:
    """The string is spelled after its field's name, up to `end`."""
    parser.text[U(parser.name_end)], parser.holds = EQUALS, holds
    hashed, case = extend_folded(parser, parser.path, parser.name_end + 1, end, VALUE)
    add_named(parser, CATEGORY, hashed ^ case << U(64 - KIND_SHIFT), end, 1.0)


@routine
def add_string(parser: Parser, end: int, only_words: bool) -> None:
    at, characters, breaks = parser.name_end + 1, 0, 0
    while at < end and (characters <= SHORT) | (breaks < 2):
        _, letter, at = character_at(parser, at)
        characters, breaks = characters + 1, breaks + 2 * (letter == BLANK) + (letter < 0)
    several_words, is_x = breaks >= 2, parser.name_end == 0  # x itself is text, however short
    is_category = not only_words and (characters <= SHORT or not several_words)
    parser.holds = CATEGORIES if is_category and not is_x else TEXT
    if is_category:
        add_category(parser, end, parser.holds)
    if several_words | only_words | is_x:
        _add_words(parser, parser.path, parser.name_end + 1, end, characters > SHORT)


@routine
def _add_words(parser: Parser, path: np.uint64, start: int, end: int, long: bool) -> None:
    """Each distinct word has the value 1 + ln(count), scaled so that the field has unit length."""
    first, values = parser.size, parser.values
    _split(parser, path, start, end)
    sum_repeats(parser, first)
    squares = 0.0
    for k in range(first, parser.size):
        if values[U(k)] > 1:
            values[U(k)] = 1 + math.log(values[U(k)])
        squares += values[U(k)] * values[U(k)]
    for k in range(first, parser.size):
        values[U(k)] /= math.sqrt(squares)
    if long:
        add_derived(parser, NUMBER, WORDS, math.log(1.0 + parser.size - first))


@step
def _split(parser: Parser, path: np.uint64, start: int, end: int) -> None:
    """Add each run of letters, or in a script with no spaces each character and each pair of neighbours.

    A word is spelled over the start of the text, which has been read by then: no lower case is longer than its capital.
    """
    text, at, out, previous = parser.text, start, start, 0
    text[U(start - 1)], text[U(end)] = COLON, 0
    while at <= end:
        _, letter, at = character_at(parser, at)
        if BLANK < letter < 0x80:
            text[U(out)], out = letter, out + 1
        elif letter > BLANK:
            out = encode(text, out, letter)
        elif out > start:
            _add_word(parser, path, start, out)
            out = start
        if letter < 0:
            _add_word(parser, path, start, encode(text, start, -letter))
            if previous < 0:
                _add_word(parser, path, start, encode(text, encode(text, start, -previous), -letter))
        previous = letter


@routine
def _add_word(parser: Parser, path: np.uint64, start: int, end: int) -> None:
    add_named(parser, WORD, extend(parser, path, start, end, TERM), end, 1.0)
