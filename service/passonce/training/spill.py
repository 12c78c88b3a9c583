"""Batches kept on disk, to be read again in the same order or a random one."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Self

import numpy as np

from passonce import packing
from passonce.data.batch import Batch
from passonce_kernels.arrays import Floats

KIND = "passonce spill"
SORTED_BYTES = 2**25  # the most that is put in order in memory
BRANCHES = 16
SLICE_ROWS = 2**13

Ranked = tuple[Batch, Floats]  # rows, and a random rank in [0, 1) for each


class Spill:
    """A temporary file with no name, so nothing is left of it however the process ends."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115 (closed on exit)
        self.sizes: list[int] = []
        self.rows = self.bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()

    def add(self, batch: Batch, ranks: Floats | None = None) -> None:
        pieces = packing.pack({"batch": batch.state(), "ranks": ranks}, KIND, 1)
        try:
            self.file.seek(self.bytes)
            self.file.writelines(pieces)
            self.file.flush()
        except OSError as error:
            advice = f"{error.strerror}; set TMPDIR to a folder with more room"
            raise OSError(error.errno, advice, tempfile.gettempdir()) from None
        self.sizes.append(sum(map(len, pieces)))
        self.rows, self.bytes = self.rows + len(batch), self.bytes + self.sizes[-1]

    def __iter__(self) -> Iterator[Batch]:
        return (batch for batch, _ in self.ranked())

    def ranked(self, random: np.random.Generator | None = None) -> Iterator[Ranked]:
        """With the ranks that were added, or with fresh ones. The first row stays first: it may settle the task."""
        start = 0
        for size in self.sizes:
            self.file.seek(start)
            self.file.readinto(data := bytearray(size))
            stored, _ = packing.unpack(data, KIND, 1)
            batch = Batch.restored(stored.part("batch"))
            ranks = random.random(len(batch)) if random else stored.state["ranks"]
            if random and not start:
                ranks[0] = 0.0
            start += size
            yield batch, ranks

    def shuffled(self, random: np.random.Generator) -> Iterator[Batch]:
        """Sorted by random ranks. The order depends on the generator and the number of rows, and on nothing else."""
        return _in_order(self, self.ranked(random), 0.0, 1.0)


def _in_order(spill: Spill, parts: Iterable[Ranked], low: float, high: float) -> Iterator[Batch]:
    """A bucket sort of rows whose ranks lie between `low` and `high`."""
    if spill.bytes <= SORTED_BYTES or spill.rows <= 1:
        for batch, ranks in _grouped(parts, spill.rows):
            order = np.argsort(ranks, kind="stable")
            yield from (batch.take(order[at : at + SLICE_ROWS]) for at in range(0, order.size, SLICE_ROWS))
        return
    edges = np.linspace(low, high, min(BRANCHES, 2 * spill.bytes // SORTED_BYTES) + 1)
    with ExitStack() as stack:
        buckets = [stack.enter_context(Spill()) for _ in edges[1:]]
        for batch, ranks in _grouped(parts, spill.rows * SORTED_BYTES // (2 * spill.bytes)):
            homes = np.searchsorted(edges[1:-1], ranks, side="right")
            for home in np.unique(homes).tolist():
                rows = np.flatnonzero(homes == home)
                buckets[home].add(batch.take(rows), ranks[rows])
        for bucket, start, stop in zip(buckets, edges, edges[1:]):
            with bucket:
                yield from _in_order(bucket, bucket.ranked(), start, stop)


def _grouped(parts: Iterable[Ranked], least: int) -> Iterator[Ranked]:
    """The parts joined into groups of `least` rows or more, but for the last."""
    group: list[Ranked] = []
    rows = 0
    for part in parts:
        group.append(part)
        if (rows := rows + len(part[0])) >= least:
            yield _joined(group)
            rows = 0
    if group:
        yield _joined(group)


def _joined(group: list[Ranked]) -> Ranked:
    """Empties the group, so that its memory is free while the whole is in use."""
    joined = Batch.join([batch for batch, _ in group]), np.concatenate([ranks for _, ranks in group])
    group.clear()
    return joined
