"""Gives each feature a column, a field and a name, up to a budget; past it, new features share hashed slots."""

from collections.abc import Callable
from functools import partial

import numpy as np

from passonce.data.inputs.features import Features, Names
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import (
    CASE_BITS,
    INDEX,
    KIND_SHIFT,
    KINDS,
    NUMBER,
    NUMBERS,
    SHARED,
    Flags,
    Indices,
    Keys,
    Rows,
)
from passonce_kernels.data.admission import SHARED_KEY
from passonce_kernels.data.entries import (
    CODING,
    DOUBTING,
    DOUBTS,
    FOLDING,
    KEEPING,
    KNOWN_ONLY,
    LEARNING,
    REPEATS,
    Lookup,
    compact,
)
from passonce_kernels.data.tables import (
    COUNTS,
    EXACT,
    FIELD,
    FIELDS,
    FIRST_NAMED,
    FOLDS,
    ROWS,
    STORED,
    WANTED,
    WANTED_TEXT,
    WIDTH,
    Tables,
    index_columns,
    index_fields,
)
from passonce_kernels.data.vocabulary import find_columns, leading_fields

MOST_FOLDS = 50
NO_FLAGS, NO_CODES, NO_NAMES = np.zeros(0, bool), np.zeros(0, np.int32), Names.none()

Finder = Callable[[], tuple[int, int]]


