"""Feature keys to columns, through an open-addressing table of (key, column) pairs. Column 0 marks a free place."""

import numpy as np

from passonce_kernels.arrays import INDEX, KIND_SHIFT, KINDS, SHARED, Bytes, Floats, Indices, Ints, Keys
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.compiler.prefetch import prefetch
from passonce_kernels.random import splitmix64

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
SHARED_KEY = np.uint64(SHARED << KIND_SHIFT)
AHEAD = 64  # keys by which prefetching leads
WIDTH, EXACT, BUDGET, SLOTS = range(4)  # `counts`: columns in use; exact keys; the most allowed; shared slots


@step
def home(table: Keys, key: np.uint64) -> np.uint64:
    """Fibonacci hashing. The product's top bits spread a run of indices evenly, so that they seldom collide."""
    return (((key * GOLDEN) >> np.uint64(32)) * np.uint64(table.shape[0])) >> np.uint64(32)


@step
def place(table: Keys, key: np.uint64) -> np.uint64:
    """Where `key` is, or would go. The table's length is a power of two, and it is never full."""
    mask = np.uint64(table.shape[0] - 1)
    at = home(table, key)
    while table[at, 0] != key and table[at, 1] != 0:
        at = (at + np.uint64(1)) & mask
    return at


@step
def shared_key(key: np.uint64, slots: int) -> np.uint64:
    return SHARED_KEY | splitmix64(int(key)) % np.uint64(slots)


@step
def admit(table: Keys, known: Keys, kinds: Bytes, counts: Ints, key: np.uint64) -> int:
    """The column of `key`, which gets the next one if it has none."""
    at = place(table, key)
    if table[at, 1] == 0:
        column = counts[WIDTH]
        table[at, 0], table[at, 1] = key, column
        known[column], kinds[column] = key, key >> np.uint64(KIND_SHIFT)
        counts[WIDTH] += 1
    return np.int64(table[at, 1])


@kernel
def index(table: Keys, known: Keys) -> None:
    """Fill an empty table from the columns' keys."""
    for column in range(KINDS, known.size):
        at = place(table, known[column])
        table[at, 0], table[at, 1] = known[column], column


@kernel
def learn_columns(
    table: Keys, by_index: Indices, known: Keys, kinds: Bytes, counts: Ints, keys: Keys, columns: Indices, start: int
) -> int:
    """Find the columns of `keys[start:]`, admitting new keys. Returns where it stopped, for want of room.

    A small key is a plain index. `by_index` remembers its column, and is much smaller than the table.
    """
    for k in range(np.uint64(start), np.uint64(keys.size)):
        is_small = keys[k] < np.uint64(by_index.size)
        if is_small and by_index[keys[k]]:
            columns[k] = by_index[keys[k]]
            continue
        prefetch(table, 2 * np.int64(home(table, keys[min(int(np.int64(k)) + AHEAD, keys.size - 1)])))
        column = np.int64(table[place(table, keys[k]), 1])
        if column == 0:
            if counts[WIDTH] == known.size:
                return np.int64(k)
            if counts[SLOTS] == 0 and counts[EXACT] < counts[BUDGET]:
                counts[EXACT] += 1
                column = admit(table, known, kinds, counts, keys[k])
            else:
                counts[SLOTS] = counts[SLOTS] or max(counts[BUDGET] // 4, 16)
                column = admit(table, known, kinds, counts, shared_key(keys[k], counts[SLOTS]))
        columns[k] = column
        if is_small:
            by_index[keys[k]] = column
    return keys.size


@kernel
def find_columns(table: Keys, slots: int, keys: Keys, columns: Indices) -> None:
    """Find the columns of `keys`. One that was never learned gets the column that stands for its kind."""
    for k in range(keys.size):
        key = keys[k]
        column = table[place(table, key), 1]
        if column == 0 and slots:
            key = shared_key(key, slots)
            column = table[place(table, key), 1]
        columns[k] = column if column else key >> np.uint64(KIND_SHIFT)


@kernel
def sum_shared(indptr: Ints, columns: Indices, values: Floats, kinds: Bytes) -> tuple[Ints, Floats]:
    """Sum the features of a row that met in one shared slot. Compacts `columns`; returns new offsets and values."""
    ends, sums, kept = np.zeros(indptr.size, np.int64), np.empty(values.size), 0
    size = 16
    for i in range(indptr.size - 1):
        while size < 2 * (indptr[i + 1] - indptr[i]):
            size *= 2
    last = np.full(size, -1, np.int64)  # a hash set of positions; those before this row's start count as free
    for i in range(indptr.size - 1):
        for k in range(indptr[i], indptr[i + 1]):
            column = columns[k]
            if column >= KINDS and kinds[column] == SHARED:
                at = column & (size - 1)
                while last[at] >= ends[i] and columns[last[at]] != column:
                    at = (at + 1) & (size - 1)
                if last[at] >= ends[i]:
                    sums[last[at]] = min(max(sums[last[at]] + values[k], -1e308), 1e308)
                    continue
                last[at] = kept
            columns[kept], sums[kept] = column, values[k]
            kept += 1
        ends[i + 1] = kept
    return ends, sums


@kernel
def any_missing(values: Floats) -> bool:
    missing = False
    for k in range(values.size):
        missing |= values[k] != values[k]
    return missing


@kernel
def copy_names(
    table: Keys, kinds: Bytes, first: int, name_keys: Keys, name_ends: Ints, text: Bytes, cursor: int
) -> tuple[Ints, Bytes, int]:
    """The names of the columns from `first` on, out of a batch's: their lengths, and their bytes end to end.

    The slices of a batch share its names and need them in order, so the search goes on from where the last one ended.
    """
    lengths, starts = np.zeros(kinds.size - first, np.int64), np.full(kinds.size - first, -1, np.int64)
    wanted, total = 0, 0
    for column in range(first, kinds.size):
        wanted += kinds[column] != INDEX and kinds[column] != SHARED
    for _ in range(name_keys.size):
        if wanted == 0:
            break
        cursor = cursor + 1 if cursor + 1 < name_keys.size else 0
        new = np.int64(table[place(table, name_keys[cursor]), 1]) - first
        if new >= 0 and starts[new] < 0:
            starts[new], lengths[new] = name_ends[cursor], name_ends[cursor + 1] - name_ends[cursor]
            wanted, total = wanted - 1, total + lengths[new]
    names, at = np.empty(total, np.uint8), 0
    for new in range(lengths.size):
        for k in range(lengths[new]):
            names[at + k] = text[starts[new] + k]
        at += lengths[new]
    return lengths, names, cursor
