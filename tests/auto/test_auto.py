"""One untuned pass of `auto`, against the truth that made the data or against a batch fit."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit

from passonce import Model
from passonce.learners.auto.filter import race
from tests.auto.problems import batch_of, excess, learned, logistic, loss, topics


@pytest.fixture
def random():
    return np.random.default_rng(0)


def quantities(model, x, field="y"):
    return np.array([answer[field] for answer in model.predict(x)])


def test_raw_correlated_numbers_are_learned_as_well_as_in_a_batch(random):
    x = random.normal(size=(12_000, 20)) @ (np.eye(20) + 3 * random.normal(size=(20, 1)) * random.normal(size=20))
    y = logistic(random, x @ np.linalg.solve(x[:20], random.normal(size=20)) / 10)
    assert excess(learned(x[:8000] * 10.0 ** np.arange(-9, 11), y[:8000]), x, y, 8000, 10.0 ** np.arange(-9, 11)) < 0.01


def test_probabilities_are_calibrated(random):
    x = random.normal(size=(6000, 5))
    odds = x @ random.normal(size=5) - 1
    model = learned(x[:5000], logistic(random, odds)[:5000])
    assert np.abs([answer["proba"]["1"] for answer in model.predict(x[5000:])] - expit(odds[5000:])).mean() < 0.02


def test_std_covers_the_errors_and_grows_where_nothing_is_known(random):
    x = random.normal(size=(4000, 3))
    y = 1e6 + x @ [300, -200, 0] + random.normal(0, 25, 4000)
    model = learned(x[:3000], y[:3000])
    covered = abs(quantities(model, x[3000:]) - y[3000:]) < 1.96 * quantities(model, x[3000:], "std")
    assert 0.92 < covered.mean() < 0.98
    assert model.predict([0, 0, 100])["std"] > 1.2 * model.predict([0, 0, 0])["std"]


def test_the_race_finds_a_narrow_prior_for_a_weak_signal(random):
    x = random.normal(size=(3000, 100))
    y = logistic(random, x @ random.normal(0, 0.05, 100))
    assert loss(learned(x[:700], y[:700]), x[700:], y[700:]) < 0.71


def test_small_whole_numbers_are_codes_only_where_that_helps(random):
    hours, noise = random.integers(24, size=(3000, 10)).astype(float), random.normal(size=3000)
    for truth, most in ((5 * np.sin(hours[:, 0]), 0.25), (hours.sum(axis=1) / 5, 0.02)):
        model = learned(hours[:2000], (truth + noise)[:2000])
        assert np.mean((quantities(model, hours[2000:]) - truth[2000:]) ** 2) < most


def test_a_trend_goes_on_into_a_long_tail(random):
    x = random.lognormal(0, 1.5, (8000, 3))
    truth = x @ [1.0, -2.0, 0.5]
    model = learned(x[:6000], (truth + random.normal(size=8000))[:6000])
    assert np.mean((quantities(model, x[6000:]) - truth[6000:]) ** 2) < 0.1


def test_a_skewed_label_keeps_its_mean(random):
    claims = (random.random(40_000) < 0.05) * random.lognormal(5, 1.3, 40_000)
    x = random.normal(size=(40_000, 2))
    assert quantities(learned(x, claims), x[:500]).mean() == pytest.approx(claims.mean(), rel=0.1)


def test_rare_amounts_among_zeros_are_not_outliers(random):
    x = random.normal(size=(60_000, 2))
    revenue = (random.random(60_000) < 0.005 * (1 + np.tanh(x[:, 0]))) * random.lognormal(8, 0.5, 60_000)
    low, usual, high = quantities(learned(x, revenue), [[-1, 0], [0, 0], [1, 0]]) / revenue.mean()
    assert [low, usual, high] == pytest.approx([0.4, 1, 1.6], abs=0.2)


def test_a_precise_difference_of_two_near_twins_is_found(random):
    x = random.normal(size=(3000, 2)) + 100 * random.normal(size=(3000, 1))
    truth = x[:, 0] - x[:, 1]
    model = learned(x, truth + random.normal(0, 0.1, 3000))
    assert np.mean((quantities(model, x[:300]) - truth[:300]) ** 2) < 2e-4


def test_a_sudden_shift_after_a_long_calm_is_served_within_a_few_examples(random):
    x = random.normal(size=(5010, 2))
    truth = x[:, 0] + 20 * (np.arange(5010) >= 5000)
    assert learned(x, random.normal(truth), horizon=1).predict([0, 0])["y"] == pytest.approx(20, abs=3)


def test_a_missing_value_says_something(random):
    y = random.integers(2, size=1500)
    rows = [{"a": a} | ({} if label and a > -1 else {"b": 5 + a}) for a, label in zip(random.normal(size=1500), y)]
    assert [answer["y"] for answer in learned(rows, y).predict([{"a": 0}, {"a": 0, "b": 5}])] == [1, 0]


@pytest.mark.parametrize("at", [0, 20, 1400, 2990])
@pytest.mark.parametrize("wild", [1e-300, -1e30, 1.7e308])
def test_one_wild_value_or_label_spoils_nothing(random, at, wild):
    x = random.normal(10, 2, (3000, 2))
    truth = x @ [3.0, -1.0]
    y, dirty = truth + random.normal(size=3000), x.copy()
    dirty[at, 0] = y[at + 1] = wild
    assert np.mean((quantities(learned(dirty, y), x[:300]) - truth[:300]) ** 2) < 0.02
    signs = learned(dirty, (truth > 20).astype(int)).predict([[12, 10], [8, 10]])
    assert signs[0]["proba"]["1"] > 0.95 and signs[1]["proba"]["0"] > 0.95


def test_a_timestamp_may_grow_for_ever(random):
    x = np.column_stack([1.7e9 + np.arange(60_000), random.normal(size=60_000)])
    truth = (x[:, 0] - 1.7e9) / 1000 + x[:, 1]
    model = learned(x, truth + random.normal(size=60_000))
    assert abs(quantities(model, x[-100:]) - truth[-100:]).max() < 0.1


def test_a_wandering_weight_is_followed(random):
    x = random.normal(size=(6000, 2))
    y = x[:, 0] * np.cumsum(random.normal(0, 0.05, 6000)) + random.normal(0, 0.5, 6000)
    assert learned(x, y, horizon=1).metrics["rmse"] < 0.65


def test_after_a_reversal_it_starts_afresh(random):
    x, y = topics(random, 14_000)
    model = learned(x[:12_000], np.append(1 - y[:9000], y[9000:12_000]))
    assert loss(model, x[12_000:], y[12_000:]) < 1.15 * loss(learned(x[:3000], y[:3000]), x[12_000:], y[12_000:])


def test_a_sparse_vector_is_learned_as_well_as_its_words(random):
    x, y = topics(random, 3000)
    texts = [" ".join(f"word{j}" for j in row) for row in x.tolil().rows]
    as_words = loss(learned(texts[:2000], y[:2000]), texts[2000:], y[2000:])
    for unit in (1e-6, 1e6):
        assert loss(learned(x[:2000] * unit, y[:2000]), x[2000:] * unit, y[2000:]) < 1.05 * as_words < 0.45


def test_a_raw_number_beside_a_sparse_vector_keeps_its_own_scale(random):
    words, pay = topics(random, 3000)[0], random.normal(50_000, 100, (3000, 1))
    x, y = sparse.hstack([words, pay], "csr"), (pay[:, 0] > 50_000).astype(int)
    assert loss(learned(x[:2000], y[:2000]), x[2000:], y[2000:]) < 0.15


@pytest.mark.parametrize("row", [lambda name: {name: 1}, lambda name: {"c": name}, lambda name: f"the {name}"])
def test_a_frequent_newcomer_is_learned_past_the_budget(row):
    y = np.arange(3000) % 2
    model = learned([row(f"once{n}") for n in range(3000)], y, max_features=400)
    model.learn([row(["left", "right"][label]) for label in y[:400]], y[:400])
    assert [model.predict(row(name))["proba"][key] > 0.9 for name, key in (("left", "0"), ("right", "1"))] == [True] * 2


def test_a_class_may_come_late(random):
    y = np.append(random.integers(2, size=9000), random.integers(3, size=600))
    x = 3 * np.eye(3)[y] + random.normal(size=(9600, 3))
    assert [answer["y"] for answer in learned(x, y).predict(3 * np.eye(3))] == [0, 1, 2]


def test_a_weight_counts_as_that_many_examples(random):
    y = random.integers(2, size=4000)
    model = Model()
    model.learn([{"c": "same"}] * 4000, y, 1 + 2 * y)
    assert model.predict({"c": "same"})["proba"]["1"] == pytest.approx(0.75, abs=0.03)


def test_later_passes_do_not_overfit(random):
    x, y = topics(random, 3000)
    model = learned(x[:1500], y[:1500])
    once = loss(model, x[1500:], y[1500:])
    for _ in range(5):
        model.relearn(batch_of(x[:1500], y[:1500]))
    assert once != loss(model, x[1500:], y[1500:]) < 1.1 * once


def test_the_race_ends_early_when_memory_is_short(random, monkeypatch):
    x, y = topics(random, 2000)
    roomy = learned(x, y).describe()["size"]["bytes"]
    monkeypatch.setattr(race, "MOST_WEIGHTS", 1000)
    assert learned(x, y).describe()["size"]["bytes"] < 0.8 * roomy


def test_a_rare_code_with_a_large_effect_is_as_important_as_its_share_of_the_variance():
    rng = np.random.default_rng(0)
    size, is_rare, noise = rng.normal(size=6000), rng.random(6000) < 0.02, rng.normal(size=6000)
    level = np.where(is_rare, 50, rng.uniform(0, 100, 6000))
    model = Model(learner="linear", task="regression")
    model.learn([{"size": s, "level": v} for s, v in zip(size.tolist(), level.tolist())], size + 3 * is_rare + noise)
    shares = {each["field"]: each["share"] for each in model.weights()["importance"]}
    assert shares["level"] == pytest.approx(9 * 0.02 / (1 + 9 * 0.02), abs=0.06)
