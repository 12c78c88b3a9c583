"""Words are scaled by how well they tell the classes apart, and centred on their running mean.

With N_jc the sum of word j over class c, and pi_c that class's share of all words,

    r_jc = ln (N_jc / pi_c + 1) - ln ((N_j - N_jc) / (1 - pi_c) + 1)
    z_j  = x_j sqrt(1/2 + mean_c r_jc^2)
    F_c  = 2 sum_j x_j r_jc / (1 + sum_j |x_j r_jc|)      the row's evidence for class c: a feature of the block

An example is counted only after it has been scaled, so its own label never leaks into its features.
"""

import math
from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.auto.filter.design import Design, fetch_coming
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.compiler.simd import total
from passonce_kernels.compiler.sparse_simd import add_at, any_negative, gather, load, magnitudes, quad, scatter, store
from passonce_kernels.structured import Record, Records

FLOOR = 0.5
STALE = 1 / 8  # a word's ratios are computed anew once its count has grown by this share

# All that is known of a word lies side by side, for the cache: z_j / x_j; Z_j; the count to go until a refresh; r, for
# the classes in the order 1, 0, 2, 3, ... (two classes need only one); and then N.
BOOST, TOTAL, CREDIT, RATIOS = range(4)


class Lexicon(NamedTuple):
    words: Floats  # (slots, RATIOS + evidence + classes or more)
    evidence: int  # classes whose F is a feature
    masses: Floats  # the sum of all words over each class; empty if words are not to be scaled
    rows: Floats  # one number: the rows with words so far


@step
def evidence_for(c: int, words: Floats, design: Design, example: Record) -> float:
    net = gross = quad(0.0)
    for k in range(example.words_start, example.words_stop, 4):
        votes = load(design.word_z, k) * gather(words, design.word_slots, k, RATIOS + c)[0]
        net, gross = net + votes, gross + magnitudes(votes)
    return 2 * total(net) / (1 + total(gross))


@routine
def refresh(word: Floats, evidence: int, masses: Floats) -> None:
    counts = word[RATIOS + evidence :]
    count = mass = squares = 0.0
    for c in range(masses.size):
        count += counts[c]
        mass += masses[c] + 1
    distinct = 1 if masses.size == 2 else masses.size
    for n in range(distinct):
        c = n ^ 1 if n < 2 else n
        inside = masses[c] + 1
        ratio = math.log((counts[c] * mass / inside + 1) / ((count - counts[c]) * mass / (mass - inside) + 1))
        squares += ratio * ratio
        if n < evidence:
            word[RATIOS + n] = ratio
    word[BOOST], word[CREDIT] = math.sqrt(FLOOR + squares / distinct), STALE * count


@step
def refresh_stale(lexicon: Lexicon, design: Design, start: int, stop: int) -> None:
    for k in range(np.uint64(start), np.uint64(stop)):
        word = lexicon.words[np.uint32(design.word_slots[k])]
        if word[CREDIT] < 0:
            refresh(word, lexicon.evidence, lexicon.masses)


@step
def uncount(lexicon: Lexicon, design: Design, example: Record, label: Record) -> None:
    y, masses = int(label.y), lexicon.masses
    for k in range(example.words_start, example.words_stop):
        word, count = lexicon.words[design.word_slots[k]], abs(design.word_z[k]) * min(label.weight, 1.0)
        counts = word[RATIOS + lexicon.evidence :]
        masses[y], counts[y] = max(masses[y] - count, 0.0), max(counts[y] - count, 0.0)
        word[CREDIT] -= count
        refresh_stale(lexicon, design, k, k + 1)


@step
def scale_words(lexicon: Lexicon, design: Design, example: Record, labels: Records, i: int, learning: bool) -> None:
    """Write down z and Z; and, if `learning`, count the words and add them to Z."""
    words, slots, counting = lexicon.words, design.word_slots, learning and lexicon.masses.size > 0
    y, weight = (int(labels[i].y), min(labels[i].weight, 1.0)) if counting else (0, 0.0)
    first_count, joins, mass = RATIOS + lexicon.evidence, example.joins, quad(0.0)
    for k in range(example.words_start, example.words_stop, 4):
        fetch_coming(words, BOOST, design, k)
        fetch_coming(words, first_count, design, k)
        x, (sums, credits) = load(design.word_z, k), gather(words, slots, k, TOTAL)
        z, counts = x * gather(words, slots, k, BOOST)[0], magnitudes(x) * weight
        store(design.word_z, k, z)
        store(design.word_sums, k, sums)
        if learning:
            scatter(words, slots, k, TOTAL, sums + z * joins, credits - counts)
        if counting:
            add_at(words, slots, k, first_count + y, counts)
            mass = mass + counts
            if any_negative(credits - counts):
                refresh_stale(lexicon, design, k, k + 4)
    if counting:
        lexicon.masses[y] += total(mass)


@step
def weigh_words(lexicon: Lexicon, design: Design, labels: Records, learning: bool, again: bool) -> None:
    """Scale and centre the words, and fill in the evidence. An example that comes `again` is uncounted first."""
    words, evidence, masses, rows = lexicon
    for i in range(design.examples.size):
        example = design.examples[i]
        if example.words_stop == example.words_start:
            continue
        if again and masses.size:
            uncount(lexicon, design, example, labels[i])
        for c in range(evidence):
            design.block[int(example.block_start) + 1 + c].z = evidence_for(c, words, design, example)
        example.share, example.joins = 1 / (rows[0] + 1), learning
        scale_words(lexicon, design, example, labels, i, learning)
        rows[0] += learning
