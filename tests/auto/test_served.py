"""What is served, with labels late or learning stopped; and that no order or shift of ordinary data spoils it."""

import datetime

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit

from passonce import Model
from tests.auto.problems import batch_of, learned, logistic, loss


def coins(count, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 2))
    return x, logistic(random, x @ [2, -1])


def weather(count):
    """The odds wander, and forget where they were within some hundred rows."""
    random = np.random.default_rng(0)
    x = random.normal(size=(count, 2))
    return x, logistic(random, x[:, 0] + lfilter([0.3], [1, -0.99], random.normal(size=count)))


def served_late(model, x, y, lag):
    model.learn(x[: 5000 - lag], y[: 5000 - lag])
    losses = []
    for at in range(5000, y.size, 100):
        losses.append(loss(model, x[at : at + 100], y[at : at + 100]))
        model.learn(x[at - lag : at - lag + 100], y[at - lag : at - lag + 100])
    return np.mean(losses)


def test_late_answers_are_as_good_as_the_metrics_say_and_as_a_model_that_knows_no_drift():
    x, y = weather(25_000)
    served = served_late(model := Model(), x, y, 1000)
    assert served < 1.02 * served_late(Model(learner="2sgd"), x, y, 1000)
    assert model.metrics["log_loss"] == pytest.approx(served, abs=0.02)


def test_a_caller_who_predicts_the_next_row_gains_from_drift():
    x, y = weather(10_000)
    assert learned(x, y, horizon=1).metrics["log_loss"] < 0.85 * learned(x, y).metrics["log_loss"]


@pytest.mark.parametrize("delay", [1, 3000])
def test_the_horizon_is_measured_from_late_labels_however_they_are_cut(delay):
    (x, y), snapshots = weather(6000), set()
    for step in (6000, 77):
        model = Model(learner="linear")
        for at in range(0, 6000, step):
            batch = batch_of(x[at : at + step], y[at : at + step])
            model.learn_checked(batch, delays=np.full(len(batch), delay))
        snapshots.add(model.to_bytes())
    assert len(snapshots) == 1 and model.describe()["horizon"] == delay
    assert (model.metrics["log_loss"] < 0.5) == (delay == 1)


def test_a_stated_horizon_wins_over_the_measured_one():
    model, batch = Model(horizon=500), batch_of(*weather(600))
    model.learn_checked(batch, delays=np.ones(600, int))
    assert model.describe()["horizon"] == 500


@pytest.fixture(scope="module")
def clean():
    return loss(learned(*coins(8000, 0)), *coins(2000, 9))


@pytest.mark.parametrize("seed", range(5))
def test_no_run_of_one_class_spoils_it(clean, seed):
    random, (x, y), (more, labels) = np.random.default_rng(seed), coins(20_000, seed), coins(6000, 8)
    run = np.flatnonzero(labels == seed % 2)[: [200, 30, 2500, 1000, 500][seed]]
    at = 20_000 - random.integers(300) * (seed > 2)
    model = learned(np.insert(x, at, more[run], axis=0), np.insert(y, at, labels[run]))
    assert loss(model, *coins(2000, 9)) < 1.04 * clean


@pytest.mark.parametrize("count", [200, 8000])
def test_a_stream_sorted_by_class_is_learned_as_if_shuffled(count):
    (x, y), test = coins(count, 0), coins(2000, 9)
    order, model = np.argsort(y, kind="stable"), Model(task="classification")
    whole = learned(x[order], y[order])
    assert loss(whole, *test) < 1.05 * loss(learned(x, y), *test)
    for rows in np.array_split(order, 7):
        model.learn(x[rows], y[rows])
        model.predict(x[:1])
        model = Model.from_bytes(model.to_bytes()) if rows[0] % 2 else model
    assert model.to_bytes() == whole.to_bytes()
    assert model.predict(x[:50]) == whole.predict(x[:50]) == whole.exported().predict(x[:50])

    model.learn(*coins(2000, 3))
    assert loss(model, *test) < 1.03 * loss(learned(*coins(count + 2000, 0)), *test)


def test_many_sorted_classes_are_learned_to_the_last():
    random = np.random.default_rng(0)
    y, centres = np.repeat(np.arange(40), 60), 3 * random.normal(size=(40, 6))
    model = learned(random.normal(centres[y]), y, learner="linear")
    assert [answer["y"] for answer in model.predict(centres)] == list(range(40))


def test_a_sorted_quantity_is_learned_as_if_shuffled():
    random = np.random.default_rng(0)
    x = random.normal(size=(6000, 2))
    y = random.normal(x @ [2, -1])
    order = np.argsort(y[:5000])
    assert loss(learned(x[order], y[order]), x[5000:], y[5000:]) < 1.1 * loss(
        learned(x[:5000], y[:5000]), x[5000:], y[5000:]
    )


