"""What trees add to `auto`, and the promises that they must not break."""

import numpy as np
import pytest

from passonce import Model
from passonce.learners.trees import forest, window
from tests.auto.problems import batch_of, learned, logistic, loss


def checkers(count, seed=0, classes=2):
    """No line does better than chance."""
    random = np.random.default_rng(seed)
    x = random.uniform(0, 2, (count, 4))
    squares = x[:, 0].astype(int) + x[:, 1].astype(int) * (2 if classes > 2 else 1)
    return x, random.normal(squares % 2, 0.1) if not classes else (
        squares + (x[:, 2] > 1)
    ) % classes if classes > 2 else squares % 2


@pytest.mark.parametrize(("classes", "most"), [(0, 0.025), (2, 0.06), (4, 0.2)])
def test_it_learns_what_no_line_can(classes, most):
    model = learned(*checkers(4000, 0, classes))
    assert loss(model, *checkers(1000, 1, classes)) < most
    assert {entry["field"] for entry in model.weights()["importance"][:2]} <= {"0", "1", "2"}


def test_an_explanation_covers_the_trees():
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 3))
    (top, *_) = learned(x, random.normal(x[:, 1] ** 2, 0.1)).predict([1, 2, 1], explain=True)["explanation"]
    assert top["feature"] == "1" and top["effect"] > 2


def test_a_missing_value_goes_its_own_way():
    x, y = checkers(4000)
    rows = [{"a": a, "b": b} if b < 1 else {"a": a} for a, b in x[:, :2].tolist()]
    assert loss(learned(rows[:3000], y[:3000]), rows[3000:], y[3000:]) < 0.06


@pytest.mark.parametrize("spell", [str, int])
def test_an_interaction_of_ids_is_learned(spell):
    random = np.random.default_rng(0)
    users, items, tastes = (
        random.integers(60, size=16_000),
        random.integers(20, size=16_000),
        random.choice([-3, 3], (60, 20)),
    )
    rows = [{"user": f"u{u}" if spell is str else 500 + int(u), "item": f"i{i}"} for u, i in zip(users, items)]
    y = logistic(random, tastes[users, items])
    assert loss(learned(rows[:14_000], y[:14_000]), rows[14_000:], y[14_000:]) < 0.3


def test_a_date_is_split_into_its_parts():
    hours = np.random.default_rng(0).integers(24 * 400, size=5000)
    rows = [{"at": str(np.datetime64("2024-01-01T00:00") + np.timedelta64(hour, "h"))} for hour in hours]
    y = ((hours // 24 % 7 < 5) == (hours % 24 < 12)).astype(int)
    assert loss(learned(rows[:4000], y[:4000]), rows[4000:], y[4000:]) < 0.05


def test_a_field_that_comes_late_is_used():
    x, y = checkers(14_000)
    rows = [{"a": a} | ({"b": b} if n >= 2000 else {}) for n, (a, b) in enumerate(x[:, :2].tolist())]
    assert loss(learned(rows[:13_000], y[:13_000]), rows[13_000:], y[13_000:]) < 0.1


def test_weights_count():
    x, y = checkers(6000)
    flipped, model = np.arange(6000) % 2, Model()
    model.learn(x, y ^ flipped, np.where(flipped, 1, 9))
    chances = [answer["proba"][str(label)] for answer, label in zip(model.predict(x[:500]), y)]
    assert np.mean(chances) == pytest.approx(0.9, abs=0.05)


def test_where_trees_do_not_help_they_rest_and_later_try_again():
    random = np.random.default_rng(0)
    x = random.uniform(0, 2, (12_000, 4))
    y = logistic(random, x @ [1, -1, 2, -2])
    model = learned(x[:10_000], y[:10_000])
    assert model.describe()["size"]["trees"] == model.describe()["size"]["kept_examples"] == 0
    assert loss(model, x[10_000:], y[10_000:]) < 1.01 * loss(
        learned(x[:10_000], y[:10_000], learner="linear"), x[10_000:], y[10_000:]
    )
    model.learn(*checkers(62_000))
    assert loss(model, *checkers(1000, 1)) < 0.1


def test_a_reversal_that_no_line_shows_is_relearned():
    x, y = checkers(24_000)
    assert loss(learned(x, y ^ (np.arange(24_000) < 12_000)), *checkers(1000, 1)) < 0.15


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(window, "ROWS", 1500)
    monkeypatch.setattr(window, "EXACT", 512)
    monkeypatch.setattr(forest, "TREES", 300)


def test_threads_cuts_and_snapshots_change_no_bit_past_the_window(small, monkeypatch):
    x, y = checkers(6000, classes=4)
    x[:, 3] = np.arange(6000)  # its bins must be drawn again and again
    monkeypatch.setattr(forest, "THREADED", np.inf)
    alone, model = learned(x, y), Model(task="classification")
    monkeypatch.setattr(forest, "THREADED", 0)
    for rows in np.split(np.arange(6000), np.sort(np.random.default_rng(0).choice(6000, 25, replace=False))):
        model.learn(x[rows], y[rows])
        model = Model.from_bytes(model.to_bytes()) if rows[0] % 2 else model
    assert model.to_bytes() == alone.to_bytes()


def test_memory_is_bounded(small):
    model = learned(*checkers(9000))
    size = len(model.to_bytes())
    model.learn(*checkers(9000, 1))
    assert len(model.to_bytes()) < 1.2 * size and model.describe()["size"]["kept_examples"] < 1600


def test_a_young_model_is_small():
    random = np.random.default_rng(0)
    rows = [
        {f"n{j}": random.normal() for j in range(6)} | {f"c{j}": f"v{random.integers(12)}" for j in range(8)}
        for _ in range(100)
    ]
    assert len(learned(rows, np.arange(100) % 2).to_bytes()) < 150_000


def test_an_export_predicts_the_same_holds_no_row_and_goes_on_learning():
    (x, y), test = checkers(6000), checkers(1000, 1)
    model = learned(x, y)
    light = Model.from_bytes(data := model.exported().to_bytes())
    assert light.predict(test[0]) == model.predict(test[0]) and light.describe()["size"]["kept_examples"] == 0
    assert sum(value.tobytes() in data for value in x[-1500:, 0]) <= 1  # the median is a scale's centre
    for seed in range(2, 8):
        light.learn(*checkers(500, seed))
        assert loss(light, *test) < 0.06


def test_later_passes_grow_more_trees():
    model = learned(x := checkers(1500)[0], y := checkers(1500)[1])
    before = model.describe()["size"]
    model.relearn(batch_of(x, y))
    after = model.describe()["size"]
    assert after["trees"] > before["trees"] and after["kept_examples"] == before["kept_examples"]
    assert loss(model, *checkers(1000, 1)) < 0.12
