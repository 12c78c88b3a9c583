"""What users get from a kernel machine: no tuning, a budget, questions, weights and refusals."""

import numpy as np
import pytest

from passonce import Model, readers
from passonce.errors import BadInput
from passonce.learners.svm import scaling, trials, tuning
from passonce.learners.svm.lasvm import LaSvmSolver
from passonce_kernels.arrays import KINDS
from passonce_kernels.svm import machine
from tests.svm.made_up import KERNELS, error, new, rings, stored, teach, vectors_of

LEARNERS = ["lasvm", "huller", "larank", "kernel_sgd"]


def board(count, seed):
    """A 4 x 4 chessboard, in two very different units. The kernel that suits most data is far too smooth for it."""
    x = np.random.default_rng(seed).uniform(0, 4, (count, 2))
    return x * [1000, 0.01] + [5e4, 0], x.astype(int).sum(axis=1) % 2


@pytest.mark.parametrize("learner", LEARNERS)
def test_it_finds_its_own_units_and_kernel_width(learner):
    model = Model(learner=learner)
    model.learn(*board(2500, seed=0))
    assert error(model, *board(1000, seed=1)) < 0.06


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_it_learns_from_raw_mixed_records(kernel):
    random = np.random.default_rng(0)
    pays, towns = random.normal(3e4, 5e3, 900).tolist(), random.choice(["Bath", "York"], 900).tolist()
    x = [{"pay": pay, "town": town, "note": f"no {n % 3} news"} for n, (pay, town) in enumerate(zip(pays, towns))]
    y = np.array([(pay > 3e4) == (town == "Bath") for pay, town in zip(pays, towns)], int)
    model = Model(learner="lasvm", kernel=kernel)
    model.learn(x[:600], y[:600])
    assert error(model, x[600:], y[600:]) < 0.05


def test_no_example_waits_for_more_than_one_trial(monkeypatch):
    model, (x, y), replays = Model(learner="kernel_sgd"), rings(300), []
    learned = trials.Sample.learned
    monkeypatch.setattr(trials.Sample, "learned", lambda *given: replays.append(model.version) or learned(*given))
    for row in range(300):
        model.learn(x[row], int(y[row]))
    assert len(replays) == len(set(replays)) > 30


def test_long_rows_end_the_tuning_at_the_same_example_however_they_are_cut(monkeypatch):
    monkeypatch.setattr(tuning, "ENTRIES", 1000)
    x = [[1.5 + n % 7] * (2 if n < 100 else 40) for n in range(160)]
    y, whole, single = [n % 2 for n in range(160)], Model(learner="lasvm"), Model(learner="lasvm")
    whole.learn(x, y)
    for row in zip(x, y):
        single.learn(*row)
    assert whole.learner.estimator.tuner.kept is None
    assert whole.to_bytes() == single.to_bytes()


def test_blocks_of_rows_change_no_bit(monkeypatch):
    (x, y), whole, cut = rings(300), Model(learner="lasvm"), Model(learner="lasvm")
    whole.learn(x, y)
    expected = whole.predict(x)
    monkeypatch.setattr(scaling, "BLOCK_ENTRIES", 20)
    cut.learn(x, y)
    assert (cut.to_bytes(), cut.predict(x)) == (whole.to_bytes(), expected)


def test_a_later_pass_is_no_evidence_for_tuning():
    model = Model(learner="lasvm")
    batch = readers.from_python(*rings(300, noise=0.6), None, model.reading()).batch
    model.learn_batch(batch)
    gain = model.learner.estimator.scales.gain
    for _ in range(4):
        model.relearn(batch)
    assert model.learner.estimator.scales.gain == gain
    assert model.describe()["size"]["points"] <= 300


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_budget_holds_on_noise_and_follows_a_change(learner):
    (x, y), (probes, truths) = rings(4000), rings(500, seed=1)
    y = np.where(np.random.default_rng(2).random(4000) < 0.1, 1 - y, y)
    model = Model(learner=learner, gamma=1, C=1, budget=150)
    for part, flipped in ((slice(2000), 0), (slice(2000, None), 1)):
        model.learn(x[part], y[part] ^ flipped)
        assert model.describe()["size"]["points"] <= 150
        assert model.learner.estimator.solver.machine.points.slots.size <= 192
        assert error(model, probes, truths ^ flipped) < 0.08


