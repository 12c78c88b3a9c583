"""Examples in arrays: what every reader makes and every learner takes. One example is a batch of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from passonce.errors import BadInput
from passonce.state import State, Stored
from passonce_kernels.arrays import INDEX, KIND_SHIFT, LENGTH, Bytes, Flags, Floats, Indices, Ints, Keys, Listed

Input = Literal["features", "tokens"]
Label = str | bool | int | float | list[str]
Faults = dict[int, str]  # what is wrong, by row


class Notice(NamedTuple):
    """Something that a user should know and that stops nothing."""

    kind: str
    detail: str


def gather(ends: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The offsets of the chosen runs once laid end to end, and the positions of their items."""
    lengths = ends[rows + 1] - ends[rows]
    new_ends = np.concatenate([[0], np.cumsum(lengths)])
    return new_ends, np.repeat(ends[rows] - new_ends[:-1], lengths) + np.arange(new_ends[-1])


def join_offsets(parts: Sequence[Ints]) -> Ints:
    return np.concatenate([[0], np.cumsum(np.concatenate([np.diff(ends) for ends in parts]))])


def join_flags(parts: Sequence[Flags | None], sizes: Sequence[int]) -> Flags | None:
    """None stands for flags that are all False."""
    if all(part is None for part in parts):
        return None
    return np.concatenate([np.zeros(size, bool) if part is None else part for part, size in zip(parts, sizes)])


@dataclass(slots=True)
class Names:
    """Key n is called `text[ends[n]:ends[n + 1]]`. An INDEX needs no name; a key may be listed twice, or be unused."""

    keys: Keys
    fields: Keys  # a field is known by the key that a number in it has
    about: Bytes  # (n, 3): what the field HOLDS here, its ROLE, and the LENGTH of its name, with which the key's begins
    ends: Ints
    text: Bytes
    _listed: Listed | None = field(default=None, repr=False)

    @classmethod
    def none(cls) -> Self:
        keys = np.zeros(0, np.uint64)
        return cls(keys, keys, np.zeros((0, 3), np.uint8), np.zeros(1, np.int64), np.zeros(0, np.uint8))

    def listed(self) -> Listed:
        """For kernels, with an index that the slices of a batch share."""
        if self._listed is None:
            index = np.zeros((4 << self.keys.size.bit_length()) + 1, np.int32)
            self._listed = Listed(self.keys, self.fields, self.about, self.ends, self.text, index)
        return self._listed

    def only(self, keys: Keys) -> "Names":
        used = np.flatnonzero(np.isin(self.keys, keys))
        ends, at = gather(self.ends, used)
        return Names(self.keys[used], self.fields[used], self.about[used], ends, self.text[at])

    def name(self, n: int, most: int = 256) -> str:
        return self.text[self.ends[n] : self.ends[n + 1]][:most].tobytes().decode(errors="ignore")

    def field_name(self, n: int) -> str:
        return self.name(n, self.about[n, LENGTH])

    def as_dict(self) -> dict[int, str]:
        text, ends = self.text.tobytes(), self.ends.tolist()
        return {key: text[a:b].decode(errors="ignore") for key, a, b in zip(self.keys.tolist(), ends, ends[1:])}

    def fields_of(self, keys: Keys) -> list[str]:
        """The names of these keys' fields, once each."""
        named = np.flatnonzero(np.isin(self.keys, keys))
        firsts = np.sort(named[np.unique(self.fields[named], return_index=True)[1]])
        return [
            *map(str, np.unique(keys[keys >> KIND_SHIFT == INDEX]).tolist()),
            *map(self.field_name, firsts.tolist()),
        ]

    @classmethod
    def join(cls, parts: Sequence["Names"]) -> Self:
        keys, fields, about, text = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("keys", "fields", "about", "text")
        )
        return cls(keys, fields, about, join_offsets([part.ends for part in parts]), text)

    def state(self) -> State:
        return {"keys": self.keys, "fields": self.fields, "about": self.about, "ends": self.ends, "text": self.text}

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        keys, text = stored.array("keys", np.uint64, None), stored.array("text", np.uint8, None)
        fields, about = stored.array("fields", np.uint64, keys.size), stored.array("about", np.uint8, keys.size, 3)
        return cls(keys, fields, about, stored.offsets("ends", keys.size, text.size), text)


