"""A regression's `std` follows x, and its quantiles hold what they promise."""

import json

import numpy as np
import pytest

from passonce import BadInput, Model, readers
from passonce_kernels.auto import spread as compiled
from tests.examples import batch_of


def shifts(count, seed=0):
    """Skewed noise that is ten times larger by day, about a level that does not depend on the hour."""
    random = np.random.default_rng(seed)
    hours, sizes = random.integers(24, size=count), random.normal(size=count)
    y = 100 + 10 * sizes + np.where(hours < 8, 1, 10) * (random.exponential(size=count) - 1)
    return [{"hour": hour, "size": size} for hour, size in zip(hours.tolist(), sizes.tolist())], y


def bounds(model, x, levels=(0.05, 0.95)):
    return np.array([[*answer["quantiles"].values()] for answer in model.predict(x, quantiles=levels)]).T


@pytest.fixture(scope="module")
def model():
    (trained := Model(learner="linear", task="regression")).learn(*shifts(10_000))
    return trained


def test_std_follows_x(model):
    night, day = (model.predict({"hour": hour, "size": 0.1})["std"] for hour in (3, 15))
    assert 0.6 < night < 1.8 and 7.5 < day < 13


def test_quantiles_hold_everywhere_and_are_skewed(model):
    x, y = shifts(4000, seed=1)
    found, night = bounds(model, x, (0.95, 0.05, 0.5, 0.25)), np.array([row["hour"] < 8 for row in x])
    assert (np.diff(found, axis=0) > 0).all()
    np.testing.assert_allclose((y <= found).mean(axis=1), [0.05, 0.25, 0.5, 0.95], atol=0.04)
    inside = (found[0] <= y) & (y <= found[3])
    assert 0.85 < inside[night].mean() < 0.96 and 0.85 < inside[~night].mean() < 0.95
    assert np.median((found[3] - found[2]) / (found[2] - found[0])) > 2


def test_the_metrics_and_a_test_report_the_coverage(model):
    x, y = shifts(1000, seed=2)
    (scorer := model.learner.scorer()).add(readers.from_python(x, y, None, model.reading()).batch)
    low, high = bounds(model, x)
    assert scorer.report()["coverage"] == pytest.approx(((low <= y) & (y <= high)).mean())
    assert model.metrics["coverage"] == pytest.approx(0.9, abs=0.015) and "coverage" in model.metrics["recent"]


def test_counts_have_no_negative_quantile():
    x = np.random.default_rng(0).normal(size=(2000, 1))
    (model := Model(task="regression")).learn(x, np.random.default_rng(1).poisson(np.exp(x[:, 0])))
    assert bounds(model, x, (0.001, 0.5)).min() == 0


def test_late_labels_calibrate_on_what_was_served():
    """The level wanders, so the errors that are served are far larger than those of the very next row."""
    random, inside = np.random.default_rng(0), []
    model, y = Model(learner="linear", task="regression", horizon=1), 1000.5 + random.normal(size=12_000).cumsum()
    for day in y.reshape(-1, 50):
        batch = batch_of([{"x": {"shop": "a"}, "y": value} for value in day.tolist()])
        served = model.predict_batch(batch, levels=(0.05, 0.95))
        model.learn_checked(batch, served, delays=np.arange(1, 51))
        inside += [a["quantiles"]["0.05"] <= v <= a["quantiles"]["0.95"] for a, v in zip(served, day) if a["y"]]
    assert np.mean(inside[4000:]) == pytest.approx(0.9, abs=0.04)
    assert model.metrics["coverage"] == pytest.approx(np.sum(inside) / y.size)


def test_the_histograms_quantiles_are_those_of_the_errors(model):
    spread, levels = Model.from_bytes(model.to_bytes()).learner.intervals.spread, np.array([0.02, 0.3, 0.5, 0.9])
    errors = np.random.default_rng(0).gamma(2, size=200_000) - 2
    edges = compiled.UNIT * np.sinh(np.linspace(-compiled.REACH, compiled.REACH, compiled.BINS + 1))
    spread.counts[:], spread.gauges["stretch"] = np.histogram(errors, edges)[0], 0
    compiled.draw_shares(spread)
    np.testing.assert_allclose(compiled.errors_at(spread, levels)[3], np.quantile(errors, levels), atol=0.06)


@pytest.mark.parametrize("asked", ["", "5,95", "0,1", "nan", "low", [0.5, None], np.linspace(0.1, 0.9, 101)])
def test_bad_levels_are_refused(model, asked):
    with pytest.raises(BadInput, match="quantiles"):
        model.predict({"hour": 1, "size": 0}, quantiles=asked)


@pytest.mark.parametrize(
    "spec", [{"task": "classification"}, {"learner": "sgd"}, {"learner": "dictionary"}], ids=json.dumps
)
def test_other_models_say_that_they_have_none(spec):
    with pytest.raises(BadInput, match="for a regression by the learner auto"):
        Model(spec).predict([1.0, 2.0], quantiles=0.5)
