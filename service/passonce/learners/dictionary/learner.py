"""Learns what signals look like, with no labels: each is coded as a sparse mix of atoms, which are learned too."""

import numpy as np

from passonce.data.batch import Batch, Faults, Notice
from passonce.errors import BadInput
from passonce.learners.base.protocol import Learner, Scorer, Served
from passonce.learners.dictionary.coder import LOSSES, Coder
from passonce.learners.dictionary.signals import Entries
from passonce.learners.dictionary.spec import DictionarySpec, atom_count, require_groups
from passonce.metrics.losses import Losses
from passonce.metrics.tally import Tally
from passonce.spec import Task
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.dictionary.signals import MISFIT, NONZEROS

EXPLAINED = 5  # entries that an explanation lists


class DictionaryLearner(Learner):
    spec_type = DictionarySpec

    def __init__(self, spec: DictionarySpec) -> None:
        if key := "task" if spec.task else spec.threshold is not None and "threshold":
            raise BadInput(f"a dictionary learns without labels, so it has no {key}: leave that key out")
        if spec.patch and not spec.grid:
            raise BadInput('patch needs the grid on which a signal lies, such as "grid": [28, 23]')
        if spec.grid:
            atom_count(spec, spec.grid[0] * spec.grid[1])
        require_groups(spec)
        self.spec, self.tally = spec, Tally(*LOSSES)
        self.coder: Coder | None = None  # until the first signal

    def sample(self) -> list[Json]:
        length = self.spec.grid[0] * self.spec.grid[1] if self.spec.grid else 4
        return [{"x": [(n + j * j) % 5 for j in range(length)]} for n in range(3)]

    def check(self, batch: Batch, task: Task | None = None) -> Faults:
        if self.coder:
            return self.coder.layout.faults(batch)
        faults = {}
        for row in range(len(batch)):
            try:
                layout = Entries.of(batch.x, row)
                atom_count(self.spec, layout.length)
            except BadInput as error:
                faults[row] = error.detail
            else:
                return layout.faults(batch) | faults
        return faults

    def learn(
        self, batch: Batch, served: Served | None = None, task: Task | None = None, delays: Ints | None = None
    ) -> Losses:
        self.coder = self.coder or Coder(self.spec, Entries.of(batch.x, 0))
        losses = self.coder.learn(batch)
        self.tally.add(losses, batch.weights)
        return dict(zip(LOSSES, losses))

    def relearn(self, batch: Batch) -> None:
        assert self.coder
        self.coder.learn(batch)

    def predict(self, batch: Batch, explain: bool = False) -> list[Json]:
        if not self.coder:
            return [{"y": None} for _ in range(len(batch))]
        sent = _signals(self.coder, batch)
        coded = self.coder.code(sent)
        parts = zip(self.coder.layout.word(coded.y), coded.codes.tolist(), self.coder.novelty(coded).tolist())
        answers = [{"y": y, "code": code, "score": score} for y, code, score in parts]
        for row, answer in enumerate(answers if explain else ()):
            answer["explanation"] = _worst_entries(self.coder, sent[row], coded.y[row])
        return answers

    def scorer(self) -> Scorer:
        return SignalScorer(self.coder)

    def metrics(self) -> Json:
        return self.tally.report(_metrics)

    def reset_metrics(self) -> None:
        self.tally = Tally(*LOSSES)

    def forget_examples(self) -> None:
        if self.coder:
            self.coder.atoms.sums.spares[:] = 0

    def weights(self, top: int) -> Json:
        if not self.coder:
            return {"atoms": []}
        shape = {"grid": self.spec.grid and list(self.spec.grid), "fields": self.coder.layout.names}
        found = {"atoms": self.coder.atoms.rows.tolist(), **self.coder.units.describe()}
        return found | {key: value for key, value in shape.items() if value}

    def size(self) -> dict[str, int]:
        atoms, features = self.coder.atoms.rows.shape if self.coder else (0, 0)
        kept = int(self.coder.atoms.sums.spares.any(axis=1).sum()) if self.coder else 0
        return {"features": features, "atoms": atoms, "kept_examples": kept}

    def notices(self) -> list[Notice]:
        if self.tally.count < 100 or self.tally.totals[NONZEROS]:
            return []
        detail = "every code so far is 0: the signals never vary, or the penalty is too strong for their size"
        return [Notice("empty_codes", f"{detail}. Lower l1 or strength, or leave both out")]

    def state(self) -> State:
        return self.coder.state() | {"metrics": self.tally.state()} if self.coder else {}

    def restore(self, stored: Stored) -> None:
        if "layout" not in stored:
            return
        layout = Entries.restored(stored.part("layout"))
        try:
            self.coder = Coder(self.spec, layout)
        except BadInput:
            raise stored.fault("layout", "does not fit the spec") from None
        self.coder.restore(stored)
        self.tally.restore(stored.part("metrics"))
        stored.require(self.tally.totals.min() >= 0 and (self.tally.latest() >= 0).all(), "metrics")


class SignalScorer(Scorer):
    def __init__(self, coder: Coder | None) -> None:
        self.coder, self.tally = coder, Tally(*LOSSES)

    def add(self, batch: Batch) -> None:
        if not self.coder:
            raise BadInput("this model has learned nothing yet, so there is nothing to test")
        batch = batch.without(np.flatnonzero(batch.weights == 0).tolist())
        self.tally.add(self.coder.code(_signals(self.coder, batch)).losses[:MISFIT], batch.weights)

    def report(self) -> Json:
        return self.tally.overall(_metrics) | {"warnings": []}


def _metrics(sums: dict[str, float]) -> Json:
    loss, squared_error, nonzeros = (sums[name] / sums["weight"] for name in LOSSES)
    return {"loss": loss, "rmse": squared_error**0.5, "nonzeros": nonzeros}


def _signals(coder: Coder, batch: Batch) -> Floats:
    if faults := coder.layout.faults(batch):
        raise batch.first_fault(faults)
    return coder.layout.dense(batch.x)


def _worst_entries(coder: Coder, sent: Floats, y: Floats) -> list[Json]:
    """The entries that the reconstruction misses by most, in the atoms' units."""
    actual, fitted = coder.units.convert(np.array([sent, y]), coder.updated)
    misses = np.nan_to_num(np.abs(actual - fitted))
    worst = [j for j in np.argsort(-misses, kind="stable")[:EXPLAINED].tolist() if misses[j]]
    return [{"feature": coder.layout.name(j), "value": float(sent[j]), "expected": float(y[j])} for j in worst]
