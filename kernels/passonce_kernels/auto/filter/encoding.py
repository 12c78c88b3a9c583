"""From a row's columns to its features: scaled numbers with their flags and codes, categories, and words."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import INDEX, NUMBER, WORD, Floats, Indices, Ints, Rows
from passonce_kernels.auto.filter.design import BIAS, EVIDENCE, UNKNOWN, Design, put_in_block
from passonce_kernels.auto.filter.scaling import CLIP, SAMPLES, follow, standardise
from passonce_kernels.auto.links import WILD, clip
from passonce_kernels.compiler.jit import step
from passonce_kernels.compiler.prefetch import prefetch
from passonce_kernels.structured import Record, Records, record

UNSEEN, SCALED, PLAIN, TEXT, SPARSE = range(5)  # a column's role. SPARSE is a number that is treated as a word.
NEVER, QUANTITY, INDICATOR = range(3)  # the quota of the block that a feature may draw on
MOST_NUMBERS = 4096
CODES = 31
AHEAD = 20  # entries by which prefetching leads

COLUMN = record(role=np.uint8, zero_when_absent=np.bool_, index=np.uint32)  # its number if SCALED, else its slot
FEATURE = record(position=np.int32, quota=np.uint8, sightings=np.uint8)  # position -1 is the tail
TALLY = record(
    columns=np.int64,  # that have a role
    numbers=np.int64,  # number 0 is blank, and stands for those that were never learned
    usual=np.int64,  # numbers 1 to `usual` are looked for in each row
    slots=np.int64,
    evidence=np.int64,  # naive-Bayes scores in each row
    nominated=np.int64,  # features that are in the block, or join it at the next review
    patience=np.int64,  # sightings that earn a place in the block
    word_role=np.int64,  # TEXT, or PLAIN where words may join the block
    sparse=np.bool_,  # whether a new number is more likely a word
    sparse_scale=np.float64,
)


class Layout(NamedTuple):
    tally: Records  # one TALLY
    columns: Records  # COLUMN
    numbers: Records  # scaling.NUMBER
    samples: Floats  # (numbers, 2, SAMPLES), for `settle`
    features: Records  # FEATURE, by slot
    positions: Ints  # the slot of each feature that was nominated
    room: Ints  # places left, by quota


@step
def mark_sparse(columns: Records, owners: Indices, fields: Records, start: int, stop: int) -> None:
    """Note which of these new columns are of a field whose absence means 0."""
    for column in range(start, min(stop, owners.size)):
        columns[column].zero_when_absent = owners[column] >= 0 and fields[owners[column]].sparse


@step
def first_role(tally: Record, kind: int, x: float) -> int:
    """The role of a column that the warm-up did not see."""
    if kind != INDEX and kind != NUMBER:
        return tally.word_role if kind == WORD else PLAIN
    like_a_word = tally.sparse and (x == 0 or 1e-4 < abs(x) / tally.sparse_scale < CLIP)
    return SPARSE if like_a_word or tally.numbers > MOST_NUMBERS else SCALED


@step
def admit(tally: Record, column: Record, role: int, numbers: Records, features: Records) -> None:
    column.role, column.index = role, tally.slots
    tally.columns += 1
    if role == SCALED:
        column.index = tally.numbers
        number = numbers[tally.numbers]
        number.slot, number.flag = tally.slots, tally.slots + 1
        if column.zero_when_absent:  # so its centre is 0
            number.zero_when_absent, number.flags_presence, number.values = True, False, SAMPLES
        features[tally.slots].quota = QUANTITY
        tally.numbers += 1
        tally.slots += 1
    features[tally.slots].quota = INDICATOR if role <= PLAIN else NEVER
    tally.slots += 1


@step
def emit(features: Records, block: Records, tail: Records, example: Record, slot: int, z: float) -> None:
    """Put it in both places and keep one, since the processor cannot guess which categories are in the block."""
    position, in_block, in_tail = features[slot].position, block[example.block_stop], tail[example.tail_stop]
    in_block.position, in_block.z, in_tail.slot, in_tail.z = position, z, slot, z
    example.block_stop += np.uint64(position >= 0)
    example.tail_stop += np.uint64(position < 0)


@step
def emit_number(
    features: Records, block: Records, tail: Records, example: Record, numbers: Records, n: int, x: float
) -> float:
    """A number's z, which is returned, and its value as a category.

    In a regression, what the clip cut off has a weight of its own, so that a trend may go on into a long tail. So has
    a WILD value, which then leaves the trend alone.
    """
    number = numbers[n]
    z = standardise(number, x)
    whole = (x - number.centre) / number.scale if number.excess and number.scale and z else z
    if abs(whole - z) > abs(example.cut):
        example.beyond, example.cut = n, clip(whole if abs(whole) >= WILD else whole - z, 1e100)
    if abs(whole) >= WILD:
        emit(features, block, tail, example, np.uint32(number.excess + 1), z)
    elif z != 0:
        emit(features, block, tail, example, number.slot, z)
        if whole != z:
            emit(features, block, tail, example, number.excess, whole - z)
    if number.codes and 1 <= x <= CODES and x == int(x):
        emit(features, block, tail, example, np.uint32(number.codes + int(x) - 1), 1.0)
    return z


@step
def emit_word(design: Design, words: int, slot: int, x: float, scale: float) -> int:
    """Returns the new count of words, in which a zero has no part."""
    design.word_slots[np.uint64(words)], design.word_z[np.uint64(words)] = slot, min(max(x / scale, -CLIP), CLIP)
    return words + (x != 0)


@step
def emit_known_words(layout: Layout, rows: Rows, k: int, stop: int, design: Design, words: int) -> tuple[int, int]:
    """The tight loop that nearly all words take. Returns the first entry that is no known word, and the new count."""
    sparse_scale = layout.tally[0].sparse_scale
    while k < stop:
        column = layout.columns[np.uint32(rows.columns[np.uint64(k)])]
        if column.role < TEXT:
            break
        scale = sparse_scale if column.role == SPARSE else 1.0
        k, words = k + 1, emit_word(design, words, column.index, rows.values[np.uint64(k)], scale)
    return k, words


@step
def nominate_frequent(tally: Record, features: Records, positions: Ints, room: Ints, tail: Records) -> None:
    """Count a sighting of these features, and nominate those that have been seen often enough."""
    for entry in tail:
        if features[entry.slot].sightings < tally.patience:
            feature = features[entry.slot]
            feature.sightings += 1
            if feature.sightings == tally.patience and room[feature.quota] > 0:
                room[feature.quota] -= 1
                positions[tally.nominated] = entry.slot
                tally.nominated += 1


@step
def fetch_features(layout: Layout, rows: Rows, k: int, last: int) -> None:
    """Ask for an entry's column well ahead, and for its feature once that has come."""
    prefetch(layout.columns, rows.columns[np.uint64(min(k + 2 * AHEAD, last))])
    prefetch(layout.features, layout.columns[np.uint32(rows.columns[np.uint64(min(k + AHEAD, last))])].index)


