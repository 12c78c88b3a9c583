"""One sequence of boosted trees. Each new tree shrinks all before it a little, so that early mistakes fade.

A tree is grown on another thread, from the window as it stood, and joins the forest when the next one is begun. So the
thread decides when it is ready, and nothing about what it is.
"""

import copy
import functools
import os
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from passonce.learners.base.member import Problem
from passonce.learners.base.structured import fields_of, restored, widened
from passonce.learners.trees.window import Queue, Window
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import Floats, Ints, Singles
from passonce_kernels.structured import Records
from passonce_kernels.trees import growth
from passonce_kernels.trees.gradients import gradients, sample, shuffled
from passonce_kernels.trees.walk import NEVER, NODE, Trees, add_trees, add_values, by_test, find_leaves, fit_leaves

KEEP = 0.995  # of every tree, when another joins
TREES, SPARE_TREES = 1024, 64  # the oldest has faded to under 1% when it goes
ROW_SHARE, MOST_ROWS = 0.6, 2**15  # that a tree's splits are chosen on; its leaves are fitted on all
INPUT_SHARE, FAVOUR, MOST_INPUTS = 0.75, 0.4, 48  # that it may choose from
EVENNESS = 0.5  # of the mean |g|, added to each row's own for its chance to be in that sample
LEAF_ROWS = 16  # of the window, for each leaf
RATE = 0.2  # the usual share of Newton's step that a leaf takes
L2 = 3.0  # on a leaf's value at that rate, in units of curvature; and the least rows in a leaf of a regression
MOST_STEP = 4.0  # in logits: where the curvature is slight, Newton's step overshoots
LEAST_CURVATURE = 0.05  # of a leaf, as a share of that penalty, for classes
THREADED = 2**14  # cells of a window, below which handing a tree to a thread costs more than growing it


class Tree(NamedTuple):
    nodes: Records
    values: Singles
    gains: Floats  # by input
    variance: float  # of the forest's margins, with it


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(os.cpu_count() or 1, 8), "trees")


os.register_at_fork(after_in_child=_threads.cache_clear)


