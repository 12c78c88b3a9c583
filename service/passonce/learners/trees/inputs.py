"""Decides what the trees see: which numbers, which categories, and which ids and pairs of ids."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from passonce.data.scaling import VECTOR_COLUMNS
from passonce.data.warmup import Examples
from passonce.learners.base.keyed_sums import KeyedSums
from passonce.learners.base.member import Problem, Run
from passonce.learners.base.structured import enlarged, fields_of, filled, restored, within
from passonce.learners.trees import ids
from passonce.state import State, Stored
from passonce_kernels.arrays import CATEGORY, DATES, KINDS, NUMBER, Bytes, Floats, Ints, Rows, Singles
from passonce_kernels.data.keyed_sums import NOW, PAST
from passonce_kernels.structured import record
from passonce_kernels.trees.gradients import shuffled
from passonce_kernels.trees.inputs import COLUMN, SHRINKAGE, STATISTIC, Layout, learn_inputs, read_inputs, targets_of

MOST_NUMBERS, MOST_CATEGORIES = 384, 64  # inputs
RANKS = 48  # values of one category that get a rank; with more, it is an id
MOST_IDS, PAIRED_IDS = 16, 9
PAIRED_VALUES, REPEATS = 12, 4  # that a field must have shown, to be paired with others
GRAIN = 0.1  # of an id's mean label, in standard deviations
TAME = 8.0  # standard deviations
RARE, DENSE = 1 / 64, 1 / 16  # shares of the rows

MEASURE, RANK, MEAN, SHARE = range(4)
INPUT = record(
    role=np.uint8,
    column=np.int64,  # one of its field's
    other=np.int64,  # and of the other field of a pair; else the same
    ranks=np.int64,
)


class Inputs:
    layout: Layout

    def __init__(self, problem: Problem) -> None:
        self.problem, self.table, self.totals = problem, KeyedSums(2), np.array([0.0, 0.0, GRAIN])
        self.inputs, self.ids = np.zeros(0, INPUT), np.zeros(0, np.int64)  # a column of each id's field
        self._hold(np.zeros(KINDS, COLUMN), np.zeros(0, STATISTIC))

    def __len__(self) -> int:
        return self.inputs.size

    def fit(self, sample: Examples, y: Floats) -> None:
        """`y` holds the sample's labels in standard units."""
        columns, targets = self._columns(sample.rows), self._targets(y)
        columns["sightings"] = np.bincount(sample.rows.columns, minlength=columns.size)
        columns["rank"] = np.bincount(sample.rows.columns, targets[sample.row_of_entries()], columns.size)
        self.totals[1:], sightings = (targets.mean(), GRAIN * max(targets.std(), 0.1)), columns["sightings"].copy()
        self._admit(y.size, sample.rows.kinds)
        self._find_category_ids(sample.rows.kinds, sightings)
        self.find_number_ids(self.read(sample.rows), y)

    def read(self, rows: Rows) -> Floats:
        self._columns(rows)
        x, fields = np.empty((rows.indptr.size - 1, len(self))), self.problem.fields
        read_inputs(self.layout, self.table.sums, rows, fields.of_column, fields.keys, self.totals, x)
        return x

    def learn(self, run: Run, rows: Rows, labels: np.ndarray) -> Floats:
        """As `read`, as of the run's horizon; and then count the rows."""
        self._columns(rows)
        x, fields = np.empty((labels.size, len(self))), self.problem.fields
        sums = self.table.with_room(labels.size * self.layout.statistics.size)
        known = self.layout, sums, rows, fields.of_column, fields.keys, self.totals, x, labels
        learn_inputs(*known, self.problem.classes, run.epoch, PAST if run.stale else NOW)
        return x

    def survey(self, rows: int, kinds: Bytes) -> None:
        """Admit what has turned up often in these latest rows."""
        sightings = self.layout.columns["sightings"].copy()
        self._admit(rows, kinds)
        self._find_category_ids(kinds, sightings)

    def find_number_ids(self, x: Floats, y: Floats) -> None:
        """Keep statistics of the whole numbers that behave as ids in these rows."""
        ordered, inputs = np.sort(x, axis=0), self.inputs[: x.shape[1]]
        values = (ordered[1:] > ordered[:-1]).sum(axis=0) + 1
        whole = (inputs["role"] <= RANK) & ((x == np.floor(x)) | (x != x) | (inputs["role"] == RANK)).all(axis=0)
        chosen = np.flatnonzero(whole & (values >= PAIRED_VALUES) & (values + REPEATS <= (x == x).sum(axis=0)))
        chosen, fields = chosen[np.argsort(-values[chosen], kind="stable")], self.problem.fields.of_column
        if chosen.size > 2 * MOST_IDS:  # pixels, or the like
            return
        shuffle = shuffled(y.size, 0)  # or ties would keep their times
        x, y = x[shuffle], self._targets(y)[shuffle]
        codes = {at: np.unique(x[:, at], return_inverse=True)[1] for at in chosen[:PAIRED_IDS].tolist()}
        for at in chosen[(inputs["role"][chosen] == MEASURE) & (fields[inputs["column"][chosen]] >= 0)].tolist():
            column, order = int(inputs["column"][at]), np.argsort(x[:, at], kind="stable")
            contexts = np.zeros(y.size, int), *(codes[other][order] for other in codes if other != at)
            if (
                fields[column] in fields[self.ids]
                or (values[at] > RANKS and ids.is_spiky(x[x[:, at] == x[:, at], at]))
                or any(ids.is_rough(x[order, at], context, y[order]) for context in contexts)
            ):
                self._add_id(column, values[at])

    def owners(self) -> Iterator[tuple[int, int]]:
        return zip(self.inputs["column"].tolist(), self.inputs["other"].tolist())

    def merge(self, forks: Sequence["Inputs"]) -> None:
        def sums(values: Singles) -> Singles:
            return np.stack([values[..., 0], values[..., 0] * values[..., 1]], axis=-1)

        def means(values: Singles) -> Singles:
            return np.stack([values[..., 0], values[..., 1] / np.maximum(values[..., 0], 1)], axis=-1)

        self.table.transform(sums)
        self.table.merge([(keys, sums(values[:, NOW])) for keys, _, values in (f.table.entries() for f in forks)])
        self.table.transform(means)
        counts, usual, _ = np.transpose([fork.totals for fork in forks])
        self.totals[:2] = counts.sum() - (len(forks) - 1) * self.totals[0], np.average(usual, weights=counts + 1)

    def state(self, width: int) -> State:
        columns, statistics = enlarged(self.layout.columns, width)[:width], self.layout.statistics
        parts = {"inputs": fields_of(self.inputs), "columns": fields_of(columns), "statistics": fields_of(statistics)}
        return parts | {"ids": self.ids, "totals": self.totals, "table": self.table.state()}

    def restore(self, stored: Stored, width: int) -> None:
        self.inputs, columns = (
            restored(stored.part("inputs"), INPUT, None),
            restored(stored.part("columns"), COLUMN, width),
        )
        self.ids = stored.array("ids", np.int64, None, within=(KINDS, width))
        self.totals, statistics = (
            stored.array("totals", np.float64, 3),
            restored(stored.part("statistics"), STATISTIC, None),
        )
        stored.require(
            within(np.array([*self.owners()]), KINDS, width) and self.totals[0] >= 0 < self.totals[2], "inputs"
        )
        stored.require(
            within(columns["input"], 0, len(self) + 1) and within(statistics["input"], 0, len(self) - 1), "columns"
        )
        stored.require(within(np.append(statistics["first"], statistics["second"]), 1, self.ids.size + 1), "statistics")
        self.table.restore(stored.part("table"))
        self._hold(columns, statistics)

    def _targets(self, y: Floats) -> Floats:
        return targets_of(
            y.astype(float).clip(-TAME, TAME) if self.problem.regression else y.astype(float), self.problem.classes
        )

    def _admit(self, rows: int, kinds: Bytes) -> None:
        """Give inputs to the columns that were sighted often, the commonest first, and count sightings afresh."""
        columns = self.layout.columns
        seen = np.flatnonzero(columns["sightings"])
        seen = seen[np.argsort(-columns["sightings"][seen].astype(int), kind="stable")]
        counts, numeric = columns["sightings"][seen], kinds[seen] <= NUMBER
        is_vector = numeric.sum() > VECTOR_COLUMNS and counts[numeric].mean() < DENSE * rows
        frequent = numeric & (counts > max(1, rows * (0.9 if is_vector else RARE)))
        room = MOST_NUMBERS - np.count_nonzero(self.inputs["role"] == MEASURE)
        for column in np.sort(seen[frequent][:room]).tolist():
            columns["input"][column] = self._add(MEASURE, column, column) + 1
        self._rank(seen[(kinds[seen] == CATEGORY) & (counts > max(1, rows * RARE / 16))])
        columns["sightings"], columns["rank"][columns["input"] == 0] = 0, 0
        self._hold(columns, self.layout.statistics)

    def _rank(self, new: Ints) -> None:
        """A rank is the mean label so far. It never changes, or the trees would read it as a clock."""
        columns, ranked = self.layout.columns, np.flatnonzero(self.inputs["role"] == RANK).tolist()
        groups = {self._group(int(self.inputs["column"][at])): at for at in ranked}
        for column in new[self.problem.fields.of_column[new] >= 0].tolist():
            if (group := self._group(column)) not in groups and len(groups) < MOST_CATEGORIES:
                groups[group] = self._add(RANK, column, column)
            if group in groups and (ranks := self.inputs["ranks"][at := groups[group]]) < RANKS:
                _, count, total = columns[column].tolist()
                mean = (total + SHRINKAGE * self.totals[1]) / (count + SHRINKAGE)
                columns["input"][column], columns["rank"][column] = at + 1, np.clip(mean, -TAME, TAME) + ranks * 1e-5
                self.inputs["ranks"][at] += 1

    def _group(self, column: int) -> tuple[int, str]:
        """A category's field; for a date, also which of its parts."""
        field = int(self.problem.fields.of_column[column])
        dated = self.problem.fields.kinds[field] == DATES
        return field, self.problem.fields.vocabulary.name(column).rpartition("=")[0] if dated else ""

    def _find_category_ids(self, kinds: Bytes, sightings: Ints) -> None:
        """Keep statistics of the categories that have many values, which repeat."""
        fields, inputs = self.problem.fields, self.layout.columns["input"]
        seen = np.flatnonzero((sightings > 0) | (inputs[: sightings.size] > 0))
        seen = seen[(kinds[seen] == CATEGORY) & (fields.of_column[seen] >= 0)]
        owners, firsts, places, values = np.unique(fields.of_column[seen], True, True, True)
        repeats = np.bincount(places, np.where(inputs[seen], REPEATS, sightings[seen] - 1.0))
        chosen = np.flatnonzero((repeats >= REPEATS) & (values >= PAIRED_VALUES) & (fields.kinds[owners] != DATES))
        for n in chosen[np.argsort(-values[chosen], kind="stable")].tolist():
            self._add_id(int(seen[firsts[n]]), values[n])

    def _add_id(self, column: int, values: int) -> None:
        known = self.problem.fields.of_column[self.ids].tolist()
        if (field := self.problem.fields.of_column[column]) not in known:
            if len(known) == MOST_IDS:
                return
            self.ids, known = np.append(self.ids, column), [*known, field]
        own, statistics = known.index(field) + 1, self.layout.statistics
        wanted = [(own, own)] * int(values > RANKS) + [*combinations(range(1, min(len(known), PAIRED_IDS) + 1), 2)]
        kept = set(statistics[["first", "second"]].tolist())
        for first, second in (pair for pair in wanted if pair not in kept):
            at, _ = (self._add(role, *self.ids[[first - 1, second - 1]]) for role in (MEAN, SHARE))
            statistics = np.append(statistics, filled(1, STATISTIC, first=first, second=second, input=at))
        self._hold(self.layout.columns, statistics)

    def _add(self, role: int, column: int, other: int) -> int:
        self.inputs = np.append(self.inputs, filled(1, INPUT, role=role, column=column, other=other))
        return len(self) - 1

    def _columns(self, rows: Rows) -> np.ndarray:
        if self.layout.columns.size < rows.kinds.size:
            self.layout = self.layout._replace(columns=enlarged(self.layout.columns, rows.kinds.size))
        return self.layout.columns

    def _hold(self, columns: np.ndarray, statistics: np.ndarray) -> None:
        absent, id_of_field = np.full(len(self), np.nan), np.zeros(0, np.int32)
        if len(self):
            fields = self.problem.fields
            owners, ids = fields.of_column[self.inputs["column"]], fields.of_column[self.ids]
            absent[(self.inputs["role"] == MEASURE) & (owners >= 0) & fields.sparse[owners]] = 0.0
            id_of_field = np.zeros(ids.max(initial=0) + 1, np.int32)
            id_of_field[ids] = np.arange(1, ids.size + 1)
        self.layout = Layout(columns, absent, id_of_field, statistics, np.zeros(self.ids.size + 1, np.uint64))