@pytest.mark.parametrize("learner", ["lasvm", "larank", "kernel_sgd"])
def test_a_class_that_comes_when_the_budget_is_full_is_learned(learner):
    (x, y), (probes, truths) = rings(3000, classes=4, noise=0.25), rings(500, classes=4, noise=0.25, seed=1)
    arrived = (y < 3) | (np.arange(3000) > 1500)
    model = Model(learner=learner, task="classification", gamma=1, C=1, budget=300)
    model.learn(x[arrived], y[arrived])
    assert model.describe()["size"]["points"] <= 300
    assert error(model, probes[truths == 3], 3) < 0.2


def test_long_rows_fill_the_budget_sooner():
    solver, (x, y) = new(LaSvmSolver), rings(60, noise=1)
    teach(solver, x[:50], y[:50], 1.0)
    counts, points = solver.machine.points.counts[0], solver.size()["points"]
    counts["entries"] += machine.ENTRIES  # as if the stored points were that long
    teach(solver, x[50:], y[50:], 1.0)
    assert solver.size()["points"] <= points - 10


def test_labelling_only_what_it_asks_for_saves_most_labels():
    (x, y), (probes, truths) = rings(4000), rings(1000, seed=1)
    everything, curious = (Model(learner="lasvm", gamma=1, C=10) for _ in range(2))
    everything.learn(x, y)
    assert curious.predict(x[0]) == {"y": None, "ask": True}
    for start in range(0, 4000, 20):
        asked = start + np.flatnonzero([answer["ask"] for answer in curious.predict(x[start : start + 20])])
        if asked.size:
            curious.learn(x[asked], y[asked])
    assert curious.version < 600
    assert error(curious, probes, truths) <= error(everything, probes, truths) + 0.005
    assert all(answer["ask"] == (answer["score"] < 0.75) for answer in curious.predict(probes))


def test_it_asks_for_everything_until_it_knows_two_classes():
    model = Model(learner="lasvm", gamma=1, C=1)
    model.learn(rings(300)[0], ["a"] * 300)
    assert all(answer["ask"] and answer["y"] == "a" for answer in model.predict(rings(20, seed=1)[0]))


@pytest.mark.parametrize("kernel", KERNELS)
def test_slopes_are_the_mean_gradient_at_the_stored_points(kernel):
    (x, y), solver = rings(60, classes=3), new(LaSvmSolver, classes=3, kernel=kernel)
    x = (x + y[:, None]) / 4
    teach(solver, x, y, 1.0)
    _, at = stored(solver, x)
    rises = [solver.scores(vectors_of(at + h)) - solver.scores(vectors_of(at - h)) for h in 0.01 * np.eye(2)]
    np.testing.assert_allclose(solver.slopes(KINDS + 2)[KINDS:], np.mean(rises, axis=1) / 0.02, atol=0.01)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_linear_kernels_weights_name_the_feature_that_matters(learner):
    numbers = np.random.default_rng(0).normal(size=(300, 2)).tolist()
    model = Model(learner=learner, kernel="linear")
    model.learn([{"noise": a, "heat": b} for a, b in numbers], ["hot" if b > 0 else "cold" for _, b in numbers])
    first = model.weights()["weights"][0]
    assert first["feature"] == "heat" and (first["weight"] > 0) == (first["class"] == "hot")


@pytest.mark.parametrize("learner", LEARNERS)
def test_regression_is_refused(learner):
    with pytest.raises(BadInput, match="cannot do regression"):
        Model(learner=learner, task="regression")
    with pytest.raises(BadInput, match="cannot do regression"):
        Model(learner=learner).learn([1.0, 2.0], 0.37)


@pytest.mark.parametrize("keys", [{"gamma": 0}, {"C": -1}, {"budget": 1}, {"kernel": "sigmoid"}, {"degree": 2}])
def test_a_bad_key_is_named(keys):
    with pytest.raises(BadInput, match=next(iter(keys))):
        Model(learner="lasvm", **keys)


def test_the_huller_refuses_a_third_class_and_learns_none_of_its_batch():
    model = Model(learner="huller")
    with pytest.raises(BadInput, match="line 3: .*lasvm"):
        model.learn([[1.0], [2.0], [3.0]], ["a", "b", "c"])
    assert model.version == 0


def test_the_service_gives_the_librarys_answers(service, name):
    (x, y), spec = rings(300), {"learner": "lasvm", "budget": 50}
    service.create(name, spec)
    service.learn(name, [{"x": row, "y": label} for row, label in zip(x.tolist(), y.tolist())])
    model = Model(spec)
    model.learn(x, y)
    assert service.predict(name, [{"x": row} for row in x[:20].tolist()])["predictions"] == model.predict(x[:20])
    assert service.describe(name)["size"] == model.describe()["size"]
