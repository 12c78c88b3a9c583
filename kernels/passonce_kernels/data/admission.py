"""What becomes of a key that is not known: it is a known one in another case, or is admitted, or has a stand-in."""

import numpy as np

from passonce_kernels.arrays import (
    CATEGORIES,
    CATEGORY,
    HOLDS,
    INDEX,
    KIND_SHIFT,
    KINDS,
    LENGTH,
    NUMBER,
    NUMBERS,
    ROLE,
    SHARED,
    TEXT,
    VALUE_CASE_BITS,
    Bytes,
    Listed,
)
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.data.entries import (
    DOUBTING,
    DROPPED,
    FOLDING,
    KEEPING,
    LEARNING,
    MISFIT,
    REPEATS,
    UNKNOWN,
    Lookup,
)
from passonce_kernels.data.tables import (
    CROWDED,
    EXACT,
    FIELDS,
    FIRST_NAMED,
    FOLDS,
    SIGHTINGS,
    SLOTS,
    STAMP,
    WIDTH,
    Tables,
    place,
    place_field,
)
from passonce_kernels.random import splitmix64

U = np.uint64
SHARED_KEY, CODE_KEY = U(SHARED << KIND_SHIFT), U(CATEGORY << KIND_SHIFT)
MARKS = np.frombuffer(b"=-", np.uint8)
ZERO = ord("0")
NAME_ROOM = 256 + 24  # bytes that a new column's name may take


@routine
def resolve(
    tables: Tables, x: Lookup, names: Listed, start: int, stop: int, is_sparse: bool, budget: int, mode: int
) -> int:
    """Find the columns of a row's keys that `_look_up` missed. Two spellings of a name in one row are two fields."""
    counts, fields, found, has_claimed = tables.counts, tables.fields, 0, False
    for k in range(start, stop):
        if x.columns[k]:
            continue
        key, value, n = x.keys[k], x.values[k], _listed(names, x.keys[k])
        spelling = names.fields[n] if n >= 0 else key
        at, alike = place_field(tables.by_field, spelling)
        field = np.int64(tables.by_field[at, 1]) - 1
        if field < 0 <= alike and mode & FOLDING:
            if not has_claimed:
                has_claimed = _claim(tables, x, names, start, stop)
            if fields[alike].claimed != counts[STAMP] or fields[alike].spelling == spelling:
                field, key = alike, key ^ spelling ^ fields[alike].key
                fields[field].claimed, fields[field].spelling = counts[STAMP], spelling
                _note_fold(tables, spelling, n, ~field, mode)
        if value != value or value == 0 and (is_sparse if field < 0 else fields[field].sparse):
            x.columns[k] = DROPPED
            continue
        column = np.int64(tables.by_key[place(tables.by_key, key), 1])
        for case in range(1, 2**VALUE_CASE_BITS if mode & FOLDING and key >> U(KIND_SHIFT) == CATEGORY else 0):
            if not column:
                column = np.int64(tables.by_key[place(tables.by_key, key ^ U(case)), 1])
                if column:
                    found |= REPEATS
                    _note_fold(tables, key, n, column, mode)
        if not column and mode & LEARNING:
            column = _admit(tables, key, budget)
            if tables.kinds[column] != SHARED:
                field = field if field >= 0 else _add_field(tables, names, n, at, spelling, column, is_sparse)
                _describe(tables, names, n, column, field)
            counts[CROWDED] |= field < 0
        elif not column:
            column = _stand_in(tables, key, names.about[n, HOLDS] if n >= 0 else NUMBERS, field, mode)
        if field >= 0 and not is_sparse:
            see(tables, field, mode)
        x.columns[k], found = column, found | REPEATS * (column >= KINDS and tables.kinds[column] == SHARED)
    return found


@step
def _listed(names: Listed, key: U) -> int:
    """The key's place among the names, or -1."""
    index = names.index
    if key < FIRST_NAMED:
        return -1
    if not index[-1]:
        for n in range(names.keys.size):
            at = _name_place(names, names.keys[n])
            index[at] = index[at] or n + 1
        index[-1] = 1
    return index[_name_place(names, key)] - 1


@step
def _name_place(names: Listed, key: U) -> int:
    mask = names.index.size - 2
    at = np.int64(splitmix64(key) >> U(1)) & mask
    while names.index[at] and names.keys[names.index[at] - 1] != key:
        at = at + 1 & mask
    return at


@step
def _claim(tables: Tables, x: Lookup, names: Listed, start: int, stop: int) -> bool:
    """Mark the fields that the row has in their own spelling."""
    for k in range(start, stop):
        n = _listed(names, x.keys[k])
        at, _ = place_field(tables.by_field, names.fields[n] if n >= 0 else x.keys[k])
        if tables.by_field[at, 1]:
            field = tables.fields[tables.by_field[at, 1] - U(1)]
            field.claimed, field.spelling = tables.counts[STAMP], field.key
    return True


@step
def _note_fold(tables: Tables, key: U, n: int, target: int, mode: int) -> None:
    count, folds = tables.counts[FOLDS], tables.folds
    if mode & LEARNING and count < folds.shape[0] and n >= 0:
        for fold in range(count):
            if folds[fold, 0] == np.int64(key):
                return
        folds[count, 0], folds[count, 1], folds[count, 2], tables.counts[FOLDS] = np.int64(key), n, target, count + 1


