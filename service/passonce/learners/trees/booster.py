"""Forests that share their inputs and their window, and the schedule on which they grow."""

from collections.abc import Iterator

import numpy as np

from passonce.learners.base.member import Problem, Run
from passonce.learners.base.protocol import NEVER
from passonce.learners.trees.forest import RATE, Forest
from passonce.learners.trees.inputs import Inputs
from passonce.learners.trees.window import EXACT, Window
from passonce.state import State, Stored
from passonce_kernels.arrays import Bytes, Floats, Rows
from passonce_kernels.trees.walk import by_test

LEAST_SAMPLE, FIRST_TREE = 256, 128  # examples: that inputs are chosen from, and before the first tree
GROWTH, LEAST_INTERVAL = 100, 4  # a tree for each hundredth part of the window, but not for fewer examples than this
SPARING = 4  # times fewer trees, with twice the step, while the shallow forest is alone
LONGEST_SURVEY = 2**15  # examples between looks at the inputs and their bins
SHALLOW_LEAVES = 10
LEAVES, FEWEST_LEAVES, MOST_LEAVES = 128.0, 32.0, 512.0  # of the deep trees
MOST_RATE = 0.5
DOUBLING = 100  # trees, over which the leaves or the rate may double
QUICK = 2**18  # cells of a window whose trees are too quick to be worth waiting for apart


