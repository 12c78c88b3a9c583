"""A feature's key and name, from its spelling in `parser.text`. Snapshots store keys, so the hash must never change.

A path is hashed a step at a time. Each step's UTF-8 is closed by a byte that UTF-8 never holds, which says what sort of
step it is, and is padded with zeros to whole words. So two different paths never feed the hash the same words.

Unless values are exact, a step is hashed in lower case, and the case that it came in changes the key's lowest bits.
"""

import numpy as np

from passonce_kernels.arrays import CASE_BITS, HOLDS, KIND_SHIFT, LENGTH, NUMBER, NUMBERS, ROLE, VALUE_CASE_BITS
from passonce_kernels.compiler.jit import kernel, routine, step
from passonce_kernels.parsing.characters import fold_case
from passonce_kernels.parsing.octets import (
    COLON,
    DOT,
    ZERO,
    U,
    bytes_within,
    first_bytes,
    is_digit,
    load_word,
    store_word,
)
from passonce_kernels.parsing.state import FOLDS_RECALLED, MARGIN, Parser, Parsers, add
from passonce_kernels.random import splitmix64

ROOT = U(0x243F6A8885A308D3)  # the path of x itself
FIELD, VALUE, TERM, DERIVED = 0xFF, 0xFE, 0xFD, 0xFC  # steps: `.name`, `=category`, `:word` and `@part`
INDEX_DIGITS = 18  # any such number fits in a key
LONGEST_FOLDED = 2 * MARGIN  # bytes
NAME_CASES = 2 ** (CASE_BITS - VALUE_CASE_BITS) - 1
CAPITAL_A, CAPITAL_Z = b"AZ"


@step
def _hashed(parser: Parser, path: np.uint64, start: int, end: int, step: int) -> tuple[np.uint64, np.uint64]:
    """Also gives marks, unless the text is ASCII with no capital."""
    marks = U(0)
    while start + 8 <= end:
        word, start = load_word(parser.text, start), start + 8
        path, marks = splitmix64(path ^ word), marks | bytes_within(word, CAPITAL_A, CAPITAL_Z)
    word = first_bytes(load_word(parser.text, start), end - start)
    return splitmix64(path ^ (word | U(step) << U(8 * (end - start)))), marks | bytes_within(word, CAPITAL_A, CAPITAL_Z)


@step
def extend(parser: Parser, path: np.uint64, start: int, end: int, step: int) -> np.uint64:
    """The hash of `path` followed by `text[start:end]`."""
    return _hashed(parser, path, start, end, step)[0]


@step
def extend_folded(parser: Parser, path: np.uint64, start: int, end: int, step: int) -> tuple[np.uint64, np.uint64]:
    """The same for the text in lower case; and the case that it has, from 0 to 3."""
    spelled, marks = _hashed(parser, path, start, end, step)
    if not marks or parser.exact or end - start > LONGEST_FOLDED:
        return spelled, U(0)
    slot = spelled & U(FOLDS_RECALLED - 1)
    if parser.recent_folds[slot, 0] != spelled:
        _fold(parser, spelled, path, start, end, step)
    return parser.recent_folds[slot, 1], parser.recent_folds[slot, 2]


@routine
def _fold(parser: Parser, spelled: np.uint64, path: np.uint64, start: int, end: int, step: int) -> None:
    slot, spare = spelled & U(FOLDS_RECALLED - 1), end + 8
    stop, case = fold_case(parser, start, end, spare)
    parser.recent_folds[slot, 0], parser.recent_folds[slot, 2] = spelled, case
    parser.recent_folds[slot, 1] = extend(parser, path, spare, stop, step)


@step
def name_field(parser: Parser, path: np.uint64, case: np.uint64, start: int, end: int) -> None:
    """Make `text[start:end]`, within the field that has this path and case, the field being read."""
    parser.path, own = extend_folded(parser, path, start, end, FIELD)
    case = U(4) * case + own
    parser.case, parser.name_end = case if case <= U(NAME_CASES) else U(1) + case % U(NAME_CASES), end


@kernel
def hash_name(parsers: Parsers, end: int) -> None:
    """Step from the field being read into `text[:end]`, for Python to learn its path and case."""
    name_field(parsers[0], parsers[0].path, parsers[0].case, 0, end)


@step
def _key(parser: Parser, kind: int, hashed: np.uint64) -> np.uint64:
    return (U(kind) << U(KIND_SHIFT) | hashed >> U(64 - KIND_SHIFT)) ^ parser.case << U(VALUE_CASE_BITS)


@routine
def add_named(parser: Parser, kind: int, hashed: np.uint64, end: int, value: float) -> None:
    """Add the feature that `text[:end]` spells, and list its name unless that was done lately."""
    key = _key(parser, kind, hashed)
    recent, mark, slot = parser.recent_names, key + parser.salt, key & U(parser.recall - 2)
    if add(parser, key, value) and (recent[slot] != mark) & (recent[slot + U(1)] != mark):
        recent[slot], recent[slot + U(1)] = mark, recent[slot]
        _list_name(parser, key, end)


@routine
def _list_name(parser: Parser, key: np.uint64, end: int) -> None:
    """A field is known by the key that a number in it has."""
    start, n, index = np.int64((parser.text[0] == DOT) | (parser.text[0] == COLON)), U(parser.named), _index(parser)
    length, out = max(0, min(end - start, parser.name_bytes)), parser.name_ends[n]
    for k in range(0, length, 8):
        store_word(parser.name_text, out + k, load_word(parser.text, start + k))
    parser.name_keys[n], parser.name_fields[n] = key, U(index) if index >= 0 else _key(parser, NUMBER, parser.path)
    parser.name_about[n, HOLDS], parser.name_about[n, ROLE] = parser.holds, parser.role
    parser.name_about[n, LENGTH] = max(0, min(parser.name_end - 1, length))
    parser.named, parser.name_ends[n + U(1)] = parser.named + 1, out + length


@step
def _index(parser: Parser) -> int:
    """An outermost name that is a whole number, written the usual way, is an INDEX: its own key. -1 for any other."""
    text, end, index, at = parser.text, parser.name_end, 0, 1
    if not 1 < end <= 1 + INDEX_DIGITS or (end > 2) & (text[1] == ZERO):
        return -1
    while at < end and is_digit(np.int64(text[U(at)])):
        index, at = 10 * index + text[U(at)] - ZERO, at + 1
    return index if at == end else -1


@routine
def add_number(parser: Parser, value: float) -> None:
    """A number that is x itself is its feature 0."""
    index, parser.holds = _index(parser) if parser.name_end else 0, NUMBERS
    if index >= 0:
        add(parser, U(index), value)
    else:
        add_named(parser, NUMBER, parser.path, parser.name_end, value)
