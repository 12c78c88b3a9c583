"""Turns tokens into feature keys. A template joins macros; a macro is a view of one column of a nearby token."""

import numpy as np

from passonce_kernels.arrays import Bytes, Indices, Ints, Keys
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.random import splitmix64

AS_SENT, LOWER, SHAPE, PREFIX, SUFFIX = range(5)  # the kinds of view
COLUMN, KIND, LENGTH = range(3)  # the fields of a view
OFFSET, VIEW = range(2)  # the fields of a macro
LOWER_CASE, STANDS_FOR = range(2)  # the fields of a character in the alphabet

ABSENT = np.uint64(0)  # the key of an affix that would be the whole word
CELL_CHARS = 256  # views see this many characters of a cell
NAME_CHARS = 40  # and a feature's name shows this many of each view
MULTIPLIER = np.uint64(0x100000001B3)
TAB, NEWLINE, SPACE, EDGE = 9, 10, 32, 0x2205  # a name shows a place past the sentence's end as ∅


@step
def decode(text: Bytes, at: int, stop: int, chars: Indices) -> int:
    """Put the code points of a cell's UTF-8 in `chars`, and return their count. Any bytes are safe."""
    count = 0
    while at < stop and count < chars.size:
        char = np.int64(text[at])
        at += 1
        if char >= 0xC0:
            more = 1 if char < 0xE0 else 2 if char < 0xF0 else 3
            char &= 0x3F >> more
            for _ in range(min(more, stop - at)):
                char = char << 6 | text[at] & 0x3F
                at += 1
        chars[count] = char
        count += 1
    return count


@step
def spell(chars: Indices, count: int, kind: int, length: int, alphabet: Indices, out: Indices) -> int:
    """Put a view of `chars[:count]` in `out`, and return its length: -1 if it is absent."""
    if kind >= PREFIX and count <= length:
        return -1
    size = 0
    for k in range(count - length if kind == SUFFIX else 0, length if kind == PREFIX else count):
        char = chars[k]
        if kind == SHAPE:
            char = alphabet[min(char, alphabet.shape[0] - 1), STANDS_FOR]
            if size and out[size - 1] == char:
                continue
        elif kind != AS_SENT and char < alphabet.shape[0]:
            char = alphabet[char, LOWER_CASE]
        out[size] = char
        size += 1
    return size


@kernel
def hash_views(cells: Ints, ends: Ints, text: Bytes, views: Ints, alphabet: Indices) -> Keys:
    """(tokens, views): a hash of each view of each token. `views` is sorted by column."""
    hashes = np.empty((cells.size - 1, views.shape[0]), np.uint64)
    chars, spelled, count = np.empty(CELL_CHARS, np.int32), np.empty(CELL_CHARS, np.int32), 0
    for token in range(cells.size - 1):
        for v in range(views.shape[0]):
            if v == 0 or views[v, COLUMN] != views[v - 1, COLUMN]:
                cell = cells[token] + views[v, COLUMN]
                count = decode(text, ends[cell], ends[cell + 1], chars)
            size = spell(chars, count, views[v, KIND], views[v, LENGTH], alphabet, spelled)
            mixed = np.uint64(0xCBF29CE484222325)
            for k in range(size):
                mixed = (mixed ^ np.uint64(spelled[k])) * MULTIPLIER
            hashes[token, v] = ABSENT if size < 0 else splitmix64(np.int64(mixed)) | np.uint64(1)
    return hashes


@kernel
def combine(indptr: Ints, hashes: Keys, seeds: Keys, macro_ends: Ints, macros: Ints) -> Keys:
    """(tokens, templates): the key of each feature. Each place past an edge has a value of its own."""
    keys = np.empty((hashes.shape[0], seeds.size), np.uint64)
    for sentence in range(indptr.size - 1):
        first, last = indptr[sentence], indptr[sentence + 1] - 1
        for token in range(first, last + 1):
            for template in range(seeds.size):
                key, present = seeds[template], True
                for m in range(macro_ends[template], macro_ends[template + 1]):
                    at = token + macros[m, OFFSET]
                    if first <= at <= last:
                        value = hashes[at, macros[m, VIEW]]
                    else:
                        value = np.uint64(at - first if at < first else at - last)
                    present &= value != ABSENT
                    key = (key ^ (key >> np.uint64(29))) * MULTIPLIER + value
                keys[token, template] = max(key, np.uint64(1)) if present else ABSENT
    return keys


@kernel
def name(
    origins: Ints,
    indptr: Ints,
    cells: Ints,
    ends: Ints,
    text: Bytes,
    macro_ends: Ints,
    macros: Ints,
    views: Ints,
    alphabet: Indices,
) -> Indices:
    """Code points that spell the features at these ascending places in the keys, a line each.

    A line is the character SPACE + the template's number, then a tab and a value for each macro.
    """
    templates, room = macro_ends.size - 1, 0
    for origin in origins:
        room += 2 + (NAME_CHARS + 1) * (macro_ends[origin % templates + 1] - macro_ends[origin % templates])
    lines, size, sentence = np.empty(room, np.int32), 0, 0
    chars, spelled = np.empty(CELL_CHARS, np.int32), np.empty(CELL_CHARS, np.int32)
    for origin in origins:
        token, template = origin // templates, origin % templates
        while indptr[sentence + 1] <= token:
            sentence += 1
        lines[size] = SPACE + template
        size += 1
        for m in range(macro_ends[template], macro_ends[template + 1]):
            at, view = token + macros[m, OFFSET], macros[m, VIEW]
            spelled[0], length = EDGE, 1
            if indptr[sentence] <= at < indptr[sentence + 1]:
                cell = cells[at] + views[view, COLUMN]
                count = decode(text, ends[cell], ends[cell + 1], chars)
                length = min(spell(chars, count, views[view, KIND], views[view, LENGTH], alphabet, spelled), NAME_CHARS)
            lines[size] = TAB
            for k in range(length):
                lines[size + 1 + k] = max(spelled[k], SPACE)
            size += 1 + length
        lines[size] = NEWLINE
        size += 1
    return lines[:size]
