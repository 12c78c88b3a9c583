"""Tells ids from quantities, among whole numbers. A quantity is smooth: its neighbouring values are much alike."""

import numpy as np

from passonce_kernels.arrays import Floats, Ints

SIGNIFICANT = 4.0  # standard errors
SPIKY, LEAST_PAIRS = 8.0, 200


def is_spiky(values: Floats) -> bool:
    """Whether a value is far likelier to come again than the next whole number is, as round amounts are not."""
    distinct, counts = np.unique(values[values % 10 != 0], return_counts=True)
    pairs, neighbours = (counts * (counts - 1)).sum(), (counts[1:] * counts[:-1])[np.diff(distinct / 2) == 0.5].sum()
    return bool(pairs > LEAST_PAIRS + SPIKY * neighbours)


def is_rough(values: Floats, context: Ints, y: Floats) -> bool:
    """Whether, among rows of one context, equal values have much more alike labels than neighbouring ones do.

    The rows come in order of their values.
    """
    order = np.argsort(context.astype(np.uint16), kind="stable")
    values, context, y = values[order], context[order], y[order]
    groups = np.append(0, np.cumsum(context[1:] != context[:-1]))
    y = y - (np.bincount(groups, y) / np.bincount(groups))[groups]
    products, together = y[1:] * y[:-1], groups[1:] == groups[:-1]
    equal, near = (products[together & chosen] for chosen in (values[1:] == values[:-1], values[1:] > values[:-1]))
    if min(equal.size, near.size) < 2:
        return False
    error = (equal.var() / equal.size + near.var() / near.size) ** 0.5
    return bool(equal.mean() - near.mean() > SIGNIFICANT * error and equal.mean() > 2 * abs(near.mean()))
