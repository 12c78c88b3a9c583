"""Feature keys to columns: the loop over a batch's rows, and what it notes of their fields."""

from typing import Any

import numpy as np

from passonce_kernels.arrays import (
    KINDS,
    SHARED,
    Ints,
    Listed,
)
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.compiler.prefetch import prefetch, prefetch_ahead
from passonce_kernels.data.admission import CODE_KEY, NAME_ROOM, code_column, resolve, see
from passonce_kernels.data.entries import (
    CODING,
    DOUBTING,
    DOUBTS,
    DROPPED,
    GAPS,
    KNOWN_ONLY,
    LEARNING,
    MISFIT,
    REPEATS,
    UNKNOWN,
    Lookup,
)
from passonce_kernels.data.tables import (
    FIELDS,
    FLAGS,
    FRACTIONS,
    ROWS,
    SIGHTINGS,
    STAMP,
    WANTED,
    WANTED_TEXT,
    WHOLES,
    WIDTH,
    Tables,
    home,
    place,
)

U = np.uint64
AHEAD = U(48)  # keys by which prefetching leads
LONGEST_RECORD = 100  # a row with more numbers is a vector, whose whole numbers are no codes
SETTLED_ROWS = 20  # after which a field that was in all of them is expected


@routine
def find_columns(arrays: Any, lookup: Any, listed: Any, row: int, budget: int, mode: int) -> tuple[int, int]:
    """From this row on. Returns the row where it stopped for want of room, and what it found.

    It takes plain tuples, which numba unboxes in a third of the time of named ones.
    """
    tables, x, names = Tables(*arrays), Lookup(*lookup), Listed(*listed)
    counts, found = tables.counts, 0
    while row < x.indptr.size - 1:
        start, stop, is_sparse = x.indptr[row], x.indptr[row + 1], x.sparse.size > 0 and x.sparse[row]
        counts[STAMP] += 1
        prefetch_ahead(x.keys, start, stop)
        prefetch_ahead(x.values, start, stop)
        prefetch_ahead(x.columns, start, stop)
        if is_sparse and _take_indices(tables, x, start, stop, mode):
            row += 1
            continue
        missed = _look_up(tables, x, start, stop)
        is_record = stop - start <= LONGEST_RECORD or x.keys[start + LONGEST_RECORD] >= CODE_KEY
        codes = (
            min(stop - start, LONGEST_RECORD) if mode & CODING and is_record and (counts[ROWS] or not is_sparse) else 0
        )
        counts[WANTED], counts[WANTED_TEXT] = (
            missed + codes,
            min(NAME_ROOM * missed, names.text.size) + NAME_ROOM * codes,
        )
        if missed and mode & KNOWN_ONLY or mode & LEARNING and counts[WANTED] and not _has_room(tables):
            break
        if missed:
            found |= resolve(tables, x, names, start, stop, is_sparse, budget, mode)
        found |= (
            _count_sparse(tables, x, start, stop, mode)
            if is_sparse
            else _count(tables, x, start, stop, is_record, mode)
        )
        if codes:
            found |= _add_codes(tables, x, start, stop, budget, mode)
        if mode & DOUBTING:
            found |= find_doubts(tables, x, start, stop, is_sparse)
        row += 1
    return row, found


@step
def _take_indices(tables: Tables, x: Lookup, start: int, stop: int, mode: int) -> bool:
    """All that there is to do for a sparse row of known indices with no zero, as most are. False for any other."""
    by_index, plain = tables.by_index, not (mode & DOUBTING or mode & CODING and tables.counts[ROWS])
    if not plain or stop == start or x.keys[stop - 1] >= U(by_index.size):  # they ascend
        return False
    for k in range(U(start), U(stop)):
        x.columns[k] = column = by_index[x.keys[k] & U(by_index.size - 1)]
        plain &= (column > 0) & (abs(x.values[k]) > 0)
    for k in range(U(start), U(stop if plain and mode & LEARNING else start)):
        tables.sparse_seen[np.uint32(x.columns[k])] += 1
    return plain


@step
def _look_up(tables: Tables, x: Lookup, start: int, stop: int) -> int:
    """Returns how many keys are not known as they are spelled."""
    table, by_index, keys, missed = tables.by_key, tables.by_index, x.keys, 0
    for k in range(U(start), U(stop)):
        is_small, coming = keys[k] < U(by_index.size), keys[min(k + AHEAD, U(keys.size - 1))]
        if is_small and by_index[keys[k]]:
            x.columns[k] = by_index[keys[k]]
            continue
        prefetch(table, 2 * np.int64(home(table, coming)))
        x.columns[k] = column = np.int32(table[place(table, keys[k]), 1])
        prefetch(tables.owners, column)
        missed += x.columns[k] == 0
        if is_small:
            by_index[keys[k]] = x.columns[k]
    return missed


@step
def _has_room(tables: Tables) -> bool:
    counts, wanted = tables.counts, tables.counts[WANTED]
    has_text = tables.name_ends[counts[WIDTH]] + counts[WANTED_TEXT] <= tables.name_text.size
    return counts[WIDTH] + wanted <= tables.keys.size and counts[FIELDS] + wanted <= tables.fields.size and has_text


@step
def _count_sparse(tables: Tables, x: Lookup, start: int, stop: int, mode: int) -> int:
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
def _count(tables: Tables, x: Lookup, start: int, stop: int, is_record: bool, mode: int) -> int:
    """Note a row's fields and what numbers they hold, and drop its NaNs and the zeros of sparse fields."""
    found = 0
    tables.counts[ROWS] += mode & LEARNING
    for k in range(U(start), U(stop)):
        column, value = x.columns[k], x.values[k]
        owner = tables.owners[U(column)] if column >= KINDS else -1
        if column < 0 or value != value or value == 0 and owner >= 0 and tables.fields[owner].sparse:
            x.columns[k], found = min(column, DROPPED), GAPS
        elif owner >= 0:
            see(tables, owner, mode)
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
def _add_codes(tables: Tables, x: Lookup, start: int, stop: int, budget: int, mode: int) -> int:
    found = 0
    for k in range(start, stop):
        if x.keys[k] >= CODE_KEY or k == start + LONGEST_RECORD:  # numbers come first
            break
        column = x.columns[k]
        owner = tables.owners[column] if column >= KINDS else -1
        if owner >= 0 and tables.fields[owner].numbers == WHOLES and _is_whole(x.values[k]):
            field = tables.fields[owner]
            if field.key == tables.keys[column] and not field.sparse:
                x.codes[k] = code_column(tables, owner, np.int64(x.values[k]), budget, mode)
                found |= GAPS | REPEATS * (tables.kinds[x.codes[k]] == SHARED)
    return found


@routine
def find_doubts(tables: Tables, x: Lookup, start: int, stop: int, is_sparse: bool) -> int:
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


@step
def leading_fields(counts: Ints) -> int:
    """Fields are numbered as they first come, so those that most rows have are among this many."""
    return min(counts[FIELDS], 64 + 4 * counts[SIGHTINGS] // max(counts[ROWS], 1))
