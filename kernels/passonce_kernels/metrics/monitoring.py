"""Watches a stream row by row, so that what is seen does not depend on where batches were cut."""

import numpy as np

from passonce_kernels.arrays import CATEGORY, INDEX, NUMBER, WORD, Bytes, Floats, Ints, Keys
from passonce_kernels.compiler.jit import kernel
from passonce_kernels.metrics.scores import LARGEST, clipped

# An order gauge. STEPS sums ½‖y - previous y‖² and SPREAD sums ‖y - mean y‖², so in a shuffled stream they are about
# equal (von Neumann's ratio). A class is a one-hot vector; CENTRE is then Σ count², and otherwise the mean.
COUNT, PREVIOUS, STEPS, SPREAD, CENTRE, RISES, FALLS = range(7)
EQUALS, COLON, ZERO = b"=:0"


@kernel
def find_order(y: Floats, gauge: Floats, classes: Floats) -> bool:
    """Whether labels look sorted, stopping at the row where they first do. `classes` counts each, or is empty."""
    for i in range(y.size):
        label = clipped(y[i], LARGEST)
        change = label - gauge[PREVIOUS] if gauge[COUNT] else 0.0
        gauge[COUNT] += 1.0
        gauge[PREVIOUS] = label
        if classes.size:
            gauge[STEPS] += change != 0
            gauge[CENTRE] += 2.0 * classes[int(label)] + 1.0
            classes[int(label)] += 1.0
            gauge[SPREAD] = gauge[COUNT] - gauge[CENTRE] / gauge[COUNT]
            if 10.0 * (gauge[STEPS] + 2.0) < gauge[SPREAD]:
                return True
        else:
            before = label - gauge[CENTRE]
            gauge[STEPS] += change * change / 2.0
            gauge[CENTRE] += before / gauge[COUNT]
            gauge[SPREAD] += before * (label - gauge[CENTRE])
            gauge[RISES] += change > 0
            gauge[FALLS] += change < 0
            one_way = 50.0 * min(gauge[RISES], gauge[FALLS]) < gauge[RISES] + gauge[FALLS]  # unlike a time series
            if gauge[COUNT] >= 100 and one_way and 20.0 * gauge[STEPS] < gauge[SPREAD]:
                return True
    return False


@kernel
def fields_of(keys: Keys, kinds: Bytes, name_ends: Ints, names: Bytes) -> Ints:
    """For each column, a number that stands for its field: `age`, `age=old` and `age:old` share one. -1 if it has none.

    A field named by digits has their value, since an INDEX keeps no name.
    """
    fields = np.full(keys.size, -1, np.int64)
    for column in range(keys.size):
        kind, start, end = kinds[column], name_ends[column], name_ends[column + 1]
        mark = EQUALS if kind == CATEGORY else COLON if kind == WORD else -1
        at, hashed, number, digits = start, 0, 0, True
        while at < end and names[at] != mark:
            hashed, number = (hashed ^ names[at]) * 0x100000001B3, 10 * number + names[at] - ZERO
            at, digits = at + 1, digits & (ZERO <= names[at] <= ZERO + 9)
        if kind == INDEX:
            fields[column] = keys[column]
        elif at > start and (at < end or kind == NUMBER):
            fields[column] = (number if digits else hashed | 1 << 62) & 2**63 - 1
    return fields
