"""The member that learns whole numbers as categories, where that helps, as it does for ids and postcodes."""

from collections.abc import Iterator, Sequence

import numpy as np

from passonce.data.warmup import Examples
from passonce.learners.base.keyed_sums import KeyedSums
from passonce.learners.base.member import Member, Prior, Problem, Run, Standing
from passonce.learners.base.protocol import Part, Weight
from passonce.learners.base.structured import fields_of, restored, widened, within
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import KINDS, Bytes, Floats, Ints, Singles
from passonce_kernels.auto.codes import (
    FIELD,
    FIELD_BITS,
    MOST_FIELDS,
    PRECISIONS,
    Effects,
    learn_effects,
    predict_effects,
)
from passonce_kernels.data.keyed_sums import EPOCH_START, NOW, PAST

MOST_OUTPUTS = 64  # with more, the table would hold too few values to help
HURDLE, MEMORY = 3.0, 50_000  # the nats that a prior must have saved, over this many examples


class Codes(Member):
    name, priors = "codes", {"codes": Prior(1.0, 3.0)}

    def __init__(self, problem: Problem, sample: Examples) -> None:
        super().__init__(problem, sample)
        self.forked, self.field_of = False, np.zeros(0, np.uint8)
        self.fields, self.savings = np.zeros(MOST_FIELDS + 1, FIELD), np.zeros((MOST_FIELDS + 1, len(PRECISIONS)))
        self.precisions = np.zeros((3, MOST_FIELDS + 1))
        self.table = KeyedSums(2 * min(problem.outputs, MOST_OUTPUTS))
        self.effects: Effects | None = None

    def learn(self, run: Run, out: Floats) -> None:
        if self.problem.outputs <= MOST_OUTPUTS:
            entries = min(run.rows.indptr.item(-1) - run.rows.indptr.item(0), MOST_FIELDS * run.labels.size)
            entries += min(run.rows.kinds.size, MOST_FIELDS) * run.replays
            known = self._effects(run, entries), run.layout, run.rows, run.labels, run.margins, run.beliefs
            version = PAST if run.stale else NOW
            run.call(learn_effects, *known, run.epoch, version, self.problem.regression, not self.forked, out[0])

    def predict(self, run: Run, out: Floats, weights: Floats) -> None:
        if len(self.table) > 1 or run.replays:
            run.call(predict_effects, self._effects(run, 0), run.layout, run.rows, out[0])

    def begin_epoch(self, t: int, length: int) -> None:
        if not self.fields.item(0)[0]:  # no field has been admitted
            return
        self.savings *= 1 - min(length or 256, MEMORY // 2) / MEMORY
        self.precisions[PAST] = self.precisions[EPOCH_START]
        self._choose_priors()

    def review(self, t: int, standing: Standing) -> int:
        self.table.prune()
        return 0

    def restart(self, t: int, kept: int) -> None:
        self.table = KeyedSums(2 * min(self.problem.outputs, MOST_OUTPUTS))
        self.savings[:] = self.precisions[:] = 0

    def add_class(self) -> None:
        def with_class(values: Singles) -> Singles:
            if values.shape[2] == 2:  # one logit u becomes a softmax of two, (-u/2, u/2)
                values = np.tile(values, 2) * np.array([1, -0.5, 1, 0.5], np.float32)
            return widened(values, 2, 2)

        self.table.transform(with_class) if self.problem.outputs <= MOST_OUTPUTS else self.restart(0, 0)

    def other_weights(self, weights: Floats, top: int) -> Iterator[Weight]:
        fields, values, effects, _ = self._known()
        for n in np.argsort(-np.abs(effects).max(axis=1, initial=0), kind="stable")[:top].tolist():
            yield Weight(int(self.fields["column"][fields[n]]), f"={values[n]:.0f}", weights[0] * effects[n])

    def importances(self, weights: Floats, curvature: float) -> Iterator[tuple[int, float]]:
        fields, _, effects, masses = self._known()
        for field in np.unique(fields).tolist():
            own = fields == field
            shares = masses[own] / max(masses[own].sum(), curvature, 1e-9)  # the other rows have no effect
            variance = shares @ (effects[own] ** 2).mean(axis=1)
            yield int(self.fields["column"][field]), float(weights[0] ** 2 * variance)

    def forget_examples(self) -> None:
        self.fields["highest"] = -1e300

    def fork(self) -> None:
        self.forked = True

    def merge(self, forks: Sequence["Codes"], parts: Sequence[Part], kinds: Bytes, base: Floats) -> None:
        tables = []
        for fork, part in zip(forks, parts):
            keys, _, values = fork.table.entries()
            order = part.classes.argsort() if 1 < self.problem.outputs <= MOST_OUTPUTS else slice(None)
            tables.append((keys, values[:, NOW].reshape(keys.size, -1, 2)[:, order].reshape(keys.size, -1)))
        self.table.merge(tables)
        self.savings[:] = np.mean([fork.savings for fork in forks], axis=0)
        self._choose_priors()
        self.forked = False

    def state(self, width: int) -> State:
        used = slice(self.fields["column"][0] + 1)
        parts = {"fields": fields_of(self.fields[used]), "savings": self.savings[used], "table": self.table.state()}
        return parts | {"precisions": self.precisions[:, used], "forked": self.forked}

    def restore(self, stored: Stored, width: int) -> None:
        fields = restored(stored.part("fields"), FIELD, None)
        sound = 0 < fields.size == fields["column"][0] + 1 <= MOST_FIELDS + 1
        stored.require(sound and within(fields["column"][1:], KINDS, width), "fields")
        self.precisions[:, : fields.size] = stored.array("precisions", np.float64, 3, fields.size, within=(0, np.inf))
        self.fields[: fields.size], self.field_of = fields, np.zeros(width, np.uint8)
        self.field_of[fields["column"][1:]] = np.arange(1, fields.size)
        self.savings[: fields.size] = stored.array("savings", np.float64, fields.size, len(PRECISIONS))
        self.forked = stored.value("forked", bool)
        self.table.restore(stored.part("table"))

    def _choose_priors(self) -> None:
        best = np.take(PRECISIONS, self.savings.argmax(axis=1)) * (self.savings.max(axis=1) > HURDLE)
        self.precisions[NOW] = self.precisions[EPOCH_START] = best

    def _effects(self, run: Run, more: int) -> Effects:
        sums = self.table.with_room(more)
        if self.effects is None or self.effects.sums is not sums or self.field_of.size < run.rows.kinds.size:
            self.field_of = grown(self.field_of, run.rows.kinds.size)
            scratch = np.zeros((2, MOST_FIELDS + 1), np.int64), np.zeros((2, self.problem.outputs))
            self.effects = Effects(sums, self.fields, self.precisions, self.savings, self.field_of, *scratch)
        return self.effects

    def _known(self) -> tuple[Ints, Floats, Floats, Floats]:
        """The field, value, effects and evidence of each entry that moves an answer, and whose key tells them."""
        keys, _, sums = self.table.entries()
        fields, values = (keys & FIELD_BITS).astype(np.int64), (keys & ~FIELD_BITS).view(np.float64)
        precisions = self.precisions[NOW, np.minimum(fields, MOST_FIELDS)]
        used = (precisions > 0) & (np.abs(values) < 2**46)
        curvatures, pulls = sums[used, NOW, ::2].astype(float), sums[used, NOW, 1::2]
        return fields[used], values[used], pulls / (curvatures + precisions[used, None]), curvatures.mean(axis=1)
