"""Feature keys to columns. Column 0 is no feature; then come the exact keys, and after them any shared slots."""

import numpy as np

from passonce_kernels.arrays import Indices, Ints, Keys
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.crf.templates import ABSENT
from passonce_kernels.data.vocabulary import place
from passonce_kernels.random import splitmix64


@kernel
def index(table: Keys, known: Keys) -> None:
    """Fill an empty table, in which `known[n]` has column n + 1."""
    for n in range(known.size):
        at = place(table, known[n])
        table[at, 0], table[at, 1] = known[n], n + 1


@step
def _shared(key: np.uint64, exact: int, slots: int) -> int:
    return 1 + exact + np.int64(splitmix64(np.int64(key)) % np.uint64(slots))


@kernel
def look_up(table: Keys, exact: int, slots: int, room: int, keys: Keys) -> tuple[Indices, Ints, int]:
    """The keys' columns, and the places of the first `room` new keys, which are admitted.

    Other new keys share the `slots`, if there are any, and their number is returned last.
    """
    columns, origins = np.zeros(keys.size, np.int32), np.empty(min(room, keys.size), np.int64)
    admitted = shared = 0
    for k in range(keys.size):
        if keys[k] == ABSENT:
            continue
        at = place(table, keys[k])
        if table[at, 1] == 0 and admitted < room:
            origins[admitted] = k
            admitted += 1
            table[at, 0], table[at, 1] = keys[k], exact + admitted
        columns[k] = table[at, 1]
        if columns[k] == 0 and slots:
            columns[k] = _shared(keys[k], exact + admitted, slots)
            shared += 1
    return columns, origins[:admitted], shared
