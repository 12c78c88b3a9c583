"""What the first examples say about their columns, labels and weights, by medians, which outliers cannot move."""

from typing import NamedTuple

import numpy as np

from passonce.data.scaling import LARGEST, VECTOR_COLUMNS, fit_scales, median, usual_norm
from passonce.data.warmup import Examples
from passonce_kernels.arrays import NUMBER, Flags, Floats, Ints
from passonce_kernels.auto.filter.encoding import CODES, MOST_NUMBERS
from passonce_kernels.auto.filter.scaling import CLIP

DENSE = 1 / 16  # many numeric columns are no sparse vector if this share of their cells is not zero
NEARLY_ALL = 0.98
LONGEST_RUN = 16  # rows that a code may stay the same for, on average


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
    return numeric[~rare[numeric]], np.flatnonzero(rare), usual_norm(sample, rare)


def is_sparse(sample: Examples) -> bool:
    """Whether its numbers are mostly a sparse vector."""
    return split_numeric(sample, True)[1].size > VECTOR_COLUMNS // 2


def survey_numbers(sample: Examples, chosen: Ints, zero_when_absent: Flags) -> Numbers:
    _, columns, values, kinds = sample.rows
    present = np.bincount(columns, minlength=kinds.size)
    chosen = chosen[np.argsort(2 * present[chosen] <= sample.y.size, kind="stable")]
    place = np.full(kinds.size, chosen.size)  # one spare column takes all the others
    place[chosen] = np.arange(chosen.size)
    table = np.full((sample.y.size, chosen.size + 1), np.nan)
    table[sample.row_of_entries(), place[columns]] = values
    table = table[:, :-1]

    usual, zeros = 2 * present[chosen] > sample.y.size, zero_when_absent[chosen]
    table[:, zeros & usual] = np.nan_to_num(table[:, zeros & usual])
    centred, (_, places) = usual | ((kinds[chosen] == NUMBER) & ~zeros), np.nonzero(table == table)
    centres, scales, deviations = fit_scales(places.astype(np.int32), table[table == table], centred)
    scales = np.minimum(scales, LARGEST)
    return Numbers(chosen, table, present[chosen], centres, scales, deviations, usual, centred & ~zeros, _coded(table))


def _in_vector(sample: Examples, numeric: Ints, counts: Ints) -> Flags:
    """Which numeric columns belong to the sparse vector: all but the oversized and the ever-present.

    Stop words are ever-present too. They are known by being positive, and of about the size of the other words.
    """
    _, columns, values, kinds = sample.rows
    rare = np.zeros(kinds.size, bool)
    rare[numeric] = 2 * counts <= sample.y.size
    length, sizes = usual_norm(sample, rare), np.abs(values[rare[columns] & (values != 0)])

    def mostly(entries: Flags) -> Flags:
        return 2 * np.bincount(columns[entries], minlength=kinds.size)[numeric] > counts

    one_hot = np.mean(sizes == median(sizes)) > NEARLY_ALL if sizes.size else True
    signed = np.bincount(columns[values < 0], minlength=kinds.size)[numeric] > 0
    stop_words = mostly(values > median(sizes) / 10) & ~signed & (not one_hot)
    return ((counts <= NEARLY_ALL * sample.y.size) | stop_words) & ~mostly(np.abs(values) > CLIP * length)


def _coded(table: Floats) -> Flags:
    """Which columns hold small whole numbers, with two or more besides 0, and are no calendar of the stream.

    Today's effect would help with the next row, and so win the race, but would mislead a month later.
    """
    values = np.nan_to_num(table)
    whole = ((values >= 0) & (values <= CODES) & (values == np.floor(values))).all(axis=0)
    changing = (values[1:] != values[:-1]).sum(axis=0) * LONGEST_RUN > np.count_nonzero(values, axis=0)
    return whole & changing & ((values > 0) & (values < values.max(axis=0, initial=0))).any(axis=0)