@step
def encode(layout: Layout, rows: Rows, design: Design, last_seen: Ints, learning: bool) -> bool:
    """Fill the design, and return whether it has words. `last_seen` is scratch."""
    tally, numbers, features = layout.tally[0], layout.numbers, layout.features
    examples, block, tail = design.examples, design.block, design.tail
    words, last = 0, rows.indptr[-1] - 1
    for n in range(last_seen.size):
        last_seen[n] = 0
    for i in range(examples.size):
        example, usual = examples[i], 0
        example.words_start, example.share, example.joins, example.beyond, example.cut = words, 0.0, 0.0, 0, 0.0
        example.block_start = example.block_stop = examples[i - 1].block_stop if i else np.uint64(0)
        example.tail_start = example.tail_stop = examples[i - 1].tail_stop if i else np.uint64(0)
        for slot in range(BIAS, EVIDENCE + tally.evidence):
            put_in_block(block, example, features[slot].position, 1.0 if slot == BIAS else 0.0)

        k, stop = rows.indptr[i], rows.indptr[i + 1]
        while k < stop:
            at, x, k = np.uint32(rows.columns[np.uint64(k)]), rows.values[np.uint64(k)], k + 1
            column = layout.columns[at]
            fetch_features(layout, rows, k, last)
            role = np.int64(column.role)
            if role == UNSEEN:
                role = first_role(tally, rows.kinds[at], x)
                if learning:
                    admit(tally, column, role, numbers, features)
            if role >= TEXT:
                words = emit_word(design, words, column.index, x, tally.sparse_scale if role == SPARSE else 1.0)
                k, words = emit_known_words(layout, rows, k, stop, design, words)
            elif role == PLAIN:
                emit(features, block, tail, example, column.index, clip(x, CLIP))
            else:
                number = numbers[column.index]
                z = emit_number(features, block, tail, example, numbers, np.int64(column.index), x)
                if number.flags_presence:
                    emit(features, block, tail, example, number.flag, 1.0)
                elif column.index <= tally.usual:
                    last_seen[column.index] = i + 1
                    usual += 1
                if learning:
                    follow(number, layout.samples[column.index], x, z)

        if usual < tally.usual:
            for n in range(1, tally.usual + 1):
                if last_seen[n] <= i and numbers[n].zero_when_absent:
                    z = emit_number(features, block, tail, example, numbers, n, 0.0)
                    if learning:
                        follow(numbers[n], layout.samples[n], 0.0, z)
                elif last_seen[n] <= i:
                    emit(features, block, tail, example, numbers[n].flag, 1.0)
        for blank in range(np.uint64(words), np.uint64(words) + np.uint64(3)):
            design.word_slots[blank], design.word_z[blank] = UNKNOWN, 0.0
        example.words_stop = words = words + -words % 4
        if learning and layout.room[QUANTITY] + layout.room[INDICATOR]:
            nominate_frequent(
                tally, features, layout.positions, layout.room, tail[example.tail_start : example.tail_stop]
            )
    return words > 0
