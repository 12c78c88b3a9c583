"""The kernels of the blend, the base rate, the codes and the order, each against plain NumPy or SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax

from passonce.data.warmup import Examples
from passonce.learners.auto.base_rate import BaseRate
from passonce.learners.auto.blend import Blend, Share
from passonce.learners.auto.horizon import Horizon
from passonce.learners.base import keyed_sums
from passonce.learners.base.member import Prior, Problem, Run
from passonce.learners.base.structured import filled
from passonce_kernels.auto import order
from passonce_kernels.auto.blend import solve
from passonce_kernels.auto.filter.design import BELIEF
from passonce_kernels.auto.labels import LABEL
from passonce_kernels.data.keyed_sums import NOW, PAST, find, touch
from tests.auto.problems import learned, logistic

WEAK = Prior(0.0, 1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_the_solver_finds_the_non_negative_least_squares(seed):
    random = np.random.default_rng(seed)
    f = random.normal(size=(50, 6)) + 3 * random.normal(size=(50, 1))
    y, blend = f @ random.normal(0, 0.5, 6), Blend(Problem(False, None, None), [WEAK] * 6)
    blend.quadratic.curvatures[:], blend.quadratic.slopes[:] = f.T @ f, f.T @ y
    for _ in range(4):
        solve(blend.quadratic)
    assert_allclose(blend.weights, nnls(f, y)[0], atol=1e-6)

    blend.quadratic.progress["loss"] = least = nnls(f, y)[1] ** 2 / 2 + 1
    without = nnls(f[:, :4], y)[1] ** 2 / 2 + 1
    assert Share(blend.quadratic, slice(4, 6)).saving() >= without / least - 1 - 1e-6


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_blend_ends_near_the_batch_optimum(classes):
    random, outputs, count = np.random.default_rng(0), classes if classes > 2 else 1, 30_000
    truth, noise = random.normal(size=(2, 2, count, outputs))
    margins = np.array([0 * truth[0], truth[0] + noise[0] / 2, truth[1] / 2, -truth[1], noise[1]])

    def logits(m):
        return np.hstack([0 * m, m]) if classes == 2 else m

    total = logits(truth.sum(axis=0))
    y = (total + random.gumbel(size=total.shape)).argmax(axis=1) if classes else random.normal(total[:, 0])

    def loss(weights):
        m = np.tensordot(weights, margins[1:], 1)
        return -log_softmax(logits(m), axis=1)[np.arange(count), y].mean() if classes else np.mean((m[:, 0] - y) ** 2)

    blend = Blend(Problem(not classes, None, None), [Prior(1.0, 1.0)] * 2 + [Prior(0.0, 1.0, hurdle=5.0)] * 3)
    run = Run(None, filled(count, LABEL, y=y, weight=1.0, importance=1.0), beliefs=np.zeros(count, BELIEF))
    blend.answer(run, margins, np.empty((count, classes or 1)), np.empty(0 if classes else count), 1000)
    assert loss(blend.weights[1:]) < 1.002 * minimize(loss, np.ones(4), bounds=[(0, None)] * 4).fun
    assert blend.weights[3:].tolist() == [0, 0]


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_base_rate_is_the_mean_of_the_labels_before(classes):
    y = np.random.default_rng(0).integers(classes or 9, size=200).astype(float)
    member = BaseRate(Problem(not classes, None, Horizon(None), classes=classes), Examples.none())
    out = np.zeros((1, 200, classes if classes > 2 else 1))
    member.label(run := Run(None, None), y, np.ones(200))
    member.learn(run, out)
    rows = np.eye(classes)[y.astype(int)] if classes else y[:, None]
    before, count = rows.cumsum(axis=0) - rows, np.arange(200)[:, None]
    logs = np.log((before + 1) / (count + classes + (not classes)))
    assert_allclose(out[0], {0: before / (count + 1), 2: logs[:, 1:] - logs[:, :1], 3: logs}[classes], atol=1e-12)


def test_a_keyed_sum_remembers_the_start_of_the_last_epoch():
    random, table, counts = np.random.default_rng(0), keyed_sums.KeyedSums(1), np.zeros((40, 30))
    for epoch in range(2, 40):
        for key in random.integers(30, size=20):
            sums = table.with_room(1)
            entry = touch(sums, np.uint64(key), epoch)
            assert sums.values[entry, [NOW, PAST], 0].tolist() == [counts[:, key].sum(), counts[: epoch - 1, key].sum()]
            sums.values[entry, NOW] += 1
            counts[epoch, key] += 1


def test_a_full_table_keeps_its_frequent_keys(monkeypatch):
    monkeypatch.setattr(keyed_sums, "MOST_SUMS", 64)
    table = keyed_sums.KeyedSums(1)
    for n in range(1000):
        for key in (7, 100 + n):
            sums = table.with_room(1)
            entry = touch(sums, np.uint64(key), 1)
            sums.values[entry, NOW] += entry > 0
        table.prune()
    assert len(table) < 64 and table.sums.values[find(table.sums, np.uint64(7)), NOW] == 1000


def test_the_effect_of_a_whole_number_is_its_shrunk_mean_residual():
    random = np.random.default_rng(0)
    ids, effects = random.integers(300, size=12_000), random.normal(size=300)
    y = random.normal(effects[ids])
    model = learned(100.0 + ids[:, None], y, learner="linear")
    expected = np.bincount(ids, y) / (np.bincount(ids) + 1)
    found = [answer["y"] for answer in model.predict(100.0 + np.arange(300)[:, None])]
    assert np.std(found - expected) < 0.1
    top = model.weights(1)["weights"][0]
    assert top["weight"] == pytest.approx(expected[int(top["feature"].partition("=")[2]) - 100], rel=0.2)


def test_a_whole_number_that_is_a_quantity_gets_no_effects():
    random = np.random.default_rng(0)
    age = random.integers(18, 90, (3000, 1)).astype(float)
    model = learned(age, logistic(random, (age[:, 0] - 50) / 15), learner="linear")
    assert [weight["feature"] for weight in model.weights()["weights"]] == ["0"]


@pytest.mark.parametrize(
    ("y", "classes", "is_sorted"),
    [
        (np.repeat([0, 1, 2], 50), 3, True),
        (np.repeat([0, 1, 0, 1], 500), 2, True),
        (np.arange(3000) % 1000 == 999, 2, False),
        (np.arange(3000) % 2, 2, False),
        (np.arange(900), 900, False),
        (-np.arange(500) // 3, 0, True),
        (np.random.default_rng(0).normal(size=500).cumsum(), 0, False),
    ],
)
def test_which_orders_look_sorted(y, classes, is_sorted):
    order.follow_order(seen := np.zeros(1, order.ORDER), np.zeros(classes), y.astype(float))
    assert (seen["shuffled"][0] > 0.95 * y.size) == is_sorted
