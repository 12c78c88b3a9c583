"""The Huller's steps against their equations, its constraints after each, and its optimum against LIBSVM's."""

import numpy as np
import pytest
from sklearn.svm import SVC

from passonce.learners.svm.huller import HullerSolver
from passonce_kernels.random import below
from passonce_kernels.svm import huller
from passonce_kernels.svm.machine import Lesson, meet
from tests.svm.made_up import gram, new, rings, stored, teach, vectors_of

C = 3.0


def alphas(solver, x):
    """For every row of `x`, stored or not."""
    used, alpha = stored(solver, x)[0], np.zeros(len(x))
    alpha[solver.slots["born"][used] - 1] = np.abs(solver.machine.weights[0, used])
    return alpha


def slid(x, y, alpha, row):
    """α after the row's class has slid, along the line through the row, to its nearest to the other class."""
    k, own = gram(x, x) + np.eye(len(x)) / C, alpha * (y == y[row])
    apart, way = own - (alpha - own), np.eye(len(x))[row] - own
    return alpha + way * np.clip(-(apart @ k @ way) / (way @ k @ way), -alpha[row] / (1 - alpha[row]), 1)


def assert_feasible(solver, x, y):
    alpha, k = alphas(solver, x), gram(x, x) + np.eye(len(x)) / C
    n, p = alpha * (y == 0), alpha * (y == 1)
    assert (solver.machine.weights[0, : solver.slots.size] * (2 * solver.slots["label"] - 1) >= 0).all()
    assert (n.sum(), p.sum()) == pytest.approx((1, 1), abs=1e-9)
    np.testing.assert_allclose(solver.hulls.products, [n @ k @ n, p @ k @ p, p @ k @ n], atol=1e-5)


def test_process_slides_towards_a_new_point_or_drops_it():
    (x, y), solver, kept = rings(60), new(HullerSolver), 0
    teach(solver, x[:20], y[:20], C)
    lesson = Lesson(vectors_of(x), y.astype(float), np.full(60, C), np.zeros((60, 1)), False)
    for row in range(20, 60):
        expected, slot = slid(x, y, alphas(solver, x), row), meet(solver.machine, lesson, row)
        huller.process(solver.machine, solver.hulls, slot)
        np.testing.assert_allclose(alphas(solver, x), expected, atol=1e-5)
        assert_feasible(solver, x, y)
        assert bool(solver.machine.points.slots[slot]["born"]) == (expected[row] > 0)
        kept += expected[row] > 0
    assert 0 < kept < 40


def test_reprocess_slides_either_way_and_drops_a_point_left_with_nothing():
    (x, y), solver = rings(60), new(HullerSolver)
    teach(solver, x, y, C)
    points = solver.size()["points"]
    for draw in range(300):
        expected = alphas(solver, x)
        if born := solver.slots["born"][below(draw, solver.slots.size)]:
            expected = slid(x, y, expected, born - 1)
        huller.reprocess(solver.machine, solver.hulls, draw)
        np.testing.assert_allclose(alphas(solver, x), expected, atol=1e-5)
        assert_feasible(solver, x, y)
    assert solver.size()["points"] == solver.size()["support_vectors"] < points


def test_a_budget_keeps_the_constraints_and_the_last_point_of_a_class():
    (x, y), solver = rings(300, noise=0.5), new(HullerSolver, budget=10)
    y[150:] = 0
    teach(solver, x[:2], y[:2], C)
    for row in range(2, 300):
        teach(solver, x[row : row + 1], y[row : row + 1], C)
        assert_feasible(solver, x, y)
        assert solver.size()["points"] <= 10


def test_the_recount_mends_rounding():
    (x, y), solver = rings(200, noise=0.5), new(HullerSolver, budget=30)
    teach(solver, x[:100], y[:100], C)
    solver.hulls.products[:] += 0.01
    solver.machine.weights[:] *= 1.001
    teach(solver, x[100:], y[100:], C)
    assert_feasible(solver, x, y)


def test_passes_converge_to_libsvms_hard_margin_on_the_ridged_kernel():
    (x, y), (probes, _), solver = rings(100, noise=0.4), rings(50, seed=1), new(HullerSolver)
    for made in range(60):
        teach(solver, x, y, C, again=made > 0)
    libsvm = SVC(kernel="precomputed", C=1e6, tol=1e-6).fit(gram(x, x) + np.eye(100) / C, y)
    expected = libsvm.decision_function(gram(probes, x))
    np.testing.assert_allclose(solver.scores(vectors_of(probes))[:, 1], expected, atol=0.01)
