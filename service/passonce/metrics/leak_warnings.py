"""The first rows of a stream, kept until they have been searched for ids and for columns that give the label away."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from passonce.data.batch import Notice
from passonce.data.vocabulary import Vocabulary
from passonce.data.warmup import Examples
from passonce.errors import shown
from passonce.metrics.column_warnings import NAMED
from passonce.state import State, Stored
from passonce_kernels.arrays import CATEGORY, DATES, NUMBER, NUMBERS, WORD, Flags, Floats, Indices, Ints

LEAST_ROWS, ROWS, ENTRIES = 50, 1000, 2**17  # long rows end the opening sooner
CELLS = 2**18  # the commonest fields are searched, up to this many cells
CLEARER, CLEARER_FOR_QUANTITIES = 25, 200  # a leak leaves neighbours' labels this many times closer than chance does
ID_NAME = re.compile(r"(?i:(^|[^a-z])id)$|[a-z]I[dD]$")


class Opening:
    def __init__(self) -> None:
        self.kept: Examples | None = Examples.none()
        self.found: list[Notice] = []
        self.searched = 0  # the rows that `found` rests on, while more may come

    def add(self, examples: Examples, vocabulary: Vocabulary, regression: bool) -> None:
        if self.kept is None:
            return
        indptr = examples.rows.indptr
        fitting = int(np.searchsorted(indptr, indptr[0] + ENTRIES - self.kept.rows.values.size, "right")) - 1
        taken = min(fitting, ROWS - self.kept.y.size)
        if taken:
            self.kept = self.kept.extended(examples.slice(0, taken))
        if taken < examples.y.size or self.kept.y.size == ROWS:
            self.found, self.kept = self.notices(vocabulary, regression), None

    def notices(self, vocabulary: Vocabulary, regression: bool) -> list[Notice]:
        if self.kept and self.kept.y.size >= max(LEAST_ROWS, self.searched + 1):
            table = ByField.of(self.kept, vocabulary)
            leaks = _leaks(table, self.kept.y, regression)
            self.found, self.searched = [*islice(_ids(table), NAMED), *islice(leaks, NAMED)], self.kept.y.size
        return self.found

    def state(self) -> State:
        return {"kept": self.kept.state()} if self.kept else {"found": self.found}

    def restore(self, stored: Stored, width: int, classes: int | None) -> None:
        if "kept" in stored:
            self.kept = Examples.restored(stored.part("kept"), width, classes)
            stored.require(self.kept.y.size < ROWS and self.kept.rows.values.size <= ENTRIES, "kept")
        else:
            self.kept, self.found = None, stored.value("found", list[Notice])[: 2 * NAMED]


class ByField(NamedTuple):
    """Numbers and categories by field. A field that holds both is in it twice."""

    names: list[str]
    cells: Floats  # (fields, rows): a number, or a scrambled code for a category; NaN where there is none
    numeric: Flags
    worded: Flags  # whether the field also holds free text

    @classmethod
    def of(cls, examples: Examples, vocabulary: Vocabulary) -> "ByField":
        _, columns, values, kinds = examples.rows
        fields, kinds = vocabulary.tables.owners[columns], kinds[columns]
        holds = vocabulary.tables.fields["holds"][fields]
        is_derived = (holds == 1 << DATES) | np.where(kinds <= NUMBER, holds & 1 << NUMBERS == 0, holds == 1 << NUMBERS)
        used = np.flatnonzero((fields >= 0) & (kinds <= CATEGORY) & ~is_derived)
        sorts = np.where(kinds <= NUMBER, fields, ~fields)[used]
        _, firsts, places, counts = np.unique(sorts, return_index=True, return_inverse=True, return_counts=True)
        chosen = np.lexsort((firsts, -counts))[: CELLS // examples.y.size]
        lines = np.full(counts.size, chosen.size)  # a spare line takes the fields left out
        lines[chosen] = np.arange(chosen.size)
        cells = np.full((chosen.size + 1, examples.y.size), np.nan)
        cells[lines[places], examples.row_of_entries()[used]] = np.where(kinds <= NUMBER, values, _scrambled(columns))[
            used
        ]
        entries = used[firsts[chosen]]
        names = [vocabulary.field_name(field) for field in fields[entries].tolist()]
        return cls(names, cells[:-1], kinds[entries] <= NUMBER, np.isin(fields[entries], fields[kinds == WORD]))


def _ids(table: ByField) -> Iterator[Notice]:
    """Categories that never repeat; whole numbers that never do, and that count, fill their range or are named so."""
    rows = table.cells.shape[1]
    for line in np.flatnonzero(~table.worded & (np.isnan(table.cells).mean(axis=1) < 0.1)).tolist():
        name, cells = table.names[line], table.cells[line][~np.isnan(table.cells[line])]
        if (table.numeric[line] and ((cells % 1).any() or np.abs(cells).max() > 2**64)) or len(set(cells)) < cells.size:
            continue
        counts = (np.diff(cells) > 0).all() or np.ptp(cells) < 2 * rows
        if not table.numeric[line] or counts or ID_NAME.search(name):
            found = f"the column {shown(name)} has a different value in each of the first {rows:,} rows"
            yield Notice("id_column", f"{found}: if it is an id, it can teach nothing, so name it in ignore=")


def _leaks(table: ByField, y: Floats, regression: bool) -> Iterator[Notice]:
    """A column gives the label away if sorting by it brings equal labels together, or near ones for a regression."""
    _, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
    if counts.size < 2 or not table.names:
        return
    shuffled = np.argsort(_scrambled(np.arange(y.size)))  # so that ties do not keep the order of the stream
    labels = labels[shuffled][np.argsort(table.cells[:, shuffled], axis=1, kind="stable")]
    if regression:  # by ranks, which outliers do not sway
        ranks = counts.cumsum() - counts / 2
        steps, chance = (np.diff(ranks[labels]) ** 2).sum(axis=1), 2 * y.size * ranks[labels[0]].var()
        leaking = steps * CLEARER_FOR_QUANTITIES <= chance
    else:  # every column needs one change of label for each class after the first
        steps, chance = np.count_nonzero(np.diff(labels), axis=1), y.size - (counts**2).sum() / y.size
        leaking = (steps - counts.size + 2) * CLEARER <= chance - counts.size + 2
    found = [f"the column {shown(table.names[line])} gives" for line in np.flatnonzero(leaking).tolist()]
    if regression and not found and (parts := _parts(table, y, int(steps.argmin()))):
        found = [f"the columns {shown(parts[0])} and {shown(parts[1])} together give"]
    for subject in dict.fromkeys(found):
        remedy = "what is not known when predictions are made belongs in ignore="
        yield Notice("leak", f"{subject} the label away in the first {y.size:,} rows: {remedy}")


@np.errstate(over="ignore", invalid="ignore")
def _parts(table: ByField, y: Floats, closest: int) -> tuple[str, str] | None:
    """Two columns, one of them the closest to the label, whose sum or difference it is."""
    cells = np.nan_to_num(table.cells)
    for rest in (y - cells[closest], cells[closest] - y, y + cells[closest]):
        for line in np.flatnonzero(np.isclose(cells, rest, 1e-9, 0).all(axis=1) & table.numeric).tolist():
            if line != closest:
                return table.names[closest], table.names[line]
    return None


def _scrambled(numbers: Ints | Indices) -> Ints:
    """A one-to-one map of 32-bit numbers that leaves no trace of their order."""
    mixed = numbers.astype(np.uint32) * np.uint32(0x9E3779B1)
    return ((mixed ^ mixed >> 15) * np.uint32(0x85EBCA6B)).astype(np.int64)