class Forest:
    def __init__(self, problem: Problem, rows: int = 0) -> None:
        """`rows` are in the window already."""
        self.regression, outputs = problem.regression, problem.outputs
        self.trees = Trees(np.zeros(0, NODE), np.zeros((0, outputs), np.float32), np.zeros((1, 2), np.int64))
        self.count = self.grown = 0  # the trees that it has, and that it has ever had
        self.margins = Queue(np.zeros((rows, outputs), np.float32))  # of the window's rows
        self.gains, self.variance = np.zeros(0), 0.0
        self.least_gain = 1.0  # of a split, where pure noise gains 1; it is steered to give the leaves that are wanted
        self.growing: Future[Tree] | Tree | None = None

    def answer(self, tests: Floats, out: Floats, newest: int = 0) -> Floats:
        """Put into `out` the margins without the `newest` trees, and return those with them."""
        older = min(max(self.count - newest, 0), self.count)
        add_trees(self.trees, 0, older, KEEP, tests, out)
        if older < self.count:
            add_trees(self.trees, older, self.count, KEEP, tests, out := out.copy())
        return out

    def keep_margins(self, rows: int, more: int) -> None:
        """Keep those of the latest rows, with room for more, so that they do not move while a tree grows."""
        self.margins.keep(rows)
        self.margins.reserve(more)

    def begin(self, window: Window, base: Floats, leaves: int, rate: float) -> None:
        """Start on a tree. Until it is installed, the window may take new rows, and no other change."""
        rows = window.bins.rows, window.y.rows, window.weights.rows, self.margins.rows
        grow = functools.partial(self._grow, *rows, window.sizes, window.edges, base, leaves, rate)
        self.growing = _threads().submit(grow) if rows[0].size > THREADED else grow()

    def wait(self) -> Tree | None:
        growing = self.growing
        return growing.result() if isinstance(growing, Future) else growing

    def install(self, newer: Floats) -> None:
        """Add the tree that was begun, also to the margins of the `newer` rows, which it has not seen."""
        if tree := self.wait():
            self._append(tree)
            self.variance = tree.variance
            self.gains = KEEP * grown(self.gains, tree.gains.size)[: tree.gains.size] + tree.gains
            self.growing, margins = None, self.margins.rows[len(self.margins) - len(newer) :]
            add_trees(self.trees, self.count - 1, self.count, KEEP, by_test(newer), wide := margins.astype(np.float64))
            margins[:] = wide

    def copy(self) -> "Forest":
        self.growing = self.wait()
        return copy.deepcopy(self)

    def forget_examples(self) -> None:
        self.wait()
        self.growing, self.margins = None, Queue(self.margins.rows[:0].copy())

    def add_class(self) -> None:
        if tree := self.wait():
            self.growing = tree._replace(values=_with_class(tree.values))
        self.trees = self.trees._replace(values=_with_class(self.trees.values))
        self.margins = Queue(_with_class(self.margins.rows))

    def state(self) -> State:
        tree, (nodes, leaves) = self.wait(), self.trees.starts[self.count]
        trees = {"nodes": fields_of(self.trees.nodes[:nodes]), "values": self.trees.values[:leaves]}
        return trees | {
            "starts": self.trees.starts[: self.count + 1, 0],
            "grown": self.grown,
            "gains": self.gains,
            "variance": self.variance,
            "least_gain": self.least_gain,
            "margins": self.margins.rows,
            "growing": tree and tree._asdict() | {"nodes": fields_of(tree.nodes)},
        }

    def restore(self, stored: Stored, inputs: int, rows: int) -> None:
        outputs, nodes = self.trees.values.shape[1], restored(stored.part("nodes"), NODE, None)
        self.trees = _checked(stored, nodes, stored.offsets("starts", None, nodes.size), inputs, outputs)
        self.count, self.grown = len(self.trees.starts) - 1, stored.count("grown", 2**40)
        self.gains, self.least_gain = stored.array("gains", np.float64, None), stored.value("least_gain", float)
        self.variance = stored.value("variance", float)
        self.margins = Queue(stored.array("margins", np.float32, rows, outputs))
        stored.require(self.gains.size <= inputs and self.least_gain > 0, "gains")
        if "growing" in stored:
            nodes = restored((part := stored.part("growing")).part("nodes"), NODE, None)
            values = _checked(part, nodes, np.array([0, nodes.size]), inputs, outputs).values
            self.growing = Tree(nodes, values, part.array("gains", np.float64, inputs), part.value("variance", float))

    def _grow(
        self,
        bins: np.ndarray,
        y: Singles,
        weights: Singles,
        margins: Singles,
        sizes: Ints,
        edges: Floats,
        base: Floats,
        leaves: int,
        rate: float,
    ) -> Tree:
        """Grow a tree, and add it to these margins."""
        seed, leaves, l2 = (
            (self.grown % 2**30 * 1024 + leaves) << 20,
            min(leaves, y.size // LEAF_ROWS),
            L2 * (RATE / rate) ** 2 / base.size,
        )
        g, h = gradients(margins, base, y, weights, self.regression)
        rows, packed, unit, noise = sample(g, h, min(ROW_SHARE * y.size, MOST_ROWS), EVENNESS, seed)
        inputs = self._draw_inputs(sizes, seed)
        least = l2 * unit * (1.0 if self.regression else LEAST_CURVATURE)
        limits = growth.Limits(2 * leaves, self.least_gain * noise, max(least, 1.0), l2 * unit)
        nodes, gains = growth.grow(growth.gather(bins, rows, inputs), packed, inputs, sizes, edges, limits)
        found = (nodes.size + 1) // 2
        self.least_gain = min(max(self.least_gain * (found / leaves) ** 0.2, 0.01), 1e6)
        ends = find_leaves(nodes, bins)
        values = fit_leaves(ends, found, g, h, rate, l2, np.inf if self.regression else MOST_STEP)
        return Tree(nodes, values, gains / noise, add_values(ends, values, KEEP, margins))

    def _draw_inputs(self, sizes: Ints, seed: int) -> Ints:
        """Some of the inputs that vary. The more that one has gained, the likelier it is, and the best are certain."""
        gains = grown(self.gains, sizes.size)[: sizes.size]
        chances = INPUT_SHARE + FAVOUR * gains / (gains.mean() + 1e-300)
        draws = np.where(sizes > 2, (shuffled(sizes.size, seed) + 0.5) / sizes.size / chances, np.inf)
        return np.sort(np.argsort(draws, kind="stable")[: min(max(np.count_nonzero(draws < 1), 2), MOST_INPUTS)])

    def _append(self, tree: Tree) -> None:
        nodes, values, starts = self.trees
        if self.count == TREES + SPARE_TREES:
            first, self.count = starts[SPARE_TREES], TREES
            nodes, values, starts = nodes[first[0] :], values[first[1] :], starts[SPARE_TREES:] - first
        (node, leaf), starts = starts[self.count], grown(starts, self.count + 2)
        starts[self.count + 1] = ends = node + tree.nodes.size, leaf + len(tree.values)
        nodes, values = grown(nodes, ends[0]), grown(values, ends[1])
        nodes[node : ends[0]], values[leaf : ends[1]] = tree.nodes, tree.values
        self.trees, self.count, self.grown = Trees(nodes, values, starts), self.count + 1, self.grown + 1


def _with_class(margins: Singles) -> Singles:
    """One logit m becomes a softmax of two, (-m/2, m/2)."""
    return widened(margins * np.array([-0.5, 0.5], np.float32) if margins.shape[1] == 1 else margins, 1, 1)


def _checked(stored: Stored, nodes: Records, starts: Ints, inputs: int, outputs: int) -> Trees:
    """Trees in which every walk ends, and stays in bounds."""
    sizes = np.diff(starts)
    own, size = np.arange(nodes.size) - np.repeat(starts[:-1], sizes), np.repeat(sizes, sizes)
    is_leaf = (nodes["left"] == own) & (nodes["threshold"] == NEVER)
    sound = (is_leaf | ((own < nodes["left"]) & (nodes["left"] < size - 1))) & (nodes["leaf"] <= size // 2)
    stored.require((sizes % 2).all() and sound.all() and (nodes["test"] < 2 * inputs).all(), "nodes")
    leaves = np.append(0, (sizes // 2 + 1).cumsum())
    return Trees(nodes, stored.array("values", np.float32, int(leaves[-1]), outputs), np.column_stack([starts, leaves]))
