"""The pairs of feature j and output c, and a diagonal Kalman filter on their weights.

A row's values z are scaled by rarity, to unit length. N_jc sums z_j over the rows of c, and q_j is j's share of all N.

    p_jc = (N_jc + mu q_j) / (N_c + mu)         and p'_jc is that share among all other rows
    e_c  = sum_j z_j ln(p_jc / q_j)             the evidence of naive Bayes
    s_c  = sum_j w_jc z_j b_jc                  where b_jc^2 = FLOOR + |ln(p_jc / p'_jc)|

A feature with no pair has N = w = 0, so a row costs only its features' pairs.
"""

import math
from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import KINDS, Floats, Ints, Rows
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.structured import Record, Records, record

PRIOR = 20.0  # the variance of a new weight
SMOOTHING = 30.0  # mu
FLOOR, LEAST_MASS, LEAST_RARITY = 0.1, 0.1, 0.05
RIVAL = 0.1  # the probability from which a wrong output gets pairs too
SLIGHT = 1e-4  # a smaller gain moves no weight

PAIR = record(output=np.int32, mass=np.float32, weight=np.float32, variance=np.float32)
COLUMN = record(start=np.int64, size=np.int32, room=np.int32, rows=np.float64, mass=np.float64)
TOTALS = record(rows=np.float64, mass=np.float64, pairs=np.int64, most=np.int64, used=np.int64, wanted=np.int64)
OUTPUT = record(
    mass=np.float64,
    # Of the present row:
    margin=np.float64,
    variance=np.float64,
    evidence=np.float64,
    odds=np.float64,  # the others' mass over its own
    step=np.float64,  # the gains (a, b) of `links`
    narrowing=np.float64,
    count=np.float64,  # the row's weight, if it has this output
    paired=np.int64,  # the last entry that it has a pair with
)


class Table(NamedTuple):
    totals: Records  # one TOTALS
    columns: Records  # a column's pairs lie side by side, and move to the end when they outgrow their room
    pairs: Records
    outputs: Records
    joining: Ints  # scratch, with one to spare: the outputs that the present row gives pairs to
    z: Floats  # scratch, as long as a row


@step
def boost(table: Table, column: Record, pair: Record) -> float:
    smoothed = SMOOTHING * (column.mass + LEAST_MASS) / (table.totals[0].mass + 1)
    ratio = (pair.mass + smoothed) / (max(column.mass - pair.mass, 0.0) + smoothed) * table.outputs[pair.output].odds
    return math.sqrt(FLOOR + abs(math.log(np.float32(ratio) + np.float32(1e-30))))


@step
def scale_row(table: Table, rows: Rows, i: int) -> float:
    """Fill z, and return the sum of its positive part. A large number counts by its logarithm."""
    first, count, squares, total = rows.indptr[i], rows.indptr[i + 1] - rows.indptr[i], 1e-200, 0.0
    for k in range(count):
        x, j = rows.values[first + k], rows.columns[first + k]
        x = math.copysign(1 + math.log(abs(x)), x) if abs(x) > 1 else x
        rarity = max(math.log((table.totals[0].rows + 2) / (table.columns[j].rows + 1)), LEAST_RARITY)
        table.z[k] = x * rarity * (j >= KINDS)
        squares += table.z[k] ** 2
    for k in range(count):
        table.z[k] /= math.sqrt(squares)
        total += max(table.z[k], 0.0)
    return total


@routine
def score_row(table: Table, rows: Rows, i: int) -> None:
    """Give each output its margin s, that margin's variance, and its evidence e. Nothing that is state changes."""
    mass, length, first = table.totals[0].mass, scale_row(table, rows, i), rows.indptr[i]
    for output in table.outputs:
        output.margin, output.variance, output.count, output.paired = 0.0, PRIOR / 2, 0.0, -1
        output.evidence = -length * math.log(1 + output.mass / SMOOTHING)
        output.odds = (max(mass - output.mass, 0.0) + SMOOTHING) / (output.mass + SMOOTHING)
    for k in range(rows.indptr[i + 1] - first):
        z, column = table.z[k], table.columns[rows.columns[first + k]]
        per_mass = (mass + 1) / (SMOOTHING * (column.mass + LEAST_MASS))
        for pair in table.pairs[column.start : column.start + column.size * (z != 0)]:
            output, scaled = table.outputs[pair.output], z * boost(table, column, pair)
            output.margin += pair.weight * scaled
            output.variance += pair.variance * scaled * scaled - PRIOR / 2 * z * z
            output.evidence += max(z, 0.0) * math.log(np.float32(1 + pair.mass * per_mass))
    for output in table.outputs:
        output.variance = max(output.variance, 1e-9)


@step
def has_room(table: Table, rows: Rows, i: int, joining: int) -> bool:
    """Whether the row's new pairs are sure to fit. If not, `wanted` says how much room they may take."""
    totals = table.totals[0]
    totals.wanted = 0
    for j in rows.columns[rows.indptr[i] : rows.indptr[i + 1]]:
        size = min(table.columns[j].size + joining, table.outputs.size)
        totals.wanted += 4 * size * (size > table.columns[j].room)
    totals.wanted = min(totals.wanted, 4 * (totals.most + table.outputs.size))
    return totals.pairs < totals.most and totals.used + totals.wanted <= table.pairs.size


@step
def add_pair(table: Table, column: Record, output: int) -> None:
    totals = table.totals[0]
    if column.size == column.room:
        for n in range(column.size):
            table.pairs[totals.used + n] = table.pairs[column.start + n]
        column.start, column.room = totals.used, 2 * column.size + 1
        totals.used += column.room
    pair = table.pairs[column.start + column.size]
    pair.output, pair.mass, pair.weight, pair.variance = output, 0.0, 0.0, PRIOR
    column.size += 1
    totals.pairs += 1


@routine
def learn_row(table: Table, rows: Rows, i: int, joining: int, count: float) -> None:
    """After `score_row`, once the outputs have their gains and counts. The row counts for so many in the sums."""
    totals, first, length = table.totals[0], rows.indptr[i], 0.0
    for k in range(rows.indptr[i + 1] - first):
        z, column = table.z[k], table.columns[rows.columns[first + k]]
        if z == 0:
            continue
        for pair in table.pairs[column.start : column.start + column.size]:
            table.outputs[pair.output].paired = k
        for c in table.joining[:joining]:
            if table.outputs[c].paired != k and totals.pairs < totals.most:
                add_pair(table, column, c)
        for pair in table.pairs[column.start : column.start + column.size]:
            output = table.outputs[pair.output]
            if abs(output.step) > SLIGHT:
                gain = pair.variance * z * boost(table, column, pair)
                pair.weight += output.step * gain
                pair.variance = max(pair.variance - output.narrowing * gain * gain, pair.variance / 4, 1e-6)
            pair.mass += output.count * max(z, 0.0)
        column.rows += count
        column.mass += count * max(z, 0.0)
        length += max(z, 0.0)
    for c in table.joining[:joining]:
        table.outputs[c].mass += table.outputs[c].count * length
    totals.rows += count
    totals.mass += count * length
