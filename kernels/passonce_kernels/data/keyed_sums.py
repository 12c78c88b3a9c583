"""A few sums for each 64-bit key, as they are now and as they were when the last epoch began."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Indices, Ints, Keys, Singles
from passonce_kernels.compiler.jit import step
from passonce_kernels.random import splitmix64

NOW, EPOCH_START, PAST = range(3)  # an entry's versions: the second is of the epoch in which it was last touched
USED, MOST = range(2)


class Sums(NamedTuple):
    """Entry 0 stands for every key that has none, and stays 0."""

    buckets: Indices  # open addressing, at most half full
    keys: Keys
    epochs: Indices  # when each entry was last touched
    values: Singles  # (entries, versions, sums)
    counts: Ints


@step
def bucket_of(sums: Sums, key: np.uint64) -> int:
    mask = np.uint64(sums.buckets.size - 1)
    at = splitmix64(key) & mask
    while sums.buckets[at] and sums.keys[np.uint32(sums.buckets[at])] != key:
        at = (at + np.uint64(1)) & mask
    return at


@step
def find(sums: Sums, key: np.uint64) -> int:
    return np.int64(sums.buckets[bucket_of(sums, key)])


@step
def touch(sums: Sums, key: np.uint64, epoch: int) -> int:
    """The key's entry, made if there is room, with its versions brought up to this epoch."""
    at = bucket_of(sums, key)
    entry = np.int64(sums.buckets[at])
    if entry == 0 and sums.counts[USED] < sums.counts[MOST]:
        sums.buckets[at] = entry = sums.counts[USED]
        sums.keys[entry] = key
        sums.counts[USED] += 1
    if entry and sums.epochs[entry] != epoch:
        source = EPOCH_START if sums.epochs[entry] == epoch - 1 else NOW
        for k in range(sums.values.shape[2]):
            sums.values[entry, PAST, k] = sums.values[entry, source, k]
            sums.values[entry, EPOCH_START, k] = sums.values[entry, NOW, k]
        sums.epochs[entry] = epoch
    return entry


@step
def index_entries(sums: Sums) -> None:
    for entry in range(1, sums.counts[USED]):
        sums.buckets[bucket_of(sums, sums.keys[entry])] = entry
