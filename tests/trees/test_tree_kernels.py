"""Each kernel of the trees against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

from passonce_kernels.trees import growth
from passonce_kernels.trees.bins import BINS, draw_edges, put_in_bins, redraw_bins
from passonce_kernels.trees.gradients import gradients, sample
from passonce_kernels.trees.walk import NEVER, Trees, add_trees, add_values, by_test, find_leaves, fit_leaves

COUNT = 403


def drawn(values, counts, most):
    draw_edges(values, counts, most, edges := np.empty(BINS), middles := np.empty(BINS))
    return edges, middles


def binned(most=12):
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(size=(COUNT, 2)), random.integers(3, size=COUNT)])
    x[random.random(COUNT) < 0.2, 1] = np.nan
    distinct = [np.unique(column[column == column], return_counts=True) for column in x.T]
    edges = np.array([drawn(values, counts.astype(float), most)[0] for values, counts in distinct])
    put_in_bins(x, edges, bins := np.empty(x.shape, np.uint8))
    return x, edges, bins


def grown(outputs, seed=0):
    (x, edges, bins), random = binned(), np.random.default_rng(seed)
    signal = np.where(x[:, 1] > 0, x[:, 0], np.isnan(x[:, 1]) - x[:, 2])[:, None] * random.normal(size=outputs)
    packed = np.zeros((COUNT, outputs // 2 * 2 + 2), np.int32)
    packed[:, 0], packed[:, 1 : 1 + outputs] = random.integers(5e5, 1e6, COUNT), 1e6 * random.normal(signal, 0.5)
    limits, sizes = growth.Limits(500, 2e6, 3e6, 1e6), bins.max(axis=0).astype(np.int64) + 1
    return growth.grow(bins, packed.view(np.int64), np.arange(3), sizes, edges, limits)[0], packed.astype(float), limits


def twin_leaves(bins, packed, rows, limits, depth=0):
    """The sets of rows that greedy splitting ends with."""

    def score(chosen):
        sums = packed[chosen].sum(axis=0)
        return (sums[1:] ** 2).sum() / (sums[0] + limits.l2) if sums[0] >= limits.curvature else -np.inf

    sides = [
        (column > last) | ((column == 0) & missing_right)
        for column in bins[rows].T
        for missing_right in (False, True)
        for last in range(column.max())
    ]
    gains = [score(rows[right]) + score(rows[~right]) - score(rows) for right in sides]
    if max(gains, default=-np.inf) < (limits.gain if depth >= growth.FORCED else -1e300):
        return [rows.tolist()]
    right = sides[np.argmax(gains)]
    return [leaf for side in (right, ~right) for leaf in twin_leaves(bins, packed, rows[side], limits, depth + 1)]


@pytest.mark.parametrize("outputs", [1, 3, 4])
def test_a_tree_is_the_one_that_brute_force_grows(outputs):
    bins, (nodes, packed, limits) = binned()[2], grown(outputs)
    leaves = find_leaves(nodes, bins)
    found = sorted(np.flatnonzero(leaves == leaf).tolist() for leaf in range(nodes.size // 2 + 1))
    assert len(found) > 4 and found == sorted(twin_leaves(bins, packed, np.arange(COUNT), limits))


def test_raw_rows_reach_the_leaves_of_their_bins_alone_or_together():
    (x, _, bins), random = binned(), np.random.default_rng(0)
    nodes = [grown(1, seed)[0] for seed in range(11)]
    values = [random.normal(size=(tree.size // 2 + 1, 2)).astype(np.float32) for tree in nodes]
    starts = np.cumsum([(0, 0), *((len(tree), len(own)) for tree, own in zip(nodes, values))], axis=0)
    joined = np.zeros(starts[-1, 0], nodes[0].dtype)
    np.concatenate(nodes, out=joined)
    trees, (together, alone) = Trees(joined, np.concatenate(values), starts), np.zeros((2, COUNT, 2))
    add_trees(trees, 0, 11, 0.9, by_test(x), together)
    for row in range(COUNT):
        add_trees(trees, 0, 11, 0.9, by_test(x[row : row + 1]), alone[row : row + 1])
    expected = sum(0.9 ** (10 - n) * values[n][find_leaves(nodes[n], bins)].astype(float) for n in range(11))
    assert np.array_equal(together, alone)
    assert_allclose(together, expected, atol=1e-12)


def test_a_leaf_takes_a_share_of_newtons_step():
    random = np.random.default_rng(0)
    leaves, (g, h, margins) = random.integers(5, size=COUNT, dtype=np.int32), random.random((3, COUNT, 2), np.float32)
    values, expected = fit_leaves(leaves, 5, g, h, 0.2, 3.0, 9.0), 0.9 * margins
    assert_allclose(values, [0.2 * g[leaves == n].sum(0) / (h[leaves == n].sum(0) + 3) for n in range(5)], rtol=1e-5)
    assert add_values(leaves, values, 0.9, margins) == pytest.approx(margins.var(), rel=1e-4)
    assert_allclose(margins, expected + values[leaves], rtol=1e-6)


@pytest.mark.parametrize("classes", [0, 2, 5])
def test_gradients_are_those_of_the_loss(classes):
    random, outputs = np.random.default_rng(0), classes if classes > 2 else 1
    margins, base = random.normal(0, 4, (COUNT, outputs)).astype(np.float32), random.normal(size=outputs)
    y, weights = random.integers(classes or 9, size=COUNT), random.random((COUNT, 1), np.float32)
    g, h = gradients(margins, base, y.astype(np.float32), weights[:, 0].copy(), not classes)
    p = softmax(base + margins, axis=1) if classes > 2 else expit(base + margins) if classes else base + margins
    assert_allclose(g, weights * ((np.eye(classes)[y] if classes > 2 else y[:, None]) - p), atol=1e-4)
    assert_allclose(h, weights * (p * (1 - p) if classes else 1), atol=1e-4)


def test_a_sample_keeps_the_large_gradients_and_is_unbiased():
    random = np.random.default_rng(0)
    g, h = random.lognormal(0, 1.5, (2, 20_000, 1)).astype(np.float32)
    rows, packed, unit, _ = sample(g, np.ones_like(h), 4000.0, 0.5, 0)
    sums = packed.view(np.int32).astype(float)
    assert 3000 < rows.size < 4200 and set(np.argsort(g[:, 0])[-200:]) <= set(rows)
    assert sums[:, 0].sum() / unit == pytest.approx(20_000, rel=0.05)
    assert sums[rows < 10_000, 1].sum() / sums[:, 1].sum() == pytest.approx(g[:10_000].sum() / g.sum(), rel=0.03)


def test_bins_are_of_equal_count_and_a_heavy_value_takes_only_one():
    values, counts = np.arange(1001.0), np.append(1e6, np.ones(1000))
    edges, middles = drawn(values, counts, 101)
    put_in_bins(np.append(values, np.nan)[:, None], edges[None], bins := np.empty((1002, 1), np.uint8))
    sizes = np.bincount(bins[:, 0], minlength=BINS)
    assert sizes[:2].tolist() == [1, 1] and set(sizes[2:102]) <= {9, 10, 11} and not sizes[102:].any()
    assert np.searchsorted(edges, middles[1:102]).tolist() == list(range(1, 102))


def test_bins_are_redrawn_where_new_values_crowd_them_and_older_rows_go_by_their_middles():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(3000, 2)), rng.integers(5, size=(3000, 2))])
    x[2000:, 1::2] += 10
    x[rng.random(x.shape) < 0.1] = np.nan
    edges, middles = map(np.array, zip(*(drawn(*tallied(column), 50) for column in x[:2000].T)))
    put_in_bins(x, edges, bins := np.empty(x.shape, np.uint8))
    known, before = np.vstack([middles[np.arange(4), bins[:2000]], x[2000:]]), edges.copy()
    sizes, scratch = (edges < NEVER).sum(axis=1) + 1, np.empty((4, 1000 + BINS))
    redraw_bins(x[2000:], np.sort(x[2000:].T.copy()), bins, edges, middles, sizes, 50, scratch)
    for j, column in enumerate(known.T):
        assert np.array_equal(edges[j], drawn(*tallied(column), 50)[0] if j % 2 else before[j])
        assert np.array_equal(bins[:, j], np.where(column == column, np.searchsorted(edges[j], column), 0))


def tallied(column):
    values, counts = np.unique(column[column == column], return_counts=True)
    return values, counts.astype(float)
