"""Rows through trees. Eight walks go side by side, since each step waits for two loads; a leaf leads to itself."""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Bytes, Floats, Indices, Ints, Singles
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.structured import Records, record

U = np.uint64  # an unsigned index spares a test for a negative one
MISSING = 0  # the bin
NEVER = np.finfo(np.float64).max  # the threshold of a leaf
Eight = tuple[np.uint64, ...]

NODE = record(
    threshold=np.float64,  # a larger input goes right
    test=np.uint16,  # twice its input, plus 1 if a missing value goes right
    left=np.uint16,  # within its tree, and the right child follows it
    leaf=np.uint16,  # its number among the leaves, if it is one
    bin=np.uint8,  # the threshold, while the bins last
)


class Trees(NamedTuple):
    """Tree n starts at `nodes[starts[n, 0]]` and `values[starts[n, 1]]`."""

    nodes: Records
    values: Singles  # (leaves, outputs)
    starts: Ints


@kernel
def by_test(x: Floats) -> Floats:
    """x transposed, with two lines an input: a missing value is the lowest in one, and the highest in the other."""
    tests = np.empty((2 * x.shape[1], len(x)))
    for j in range(x.shape[1]):
        for i in range(len(x)):
            given = x[i, j] == x[i, j]
            tests[2 * j, i], tests[2 * j + 1, i] = x[i, j] if given else -NEVER, x[i, j] if given else NEVER
    return tests


@step
def down(nodes: Records, root: np.uint64, at: np.uint64, tests: Floats, i: np.uint64) -> np.uint64:
    node = nodes[root + at]
    return U(node.left) + U(tests[node.test, i] > node.threshold)


@step
def down_binned(nodes: Records, at: np.uint64, bins: Bytes, i: np.uint64) -> np.uint64:
    node = nodes[at]
    turn = np.uint8(node.test & 1)  # which wraps the missing bin round to the highest
    return U(node.left) + U(np.uint8(bins[i, U(node.test) >> U(1)] - turn) > np.uint8(node.bin - turn))


@step
def eight(first: int, last: int) -> Eight:
    """first, first + 1, ..., first + 7, but none past the last."""
    a, b, c, d = U(first), U(min(first + 1, last)), U(min(first + 2, last)), U(min(first + 3, last))
    e, f, g, h = U(min(first + 4, last)), U(min(first + 5, last)), U(min(first + 6, last)), U(min(first + 7, last))
    return a, b, c, d, e, f, g, h


@step
def descend(nodes: Records, roots: Eight, x: Floats, i: Eight) -> Eight:
    """Where each of eight rows ends, from its root. Children come after parents, so a sum that stays means all have."""
    a = b = c = d = e = f = g = h = before = U(0)
    while True:
        a, b = down(nodes, roots[0], a, x, i[0]), down(nodes, roots[1], b, x, i[1])
        c, d = down(nodes, roots[2], c, x, i[2]), down(nodes, roots[3], d, x, i[3])
        e, f = down(nodes, roots[4], e, x, i[4]), down(nodes, roots[5], f, x, i[5])
        g, h = down(nodes, roots[6], g, x, i[6]), down(nodes, roots[7], h, x, i[7])
        if a + b + c + d + e + f + g + h == before:
            return a, b, c, d, e, f, g, h
        before = a + b + c + d + e + f + g + h


@step
def add_leaf(trees: Trees, n: int, at: np.uint64, keep: float, margins: Floats, i: int) -> None:
    leaf = U(trees.starts[n, 1] + trees.nodes[U(trees.starts[n, 0]) + at].leaf)
    if margins.shape[1] == 1:
        margins[U(i), 0] = keep * margins[U(i), 0] + trees.values[leaf, 0]
        return
    for c in range(margins.shape[1]):
        margins[U(i), c] = keep * margins[U(i), c] + trees.values[leaf, c]


@step
def add_trees(trees: Trees, first: int, stop: int, keep: float, tests: Floats, margins: Floats) -> None:
    """For each of these trees in turn, margins = keep · margins + the tree. A few rows take eight trees at a time."""
    whole, s = len(margins) // 8 * 8, trees.starts
    for n in range(first, stop):
        r = U(s[n, 0])
        for i in range(0, whole, 8):
            rows = U(i), U(i + 1), U(i + 2), U(i + 3), U(i + 4), U(i + 5), U(i + 6), U(i + 7)
            for k, at in enumerate(descend(trees.nodes, (r, r, r, r, r, r, r, r), tests, rows)):
                add_leaf(trees, n, at, keep, margins, i + k)
    for i in range(whole, len(margins)):
        for n in range(first, stop, 8):
            a, b, c, d, e, f, g, h = eight(n, stop - 1)
            roots = U(s[a, 0]), U(s[b, 0]), U(s[c, 0]), U(s[d, 0]), U(s[e, 0]), U(s[f, 0]), U(s[g, 0]), U(s[h, 0])
            ends = descend(trees.nodes, roots, tests, eight(i, i))
            for k in range(min(8, stop - n)):
                add_leaf(trees, n + k, ends[k], keep, margins, i)


@kernel
def find_leaves(nodes: Records, bins: Bytes) -> Indices:
    leaves = np.empty(len(bins) + 7, np.int32)
    for first in range(0, len(bins), 8):
        i = eight(first, len(bins) - 1)
        a = b = c = d = e = f = g = h = before = U(0)
        while True:
            a, b = down_binned(nodes, a, bins, i[0]), down_binned(nodes, b, bins, i[1])
            c, d = down_binned(nodes, c, bins, i[2]), down_binned(nodes, d, bins, i[3])
            e, f = down_binned(nodes, e, bins, i[4]), down_binned(nodes, f, bins, i[5])
            g, h = down_binned(nodes, g, bins, i[6]), down_binned(nodes, h, bins, i[7])
            if a + b + c + d + e + f + g + h == before:
                break
            before = a + b + c + d + e + f + g + h
        for k, at in enumerate((a, b, c, d, e, f, g, h)):
            leaves[first + k] = nodes[at].leaf
    return leaves[: len(bins)]


@kernel
def fit_leaves(leaves: Indices, count: int, g: Singles, h: Singles, rate: float, l2: float, most: float) -> Singles:
    """Each leaf's share of a Newton step: rate · Σg / (Σh + l2), where the step is at most `most`."""
    pulls, curvatures = np.zeros((count, g.shape[1])), np.full((count, g.shape[1]), l2)
    for i in range(leaves.size):
        for c in range(g.shape[1]):
            pulls[np.uint32(leaves[i]), c] += g[i, c]
            curvatures[np.uint32(leaves[i]), c] += h[i, c]
    return (rate * np.minimum(np.maximum(pulls / curvatures, -most), most)).astype(np.float32)


@step
def add_values(leaves: Indices, values: Singles, keep: float, margins: Singles) -> float:
    """Returns about the variance of the new margins."""
    for i in range(leaves.size):
        for c in range(margins.shape[1]):
            margins[i, c] = np.float32(keep) * margins[i, c] + values[np.uint32(leaves[i]), c]
    count = total = squares = 0.0
    for i in range(0, leaves.size, 1 + leaves.size // 1024):
        for c in range(margins.shape[1]):
            count, total, squares = count + 1, total + margins[i, c], squares + np.float64(margins[i, c]) ** 2
    return max(squares / count - (total / count) ** 2, 0.0)
