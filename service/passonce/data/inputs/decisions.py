"""Contexts with their candidates, the input of a model that chooses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from passonce.data.inputs.features import Features
from passonce.data.inputs.offsets import gather, join_offsets
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats, Ints

ALL_OFFERED, ONLY_CHOSEN, FIRST_ACTIONS = range(3)  # which of a decision's candidates are at hand


@dataclass(slots=True)
class Decisions:
    """Decision d is the rows from `ends[d]` to `ends[d + 1]`: its context, and then each of its candidates."""

    rows: Features
    ends: Ints
    choices: Ints  # among its candidates, or -1
    probabilities: Floats  # with which each was chosen, or 1
    scopes: Ints  # what its candidates are: ALL_OFFERED, ONLY_CHOSEN or FIRST_ACTIONS

    @property
    def indptr(self) -> Ints:
        """Offsets that tell each decision's size: its features and its rows."""
        return self.rows.indptr[self.ends] + self.ends

    @property
    def counts(self) -> Ints:
        """Of candidates."""
        return self.ends[1:] - self.ends[:-1] - 1

    @property
    def chosen(self) -> Ints:
        """The rows."""
        return self.ends[:-1] + 1 + self.choices

    @property
    def met(self) -> tuple[str, ...]:
        return self.rows.met

    def slice(self, start: int, stop: int) -> "Decisions":
        ends, own = self.ends[start : stop + 1], slice(start, stop)
        rows = self.rows.slice(ends[0], ends[-1])
        return Decisions(rows, ends - ends[0], self.choices[own], self.probabilities[own], self.scopes[own])

    def take(self, rows: Ints) -> "Decisions":
        ends, at = gather(self.ends, rows)
        return Decisions(self.rows.take(at), ends, self.choices[rows], self.probabilities[rows], self.scopes[rows])

    def only_chosen(self) -> "Decisions":
        rows, count = self.rows.take(np.column_stack([self.ends[:-1], self.chosen]).ravel()), self.choices.size
        scopes = np.where(self.counts > 1, ONLY_CHOSEN, self.scopes)
        return Decisions(rows, 2 * np.arange(count + 1), np.zeros(count, np.int64), self.probabilities, scopes)

    @classmethod
    def join(cls, parts: Sequence["Decisions"]) -> Self:
        rest = (np.concatenate([getattr(p, name) for p in parts]) for name in ("choices", "probabilities", "scopes"))
        return cls(Features.join([part.rows for part in parts]), join_offsets([part.ends for part in parts]), *rest)

    def state(self) -> State:
        made = {"choices": self.choices, "probabilities": self.probabilities, "scopes": self.scopes}
        return {"rows": self.rows.state(), "count": int(self.ends[-1]), "ends": self.ends, **made}

    @classmethod
    def restored(cls, stored: Stored, rows: int) -> Self:
        found = cls(
            Features.restored(stored.part("rows"), count := stored.count("count")),
            stored.offsets("ends", rows, count),
            stored.array("choices", np.int64, rows, within=(-1, count)),
            stored.array("probabilities", np.float64, rows, within=(5e-324, 2)),
            stored.array("scopes", np.int64, rows, within=(0, 3)),
        )
        stored.require((found.choices < found.counts).all(), "choices")
        return found
