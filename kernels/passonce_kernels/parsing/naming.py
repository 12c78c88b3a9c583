"""A feature's key and name, from its spelling in `sheet.text`. Snapshots store keys, so the hash must never change.

A path is hashed a step at a time. Each step's UTF-8 is closed by a byte that UTF-8 never holds, which says what sort of
step it is, and is padded with zeros to whole words. So two different paths never feed the hash the same words.
"""

import numpy as np

from passonce_kernels.arrays import KIND_SHIFT, NUMBER
from passonce_kernels.compiler.subroutines import inlined, part
from passonce_kernels.parsing.octets import COLON, DOT, ZERO, U, first_bytes, is_digit, load_word, store_word, word_of
from passonce_kernels.parsing.sheet import Sheet, add
from passonce_kernels.random import splitmix64

ROOT = U(0x243F6A8885A308D3)  # the path of x itself
FIELD, VALUE, TERM, DERIVED = 0xFF, 0xFE, 0xFD, 0xFC  # steps: `.name`, `=category`, `:word` and `@part`
INDEX_DIGITS = 18  # any such number fits in a key


def path_of(name: str) -> int:
    """The hash of a field of x, for options that name one."""
    spelled, path = name.encode(errors="surrogatepass") + bytes([FIELD]), ROOT
    with np.errstate(over="ignore"):
        for at in range(0, len(spelled), 8):
            path = splitmix64.py_func(path ^ word_of(spelled[at : at + 8]))  # type: ignore[attr-defined]
    return int(path)


@inlined
def extend(sheet: Sheet, path: np.uint64, start: int, end: int, step: int) -> np.uint64:
    """The hash of `path` followed by `text[start:end]`."""
    while start + 8 <= end:
        path = splitmix64(path ^ load_word(sheet.text, start))
        start += 8
    return splitmix64(path ^ (first_bytes(load_word(sheet.text, start), end - start) | U(step) << U(8 * (end - start))))


@part
def add_named(sheet: Sheet, kind: int, path: np.uint64, end: int, value: float) -> None:
    """Add the feature that `text[:end]` spells, and list its name unless that was done lately."""
    key = U(kind) << U(KIND_SHIFT) | path >> U(64 - KIND_SHIFT)
    recent, mark, slot = sheet.recent_names, key + sheet.salt, key & U(sheet.recall - 2)
    if add(sheet, key, value) and (recent[slot] != mark) & (recent[slot + U(1)] != mark):
        recent[slot], recent[slot + U(1)] = mark, recent[slot]
        _list_name(sheet, key, end)


@inlined
def _list_name(sheet: Sheet, key: np.uint64, end: int) -> None:
    start = np.int64((sheet.text[0] == DOT) | (sheet.text[0] == COLON))
    length, out = max(0, min(end - start, sheet.name_bytes)), sheet.name_ends[U(sheet.named)]
    k = 0
    while k < length:
        store_word(sheet.name_text, out + k, load_word(sheet.text, start + k))
        k += 8
    sheet.name_keys[U(sheet.named)] = key
    sheet.named += 1
    sheet.name_ends[U(sheet.named)] = out + length


@part
def add_number(sheet: Sheet, path: np.uint64, end: int, outermost: bool, value: float) -> None:
    """An outermost name that is a whole number, written the usual way, is an INDEX: its own key."""
    text, index, at = sheet.text, 0, 1
    if outermost and 1 < end <= 1 + INDEX_DIGITS and (end == 2) | (text[1] != ZERO):
        while at < end and is_digit(np.int64(text[U(at)])):
            index, at = 10 * index + text[U(at)] - ZERO, at + 1
        if at == end:
            add(sheet, U(index), value)
            return
    add_named(sheet, NUMBER, path, end, value)
