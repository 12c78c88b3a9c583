"""Labels that arrive sorted, and labels that are one class in several spellings."""

from collections import Counter

import numpy as np

from passonce.data.batch import Label, Labels, Notice
from passonce.data.classes import Classes, belies, key_of
from passonce.data.label_sets import split
from passonce.errors import shown
from passonce.metrics.tally import MOST
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats
from passonce_kernels.metrics.monitoring import COUNT, FALLS, find_order

RESPELLINGS = 5  # the first are named


def counts_as_classes(labels: list[Label]) -> list[Notice]:
    """A count whose first value is 0 or 1 is taken for a class."""
    if (label := belies(labels)) is None:
        return []
    found = f"the first label made this model a classifier, so {shown(label)} is learned as one more class"
    return [Notice("task", f"{found}: if the labels are quantities, start a model with task=regression")]


def lists_as_classes(labels: list[Label]) -> list[Notice]:
    """A cell such as `grain,wheat` is taken for one class. It shows if a part is a class, or another has its parts."""
    texts = [label for label in labels if isinstance(label, str)]
    sets = [frozenset(map(str, split(text))) for text in texts]
    known = Counter(sets)
    for text, items in zip(texts, sets):
        if len(items) > 1 and (known[items] > 1 or any(frozenset([item]) in known for item in items)):
            found = f"{shown(text)} is learned as one class"
            return [Notice("task", f"{found}: if it is several labels, start a model with task=multilabel")]
    return []


class Order:
    def __init__(self, most_classes: int) -> None:
        """`most_classes` is 0 for regression."""
        self.gauge, self.classes, self.sorted = np.zeros(FALLS + 1), np.zeros(most_classes), False

    def add(self, y: Floats) -> None:
        self.sorted = self.sorted or find_order(y, self.gauge, self.classes)

    def notices(self) -> list[Notice]:
        if not self.sorted:
            return []
        found = f"the first {self.gauge[COUNT]:,.0f} examples look sorted by label"
        harm = "which makes the metrics too good and can make the model lean towards the last labels"
        return [Notice("order", f"{found}, {harm}: shuffle them, as train --shuffle does")]

    def state(self, classes: int) -> State:
        return {"gauge": self.gauge, "classes": self.classes[:classes], "sorted": self.sorted}

    def restore(self, stored: Stored, classes: int) -> None:
        self.gauge = stored.array("gauge", np.float64, self.gauge.size, within=(-MOST, MOST))
        self.classes[:classes] = stored.array("classes", np.float64, classes, within=(0, MOST))
        self.sorted = stored.value("sorted", bool)
        stored.require(self.gauge[COUNT] >= 0, "gauge")


class Spellings:
    def __init__(self) -> None:
        self.pairs: list[tuple[str, str]] = []  # a spelling, and that of its class

    def add(self, y: Labels, classes: Classes) -> None:
        """Look at labels whose new classes have not been added yet."""
        new: dict[str, Label | None] = {}
        for row in y.distinct()[0].tolist():
            if len(self.pairs) >= RESPELLINGS:
                return
            label = y[row]
            number = classes.numbers.get(identity := classes.identity(label))
            first = new.setdefault(identity, label) if number is None else classes.labels[number]
            if key_of(label) != key_of(first) and (pair := (shown(label), shown(first))) not in self.pairs:
                self.pairs = [*self.pairs, pair]

    def notices(self) -> list[Notice]:
        if not self.pairs:
            return []
        merged = ", ".join(f"{label} as {first}" for label, first in self.pairs)
        remedy = 'to keep them apart, use a model with "exact_labels": true'
        return [Notice("labels", f"labels that differ only in spelling were learned as one class ({merged}): {remedy}")]

    def state(self) -> State:
        return {"pairs": self.pairs}

    def restore(self, stored: Stored) -> None:
        self.pairs = stored.value("pairs", list[tuple[str, str]])[:RESPELLINGS]
