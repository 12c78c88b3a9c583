"""Tells, as files are read, whether they may be sorted by their label. Ordinary ones rule that out in a few rows."""

import numpy as np

from passonce import limits
from passonce.data.batch import Batch
from passonce.data.classes import Classes, label_faults, quantities
from passonce.data.inputs.features import Features
from passonce.data.label_sets import has_lists
from passonce.model import Model
from passonce_kernels.arrays import DATES, HOLDS, KIND_SHIFT, NUMBER, Floats

TURNS = 8  # a sorted file may step the wrong way this often: it is several exports joined, or has a few rows added
CLEARER = 4  # sorted labels are this many times more orderly than shuffled ones
FEWEST = 10  # rows; fewer may well be sorted by chance
ONE_WAY = 0.9  # of a date's steps, in a series


class Trend:
    """Counts the steps up and down of a sequence that comes in parts."""

    def __init__(self) -> None:
        self.last: Floats = np.zeros(0)
        self.count = self.rises = self.falls = 0

    def add(self, values: Floats) -> None:
        self.count += values.size
        values = np.append(self.last, values)
        self.rises += int(np.count_nonzero(values[1:] > values[:-1]))
        self.falls += int(np.count_nonzero(values[1:] < values[:-1]))
        self.last = values[-1:]

    @property
    def steps(self) -> int:
        return self.rises + self.falls

    @property
    def turns(self) -> int:
        return min(self.rises, self.falls)


class LabelOrder:
    """Classes are numbered as they first appear, so sorted labels only rise, like a sorted quantity.

    Labels are followed both ways until the task is sure: amounts that are sorted may begin with a long run of 0.
    """

    def __init__(self, model: Model, files: int) -> None:
        self.model, self.classes, self.counts = model, Classes(model.spec.exact_labels), np.zeros(limits.CLASSES)
        self.as_classes, self.as_quantities, self.most_turns = Trend(), Trend(), TURNS * files
        self.dates: dict[int, Trend] = {}  # by key
        self.possible, self.regression = model.learner.supervised, False

    @property
    def labels(self) -> Trend:
        return self.as_quantities if self.regression else self.as_classes

    def add(self, batch: Batch) -> bool:
        """Whether the labels may still prove sorted."""
        self.possible &= batch.input in ("features", "images")
        self.possible &= not has_lists(batch.y)
        if not self.possible:
            return False
        batch, task = batch.counted(), self.model.task
        numbers = quantities(batch.y)
        self.regression |= task == "regression" if task else bool((numbers % 1 > 0).any())
        self.as_quantities.add(numbers[~np.isnan(numbers)])
        if not self.regression:
            self._add_classes(batch.without(list(label_faults(batch.y, "classification"))))
        self.possible &= self.labels.turns <= self.most_turns
        if self.possible and batch.input == "features":
            self._add_dates(batch.x)
        return self.possible

    def is_sorted(self) -> bool:
        """The verdict, once all has been read. A quantity that a date moves with is a series, whose order is true."""
        if not self.possible or self.labels.count < FEWEST:
            return False
        if self.regression:
            is_series = any(0 < ONE_WAY * date.steps <= date.steps - date.turns for date in self.dates.values())
            return not is_series and self.labels.steps > CLEARER * self.labels.turns
        rows, needed = self.counts.sum(), len(self.classes) - 1  # any order changes class that often
        shuffled = rows - (self.counts**2).sum() / rows
        return bool(CLEARER * (self.labels.steps - needed + 1) < shuffled - needed)

    def _add_classes(self, batch: Batch) -> None:
        numbers, arrivals = self.classes.encode(batch.y)
        self.possible = len(self.classes) + len(arrivals) <= limits.CLASSES
        if self.possible:
            for row in arrivals:
                self.classes.add(batch.y[row])
            self.counts += np.bincount(numbers.astype(np.int64), minlength=limits.CLASSES)
            self.as_classes.add(numbers)

    def _add_dates(self, x: Features) -> None:
        trends = x.names.keys[(x.names.about[:, HOLDS] == DATES) & (x.names.keys >> KIND_SHIFT == NUMBER)]
        for key in np.unique(trends).tolist():
            self.dates.setdefault(key, Trend()).add(x.values[x.keys == key])
