"""Rows as signals: vectors of one length, whose entries are a list's positions or a fixed set of named numbers."""

from typing import Any, Self

import numpy as np

from passonce.data.batch import Batch, Faults
from passonce.data.inputs.features import Features
from passonce.data.names import natural
from passonce.errors import BadInput, shown
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import INDEX, KIND_SHIFT, NUMBER, Flags, Floats, Keys
from passonce_kernels.data.scaling import LARGEST
from passonce_kernels.dictionary import signals as compiled
from passonce_kernels.dictionary.signals import SQUARABLE, Moments

LONGEST = 2**16
NOT_NUMBERS = (NUMBER + 1) << KIND_SHIFT  # the least key of a category or a word


class Entries:
    """Which key is which entry. Named entries are in the order of their names; one that is not sent is missing."""

    def __init__(self, keys: Keys, names: list[str] | None = None) -> None:
        self.keys, self.names, self.length = keys, names, keys.size
        self.order = np.argsort(keys)
        self.ascending = keys[self.order]

    @classmethod
    def of(cls, x: Features, row: int) -> Self:
        """The layout that this row sets. Raises `BadInput` if it is no signal."""
        keys = x.keys[x.indptr[row] : x.indptr[row + 1]]
        if not 0 < keys.size <= LONGEST:
            raise BadInput(f"a signal is a list of 1 to {LONGEST:,} numbers, and this has {keys.size:,}")
        if keys[-1] == keys.size - 1:
            return cls(keys.copy())
        if keys[-1] >> KIND_SHIFT == INDEX:
            raise BadInput(
                "a signal's entries are numbered from 0 with none left out: send a list, with null for a gap"
            )
        names = x.names.only(keys).as_dict()
        if keys[-1] >= NOT_NUMBERS:
            raise BadInput(_not_a_number(names.get(int(keys[-1]))))
        named = sorted(((names.get(key, str(key)), key) for key in keys.tolist()), key=lambda pair: natural(pair[0]))
        return cls(np.array([key for _, key in named], np.uint64), [name for name, _ in named])

    def faults(self, batch: Batch) -> Faults:
        x: Features = batch.x
        if self.names is not None:
            strangers = np.flatnonzero(~self._has(x.keys))
            rows = np.searchsorted(x.indptr, strangers, "right") - 1
            names = x.names.as_dict() if strangers.size else {}
            last = dict(zip(rows.tolist(), x.keys[strangers].tolist()))
            return {row: self._stranger(key, names) for row, key in last.items()}
        # Keys ascend, so a row of the right length whose last key is right has all the others right.
        lengths = x.indptr[1:] - x.indptr[:-1]
        wrong = lengths != self.length
        if x.keys.size:
            wrong |= x.keys[x.indptr[1:] - 1] != self.length - 1
        return {row: self._misfit(x, row) for row in wrong.nonzero()[0].tolist()}

    def dense(self, x: Features) -> Floats:
        """Rows that have no faults, with NaN for a gap."""
        if self.names is None:
            return np.require(x.values, requirements=["C", "W"]).reshape(-1, self.length)
        signals = np.full((x.indptr.size - 1, self.length), np.nan)
        rows = np.repeat(np.arange(len(signals)), np.diff(x.indptr))
        signals[rows, self.order[self.ascending.searchsorted(x.keys)]] = x.values
        return signals

    def word(self, signals: Floats) -> list[Any]:
        """Signals in the form in which they came."""
        return signals.tolist() if self.names is None else [dict(zip(self.names, row)) for row in signals.tolist()]

    def name(self, entry: int) -> str:
        return str(entry) if self.names is None else self.names[entry]

    def state(self) -> State:
        return {"keys": self.keys, "names": self.names}

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        keys, names = stored.array("keys", np.uint64, None), stored.value("names", list[str] | None)
        stored.require(0 < np.unique(keys).size == keys.size <= LONGEST, "keys")
        stored.require(names is None or len(names) == keys.size, "names")
        return cls(keys, names)

    def _has(self, keys: Keys) -> Flags:
        return self.ascending.take(self.ascending.searchsorted(keys), mode="clip") == keys

    def _stranger(self, key: int, names: dict[int, str]) -> str:
        if key >= NOT_NUMBERS:
            return _not_a_number(names.get(key))
        return (
            f"this model's signals have no entry {shown(names.get(key, str(key)))}: "
            f"they have the numbers that the first one had, {shown(self.names, 200)}"
        )

    def _misfit(self, x: Features, row: int) -> str:
        keys = x.keys[x.indptr[row] : x.indptr[row + 1]]
        if not keys.size or keys[-1] == keys.size - 1:
            return f"this signal has length {keys.size:,}, and this model's have {self.length:,}: send null for a gap"
        return f"this model's signals are lists of {self.length:,} numbers, with null for a gap, and this is not one"


def _not_a_number(name: str | None) -> str:
    return f"a signal holds only numbers, and {shown(name)} is text: leave that field out, or ignore its column"


class SignalUnits:
    """The atoms see (x − offset)/scale. This one leaves signals as they were sent."""

    def __init__(self, length: int) -> None:
        self.offset, self.scale = np.zeros(length), np.ones(length)

    def convert(self, sent: Floats, seen: int) -> Floats:
        signals = np.empty(sent.shape)
        compiled.standardise(sent, self.offset, self.scale, self.limit(seen), signals)
        return signals

    def limit(self, seen: int) -> float:
        return SQUARABLE

    def observe(self, sent: Floats, weights: Floats) -> None:
        pass

    def settle(self, kept: float) -> None:
        """End a mini-batch, and keep this share of the past."""

    def describe(self) -> Json:
        return {}

    def state(self) -> State:
        return {}

    def restore(self, stored: Stored) -> None:
        pass


class RunningUnits(SignalUnits):
    """Each entry less its mean, over its standard deviation. The cells of a grid `share` one scale."""

    def __init__(self, length: int, share: bool) -> None:
        self.offset, self.scale, self.share = np.zeros(length), np.zeros(length), share
        self.moments = Moments(np.zeros(length), np.zeros(length), np.zeros(length))

    def limit(self, seen: int) -> float:
        """Among n values none is over √n deviations out. A change in an entry that never changed counts as that."""
        return min(1 + seen**0.5, 1000.0)

    def observe(self, sent: Floats, weights: Floats) -> None:
        compiled.observe(self.moments, sent, weights)

    def settle(self, kept: float) -> None:
        self.moments.mass[:] *= kept
        self.offset, self.scale = self.moments.mean.copy(), self.moments.deviation.copy()
        if self.share:
            self.scale[:] = self.scale.mean()

    def describe(self) -> Json:
        return {"offset": self.offset.tolist(), "scale": self.scale.tolist()}

    def state(self) -> State:
        return {"offset": self.offset, "scale": self.scale, **self.moments._asdict()}

    def restore(self, stored: Stored) -> None:
        def array(name: str, least: float) -> Floats:
            return stored.array(name, np.float64, self.offset.size, within=(least, 2 * LARGEST))

        self.offset, self.scale = array("offset", -2 * LARGEST), array("scale", 0)
        self.moments = Moments(array("mass", 0), array("mean", -2 * LARGEST), array("deviation", 0))
