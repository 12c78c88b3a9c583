"""A row's label and id, which leave the sheet as text."""

import numpy as np

from passonce_kernels.arrays import Bytes
from passonce_kernels.compiler.subroutines import part
from passonce_kernels.parsing.naming import ROOT, VALUE, extend
from passonce_kernels.parsing.octets import U
from passonce_kernels.parsing.sheet import LABELS_RECALLED, Sheet

FALSE_LABEL, TRUE_LABEL = 0xF8, 0xF9  # as text, each is this one byte, which no string holds


@part
def set_label(sheet: Sheet, start: int, end: int, truth: float) -> bool:
    """The label is `text[start:end]`, or if that is empty a boolean. Returns whether it is fit to be one."""
    if start == end:
        sheet.text[U(start)], end = TRUE_LABEL if truth else FALSE_LABEL, start + 1
    identity = extend(sheet, ROOT, start, end, VALUE)
    slot = identity & U(LABELS_RECALLED - 1)
    if sheet.recent_labels[slot] != identity + sheet.salt:
        stop = _copy(sheet, start, end, sheet.label_text, sheet.label_ends[U(sheet.labels)])
        if stop < 0:
            return False
        sheet.recent_labels[slot], sheet.recent_codes[slot] = identity + sheet.salt, sheet.label_count
        sheet.labels, sheet.label_count = sheet.labels + 1, sheet.label_count + 1
        sheet.label_ends[U(sheet.labels)] = stop
    sheet.codes[U(sheet.rows)] = sheet.recent_codes[slot]
    return True


@part
def set_id(sheet: Sheet, start: int, end: int) -> bool:
    stop = _copy(sheet, start, end, sheet.id_text, sheet.id_ends[U(sheet.rows)])
    sheet.id_ends[U(sheet.rows + 1)] = stop
    return stop >= 0


@part
def _copy(sheet: Sheet, start: int, end: int, target: Bytes, out: int) -> int:
    """Returns where the copy ends; -1 if the text is too long, or holds half of a surrogate pair."""
    characters, previous = 0, 0
    while start < end:
        byte = np.int64(sheet.text[U(start)])
        characters += byte & 0xC0 != 0x80
        if (characters > sheet.note_chars) | (previous == 0xED) & (byte >= 0xA0):
            return -1
        target[U(out)], previous, start, out = byte, byte, start + 1, out + 1
    return out
