"""A bounded table of sums by key. When it is full, the lighter half of it goes."""

from collections.abc import Callable, Sequence

import numpy as np

from passonce.learners.base.structured import widened
from passonce.state import State, Stored
from passonce_kernels.arrays import Indices, Keys, Singles
from passonce_kernels.data.keyed_sums import MOST, NOW, USED, Sums, index_entries

MOST_SUMS = 2**20  # entries times sums
HALF_LIFE = 64  # epochs, after which an entry that was not touched counts half, in the choice of which to keep


class KeyedSums:
    """The first sum of an entry tells how much evidence it holds."""

    def __init__(self, width: int) -> None:
        self._hold(np.zeros(1, np.uint64), np.zeros(1, np.int32), np.zeros((1, 3, width), np.float32))

    def __len__(self) -> int:
        return int(self.sums.counts[USED])

    def entries(self) -> tuple[Keys, Indices, Singles]:
        return self.sums.keys[: len(self)], self.sums.epochs[: len(self)], self.sums.values[: len(self)]

    def with_room(self, more: int) -> Sums:
        if self.sums.keys.size < min(len(self) + more, self.sums.counts[MOST]):
            self._hold(*self.entries(), more)
        return self.sums

    def transform(self, change: Callable[[Singles], Singles]) -> None:
        keys, epochs, values = self.entries()
        self._hold(keys, epochs, change(values))

    def prune(self) -> None:
        while len(self) >= self.sums.counts[MOST]:
            keys, epochs, values = self.entries()
            worths = values[:, NOW, 0] / (1 + (epochs.max() - epochs) / HALF_LIFE)
            kept = worths > np.median(worths)
            kept[0] = True
            self._hold(keys[kept], epochs[kept], values[kept])

    def merge(self, forks: Sequence[tuple[Keys, Singles]]) -> None:
        """Add what each fork has added to this table. A fork gives its keys and its present sums."""
        own_keys, _, own = self.entries()
        parts = [(own_keys[1:], own[1:, NOW] * (1.0 - len(forks))), *((keys[1:], sums[1:]) for keys, sums in forks)]
        keys, places = np.unique(np.concatenate([keys for keys, _ in parts]), return_inverse=True)
        totals = np.zeros((keys.size + 1, own.shape[2]))
        np.add.at(totals, places + 1, np.concatenate([sums for _, sums in parts]))
        totals[totals[:, 0] <= 0] = 0  # the forks had pruned it
        values = np.repeat(totals[:, None].astype(np.float32), 3, axis=1)
        self._hold(np.append(np.uint64(0), keys), np.zeros(len(values), np.int32), values)
        self.prune()

    def state(self) -> State:
        return dict(zip(("keys", "epochs", "values"), self.entries()))

    def restore(self, stored: Stored) -> None:
        keys, width = stored.array("keys", np.uint64, None), self.sums.values.shape[2]
        stored.require(keys.size, "keys")
        values = stored.array("values", np.float32, keys.size, 3, width)
        self._hold(keys, stored.array("epochs", np.int32, keys.size, within=(0, 2**31)), values)

    def _hold(self, keys: Keys, epochs: Indices, values: Singles, more: int = 0) -> None:
        used, most = keys.size, max(MOST_SUMS // values.shape[2], 2)
        room = max(min(1 << (used + more).bit_length(), most), used)
        self.sums = indexed(keys, epochs, values, room, most)


def indexed(keys: Keys, epochs: Indices, values: Singles, room: int, most: int) -> Sums:
    """A table of these entries, with `room` for so many in all."""
    used = keys.size
    keys, epochs, values = (widened(array, 0, room - used) for array in (keys, epochs, values))
    sums = Sums(np.zeros(2 << (room - 1).bit_length(), np.int32), keys, epochs, values, np.array([used, most]))
    if used > 1:
        index_entries(sums)
    return sums
