"""What a model's metrics count: first rows, predictions served earlier, and held-out tests."""

import json
import math

import numpy as np
import pytest

from passonce import Model, readers
from passonce.errors import BadInput
from tests.compatibility.keep import stream_for, teach


def batch_of(model, labels):
    rows = [{"x": {"n": n % 2}, "y": label} for n, label in enumerate(labels)]
    return readers.read(json.dumps(rows).encode(), model.reading()).batch


def trained(labels, **spec):
    model = Model({"learner": "sgd", **spec})
    model.learn_batch(batch_of(model, labels))
    return model


def test_the_first_row_of_a_class_is_an_error():
    metrics = trained(["a", "b", "c"], loss="log").metrics
    assert metrics["accuracy"] == 0
    assert metrics["log_loss"] == pytest.approx(math.log(2 * 3 * 4) / 3)


def test_a_regressor_is_not_charged_for_its_first_target():
    assert trained([1e9 + 0.5]).metrics["rmse"] == 0


def test_served_predictions_are_scored():
    model, twin = (trained(["a", "b"] * 200, loss="log") for _ in range(2))
    before, batch = model.metrics, batch_of(model, ["a", "b", "a", "b"])
    served = [{"y": "b", "proba": {"a": 0.25, "b": 0.75}}, {"y": "a", "proba": {"a": 1.0}}, {"y": None}, None]
    losses, fresh = model.learn_checked(batch, served), twin.learn_checked(batch)
    assert losses["log_loss"] == pytest.approx([*np.log([4, 403, 404]), fresh["log_loss"][3]])
    charged = losses["log_loss"].sum()
    assert 404 * model.metrics["log_loss"] - 400 * before["log_loss"] == pytest.approx(charged)
    assert 404 * model.metrics["accuracy"] - 400 * before["accuracy"] == pytest.approx(1)


def test_a_served_quantity_is_scored():
    model = trained([0.5])
    model.learn_checked(batch_of(model, [1.5]), [{"y": 11.5}])
    assert model.metrics["mae"] == 5


def test_a_test_names_the_labels_never_learned_and_changes_nothing():
    model = trained([">50K", "<=50K"] * 200, loss="log")
    saved, scorer = model.to_bytes(), model.learner.scorer()
    scorer.add(batch_of(model, [">50K", "<=50K"]))
    assert (scorer.report()["accuracy"], scorer.report()["auc"], scorer.report()["warnings"]) == (1, 1, [])
    scorer.add(batch_of(model, [">50K.", "<=50K."]))
    (warning,) = scorer.report()["warnings"]
    assert "2 of 4 rows" in warning["detail"] and "'>50K.', '<=50K.'" in warning["detail"]
    assert scorer.report()["accuracy"] == 0.5
    assert model.to_bytes() == saved


def test_a_test_refuses_a_label_of_the_wrong_sort():
    model = trained([0.5, 1.5])
    with pytest.raises(BadInput, match="must be numbers"):
        model.learner.scorer().add(batch_of(model, [1.5, "high"]))


def test_a_thinned_sample_reports_the_whole_stream():
    random, whole, thinned = np.random.default_rng(0), Model(learner="sgd"), Model(learner="sgd")
    x = random.normal(size=(200_000, 2))
    y = random.logistic(1.5 * x[:, 0] - 4) > 0
    kept = y | (random.random(y.size) < 0.2)
    sample = x[kept], y[kept], np.where(y, 1.0, 5.0)[kept]
    whole.learn(x, y), thinned.learn(*sample)
    scorer = whole.learner.scorer()
    scorer.add(readers.from_python(*sample, whole.reading()).batch)
    for found in (thinned.metrics, scorer.report()):
        for name in ("accuracy", "log_loss", "auc", "pr_auc"):
            assert found[name] == pytest.approx(whole.metrics[name], rel=0.05)
    for name, points in thinned.curve()["metrics"].items():
        assert np.mean(points) == pytest.approx(np.mean(whole.curve()["metrics"][name]), rel=0.05)
    assert thinned.warnings == []


@pytest.mark.parametrize("learner", ["crf", "dictionary"])
def test_a_weight_counts_as_copies_for_every_sort_of_learner(learner):
    examples = [row | {"weight": 1} for row in stream_for({"learner": learner}, 160)]
    model, reports = teach(Model(learner=learner), examples[:100]), []
    heavy, light = examples[100:130], examples[130:]
    for rows in ([row | {"weight": 3} for row in heavy] + light, 3 * heavy + light):
        scorer = model.learner.scorer()
        scorer.add(readers.read(json.dumps(rows).encode(), model.reading()).batch)
        reports.append({name: value for name, value in scorer.report().items() if isinstance(value, float)})
    assert reports[0] and reports[0] == pytest.approx(reports[1])


def test_the_metrics_of_a_young_model_are_small():
    assert len(trained(["a", "b"] * 50).to_bytes()) < 30_000
