"""What a string says: a number, a flag, a missing mark, or just itself. The plain cases; Python has the rest."""

import numpy as np

from passonce_kernels.arrays import AS_FEATURE
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.naming import VALUE, extend
from passonce_kernels.parsing.numbers import read_number
from passonce_kernels.parsing.octets import (
    COMMA,
    DOT,
    EACH,
    HIGH_BITS,
    LOWER_CASE,
    MINUS,
    SPACE,
    TAB,
    ZERO,
    U,
    decode,
    first_bytes,
    is_digit,
    load_word,
    store_word,
    word_of,
)
from passonce_kernels.parsing.questions import (
    BOOLEAN,
    INTERPRET,
    MISSING,
    NUMERAL,
    REFUSED,
    STRING,
    ask,
)
from passonce_kernels.parsing.state import ANSWER_BYTES, ANSWERS_RECALLED, NOTED, Parser

MISSING_MARKS = ("?", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "Null", "NaN", "nan", "NAN", "NaT", r"\N")
DATE_WORDS = "jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun"
OTHER_WORDS = "e t z a p m am pm at st nd rd th utc gmt"  # in exponents, times and ordinals
LONGEST = 64  # bytes of a number or a date that is not plain
TRUE, FALSE, INF, INFINITY = map(word_of, (b"true", b"false", b"inf", "∞".encode()))
FULL_WIDTH = "１".encode()[0]
SMALL_LETTERS, SMALL_A, SMALL_E = U(LOWER_CASE * EACH), ord("a"), ord("e")
MARK_WORDS = np.array([word_of(mark.encode()) for mark in MISSING_MARKS])
# Normalising changes no character of these ranges, whatever is beside it: Latin, Greek, Cyrillic, punctuation, CJK.
STABLE = np.array([0xC0, 0x132, 0x141, 0x149, 0x14A, 0x17F, 0x38E, 0x3CF, 0x400, 0x483, 0x2012, 0x2017, 0x2018, 0x2024])
STABLE = np.append(STABLE, [0x3001, 0x302A, 0x3041, 0x3097, 0x30A1, 0x30FF, 0x4E00, 0xA000, 0xAC00, 0xD7A4])
SLOTS = 2**14


def _slots(words: list[str]) -> np.ndarray:
    """A table of words by a hash of their first three letters."""
    table = np.zeros(SLOTS, np.bool_)
    table[[int(word_of(word[:3].lower().encode())) * 0x9E3779B1 >> 18 & SLOTS - 1 for word in words]] = True
    return table


STARTS = _slots([*DATE_WORDS.split(), "na", "n", "null", "nan", "nat", "true", "false", "inf"])
INSIDE = _slots([*DATE_WORDS.split(), *OTHER_WORDS.split()])


@step
def _is_letter(byte: int) -> bool:
    return U((byte | LOWER_CASE) - SMALL_A) < U(26)


@step
def _slot(parser: Parser, at: int, end: int) -> np.uint64:
    """Of the run of letters that starts here."""
    word = load_word(parser.text, at) | SMALL_LETTERS
    second = (at + 1 < end) & _is_letter(np.int64(word >> U(8)) & 0xFF)
    third = second & (at + 2 < end) & _is_letter(np.int64(word >> U(16)) & 0xFF)
    return first_bytes(word, 1 + second + third) * U(0x9E3779B1) >> U(18) & U(SLOTS - 1)


@step
def may_say_more(parser: Parser, start: int, end: int) -> bool:
    """False for nearly every string that is only itself."""
    return not _is_letter(np.int64(parser.text[U(start)])) or STARTS[_slot(parser, start, end)]


@step
def tidy(parser: Parser, start: int, end: int, question: int) -> int:
    """Drop the blanks around the string after `name_end`, and with NORMALISE make what looks the same the same."""
    marks = U(0)
    for at in range(start, end, 8):
        marks |= load_word(parser.text, at) if at + 8 <= end else first_bytes(load_word(parser.text, at), end - at)
    if start < end and (marks & HIGH_BITS != 0) | (min(parser.text[U(start)], parser.text[U(end - 1)]) <= SPACE):
        return _tidy(parser, start, end, question)
    return end


@step
def is_space(byte: int) -> bool:
    return (byte == SPACE) | (U(byte - TAB) < U(5))


@routine
def _tidy(parser: Parser, start: int, end: int, question: int) -> int:
    text, first = parser.text, start
    while end > start and is_space(text[U(end - 1)]):
        end -= 1
    while first < end and is_space(text[U(first)]):
        first += 1
    for k in range(end - first if first > start else 0):
        text[U(start + k)] = text[U(first + k)]
    at, end = start, end - (first - start)
    while at < end:
        if text[U(at)] < 0x80:
            at += 1
            continue
        code, length = decode(load_word(text, at))
        ranges, at = 0, at + max(length, 1)
        for bound in STABLE:
            ranges += code >= bound
        if not ranges & 1:
            return _recalled(parser, question, end)
    return end


