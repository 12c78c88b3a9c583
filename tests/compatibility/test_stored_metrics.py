"""What 0.1.0 had counted is still reported."""

import pytest

from passonce import Model
from tests.compatibility.keep import STORED


@pytest.mark.parametrize(
    ("name", "figures", "last_point"),  # as that release printed them
    [
        ("huller", {"accuracy": 0.95285714, "auc": 0.98922249, "recall": 0.94449854}, 0.07692308),
        ("crf", {"tokens": 5161, "accuracy": 0.90079442, "sentence_accuracy": 0.79428571}, 0.09294872),
        ("dictionary", {"loss": 1.1715074, "rmse": 0.18070329}, 1.10307693),
        ("auto-regression", {"rmse": 2.61911846, "mae": 1.77703417, "r2": 0.9317772}, 6.80649865),
    ],
)
def test_the_metrics_and_the_curve_are_as_they_were(name, figures, last_point):
    model = Model.load(STORED / "0.1.0" / f"{name}-settled.passonce")
    assert {key: model.metrics[key] for key in figures} == pytest.approx(figures)
    assert (model.metrics["examples"], model.metrics["recent"]["examples"]) == (2100, 1000)
    assert next(iter(model.curve()["metrics"].values()))[-1] == pytest.approx(last_point)
