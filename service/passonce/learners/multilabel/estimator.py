"""A probability for each label. Words are learned as pairs; a table's fields also by an estimator for each label."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from passonce.data.fields import Fields
from passonce.learners.auto.estimator import Linear
from passonce.learners.base.protocol import NEVER, Estimator, Weight
from passonce.learners.base.structured import fields_of, filled
from passonce.learners.pairs.member import entries_of, only
from passonce.learners.pairs.table import LARGEST, Pairs
from passonce.state import State, Stored
from passonce_kernels.arrays import CATEGORY, NUMBER, TEXT, WORD, Flags, Floats, Ints, Rows
from passonce_kernels.pairs.labels import EVIDENCE_UNIT, LABEL, TERMS, Blends, relative_weights, run_labels

WITH_TREES = 32  # the first labels, whose estimators are the spec's; later ones are linear
WIDE, SPARSE = 1024, 16  # numbers are a sparse vector once they are this many, and this many times a row's
BIAS_PRIOR = 4.0
# The means and variances of the blend's terms: without estimators, and with them.
PRIORS = {False: ([0, 1.5, 0, 0], [1, 0.3, 0.03, 0]), True: ([0, 0.2, 0, 0.9], [0.3, 0.3, 0.03, 0.3])}
NO_LABELS, NO_WEIGHTS = np.zeros((0, 0), bool), np.zeros(0)


class LabelsEstimator:
    """The first row with any feature tells whether the data is a table: it has a number, or no word."""

    def __init__(self, spec: Any, estimator_type: type[Estimator], fields: Fields) -> None:
        self.spec, self.estimator_type, self.fields = spec, estimator_type, fields
        self.tabular: bool | None = None
        self.usual_weight = np.zeros(2)  # and how many rows that is the mean of
        self.estimators: list[Estimator] = []  # by label, if it is tabular
        self.pairs = Pairs(0)
        self.blends = Blends(
            np.zeros(0, LABEL), np.zeros((0, TERMS)), np.zeros((0, TERMS, TERMS)), np.zeros((2, TERMS))
        )

    def __len__(self) -> int:
        return self.blends.labels.size

    def use(self, spec: Any) -> None:
        self.spec = spec
        for estimator in self.estimators:
            estimator.spec = spec

    def add_label(self) -> None:
        labels, means, covariances, scratch = self.blends
        mean, variances = PRIORS[bool(self.tabular)]
        labels = np.append(labels, filled(1, LABEL, variance=BIAS_PRIOR))
        self.blends = Blends(labels, np.vstack([means, mean]), np.vstack([covariances, [np.diag(variances)]]), scratch)
        self.pairs.add_output()
        if self.tabular:
            self.estimators.append(self._new_estimator(len(self.estimators)))

    def learn(self, rows: Rows, y: Flags, weights: Floats, delays: Ints | None = None, again: bool = False) -> Floats:
        """Learn the rows in turn, and return the probabilities that each had just before."""
        out, start = np.empty(y.shape), 0
        while start < weights.size:
            stop, tabular = self._next_turn(rows, start)
            if stop > start:
                run, some = slice(start, stop), rows._replace(indptr=rows.indptr[start : stop + 1])
                self._learn(some, y[run], weights[run], None if delays is None else delays[run], again, out[run])
            if stop < weights.size:
                self._turn(tabular)
            start = stop
        return out

    def predict(self, rows: Rows) -> Floats:
        out, fields = np.empty((rows.indptr.size - 1, len(self))), self._fields_of(rows)
        others = self._odds(out.shape, lambda _, estimator: estimator.predict(fields).values)
        known = self.blends, rows, NO_LABELS, NO_WEIGHTS, others, out, False
        self.pairs.run(rows, lambda table, start: run_labels(table, *known, start))
        return out

    def patience(self) -> int:
        return min((estimator.patience() for estimator in self.estimators), default=NEVER)

    def weights(self, width: int, top: int) -> Iterator[tuple[int, Weight]]:
        """At least the largest, each with its label."""
        means = self.blends.means
        columns, labels, effects = self.pairs.effects(means[:, 1], EVIDENCE_UNIT * means[:, 2])
        if self.tabular:  # the estimators speak for the fields
            effects *= self.fields.vocabulary.kinds[columns] > CATEGORY
        for n in np.argsort(-np.abs(effects), kind="stable")[:top].tolist():
            yield int(labels[n]), Weight(int(columns[n]), "", effects[n : n + 1])
        for label, estimator in enumerate(self.estimators):
            table = estimator.coefficients(width)
            largest = np.argsort(-np.abs(table[:, 0]), kind="stable")[:top].tolist()
            for weight in (*(Weight(j, "", table[j]) for j in largest), *estimator.other_weights(width, top)):
                yield label, weight._replace(values=means[label, 3] * weight.values)

    def size(self) -> dict[str, int]:
        sizes = [estimator.size() for estimator in self.estimators]
        trees = {"trees": sum(size.get("trees", 0) for size in sizes)} if sizes else {}
        kept = max((size["kept_examples"] for size in sizes), default=0)
        return {"pairs": len(self.pairs), **trees, "kept_examples": kept}

    def forget_examples(self) -> None:
        for estimator in self.estimators:
            estimator.forget_examples()

    def state(self, width: int) -> State:
        labels, means, covariances, _ = self.blends
        return {
            "tabular": self.tabular,
            "usual_weight": self.usual_weight,
            "pairs": self.pairs.state(width),
            "labels": {name: column for name, column in fields_of(labels).items() if name not in ("odds", "factor")},
            "means": means,
            "covariances": covariances,
            "estimators": {str(n): each.state(width) for n, each in enumerate(self.estimators)},
        }

    def restore(self, stored: Stored, width: int, count: int) -> None:
        self.tabular = stored.value("tabular", bool | None)
        self.usual_weight = stored.array("usual_weight", np.float64, 2, within=(0, np.inf))
        labels, self.pairs = np.zeros(count, LABEL), Pairs(count)
        for name, least in ("count", 0), ("bias", -LARGEST), ("variance", 0):
            labels[name] = stored.part("labels").array(name, np.float64, count, within=(least, LARGEST))
        means = stored.array("means", np.float64, count, TERMS, within=(-LARGEST, LARGEST))
        covariances = stored.array("covariances", np.float64, count, TERMS, TERMS, within=(-LARGEST, LARGEST))
        self.blends = Blends(labels, means, covariances, self.blends.terms)
        self.pairs.restore(stored.part("pairs"), width)
        self.estimators = [self._new_estimator(n) for n in range(count if self.tabular else 0)]
        for n, estimator in enumerate(self.estimators):
            estimator.restore(stored.part("estimators").part(str(n)), width)

    def _next_turn(self, rows: Rows, start: int) -> tuple[int, bool]:
        """The next row at which the data proves to be a table or not to be one, and which; or the number of rows."""
        indptr = rows.indptr[start:]
        if self.tabular is False:
            return rows.indptr.size - 1, False
        lengths, columns = np.diff(indptr), rows.columns[indptr[0] : indptr[-1]]
        kinds, row_of = rows.kinds[columns], np.repeat(np.arange(lengths.size), lengths)
        if self.tabular is None and columns.size:
            first = slice(lengths[row_of[0]])
            own = self.fields.kinds[self.fields.of_column[columns[first][kinds[first] <= NUMBER]]] != TEXT  # no length
            return start + int(row_of[0]), bool(own.any() or not (kinds[first] == WORD).any())
        most = np.maximum(WIDE, SPARSE * lengths[row_of])
        if (far := np.flatnonzero((kinds <= NUMBER) & (columns > most))).size:
            far = far[np.cumsum(rows.kinds <= NUMBER)[columns[far]] > most[far]]
        return start + int(row_of[far[0]] if far.size else lengths.size), False

    def _turn(self, tabular: bool) -> None:
        mean, variances = PRIORS[tabular]
        self.tabular, self.blends.means[:], self.blends.covariances[:] = tabular, mean, np.diag(variances)
        self.estimators = [self._new_estimator(n) for n in range(len(self) if tabular else 0)]

    def _learn(self, rows: Rows, y: Flags, weights: Floats, delays: Ints | None, again: bool, out: Floats) -> None:
        def learn(label: int, estimator: Estimator) -> Floats:
            examples = fields, y[:, label].astype(np.float64), weights
            if again and self.blends.labels["count"][label]:  # else it is new, and has had no first pass
                return estimator.relearn(*examples).values
            return (estimator.learn(*examples) if delays is None else estimator.learn_late(*examples, delays)).values

        fields = self._fields_of(rows)
        counts = relative_weights(self.usual_weight, weights)
        known = self.blends, rows, y, counts, self._odds(y.shape, learn), out, not again
        self.pairs.run(rows, lambda table, start: run_labels(table, *known, start))

    def _fields_of(self, rows: Rows) -> Rows:
        return only(rows, rows.kinds[rows.columns[entries_of(rows)]] <= CATEGORY) if self.estimators else rows

    def _odds(self, shape: tuple[int, ...], chances: Callable[[int, Estimator], Floats]) -> Floats:
        """The log odds that each label's estimator gives; 0 with none."""
        odds = np.zeros(shape)
        for label, estimator in enumerate(self.estimators):
            logs = np.log(chances(label, estimator).clip(1e-9))
            odds[:, label] = logs[:, 1] - logs[:, 0]
        return odds

    def _new_estimator(self, label: int) -> Estimator:
        estimator = (self.estimator_type if label < WITH_TREES else Linear)(self.spec, "classification")
        estimator.name_of, estimator.fields = self.fields.vocabulary.name, self.fields
        estimator.add_class()
        if isinstance(estimator, Linear):
            estimator.sorted = None  # a rare label cannot rule out a sorted stream, so each would keep all its rows
        return estimator
