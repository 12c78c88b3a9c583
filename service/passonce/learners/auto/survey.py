"""What the first examples say about their columns, labels and weights, by medians, which outliers cannot move."""

from typing import NamedTuple

import numpy as np

from passonce.data.scaling import median
from passonce.data.warmup import Examples
from passonce_kernels.arrays import NUMBER, Flags, Floats, Ints
from passonce_kernels.auto.encoding import CODES, MOST_NUMBERS
from passonce_kernels.auto.scaling import CLIP

VECTOR_COLUMNS = 320  # more numeric columns than this may be one sparse vector, such as a bag of words
DENSE = 1 / 16  # unless this share of their cells is not zero
NEARLY_ALL = 0.98
LARGEST = 1e307


class Numbers(NamedTuple):
    """The columns that get a scale of their own, with those that most rows have first."""

    columns: Ints
    table: Floats  # (rows, columns), NaN where absent
    present: Ints
    centres: Floats
    scales: Floats
    deviations: Ints  # values off the centre
    usual: Flags  # in over half of the rows
    flagged: Flags  # whether absent means missing, and not 0
    coded: Flags

    def standardised(self) -> Floats:
        z = (self.table - self.centres) / np.where(self.scales > 0, self.scales, np.inf)
        return np.nan_to_num(z).clip(-CLIP, CLIP)


def split_numeric(sample: Examples, words: bool) -> tuple[Ints, Ints, float]:
    """The numeric columns that need a scale of their own; those that form a sparse vector; and its usual length."""
    _, columns, values, kinds = sample.rows
    numeric = np.flatnonzero((kinds <= NUMBER) & (np.bincount(columns, minlength=kinds.size) > 0))
    counts = np.bincount(columns[values != 0], minlength=kinds.size)[numeric]
    rare = np.zeros(kinds.size, bool)
    repeats = counts.sum() - np.count_nonzero(counts)
    if words and numeric.size > VECTOR_COLUMNS and repeats < DENSE * sample.y.size * numeric.size:
        rare[numeric] = _in_vector(sample, numeric, counts)
    own = numeric[~rare[numeric]]
    rare[own[np.argsort(-counts[~rare[numeric]], kind="stable")[MOST_NUMBERS:]]] = True
    return numeric[~rare[numeric]], np.flatnonzero(rare), _usual_length(sample, rare)


def survey_numbers(sample: Examples, chosen: Ints) -> Numbers:
    _, columns, values, kinds = sample.rows
    present = np.bincount(columns, minlength=kinds.size)
    chosen = chosen[np.argsort(2 * present[chosen] <= sample.y.size, kind="stable")]
    place = np.full(kinds.size, chosen.size)  # one spare column takes all the others
    place[chosen] = np.arange(chosen.size)
    table = np.full((sample.y.size, chosen.size + 1), np.nan)
    table[sample.row_of_entries(), place[columns]] = values
    table = table[:, :-1]

    usual = 2 * present[chosen] > sample.y.size
    flagged = usual | (kinds[chosen] == NUMBER)
    centres = np.where(flagged, _medians(table), 0.0)
    sizes = _sizes(table - centres)
    scales = _medians(sizes)
    deviations = np.count_nonzero(sizes > 0, axis=0)
    for _ in range(2):  # a clipped root mean square; leaving out zeros gives a mostly-zero column a sane scale
        squares = np.nansum(np.minimum(sizes / np.where(scales > 0, scales, 1.0), CLIP) ** 2, axis=0)
        scales = np.minimum(scales * np.sqrt(squares / np.maximum(deviations, 1)), LARGEST)
    return Numbers(chosen, table, present[chosen], centres, scales, deviations, usual, flagged, _coded(table))


def survey_labels(y: Floats) -> tuple[float, float]:
    """The centre and the scale of a regression's labels."""
    centre = median(y, 0.0)
    sizes = _sizes(y - centre)
    return centre, 1.5 * median(sizes[sizes > 0], min(abs(centre), LARGEST) or 1.0)


def unit_weight(weights: Floats) -> float:
    """The weight that counts as one example: 1, unless nearly all weights lie on one side of it."""
    ordered, tenth = np.sort(weights), weights.size // 10
    return float(min(max(1.0, ordered[tenth]), ordered[-1 - tenth])) if weights.size else 1.0


def _in_vector(sample: Examples, numeric: Ints, counts: Ints) -> Flags:
    """Which numeric columns belong to the sparse vector: all but the oversized and the ever-present.

    Stop words are ever-present too. They are known by being positive, and of about the size of the other words.
    """
    _, columns, values, kinds = sample.rows
    rare = np.zeros(kinds.size, bool)
    rare[numeric] = 2 * counts <= sample.y.size
    length, sizes = _usual_length(sample, rare), np.abs(values[rare[columns] & (values != 0)])

    def mostly(entries: Flags) -> Flags:
        return 2 * np.bincount(columns[entries], minlength=kinds.size)[numeric] > counts

    one_hot = np.mean(sizes == median(sizes)) > NEARLY_ALL if sizes.size else True
    signed = np.bincount(columns[values < 0], minlength=kinds.size)[numeric] > 0
    stop_words = mostly(values > median(sizes) / 10) & ~signed & (not one_hot)
    return ((counts <= NEARLY_ALL * sample.y.size) | stop_words) & ~mostly(np.abs(values) > CLIP * length)


def _sizes(deviations: Floats) -> Floats:
    return np.where(deviations == 0, np.nan, np.minimum(np.abs(deviations), LARGEST))


def _medians(table: Floats) -> Floats:
    """Each column's lower median, leaving out NaN; 0 if that is all."""
    middles = (np.count_nonzero(table == table, axis=0) - 1) // 2
    return np.nan_to_num(np.sort(table, axis=0)[middles, np.arange(table.shape[1])])


def _coded(table: Floats) -> Flags:
    """Which columns look like an hour or a weekday: small whole numbers, with two or more besides 0."""
    values = np.nan_to_num(table)
    whole = ((values >= 0) & (values <= CODES) & (values == np.floor(values))).all(axis=0)
    return whole & ((values > 0) & (values < values.max(axis=0, initial=0))).any(axis=0)


def _usual_length(sample: Examples, chosen: Flags) -> float:
    """The median norm of the rows, over the chosen columns."""
    entries = chosen[sample.rows.columns] & (sample.rows.values != 0)
    sizes = np.abs(sample.rows.values[entries])
    unit = median(sizes)
    squares = np.bincount(sample.row_of_entries()[entries], np.minimum(sizes / unit, 1e100) ** 2).astype(float)
    return min(max(unit * median(squares[squares > 0]) ** 0.5, 1e-307), LARGEST)
