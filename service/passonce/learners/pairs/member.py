"""The member that `auto` takes on when it has many classes, and the columns that it relieves the filter of."""

from collections.abc import Iterator, Sequence

import numpy as np

from passonce.data.warmup import Examples
from passonce.learners.base.member import Member, Prior, Problem, Run
from passonce.learners.base.protocol import Part, Weight
from passonce.learners.pairs.table import Pairs
from passonce.state import State, Stored
from passonce_kernels.arrays import CATEGORY, NUMBER, Bytes, Flags, Floats, Rows
from passonce_kernels.auto.filter.design import MOST_EVIDENCE
from passonce_kernels.pairs.classes import run_classes

MANY, MANY_IN_TEXT = 64, MOST_EVIDENCE  # classes; the filter's own naive Bayes speaks for no more
EARLY, DENSE = 512, 4096  # the first columns: any of them but a word may stay with the filter; and any dense number


def entries_of(rows: Rows) -> slice:
    return slice(rows.indptr[0], rows.indptr[-1])


def only(rows: Rows, kept: Flags) -> Rows:
    """The rows with these of their entries."""
    entries, ends = entries_of(rows), np.append(0, kept.cumsum())
    return Rows(ends[rows.indptr - rows.indptr[0]], rows.columns[entries][kept], rows.values[entries][kept], rows.kinds)


class ManyClasses(Member):
    """It reads `run.whole`, since the other members may be given only the `common` part of each row."""

    name, priors = "pairs", {"pairs": Prior(1.0, 3.0), "naive Bayes": Prior(0.0, 1.0)}

    def __init__(self, problem: Problem, sample: Examples) -> None:
        super().__init__(problem, sample)
        self.pairs = Pairs(problem.outputs)
        self.sparse = False  # whether the numbers are a sparse vector, and so as many as words
        self.alone = False  # whether the filter has been relieved

    def common(self, rows: Rows) -> Rows:
        """The part of the rows that is worth a weight for every class."""
        if not self.alone:
            return rows
        columns = rows.columns[entries_of(rows)]
        kinds = rows.kinds[columns]
        return only(rows, (columns < EARLY) & (kinds <= CATEGORY) | self._are_dense(rows))

    def learn(self, run: Run, out: Floats) -> None:
        self._run(run, out, True)

    def predict(self, run: Run, out: Floats, weights: Floats) -> None:
        self._run(run, out, False)

    def relearn(self, run: Run, out: Floats) -> None:
        self._run(run, out, False)

    def add_class(self) -> None:
        self.pairs.add_output()

    def other_weights(self, weights: Floats, top: int) -> Iterator[Weight]:
        columns, classes, effects = self.pairs.effects(*np.outer(weights, np.ones(self.problem.outputs)))
        for n in np.argsort(-np.abs(effects), kind="stable")[:top].tolist():
            yield Weight(int(columns[n]), "", effects[n] * (np.arange(self.problem.outputs) == classes[n]))

    def importances(self, weights: Floats, curvature: float) -> Iterator[tuple[int, float]]:
        columns, _, effects = self.pairs.effects(*np.outer(weights, np.ones(self.problem.outputs)))
        totals, known = self.pairs.table.totals[0], self.pairs.table.columns
        squares = known["mass"] ** 2 / (known["rows"] + 1) / (totals["rows"] + 1)  # about the mean of z²
        variances = np.bincount(columns, effects**2, known.size) * squares / self.problem.outputs
        return zip(np.flatnonzero(variances).tolist(), variances[variances > 0].tolist())

    def size(self) -> dict[str, int]:
        return {"pairs": len(self.pairs)}

    def merge(self, forks: Sequence["ManyClasses"], parts: Sequence[Part], kinds: Bytes, base: Floats) -> None:
        self.pairs.merge([(fork.pairs, part.columns, part.classes) for fork, part in zip(forks, parts)], kinds.size)

    def state(self, width: int) -> State:
        return {"sparse": self.sparse, "alone": self.alone, "table": self.pairs.state(width)}

    def restore(self, stored: Stored, width: int) -> None:
        self.sparse, self.alone = stored.value("sparse", bool), stored.value("alone", bool)
        self.pairs.restore(stored.part("table"), width)

    def _are_dense(self, rows: Rows) -> Flags:
        columns = rows.columns[entries_of(rows)]
        return (rows.kinds[columns] <= NUMBER) & (columns < DENSE * (not self.sparse))

    def _run(self, run: Run, out: Floats, counting: bool) -> None:
        rows, scratch = only(run.whole, ~self._are_dense(run.whole)), np.empty(self.problem.outputs)
        known = rows, run.labels, run.margins, scratch, out, counting
        self.pairs.run(rows, lambda table, start: run_classes(table, *known, start))
