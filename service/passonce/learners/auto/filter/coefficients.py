"""The filter's weights, which go by slot, in the terms of the columns that users sent."""

from collections.abc import Iterator

import numpy as np

from passonce.learners.auto.filter.encoder import Encoder
from passonce.learners.auto.filter.words import Words
from passonce.learners.base.protocol import Weight
from passonce.state import grown
from passonce_kernels.arrays import KINDS, Floats
from passonce_kernels.auto.filter.design import BIAS, DIRECTIONS, EVIDENCE, UNKNOWN
from passonce_kernels.auto.filter.encoding import CODES, PLAIN, SCALED, SPARSE, TEXT


def by_column(encoder: Encoder, words: Words, weights: Floats, width: int) -> tuple[Floats, list[Weight], Floats]:
    """Each column's weight in standard units; those of codes and of missing values; and the bias.

    A number that never varies counts by its presence.
    """
    values, flags = encoder.slots_of(width)
    columns, numbers, others = encoder.layout.columns[:width], encoder.layout.numbers, []
    bias = weights[BIAS].copy()
    _fold_words(encoder, words, weights)
    for column in np.flatnonzero(columns["role"] == SCALED).tolist():
        number = numbers[columns["index"][column]]
        if number["codes"]:
            others += [Weight(column, f"={n + 1}", weights[number["codes"] + n].copy()) for n in range(CODES)]
        if number["scale"] > 0:
            others.append(
                Weight(
                    column, " is given" if number["flags_presence"] else " is missing", weights[number["flag"]].copy()
                )
            )
    numbers = numbers[: encoder.tally["numbers"]]
    weights[numbers["flag"][~numbers["flags_presence"]]] *= -1
    weights[numbers["flag"][numbers["scale"] > 0]] = weights[UNKNOWN] = 0
    return weights[values] + weights[flags], others, bias


def standard_units(encoder: Encoder, width: int) -> tuple[Floats, Floats]:
    """As for an `Estimator`."""
    columns = grown(encoder.layout.columns, width)[:width]
    is_scaled, is_sparse = columns["role"] == SCALED, columns["role"] == SPARSE
    numbers = encoder.layout.numbers[np.where(is_scaled, columns["index"], 0)]
    spreads = np.where(is_scaled, numbers["scale"], is_sparse * encoder.tally["sparse_scale"])
    return np.where(is_scaled, numbers["centre"], np.nan), spreads


def importances(encoder: Encoder, weights: Floats, variances: Floats) -> Iterator[tuple[int, float]]:
    """Each column's share of the margin's variance, as if the features were independent."""
    columns, numbers = encoder.layout.columns, encoder.layout.numbers
    shares = (weights.clip(-1e100, 1e100) ** 2).mean(axis=1) * variances
    for column in np.flatnonzero(columns["role"] == SCALED).tolist():
        slot, flag, codes = numbers[["slot", "flag", "codes"]][columns["index"][column]].tolist()
        yield column, shares[slot] + shares[flag] + shares[codes : codes + CODES * (codes > 0)].sum()
    words = columns["index"][columns["role"] >= TEXT]
    shares[words] *= 1 + shares[EVIDENCE:DIRECTIONS].sum() / (shares[words].sum() + 1e-300)
    others = np.flatnonzero(columns["role"] >= PLAIN)
    yield from zip(others.tolist(), shares[columns["index"][others]].tolist())


def _fold_words(encoder: Encoder, words: Words, weights: Floats) -> None:
    """A word acts through its own weight, which naive Bayes scales, and through its part in the evidence."""
    columns = encoder.layout.columns[KINDS:]
    slots, evidence = columns["index"][columns["role"] >= TEXT], weights[EVIDENCE:][: words.lexicon.evidence]
    weights[slots] *= words.boosts(encoder.slots)[slots, None]
    weights[slots] += np.einsum("je,ec->jc", words.votes(encoder.slots)[slots], evidence)
