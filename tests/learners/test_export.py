"""An export predicts the same, holds no example, and can go on learning."""

import numpy as np
import pytest

from passonce import BadInput, Model
from tests.compatibility.keep import stream_for, teach

SPECS = [
    {},
    {"task": "regression"},
    {"task": "multilabel"},
    {"learner": "linear"},
    {"learner": "2sgd"},
    {"learner": "sgd"},
    {"learner": "sgd", "task": "regression", "l2": 1e-3},
    {"learner": "sag"},
    {"learner": "sag", "penalty": "group"},
    {"learner": "sag", "task": "regression", "l2": 1e-3},
    {"learner": "gd"},
    {"learner": "2gd"},
    {"learner": "crf"},
    {"learner": "crf", "loss": "hinge"},
    {"learner": "dictionary"},
]


@pytest.mark.parametrize("count", [200, 1200])
@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_it_predicts_the_same_and_goes_on_learning(spec, count):
    examples = stream_for(spec, count + 400)
    model, probes = teach(Model(spec), examples[:count]), [example["x"] for example in examples[-50:]]
    before, export = model.to_bytes(), Model.from_bytes(model.exported().to_bytes())
    assert model.to_bytes() == before and export.predict(probes) == model.predict(probes)
    assert export.describe()["size"]["kept_examples"] == 0
    assert count > 200 or 0 < model.describe()["size"]["kept_examples"] <= count
    ours, theirs = (teach(each, examples[count:]).metrics for each in (export, model))
    name = "accuracy" if "accuracy" in ours else "rmse"
    assert ours[name] == pytest.approx(theirs[name], rel=0.1)


@pytest.mark.parametrize("spec", [{"learner": name, "l2": 1e-3} for name in ("sgd", "sag", "gd", "2gd")], ids=str)
def test_no_value_or_target_is_left_in_the_file(spec):
    model, (x, y) = Model(spec), np.random.default_rng(0).uniform(1, 2, (2, 300))
    model.learn(x[:, None], y)
    held, left = ([value.tobytes() in each.to_bytes() for value in (*x, *y)] for each in (model, model.exported()))
    assert all(held) and not any(left)


def test_a_kernel_machine_says_why_it_cannot():
    model = teach(Model(learner="lasvm"), stream_for({}, 30))
    assert model.describe()["size"]["kept_examples"] == 30
    with pytest.raises(BadInput, match="support vectors, which are examples"):
        model.exported()
