"""Examples in arrays: what every reader makes and every learner takes. One example is a batch of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from passonce.errors import BadInput
from passonce.state import State, Stored
from passonce_kernels.arrays import INDEX, KIND_SHIFT, LENGTH, Bytes, Flags, Floats, Indices, Ints, Keys, Listed

Input = Literal["features", "tokens", "decisions"]
Label = str | bool | int | float | list[Any]
Faults = dict[int, str]  # what is wrong, by row
ALL_OFFERED, ONLY_CHOSEN, FIRST_ACTIONS = range(3)  # which of a decision's candidates are at hand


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
class Decisions:
    """Decision d is the rows from `ends[d]` to `ends[d + 1]`: its context, and then each of its candidates."""

    rows: Features
    ends: Ints
    choices: Ints  # among its candidates, or -1
    probabilities: Floats  # with which each was chosen, or 1
    scopes: Ints  # what its candidates are: ALL_OFFERED, ONLY_CHOSEN or FIRST_ACTIONS

    @property
    def indptr(self) -> Ints:
        """Offsets that tell each decision's size: its features and its rows."""
        return self.rows.indptr[self.ends] + self.ends

    @property
    def counts(self) -> Ints:
        """Of candidates."""
        return self.ends[1:] - self.ends[:-1] - 1

    @property
    def chosen(self) -> Ints:
        """The rows."""
        return self.ends[:-1] + 1 + self.choices

    @property
    def met(self) -> tuple[str, ...]:
        return self.rows.met

    def slice(self, start: int, stop: int) -> "Decisions":
        ends, own = self.ends[start : stop + 1], slice(start, stop)
        rows = self.rows.slice(ends[0], ends[-1])
        return Decisions(rows, ends - ends[0], self.choices[own], self.probabilities[own], self.scopes[own])

    def take(self, rows: Ints) -> "Decisions":
        ends, at = gather(self.ends, rows)
        return Decisions(self.rows.take(at), ends, self.choices[rows], self.probabilities[rows], self.scopes[rows])

    def only_chosen(self) -> "Decisions":
        rows, count = self.rows.take(np.column_stack([self.ends[:-1], self.chosen]).ravel()), self.choices.size
        scopes = np.where(self.counts > 1, ONLY_CHOSEN, self.scopes)
        return Decisions(rows, 2 * np.arange(count + 1), np.zeros(count, np.int64), self.probabilities, scopes)

    @classmethod
    def join(cls, parts: Sequence["Decisions"]) -> Self:
        rest = (np.concatenate([getattr(p, name) for p in parts]) for name in ("choices", "probabilities", "scopes"))
        return cls(Features.join([part.rows for part in parts]), join_offsets([part.ends for part in parts]), *rest)

    def state(self) -> State:
        made = {"choices": self.choices, "probabilities": self.probabilities, "scopes": self.scopes}
        return {"rows": self.rows.state(), "count": int(self.ends[-1]), "ends": self.ends, **made}

    @classmethod
    def restored(cls, stored: Stored, rows: int) -> Self:
        found = cls(
            Features.restored(stored.part("rows"), count := stored.count("count")),
            stored.offsets("ends", rows, count),
            stored.array("choices", np.int64, rows, within=(-1, count)),
            stored.array("probabilities", np.float64, rows, within=(5e-324, 2)),
            stored.array("scopes", np.int64, rows, within=(0, 3)),
        )
        stored.require((found.choices < found.counts).all(), "choices")
        return found


INPUTS: dict[Input, Any] = {"features": Features, "tokens": Tokens, "decisions": Decisions}


@dataclass(slots=True)
class Labels:
    """Row i's label is `table[codes[i]]` if that code is not -1, else `numbers[i]` if that is not NaN, else absent.

    The table holds strings, booleans, lists of tags or labels, and whole numbers that are too long for a float. It may
    hold one twice, or one that no row has.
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
    x: Any  # Features, Tokens or Decisions, whichever the learner's `input` names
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
        return "features" if isinstance(self.x, Features) else "tokens" if isinstance(self.x, Tokens) else "decisions"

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
        rows, table = weights.size, labels.value("table", list[str | bool | int | list[str | bool | int | float]])
        ids = stored.value("ids", list[str | None] | None)
        stored.require(not ids or len(ids) == rows, "ids")
        input: Input = next((input for input in INPUTS if input in stored), "features")
        return cls(
            INPUTS[input].restored(stored.part(input), rows),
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
