"""What the stages hand to each other."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats, Indices
from passonce_kernels.compiler.jit import step
from passonce_kernels.compiler.prefetch import prefetch
from passonce_kernels.structured import Record, Records, record

# Every feature has a slot in the tail, and uses it until it joins the block. The first slots are fixed.
UNKNOWN = 0  # stands for each feature that was never learned, and keeps its prior
BIAS = 1  # always in position 0
EVIDENCE = 2  # the first of the naive-Bayes scores of a row's words
MOST_EVIDENCE = 16
DIRECTIONS = EVIDENCE + MOST_EVIDENCE  # the first of the strong directions

AHEAD = 160  # words by which prefetching leads

BLOCK_ENTRY = record(position=np.uint32, z=np.float64)
TAIL_ENTRY = record(slot=np.uint32, z=np.float64)
EXAMPLE = record(
    block_start=np.uint64,
    block_stop=np.uint64,
    tail_start=np.uint64,
    tail_stop=np.uint64,
    words_start=np.int64,
    words_stop=np.int64,
    share=np.float64,  # e: the example is z - e Z
    joins=np.float64,  # 1 if its words are then added to Z, else 0
    beyond=np.int64,  # in a regression, the number that the clip cut most from, or 0
    cut=np.float64,  # and how much
)
WEIGHT = record(mean=np.float64, variance=np.float64)
BELIEF = record(  # what goes with an example's margins
    variance=np.float64,  # of the top margin; in regression, in units of the noise
    noise=np.float64,  # variance of a regression's errors
)


class Design(NamedTuple):
    """Rows of the design matrix. Each example names its spans of `block`, of `tail`, and of the words' three arrays.

    Words are many, and are taken four at a time. So a row's are filled up to a multiple of 4 with UNKNOWN ones of 0.
    """

    examples: Records  # EXAMPLE
    block: Records  # BLOCK_ENTRY
    tail: Records  # TAIL_ENTRY
    word_slots: Indices
    word_z: Floats
    word_sums: Floats  # Z_j, the word's sum over the earlier rows


@step
def put_in_block(block: Records, example: Record, position: int, z: float) -> None:
    entry = block[example.block_stop]
    entry.position, entry.z = position, z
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
