"""The filter's margins as the blend takes them: moderated, and under the weights of an earlier epoch."""

import numpy as np

from passonce_kernels.arrays import Floats, Ints, Singles
from passonce_kernels.auto.filter.design import UNKNOWN, Design
from passonce_kernels.auto.filter.words import TOTAL
from passonce_kernels.auto.links import clip, moderation
from passonce_kernels.compiler.jit import step
from passonce_kernels.compiler.prefetch import prefetch
from passonce_kernels.structured import Records

LARGEST = 1e30  # of a weight in float32
AHEAD = 4  # rows by which prefetching leads


@step
def moderated(margins: Floats, beliefs: Records, regression: bool, out: Floats) -> None:
    for i in range(beliefs.size):
        k = 1.0 if regression else moderation(beliefs[i].variance, margins.shape[1])
        for c in range(margins.shape[1]):
            out[i, c] = k * margins[i, c]


@step
def copy_tail(tail: Records, centring: Records, words: Floats, out: Singles) -> None:
    """The means of a tail, free of the drag that they are stored with. `words` may lack the newer slots."""
    known = np.uint64(min(words.shape[0], out.shape[0]))
    for c in range(out.shape[1]):
        drag = centring[c].drag
        for slot in range(known):
            out[slot, c] = clip(tail[slot, c].mean - drag * tail[slot, c].variance * words[slot, TOTAL], LARGEST)
        for slot in range(known, np.uint64(out.shape[0])):
            out[slot, c] = clip(tail[slot, c].mean, LARGEST)


@step
def copy_block(means: Floats, block_slots: Ints, out: Singles) -> None:
    for c in range(out.shape[1]):
        for position in range(block_slots.size):
            out[block_slots[position], c] = clip(means[c, position], LARGEST)


@step
def weight_of(weights: Singles, slot: int, c: int) -> float:
    return weights[slot, c] if slot < weights.shape[0] else np.float32(0)


@step
def margins_under(weights: Singles, block_slots: Ints, design: Design, out: Floats) -> None:
    """`weights` is (slots, outputs), and lacks the newer slots. Its UNKNOWN row is what centring adds to a text."""
    for i in range(out.shape[0]):
        example, coming = design.examples[i], design.examples[min(i + AHEAD, out.shape[0] - 1)]
        for entry in design.tail[coming.tail_start : coming.tail_stop]:
            prefetch(weights, entry.slot * out.shape[1])
        for c in range(out.shape[1]):
            even = odd = 0.0
            for k in range(np.uint64(example.words_start), np.uint64(example.words_stop), np.uint64(2)):
                after = k + np.uint64(1)
                even += weight_of(weights, np.uint32(design.word_slots[k]), c) * design.word_z[k]
                odd += weight_of(weights, np.uint32(design.word_slots[after]), c) * design.word_z[after]
            total = even + odd + weights[UNKNOWN, c] * (example.words_stop > example.words_start)
            for entry in design.block[example.block_start : example.block_stop]:
                total += weight_of(weights, block_slots[entry.position], c) * entry.z
            for entry in design.tail[example.tail_start : example.tail_stop]:
                total += weight_of(weights, entry.slot, c) * entry.z
            out[i, c] = total