class Vocabulary:
    def __init__(self, exact: bool = False, code_value: float = 0, keeping: bool = False) -> None:
        """With a `code_value`, a whole number is a category too. With `keeping`, predictions see unknown fields."""
        self.mode = FOLDING * (not exact) | CODING * bool(code_value) | KEEPING * keeping
        self.code_value = float(code_value)
        self.folds: list[tuple[str, str]] = []  # a spelling, and the one that it was read as
        keys, counts = np.arange(KINDS, dtype=np.uint64) << np.uint64(KIND_SHIFT), np.zeros(COUNTS, np.int64)
        empty = [np.zeros(KINDS + extra, np.int64) for extra in (0, 1)]
        self.fill(counts, keys, np.full(KINDS, -1, np.int32), *empty, np.zeros(0, np.uint8), np.zeros(0, FIELD))

    @property
    def width(self) -> int:
        return int(self.tables.counts[WIDTH])

    @property
    def count(self) -> int:
        """Of fields."""
        return int(self.tables.counts[FIELDS])

    @property
    def keys(self) -> Keys:
        """Each column's key."""
        return self.tables.keys[: self.width]

    @property
    def kinds(self) -> np.ndarray:
        return self.tables.kinds[: self.width]

    def use_exact(self, exact: bool) -> None:
        self.mode = self.mode & ~FOLDING | FOLDING * (not exact)

    def size(self) -> dict[str, int]:
        exact = int(self.tables.counts[EXACT])
        return {"features": exact} | ({"shared_slots": shared} if (shared := self.width - KINDS - exact) else {})

    def learn(self, x: Features, budget: int) -> Rows:
        """The rows by column. New features get columns of their own while there are fewer than `budget`.

        Either all of the rows are sparse or none is, since dense ones change what sparse ones mean.
        """
        return self._rows(*self._enter(self._with_zeros(x), self.mode | LEARNING, budget))

    def find(self, x: Features) -> Rows:
        """The rows by column, changing nothing."""
        return self._rows(*self._enter(self._with_zeros(x), self.mode))

    def knows(self, x: Features) -> Flags:
        """The entries that have a column."""
        return self._enter(x, self.mode & FOLDING)[0].columns >= KINDS

    def doubted(self, x: Features) -> Indices | None:
        """None if the rows are as usual. Else each entry's column or why it has none, with `lacked` fields marked."""
        entries, found = self._enter(x, self.mode & FOLDING | DOUBTING)
        return entries.columns if found & DOUBTS else None

    def for_known(self, row: Lookup) -> tuple[Finder, Finder]:
        """Calls for a row whose entries are written anew each time, until there is a new column.

        The first finds its columns, and gives (1, 0) if all are known and nothing is odd. The second counts it.
        """
        arrays = tuple(self.tables), tuple(row), tuple(NO_NAMES.listed())
        find = partial(find_columns, *arrays, 0, 0)
        return partial(find, KNOWN_ONLY | DOUBTING), partial(find, KNOWN_ONLY | LEARNING)

    def overflowing(self, x: Features, most: int) -> Flags:
        """The rows that have a feature which would come after the first `most`."""
        room = most - (self.width - KINDS)
        if room < 0 or x.keys.size <= room:
            return np.full(x.indptr.size - 1, room < 0)
        columns = self._enter(x, self.mode & FOLDING | KEEPING)[0].columns
        new = np.flatnonzero((columns >= 0) & (columns < KINDS))
        _, firsts, which = np.unique(x.keys[new], return_index=True, return_inverse=True)
        late = new[firsts.argsort().argsort()[which] >= room]
        return np.diff(np.searchsorted(late, x.indptr)) > 0

    def name(self, column: int) -> str:
        kind, number = divmod(int(self.tables.keys[column]), 2**KIND_SHIFT)
        if kind in (INDEX, SHARED):
            return str(number) if kind == INDEX else f"(shared slot {number})"
        return self._text(column).decode(errors="ignore")

    def field_name(self, number: int) -> str:
        field = self.tables.fields[number]
        if field["key"] < FIRST_NAMED:
            return str(field["key"])
        return self._text(field["column"])[: field["length"]].decode(errors="ignore")

    def state(self) -> State:
        tables, width = self.tables, self.width
        ends = tables.name_ends[: width + 1]
        return {
            "keys": self.keys,
            "owners": tables.owners[:width],
            "sparse_seen": tables.sparse_seen[:width],
            "name_ends": ends,
            "names": tables.name_text[: ends[-1]],
            "counts": tables.counts[:FOLDS],
            "fields": {name: np.ascontiguousarray(tables.fields[name][: self.count]) for name in STORED},
            "folds": self.folds,
            "fold_keys": tables.folds[: len(self.folds), 0].copy(),
        }

    def restore(self, stored: Stored) -> None:
        keys = stored.array("keys", np.uint64, None, within=(0, KINDS << KIND_SHIFT))
        stored.require(np.array_equal(keys[:KINDS], self.keys), "keys")
        text, part = stored.array("names", np.uint8, None), stored.part("fields")
        fields = np.zeros(part.array("key", np.uint64, None).size, FIELD)
        for name, most in STORED.items():
            within = (KINDS, keys.size) if name == "column" else (0, most)
            fields[name] = part.array(name, FIELD[name], fields.size, within=within)
        self.folds = stored.value("folds", list[tuple[str, str]])
        stored.require(len(self.folds) <= MOST_FOLDS, "folds")
        counts = np.zeros(COUNTS, np.int64)
        counts[:FOLDS], counts[FOLDS] = stored.array("counts", np.int64, FOLDS, within=(0, 2**50)), len(self.folds)
        self.fill(
            counts,
            keys,
            stored.array("owners", np.int32, keys.size, within=(-1, fields.size)),
            stored.array("sparse_seen", np.int64, keys.size, within=(0, 2**62)),
            stored.offsets("name_ends", keys.size, text.size),
            text,
            fields,
        )
        self.tables.folds[: len(self.folds), 0] = stored.array("fold_keys", np.int64, len(self.folds))

    def fill(self, counts: np.ndarray, keys: Keys, *arrays: np.ndarray) -> None:
        """From arrays with no room to spare: the columns' owners, sightings, name ends and names, and the fields."""
        owners, sparse_seen, name_ends, name_text, fields = arrays
        counts[WIDTH], counts[FIELDS] = keys.size, fields.size
        counts[EXACT] = np.count_nonzero(keys[KINDS:] < SHARED_KEY)
        none, kinds = np.zeros((0, 2), np.uint64), (keys >> np.uint64(KIND_SHIFT)).astype(np.uint8)
        kinds[(kinds == NUMBER) & np.append(fields["sparse"], False)[owners]] = INDEX
        columns = keys, kinds, owners, sparse_seen, name_ends, name_text
        self.tables = Tables(counts, none, NO_CODES, *columns, none, fields, np.zeros((MOST_FOLDS, 3), np.int64))
        self._make_room(0, 0)
        self.finished = fields.size  # the fields that no kernel is still writing

    def _make_room(self, wanted: int, text: int) -> None:
        """For this many more columns and fields, and bytes of names."""
        tables, width, count = self.tables, self.width, self.count
        changed = {"name_text": grown(tables.name_text, tables.name_ends[width] + text)}
        if 2 * (width + wanted) > len(tables.by_key):
            room = max(64, 2 ** (width + wanted).bit_length())
            for name in ("keys", "kinds", "owners", "sparse_seen", "name_ends"):
                changed[name] = _padded(getattr(tables, name), room + (name == "name_ends"))
            changed |= {"by_key": np.zeros((2 * room, 2), np.uint64), "by_index": np.zeros(4 * room, np.int32)}
            index_columns(changed["by_key"], changed["keys"][:width])
        if 2 * (count + wanted) >= len(tables.by_field):
            room = max(32, 2 ** (count + wanted).bit_length())
            changed |= {"fields": _padded(tables.fields, room), "by_field": np.zeros((2 * room, 2), np.uint64)}
            index_fields(changed["by_field"], tables.fields["key"][:count].copy())
        self.tables = tables._replace(**changed)

    def _enter(self, x: Features, mode: int, budget: int = 0) -> tuple[Lookup, int]:
        """Each entry's column, and what the kernel found."""
        sparse, codes = (
            NO_FLAGS if x.sparse is None else x.sparse,
            np.zeros(x.keys.size, np.int32) if mode & CODING else NO_CODES,
        )
        entries = Lookup(x.indptr, x.keys, x.values, sparse, np.empty(x.keys.size, np.int32), codes)
        lookup, names = tuple(entries), tuple(x.names.listed())
        row, found = find_columns(tuple(self.tables), lookup, names, 0, budget, mode)
        while row < x.indptr.size - 1:
            self._make_room(*self.tables.counts[[WANTED, WANTED_TEXT]].tolist())
            row, more = find_columns(tuple(self.tables), lookup, names, row, budget, mode)
            found |= more
        if mode & LEARNING:
            self.finished = self.count
            if self.tables.counts[FOLDS] > len(self.folds):
                self._keep_folds(x.names)
        return entries, found

    def _with_zeros(self, x: Features) -> Features:
        """Sparse rows, with the zeros that dense ones would have spelled out: in usual numbers that are never left out
        or that have been sent as 0. Any other number's zeros came as gaps, and so do these."""
        counts = self.tables.counts
        if x.sparse is None or not counts[ROWS]:
            return x
        fields = self.tables.fields[: leading_fields(counts)]
        is_usual = (fields["seen"] == counts[ROWS]) | fields["zeroed"] & (2 * fields["seen"] > counts[ROWS])
        usual, sparse = (
            fields["key"][is_usual & (fields["holds"] == 1 << NUMBERS) & ~fields["sparse"]],
            np.flatnonzero(x.sparse),
        )
        rows = np.append(np.repeat(np.arange(x.sparse.size), np.diff(x.indptr)), np.repeat(sparse, usual.size))
        keys = np.append(x.keys, np.tile(usual, sparse.size))
        alike = np.where(keys < FIRST_NAMED, keys, keys >> CASE_BITS << CASE_BITS)
        order = np.lexsort((alike, rows))
        is_sent = np.append(False, (np.diff(rows[order]) == 0) & (np.diff(alike[order]) == 0))[: order.size]
        order = order[(order < x.keys.size) | ~is_sent]
        indptr = np.searchsorted(rows[order], np.arange(x.indptr.size))
        return Features(indptr, keys[order], np.pad(x.values, (0, keys.size - x.keys.size))[order], x.names, x.sparse)

    def _text(self, column: int) -> bytes:
        return self.tables.name_text[self.tables.name_ends[column] : self.tables.name_ends[column + 1]].tobytes()

    def _keep_folds(self, names: Names) -> None:
        for _, n, target in self.tables.folds[len(self.folds) : self.tables.counts[FOLDS]].tolist():
            pair = (
                (names.name(n), self.name(target)) if target >= 0 else (names.field_name(n), self.field_name(~target))
            )
            self.folds = [*self.folds, pair]

    def _rows(self, entries: Lookup, found: int) -> Rows:
        if found:
            return Rows(*compact(entries, bool(found & REPEATS), self.code_value), self.kinds)
        return Rows(entries.indptr, entries.columns, entries.values, self.kinds)


def _padded(array: np.ndarray, length: int) -> np.ndarray:
    padded = np.zeros(length, array.dtype)
    padded[: array.size] = array
    return padded
