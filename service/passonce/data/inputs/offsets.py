"""Runs of items that offsets cut out of one array: choosing some, and laying several end to end."""

from collections.abc import Sequence

import numpy as np

from passonce_kernels.arrays import Flags, Ints


def gather(ends: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The offsets of the chosen runs once laid end to end, and the positions of their items."""
    lengths = ends[rows + 1] - ends[rows]
    new_ends = np.concatenate([[0], np.cumsum(lengths)])
    return new_ends, np.repeat(ends[rows] - new_ends[:-1], lengths) + np.arange(new_ends[-1])


def join_offsets(parts: Sequence[Ints]) -> Ints:
    return np.concatenate([[0], np.cumsum(np.concatenate([np.diff(ends) for ends in parts]))])


def join_flags(parts: Sequence[Flags | None], sizes: Sequence[int]) -> Flags | None:
    """None stands for flags that are all False."""
    if all(part is None for part in parts):
        return None
    return np.concatenate([np.zeros(size, bool) if part is None else part for part, size in zip(parts, sizes)])
