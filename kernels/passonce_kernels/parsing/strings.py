"""What a string becomes: a category, a bag of words, or the parts of a date."""

import math

import numpy as np

from passonce_kernels.arrays import CATEGORY, NUMBER, WORD
from passonce_kernels.compiler.subroutines import inlined, part
from passonce_kernels.parsing.dates import add_date, add_derived
from passonce_kernels.parsing.naming import TERM, VALUE, add_named, extend
from passonce_kernels.parsing.octets import COLON, EQUALS, U, decode, encode, is_digit, load_word, word_of
from passonce_kernels.parsing.state import CHARACTERS, Parser, sum_repeats

SHORT = 32  # characters in the longest text that is also a category
# An entry of `parser.characters` is a letter's lower case, negated if its script has no spaces; or else one of these:
PUNCTUATION, BLANK = 0, 1
IDEOGRAPHS_END = 0x40000  # planes 2 and 3, just past the table, are all Chinese characters
WORDS = word_of(b"@words")


@inlined
def _letter(parser: Parser, at: int) -> tuple[int, int]:
    """The table's entry for the character here, and where the next one starts."""
    code, length = np.int64(parser.text[U(at)]), 1
    if code >= 0x80:
        code, length = decode(load_word(parser.text, at))
        if code >= CHARACTERS:
            return (-code if code < IDEOGRAPHS_END else PUNCTUATION), at + length
    return np.int64(parser.characters[U(code)]), at + length


@inlined
def add_category(parser: Parser, path: np.uint64, start: int, end: int) -> None:
    """The string is `text[start:end]`; the name of its field, whose hash is `path`, ends one byte before it."""
    parser.text[U(start - 1)] = EQUALS
    add_named(parser, CATEGORY, extend(parser, path, start, end, VALUE), end, 1.0)


@inlined
def add_string(parser: Parser, path: np.uint64, start: int, end: int, only_words: bool) -> None:
    if not only_words and is_digit(np.int64(parser.text[U(start)])) and add_date(parser, path, start, end):
        return
    at, characters, breaks = start, 0, 0
    while at < end and (characters <= SHORT) | (breaks < 2):
        letter, at = _letter(parser, at)
        characters, breaks = characters + 1, breaks + 2 * (letter == BLANK) + (letter < 0)
    several_words = breaks >= 2
    if not only_words and (characters <= SHORT or not several_words):
        add_category(parser, path, start, end)
    if several_words | only_words | (start == 1):  # x itself is text, however short
        _add_words(parser, path, start, end, characters > SHORT)


@part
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
        add_derived(parser, NUMBER, path, start - 1, WORDS, math.log(1.0 + parser.size - first))


@inlined
def _split(parser: Parser, path: np.uint64, start: int, end: int) -> None:
    """Add each run of letters, or in a script with no spaces each character and each pair of neighbours.

    A word is spelled over the start of the text, which has been read by then: no lower case is longer than its capital.
    """
    text, at, out, previous = parser.text, start, start, 0
    text[U(start - 1)], text[U(end)] = COLON, 0
    while at <= end:
        letter, at = _letter(parser, at)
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


@part
def _add_word(parser: Parser, path: np.uint64, start: int, end: int) -> None:
    add_named(parser, WORD, extend(parser, path, start, end, TERM), end, 1.0)
