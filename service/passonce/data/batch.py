"""Examples in arrays: what every reader makes and every learner takes. One example is a batch of one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from passonce.data.inputs.decisions import Decisions
from passonce.data.inputs.features import Features
from passonce.data.inputs.images import Images
from passonce.data.inputs.offsets import join_flags
from passonce.data.inputs.tokens import Tokens
from passonce.errors import BadInput
from passonce.state import State, Stored
from passonce_kernels.arrays import Flags, Floats, Indices, Ints
from passonce_kernels.data.labels import any_zero, find_distinct

Input = Literal["features", "tokens", "decisions", "images"]
Label = str | bool | int | float | list[Any]
Faults = dict[int, str]  # what is wrong, by row
INPUTS: dict[Input, Any] = {"features": Features, "tokens": Tokens, "decisions": Decisions, "images": Images}
INPUT_OF = {kind: input for input, kind in INPUTS.items()}


class Notice(NamedTuple):
    """Something that a user should know and that stops nothing."""

    kind: str
    detail: str


@dataclass(slots=True)
class Labels:
    """Row i's label is `table[codes[i]]` if that code is not -1, else `numbers[i]` if that is not NaN, else absent.

    The table holds strings, booleans, lists of tags or labels, and whole numbers that are too long for a float. It may
    hold one twice, or one that no row has.
    """

    numbers: Floats
    codes: Indices
    table: list[Any]
    _distinct: tuple[Ints, Ints] | None = field(default=None, repr=False, compare=False)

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

    def distinct(self) -> tuple[Ints, Ints]:
        """The row where each distinct label first appears, in order; and each row's place in that list."""
        if self._distinct is None:
            firsts, places = np.empty(rows := self.codes.size, np.int64), np.empty(rows, np.int64)
            table = np.zeros(2 << rows.bit_length(), np.int64)
            count = find_distinct(self.codes, self.numbers.view(np.int64), table, firsts, places)
            self._distinct = firsts[:count], places
        return self._distinct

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
    x: Any  # of the type in INPUTS that the learner's `input` names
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
        return INPUT_OF[type(self.x)]

    @property
    def nbytes(self) -> int:
        """Roughly how much memory its rows take."""
        return 32 * len(self) + (1 if isinstance(self.x, Images) else 16) * int(self.x.indptr[-1])

    def fault(self, row: int, detail: str) -> BadInput:
        return BadInput(detail, int(self.lines[row]))

    def first_fault(self, faults: Faults) -> BadInput:
        return self.fault(row := min(faults), faults[row])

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
        return self.take(np.flatnonzero(self.weights)) if any_zero(self.weights) else self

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