@step
def _shared_key(key: U, slots: int) -> U:
    return key if key >= SHARED_KEY else SHARED_KEY | splitmix64(int(key)) % U(slots)


@routine
def _admit(tables: Tables, key: U, budget: int) -> int:
    """The next column, which has no name yet; or past the budget, that of a shared slot."""
    counts = tables.counts
    if counts[SLOTS] == 0 and counts[EXACT] < budget:
        counts[EXACT] += 1
    else:
        counts[SLOTS] = counts[SLOTS] or max(budget // 4, 16)
        key = _shared_key(key, counts[SLOTS])
    at = place(tables.by_key, key)
    if tables.by_key[at, 1] == 0:
        column, counts[WIDTH] = counts[WIDTH], counts[WIDTH] + 1
        tables.by_key[at, 0], tables.by_key[at, 1] = key, column
        tables.keys[column], tables.kinds[column], tables.owners[column] = key, key >> U(KIND_SHIFT), -1
        tables.name_ends[column + 1] = tables.name_ends[column]
    return np.int64(tables.by_key[at, 1])


@step
def _add_field(tables: Tables, names: Listed, n: int, at: U, key: U, column: int, is_sparse: bool) -> int:
    number, counts = tables.counts[FIELDS], tables.counts
    field, counts[FIELDS], tables.by_field[at, 0], tables.by_field[at, 1] = (
        tables.fields[number],
        number + 1,
        key,
        number + 1,
    )
    field.key, field.spelling, field.claimed, field.column, field.sparse = key, key, counts[STAMP], column, is_sparse
    if n >= 0:
        field.length, field.kind, field.role = names.about[n, LENGTH], names.about[n, HOLDS], names.about[n, ROLE]
    return number


@step
def _describe(tables: Tables, names: Listed, n: int, column: int, field: int) -> None:
    """Give the newest column its field and its name."""
    tables.owners[column] = field
    if tables.kinds[column] == NUMBER and tables.fields[field].sparse:
        tables.kinds[column] = INDEX
    tables.fields[field].holds |= 1 << (names.about[n, HOLDS] & 3 if n >= 0 else NUMBERS)
    if n >= 0:
        _append(tables, column, names.text, names.ends[n], min(names.ends[n + 1] - names.ends[n], 255))


@step
def _append(tables: Tables, column: int, text: Bytes, start: int, count: int) -> None:
    end = tables.name_ends[column + 1]
    for k in range(count):
        tables.name_text[end + k] = text[start + k]
    tables.name_ends[column + 1] = end + count


@step
def _stand_in(tables: Tables, key: U, holds: int, field: int, mode: int) -> int:
    """For a feature that was never learned: the column that stands for its kind, or why it has none."""
    counts = tables.counts
    if field < 0 and not (counts[CROWDED] or mode & KEEPING):
        return UNKNOWN
    alike = 1 << CATEGORIES | 1 << TEXT if holds == CATEGORIES or holds == TEXT else 1 << (holds & 3)
    if mode & DOUBTING and field >= 0 and not tables.fields[field].holds & alike:
        return MISFIT
    key = _shared_key(key, counts[SLOTS]) if counts[SLOTS] else key
    return np.int64(tables.by_key[place(tables.by_key, key), 1] or key >> U(KIND_SHIFT))


@step
def see(tables: Tables, number: int, mode: int) -> None:
    field, counts = tables.fields[number], tables.counts
    if field.stamp != counts[STAMP]:
        field.stamp = counts[STAMP]
        field.seen += mode & LEARNING
        counts[SIGHTINGS] += mode & LEARNING


@routine
def code_column(tables: Tables, owner: int, number: int, budget: int, mode: int) -> int:
    """The column of a whole number as a category, such as `user=17`; 0 if it was never learned."""
    field = tables.fields[owner]
    key = CODE_KEY | splitmix64(splitmix64(field.key) + U(number)) >> U(64 - KIND_SHIFT)
    column = np.int64(tables.by_key[place(tables.by_key, key), 1])
    if not (column or mode & LEARNING) and tables.counts[SLOTS]:
        return np.int64(tables.by_key[place(tables.by_key, _shared_key(key, tables.counts[SLOTS])), 1])
    if column or not mode & LEARNING:
        return column
    column = _admit(tables, key, budget)
    if tables.kinds[column] != SHARED:
        tables.owners[column], start = owner, tables.name_ends[field.column]
        if field.key < FIRST_NAMED:
            _append_number(tables, column, np.int64(field.key))
        else:
            _append(
                tables, column, tables.name_text, start, min(field.length, tables.name_ends[field.column + 1] - start)
            )
        _append(tables, column, MARKS, 0, 1 + (number < 0))
        _append_number(tables, column, abs(number))
    return column


@step
def _append_number(tables: Tables, column: int, number: int) -> None:
    end, rest = tables.name_ends[column + 1] + 1, number // 10
    while rest:
        end, rest = end + 1, rest // 10
    for at in range(end - 1, tables.name_ends[column + 1] - 1, -1):
        tables.name_text[at], number = ZERO + number % 10, number // 10
    tables.name_ends[column + 1] = end
