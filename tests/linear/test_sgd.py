import numpy as np
import pytest
from sklearn.svm import SVC

from passonce import Model
from passonce.errors import BadInput
from passonce.learners.linear.estimator import LOSSES
from passonce_kernels.arrays import KINDS
from passonce_kernels.linear import sgd
from tests.linear import twins


def dense_sgd(name, outputs, schedule, average, x, y, weights):
    """Returns each row's scores just before it was learned, and the final weights, with the bias last."""
    w, mean, served = np.zeros((x.shape[1] + 1, outputs)), 0.0, []
    rates, decays = np.append(np.ones(x.shape[1]), schedule.bias_rate), np.append(np.ones(x.shape[1]), 0)
    for t, row in enumerate(np.column_stack([x, np.ones(len(x))])):
        served.append(row @ (mean + 0 * w if average else w))
        gain = schedule.gain / (1 + schedule.decay * t) ** (0.75 if average else 1)
        pull = min(gain * weights[t], (64 if name in ("log", "hinge") else 1) / (row**2 @ rates))
        slopes = twins.slopes(name, row @ w, y[t])
        w = w - gain * schedule.l2 * decays[:, None] * w - pull * np.outer(rates * row, slopes)
        mean += 2 / (t + 3) * (w - mean)
    return np.array(served), mean if average else w


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize(("name", "outputs"), twins.CASES)
def test_the_kernel_matches_the_dense_equation(name, outputs, average):
    x, y, weights = twins.problem(name, outputs, 600)
    schedule = sgd.Schedule(gain=0.25, decay=0.001, l2=0.5, bias_rate=0.3)  # the scales fold several times
    v = np.zeros((KINDS + 12, outputs))
    w = sgd.Iterate(v, v[: len(v) * average].copy(), np.zeros((2, outputs)), np.array([1.0, 1, 0, 0]))
    served = sgd.learn(w, schedule, LOSSES[name], twins.rows_of(x), y, weights)
    expected, final = dense_sgd(name, outputs, schedule, average, x, y, weights)
    np.testing.assert_allclose(served, expected, atol=1e-8)
    np.testing.assert_allclose(sgd.predict(w, twins.rows_of(np.eye(12))), final[:-1] + final[-1], atol=1e-8)


@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize("scale", [0.1, 1, 10])
def test_it_nears_the_stated_svm_objective(scale, average):
    x, y, _ = twins.problem("hinge", 1, 2000)
    x, l2 = scale * x, 0.01 * scale**2
    model = Model(learner="sgd", loss="hinge", l2=l2, average=average)
    model.learn(np.tile(x, (10, 1)), np.tile(y, 10))
    bias, *scores = (answer["scores"]["1"] for answer in model.predict(np.vstack([np.zeros(12), np.eye(12)])))
    exact = SVC(kernel="linear", C=1 / (l2 * len(y))).fit(x, y)

    def cost(w, bias):
        return np.maximum(1 - (2 * y - 1) * (x @ w + bias), 0).mean() + l2 / 2 * w @ w

    assert cost(np.array(scores) - bias, bias) < 1.01 * cost(exact.coef_[0], exact.intercept_[0])


@pytest.mark.parametrize("learner", ["sgd", "sag", "gd", "2gd"])
def test_units_do_not_matter_unless_l2_is_given(learner):
    x, y, weights = twins.problem("squared", 1, 1500, density=1)
    units, guesses = 2.0 ** np.arange(-30, 30, 5), []
    for columns, target, heavy in ((1, 1, 1), (units, 2.0**20, 2.0**-9)):
        model = Model(learner=learner, task="regression")
        model.learn(x * columns, y * target, weights * heavy)
        guesses.append([answer["y"] / target for answer in model.predict(x * columns)])
    np.testing.assert_allclose(*guesses, atol=1e-9)
    assert np.mean((guesses[0] - y) ** 2) < 1.05  # the noise is 1


@pytest.mark.parametrize("at", [0, 500, 1400])
@pytest.mark.parametrize("learner", ["sgd", "sag"])
def test_one_wild_value_spoils_nothing(learner, at):
    x, y, _ = twins.problem("squared", 1, 3000, density=1)
    wild, model = x.copy(), Model(learner=learner, task="regression")
    wild[at, 0] = 1e200
    model.learn(wild, np.where(np.arange(3000) == at + 1, -1e200, y))
    assert np.mean(([answer["y"] for answer in model.predict(x)] - y) ** 2) < 1.2


def test_a_loss_settles_the_task():
    with pytest.raises(BadInput, match="cannot do regression"):
        Model(learner="sgd", loss="hinge").learn({"a": 1}, 0.5)
    model = Model(learner="sgd", loss="huber")
    model.learn({"a": 1}, 7)
    assert model.predict({"a": 1}) == {"y": 7.0}


def test_rare_ids_do_not_tempt_it_into_a_large_gain():
    random = np.random.default_rng(0)
    x = [{name: f"v{random.integers(3000)}" for name in "abcdef"} | {"day": f"d{n // 900}"} for n in range(10_000)]
    (model := Model(learner="sgd")).learn(x, random.random(len(x)) < 0.25)
    assert model.metrics["log_loss"] < 1.03 * model.metrics["baseline"]["log_loss"]
