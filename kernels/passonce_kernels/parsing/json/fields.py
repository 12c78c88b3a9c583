"""The short cut that nearly every `"field": value,` takes. It leaves anything unusual to the full reader."""

from passonce_kernels.arrays import AS_CATEGORY, AS_FEATURE, CATEGORIES, Bytes
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.json.tokens import BACKSLASH, skip_space
from passonce_kernels.parsing.labels import EXACT_WHOLES
from passonce_kernels.parsing.naming import ROOT, add_number, name_field
from passonce_kernels.parsing.numbers import read_number
from passonce_kernels.parsing.octets import (
    COLON,
    COMMA,
    DOT,
    QUOTE,
    SPACE,
    WINDOW,
    U,
    load_word,
    peek,
    places_within,
    store_word,
    trailing_zeros,
)
from passonce_kernels.parsing.questions import STRING
from passonce_kernels.parsing.roles import may_have_role, role_of
from passonce_kernels.parsing.spellings import may_say_more
from passonce_kernels.parsing.state import Parser
from passonce_kernels.parsing.strings import add_category
from passonce_kernels.parsing.values import add_value

REACH = 2 * WINDOW + 8  # bytes that a name and a category may take, with their punctuation


@routine
def read_plain_fields(data: Bytes, at: int, parser: Parser) -> int:
    """Fields of x itself that hold a number or a category, and have a comma after them. Returns where the next is."""
    while at + REACH < data.size and data[U(at)] == QUOTE and not parser.fault:
        length = copy_plain(data, at + 1, parser, 1)
        start = at + length + 3
        if data[U(start - 2)] != QUOTE or data[U(start - 1)] != COLON:
            break
        name_field(parser, ROOT, U(0), 1, 1 + length)
        role = role_of(parser) if may_have_role(parser) else AS_FEATURE
        if role > AS_CATEGORY:
            break
        parser.text[0], parser.role, start = DOT, role, start + (data[U(start)] == SPACE)
        if data[U(start)] == QUOTE:
            first = length + 2
            stop = first + copy_plain(data, start + 1, parser, first)
            end = start + stop - first + 2
            if stop == first or data[U(end - 1)] != QUOTE or data[U(end)] != COMMA:
                break
            if may_say_more(parser, first, stop):
                add_value(parser, STRING, 0.0, stop, start)
            else:
                add_category(parser, stop, CATEGORIES)
        else:
            value, end = read_number(data, start, parser, True)
            if not abs(value) < EXACT_WHOLES or peek(data, end) != COMMA or role == AS_CATEGORY:
                break
            add_number(parser, value)
        parser.featured = 1
        at = skip_space(data, end + 1, parser)
    return at


@step
def copy_plain(data: Bytes, at: int, parser: Parser, out: int) -> int:
    """Copy a `WINDOW` to `text[out:]`. Returns how much of it is ASCII with no blank, quote or escape."""
    for k in range(0, WINDOW, 8):
        store_word(parser.text, out + k, load_word(data, at + k))
    plain = places_within(data, at, QUOTE + 1, BACKSLASH - 1) | places_within(data, at, BACKSLASH + 1, 0x7E)
    return trailing_zeros(~plain)
