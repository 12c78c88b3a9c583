"""Kernel values against their equations, and the layouts and caches that must not change them."""

import numpy as np
import pytest

from passonce import Model
from passonce.learners.svm import storage
from passonce.learners.svm.kernel_sgd import KernelSgdSolver
from passonce_kernels.svm.cache import fetch
from tests.svm.made_up import KERNELS, error, gram, new, rings, teach, vectors_of


def sparse_rows(count, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(0, 0.3, (count, 200)) * (random.random((count, 200)) < np.linspace(0.5, 0.02, 200))
    x[count // 2] = 0
    return x.astype(np.float32).astype(np.float64), random.integers(2, size=count)


def rows_of(x, y, **keys):
    solver = new(KernelSgdSolver, **keys)  # it keeps every point
    teach(solver, x, y, 1.0)
    points, cache = solver.machine[:2]
    return np.array([cache.rows[fetch(points, cache, slot), : len(x)].copy() for slot in range(len(x))]), solver


@pytest.mark.parametrize("kernel", KERNELS)
def test_rows_match_the_equation_and_are_symmetric_to_the_bit(kernel):
    x, y = sparse_rows(150)
    rows, solver = rows_of(x, y, kernel=kernel)
    np.testing.assert_allclose(rows, gram(x, x, kernel), rtol=1e-5, atol=1e-6)
    assert np.array_equal(rows, rows.T)
    assert np.array_equal(rows.diagonal(), solver.machine.points.diagonal[:150])


@pytest.mark.parametrize("cells", [0, 1])
def test_the_columns_that_are_in_tiles_change_no_bit(cells, monkeypatch):
    x, y = sparse_rows(150)
    tiled, _ = rows_of(x, y)
    monkeypatch.setattr(storage, "TILE_CELLS", cells)
    rows, solver = rows_of(x, y)
    assert solver.machine.points.tiles.shape[1] < 100
    assert np.array_equal(rows, tiled)


@pytest.mark.parametrize("kernel", KERNELS)
def test_scores_are_the_weighted_sum_of_kernel_values(kernel):
    (x, y), (probes, _) = sparse_rows(150), sparse_rows(37, seed=1)
    _, solver = rows_of(x, y, kernel=kernel)
    expected = gram(probes, x, kernel) @ solver.machine.weights[:, :150].T
    np.testing.assert_allclose(solver.scores(vectors_of(probes)), expected, atol=1e-5)


@pytest.mark.parametrize("learner", ["lasvm", "huller", "larank"])
def test_the_cache_keeps_to_its_bytes_and_changes_no_bit(learner):
    (x, y), states = sparse_rows(600), []
    for size in (0, 20_000, 2**28):
        model = Model(learner=learner, gamma=0.2, C=10, budget=150, cache_bytes=size)
        model.learn(x, y)
        solver = model.learner.estimator.solver
        rows, lines, _ = solver.machine.cache
        assert len(rows) == 2 or rows.nbytes + lines.nbytes <= size
        states.append(solver.state())
    np.testing.assert_equal(states[0], states[1])
    np.testing.assert_equal(states[0], states[2])


def test_a_far_origin_costs_no_accuracy_even_after_a_wild_first_row():
    (x, y), (probes, truths) = rings(600), rings(300, seed=1)
    model = Model(learner="lasvm", gamma=1, C=10)
    model.learn(np.vstack([[5e8, -3.0], x + 1e6]), np.append(0, y))
    assert error(model, probes + 1e6, truths) < 0.03


def test_a_feature_that_was_never_learned_still_adds_distance():
    model = Model(learner="larank", gamma=0.5, C=10)
    model.learn(*rings(200))
    near, far = model.predict([{"0": 1.0, "1": 0.0}, {"0": 1.0, "1": 0.0, "new": 2.0}])
    assert far["score"] == pytest.approx(near["score"] * np.exp(-0.5 * 2.0**2), rel=1e-4)
