"""Rare classes: the tables of thresholds and of reliability, and the spec's `threshold`."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score

from passonce import BadInput, Model, readers
from passonce.metrics.scores import ClassMetrics


def counted(chances, y, positive):
    """`chances` and `y` are of the positive class, which has this number."""
    metrics, values = ClassMetrics(True), np.column_stack([1 - chances, chances])
    metrics.add(values if positive else values[:, ::-1].copy(), 1.0 * (y == positive), np.ones(y.size))
    return metrics


def frauds(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 2))
    return x, np.where(random.logistic(1.5 * x[:, 0] - 4.5) > 0, "fraud", "ok")


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(("bias", "strength"), [(0, 1), (-9.3, 0.4), (-14, 3.1)])
def test_the_table_is_exact_and_fine_even_for_one_in_10_000(bias, strength, positive):
    random = np.random.default_rng(0)
    chances = expit(bias + strength * random.normal(size=1_000_000))
    y = random.random(chances.size) < chances
    metrics = counted(chances, y, positive)
    table = metrics.tables(positive)["thresholds"]
    for row in table:
        flagged = chances >= row["threshold"]
        expected = {"precision": y[flagged].mean(), "recall": flagged[y].mean(), "flagged": flagged.mean()}
        assert row == pytest.approx(row | expected)
    assert (np.diff([row["threshold"] for row in table]) > 0).all()
    assert table[0]["recall"] == 1 and np.diff([row["recall"] for row in table] + [0]).min() > -0.15
    found = metrics.overall(["a", "b"], positive)
    assert found["pr_auc"] == pytest.approx(average_precision_score(y, chances), rel=0.05)
    assert found["baseline"]["pr_auc"] == pytest.approx(y.mean())


@pytest.mark.parametrize("positive", [0, 1])
def test_reliability_shows_probabilities_that_are_twice_too_large(positive):
    random = np.random.default_rng(0)
    chances = expit(random.normal(-6, 1.5, 1_000_000))
    bands = counted(chances, random.random(chances.size) < chances / 2, positive).tables(positive)["reliability"]
    assert sum(band["share"] for band in bands) == pytest.approx(1)
    assert all(band["from"] <= band["predicted"] <= band["to"] for band in bands)
    ratios = [band["observed"] / band["predicted"] for band in bands if band["share"] * band["predicted"] > 2e-4]
    assert len(ratios) >= 5 and ratios == pytest.approx([0.5] * len(ratios), rel=0.2)


def test_a_threshold_from_the_table_gives_its_figures_on_new_rows():
    (x, y), (new_x, new_y), plain = frauds(30_000), frauds(30_000, seed=1), Model(learner="sgd")
    plain.learn(x, y)
    row = next(row for row in plain.thresholds()["thresholds"] if row["precision"] >= 0.15)
    model = Model(learner="sgd", threshold=row["threshold"])
    model.learn(x, y)
    assert plain.metrics["recall"] < 0.1 and model.metrics["recall"] == pytest.approx(row["recall"], abs=0.01)
    assert model.thresholds() == plain.thresholds() and model.thresholds()["positive"] == "fraud"

    answers, scorer = model.predict(new_x), model.learner.scorer()
    flagged = np.array([answer["y"] == "fraud" for answer in answers])
    assert flagged.tolist() == [answer["proba"]["fraud"] >= row["threshold"] for answer in answers]
    scorer.add(readers.from_python(new_x, new_y, None, model.reading()).batch)
    assert scorer.report()["precision"] == pytest.approx((new_y[flagged] == "fraud").mean())
    assert scorer.report()["precision"] == pytest.approx(row["precision"], abs=0.03)

    answer = model.predict([2.0, 0.0], explain=True)
    assert answer["y"] == "fraud" and answer["proba"]["fraud"] < 0.5 and answer["explanation"][0]["effect"] > 0
    model.reset_metrics()
    assert model.predict(new_x) == answers and model.thresholds()["thresholds"] == []


@pytest.mark.parametrize(
    "spec", [{"task": "regression"}, {"learner": "lasvm"}, {"learner": "crf"}, {"learner": "dictionary"}]
)
def test_a_threshold_that_can_mean_nothing_is_refused(spec):
    with pytest.raises(BadInput, match="threshold"):
        Model(spec, threshold=0)


@pytest.mark.parametrize("labels", [["a", "b", "c"], [0.5, 1.5, 2.5]])
def test_a_threshold_that_turns_out_to_mean_nothing_is_a_warning(labels):
    model = Model(learner="sgd", threshold=0.1)
    model.learn([{"n": 1}] * 3, labels)
    assert [warning["kind"] for warning in model.warnings] == ["threshold"] and model.thresholds()["thresholds"] == []
