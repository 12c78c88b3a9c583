"""Feature keys to columns and fields. A key that is not known may be a known one in another case."""

from typing import NamedTuple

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
    Flags,
    Floats,
    Indices,
    Ints,
    Keys,
    Listed,
)
from passonce_kernels.compiler.jit import kernel, routine, step
from passonce_kernels.compiler.prefetch import prefetch
from passonce_kernels.data.tables import (
    CROWDED,
    EXACT,
    FIELDS,
    FIRST_NAMED,
    FLAGS,
    FOLDS,
    FRACTIONS,
    ROWS,
    SIGHTINGS,
    SLOTS,
    STAMP,
    WANTED,
    WHOLES,
    WIDTH,
    Tables,
    home,
    place,
    place_field,
)
from passonce_kernels.random import splitmix64

U = np.uint64
SHARED_KEY, CODE_KEY = U(SHARED << KIND_SHIFT), U(CATEGORY << KIND_SHIFT)
AHEAD = 64  # keys by which prefetching leads
MARKS = np.frombuffer(b"=-", np.uint8)
NAME_ROOM = 256 + 24  # bytes that a new column's name may take
LONGEST_RECORD = 100  # a row with more numbers is a vector, whose whole numbers are no codes
SETTLED_ROWS = 20  # after which a field that was in all of them is expected

LEARNING, FOLDING, CODING, KEEPING, DOUBTING = 1, 2, 4, 8, 16  # what to do. KEEPING keeps fields that are not known.
DROPPED, UNKNOWN, MISFIT = -1, -2, -3  # in place of a column: no value; a field not known; a value of another kind
GAPS, REPEATS, DOUBTS = 1, 2, 4  # what was found: entries to drop; columns to sum; something to warn of


class Entries(NamedTuple):
    """A batch's features, and the columns that are found for them."""

    indptr: Ints
    keys: Keys
    values: Floats
    sparse: Flags  # by row; empty if none is
    columns: Indices
    codes: Indices  # the column of a whole number as a category, or 0; empty unless CODING


@kernel
def find_columns(tables: Tables, x: Entries, names: Listed, row: int, budget: int, mode: int) -> tuple[int, int]:
    """From this row on. Returns the row where it stopped for want of room, and what it found."""
    counts, found = tables.counts, 0
    while row < x.indptr.size - 1:
        start, stop, is_sparse = x.indptr[row], x.indptr[row + 1], x.sparse.size > 0 and x.sparse[row]
        counts[STAMP] += 1
        missed = _look_up(tables, x, start, stop)
        may_code = mode & CODING and (counts[ROWS] or not is_sparse)
        counts[WANTED] = missed + (stop - start if may_code else 0)
        if mode & LEARNING and counts[WANTED] and not _has_room(tables):
            break
        if missed:
            found |= _resolve(tables, x, names, start, stop, is_sparse, budget, mode)
        found |= _count_sparse(tables, x, start, stop, mode) if is_sparse else _count(tables, x, start, stop, mode)
        if may_code:
            found |= _add_codes(tables, x, start, stop, budget, mode)
        if mode & DOUBTING:
            found |= _doubt(tables, x, start, stop, is_sparse)
        row += 1
    return row, found


@step
def _look_up(tables: Tables, x: Entries, start: int, stop: int) -> int:
    """Returns how many keys are not known as they are spelled."""
    table, by_index, keys, missed = tables.by_key, tables.by_index, x.keys, 0
    for k in range(U(start), U(stop)):
        is_small = keys[k] < U(by_index.size)
        if is_small and by_index[keys[k]]:
            x.columns[k] = by_index[keys[k]]
            continue
        prefetch(table, 2 * np.int64(home(table, keys[min(int(np.int64(k)) + AHEAD, keys.size - 1)])))
        x.columns[k] = table[place(table, keys[k]), 1]
        missed += x.columns[k] == 0
        if is_small:
            by_index[keys[k]] = x.columns[k]
    return missed


@step
def _has_room(tables: Tables) -> bool:
    counts, wanted = tables.counts, tables.counts[WANTED]
    has_text = tables.name_ends[counts[WIDTH]] + NAME_ROOM * wanted <= tables.name_text.size
    return counts[WIDTH] + wanted <= tables.keys.size and counts[FIELDS] + wanted <= tables.fields.size and has_text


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