@dataclass(slots=True)
class Features:
    """CSR, with `indptr[0]` = 0. A row's keys ascend and do not repeat.

    Values are finite, and a zero that was sent is kept. NaN is a null in a list, kept so that its length is known.
    """

    indptr: Ints
    keys: Keys
    values: Floats
    names: Names
    sparse: Flags | None = None  # the rows in which what is absent is 0, and not missing; None when there are none
    met: tuple[str, ...] = ()  # the columns with a role that turned up, since an ignored one leaves no other trace

    def slice(self, start: int, stop: int) -> "Features":
        entries = slice(self.indptr[start], self.indptr[stop])
        indptr, sparse = self.indptr[start : stop + 1], None if self.sparse is None else self.sparse[start:stop]
        return Features(indptr - indptr[0], self.keys[entries], self.values[entries], self.names, sparse, self.met)

    def take(self, rows: Ints) -> "Features":
        indptr, at = gather(self.indptr, rows)
        keys, sparse = self.keys[at], None if self.sparse is None else self.sparse[rows]
        return Features(indptr, keys, self.values[at], self.names.only(keys), sparse, self.met)

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> Self:
        names = Names.join(list({id(part.names): part.names for part in parts}.values()))
        keys, values = np.concatenate([p.keys for p in parts]), np.concatenate([p.values for p in parts])
        sparse = join_flags([part.sparse for part in parts], [part.indptr.size - 1 for part in parts])
        met = tuple({name: None for part in parts for name in part.met})
        return cls(join_offsets([part.indptr for part in parts]), keys, values, names, sparse, met)

    def state(self) -> State:
        arrays = {"indptr": self.indptr, "keys": self.keys, "values": self.values, "sparse": self.sparse}
        return {**arrays, "names": self.names.state(), "met": self.met or None}

    @classmethod
    def restored(cls, stored: Stored, rows: int) -> Self:
        keys = stored.array("keys", np.uint64, None)
        return cls(
            stored.offsets("indptr", rows, keys.size),
            keys,
            stored.array("values", np.float64, keys.size, missing=True),
            Names.restored(stored.part("names")),
            stored.array("sparse", np.bool_, rows) if "sparse" in stored else None,
            stored.value("met", tuple[str, ...] | None) or (),
        )


@dataclass(slots=True)
class Tokens:
    """Sentences: `indptr` cuts the tokens into rows, `cells` the cells into tokens, `ends` the UTF-8 into cells."""

    indptr: Ints
    cells: Ints
    ends: Ints
    text: Bytes

    def slice(self, start: int, stop: int) -> "Tokens":
        indptr = self.indptr[start : stop + 1]
        cells = self.cells[indptr[0] : indptr[-1] + 1]
        ends = self.ends[cells[0] : cells[-1] + 1]
        return Tokens(indptr - indptr[0], cells - cells[0], ends - ends[0], self.text[ends[0] : ends[-1]])

    def take(self, rows: Ints) -> "Tokens":
        indptr, at = gather(self.indptr, rows)
        cells, at = gather(self.cells, at)
        ends, at = gather(self.ends, at)
        return Tokens(indptr, cells, ends, self.text[at])

    @classmethod
    def join(cls, parts: Sequence["Tokens"]) -> Self:
        indptr, cells, ends = (join_offsets([getattr(p, name) for p in parts]) for name in ("indptr", "cells", "ends"))
        return cls(indptr, cells, ends, np.concatenate([part.text for part in parts]))

    def state(self) -> State:
        return {"indptr": self.indptr, "cells": self.cells, "ends": self.ends, "text": self.text}

    @classmethod
    def restored(cls, stored: Stored, rows: int) -> Self:
        text = stored.array("text", np.uint8, None)
        ends = stored.offsets("ends", None, text.size)
        cells = stored.offsets("cells", None, ends.size - 1)
        return cls(stored.offsets("indptr", rows, cells.size - 1), cells, ends, text)


@dataclass(slots=True)
class Labels:
    """Row i's label is `table[codes[i]]` if that code is not -1, else `numbers[i]` if that is not NaN, else absent.

    The table holds strings, booleans, lists of tags, and whole numbers that are too long for a float. It may hold one
    twice, or one that no row has.
    """

    numbers: Floats
    codes: Indices
    table: list[Any]

    @classmethod
    def of(cls, labels: Sequence[Label | None]) -> Self:
        numbers, codes = np.full(len(labels), np.nan), np.full(len(labels), -1, np.int32)
        table: list[Label] = []
        known: dict[object, int] = {}
        for row, label in enumerate(labels):
            if isinstance(label, str | bool | list) or isinstance(label, int) and abs(label) >= 2**53:
                codes[row] = code = known.setdefault(row + 2 if isinstance(label, list) else label, len(table))
                table[code : code + 1] = [label]
            elif label is not None:
                numbers[row] = label
        return cls(numbers, codes, table)

    def __getitem__(self, row: int) -> Label | None:
        if self.codes[row] >= 0:
            return self.table[self.codes[row]]
        number = float(self.numbers[row])
        return None if number != number else int(number) if number.is_integer() and abs(number) <= 2**53 else number

    def absent(self) -> Flags:
        return (self.codes < 0) & np.isnan(self.numbers)

    def take(self, rows: Ints | slice) -> "Labels":
        return Labels(self.numbers[rows], self.codes[rows], self.table)

    def compact(self) -> "Labels":
        """The same labels, with only the entries of the table that they use."""
        used = np.unique(self.codes[self.codes >= 0])
        codes = np.where(self.codes < 0, -1, np.searchsorted(used, self.codes)).astype(np.int32)
        return Labels(self.numbers, codes, [self.table[code] for code in used])

    @classmethod
    def join(cls, parts: Sequence["Labels"]) -> Self:
        table: list[Label] = []
        codes = []
        for part in parts:
            part = part.compact() if len(part.table) > part.codes.size else part
            codes.append(np.where(part.codes < 0, part.codes, part.codes + len(table)))
            table += part.table
        return cls(np.concatenate([part.numbers for part in parts]), np.concatenate(codes), table)


