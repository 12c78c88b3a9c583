"""A row's label and id, which leave the parser as text."""

import numpy as np

from passonce_kernels.arrays import Bytes
from passonce_kernels.compiler.subroutines import part
from passonce_kernels.parsing.naming import ROOT, VALUE, extend
from passonce_kernels.parsing.octets import U
from passonce_kernels.parsing.state import LABELS_RECALLED, Parser

FALSE_LABEL, TRUE_LABEL = 0xF8, 0xF9  # as text, each is this one byte, which no string holds


@part
def set_label(parser: Parser, start: int, end: int, truth: float) -> bool:
    """The label is `text[start:end]`, or if that is empty a boolean. Returns whether it is fit to be one."""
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


@part
def set_id(parser: Parser, start: int, end: int) -> bool:
    stop = _copy(parser, start, end, parser.id_text, parser.id_ends[U(parser.rows)])
    parser.id_ends[U(parser.rows + 1)] = stop
    return stop >= 0


@part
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