@step
def plain_spelling(parser: Parser, start: int, end: int) -> int:
    """As a category TRUE is true, and 12.0 is 12, since one gap makes a frame's whole numbers floats."""
    text, last = parser.text, end - 1
    if _flag(parser, start, end) >= 0:
        store_word(text, start, load_word(text, start) | SMALL_LETTERS)
    while last > start and text[U(last)] == ZERO:
        last -= 1
    first = start + (text[U(start)] == MINUS)
    return last if first < last < end - 1 and text[U(last)] == DOT and digits_end(parser, first, end) == last else end


@step
def digits_end(parser: Parser, at: int, end: int) -> int:
    while at < end and is_digit(np.int64(parser.text[U(at)])):
        at += 1
    return at


@step
def _flag(parser: Parser, start: int, end: int) -> int:
    """1 for true and 0 for false, in any case; or else -1."""
    word = first_bytes(load_word(parser.text, start) | SMALL_LETTERS, min(end - start, 7))
    return 1 if word == TRUE else 0 if word == FALSE else -1


@routine
def interpret(parser: Parser, start: int, end: int) -> tuple[int, float, int]:
    """The sort and the number of a tidy string, and where it ends: a date is written anew, in ISO 8601."""
    text, first = parser.text, start + (parser.text[U(start)] == MINUS)
    point = digits_end(parser, first, end)
    if point == end and end > first + 1 and text[U(first)] == ZERO:  # a leading zero marks a code
        return STRING, 0.0, end
    if point > first:
        value = _plain_number(parser, start, first, point, end)
        if value == value:
            return NUMERAL, value, end
    if end - start < 8:
        word, flag = first_bytes(load_word(text, start), end - start), _flag(parser, start, end)
        for mark in MARK_WORDS:
            if word == mark:
                return MISSING, 0.0, end
        if flag >= 0:
            return BOOLEAN, float(flag), end
    if end - start > LONGEST or not _may_be_spelled(parser, start, end):
        return STRING, 0.0, end
    end = _recalled(parser, INTERPRET, end)
    return parser.answer, parser.number, end


@step
def _plain_number(parser: Parser, start: int, first: int, point: int, end: int) -> float:
    """Digits with at most one decimal mark. NaN for any other string, and for those that Python should see.

    It keeps track of which mark each field uses, so it sees the first of each sort that a field has.
    """
    text = parser.text
    text[U(end)] = 0
    mark = text[U(point)]
    if point < end:
        either_way = (digits_end(parser, point + 1, end) == point + 4) & (point - first <= 3) & (text[U(first)] != ZERO)
        if (mark != DOT) & (mark != COMMA) or either_way & ((mark == COMMA) | (parser.commas != 0)):
            return np.nan
        text[U(point)] = DOT
    value, stop = read_number(text, start, parser, True)
    text[U(point)] = mark
    if stop != end or not abs(value) < np.inf:
        return np.nan
    if point < end:
        slot = (parser.path + U(2 * (mark == COMMA) + either_way)) & U(NOTED - 1)
        if parser.noted[slot] != parser.salt:
            parser.noted[slot] = parser.salt
            return np.nan
    return value


@step
def _may_be_spelled(parser: Parser, start: int, end: int) -> bool:
    """Whether it has a digit, and only such words as numbers and dates have. An IP address is neither."""
    if first_bytes(load_word(parser.text, max(start, end - 3)), 3) == INFINITY:
        return True
    digits = dots = 0
    after_letter = False
    for at in range(start, end):
        byte = np.int64(parser.text[U(at)])
        if _is_letter(byte) and not after_letter and not INSIDE[_slot(parser, at, end)]:
            return at <= start + 1 and first_bytes(load_word(parser.text, at) | SMALL_LETTERS, 3) == INF
        after_letter, digits, dots = (
            _is_letter(byte),
            digits + (is_digit(byte) | (byte == FULL_WIDTH)),
            dots + (byte == DOT),
        )
    return digits > 0 and (dots < 3 or digits + dots < end - start)


@routine
def _recalled(parser: Parser, question: int, end: int) -> int:
    """As `ask`, but Python hears of a short string once in a batch, as a rule."""
    start, answers = parser.name_end + 1, parser.recent_answers
    if end - start > LONGEST:
        return ask(parser, question, end)
    mark = extend(parser, parser.path + U(2 * question + (parser.role == AS_FEATURE)), start, end, VALUE) + parser.salt
    slot = mark & U(ANSWERS_RECALLED - 1)
    if answers[slot, 0] == mark:
        parser.answer, parser.number = answers[slot, 1], U(answers[slot, 2]).view(np.float64)
        for k in range(ANSWER_BYTES // 8):
            store_word(parser.text, start + 8 * k, answers[slot, 4 + k])
        return start + np.int64(answers[slot, 3])
    end = ask(parser, question, end)
    if parser.answer != REFUSED and end - start <= ANSWER_BYTES:
        answers[slot, 0], answers[slot, 1], answers[slot, 3] = mark, parser.answer, end - start
        answers[slot, 2] = np.float64(parser.number).view(np.uint64)
        for k in range(ANSWER_BYTES // 8):
            answers[slot, 4 + k] = load_word(parser.text, start + 8 * k)
    return end