def test_a_quantity_that_rises_with_a_date_is_a_series():
    days = [{"day": datetime.date(2020, 1, 1) + datetime.timedelta(n)} for n in range(2001)]
    total = np.random.default_rng(0).exponential(1 + np.arange(2001) / 100).cumsum()
    assert learned(days[:-1], total[:-1], horizon=1).predict(days[-1])["y"] == pytest.approx(total[-1], rel=0.005)


def moves(count):
    random = np.random.default_rng(0)
    yield from [
        ((20, 10), (293, 10), True),
        ((0, 0), (1000, 1), True),
        ((0, 1), (0, 1e-6), True),
        ((0, 1), (0, 1e4), True),
    ]
    for _ in range(count):
        yield (0, 1), (random.normal() * 10 ** random.uniform(-1, 3), 10 ** random.uniform(-3, 3)), False


@pytest.mark.parametrize(("before", "after", "named"), [*moves(8)])
def test_a_column_that_shifts_is_relearned(clean, before, after, named):
    (x, y), at = coins(32_000, 1), 20_000
    x[:at, 0], x[at:, 0] = before[0] + before[1] * x[:at, 0], after[0] + after[1] * x[at:, 0]
    model = learned(x[:30_000], y[:30_000], learner="linear")
    assert loss(model, x[30_000:], y[30_000:]) < 1.08 * loss(
        learned(x[at:30_000], y[at:30_000], learner="linear"), x[30_000:], y[30_000:]
    )
    assert not named or any(w["kind"] == "shift" and "field '0'" in w["detail"] for w in model.warnings)


def test_a_clock_a_season_and_a_long_tail_are_no_shifts():
    random, t = np.random.default_rng(0), np.arange(40_000.0)
    season = 10 * np.sin(t / 3000) + random.normal(0, 0.5, t.size)
    x = np.column_stack([1.7e9 + t, t // 5000, season, random.lognormal(0, 2, t.size)])
    assert "shift" not in [w["kind"] for w in learned(x, logistic(random, season / 5), learner="linear").warnings]


@pytest.mark.parametrize("seed", range(4))
def test_no_rare_word_throws_a_precise_regression_off(seed):
    random = np.random.default_rng(seed)
    hours = np.arange(6000) % 24
    y = np.maximum(random.normal(3000 + 2900 * np.sin(hours / 3.8), 100), 0)
    notes = np.where(
        random.random(6000) < 0.01, [f"holiday number {n}" for n in random.integers(12, size=6000)], "sky is clear"
    )
    rows = [
        {"hour": f"h{hour}", "note": str(note), "before": y[n - 24]} for n, (hour, note) in enumerate(zip(hours, notes))
    ]
    model, found = Model(task="regression", learner="linear"), []
    for at in range(0, 6000, 24):
        found += model.predict(rows[at : at + 24])
        model.learn(rows[at : at + 24], y[at : at + 24])
    errors = np.array([answer["y"] for answer in found[240:]]) - y[240:]
    assert min(answer["y"] for answer in found[24:]) >= 0 and np.abs(errors).max() < 1000


@pytest.mark.parametrize("far", [20, 50, -300, 1e6])
def test_a_trend_is_extrapolated_or_its_std_covers_the_miss(far):
    random = np.random.default_rng(0)
    a = random.uniform(0, 10, (2000, 1))
    answer = learned(a, random.normal(3 * a[:, 0])).predict([far])
    assert abs(answer["y"] - 3 * far) < (0.05 * abs(3 * far) if abs(far) < 1000 else 2 * answer["std"])


def test_weights_and_explanations_add_up_to_the_answer_under_drift():
    random = np.random.default_rng(0)
    on = random.integers(2, size=6000)
    odds = np.where(np.arange(6000) < 5500, 2 * on - 1, 3 - 2 * on)
    model = learned([{"side": "ab"[n]} for n in on], logistic(random, odds), horizon=1)
    report = model.weights()
    weights = {weight["feature"]: weight["weight"] * (2 * weight["class"] - 1) for weight in report["weights"]}
    base = report["base"][0]["weight"] * (2 * report["base"][0]["class"] - 1)
    for side in "ab":
        answer = model.predict({"side": side}, explain=True)
        assert expit(base + weights[f"side={side}"]) == pytest.approx(answer["proba"]["1"], abs=0.04)
        total = answer["base"] + sum(reason["effect"] for reason in answer["explanation"])
        assert expit(total) == pytest.approx(answer["proba"][str(answer["y"])])


@pytest.mark.parametrize("count", [16, 40, 100])
def test_a_young_regressions_std_is_about_the_size_of_its_errors(count):
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 3))
    y = random.normal(x @ [3, 2, 0])
    model = learned(x[:count], y[:count])
    assert (
        1 / 5 < np.mean([answer["std"] ** 2 for answer in model.predict(x[100:])]) / loss(model, x[100:], y[100:]) < 5
    )
