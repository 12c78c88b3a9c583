"""Labels as numbers: which task they mean, and which class each one is."""

import json
import math
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from passonce import limits
from passonce.data.batch import Faults, Label, Labels
from passonce.data.numerals import number_of
from passonce.errors import shown
from passonce.spec import Task
from passonce_kernels.arrays import Flags, Floats
from passonce_kernels.data.labels import any_missing

FLAGS = (-1, 0, 1)
NO_LIST = "this model takes one label, not a list: for several, start a model with task=multilabel"


def task_of(label: Label | None) -> Task | None:
    """The task that a first label means. None for a whole number, which could be a class or a quantity."""
    if isinstance(label, list):
        return "multilabel"
    if isinstance(label, str) and quantity_of(label) % 1 > 0:
        return "regression"
    if not isinstance(label, int | float) or label in FLAGS:
        return "classification"
    return None if float(label).is_integer() else "regression"


def belies(labels: Sequence[Label | None]) -> Label | None:
    """Of labels that begin as flags do, the first number that is no flag, which shows that they may be quantities."""
    if (
        not labels
        or type(labels[0]) is not int
        or labels[0] not in FLAGS
        or any(type(label) is str for label in labels)
    ):
        return None
    return next((label for label in labels if type(label) is int and label not in FLAGS), None)


def quantity_of(label: Label | None) -> float:
    """What a label from the table means to a regression: a string is read as a cell is. NaN if it is no number."""
    if isinstance(label, str):
        value = float(number.json) if (number := number_of(label.strip(), None, ",")) else math.nan
        return value if math.isfinite(value) else math.nan
    return float(label) if type(label) is int and abs(label) < 1e308 else math.nan


def quantities(y: Labels) -> Floats:
    return np.where(y.codes < 0, y.numbers, np.array([*map(quantity_of, y.table)])[y.codes]) if y.table else y.numbers


def key_of(label: Label | None) -> str:
    """A label as the key of a JSON object."""
    return label if isinstance(label, str) else json.dumps(label)


def faults_at(wrong: Flags, reason: str) -> Faults:
    return dict.fromkeys(np.flatnonzero(wrong).tolist(), reason) if wrong.any() else {}


def label_faults(y: Labels, task: Task) -> Faults:
    """The rows whose label is absent, or of the wrong sort for the task."""
    if task == "regression":
        if not (y.table or any_missing(y.numbers)):
            return {}
        faults = faults_at(np.isnan(quantities(y)), "this model does regression, so its labels must be numbers")
    else:
        faults = faults_at(
            y.numbers % 1 > 0, "a fraction cannot be a class; for numbers, use a model with task=regression"
        )
        if lists := [code for code, label in enumerate(y.table) if isinstance(label, list)]:
            faults |= faults_at(np.isin(y.codes, lists), NO_LIST)
        for code, label in enumerate(y.table):
            if isinstance(label, str) and not 0 < len(label.strip()) <= limits.LABEL_CHARS:
                reason = f"the label {shown(label)} is blank, or longer than {limits.LABEL_CHARS} characters"
                faults |= faults_at(y.codes == code, reason)
    return faults | faults_at(y.absent(), 'there is no label: give "y", or name its field with label=')


class Classes:
    """Classes, numbered in order of first appearance. Each keeps the spelling that it first came in."""

    def __init__(self, exact: bool, labels: Sequence[Any] = ()) -> None:
        self.exact = exact
        self.labels: list[Any] = []
        self.keys: list[str] = []
        self.numbers: dict[str, int] = {}  # by identity
        self.spelled: dict[str, int] = {}  # by repr
        for label in labels:
            self.add(label)

    def __len__(self) -> int:
        return len(self.labels)

    def identity(self, label: Label | None) -> str:
        if self.exact:
            return key_of(label)
        folded = " ".join(unicodedata.normalize("NFKC", key_of(label)).split()).casefold()
        return {"true": "1", "false": "0"}.get(folded, folded)

    def add(self, label: Label | None) -> None:
        self.numbers[self.identity(label)] = self.spelled[repr(label)] = len(self.labels)
        self.labels.append(label)
        self.keys.append(key_of(label))

    def known(self, y: Labels) -> Floats | None:
        """Each row's class number, if every label is a class as first spelled. That is the usual case, and quick."""
        if y.codes.size == 1:
            number = self.spelled.get(repr(y[0]))
            return None if number is None else np.array([number], np.float64)
        firsts, places = y.distinct()
        numbers = [self.spelled.get(repr(y[row])) for row in firsts.tolist()]
        return None if None in numbers else np.array(numbers, np.float64).take(places)

    def encode(self, y: Labels) -> tuple[Floats, list[int]]:
        """Each row's class number, counting on for new classes; and the row where each new class first appears."""
        firsts, places = y.distinct()
        numbers: list[int] = []
        arrivals: list[int] = []
        new: dict[str, int] = {}
        for row in firsts.tolist():
            identity = self.identity(y[row])
            if identity not in self.numbers and identity not in new:
                new[identity] = len(self) + len(new)
                arrivals.append(row)
            numbers.append(new[identity] if identity in new else self.numbers[identity])
        return np.array(numbers, np.float64)[places], arrivals
