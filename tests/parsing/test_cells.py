"""The splitter of rows that have no quote, against `bytes.split`."""

import numpy as np
import pytest

from passonce_kernels.parsing.cells import GAP, split_cells


def split(text, width):
    ends, starts = np.zeros((width, text.count(b"\n") + 1), np.int32), np.empty(width, np.int64)
    data = np.empty(len(text) + GAP * width, np.uint8)
    if not split_cells(np.frombuffer(text, np.uint8), ord(";"), ends, starts, data):
        return None
    return [[data[at + a : at + b].tobytes() for a, b in zip(own, own[1:])] for at, own in zip(starts, ends)]


@pytest.mark.parametrize("seed", range(20))
def test_it_gives_the_cells_of_each_column(seed):
    random = np.random.default_rng(seed)
    width, count, longest = random.integers(1, [9, 40, 70])
    cell = lambda: bytes(random.choice(list(b"ab,\0\xff "), random.integers(longest)).tolist())  # noqa: E731
    rows = [[cell() for _ in range(width)] for _ in range(count)]
    assert split(b"".join(b";".join(row) + b"\n" for row in rows), width) == [*map(list, zip(*rows))]


@pytest.mark.parametrize("text", [b"a\n", b"a;b;c\n", b"a\nb;c;d\n", b"a;b;c\nd\n", b";" * 500 + b"\n", b"a;b\n\n"])
def test_rows_of_another_width_are_left_to_the_slow_reader(text):
    assert split(text, 2) is None
