"""`2sgd`'s four Hessians, the sizes that it refuses, and the merging that it shares with `auto`."""

import numpy as np
import pytest

from passonce import Model
from passonce.errors import BadInput
from passonce.learners.base import merging
from tests.auto.problems import batch_of, excess, learned, logistic, loss, topics


def ill_conditioned(count, width):
    random = np.random.default_rng(0)
    noise, factors = random.normal(size=(count, width)), random.normal(size=(count, 4))
    odds = noise @ random.normal(0, 2 / width**0.5, width) + factors.mean(axis=1)
    return noise + 20 * factors @ random.normal(size=(4, width)), logistic(random, odds)


def test_a_low_rank_does_what_a_diagonal_cannot():
    x, y = ill_conditioned(12_000, 40)
    low, full, diagonal = (
        excess(learned(x[:9000], y[:9000], learner="2sgd", **keys), x, y, 9000)
        for keys in ({"rank": 6}, {"hessian": "full"}, {"hessian": "diagonal"})
    )
    assert max(low, full) < 0.02 and diagonal > 0.2


def test_auto_projects_input_that_is_too_wide_for_its_block():
    x, y = ill_conditioned(5000, 320)
    assert excess(learned(x[:4000], y[:4000]), x, y, 4000) < 0.04


@pytest.mark.parametrize("hessian", ["lowrank", "full", "diagonal", "lbfgs"])
def test_each_hessian_finds_the_weights_of_a_plain_problem(hessian):
    random, truth = np.random.default_rng(0), np.array([3.0, -2.0, 1.0, 0.5, -0.25])
    x = random.normal(size=(6000, 5))
    keys = {"hessian": hessian} | ({"rank": 2} if hessian == "lowrank" else {})
    listed = learned(x, x @ truth + random.normal(size=6000), learner="2sgd", **keys).weights()["weights"]
    assert [entry["feature"] for entry in listed] == list("01234")
    assert [entry["weight"] for entry in listed] == pytest.approx(truth, abs=0.15)


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"rank": 10**9}, "hessian=full"),
        ({"hessian": "diagonal", "rank": 4}, "hessian=lowrank"),
        ({"hessian": "full", "max_features": 10**6}, "hessian=lowrank"),
        ({"hessian": "lbfgs", "rank": 200, "max_features": 10**7}, "hessian=lowrank"),
    ],
)
def test_a_spec_that_cannot_fit_is_refused_with_the_alternative(keys, advice):
    with pytest.raises(BadInput, match=advice):
        Model(keys, learner="2sgd")


def test_a_full_hessian_refuses_the_rows_that_would_outgrow_it():
    model = learned([{"a": 1}] * 2, np.array([0, 1]), learner="2sgd", hessian="full")
    rows = [{f"{part}{n}": 1 for n in range(1000)} for part in "xyxz"] + [{"a": 2}, {"z999": 1, "a": 1}]
    assert sorted(model.check(batch_of(rows, [0] * 6))) in ([3], [3, 5])
    with pytest.raises(BadInput, match="2,048 features: use hessian=lowrank, or max_features=1638") as refusal:
        model.learn(rows, [0] * 6)
    assert (refusal.value.line, model.version) == (4, 2)
    assert not Model(learner="2sgd", hessian="full", max_features=1638).check(batch_of(rows, [0] * 6))


def merged(x, y, seeded, **spec):
    """Eight shards. Each model goes through a snapshot, as it would on its way to a worker and back."""
    seed = learned(x[:seeded], y[:seeded], **spec)
    merging.fork(seed.learner)
    forks = [Model.from_bytes(seed.to_bytes()) for _ in range(8)]
    for n, fork in enumerate(forks):
        fork.learn(x[seeded + n :: 8], y[seeded + n :: 8])
    merging.merge(seed.learner, [Model.from_bytes(fork.to_bytes()).learner for fork in forks])
    return Model.from_bytes(seed.to_bytes())


def records(random, count):
    """A number, a long-tailed category, and a number that the seed never sees."""
    (a, late), towns = random.normal(size=(2, count)), random.zipf(1.3, count) % 300
    late[:1100] = 0
    rows = [{"a": 90 + a[n], "town": f"t{towns[n]}"} | ({"late": late[n]} if late[n] else {}) for n in range(count)]
    return rows, a + late / 2 + random.normal(size=300)[towns]


@pytest.mark.parametrize(
    ("spec", "regression", "most"),
    [({}, False, 1.02), ({}, True, 1.04), ({"learner": "2sgd", "hessian": "lbfgs"}, False, 1.1)],
)
def test_shards_of_a_table_merge_into_about_one_stream(spec, regression, most):
    random = np.random.default_rng(0)
    x, truth = records(random, 12_000)
    y = truth + random.normal(size=12_000) if regression else logistic(random, truth)
    one, many = learned(x[:9000], y[:9000], **spec), merged(x[:9000], y[:9000], 1024, **spec)
    assert loss(many, x[9000:], y[9000:]) < most * loss(one, x[9000:], y[9000:])
    many.learn(x[9000:9600], y[9000:9600])
    assert loss(many, x[9600:], y[9600:]) < most * loss(one, x[9600:], y[9600:])


@pytest.mark.parametrize(("classes", "most"), [(2, 1.2), (4, 1.3)])
def test_shards_of_text_merge_into_about_one_stream(classes, most):
    x, y = topics(np.random.default_rng(0), 8000, classes)
    one, many = learned(x[:6000], y[:6000]), merged(x[:6000], y[:6000], 2048)
    assert loss(many, x[6000:], y[6000:]) < most * loss(one, x[6000:], y[6000:])


def test_a_class_that_only_some_shards_saw_survives_the_merge():
    random = np.random.default_rng(0)
    y = random.integers(2, size=4000)
    y[1024 + 1 :: 16], y[1024 + 2 :: 16], y[1030:2000:8] = 2, 3, 3
    x = 4 * np.eye(4)[y] + random.normal(size=(4000, 4))
    assert [answer["y"] for answer in merged(x, y, 1024).predict(4 * np.eye(4))] == [0, 1, 2, 3]