class Booster:
    def __init__(self, problem: Problem, inputs: Inputs) -> None:
        self.problem, self.inputs = problem, inputs
        self.window = Window(problem.outputs, inputs.layout.absent)
        self.forests = [Forest(problem)]  # the shallow one, and later the deep one
        self.count, self.due, self.surveyed = 0, FIRST_TREE, 0  # examples: so far, at the next tree, at the last survey
        self.leaves, self.rate, self.tuned_at = LEAVES, RATE, 0
        self.past = 0, 0  # the trees that had been grown when the last two epochs began

    @property
    def grown(self) -> int:
        return self.forests[0].grown

    def learn(self, run: Run, out: Floats) -> None:
        start = 0
        while start < run.labels.size:
            stop = min(run.labels.size, start + self.due - self.count)
            labels, rows = run.labels[start:stop], Rows(run.rows.indptr[start : stop + 1], *run.rows[1:])
            x, newest = self.inputs.learn(run, rows, labels), self.grown - self.past[0] if run.stale else 0
            self._add(x, labels["y"].clip(-1e15, 1e15), labels["weight"] * ~labels["wild"], out[:, start:stop], newest)
            if self.count == self.due:
                self._grow(run.base[stop - 1].copy(), rows.kinds)
            start = stop

    def count_only(self, run: Run, out: Floats) -> None:
        """As `learn`, but for the statistics of ids alone: it keeps no row and grows no tree."""
        tests = by_test(self.inputs.learn(run, run.rows, run.labels))
        for forest, own in zip(self.forests if len(self.inputs) else (), out):
            forest.answer(tests, own)

    def predict(self, rows: Rows, out: Floats, weights: Floats) -> None:
        tests = by_test(self.inputs.read(rows))
        for forest, own, weight in zip(self.forests, out, weights.tolist()):
            if weight:
                forest.answer(tests, own)

    def grow_on(self, rows: int, base: Floats) -> None:
        """Grow the trees that this many new rows would bring."""
        while rows >= self.due - self.count:
            rows -= self.due - self.count
            self._grow(base, None)
        self.due -= rows

    def deepen(self) -> None:
        self.forests.append(self.forests[0].copy())

    def tune(self, shallow: float, deep: float) -> None:
        """Given their weights: deep trees grow while the blend prefers them, and steps while it must magnify them."""
        trees, self.tuned_at = self.grown - self.tuned_at, self.grown
        step, timid = 2 ** (min(max(trees, 0), DOUBLING) / DOUBLING), shallow + deep > 1.2
        self.leaves *= step if deep > 3 * shallow or timid else 1 / step if shallow > 4 * deep else 1.0
        self.rate *= step if timid else 1 / step if shallow + deep < 1.1 else 1.0
        self.leaves, self.rate = min(max(self.leaves, FEWEST_LEAVES), MOST_LEAVES), min(max(self.rate, RATE), MOST_RATE)

    def restart(self, kept: int) -> None:
        """Start the forests again, on only the latest rows."""
        self._install()
        self.window.settle(kept)
        self.count = self.surveyed = len(self.window)
        self.forests = [Forest(self.problem, len(self.window)) for _ in self.forests]
        self.due, self.past = self.count + 1, (0, 0)

    def patience(self) -> int:
        if self.window.bins.rows.size < QUICK:
            return NEVER
        if self.due - self.count > 1:
            return self.due - self.count - 1
        for forest in self.forests:
            forest.wait()
        return self._interval()

    def add_class(self) -> None:
        self.window.outputs = self.problem.outputs
        for forest in self.forests:
            forest.add_class()

    def importances(self, weights: Floats) -> Iterator[tuple[int, float]]:
        """A forest's variance, shared out by the gains of its splits."""
        for forest, weight in zip(self.forests, weights.tolist()):
            shares = weight**2 * forest.variance * forest.gains / (2 * forest.gains.sum() + 1e-300)
            for columns, share in zip(self.inputs.owners(), shares.tolist()):
                yield from ((column, share) for column in columns)

    def forget_examples(self) -> None:
        for forest in self.forests:
            forest.forget_examples()
        self.window = Window(self.problem.outputs, self.inputs.layout.absent)

    def state(self, width: int) -> State:
        return {
            "counts": [self.count, self.due, self.surveyed, self.tuned_at, *self.past],
            "leaves": self.leaves,
            "rate": self.rate,
            "forests": {str(n): forest.state() for n, forest in enumerate(self.forests)},
            "inputs": self.inputs.state(width),
            "window": self.window.state(),
        }

    def restore(self, stored: Stored, width: int) -> None:
        counts = stored.value("counts", tuple[int, int, int, int, int, int])
        self.count, self.due, self.surveyed, self.tuned_at = counts[:4]
        self.past, self.leaves, self.rate = counts[4:], stored.value("leaves", float), stored.value("rate", float)
        stored.require(min(counts) >= 0 and 0 < self.due - self.count <= EXACT, "counts")
        stored.require(FEWEST_LEAVES <= self.leaves <= MOST_LEAVES and RATE <= self.rate <= MOST_RATE, "leaves")
        self.inputs.restore(stored.part("inputs"), width)
        classes = 0 if self.problem.regression else self.problem.classes
        self.window.restore(stored.part("window"), len(self.inputs), classes)
        self.forests = [Forest(self.problem) for _ in range(1 + ("1" in stored.part("forests")))]
        for n, forest in enumerate(self.forests):
            forest.restore(stored.part("forests").part(str(n)), len(self.inputs), len(self.window))

    def _add(self, x: Floats, y: np.ndarray, weights: np.ndarray, out: Floats, newest: int) -> None:
        self.count += len(x)
        if len(self.inputs):
            self.window.add(x, y, weights)
            tests = by_test(x)
            for forest, own in zip(self.forests, out):
                forest.margins.extend(len(x))[:] = forest.answer(tests, own, newest)

    def _install(self) -> None:
        for forest in self.forests:
            forest.install(self.window.newest())
        self.window.settle(NEVER)

    def _interval(self) -> int:
        interval = max(min(self.count, self.window.most) // GROWTH, LEAST_INTERVAL)
        return min(interval * (SPARING if len(self.forests) == 1 else 1), EXACT) if len(self.inputs) else LEAST_SAMPLE

    def _grow(self, base: Floats, kinds: Bytes | None) -> None:
        """Install the trees that were growing, and begin the next. Given the columns' `kinds`, it may add inputs."""
        self._install()
        if self.count >= self.surveyed + min(self.surveyed, max(EXACT, min(self.count // 16, LONGEST_SURVEY))):
            if kinds is not None and self.count > LEAST_SAMPLE:
                self._survey(kinds)
            self.window.redraw()
            self.surveyed = self.count
        self.due = self.count + self._interval()
        ready = len(self.window) >= max(min(self.count, self.window.most) // 4, FIRST_TREE)  # an export has few rows
        for forest, leaves in zip(self.forests, (SHALLOW_LEAVES, round(self.leaves))):
            forest.keep_margins(len(self.window), self.due - self.count)
            if ready:
                forest.begin(self.window, base, leaves, self.rate if len(self.forests) == 2 else 2 * RATE)

    def _survey(self, kinds: Bytes) -> None:
        self.inputs.survey(self.count - self.surveyed, kinds)
        if self.count.bit_length() > self.surveyed.bit_length() and len(self.window) >= LEAST_SAMPLE:
            x, y, _ = self.window.latest(EXACT)
            self.inputs.find_number_ids(x, y.astype(float))
        self.window.widen(self.inputs.layout.absent)
