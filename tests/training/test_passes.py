"""Several passes, the shuffle on disk, and the two stopping rules."""

import numpy as np
import pytest

from passonce import BadInput, Model, readers
from passonce.training import Files, Plan, evaluate, spill, stopping, train

SGD = {"learner": "sgd", "loss": "log", "l2": 1e-3}


def write(path, rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 20)).round(3)
    y = np.where(x @ np.linspace(-1, 1, 20) + random.logistic(size=rows) > 0, 1, -1)
    lines = (f"{label} " + " ".join(f"{j}:{value}" for j, value in enumerate(row)) for label, row in zip(y, x))
    path.write_text("\n".join(lines))
    return str(path)


@pytest.fixture
def path(tmp_path):
    return write(tmp_path / "train.svm", 300)


def batch_of(path):
    with open(path, "rb") as file:
        return readers.read(file.read(), readers.Reading("libsvm")).batch


def trained(path, spec=SGD, **plan):
    return train(Model(spec), Files([path], {}), Plan(**plan))


def test_later_passes_relearn_the_rows_in_order(path):
    model, batch = Model(SGD), batch_of(path)
    model.learn_batch(batch)
    assert trained(path).model.to_bytes() == model.to_bytes()
    model.relearn(batch)
    model.relearn(batch)
    assert trained(path, passes=3).model.to_bytes() == model.to_bytes()
    assert model.version == 300


def test_a_learner_that_revisits_keeps_the_whole_file_and_converges(path):
    spec = {"learner": "sag", "loss": "log", "l2": 0.1}
    small, large = (trained(path, spec | {"window": window}, passes=60).model for window in (20, 1000))
    probes = np.eye(20)
    for ours, theirs in zip(small.predict(probes), large.predict(probes)):
        assert ours["proba"] == pytest.approx(theirs["proba"], abs=1e-6)


@pytest.mark.parametrize(("memory", "cut"), [(2**25, 300), (2**25, 7), (9000, 300), (9000, 7)])
def test_the_shuffle_is_a_sort_by_random_ranks_whatever_the_memory(path, monkeypatch, memory, cut):
    monkeypatch.setattr(spill, "SORTED_BYTES", memory)
    batch, order = batch_of(path), np.argsort([0, *np.random.default_rng(5).random(300)[1:]])
    with spill.Spill() as rows:
        for start in range(0, 300, cut):
            rows.add(batch.slice(start, start + cut))
        parts = list(rows.shuffled(np.random.default_rng(5)))
    assert max(map(len, parts)) <= memory / (20 * 16)
    assert np.array_equal(np.concatenate([part.lines for part in parts]), order + 1)
    assert np.array_equal(np.concatenate([part.x.values for part in parts]), batch.take(order).x.values)


def test_the_seed_settles_a_shuffled_model(path):
    first, again, other = (trained(path, passes=2, shuffle=True, seed=seed).model.to_bytes() for seed in (1, 1, 2))
    assert first == again != other


def test_the_first_row_alone_settles_the_task(tmp_path):
    (path := tmp_path / "train.svm").write_text("2.5 0:1\n" + "0 0:2\n" * 50)
    (held_out := tmp_path / "held_out.svm").write_text("7 0:1\n")
    plan = {"passes": "auto", "shuffle": True, "validation": Files([str(held_out)], {})}
    assert trained(str(path), {"learner": "sgd"}, **plan).model.task == "regression"


def test_a_fault_keeps_its_file_and_line_through_a_shuffle(path, tmp_path):
    (second := tmp_path / "second.svm").write_text("1 0:1\n0.5 0:1\n")
    with pytest.raises(BadInput, match="line 2: a fraction") as raised:
        train(Model(SGD, task="classification"), Files([path, str(second)], {}), Plan(shuffle=True))
    assert raised.value.__notes__ == [str(second)]


def test_a_validation_file_keeps_the_best_pass(path, tmp_path):
    held_out = write(tmp_path / "held_out.svm", 300, seed=1)
    best = trained(path, passes="auto", validation=Files([held_out], {}))
    models = [trained(path, passes=passes).model for passes in range(1, best.passes + stopping.PATIENCE + 1)]
    losses = [evaluate(model, Files([held_out], {}))["log_loss"] for model in models]
    assert best.model.to_bytes() == models[best.passes - 1].to_bytes()
    assert losses[best.passes - 1] * (1 - stopping.LEAST_GAIN) <= min(losses)


def test_two_samples_tell_a_slow_learner_to_go_on(path):
    spec = {"learner": "gd", "loss": "log", "l2": 1e-3}
    chosen = trained(path, spec, passes="auto")
    assert 1 < chosen.passes < stopping.MOST_PASSES
    assert chosen.model.to_bytes() == trained(path, spec, passes=chosen.passes).model.to_bytes()


def test_the_two_samples_are_small_and_disjoint(path, monkeypatch):
    monkeypatch.setattr(stopping, "SAMPLE_ROWS", 50)
    with spill.Spill() as rows, spill.Spill() as first, spill.Spill() as second:
        rows.add(batch_of(path))
        stopping.two_samples(rows, np.random.default_rng(0), first, second)
        one, other = ({line for batch in sample for line in batch.lines.tolist()} for sample in (first, second))
    assert 30 < len(one) < 70 and 30 < len(other) < 70 and not one & other
