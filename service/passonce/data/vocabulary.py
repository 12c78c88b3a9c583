"""Gives each feature a column and keeps its name, up to a budget; past it, new features share hashed slots."""

import numpy as np

from passonce.data.batch import Features, Names
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import CATEGORY, INDEX, KIND_SHIFT, KINDS, SHARED, WORD, Flags, Indices, Ints, Keys, Rows
from passonce_kernels.data import vocabulary as compiled
from passonce_kernels.data.vocabulary import BUDGET, EXACT, SLOTS, WIDTH
from passonce_kernels.metrics.monitoring import fields_of


class Vocabulary:
    def __init__(self) -> None:
        self.counts, self._cursor = np.array([KINDS, 0, 0, 0]), 0
        self.name_ends, self.name_text = np.zeros(KINDS + 1, np.int64), np.zeros(0, np.uint8)
        self._index(np.arange(KINDS, dtype=np.uint64) << np.uint64(KIND_SHIFT))

    @property
    def width(self) -> int:
        return int(self.counts[WIDTH])

    @property
    def keys(self) -> Keys:
        """Each column's key."""
        return self.known[: self.width]

    def size(self) -> dict[str, int]:
        shared = self.width - KINDS - int(self.counts[EXACT])
        return {"features": int(self.counts[EXACT])} | ({"shared_slots": shared} if shared else {})

    def learn(self, x: Features, budget: int) -> Rows:
        """The rows by column. New features get columns of their own while there are fewer than `budget`."""
        x, first = _present(x), self.width
        columns, done = np.empty(x.keys.size, np.int32), 0
        self.counts[BUDGET] = budget
        while True:
            tables = self.table, self.by_index, self.known, self.kinds
            done = compiled.learn_columns(*tables, self.counts, x.keys, columns, done)
            if done == columns.size:
                break
            self._index(self.keys)
        if self.width > first:
            self._keep_names(first, x.names)
        return self._rows(x, columns)

    def find(self, x: Features) -> Rows:
        """The rows by column, changing nothing."""
        x = _present(x)
        columns = np.empty(x.keys.size, np.int32)
        compiled.find_columns(self.table, self.counts[SLOTS], x.keys, columns)
        return self._rows(x, columns)

    def overflowing(self, x: Features, most: int) -> Flags:
        """The rows that have a feature which would come after the first `most`."""
        room = most - (self.width - KINDS)
        if room < 0 or x.keys.size <= room:
            return np.full(x.indptr.size - 1, room < 0)
        columns = np.empty(x.keys.size, np.int32)
        compiled.find_columns(self.table, 0, x.keys, columns)
        new = np.flatnonzero((columns < KINDS) & ~np.isnan(x.values))
        _, firsts, which = np.unique(x.keys[new], return_index=True, return_inverse=True)
        late = new[firsts.argsort().argsort()[which] >= room]
        return np.diff(np.searchsorted(late, x.indptr)) > 0

    def absorb(self, other: "Vocabulary", budget: int) -> Indices:
        """Admit another's features, and return each one's column here. One with no room gets that of its kind."""
        first, names = self.width, Names(other.keys, other.name_ends[: other.width + 1], other.name_text)
        new = other.keys[~np.isin(other.keys, self.keys)]
        exact, shared = new[new < compiled.SHARED_KEY], new[new >= compiled.SHARED_KEY]
        exact = exact[: max(budget - self.counts[EXACT], 0)]
        self.counts[SLOTS] = self.counts[SLOTS] or other.counts[SLOTS]
        self.counts[[WIDTH, EXACT]] += exact.size + shared.size, exact.size
        self._index(np.concatenate([self.known[:first], exact, shared]))
        self._keep_names(first, names)
        columns = np.empty(other.width, np.int32)
        compiled.find_columns(self.table, 0, other.keys, columns)
        return columns

    def name(self, column: int) -> str:
        number = int(self.known[column]) % 2**KIND_SHIFT
        if self.kinds[column] in (INDEX, SHARED):
            return str(number) if self.kinds[column] == INDEX else f"(shared slot {number})"
        return self.name_text[self.name_ends[column] : self.name_ends[column + 1]].tobytes().decode(errors="ignore")

    def fields(self, first: int = 0) -> Ints:
        """For each column from `first` on, a number that it shares with the others of its field; -1 if it has none."""
        fields = fields_of(self.keys[first:], self.kinds[first:], self.name_ends[first:], self.name_text)
        fields[: max(KINDS - first, 0)] = -1
        return fields

    def field_name(self, column: int) -> str:
        name, mark = self.name(column), {CATEGORY: "=", WORD: ":"}.get(self.kinds[column])
        return name.partition(mark)[0] if mark else name

    def state(self) -> State:
        ends = self.name_ends[: self.width + 1]
        return {"keys": self.keys, "slots": self.counts[SLOTS], "name_ends": ends, "names": self.name_text[: ends[-1]]}

    def restore(self, stored: Stored) -> None:
        keys = stored.array("keys", np.uint64, None, within=(0, KINDS << KIND_SHIFT))
        stored.require(np.array_equal(keys[:KINDS], self.keys), "keys")
        self.name_text = stored.array("names", np.uint8, None)
        self.name_ends = stored.offsets("name_ends", keys.size, self.name_text.size)
        exact = np.count_nonzero(keys[KINDS:] < SHARED << KIND_SHIFT)
        self.counts = np.array([keys.size, exact, 0, stored.count("slots", 2**30)])
        self._index(keys)

    def _index(self, keys: Keys) -> None:
        """Index these keys anew, with room for more. The table stays at most half full."""
        room = max(256, 2 ** keys.size.bit_length())
        self.known, self.table = np.zeros(room, np.uint64), np.zeros((2 * room, 2), np.uint64)
        self.known[: keys.size], self.by_index = keys, np.zeros(2 * room, np.int32)
        self.kinds = (self.known >> np.uint64(KIND_SHIFT)).astype(np.uint8)
        compiled.index(self.table, self.known[: keys.size])

    def _keep_names(self, first: int, names: Names) -> None:
        lengths, text, self._cursor = compiled.copy_names(
            self.table, self.kinds[: self.width], first, names.keys, names.ends, names.text, self._cursor
        )
        start = self.name_ends[first]
        self.name_ends, self.name_text = grown(self.name_ends, self.width + 1), grown(self.name_text, start + text.size)
        self.name_ends[first + 1 : self.width + 1] = start + np.cumsum(lengths)
        self.name_text[start : start + text.size] = text

    def _rows(self, x: Features, columns: Indices) -> Rows:
        kinds = self.kinds[: self.width]
        if not self.counts[SLOTS]:
            return Rows(x.indptr, columns, x.values, kinds)
        indptr, values = compiled.sum_shared(x.indptr, columns, x.values, kinds)
        return Rows(indptr, columns[: indptr[-1]], values[: indptr[-1]], kinds)


def _present(x: Features) -> Features:
    if not compiled.any_missing(x.values):
        return x
    kept = ~np.isnan(x.values)
    return Features(np.concatenate([[0], np.cumsum(kept)])[x.indptr], x.keys[kept], x.values[kept], x.names)
