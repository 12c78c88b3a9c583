"""A model's columns and fields, and the hash tables that find them by key."""

from typing import Any, NamedTuple

import numpy as np

from passonce_kernels.arrays import CASE_BITS, IGNORED, KIND_SHIFT, KINDS, Bytes, Indices, Ints, Keys
from passonce_kernels.compiler.jit import routine, step

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
FIRST_NAMED = np.uint64(1 << KIND_SHIFT)  # smaller keys are indices, and have no case

# `counts`. Stored: shared slots; dense rows learned, and the fields in them; whether a field found no room; folds.
SLOTS, ROWS, SIGHTINGS, CROWDED, FOLDS = range(5)
# Not stored: columns in use; those with a key of their own; fields; the rows looked at; the room that a row wants.
WIDTH, EXACT, FIELDS, STAMP, WANTED, WANTED_TEXT = range(5, 11)
COUNTS = 11
VERBATIM_CROWD = 2  # in CROWDED: some of the fields that found no room were stored as VERBATIM
FLAGS, WHOLES, FRACTIONS = range(3)  # a field's numbers so far: only 0 and 1; only whole ones; any

FIELD = np.dtype(
    [
        ("key", np.uint64),  # that a number in it has, in the spelling that it first came in
        ("spelling", np.uint64),  # the key that it has in the row `claimed`
        ("claimed", np.int64),
        ("stamp", np.int64),  # of the last row that had it
        ("seen", np.int64),  # dense rows that had it
        ("column", np.int32),  # its first, whose name begins with its own
        ("length", np.uint8),  # of that name
        ("kind", np.uint8),  # what its first value was
        ("holds", np.uint8),  # a bit for each kind that it has had
        ("role", np.uint8),
        ("numbers", np.uint8),
        ("sparse", np.bool_),  # whether absent means 0
        ("zeroed", np.bool_),  # whether a 0 was ever sent
        ("lacked", np.bool_),  # scratch: whether a row in doubt lacked it
    ],
    align=True,
)

# The parts of a field that are state, and a bound on each.
STORED = {"key": 2**62, "seen": 2**50, "column": 2**31, "length": 256, "kind": 4, "holds": 16, "role": IGNORED}
STORED |= {"numbers": FRACTIONS + 1, "sparse": 2, "zeroed": 2}


class Tables(NamedTuple):
    """All have room to spare. A hash table holds (key, number) pairs, and is at most half full; 0 is a free place."""

    counts: Ints
    by_key: Keys  # columns
    by_index: Indices  # the column of a small index, in far less memory than the table
    keys: Keys  # by column, as are the next four
    kinds: Bytes
    owners: Indices  # the field, or -1
    sparse_seen: Ints  # sparse rows that had it
    name_ends: Ints
    name_text: Bytes
    by_field: Keys  # fields, from 1
    fields: Any  # FIELD records
    folds: Ints  # the first few that were read in another case: a hash, the place among the names, the column or ~field


@step
def home(table: Keys, key: np.uint64) -> np.uint64:
    """Fibonacci hashing. The product's top bits spread a run of indices evenly, so that they seldom collide."""
    return (((key * GOLDEN) >> np.uint64(32)) * np.uint64(table.shape[0])) >> np.uint64(32)


@step
def place(table: Keys, key: np.uint64) -> np.uint64:
    """Where `key` is, or would go. The table's length is a power of two."""
    mask = np.uint64(table.shape[0] - 1)
    at = home(table, key)
    while table[at, 0] != key and table[at, 1] != 0:
        at = (at + np.uint64(1)) & mask
    return at


@step
def caseless(key: np.uint64) -> np.uint64:
    return key >> np.uint64(CASE_BITS) << np.uint64(CASE_BITS) if key >= FIRST_NAMED else key


@step
def place_field(table: Keys, key: np.uint64) -> tuple[np.uint64, int]:
    """As `place`; and the first field that is spelled alike but for case, or -1. Those share a home."""
    mask, alike = np.uint64(table.shape[0] - 1), -1
    at = home(table, caseless(key))
    while table[at, 0] != key and table[at, 1] != 0:
        if alike < 0 and caseless(table[at, 0]) == caseless(key):
            alike = np.int64(table[at, 1]) - 1
        at = (at + np.uint64(1)) & mask
    return at, alike


@routine
def index_columns(table: Keys, keys: Keys) -> None:
    for column in range(KINDS, keys.size):
        at = place(table, keys[column])
        table[at, 0], table[at, 1] = keys[column], column


@routine
def index_fields(table: Keys, keys: Keys) -> None:
    for field in range(keys.size):
        at, _ = place_field(table, keys[field])
        table[at, 0], table[at, 1] = keys[field], field + 1
