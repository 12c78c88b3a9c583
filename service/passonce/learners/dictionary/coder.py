"""A stream of signals, cut into mini-batches by count alone, so that requests leave no trace in the result."""

from typing import NamedTuple

import numpy as np

from passonce.data.batch import Batch
from passonce.learners.dictionary.atoms import Atoms, Patches
from passonce.learners.dictionary.signals import Entries, RunningUnits, SignalUnits
from passonce.learners.dictionary.spec import DictionarySpec, atom_count, code_penalty
from passonce.metrics.tally import Tally
from passonce.penalties.spec import PenaltySpec
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats
from passonce_kernels.dictionary import novelty
from passonce_kernels.dictionary.signals import COST, MISFIT, rebuild

MINI_BATCH, PATCH_MINI_BATCH = 256, 32
LIGHTEST, HEAVIEST = 1e-30, 1e30  # weights, so that no sum overflows or vanishes
FADING = 2  # signal t weighs t to this power, because early codes came from poor atoms
LOSSES = ("loss", "squared_error", "nonzeros")


class Coded(NamedTuple):
    signals: Floats  # in the atoms' units, with the gaps filled
    codes: Floats
    y: Floats
    losses: Floats  # a column a signal


class Coder:
    """All that a dictionary has once it knows its signals. Between two mini-batches its codes do not change."""

    def __init__(self, spec: DictionarySpec, layout: Entries) -> None:
        self.spec, self.layout, length = spec, layout, layout.length
        count = atom_count(spec, length)
        penalty = code_penalty(spec, count, length)
        as_sent = spec.l1 is not None or PenaltySpec.of(spec.penalty or "l1").strength is not None
        self.units = SignalUnits(length) if as_sent else RunningUnits(length, share=spec.grid is not None)
        self.atoms = (
            Patches(count, spec.grid, spec.patch, penalty)
            if spec.grid and spec.patch
            else Atoms(count, length, penalty)
        )
        self.history = Tally("misfit", "cost")  # what novelty is measured against; it counts the signals too
        self.ranked: Floats | None = None
        self.updated = 0  # the signals seen at the last update

    def code(self, sent: Floats) -> Coded:
        signals, y, losses = self.units.convert(sent, self.updated), np.empty(sent.shape), np.empty((5, len(sent)))
        codes = self.atoms.encode(signals, losses[COST])
        rebuild(sent, signals, codes, self.atoms.rows, self.units.offset, self.units.scale, y, losses)
        return Coded(signals, codes, y, losses)

    def novelty(self, coded: Coded) -> Floats:
        if self.ranked is None:
            later_half = -(-self.history.count // 2)  # the first signals met poor atoms, and would hide any novelty
            self.ranked = np.sort(self.history.latest()[:-1, -later_half:])
        scores = np.empty(len(coded.y))
        novelty.score(self.ranked, coded.losses[MISFIT:], scores)
        return scores

    def learn(self, batch: Batch) -> Floats:
        """Returns the losses that each signal had before it was learned."""
        sent, weights = self.layout.dense(batch.x), np.minimum(np.maximum(batch.weights, LIGHTEST), HEAVIEST)
        losses, start = np.empty((len(LOSSES), len(sent))), 0
        while start < len(sent):
            due = self._due()
            rows = slice(start, start + due - self.history.count)
            coded = self.code(sent[rows])
            self.atoms.add(self.history.count, coded.signals, coded.codes, weights[rows])
            self.units.observe(sent[rows], weights[rows])
            self.history.add(coded.losses[MISFIT:], weights[rows])
            losses[:, rows], start = coded.losses[:MISFIT], rows.stop
            if self.history.count == due:
                self._update()
        self.ranked = None
        return losses

    def state(self) -> State:
        return {
            "layout": self.layout.state(),
            "units": self.units.state(),
            "dictionary": self.atoms.state(),
            "history": self.history.state(),
            "updated": self.updated,
        }

    def restore(self, stored: Stored) -> None:
        self.units.restore(stored.part("units"))
        self.atoms.restore(stored.part("dictionary"))
        self.history.restore(stored.part("history"))
        self.updated = stored.count("updated")
        stored.require(self.history.written, "history")
        stored.require(self.updated <= self.history.count < self._due(), "updated")

    def _due(self) -> int:
        """The count at which this mini-batch ends. They are short at first, so that few signals give a useful model."""
        remembered = int(min(self.updated, self.spec.half_life or self.updated))
        return self.updated + min(max(remembered // 8, 1), PATCH_MINI_BATCH if self.spec.patch else MINI_BATCH)

    def _update(self) -> None:
        seen = self.updated = self.history.count
        kept = 0.5 ** ((self._due() - seen) / self.spec.half_life) if self.spec.half_life else 1.0
        self.units.settle(kept)
        self.atoms.update(seen, min(kept, (seen / self._due()) ** FADING))
