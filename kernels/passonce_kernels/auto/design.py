"""What the stages hand to each other."""

from typing import Any, NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats, Indices
from passonce_kernels.compiler.jit import step
from passonce_kernels.compiler.prefetch import prefetch

Record = Any  # one item of a structured array
Records = Any  # a structured array


def record(**fields: type) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


# Every feature has a slot in the tail, and uses it until it gets a seat in the block. The first slots are fixed.
UNKNOWN = 0  # stands for each feature that was never learned, and keeps its prior
BIAS = 1  # always in seat 0
EVIDENCE = 2  # the first of the naive-Bayes scores of a row's words
MOST_EVIDENCE = 16
DIRECTIONS = EVIDENCE + MOST_EVIDENCE  # the first of the strong directions

LIGHTEST, HEAVIEST = 1e-12, 1e6  # weights, where 1 is one example
MOST_LABEL = 1e100  # in standard units
WILD = 1000.0  # standard deviations, past which a value is taken for a mistake
AHEAD = 160  # words by which prefetching leads

SEATED = record(seat=np.uint32, z=np.float64)
SLOTTED = record(slot=np.uint32, z=np.float64)
EXAMPLE = record(
    block_start=np.uint64,
    block_stop=np.uint64,
    tail_start=np.uint64,
    tail_stop=np.uint64,
    words_start=np.int64,
    words_stop=np.int64,
    share=np.float64,  # e: the example is z - e Z
    joins=np.float64,  # 1 if its words are then added to Z, else 0
    y=np.float64,
    weight=np.float64,
    ties=np.float64,  # labels in a row, just before this one, that were exactly at the centre
)
WEIGHT = record(mean=np.float64, variance=np.float64)
BELIEF = record(  # what goes with an example's margins
    variance=np.float64,  # of the top margin; in regression, in units of the noise
    noise=np.float64,  # variance of a regression's errors
    temperature=np.float64,
    loss=np.float64,  # log loss or squared error
    stake=np.float64,  # how much that loss counts: the example's weight over the usual one
)


class Design(NamedTuple):
    """Rows of the design matrix. Each example names its spans of `block`, of `tail`, and of the words' three arrays.

    Words are many, and are taken four at a time. So a row's are filled up to a multiple of 4 with UNKNOWN ones of 0.
    """

    examples: Records  # EXAMPLE
    block: Records  # SEATED
    tail: Records  # SLOTTED
    word_slots: Indices
    word_z: Floats
    word_sums: Floats  # Z_j, the word's sum over the earlier rows


@step
def put_in_block(block: Records, example: Record, seat: int, z: float) -> None:
    entry = block[example.block_stop]
    entry.seat, entry.z = seat, z
    example.block_stop += np.uint64(1)


@step
def put_in_tail(tail: Records, example: Record, slot: int, z: float) -> None:
    entry = tail[example.tail_stop]
    entry.slot, entry.z = slot, z
    example.tail_stop += np.uint64(1)


@step
def fetch_coming(table: Records, column: int, design: Design, k: int) -> None:
    """Ask for the table's rows of four words that come about a text after word k, to hide the wait for memory."""
    if k + AHEAD + 4 <= design.word_slots.size:
        for n in range(4):
            prefetch(table, design.word_slots[np.uint64(k + AHEAD + n)] * table.shape[1] + column)


@step
def clip(x: float, limit: float) -> float:
    return -limit if x < -limit else limit if x > limit else x


@step
def label(examples: Records, y: Floats, weights: Floats, centre: float, scale: float, unit: float, ties: int) -> int:
    """Give the examples their labels and weights, in standard units. Returns the ties before the next one."""
    for i in range(y.size):
        examples[i].y = clip((y[i] - centre) / scale, MOST_LABEL)
        examples[i].weight = min(max(weights[i] / unit, LIGHTEST), HEAVIEST)
        examples[i].ties = ties
        ties = ties + 1 if y[i] == centre else 0
    return ties
