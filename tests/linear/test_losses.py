import numpy as np
import pytest
from scipy.special import expit, softmax

from passonce.learners.linear.estimator import LOSSES
from passonce_kernels.arrays import KINDS
from passonce_kernels.linear import losses, products
from tests.linear import twins


@pytest.mark.parametrize(("name", "outputs"), twins.CASES)
def test_values_and_slopes(name, outputs):
    y = twins.problem(name, outputs, 60)[1]
    scores = np.random.default_rng(0).normal(size=(60, outputs)) * np.geomspace(0.1, 900, 60)[:, None]
    values, slopes = losses.losses(LOSSES[name], scores, y), losses.loss_slopes(LOSSES[name], scores, y)
    np.testing.assert_allclose(values, [twins.loss(name, *row) for row in zip(scores, y)], atol=1e-11)
    np.testing.assert_allclose(slopes, [twins.slopes(name, *row) for row in zip(scores, y)], atol=1e-12)
    for c, nudge in enumerate(1e-5 * np.eye(outputs)):
        rise = losses.losses(LOSSES[name], scores + nudge, y) - losses.losses(LOSSES[name], scores - nudge, y)
        np.testing.assert_allclose(slopes[:, c], rise / 2e-5, rtol=1e-5, atol=1e-6)


def test_scores_by_class():
    one, three = np.array([[-900.0], [0.3]]), np.array([[900.0, 0, 1], [0.1, 0.2, 0.3]])
    np.testing.assert_allclose(losses.by_class(one, 2, True), expit(one * [-1, 1]))
    np.testing.assert_allclose(losses.by_class(three, 3, True), softmax(three, axis=1))
    np.testing.assert_array_equal(losses.by_class(one, 2, False), one * [-1, 1])
    np.testing.assert_array_equal(losses.by_class(one, 1, True), [[1], [1]])


@pytest.mark.parametrize("outputs", [1, 3])
def test_products(outputs):
    x, random = twins.problem("log", 1, 20)[0], np.random.default_rng(0)
    w, by_row = random.normal(size=(KINDS + 12, outputs)), random.normal(size=(20, outputs))
    np.testing.assert_allclose(products.times(twins.rows_of(x), w), x @ w[KINDS:])
    np.testing.assert_allclose(products.transposed_times(twins.rows_of(x), by_row, len(w))[KINDS:], x.T @ by_row)
