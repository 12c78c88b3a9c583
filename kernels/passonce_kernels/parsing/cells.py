"""Splits rows that have no quote into columns. With nothing to unescape, that takes a fifth of Arrow's time."""

import numpy as np

from passonce_kernels.arrays import Bytes, Indices, Ints
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.parsing.octets import NEWLINE, WINDOW, U, peek_word, places_within, store_word, trailing_zeros

GAP = 8  # bytes after each column, since cells are copied by the word


@kernel
def split_cells(text: Bytes, delimiter: int, ends: Indices, starts: Ints, data: Bytes) -> bool:
    """Cell i of column n becomes `data[starts[n]:][ends[n, i]:ends[n, i + 1]]`. False if a row is of another width.

    The text is whole lines, one for each row of `ends`, which is zeroed.
    """
    width, rows = ends.shape[0], ends.shape[1] - 1
    marks = np.empty(width * rows + WINDOW, np.int32)
    if _find_marks(text, delimiter, marks) != width * rows:
        return False
    at = 0
    for i in range(U(rows)):
        for n in range(U(width)):
            mark = marks[i * U(width) + n]
            ends[n, i + U(1)], at = ends[n, i] + mark - at, mark + 1
        if text[at - 1] != NEWLINE:
            return False
    starts[0], at = 0, 0
    for column in range(1, width):
        starts[column] = starts[column - 1] + ends[column - 1, rows] + GAP
    for i in range(U(rows)):
        for n in range(U(width)):
            length, out, k = ends[n, i + U(1)] - ends[n, i], starts[n] + ends[n, i], 8
            store_word(data, out, peek_word(text, at))
            while k < length:
                store_word(data, out + k, peek_word(text, at + k))
                k += 8
            at += length + 1
    return True


@step
def _find_marks(text: Bytes, delimiter: int, marks: Indices) -> int:
    """The places of delimiters and line ends, and how many they are; or some of them, if they are too many."""
    at = count = 0
    while at < text.size and count + WINDOW <= marks.size:
        if at + WINDOW <= text.size:
            found = places_within(text, at, delimiter, delimiter) | places_within(text, at, NEWLINE, NEWLINE)
        else:
            found = U(0)
            for k in range(text.size - at):
                found |= U((text[at + k] == delimiter) | (text[at + k] == NEWLINE)) << U(k)
        while found:
            marks[U(count)], count, found = at + trailing_zeros(found), count + 1, found & found - U(1)
        at += WINDOW
    return count
