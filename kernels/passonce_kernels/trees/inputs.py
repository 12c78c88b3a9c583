"""What the trees see of a row: a vector of numbers, with NaN for what is missing.

A number is itself. A frequent category is a rank that was fixed when it was first noticed. An id, and a pair of ids, is
the mean label of its earlier rows and its share of all rows.
"""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import CATEGORY, NUMBER, Floats, Indices, Keys, Rows
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.data.keyed_sums import NOW, Sums, find, touch
from passonce_kernels.random import splitmix64
from passonce_kernels.structured import Records, record

LARGEST = 1e300
SHRINKAGE, MEMORY = 2.0, 2000.0  # rows: that pull an id's mean label to the overall one, and that it is the mean of
ROUNDED = np.uint64(2**64 - 2**51)  # the bits of a float that keep two values in each octave
NONE = np.uint64(0)

COLUMN = record(
    input=np.uint16,  # from 1; 0 if it has none
    sightings=np.uint32,  # since the last survey, while it has none
    rank=np.float32,  # a category's; until then, the sum of its labels
)
STATISTIC = record(
    first=np.int64,  # two ids, which may be the same one
    second=np.int64,
    input=np.int64,  # of the mean, and the share follows it
)


class Layout(NamedTuple):
    columns: Records  # COLUMN
    absent: Floats  # each input, in a row that lacks it
    id_of_field: Indices  # from 1; 0 for a field that is no id
    statistics: Records  # STATISTIC
    ids: Keys  # scratch


@step
def target_of(y: float, classes: int) -> float:
    """Many classes are spread over [0, 1) by the golden ratio, so that an id of one class shows which."""
    return y if classes <= 2 else y * 0.6180339887 % 1.0


@step
def read_row(layout: Layout, rows: Rows, field_of: Indices, keys: Keys, i: int, x: Floats) -> None:
    """Write the row's numbers and ranks into `x`, and its ids into the scratch."""
    for j in range(x.size):
        x[j] = layout.absent[j]
    for n in range(layout.ids.size):
        layout.ids[n] = NONE
    for k in range(np.uint64(rows.indptr[i]), np.uint64(rows.indptr[i + 1])):
        at, value = np.uint32(rows.columns[k]), rows.values[k]
        if rows.kinds[at] > CATEGORY:
            continue
        column, numeric, field = layout.columns[at], rows.kinds[at] <= NUMBER, field_of[at]
        if column.input:
            x[column.input - 1] = min(max(value, -LARGEST), LARGEST) if numeric else column.rank
        if 0 <= field < layout.id_of_field.size and layout.id_of_field[field]:
            layout.ids[layout.id_of_field[field]] = np.float64(value).view(np.uint64) if numeric else keys[at]


@step
def key_of(layout: Layout, n: int) -> np.uint64:
    statistic = layout.statistics[n]
    return splitmix64(splitmix64(layout.ids[statistic.first] + np.uint64(n)) ^ layout.ids[statistic.second])


@step
def put_statistic(x: Floats, at: int, sums: Floats, totals: Floats) -> None:
    """From a count and a mean. Both are rounded, or trees would read a frequent id's slow changes as a clock."""
    rows, usual, grain = totals[0], totals[1], totals[2]
    x[at] = grain * np.rint((usual + (sums[1] - usual) * sums[0] / (sums[0] + SHRINKAGE)) / grain)
    x[at + 1] = np.uint64(np.float64(sums[0] / (rows + 1)).view(np.uint64) & ROUNDED).view(np.float64)


@step
def read_inputs(
    layout: Layout, sums: Sums, rows: Rows, field_of: Indices, keys: Keys, totals: Floats, x: Floats
) -> None:
    """`totals` holds the count and the mean of all labels, and the grain to which a mean is rounded."""
    for i in range(len(x)):
        read_row(layout, rows, field_of, keys, i, x[i])
        for n in range(layout.statistics.size):
            known = sums.values[find(sums, key_of(layout, n)), NOW]
            put_statistic(x[i], layout.statistics[n].input, known, totals)


@step
def learn_inputs(
    layout: Layout,
    sums: Sums,
    rows: Rows,
    field_of: Indices,
    keys: Keys,
    totals: Floats,
    x: Floats,
    labels: Records,
    classes: int,
    epoch: int,
    version: int,
) -> None:
    """As `read_inputs`, with the statistics as of `version`: as stale as they will be when served. Then count."""
    for i in range(len(x)):
        read_row(layout, rows, field_of, keys, i, x[i])
        target = totals[1] if labels[i].wild else min(max(target_of(labels[i].y, classes), -1e30), 1e30)
        for n in range(layout.statistics.size):
            entry = touch(sums, key_of(layout, n), epoch)
            put_statistic(x[i], layout.statistics[n].input, sums.values[entry, version], totals)
            if entry:
                now = sums.values[entry, NOW]
                now[0] += 1
                now[1] += (target - now[1]) / min(now[0], MEMORY)
        totals[0] += 1
        totals[1] += (target - totals[1]) / totals[0]
        for k in range(np.uint64(rows.indptr[i]), np.uint64(rows.indptr[i + 1])):
            column = layout.columns[np.uint32(rows.columns[k])]
            if not column.input:
                column.sightings += 1
                column.rank += target


@kernel
def targets_of(y: Floats, classes: int) -> Floats:
    return np.array([target_of(label, classes) for label in y])
