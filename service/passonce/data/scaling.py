"""The units that a learner works in: those that were sent, or standard ones fitted to a sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from passonce.data.warmup import Examples
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import NUMBER, Flags, Floats, Indices, Ints, Rows
from passonce_kernels.linear import standardise as compiled
from passonce_kernels.linear.standardise import CENTRE, CLIP, LARGEST, SEEN, SETTLED, SPREAD

HUGE = 1e30  # products of a few such numbers are still finite
HEAVIEST = 1e6  # a standard weight, where the usual one is 1
VECTOR_COLUMNS = 320  # more rare columns than this are one sparse vector, whose proportions mean something


class Units:
    """Leaves every number as it was sent, up to ±1e30."""

    def fit(self, sample: Examples) -> None:
        pass

    def learn(self, examples: Examples) -> Examples:
        """Examples to be learned, in these units."""
        return Examples(self.convert(examples.rows), _bounded(examples.y), _bounded(examples.weights))

    def convert(self, rows: Rows) -> Rows:
        """Rows to be predicted, in these units."""
        return Rows(rows.indptr, rows.columns, _bounded(rows.values), rows.kinds)

    def targets(self, scores: Floats) -> Floats:
        """A regressor's scores, back in the units that were sent."""
        return scores

    def merge(self, parts: Sequence[tuple[Any, Indices]], width: int) -> list[Floats]:
        """Agree with copies that have each met new columns. Returns what to multiply each one's weights by."""
        return [np.ones((columns.size, 1)) for _, columns in parts]

    def state(self, width: int) -> State:
        return {}

    def restore(self, stored: Stored, width: int) -> None:
        pass


class StandardUnits(Units):
    """Centres and scales numbers, targets and weights by medians, which a few wild values do not move."""

    def __init__(self, regression: bool) -> None:
        self.regression = regression
        self.table = np.zeros((0, 3))
        self.shared = 0.0  # the spread of every rare column, if they are one vector
        self.target = np.array([0.0, 1.0, 1.0])
        self.weight = 1.0

    @np.errstate(over="ignore")
    def fit(self, sample: Examples) -> None:
        kinds, count = sample.rows.kinds, sample.y.size
        numeric = kinds[sample.rows.columns] <= NUMBER
        columns, values = sample.rows.columns[numeric], sample.rows.values[numeric].clip(-LARGEST, LARGEST)
        present = np.bincount(columns, minlength=kinds.size)
        rare = (present > 0) & (2 * present <= count)
        self.shared = 0.0
        if np.count_nonzero(rare) > VECTOR_COLUMNS:
            sparse = rare[columns]
            self.shared = _usual_norm(sample.row_of_entries()[numeric][sparse], values[sparse])
            columns, values = columns[~sparse], values[~sparse]
        # An absent feature counts as its centre. That suits a missing measurement, but not a zero or a flag left out.
        centres = group_medians(columns, values, kinds.size)
        varies = np.bincount(columns, values != centres[columns], kinds.size) > 0
        centred: Flags = (present == count) | ((kinds == NUMBER) & varies & ~rare)
        self.table = np.zeros((kinds.size, 3))
        self.table[centred, CENTRE] = centres[centred]
        spreads, seen = group_spreads(columns, values - self.table[columns, CENTRE], kinds.size)
        self.table[:, SPREAD], self.table[:, SEEN] = spreads, np.minimum(seen, SETTLED)
        self.weight = median(sample.weights)
        if self.regression:
            y = sample.y.clip(-LARGEST, LARGEST)
            centre = median(y)
            spread = group_spreads(np.zeros(count, np.int32), y - centre, 1)[0][0]
            self.target = np.array([centre, spread or abs(centre) or 1.0, 1.0])

    def learn(self, examples: Examples) -> Examples:
        y = compiled.standardise_targets(examples.y, self.target) if self.regression else examples.y
        weights = np.minimum(examples.weights, HEAVIEST * self.weight) / self.weight
        return Examples(self._standardise(examples.rows, True), y, weights)

    def convert(self, rows: Rows) -> Rows:
        return self._standardise(rows, False)

    def targets(self, scores: Floats) -> Floats:
        centre, spread, _ = self.target.tolist()
        most = 1e308 / spread
        return centre + spread * np.minimum(np.maximum(scores, -most), most)

    @np.errstate(over="ignore")
    def merge(self, parts: Sequence[tuple[Any, Indices]], width: int) -> list[Floats]:
        tables = [(grown(units.table, columns.size)[: columns.size], columns) for units, columns in parts]
        logs, seen = np.zeros(width), np.zeros(width)
        for table, columns in tables:
            logs[columns] += table[:, SEEN] * np.log(table[:, SPREAD] + (table[:, SPREAD] == 0))
            seen[columns] += table[:, SEEN]
        self.table = grown(self.table, width)[:width]
        moved = (seen > 0) & (self.table[:, SEEN] < SETTLED)
        self.table[moved, SPREAD] = np.exp(logs[moved] / seen[moved])
        self.table[:, SEEN] = np.minimum(seen, SETTLED)
        self.target[2] = max(units.target[2] for units, _ in parts)
        spreads = [(self.table[columns, SPREAD, None], table[:, SPREAD, None]) for table, columns in tables]
        return [np.divide(new, old, out=np.ones_like(old), where=old > 0).clip(max=CLIP) for new, old in spreads]

    def state(self, width: int) -> State:
        columns = grown(self.table, width)[:width]
        return {"columns": columns, "shared": self.shared, "target": self.target, "weight": self.weight}

    def restore(self, stored: Stored, width: int) -> None:
        self.table = stored.array("columns", np.float64, width, 3, within=(-1e303, 1e303))
        self.target = stored.array("target", np.float64, 3, within=(-1e303, 1e303))
        self.shared, self.weight = stored.value("shared", float), stored.value("weight", float)
        stored.require((self.table[:, SPREAD:] >= 0).all() and self.shared >= 0, "columns")
        stored.require((self.target[1:] > 0).all() and self.target[2] <= HUGE and self.weight > 0, "target")

    def _standardise(self, rows: Rows, learning: bool) -> Rows:
        self.table = grown(self.table, rows.kinds.size)
        return Rows(
            rows.indptr, rows.columns, compiled.standardise(rows, self.table, self.shared, learning), rows.kinds
        )


