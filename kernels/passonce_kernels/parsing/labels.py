"""A row's label and id, which leave the parser as text."""

import numpy as np

from passonce_kernels.arrays import Bytes
from passonce_kernels.compiler.jit import routine
from passonce_kernels.parsing.naming import ROOT, VALUE, extend
from passonce_kernels.parsing.octets import MINUS, U
from passonce_kernels.parsing.spellings import digits_end
from passonce_kernels.parsing.state import LABELS_RECALLED, LIST_BYTES, Parser

# As text, a boolean is one of the first two bytes, a long whole number ends in the third, and a list in the fourth.
# No string holds them. A list is spelled as it came: in JSON, or as whole numbers with commas between.
FALSE_LABEL, TRUE_LABEL, WHOLE_LABEL, LIST_LABEL = 0xF8, 0xF9, 0xFA, 0xFB
EXACT_WHOLES = 2.0**53  # from here on, a float cannot tell neighbours apart


@routine
def is_whole(parser: Parser, end: int) -> bool:
    """Whether the value is spelled with digits alone, after any minus."""
    first = parser.name_end + 1 + (parser.text[U(parser.name_end + 1)] == MINUS)
    return first < end and digits_end(parser, first, end) == end


@routine
def set_numeric_label(parser: Parser, value: float, end: int) -> bool:
    if EXACT_WHOLES <= abs(value) < 1e40 and is_whole(parser, end):
        parser.text[U(end)] = WHOLE_LABEL
        return set_label(parser, end + 1, 0.0)
    parser.numbers[U(parser.rows)] = value
    return abs(value) < np.inf


@routine
def set_label(parser: Parser, end: int, truth: float) -> bool:
    """The label is the value's text, or if that is empty a boolean. Returns whether it is fit to be one."""
    start = parser.name_end + 1
    if start == end:
        parser.text[U(start)], end = TRUE_LABEL if truth else FALSE_LABEL, start + 1
    identity = extend(parser, ROOT, start, end, VALUE)
    slot = identity & U(LABELS_RECALLED - 1)
    if parser.recent_labels[slot] != identity + parser.salt:
        stop = _copy(parser, start, end, parser.label_text, parser.label_ends[U(parser.labels)])
        if stop < 0:
            return False
        parser.recent_labels[slot], parser.recent_codes[slot] = identity + parser.salt, parser.label_count
        parser.labels, parser.label_count = parser.labels + 1, parser.label_count + 1
        parser.label_ends[U(parser.labels)] = stop
    parser.codes[U(parser.rows)] = parser.recent_codes[slot]
    return True


@routine
def set_listed_label(data: Bytes, start: int, stop: int, parser: Parser) -> bool:
    """The label is the list that `data[start:stop]` spells. Returns whether it is short enough."""
    out = parser.label_ends[U(parser.labels)]
    if stop - start >= min(LIST_BYTES, parser.label_text.size - out):
        return False
    for at in range(start, stop):
        parser.label_text[U(out + at - start)] = data[U(at)]
    parser.label_text[U(out + stop - start)], parser.codes[U(parser.rows)] = LIST_LABEL, parser.label_count
    parser.labels, parser.label_count = parser.labels + 1, parser.label_count + 1
    parser.label_ends[U(parser.labels)] = out + stop - start + 1
    return True


@routine
def set_id(parser: Parser, end: int) -> bool:
    stop = _copy(parser, parser.name_end + 1, end, parser.id_text, parser.id_ends[U(parser.rows)])
    parser.id_ends[U(parser.rows + 1)] = stop
    return stop >= 0


@routine
def _copy(parser: Parser, start: int, end: int, target: Bytes, out: int) -> int:
    """Returns where the copy ends; -1 if the text is too long, or holds half of a surrogate pair."""
    characters, previous = 0, 0
    while start < end:
        byte = np.int64(parser.text[U(start)])
        characters += byte & 0xC0 != 0x80
        if (characters > parser.label_chars) | (previous == 0xED) & (byte >= 0xA0):
            return -1
        target[U(out)], previous, start, out = byte, byte, start + 1, out + 1
    return out
