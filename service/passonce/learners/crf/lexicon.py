"""Gives each feature of a token a column and keeps its name, up to a budget; past it, new ones share hashed slots."""

from collections.abc import Iterable

import numpy as np

from passonce import limits
from passonce.data.inputs.tokens import Tokens
from passonce.learners.crf.templates import Templates
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import Indices, Ints
from passonce_kernels.crf import lexicon as compiled
from passonce_kernels.crf.templates import NEWLINE


class Lexicon:
    def __init__(self, templates: Templates) -> None:
        self.templates, self.exact, self.slots = templates, 0, 0
        self.keys = np.zeros(0, np.uint64)
        self.spellings, self.spelled = np.zeros(0, np.uint8), 0  # a line for each key, and the bytes in use
        self._index(0)

    @property
    def width(self) -> int:
        return 1 + self.exact + self.slots

    def learn(self, x: Tokens, budget: int) -> Indices:
        """(tokens, templates). New features get columns of their own while there are fewer than `budget`."""
        keys = self.templates.keys(x)
        room = 0 if self.slots else max(0, min(budget - self.exact, keys.size))
        if 2 * (self.exact + room) > len(self.table):
            self._index(self.exact + room)
        slots = self.slots or max(budget // 4, 16)
        columns, origins, shared = compiled.look_up(self.table, self.exact, slots, room, keys.ravel())
        self.slots = slots if shared else self.slots
        if origins.size:
            text = np.frombuffer(self.templates.spellings(x, origins), np.uint8)
            exact, spelled = self.exact + origins.size, self.spelled + text.size
            self.keys, self.spellings = grown(self.keys, exact), grown(self.spellings, spelled)
            self.keys[self.exact : exact], self.spellings[self.spelled : spelled] = keys.ravel()[origins], text
            self.exact, self.spelled = exact, spelled
        return columns.reshape(keys.shape)

    def find(self, x: Tokens) -> Indices:
        """As `learn`, changing nothing. A feature that was never learned has column 0, or a shared slot."""
        keys = self.templates.keys(x)
        return compiled.look_up(self.table, self.exact, self.slots, 0, keys.ravel())[0].reshape(keys.shape)

    def shrink(self, budget: int) -> None:
        """Forget the shared slots, and the features that came last, which tend to be the rarest."""
        self.exact, self.slots = min(self.exact, budget), 0
        self.spelled = int(self._ends()[self.exact])
        self._index(self.exact)

    def names(self, columns: Iterable[int]) -> list[str]:
        ends = self._ends()
        return [
            self.templates.name(self.spellings[ends[column - 1] : ends[column] - 1].tobytes())
            if column <= self.exact
            else f"(shared slot {column - self.exact - 1})"
            for column in columns
        ]

    def state(self) -> State:
        return {"keys": self.keys[: self.exact], "slots": self.slots, "spellings": self.spellings[: self.spelled]}

    def restore(self, stored: Stored) -> None:
        self.keys, self.spellings = stored.array("keys", np.uint64, None), stored.array("spellings", np.uint8, None)
        self.exact, self.slots, self.spelled = (
            self.keys.size,
            stored.count("slots", limits.WEIGHTS),
            self.spellings.size,
        )
        stored.require(self._ends().size == self.exact + 1, "spellings")
        self._index(self.exact)

    def _ends(self) -> Ints:
        return np.append(0, np.flatnonzero(self.spellings[: self.spelled] == NEWLINE) + 1)

    def _index(self, room: int) -> None:
        """Index the keys anew, in a table that `room` keys would fill by half at most."""
        self.table = np.zeros((2 << room.bit_length(), 2), np.uint64)
        compiled.index(self.table, self.keys[: self.exact])
