"""A feature's key and name, from its spelling in `parser.text`. Snapshots store keys, so the hash must never change.

A path is hashed a step at a time. Each step's UTF-8 is closed by a byte that UTF-8 never holds, which says what sort of
step it is, and is padded with zeros to whole words. So two different paths never feed the hash the same words.
"""

import numpy as np

from passonce_kernels.arrays import KIND_SHIFT, NUMBER
from passonce_kernels.compiler.subroutines import inlined, part
from passonce_kernels.parsing.octets import COLON, DOT, ZERO, U, first_bytes, is_digit, load_word, store_word, word_of
from passonce_kernels.parsing.state import Parser, add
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
def extend(parser: Parser, path: np.uint64, start: int, end: int, step: int) -> np.uint64:
    """The hash of `path` followed by `text[start:end]`."""
    while start + 8 <= end:
        path = splitmix64(path ^ load_word(parser.text, start))
        start += 8
    return splitmix64(
        path ^ (first_bytes(load_word(parser.text, start), end - start) | U(step) << U(8 * (end - start)))
    )


@part
def add_named(parser: Parser, kind: int, path: np.uint64, end: int, value: float) -> None:
    """Add the feature that `text[:end]` spells, and list its name unless that was done lately."""
    key = U(kind) << U(KIND_SHIFT) | path >> U(64 - KIND_SHIFT)
    recent, mark, slot = parser.recent_names, key + parser.salt, key & U(parser.recall - 2)
    if add(parser, key, value) and (recent[slot] != mark) & (recent[slot + U(1)] != mark):
        recent[slot], recent[slot + U(1)] = mark, recent[slot]
        _list_name(parser, key, end)


@inlined
def _list_name(parser: Parser, key: np.uint64, end: int) -> None:
    start = np.int64((parser.text[0] == DOT) | (parser.text[0] == COLON))
    length, out = max(0, min(end - start, parser.name_bytes)), parser.name_ends[U(parser.named)]
    k = 0
    while k < length:
        store_word(parser.name_text, out + k, load_word(parser.text, start + k))
        k += 8
    parser.name_keys[U(parser.named)] = key
    parser.named += 1
    parser.name_ends[U(parser.named)] = out + length


@part
def add_number(parser: Parser, path: np.uint64, end: int, outermost: bool, value: float) -> None:
    """An outermost name that is a whole number, written the usual way, is an INDEX: its own key."""
    text, index, at = parser.text, 0, 1
    if outermost and 1 < end <= 1 + INDEX_DIGITS and (end == 2) | (text[1] != ZERO):
        while at < end and is_digit(np.int64(text[U(at)])):
            index, at = 10 * index + text[U(at)] - ZERO, at + 1
        if at == end:
            add(parser, U(index), value)
            return
    add_named(parser, NUMBER, path, end, value)
