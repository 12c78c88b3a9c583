"""A number of any scale becomes z = (x - centre) / scale, clipped so that no single value can do harm."""

import math

import numpy as np

from passonce_kernels.arrays import Floats, Ints, Rows
from passonce_kernels.auto.links import clip
from passonce_kernels.compiler.jit import step
from passonce_kernels.structured import Record, record

CLIP = 8.0  # in root mean squares
SAMPLES = 15  # values that settle a centre, or a scale, which the warm-up could not
WIDTH = 1.5  # of that scale, in median deviations
MEMORY = 1000
LEAST_SPREAD, MOST_SPREAD = 0.25, 1e4

NUMBER = record(
    centre=np.float64,
    scale=np.float64,  # 0 until the number has varied
    spread=np.float64,  # recent mean of the non-zero z^2
    values=np.int64,  # counted up to SAMPLES
    deviations=np.int64,  # non-zero ones; counted up to MEMORY
    slot=np.uint32,
    flag=np.uint32,  # the slot that marks the rarer of present and missing
    codes=np.uint32,  # the slot of the value 1, if whole values are also categories; else 0
    excess=np.uint32,  # the slot of what the clip cuts off, followed by that of wild values; or 0
    flags_presence=np.bool_,
    zero_when_absent=np.bool_,
)


@step
def standardise(number: Record, x: float) -> float:
    deviation = x - number.centre
    if deviation == 0 or number.values == 0:
        return 0.0
    if number.scale == 0:
        return math.copysign(1 / WIDTH, deviation)  # as it will be once this value has set the scale
    z = deviation / number.scale
    return z if z * z <= CLIP * CLIP * number.spread else clip(z, CLIP * math.sqrt(number.spread))


@step
def follow_spread(number: Record, z: float) -> None:
    """Let the clip widen when large values keep coming."""
    number.deviations = min(number.deviations + 1, MEMORY)
    spread = number.spread + (z * z - number.spread) / number.deviations
    number.spread = min(max(spread, LEAST_SPREAD), MOST_SPREAD)


@step
def running_median(ordered: Floats, count: int, x: float) -> float:
    """Insert `x` among the `count` values so far, and return their lower median."""
    at = count
    while at > 0 and ordered[at - 1] > x:
        ordered[at] = ordered[at - 1]
        at -= 1
    ordered[at] = x
    return ordered[count // 2]


@step
def settle(number: Record, samples: Floats, x: float) -> None:
    """Take the centre and the scale of a late or so far constant number from its first values."""
    if number.values < SAMPLES:
        number.centre = running_median(samples[0], number.values, x)
        number.values += 1
    if x != number.centre and number.deviations < SAMPLES:
        number.scale = WIDTH * running_median(samples[1], number.deviations, min(abs(x - number.centre), 1e308))
        number.deviations += 1


@step
def follow(number: Record, samples: Floats, x: float, z: float) -> None:
    if number.deviations < SAMPLES:
        settle(number, samples, x)
    elif z != 0:
        follow_spread(number, z)


@step
def watch(rows: Rows, first: int, stride: int, columns: Ints, table: Floats, line: int) -> None:
    """Copy these columns, which ascend, of every `stride`-th row into the table, from `line` on."""
    for i in range(first, rows.indptr.size - 1, stride):
        for k in range(rows.indptr[i], rows.indptr[i + 1]):
            low, high = 0, columns.size - 1
            while low < high and rows.columns[k] <= columns[high]:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if columns[middle] < rows.columns[k] else (low, middle)
            if columns[low] == rows.columns[k]:
                table[line, low] = clip(rows.values[k], 1e300)
        line += 1
