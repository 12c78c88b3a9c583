"""`explain`: the features that moved a prediction most."""

import math

import numpy as np
import pytest

from passonce import Model, learners

ESTIMATORS = [name for name in learners.LEARNERS if name not in ("crf", "dictionary", "convnet", "reader")]


@pytest.mark.parametrize("learner", ESTIMATORS)
def test_the_feature_that_decides_comes_first_and_nothing_changes(learner):
    random, model = np.random.default_rng(0), Model(learner=learner)
    x = [{"signal": a, "noise": b} for a, b in random.standard_normal((300, 2)).tolist()]
    model.learn(x, ["up" if row["signal"] > 0 else "down" for row in x])
    saved, probe = model.to_bytes(), {"noise": 0.5, "signal": -1.0}
    answer = model.predict(probe, explain=True)
    first, _ = answer.pop("explanation")[0], answer.pop("base")
    assert (first["feature"], first["value"]) == ("signal", -1) and first["effect"] > 0
    assert answer == model.predict(probe) and model.to_bytes() == saved


def test_an_effect_is_the_change_in_log_odds_without_that_feature():
    model = Model()
    model.learn([{"town": town, "n": n % 7} for n in range(100) for town in "abc"], list("xyz") * 100)
    answer, without = model.predict({"town": "b", "n": 3}, explain=True), model.predict({"n": 3})
    odds = [math.log(each["proba"]["y"] / (1 - each["proba"]["y"])) for each in (answer, without)]
    assert answer["explanation"][0] == {"feature": "town=b", "value": 1, "effect": pytest.approx(odds[0] - odds[1])}


@pytest.mark.parametrize("width", [5, 3000])
def test_a_linear_effect_is_weight_times_value(width):
    random, model = np.random.default_rng(0), Model(learner="sgd", l2=0.001)
    x = random.standard_normal((200, width)) / 100
    x[:, [1, width - 2]] *= 100
    model.learn(x, 2 * x[:, 1] - x[:, -2])
    weights = {each["feature"]: each["weight"] for each in model.weights(width)["weights"]}
    listed = model.predict([0.5] * width, explain=True)["explanation"]
    assert [each["feature"] for each in listed[:2]] == ["1", str(width - 2)] and len(listed) == min(width, 10)
    assert [each["effect"] for each in listed] == pytest.approx([0.5 * weights[each["feature"]] for each in listed])


def test_learned_words_are_named_and_empty_rows_have_nothing_to_list():
    model = Model()
    assert model.predict("a prize", explain=True) == {"y": None}
    model.learn(["win a free prize", "see you at a lunch"] * 20, ["spam", "ham"] * 20)
    worded, empty = model.predict(["that prize", ""], explain=True)
    assert [each["feature"] for each in worded["explanation"]] == ["prize"] and empty["explanation"] == []
