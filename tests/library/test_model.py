import doctest

import numpy as np
import pytest
from scipy import sparse

from passonce import Model, model
from passonce.errors import BadInput

X = np.random.default_rng(0).normal(size=(400, 3))
Y = (X[:, 0] > X[:, 1]).astype(int)


def test_its_docstring_is_true():
    assert doctest.testmod(model) == (0, 3)


def test_arrays_matrices_lists_and_dicts_are_the_same_examples():
    def bits(x, y):
        made = Model()
        made.learn(x, y)
        return made.to_bytes()

    one_by_one = Model()
    for x, y in zip(X, Y):
        one_by_one.learn(x, y)
    dicts = [dict(zip("012", row)) for row in X.tolist()]
    assert bits(X, Y) == bits(X.tolist(), Y.tolist()) == bits(dicts, Y)
    assert Model.from_bytes(bits(sparse.csr_matrix(X), Y)).predict(X) == one_by_one.predict(X)
    assert one_by_one.to_bytes() == bits(X, Y) and one_by_one.metrics["accuracy"] > 0.9


@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), (False, True), ("no", "yes")])
def test_labels_come_back_as_they_were_sent_and_learn_equally_well(labels):
    made, plain = Model(), Model()
    made.learn(X, [labels[y] for y in Y])
    plain.learn(X, Y)
    answer = made.predict([3.0, 0.0, 0.0])["y"]
    assert (answer, type(answer)) == (labels[1], type(labels[1]))
    assert made.metrics["log_loss"] == plain.metrics["log_loss"]


@pytest.mark.parametrize(("label", "task"), [("a", "classification"), (-1, "classification"), (2.5, "regression")])
def test_the_first_label_decides_the_task(label, task):
    made = Model()
    made.learn({"a": 1}, label)
    assert made.task == task


def test_a_whole_number_is_ambiguous():
    with pytest.raises(BadInput, match="task="):
        Model().learn({"a": 1}, 7)


def test_a_weight_pulls_the_answer():
    made = Model()
    made.learn([{"a": 1}] * 400, ["light", "heavy"] * 200, [1, 4] * 200)
    assert made.predict({"a": 1})["proba"]["heavy"] == pytest.approx(0.8, abs=0.08)


def test_an_unknown_key_lists_the_known_ones():
    with pytest.raises(BadInput, match="'l3'.*l2"):
        Model(learner="sgd", l3=1)


def test_past_the_budget_features_share_slots_and_a_frequent_newcomer_is_learned():
    made = Model(max_features=1000)

    def flood(start):
        made.learn([{f"u{n}": 1} for n in range(start, start + 20_000)], np.arange(20_000) % 2)
        return made.describe()["size"]["bytes"]

    assert flood(0) == pytest.approx(flood(20_000), rel=0.1)
    made.learn([{"late_a": 1}, {"late_b": 1}] * 500, [0, 1] * 500)
    assert [answer["y"] for answer in made.predict([{"late_a": 1}, {"late_b": 1}])] == [0, 1]


def test_a_saved_model_goes_on_learning(tmp_path):
    whole, half = Model(), Model()
    whole.learn(X, Y)
    half.learn(X[:200], Y[:200])
    half.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    assert loaded.learn(X[200:], Y[200:]) == 400 and loaded.to_bytes() == whole.to_bytes()
