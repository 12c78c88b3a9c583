"""How a file will be read: its columns, their kinds and its labels. Nothing is learned."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Label, Notice
from passonce.data.classes import Classes, belies, task_of
from passonce.data.fields import Fields
from passonce.data.inputs.features import Features
from passonce.data.label_sets import has_lists, items_of
from passonce.data.vocabulary import Vocabulary
from passonce.errors import BadInput, PassonceError
from passonce.metrics.column_warnings import mixed_columns
from passonce.metrics.label_warnings import lists_as_classes
from passonce.model import Model
from passonce.readers.reading import REASONS, Parsed
from passonce.spec import Task
from passonce.training.sources import Files, Progress, quiet
from passonce.training.tasks import FEW_CLASSES
from passonce_kernels.arrays import CATEGORY, NUMBER, WORD
from passonce_kernels.parsing.dates import YEAR

MOST_COUNTED = limits.CLASSES  # distinct values of a field or of the label; also fields whose numbers are counted


class FieldSummary(NamedTuple):
    name: str
    kind: str
    seen: int | None = None
    values: list[str] | None = None  # the first that differ


@dataclass(slots=True)
class Inspection:
    format: str
    schema: Any = None  # of a table
    rows: int = 0
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    numbers: dict[int, dict[float, None]] = field(default_factory=dict)  # by field, the first that differ
    shapes: dict[str, None] = field(default_factory=dict)  # of images, the first that differ
    classes: Classes = field(default_factory=lambda: Classes(exact=False))  # each label in its first spelling
    counts: Counter[int] = field(default_factory=Counter)  # of rows, by class
    span: tuple[float, float] = (np.inf, -np.inf)  # of the labels that are numbers
    unlabelled: int = 0
    listed: bool = False  # whether some row's label is a list of them
    skipped: int = 0
    reasons: list[BadInput] = field(default_factory=list)
    notices: dict[Notice, None] = field(default_factory=dict)

    @property
    def task(self) -> Task | None:
        """As `train` would take it."""
        if self.listed:
            return "multilabel"
        labels = self.classes.labels
        if labels and self.shapes:
            return "classification"
        if not labels or all(type(label) is not str for label in labels) and float in map(type, labels):
            return "regression" if labels else None
        return None if len(labels) > FEW_CLASSES and belies(labels) is not None else task_of(labels[0])

    def labels(self) -> list[tuple[Label, int]]:
        return [(self.classes.labels[number], count) for number, count in self.counts.most_common()]

    def add(self, parsed: Parsed) -> None:
        self.rows, self.skipped = self.rows + len(parsed.batch), self.skipped + parsed.skipped
        self.reasons += parsed.reasons[: REASONS - len(self.reasons)]
        self.notices |= dict.fromkeys(parsed.batch.notices)
        self.schema = self.schema or parsed.schema
        self._add_labels(parsed.batch)
        if parsed.batch.input == "features":
            self._add_features(parsed.batch.x)
        for height, width, channels in parsed.batch.x.shapes.tolist() if parsed.batch.input == "images" else ():
            if channels * height and len(self.shapes) <= MOST_COUNTED:
                self.shapes[f"{width}×{height} {'grey' if channels == 1 else 'colour'}"] = None

    def summaries(self) -> Iterator[FieldSummary]:
        """The fields as a model would list them, in the order of a table's columns, among which are its others."""
        if self.shapes:
            yield FieldSummary("x", "image", self.rows, [*self.shapes])
            return
        fields = Fields(self.vocabulary)
        numbers = {fields.name(number): number for number in range(self.vocabulary.count)}
        waiting = {each["name"]: each for each in fields.describe(coded=True)}
        names = self.schema.features() if self.schema else {}
        for at, role in enumerate(self.schema.roles if self.schema else ()):
            if role == "label":
                yield FieldSummary(self.schema.names[at], role, self.rows - self.unlabelled, self.classes.keys)
            elif at not in names:
                yield FieldSummary(self.schema.names[at] or "(no heading)", "ignored" if role == "ignore" else role)
            elif each := waiting.pop(fields.spelling(names[at]), None) or not names[at] and waiting.pop("0", None):
                yield self._summary(each, numbers.get(each["name"]))._replace(name=self.schema.names[at])
            elif not any(name.startswith(names[at]) for name in waiting):
                yield FieldSummary(self.schema.names[at], "empty", 0)
        if "" in names.values():
            waiting.pop("0", None)  # the numbers among a lone column's texts
        yield from (self._summary(each, numbers.get(name)) for name, each in waiting.items())

    def _summary(self, described: dict[str, Any], number: int | None) -> FieldSummary:
        vocabulary, kind, name = self.vocabulary, described["kind"], described["name"]
        seen, values = described["seen"] if described["absent"] == "missing" else None, None
        if kind in ("number", "code") and number in self.numbers:
            values = [f"{value:.12g}" for value in self.numbers[number]]
        elif kind == "date" and number in self.numbers:
            values = [*{moment(value, self._is_clock(number)): None for value in self.numbers[number]}]
        elif kind in ("category", "text"):
            owned = vocabulary.tables.owners[: vocabulary.width] == number
            columns = np.flatnonzero(owned & (vocabulary.kinds == (CATEGORY if kind == "category" else WORD)))
            values = [
                vocabulary.name(at)[len(name) + bool(name or kind == "category") :]
                for at in columns[: MOST_COUNTED + 1]
            ]
        return FieldSummary(name or "(x itself)", ", ".join([kind, *described.get("also", ())]), seen, values)

    def _is_clock(self, number: int) -> bool:
        return self.vocabulary.name(self.vocabulary.tables.fields["column"][number]).endswith("@hours")

    def _add_features(self, x: Features) -> None:
        _, columns, values, kinds = self.vocabulary.learn(x, limits.FEATURES)
        owners = self.vocabulary.tables.owners[columns]
        entries = np.flatnonzero((kinds[columns] <= NUMBER) & (owners < MOST_COUNTED))
        entries = entries[np.argsort(owners[entries], kind="stable")]
        for part in np.split(entries, np.flatnonzero(np.diff(owners[entries])) + 1) if entries.size else ():
            if len(known := self.numbers.setdefault(int(owners[part[0]]), {})) <= MOST_COUNTED:
                firsts = np.sort(np.unique(values[part], return_index=True)[1])[: MOST_COUNTED + 1]
                known |= dict.fromkeys(values[part[firsts]].tolist())

    def _add_labels(self, batch: Batch) -> None:
        absent, numbers = batch.y.absent(), batch.y.numbers
        self.unlabelled += int(absent.sum())
        self.span = np.fmin.reduce(numbers, initial=self.span[0]), np.fmax.reduce(numbers, initial=self.span[1])
        y = batch.y.take(np.flatnonzero(~absent))
        if batch.input == "tokens":
            y = type(y).of([tag for code in y.codes for tag in y.table[code]])
        elif self.listed or has_lists(y):
            self.listed, y = True, type(y).of([item for row in range(y.codes.size) for item in items_of(y[row])])
        if y.codes.size and len(self.classes) <= MOST_COUNTED:
            classes, arrivals = self.classes.encode(y)
            for row in arrivals:
                self.classes.add(y[row])
            self.counts.update(classes.astype(int).tolist())


def moment(trend: float, is_clock: bool) -> str:
    """From the number that a date or a time becomes."""
    text = str(np.datetime64("2000-01-01", "s") + np.timedelta64(round(trend * (3600 if is_clock else YEAR)), "s"))
    return text[11:] if is_clock else text.removesuffix("T00:00:00")


def inspect(
    path: str, options: Mapping[str, str], progress: Progress = quiet, source: type[Files] = Files
) -> Inspection:
    """Bad rows are counted, and do not stop it."""
    files = source([path], options)
    (format,) = files.format_names()
    (reading,), found = files.readings(Model(learner="crf" if format == "conll" else "auto")), Inspection(format)
    try:
        for parsed, done in files.parts(0, reading.but(skip=True, undecided=False)):
            found.add(parsed)
            progress(path, found.rows, done)
    except PassonceError as error:
        error.add_note(path)
        raise
    found.notices |= files.notices
    mixed = [found.schema.by_position(each) if found.schema else each for each in mixed_columns(found.vocabulary)]
    found.notices |= dict.fromkeys(mixed + Fields(found.vocabulary).notices())
    found.notices |= dict.fromkeys(lists_as_classes(found.classes.labels * (not found.listed)))
    return found
