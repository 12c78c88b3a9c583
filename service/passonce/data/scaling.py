"""The units that a learner works in: those that were sent, or standard ones fitted to a sample."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from passonce.data.warmup import Examples
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import NUMBER, Flags, Floats, Indices, Ints, Rows
from passonce_kernels.data import scaling as compiled
from passonce_kernels.data.scaling import CENTRE, CLIP, LARGEST, SEEN, SETTLED, SPREAD

HUGE = 1e30  # products of a few such numbers are still finite
HEAVIEST = 1e6  # a standard weight, where the usual one is 1
VECTOR_COLUMNS = 320  # more rare columns than this are one sparse vector, whose proportions mean something


class Scales(NamedTuple):
    """One item a column."""

    centres: Floats
    spreads: Floats  # 0 if the column never left its centre
    counts: Ints  # of its values off the centre


@np.errstate(over="ignore")
def fit_scales(columns: Indices, values: Floats, centred: Flags) -> Scales:
    """Fit a sample's entries by medians, which a few wild values do not move. A column not `centred` keeps its 0.

    A spread is the clipped root mean square of the offsets that are not 0, so a mostly-zero column keeps its scale.
    """
    values, chosen, width = values.clip(-LARGEST, LARGEST), centred[columns], centred.size
    centres = _medians(columns[chosen], values[chosen], width)
    sizes = np.abs(values - centres[columns])
    columns, sizes = columns[sizes > 0], sizes[sizes > 0]
    counts, usual = np.bincount(columns, minlength=width), _medians(columns, sizes, width)
    squares = np.bincount(columns, np.minimum(sizes / usual[columns], CLIP) ** 2, width)
    return Scales(centres, usual * np.sqrt(squares / np.maximum(counts, 1)), counts)


def fit_target(y: Floats) -> tuple[float, float]:
    """The centre and the spread of a regression's labels."""
    (centre,), (spread,), _ = fit_scales(np.zeros(y.size, np.int32), y, np.ones(1, bool))
    return float(centre), float(spread or abs(centre) or 1.0)


@np.errstate(over="ignore")
def usual_norm(sample: Examples, chosen: Flags) -> float:
    """The median norm of the rows, over the chosen columns."""
    entries = chosen[sample.rows.columns] & (sample.rows.values != 0)
    unit = median(sizes := np.abs(sample.rows.values[entries]))
    squares = np.bincount(sample.row_of_entries()[entries], np.minimum(sizes / unit, HUGE) ** 2).astype(float)
    return min(max(unit * median(squares[squares > 0]) ** 0.5, 1 / LARGEST), LARGEST)


def varying(rows: Rows) -> Flags:
    """The columns that hold more than one value."""
    any_one = np.zeros(rows.kinds.size)
    any_one[rows.columns] = rows.values
    return np.bincount(rows.columns, rows.values != any_one[rows.columns], any_one.size) > 0


def median(values: Floats, otherwise: float = 1.0) -> float:
    """The lower median, which unlike a mean of two cannot overflow."""
    return float(np.sort(values)[(values.size - 1) // 2]) if values.size else otherwise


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
    """Centres and scales numbers, targets and weights as `fit_scales` finds them."""

    def __init__(self, regression: bool, zero_when_absent: Callable[[int], Flags]) -> None:
        self.regression, self.zero_when_absent = regression, zero_when_absent
        self.filled = np.zeros(0, np.int32)  # the columns that are 0, and so off their centre, where they are absent
        self.table = np.zeros((0, 3))
        self.shared = 0.0  # the spread of every rare column, if they are one vector
        self.target = np.array([0.0, 1.0, 1.0])
        self.weight = 1.0

    def fit(self, sample: Examples) -> None:
        (_, columns, values, kinds), count = sample.rows, sample.y.size
        present = np.bincount(columns, minlength=kinds.size) * (kinds <= NUMBER)
        rare = (present > 0) & (2 * present <= count)
        is_vector = np.count_nonzero(rare) > VECTOR_COLUMNS
        self.shared = usual_norm(sample, rare) if is_vector else 0.0
        own = ((present > 0) & ~(rare & is_vector))[columns]
        # An absent feature counts as its centre. That suits a missing measurement, but not a zero or a flag left out.
        centred = (present == count) | ((kinds == NUMBER) & varying(sample.rows) & ~rare)
        centres, spreads, seen = fit_scales(columns[own], values[own], centred)
        self.table, self.weight = np.column_stack([centres, spreads, np.minimum(seen, SETTLED)]), median(sample.weights)
        self._find_filled()
        if self.regression:
            self.target = np.array([*fit_target(sample.y), 1.0])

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
        self._find_filled()

    def _find_filled(self) -> None:
        centres = self.table[:, CENTRE]
        self.filled = np.flatnonzero(self.zero_when_absent(centres.size) & (centres != 0)).astype(np.int32)

    def _standardise(self, rows: Rows, learning: bool) -> Rows:
        self.table = grown(self.table, rows.kinds.size)
        if self.filled.size:
            rows = Rows(*compiled.with_zeros(rows, self.filled), rows.kinds)
        return Rows(
            rows.indptr, rows.columns, compiled.standardise(rows, self.table, self.shared, learning), rows.kinds
        )


def _bounded(values: Floats) -> Floats:
    return values.clip(-HUGE, HUGE) if compiled.any_beyond(values, HUGE) else values


def _medians(columns: Indices, values: Floats, width: int) -> Floats:
    """Each column's lower median, or 0 if it is empty."""
    counts, medians = np.bincount(columns, minlength=width), np.zeros(width)
    middles = np.cumsum(counts) - counts + (counts - 1) // 2
    medians[counts > 0] = values[np.lexsort((values, columns))[middles[counts > 0]]]
    return medians
