"""How a file will be read: its columns, their kinds and its labels. Nothing is learned."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import BinaryIO

import msgspec
import numpy as np

from passonce import limits, readers
from passonce.data.batch import Batch, Features, Input, Label, Notice
from passonce.data.classes import Classes, task_of
from passonce.errors import BadInput, PassonceError
from passonce.readers import tables
from passonce.readers.reading import TABLES, Parsed, Reading
from passonce.readers.tables.block import Block
from passonce.spec import Spec, Task
from passonce.training.sources import MOST_REASONS, Progress, format_of, opened, quiet
from passonce_kernels.arrays import INDEX, KIND_SHIFT, WORD

MOST_COUNTED = limits.CLASSES  # distinct values of a column or of the label; also fields outside tables
NUMBERED, UNNAMED = "(numbered)", "(x itself)"
KIND_NAMES = ("number", "number", "category", "text")
STAMP = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d\S*)?|\d\d:\d\d(:\d\d\S*)?")
FIELD_END = re.compile("[=:@.]")


@dataclass(slots=True)
class Column:
    name: str
    role: str | None = None
    kinds: Counter[str] = field(default_factory=Counter)  # the rows that hold each
    present: int = 0
    values: dict[str, None] = field(default_factory=dict)  # the first that differ, as they are read

    def see(self, values: Iterator[str]) -> None:
        fresh = (value[: limits.LABEL_CHARS] for value in values if value not in self.values)
        self.values |= dict.fromkeys(islice(fresh, max(0, MOST_COUNTED + 1 - len(self.values))))


@dataclass(slots=True)
class Inspection:
    format: str
    dialect: str = ""
    rows: int = 0
    columns: dict[object, Column] = field(default_factory=dict)
    classes: Classes = field(default_factory=lambda: Classes(exact=False))  # each label in its first spelling
    counts: Counter[int] = field(default_factory=Counter)  # of rows, by class
    span: tuple[float, float] = (np.inf, -np.inf)  # of the labels that are numbers
    unlabelled: int = 0
    skipped: int = 0
    reasons: list[BadInput] = field(default_factory=list)
    notices: dict[Notice, None] = field(default_factory=dict)

    @property
    def task(self) -> Task | None:
        """What the first label means."""
        return task_of(self.classes.labels[0]) if self.classes else None

    def labels(self) -> list[tuple[Label, int]]:
        return [(self.classes.labels[number], count) for number, count in self.counts.most_common()]

    def add(self, parsed: Parsed) -> None:
        self.rows, self.skipped = self.rows + len(parsed.batch), self.skipped + parsed.skipped
        self.reasons += parsed.reasons[: MOST_REASONS - len(self.reasons)]
        self.notices |= dict.fromkeys(parsed.batch.notices)
        self._add_labels(parsed.batch)

    def add_cells(self, block: Block, batch: Batch) -> None:
        """Of the rows that became the batch."""
        self.dialect, kept = block.schema.dialect, np.flatnonzero(np.isin(block.lines, batch.lines)).tolist()
        for at, (name, role) in enumerate(zip(block.schema.names, block.schema.roles)):
            column = self.columns.setdefault(at, Column(name, role))
            cells: Sequence[str] = block.cells.get(at, ())
            values = Counter(cells[row].strip() for row in kept if cells and cells[row] != "null")
            for value, count in values.items():
                column.kinds[role if role in ("category", "text") else _kind_of(value)] += count
            column.present += values.total()
            column.see(iter(values))

    def add_features(self, x: Features) -> None:
        """By outermost field, or by namespace."""
        present = ~np.isnan(x.values)
        rows = np.repeat(np.arange(x.indptr.size - 1), np.diff(x.indptr))[present]
        keys, places = np.unique(x.keys[present], return_inverse=True)
        names, groups = x.names.as_dict(), np.zeros(keys.size, np.int64)
        numbers: dict[tuple[str, str], int] = {}
        for at, key in enumerate(keys.tolist()):
            name = names.get(key, str(key))
            title, kind = _field_of(name, key >> KIND_SHIFT)
            if title in self.columns or len(self.columns) < MOST_COUNTED:
                self.columns.setdefault(title, Column(title)).see(iter([name]))
            groups[at] = numbers.setdefault((title, kind), len(numbers))
        titles = {title: number for (title, _), number in numbers.items()}
        by_kind = _rows_with(groups[places], rows)
        by_title = _rows_with(np.array([titles[title] for title, _ in numbers], np.int64)[groups[places]], rows)
        for (title, kind), number in numbers.items():
            if column := self.columns.get(title):
                column.kinds[kind] += by_kind[number]
                column.present += by_title[number]

    def _add_labels(self, batch: Batch) -> None:
        absent, numbers = batch.y.absent(), batch.y.numbers
        self.unlabelled += int(absent.sum())
        self.span = np.fmin.reduce(numbers, initial=self.span[0]), np.fmax.reduce(numbers, initial=self.span[1])
        y = batch.y.take(np.flatnonzero(~absent))
        if batch.input == "tokens":
            y = type(y).of([tag for code in y.codes for tag in y.table[code]])
        if y.codes.size and len(self.classes) <= MOST_COUNTED:
            classes, arrivals = self.classes.encode(y)
            for row in arrivals:
                self.classes.add(y[row])
            self.counts.update(classes.astype(int).tolist())


def inspect(path: str, options: Mapping[str, str], progress: Progress = quiet) -> Inspection:
    """Bad rows are counted, and do not stop it."""
    format = options.get("format") or format_of(path)
    input: Input = "tokens" if format == "conll" else "features"
    reading = replace(Reading.of(Spec(learner="auto"), input, {**options, "format": format}), skip=True)
    found = Inspection(format)
    try:
        with opened(path) as (file, done):
            for parsed in _read(file, reading, found):
                found.add(parsed)
                progress(path, found.rows, done())
    except PassonceError as error:
        error.add_note(path)
        raise
    return found


def _read(file: BinaryIO, reading: Reading, found: Inspection) -> Iterator[Parsed]:
    if reading.format in TABLES:
        for block in tables.blocks(file, reading):
            yield (parsed := block.parsed(reading))
            found.add_cells(block, parsed.batch)
        return
    for parsed in readers.stream(file, reading):
        yield parsed
        if reading.input == "features":
            found.add_features(parsed.batch.x)


def _kind_of(json: str) -> str:
    if json[0] != '"':
        return {"t": "flag", "f": "flag", "[": "list", "{": "object"}.get(json[0], "number")
    value = msgspec.json.decode(json)
    return "date" if STAMP.fullmatch(value) else "text" if len(value.split(maxsplit=1)) > 1 else "category"


def _field_of(name: str, kind: int) -> tuple[str, str]:
    """A feature's outermost field, and the kind of value that it came from."""
    if kind == INDEX:
        return NUMBERED, "number"
    title = "" if kind == WORD and ":" not in name else FIELD_END.split(name, 1)[0]
    source = "text" if name.endswith("@words") else "date" if name[len(title) :].startswith("@") else KIND_NAMES[kind]
    return title or UNNAMED, source


def _rows_with(groups: np.ndarray, rows: np.ndarray) -> Counter[int]:
    """How many rows each group has a feature in."""
    return Counter((np.unique(groups << 32 | rows) >> 32).tolist())