def median(values: Floats, otherwise: float = 1.0) -> float:
    """The lower median, which unlike a mean of two cannot overflow."""
    return float(np.sort(values)[(values.size - 1) // 2]) if values.size else otherwise


def _bounded(values: Floats) -> Floats:
    return values.clip(-HUGE, HUGE) if compiled.any_beyond(values, HUGE) else values


def group_medians(groups: Indices, values: Floats, size: int) -> Floats:
    """Each group's lower median, or 0 if it is empty."""
    counts, medians = np.bincount(groups, minlength=size), np.zeros(size)
    middles = np.cumsum(counts) - counts + (counts - 1) // 2
    medians[counts > 0] = values[np.lexsort((values, groups))[middles[counts > 0]]]
    return medians


def group_spreads(groups: Indices, offsets: Floats, size: int) -> tuple[Floats, Ints]:
    """Each group's clipped root mean square, and count, of non-zero offsets: a mostly-zero column keeps its scale."""
    groups, sizes = groups[offsets != 0], np.abs(offsets[offsets != 0])
    counts, medians = np.bincount(groups, minlength=size), group_medians(groups, sizes, size)
    squares = np.bincount(groups, np.minimum(sizes / medians[groups], CLIP) ** 2, size)
    return medians * np.sqrt(squares / np.maximum(counts, 1)), counts


def _usual_norm(row_of_entries: Ints, values: Floats) -> float:
    unit = median(np.abs(values[values != 0]))
    squares = np.bincount(row_of_entries, np.minimum(np.abs(values) / unit, HUGE) ** 2).astype(float, copy=False)
    return min(unit * median(squares[squares > 0]) ** 0.5, LARGEST)
