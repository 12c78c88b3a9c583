"""LaRank and kernel SGD against their equations, and LaRank's optimum against LIBLINEAR's."""

import numpy as np
import pytest
from sklearn.svm import LinearSVC

from passonce.learners.svm.kernel_sgd import KernelSgdSolver
from passonce.learners.svm.larank import LaRankSolver
from passonce_kernels.svm import larank
from tests.svm.made_up import gram, new, rings, stored, teach, vectors_of

C = 3.0


def problem(solver, x):
    """For every row of `x`, by class: β, and the scores that they give."""
    used, beta = stored(solver, x)[0], np.zeros((len(x), solver.classes))
    beta[solver.slots["born"][used] - 1] = solver.machine.weights[:, used].T
    return beta, gram(x, x) @ beta


def assert_feasible(solver, x, y):
    (beta, scores), own, used = problem(solver, x), np.eye(solver.classes)[y], stored(solver, x)[0]
    assert np.abs(beta.sum(axis=1)).max() < 1e-9 and (beta <= C * own).all()
    np.testing.assert_allclose(solver.gradients[:, used].T, (own - scores)[solver.slots["born"][used] - 1], atol=1e-4)


def test_a_larank_step_moves_weight_between_the_two_classes_that_differ_most():
    (x, y), solver = rings(60, classes=4, noise=0.4), new(LaRankSolver, classes=4)
    teach(solver, x, y, C)
    steps = 0
    for slot in stored(solver, x)[0]:
        row, (beta, scores) = solver.slots["born"][slot] - 1, problem(solver, x)
        g, room = np.eye(4)[y[row]] - scores[row], C * np.eye(4)[y[row]] - beta[row]
        up, down = np.argmax(np.where(room > 0, g, -np.inf)), np.argmin(g)
        if g[up] - g[down] > 0.01:
            beta[row] += min((g[up] - g[down]) / 2, room[up]) * (np.eye(4)[up] - np.eye(4)[down])
            steps += 1
        larank.process(solver.machine, solver.gradients, slot, 0.01)
        np.testing.assert_allclose(problem(solver, x)[0], beta, atol=1e-4)
        assert_feasible(solver, x, y)
    assert steps > 10


@pytest.mark.parametrize("budget", [12, 1000])
def test_laranks_constraints_hold_after_every_example(budget):
    (x, y), solver = rings(150, classes=4, noise=0.4), new(LaRankSolver, classes=4, budget=budget)
    for row in range(150):
        teach(solver, x[row : row + 1], y[row : row + 1], C)
        assert_feasible(solver, x, y)
        assert solver.size()["support_vectors"] == solver.size()["points"] <= budget


def test_laranks_passes_converge_to_liblinears_crammer_singer_solution():
    random, solver = np.random.default_rng(0), new(LaRankSolver, classes=3, kernel="linear")
    y = random.integers(3, size=120)
    x = np.eye(4)[y] + random.normal(0, 0.5, (120, 4))
    for made in range(30):
        teach(solver, x, y, 0.5, again=made > 0)
    liblinear = LinearSVC(multi_class="crammer_singer", C=0.5, fit_intercept=False, tol=1e-8, random_state=0).fit(x, y)
    np.testing.assert_allclose(solver.scores(vectors_of(x)) / solver.scale, liblinear.decision_function(x), atol=0.01)


def test_kernel_sgd_gives_each_example_a_weight_and_forgets_the_oldest():
    (x, y), solver = rings(150, classes=3), new(KernelSgdSolver, classes=3, budget=100)
    beta, k, before = np.zeros((150, 3)), gram(x, x), np.zeros((150, 3))
    for row in range(150):
        before[row] = k[row] @ beta
        beta[row] = C / (1 + C) * (np.eye(3)[y[row]] - np.exp(before[row]) / np.exp(before[row]).sum())
        beta[: max(row - 99, 0)] = 0
    np.testing.assert_allclose(teach(solver, x, y, C), before, atol=1e-4)
    assert solver.size() == {"support_vectors": 100, "points": 100}
