"""Vowpal Wabbit text with simple labels: `[label[,...] [importance]] [tag]|[namespace[:scale]] name[:value] ... |...`.

What Vowpal Wabbit would repair or cut short is refused.
"""

import numpy as np

from passonce_kernels.arrays import CATEGORIES, Bytes
from passonce_kernels.compiler.jit import kernel, routine, step
from passonce_kernels.parsing.faults import (
    BAD_FEATURE,
    BAD_HEAD,
    BAD_SCALE,
    BAD_WEIGHT,
    HAS_BASE,
    INFINITE,
    LABEL_AT_BAR,
    NO_BAR,
    TEXT_LABEL,
)
from passonce_kernels.parsing.lines.pairs import read_plain_pairs
from passonce_kernels.parsing.lines.words import (
    begin_line,
    byte_at,
    end_line,
    ends_line,
    is_blank,
    skip_blanks,
    spell,
    spell_name,
    take_label,
    take_labels,
)
from passonce_kernels.parsing.naming import ROOT, add_number, name_field
from passonce_kernels.parsing.numbers import read_number
from passonce_kernels.parsing.octets import (
    COLON,
    DOT,
    MINUS,
    PLUS,
    SPACE,
    U,
    first_bytes,
    hex_digit,
    peek,
    peek_word,
    word_of,
    write_digits,
)
from passonce_kernels.parsing.questions import NORMALISE
from passonce_kernels.parsing.spellings import tidy
from passonce_kernels.parsing.state import DONE, FAULT, FULL, Parser, Parsers, is_full, refuse
from passonce_kernels.parsing.strings import add_category

BAR, APOSTROPHE = b"|'"
HEX, INF, NAN, SMALL_X, SMALL_LETTERS = map(word_of, (b"0x", b"inf", b"nan", b"\0 ", b"   "))


@kernel
def read_vw(data: Bytes, parsers: Parsers) -> int:
    parser = parsers[0]
    while parser.at < data.size:
        if is_full(parser):
            return FULL
        at = start = begin_line(data, parser)
        while not _ends_section(byte_at(data, at)):
            at += 1
        has_row = at > start or byte_at(data, at) == BAR
        if byte_at(data, at) != BAR:
            refuse(parser, NO_BAR, start)
        elif parser.labelled:
            _read_head(data, start, at, parser)
        while not parser.fault and byte_at(data, at) == BAR:
            at = _read_section(data, at + 1, parser)
        if end_line(data, at, parser, has_row):
            return FAULT
    return DONE


@step
def _ends_section(byte: int) -> bool:
    return ends_line(byte) | (byte == BAR)


@step
def _ends_word(byte: int) -> bool:
    return is_blank(byte) | _ends_section(byte)


@routine
def _word_end(data: Bytes, at: int, mark: int) -> int:
    """Where the word ends, or has its first `mark`."""
    while not _ends_word(byte_at(data, at)) | (byte_at(data, at) == mark):
        at += 1
    return at


@routine
def _read_number(data: Bytes, at: int, parser: Parser) -> tuple[float, int]:
    """The word here as a number, or NaN; and how much of it Vowpal Wabbit would take for one."""
    value, end = read_number(data, at, parser, False)
    if _ends_word(byte_at(data, end)):
        return value, end
    sign = peek(data, at)
    start = at + ((sign == MINUS) | (sign == PLUS))
    word = peek_word(data, start)
    if first_bytes(word | SMALL_X, 2) == HEX and hex_digit(peek(data, start + 2)) >= 0:
        value, end = 0.0, start + 2
        while hex_digit(peek(data, end)) >= 0:
            value, end = 16 * value + hex_digit(peek(data, end)), end + 1
        if _ends_word(byte_at(data, end)):
            return (-value if sign == MINUS else value), end
    letters = first_bytes(word | SMALL_LETTERS, 3)
    return np.nan, start + 3 if (letters == INF) | (letters == NAN) else end


@step
def _read_head(data: Bytes, at: int, bar: int, parser: Parser) -> None:
    """The last word is a tag, and is dropped, if it touches the bar or starts with an apostrophe."""
    count = 0
    while at < bar and not parser.fault:
        end = _word_end(data, at, BAR)
        following = skip_blanks(data, end)
        value, _ = _read_number(data, at, parser)
        if end == bar or (following == bar) & (data[U(at)] == APOSTROPHE):
            if (count == 0) & (value == value):
                refuse(parser, LABEL_AT_BAR, at)
        elif count == 0:
            if not (take_label(data, at, end, parser, value) or take_labels(data, at, end, parser)):
                refuse(parser, TEXT_LABEL, at)
        elif (count > 2) | (value != value):
            refuse(parser, BAD_HEAD, at)
        elif count == 1:
            parser.weights[U(parser.rows)] = value
            if not 0 <= value < np.inf:
                refuse(parser, BAD_WEIGHT, at)
        elif value != 0:
            refuse(parser, HAS_BASE, at)
        for k in range(end, following):
            if data[U(k)] != SPACE:
                refuse(parser, BAD_HEAD, at)
        count, at = count + 1, following


@step
def _read_section(data: Bytes, at: int, parser: Parser) -> int:
    """Read a namespace and its features. Returns where they end."""
    space, case, start, scale, end = ROOT, U(0), 0, 1.0, _word_end(data, at, COLON)
    if end > at:
        parser.text[0] = DOT
        name_field(parser, ROOT, case, 1, _normalised(parser, 0, spell(data, at, end, parser, 1)))
        space, case, start = parser.path, parser.case, parser.name_end
    if byte_at(data, end) == COLON:
        scale, end = _read_number(data, skip_blanks(data, end + 1), parser)
        if start == 0 or not abs(scale) < np.inf:
            refuse(parser, BAD_SCALE, at)
    at, unnamed = skip_blanks(data, end), 0
    while not parser.fault and not _ends_section(byte_at(data, at)):
        end = read_plain_pairs(data, at, parser) if start == 0 else at
        if end > at:
            at = skip_blanks(data, end)
            continue
        end = _word_end(data, at, COLON)
        if end > at:
            name_end = _normalised(parser, start, spell_name(data, at, end, parser, start))
        else:
            parser.text[U(start)] = DOT
            name_end, unnamed = write_digits(parser.text, start + 1, unnamed), unnamed + 1
        name_field(parser, space, case, start + 1, name_end)
        at = skip_blanks(data, _read_value(data, at, end, parser, scale))
    return at


@step
def _normalised(parser: Parser, before: int, end: int) -> int:
    """Where the word after `text[before]` ends, once it is spelled as it would be in JSON."""
    parser.name_end = before
    return end if parser.exact else tidy(parser, before + 1, end, NORMALISE)


@step
def _read_value(data: Bytes, name: int, at: int, parser: Parser, scale: float) -> int:
    """Add the feature whose name is `data[name:at]`. Returns where its value ends."""
    value, end = 1.0, at
    if byte_at(data, at) == COLON:
        start = skip_blanks(data, at + 1)
        value, end = _read_number(data, start, parser)
        if (end == start) & (at > name) and not _ends_word(byte_at(data, start)):
            end, before = _word_end(data, start, BAR), parser.name_end
            add_category(parser, _normalised(parser, before, spell(data, start, end, parser, before + 1)), CATEGORIES)
            return end
    if not abs(value * scale) < np.inf:
        refuse(parser, INFINITE if value == value else BAD_FEATURE, name)
    add_number(parser, value * scale)
    return end
