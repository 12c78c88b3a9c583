"""What a model says of its labels and columns."""

import numpy as np
import pytest

from passonce import Model
from passonce.metrics.label_warnings import Order

ROWS = 1200


@pytest.fixture
def random():
    return np.random.default_rng(0)


def records(random, **columns):
    plain = {"age": random.integers(18, 80, ROWS), "pay": random.integers(10**6, size=ROWS)}
    plain |= {"height": random.random(ROWS), "town": random.choice(list("abcdef"), ROWS)}
    columns = {name: np.asarray(cells, object).tolist() for name, cells in (plain | columns).items()}
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


def warnings_of(x, y, **spec):
    model = Model({"learner": "sgd", **spec})
    model.learn(x, list(y))
    return {warning["kind"]: warning["detail"] for warning in model.warnings if warning["kind"] != "drift"}


def sorted_at(y, classes):
    order = Order(classes)
    order.add(np.array(y, float))
    return order.gauge[0] if order.sorted else None


def test_plain_data_gets_no_warning(random):
    x = records(random, note=[f"call back number {n}" for n in range(ROWS)], same=[1] * ROWS, rare=[None, 2] * 600)
    assert warnings_of(x, [row["height"] + random.normal(0, 0.05) > 0.5 for row in x]) == {}
    assert warnings_of(x, [row["height"] + random.normal(0, 0.05) for row in x]) == {}


def test_order_matches_the_runs_test(random):
    y = np.repeat(random.integers(3, size=30), 40)
    changes, expected = np.cumsum(np.diff(y, prepend=y[0]) != 0), []
    for n in range(1, y.size + 1):
        expected.append(n * (1 - ((np.bincount(y[:n]) / n) ** 2).sum()))
    assert sorted_at(y, 3) == 1 + np.flatnonzero(10 * (changes + 2) < expected)[0]


def test_sorted_labels_are_told_from_rare_ones_and_from_a_time_series(random):
    assert sorted_at(np.repeat([0, 1, 2], 50), 3)
    assert sorted_at(np.sort(random.lognormal(size=500))[::-1], 0)
    assert sorted_at(np.repeat([1, 2, 3, 4, 5], 100), 0)
    assert not sorted_at(random.random(10**5) < 0.001, 2)
    assert not sorted_at(np.cumsum(random.random(10**5) < 0.15) % 2, 2)
    assert not sorted_at(np.cumsum(random.standard_normal(10**5)), 0)
    assert not sorted_at([0] * 200 + [1], 0)


def test_a_sorted_stream_is_no_leak(random):
    assert set(warnings_of(records(random, same=[1] * ROWS), np.repeat(["a", "b"], ROWS // 2))) == {"order"}


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("key", [f"u{n}" for n in range(ROWS)]),
        ("row", range(7, 7 + 3 * ROWS, 3)),
        ("ticket", np.random.default_rng(1).permutation(ROWS)),
        ("orderId", np.random.default_rng(1).choice(10**9, ROWS, replace=False)),
        ("4", range(ROWS)),
    ],
)
def test_a_column_of_ids_is_named(random, column, cells):
    found = warnings_of(records(random, **{column: cells}), random.random(ROWS) < 0.5)
    assert set(found) == {"id_column"} and repr(column) in found["id_column"]


@pytest.mark.parametrize("column", ["size", "12", "größe"])
@pytest.mark.parametrize("text", ["large", "not known to anyone who was asked about it"])
def test_a_number_that_turns_to_text_is_named(random, column, text):
    x = records(random, **{column: [*random.random(ROWS - 1), text]})
    found = warnings_of(x, random.random(ROWS) < 0.5)
    assert set(found) == {"mixed_column"} and repr(column) in found["mixed_column"]


@pytest.mark.parametrize(
    "leak",
    [
        lambda y, noise: y + noise / 2,
        lambda y, noise: np.where(noise < 0.002, 1 - y, y),
        lambda y, noise: [f"{label}{'abc'[int(3 * u)]}" for label, u in zip(y, noise)],
        lambda y, noise: np.where(y == 1, "late", None),
    ],
)
def test_a_column_that_gives_the_class_away_is_named(random, leak):
    y = 1 * (random.random(ROWS) < 0.3)
    found = warnings_of(records(random, outcome=leak(y, random.random(ROWS))), y)
    assert set(found) == {"leak"} and "'outcome'" in found["leak"]


def test_columns_that_give_a_quantity_away_are_named(random):
    y, tip = random.lognormal(3, 1, ROWS), 10 * random.random(ROWS)
    assert "column 'log' gives" in warnings_of(records(random, log=np.log(y)), y)["leak"]
    assert "'fare' and 'tip' together" in warnings_of(records(random, fare=y - tip, tip=tip), y)["leak"]


def test_huge_numbers_upset_nothing(random):
    x = records(random, huge=1.7e308 * random.uniform(-1, 1, ROWS))
    with np.errstate(all="raise", under="ignore"):
        assert warnings_of(x, 1.7e308 * random.uniform(-1, 1, ROWS), task="regression") == {}


def test_respelled_labels_are_one_class_and_say_so():
    x, y = [{"n": 1}] * 4, ["Spam", "ham", "spam ", "HAM"]
    assert "('spam ' as 'Spam', 'HAM' as 'ham')" in warnings_of(x, y)["labels"]
    assert warnings_of(x, y, exact_labels=True) == {}


def test_warnings_do_not_depend_on_cuts_restores_or_looks(random):
    y = ["yes"] * 300 + ["no", "No"] * 450
    x = records(random, key=[f"u{n}" for n in range(ROWS)], copy=[s.lower() for s in y], size=[1] * 1100 + ["?!"] * 100)
    whole, cut = Model(learner="sgd"), Model(learner="sgd")
    whole.learn(x, y)
    for rows in np.split(np.arange(ROWS), [1, 60, 300, 301, 302, 700, 999, 1000, 1150]):
        cut.learn([x[row] for row in rows], [y[row] for row in rows])
        assert cut.warnings == Model.from_bytes(cut.to_bytes()).warnings
        cut = Model.from_bytes(cut.to_bytes()) if rows[0] % 2 else cut
    assert {warning["kind"] for warning in whole.warnings} >= {"order", "labels", "id_column", "leak", "mixed_column"}
    assert cut.to_bytes() == whole.to_bytes()
