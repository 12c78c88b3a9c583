"""ISO 8601 dates and times, as a number for the trend and categories for the seasons."""

import numpy as np

from passonce_kernels.arrays import CATEGORY, DATES, NUMBER
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.naming import DERIVED, add_named, extend
from passonce_kernels.parsing.octets import (
    COLON,
    DOT,
    EQUALS,
    MINUS,
    PLUS,
    SPACE,
    ZERO,
    U,
    is_digit,
    leading_zeros,
    store_word,
    word_of,
    write_digits,
)
from passonce_kernels.parsing.state import Parser

YEARS, HOURS, MONTH, WEEKDAY, HOUR = map(word_of, (b"@years", b"@hours", b"@month", b"@weekday", b"@hour"))
DAY, YEAR = 86_400, 31_556_952  # seconds
T, Z = b"TZ"
INVALID = 10**6  # larger than any field


@routine
def add_derived(parser: Parser, kind: int, name: np.uint64, value: float) -> None:
    """Add a number or a numbered category computed from the field being read."""
    at = parser.name_end
    store_word(parser.text, at, name)
    end = at + 8 - (leading_zeros(name) >> 3)
    if kind == CATEGORY:
        parser.text[U(end)] = EQUALS
        end, value = write_digits(parser.text, end + 1, np.int64(value)), 1.0
    add_named(parser, kind, extend(parser, parser.path, at + 1, end, DERIVED), end, value)


@step
def add_date(parser: Parser, end: int) -> bool:
    """Add the features of the value if it is a date, a time or both. Categories go by the clock as written."""
    text, start = parser.text, parser.name_end + 1
    is_shaped = (text[U(start + 4)] == MINUS) | (text[U(start + 2)] == COLON)
    return is_shaped and 5 <= end - start <= 40 and _add_date(parser, start, end)


@routine
def _add_date(parser: Parser, start: int, end: int) -> bool:
    text, parser.holds = parser.text, DATES
    store_word(text, end, U(0))
    if text[U(start + 2)] == COLON:
        seconds, _ = _time(parser, start, end)
        if seconds < 0:
            return False
        add_derived(parser, NUMBER, HOURS, seconds / 3600)
    else:
        days, month = _date(parser, start)
        seconds, offset = 0.0, 0
        if end > start + 10 and (text[U(start + 10)] == T) | (text[U(start + 10)] == SPACE):
            seconds, offset = _time(parser, start + 11, end)
        elif end != start + 10:
            return False
        if (month == 0) | (seconds < 0):
            return False
        add_derived(parser, NUMBER, YEARS, (days * DAY - offset + seconds) / YEAR)
        add_derived(parser, CATEGORY, MONTH, float(month))
        add_derived(parser, CATEGORY, WEEKDAY, float((days + 5) % 7 + 1))
        if seconds == 0:  # how frames and databases write a date alone
            return True
    add_derived(parser, CATEGORY, HOUR, float(np.int64(seconds) // 3600))
    return True


@routine
def _pair(parser: Parser, at: int) -> int:
    tens, units = np.int64(parser.text[U(at)]), np.int64(parser.text[U(at + 1)])
    return 10 * (tens - ZERO) + units - ZERO if is_digit(tens) & is_digit(units) else INVALID


@step
def _date(parser: Parser, at: int) -> tuple[int, int]:
    """YYYY-MM-DD as days since 2000 began, and its month; 0 for that if there is no such date."""
    year, month, day = 100 * _pair(parser, at) + _pair(parser, at + 2), _pair(parser, at + 5), _pair(parser, at + 8)
    days = _days_before(year, month) + day - 1
    valid = (parser.text[U(at + 7)] == MINUS) & (year > 0) & (year < INVALID) & (month <= 12) & (day > 0)
    return days, month * (valid & (days < _days_before(year, month + 1)))


@routine
def _days_before(year: int, month: int) -> int:
    """Counting years from March puts the leap day last, and gives months lengths that repeat every five."""
    year, month = year - (month < 3), (month + 9) % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - 730_425


@routine
def _time(parser: Parser, at: int, end: int) -> tuple[float, int]:
    """HH:MM[:SS[.fff]][Z|+HH[[:]MM]] as seconds since midnight, or -1; and the zone's offset in seconds."""
    text = parser.text
    hour, minute, second, fraction, scale = _pair(parser, at), _pair(parser, at + 3), 0, 0, 1
    if (text[U(at + 2)] != COLON) | (hour > 23) | (minute > 59):
        return -1.0, 0
    at += 5
    if text[U(at)] == COLON:
        second, at = _pair(parser, at + 1), at + 3
        if text[U(at)] == DOT and is_digit(np.int64(text[U(at + 1)])):
            at += 1
            while is_digit(np.int64(text[U(at)])) and scale < 10**9:
                fraction, scale, at = 10 * fraction + text[U(at)] - ZERO, 10 * scale, at + 1
    sign, offset = text[U(at)], 0
    if sign == Z:
        at += 1
    elif (sign == PLUS) | (sign == MINUS):
        offset, at = 3600 * _pair(parser, at + 1), at + 3
        if at < end:
            at += text[U(at)] == COLON
            offset, at = offset + 60 * _pair(parser, at), at + 2
    if (at != end) | (second > 59) | (offset >= DAY):
        return -1.0, 0
    return 3600 * hour + 60 * minute + second + fraction / scale, -offset if sign == MINUS else offset