@dataclass(slots=True)
class Batch:
    x: Any  # Features or Tokens, whichever the learner's `input` names
    y: Labels
    weights: Floats  # finite and not negative
    lines: Ints  # where each row began in its body or file, from 1
    ids: list[str | None] | None = None  # None when no row has one
    bare: Flags | None = None  # the rows that came with an id and no x; None when there are none
    notices: list[Notice] = field(default_factory=list)  # what the reader noticed

    def __len__(self) -> int:
        return self.weights.size

    @property
    def input(self) -> Input:
        return "tokens" if isinstance(self.x, Tokens) else "features"

    @property
    def nbytes(self) -> int:
        """Roughly how much memory its rows take."""
        return 32 * len(self) + 16 * int(self.x.indptr[-1])

    def fault(self, row: int, detail: str) -> BadInput:
        return BadInput(detail, int(self.lines[row]))

    def slice(self, start: int, stop: int) -> "Batch":
        """These rows, sharing memory with the whole."""
        stop = min(stop, len(self))
        if start == 0 and stop == len(self):
            return self
        rows = slice(start, stop)
        ids, bare = self.ids and self.ids[rows], None if self.bare is None else self.bare[rows]
        x, y = self.x.slice(start, stop), self.y.take(rows)
        return Batch(x, y, self.weights[rows], self.lines[rows], ids, bare, self.notices)

    def take(self, rows: Ints) -> "Batch":
        """A copy of these rows, in this order."""
        ids = self.ids and [self.ids[row] for row in rows.tolist()]
        bare = None if self.bare is None else self.bare[rows]
        x, y = self.x.take(rows), self.y.take(rows).compact()
        return Batch(x, y, self.weights[rows], self.lines[rows], ids, bare, self.notices)

    def counted(self) -> "Batch":
        """The rows that weigh more than 0."""
        return self if np.count_nonzero(self.weights) == len(self) else self.take(np.flatnonzero(self.weights))

    def without(self, rows: Sequence[int]) -> "Batch":
        return self.take(np.delete(np.arange(len(self)), rows)) if len(rows) else self

    @classmethod
    def join(cls, parts: Sequence["Batch"]) -> "Batch":
        if len(parts) == 1:
            return parts[0]
        joined = cls(
            type(parts[0].x).join([part.x for part in parts]),
            Labels.join([part.y for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.lines for part in parts]),
            notices=list(dict.fromkeys(notice for part in parts for notice in part.notices)),
        )
        if any(part.ids for part in parts):
            joined.ids = [id_ for part in parts for id_ in part.ids or [None] * len(part)]
        joined.bare = join_flags([part.bare for part in parts], list(map(len, parts)))
        return joined

    def state(self) -> State:
        labels = {"numbers": self.y.numbers, "codes": self.y.codes, "table": self.y.table}
        rest = {"weights": self.weights, "lines": self.lines, "ids": self.ids, "bare": self.bare}
        return {self.input: self.x.state(), "labels": labels, "notices": self.notices, **rest}

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        weights, labels = stored.array("weights", np.float64, None, within=(0, np.inf)), stored.part("labels")
        rows, table = weights.size, labels.value("table", list[str | bool | int | list[str]])
        ids = stored.value("ids", list[str | None] | None)
        stored.require(not ids or len(ids) == rows, "ids")
        return cls(
            Tokens.restored(stored.part("tokens"), rows)
            if "tokens" in stored
            else Features.restored(stored.part("features"), rows),
            Labels(
                labels.array("numbers", np.float64, rows, missing=True),
                labels.array("codes", np.int32, rows, within=(-1, len(table))),
                table,
            ),
            weights,
            stored.array("lines", np.int64, rows),
            ids,
            stored.array("bare", np.bool_, rows) if "bare" in stored else None,
            stored.value("notices", list[Notice]),
        )
