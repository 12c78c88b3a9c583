"""Files that are sorted by their label are shuffled, and no others."""

import datetime
import json

import numpy as np
import pytest

from passonce import Model
from passonce.data.batch import Batch
from passonce.training import Files, Plan, evaluate, passes, train
from passonce.training.parallel import are_sorted

SGD = {"learner": "sgd"}
RANDOM = np.random.default_rng(0)
COINS, AMOUNTS = RANDOM.integers(2, size=3000), RANDOM.lognormal(0, 3, 3000)


def write(path, y, **fields):
    rows = (
        {"x": {name: column[n] for name, column in fields.items()} or {"n": n % 7}, "y": label}
        for n, label in enumerate(y.tolist())
    )
    path.write_text("\n".join(map(json.dumps, rows)))
    return str(path)


def days(order):
    return [str(datetime.date(2010, 1, 1) + datetime.timedelta(int(n))) for n in order]


def was_sorted(*paths, task=None):
    found = train(Model(SGD, task=task), Files(paths, {}), Plan()).was_sorted
    assert are_sorted(Model(SGD, task=task), Files(paths, {})) == found
    return found


@pytest.mark.parametrize(
    ("y", "task", "expected"),
    [
        (np.sort(COINS), None, True),
        (np.repeat(["c", "a", "b"], 50), None, True),
        (np.tile(np.repeat(list("abcdefghijklmnopqrst"), 20), 2), None, True),
        (np.repeat(np.arange(300), 6), "classification", True),
        (np.repeat([0, 1], [2990, 10]), None, True),
        (np.append(np.sort(COINS), COINS[:10]), None, True),
        (np.sort(AMOUNTS), None, True),
        (np.repeat([5, 4, 3, 2, 1], 100), "regression", True),
        (COINS, None, False),
        (AMOUNTS, None, False),
        (np.append(np.zeros(3000, int), COINS), None, False),
        (np.repeat(COINS[:100], 30), None, False),
        (1 * (np.arange(3000) % 700 == 350), None, False),
        (np.cumsum(RANDOM.normal(0.5, 1, 3000)), None, False),
        (np.ones(100, int), None, False),
        (np.array([0.5, 1.5, 2.5]), None, False),
    ],
)
def test_which_orders_are_sorted(tmp_path, y, task, expected):
    assert was_sorted(write(tmp_path / "rows.jsonl", y), task=task) == expected


def test_a_file_for_each_class_is_sorted(tmp_path):
    assert was_sorted(*(write(tmp_path / f"{name}.jsonl", np.full(50, name)) for name in ("spam", "ham")))


@pytest.mark.parametrize(
    ("order", "expected"), [(np.arange(3000) // 24, False), (RANDOM.permutation(3000), True), (np.zeros(3000), True)]
)
def test_a_sorted_quantity_is_a_series_if_a_date_rises_with_it(tmp_path, order, expected):
    assert was_sorted(write(tmp_path / "rows.jsonl", np.sort(AMOUNTS), day=days(order))) == expected


def test_a_sorted_file_gives_the_shuffled_model_unless_that_is_forbidden(tmp_path):
    x, y = (2 * COINS + RANDOM.normal(size=3000))[np.argsort(COINS)], np.sort(COINS)
    path = write(tmp_path / "rows.jsonl", y, a=x)
    found, asked, forbidden = (
        train(Model(SGD), Files([path], {}), Plan(2, each)).model for each in (None, True, False)
    )
    assert found.to_bytes() == asked.to_bytes() and not found.warnings
    assert evaluate(found, Files([path], {}))["log_loss"] < 0.4 < evaluate(forbidden, Files([path], {}))["log_loss"]


@pytest.mark.parametrize("run", [0, 900])
def test_rows_wait_on_disk_only_while_in_doubt_and_keep_their_order(tmp_path, monkeypatch, run):
    path, model = write(tmp_path / "rows.jsonl", np.append(np.zeros(run, int), COINS)), Model(SGD)
    whole = Batch.join(list(Files([path], {}).batches(model)))
    waited, add = [], passes.Spill.add
    monkeypatch.setattr(passes.Spill, "add", lambda spill, batch: waited.append(len(batch)) or add(spill, batch))
    batches = passes.Passes(model, Plan(), None).arranged(passes.slices([whole], 100), 1)
    assert np.concatenate([batch.lines for batch in batches]).tolist() == whole.lines.tolist()
    assert sum(waited) == run


def test_sorted_amounts_may_begin_with_a_whole_file_of_zeros(tmp_path):
    paths = [write(tmp_path / f"{n}.jsonl", y) for n, y in enumerate([np.zeros(500, int), np.sort(AMOUNTS)])]
    trained = train(Model(SGD), Files(paths, {}), Plan())
    assert trained.was_sorted and trained.model.task == "regression" and are_sorted(Model(SGD), Files(paths, {}))


def test_rows_that_are_skipped_or_weigh_nothing_do_not_count(tmp_path):
    rows = [{"x": {"n": 1}, "y": int(n >= 100)} for n in range(200)]
    others = [[{"x": {"n": 1}}, {"x": {"n": 1}, "y": n % 2, "weight": 0}] for n in range(200)]
    (path := tmp_path / "a.jsonl").write_text("\n".join(json.dumps(r) for a, b in zip(rows, others) for r in (a, *b)))
    (empty := tmp_path / "b.jsonl").write_text(json.dumps(others[0][1]))
    assert train(Model(SGD), Files([str(path), str(empty)], {"on_error": "skip"}), Plan()).was_sorted
