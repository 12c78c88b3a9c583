"""LaSVM's steps against their equations, its constraints after each, and its optimum against LIBSVM's."""

import numpy as np
import pytest
from sklearn.svm import SVC

from passonce import Model, readers
from passonce.learners.svm.lasvm import LaSvmSolver
from passonce_kernels.svm import lasvm
from passonce_kernels.svm.machine import Lesson, meet
from tests.svm.made_up import KERNELS, gram, new, rings, stored, teach, vectors_of

C = 3.0


def stepped(k, y, alpha, end, sign):
    """α after raising (sign 1) or lowering (-1) one end's, against the partner that gains most."""
    g, low, high = y - k @ alpha, np.minimum(0, C * y), np.maximum(0, C * y)
    lead, curvature = sign * (g[end] - g), np.maximum(k[end, end] + k.diagonal() - 2 * k[end], 1e-12)
    partner = np.argmax(((alpha > low) if sign > 0 else (alpha < high)) * (lead > 0) * lead**2 / curvature)
    i, j = (end, partner) if sign > 0 else (partner, end)
    amount = min(lead[partner] / curvature[partner], high[i] - alpha[i], alpha[j] - low[j])
    return alpha + amount * (np.eye(len(y))[i] - np.eye(len(y))[j])


def problem(solver, x, output=0):
    """The kernel matrix, the signs and the α of the stored points."""
    used, points = stored(solver, x)
    positive = output if solver.classes > 2 else 1
    signs = np.where(solver.slots["label"][used] == positive, 1.0, -1.0)
    return gram(points, points), signs, solver.machine.weights[output, used]


def assert_feasible(solver, x):
    used, _ = stored(solver, x)
    for output in range(solver.machine.outputs.size):
        k, y, alpha = problem(solver, x, output)
        assert abs(alpha.sum()) < 1e-9
        assert (alpha * y >= 0).all() and (alpha * y <= C).all()
        np.testing.assert_allclose(solver.dual.gradients[output, used], y - k @ alpha, atol=1e-4)
        assert np.array_equal(np.flatnonzero(solver.dual.rises[output]), used[alpha < np.maximum(0, C * y)])
        assert np.array_equal(np.flatnonzero(solver.dual.falls[output]), used[alpha > np.minimum(0, C * y)])


def test_process_steps_on_a_new_point_only_if_it_violates():
    (x, y), solver, steps = rings(60, noise=0.4), new(LaSvmSolver), 0
    teach(solver, x[:20], y[:20], C)
    lesson = Lesson(vectors_of(x), y.astype(float), np.full(60, C), np.zeros((60, 1)), False)
    for row in range(20, 60):
        slot = meet(solver.machine, lesson, row)
        (k, signs, alpha), at = problem(solver, x), stored(solver, x)[0].tolist().index(slot)
        g, sign = signs - k @ alpha, signs[at]
        opposite = alpha > np.minimum(0, C * signs) if sign > 0 else alpha < np.maximum(0, C * signs)
        violates = (sign * (g[at] - g[opposite])).max() > lasvm.TIGHT_GAP
        solver.dual.gradients[0, slot] = g[at]
        lasvm.process(solver.machine, solver.dual, 0, slot, lasvm.TIGHT_GAP)
        expected = stepped(k, signs, alpha, at, sign) if violates else alpha
        np.testing.assert_allclose(problem(solver, x)[2], expected, atol=1e-3)
        assert_feasible(solver, x)
        steps += violates
    assert 0 < steps < 40


def test_reprocess_steps_on_an_end_and_raises_the_dual_until_the_gap_is_closed():
    (x, y), solver = rings(60, noise=0.4), new(LaSvmSolver)
    teach(solver, x, y, C)
    used, _ = stored(solver, x)
    for turn in range(1000):
        k, signs, alpha = problem(solver, x)
        g = signs - k @ alpha
        highest, lowest = g[alpha < np.maximum(0, C * signs)].max(), g[alpha > np.minimum(0, C * signs)].min()
        ends = np.searchsorted(used, solver.dual.ends[0])
        np.testing.assert_allclose(g[ends], [highest, lowest], atol=1e-4)
        assert solver.machine.outputs[0]["bias"] == pytest.approx((highest + lowest) / 2, abs=1e-4)
        if not lasvm.reprocess(solver.machine, solver.dual, 0, 0.02, turn):
            break
        after = problem(solver, x)[2]
        np.testing.assert_allclose(after, stepped(k, signs, alpha, ends[turn % 2], (1, -1)[turn % 2]), atol=1e-3)
        assert after @ signs - after @ k @ after / 2 > alpha @ signs - alpha @ k @ alpha / 2
        assert_feasible(solver, x)
    assert turn > 10 and highest - lowest < 0.0201


@pytest.mark.parametrize("budget", [12, 1000])
def test_constraints_hold_after_every_example_as_classes_come_and_points_go(budget):
    x, y = rings(200, classes=4, noise=0.4)
    y, solver = np.minimum(y, np.arange(200) // 30), new(LaSvmSolver, classes=1, budget=budget)
    for row in range(200):
        while solver.classes <= y[row]:
            solver.add_class()
        teach(solver, x[row : row + 1], y[row : row + 1], C)
        assert_feasible(solver, x)
        assert solver.size()["points"] <= budget


@pytest.mark.parametrize("kernel", KERNELS)
def test_passes_converge_to_libsvms_solution(kernel):
    (x, y), (probes, _) = rings(200, noise=0.4), rings(50, seed=1)
    x[:, 0] += y
    weights = np.random.default_rng(0).uniform(0.5, 2, 200)
    model = Model(learner="lasvm", kernel=kernel, gamma=0.3, C=C)
    batch = readers.from_python(x, y, weights, model.reading()).batch
    model.learn_batch(batch)
    for _ in range(3):
        model.relearn(batch)
    libsvm = SVC(kernel=kernel, gamma=0.3, coef0=1, C=C * (0.3 if kernel == "linear" else 1), tol=1e-6)
    libsvm.fit(x, y, weights)
    scores = [answer["scores"]["1"] for answer in model.predict(probes)]
    np.testing.assert_allclose(scores, libsvm.decision_function(probes), atol=0.01)
    assert abs(model.describe()["size"]["support_vectors"] - libsvm.support_.size) <= 2