@routine
def _resolve(
    tables: Tables, x: Entries, names: Listed, start: int, stop: int, is_sparse: bool, budget: int, mode: int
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
            _see(tables, field, mode)
        x.columns[k], found = column, found | REPEATS * (column >= KINDS and tables.kinds[column] == SHARED)
    return found


@step
def _claim(tables: Tables, x: Entries, names: Listed, start: int, stop: int) -> bool:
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
def _see(tables: Tables, number: int, mode: int) -> None:
    field, counts = tables.fields[number], tables.counts
    if field.stamp != counts[STAMP]:
        field.stamp = counts[STAMP]
        field.seen += mode & LEARNING
        counts[SIGHTINGS] += mode & LEARNING


@step
def _count_sparse(tables: Tables, x: Entries, start: int, stop: int, mode: int) -> int:
    """As `_count`, but it seldom looks at a field, since such rows are long and their fields many."""
    found = 0
    for k in range(U(start), U(stop)):
        column, value = x.columns[k], x.values[k]
        if not abs(value) > 0 and column >= KINDS:
            owner = tables.owners[column]
            if value != value or owner >= 0 and tables.fields[owner].sparse:
                column = x.columns[k] = DROPPED
        if column < 0:
            found = GAPS
        else:
            tables.sparse_seen[U(column)] += mode & LEARNING
    return found


@step
def _count(tables: Tables, x: Entries, start: int, stop: int, mode: int) -> int:
    """Note a row's fields and what numbers they hold, and drop its NaNs and the zeros of sparse fields."""
    found, is_record = 0, stop - start <= LONGEST_RECORD or x.keys[start + LONGEST_RECORD] >= CODE_KEY
    tables.counts[ROWS] += mode & LEARNING
    for k in range(U(start), U(stop)):
        column, value = x.columns[k], x.values[k]
        owner = tables.owners[U(column)] if column >= KINDS else -1
        if column < 0 or value != value or value == 0 and owner >= 0 and tables.fields[owner].sparse:
            x.columns[k], found = min(column, DROPPED), GAPS
        elif owner >= 0:
            _see(tables, owner, mode)
            if mode & LEARNING and x.keys[k] < CODE_KEY:
                field = tables.fields[U(owner)]
                numbers = FRACTIONS if not (is_record and _is_whole(value)) else FLAGS if 0 <= value <= 1 else WHOLES
                if field.key == tables.keys[U(column)]:  # and not a date's trend, or a text's length
                    field.numbers, field.zeroed = max(field.numbers, numbers), field.zeroed | (value == 0)
    return found


@step
def _is_whole(value: float) -> bool:
    return (abs(value) < 2.0**53) & (value == np.floor(value))


@step
def _add_codes(tables: Tables, x: Entries, start: int, stop: int, budget: int, mode: int) -> int:
    found = 0
    for k in range(start, stop):
        if x.keys[k] >= CODE_KEY:  # as all the rest then are
            break
        column = x.columns[k]
        owner = tables.owners[column] if column >= KINDS else -1
        if owner >= 0 and tables.fields[owner].numbers == WHOLES and _is_whole(x.values[k]):
            field = tables.fields[owner]
            if field.key == tables.keys[column] and not field.sparse:
                x.codes[k] = _code(tables, owner, np.int64(x.values[k]), budget, mode)
                found |= GAPS | REPEATS * (tables.kinds[x.codes[k]] == SHARED)
    return found


@routine
def _code(tables: Tables, owner: int, number: int, budget: int, mode: int) -> int:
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
        tables.name_text[at], number = ord("0") + number % 10, number // 10
    tables.name_ends[column + 1] = end


@routine
def _doubt(tables: Tables, x: Entries, start: int, stop: int, is_sparse: bool) -> int:
    """Mark the usual fields that a row lacks. Where fields come and go, an unknown one is suspect only beside those."""
    counts, unknown, misfits, known, lacks = tables.counts, 0, 0, 0, False
    for k in range(start, stop):
        column = x.columns[k]
        unknown, misfits, known = unknown + (column == UNKNOWN), misfits + (column == MISFIT), known + (column >= 0)
    rows = counts[ROWS]
    least = rows // 2 + 1 if unknown else rows - rows // 1000 if rows >= SETTLED_ROWS else rows + 1
    for number in range(0 if is_sparse else leading_fields(counts)):
        field = tables.fields[number]
        if field.seen >= least and field.stamp != counts[STAMP] and not field.sparse:
            field.lacked = lacks = True
    is_closed = rows * (counts[FIELDS] - 8) <= 2 * counts[SIGHTINGS] if rows else not (known or is_sparse)
    if not (lacks or is_closed and not (counts[FIELDS] and tables.fields[0].sparse and known)):
        for k in range(start, stop if unknown else 0):
            x.columns[k] = DROPPED if x.columns[k] == UNKNOWN else x.columns[k]
        unknown = 0
    return DOUBTS * (lacks or unknown + misfits > 0)


@kernel
def leading_fields(counts: Ints) -> int:
    """Fields are numbered as they first come, so those that most rows have are among this many."""
    return min(counts[FIELDS], 64 + 4 * counts[SIGHTINGS] // max(counts[ROWS], 1))


@kernel
def compact(x: Entries, repeats: bool) -> tuple[Ints, Indices, Floats]:
    """The rows less their dropped entries and with their codes. With `repeats`, entries of one column are summed."""
    ends, size, kept = np.zeros(x.indptr.size, np.int64), 16, 0
    columns, values = np.empty(x.keys.size + x.codes.size, np.int32), np.empty(x.keys.size + x.codes.size)
    for row in range(x.indptr.size - 1 if repeats else 0):
        while size < 4 * (x.indptr[row + 1] - x.indptr[row]):
            size *= 2
    last = np.full(size, -1, np.int64)  # a hash set of positions; those before this row's start count as free
    for row in range(x.indptr.size - 1):
        for k in range(x.indptr[row], x.indptr[row + 1]):
            for is_code in range(1 + (x.codes.size > 0 and x.codes[k] > 0)):
                column, value = (x.codes[k], 1.0) if is_code else (x.columns[k], x.values[k])
                if repeats and column >= KINDS:
                    at = column & (size - 1)
                    while last[at] >= ends[row] and columns[last[at]] != column:
                        at = (at + 1) & (size - 1)
                    if last[at] >= ends[row]:
                        values[last[at]] = min(max(values[last[at]] + value, -1e308), 1e308)
                        continue
                    last[at] = kept
                columns[kept], values[kept] = column, value
                kept += column >= 0
        ends[row + 1] = kept
    return ends, columns[:kept], values[:kept]
