"""The learning curve and the drift alarm."""

import itertools

import numpy as np
import pytest

from passonce import Model, readers
from passonce.cli import demo
from passonce.metrics.curve import DRIFTS, POINTS, Curve
from passonce.state import Stored


def curve_of(losses, cuts=()):
    curve = Curve()
    for part in np.split(losses, cuts):
        if part.size:
            state, curve = curve.state(), Curve()
            curve.restore(Stored(state))
            curve.add({"loss": part, "double": 2 * part}, np.ones(part.size))
    return curve


def plain_drifts(losses):
    stakes, drifts, seen, usual, wealth = np.array([3 / 4, 1 / 4, 1 / 16]), [], 0, 0.0, np.ones(3)
    for row, loss in enumerate(losses, 1):
        seen += 1
        if seen > 100:
            wealth = np.maximum(wealth * (1 + stakes * (min(loss / (1.1 * usual), 20) - 1)), 1)
            loss = min(loss, 1000 * 1.1 * usual)
        usual += (loss - usual) / min((seen + 2) / 3, 10_000)
        if wealth.max() > 1000 * seen:
            drifts, seen, usual, wealth = [*drifts, row], 0, 0.0, np.ones(3)
    return drifts


def stream(rows, strength, seed):
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, 4))
    return x, random.logistic(strength * x.sum(axis=1) / 2) > 0


@pytest.mark.parametrize("rows", [1, 16, 17, 2048, 2049, 4100, 50_000])
def test_points_are_the_means_between_their_counts(rows):
    losses = np.random.default_rng(rows).exponential(size=rows)
    report = curve_of(losses).report()
    ends = report["examples"]
    assert ends[-1] == rows and len(ends) <= POINTS and (rows < 2048 or len(ends) >= POINTS // 2)
    means = np.array([losses[a:b].mean() for a, b in itertools.pairwise([0, *ends])])
    np.testing.assert_allclose([report["metrics"]["loss"], report["metrics"]["double"]], [means, 2 * means])


def test_the_alarm_matches_its_twin_however_the_rows_are_cut():
    random = np.random.default_rng(0)
    losses = random.exponential(np.repeat([1, 3, 3, 1, 10, 100], 1500))
    whole, cut = curve_of(losses), curve_of(losses, np.sort([2048, 4096, *random.integers(0, 9000, 60)]))
    assert whole.drifts == plain_drifts(losses) and len(whole.drifts) == 3
    np.testing.assert_equal(cut.state(), whole.state())


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, n: random.standard_cauchy(n) ** 2,
        lambda random, n: random.lognormal(0, 2, n),
        lambda random, n: 1.0 * (random.random(n) < 0.001),
        lambda random, n: 1.0 * (random.random(n) < 0.05),
        lambda random, n: 1.0 * (random.random(n) < 0.5),
        lambda random, n: np.zeros(n),
    ],
)
def test_steady_losses_raise_no_alarm(draw):
    assert curve_of(draw(np.random.default_rng(0), 2_000_000)).drifts == []


def test_an_outlier_does_not_deafen_the_alarm():
    losses = np.repeat([1.0, 1e90, 1.0, 5.0], [3000, 1, 300, 100])
    assert len(curve_of(losses).drifts) == 1


def test_the_marks_of_drift_are_bounded():
    assert len(curve_of(np.tile(np.repeat([0.01, 1.0], [2000, 20]), 2 * DRIFTS)).drifts) == DRIFTS


@pytest.mark.parametrize("spec", [{}, {"learner": "sgd"}, {"learner": "sgd", "loss": "hinge"}])
def test_a_reversal_is_seen_within_500_rows_and_stays_listed(spec):
    model, (x, y) = Model(spec), stream(12_000, 2.0, seed=1)
    model.learn(x[:6000], y[:6000])
    assert model.warnings == []
    model.learn(x[6000:], ~y[6000:])
    (seen,) = model.curve()["drift"]
    assert 6000 < seen <= 6500
    assert [(each["kind"], f"{seen:,}" in each["detail"]) for each in model.warnings] == [("drift", True)]
    assert Model.from_bytes(model.to_bytes()).curve() == model.curve()


@pytest.mark.parametrize(("strength", "bias"), [(1, 0), (2, -4)])
def test_a_reversal_is_seen_through_noisy_labels_and_in_a_rare_class(strength, bias):
    random, model = np.random.default_rng(0), Model()
    x = random.standard_normal((5500, 4))
    odds = strength * x.sum(axis=1) / 2 * np.repeat([1, -1], [5000, 500]) + bias
    model.learn(x, random.logistic(odds) > 0)
    assert [seen > 5000 for seen in model.curve()["drift"]] == [True]


def test_the_first_large_target_after_many_zeros_is_no_drift():
    model, y = Model(task="regression"), np.zeros(2000)
    y[150::100] = 7.5
    model.learn(np.random.default_rng(0).standard_normal((y.size, 4)), y)
    assert model.curve()["drift"] == []


def test_the_baseline_is_the_log_loss_of_the_shares_so_far():
    model = Model(learner="sgd")
    model.learn([{"n": 1}] * 4, list("aaba"))
    assert model.curve()["metrics"]["baseline"] == [pytest.approx(-np.log([1, 1, 1 / 4, 3 / 5]).mean())]


def test_a_model_that_has_learned_nothing_has_an_empty_curve():
    assert Model.from_bytes(Model().to_bytes()).curve() == {"examples": [], "metrics": {}, "drift": []}


def test_every_season_of_the_demo_is_seen_as_drift():
    model, shown = Model(), list(itertools.islice(demo.impressions(), 2 * demo.SEASON + 500))
    model.learn([each["x"] for each in shown], [each["y"] for each in shown])
    assert [(seen // demo.SEASON, seen % demo.SEASON < 500) for seen in model.curve()["drift"]] == [
        (1, True),
        (2, True),
    ]


def test_points_are_weighted_means_and_curves_join_end_to_end():
    random, whole, parts = np.random.default_rng(0), Curve(), [Curve(), Curve(), Curve()]
    losses, weights = random.exponential(size=8192), random.lognormal(size=8192)
    whole.add({"loss": losses}, weights)
    expected = (losses * weights).reshape(POINTS, -1).sum(axis=1) / weights.reshape(POINTS, -1).sum(axis=1)
    for part, rows in zip(parts, np.split(np.arange(8192), [1024, 5120])):
        part.add({"loss": losses[rows]}, weights[rows])
    parts[0].extend(parts[1:])
    for curve in (whole, parts[0]):
        assert curve.report()["metrics"]["loss"] == pytest.approx(expected)
        assert curve.later_half() == (4096, {"loss": pytest.approx(np.average(losses[4096:], weights=weights[4096:]))})


def test_the_alarm_hears_the_served_answers():
    model, (x, y) = Model(learner="sgd"), stream(3000, 2.0, seed=1)
    model.learn(x[:2800], y[:2800])
    served = [{"y": True, "proba": {"true": 0.99, "false": 0.01}}] * 200
    model.learn_checked(readers.from_python(x[2800:], y[2800:], None, model.reading()).batch, served)
    assert model.curve()["drift"] and model.curve()["metrics"]["log_loss"][-1] > 1
