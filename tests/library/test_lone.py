"""A caller who brings one dict at a time takes a short road, which must change no result."""

import datetime
import warnings

import numpy as np
import pytest

from passonce import BadInput, Model, lone

LABELS = {
    "two classes": lambda score: score > 0,
    "four classes": lambda score: "abcd"[int(np.clip(score + 2, 0, 3))],
    "quantities": lambda score: 100 + 7 * score,
}


def stream(count, label, seed=0):
    """With gaps, codes, outliers, new categories and words, other spellings, and a field that comes late."""
    rng = np.random.default_rng(seed)
    for n in range(count):
        a, b, noise, coin = *rng.normal(size=3).tolist(), rng.random()
        shop, town = 100 + int(rng.integers(40)), f"t{rng.zipf(1.8)}"
        x = {"a": a, "b": 1e3 * b if coin < 0.01 else b, "shop": shop, "town": town.upper() if coin > 0.99 else town}
        x |= {"note": f"w{rng.zipf(2)} and w{rng.zipf(2)}"} if n > count // 2 and coin < 0.5 else {}
        x |= {"a": None} if 0.5 < coin < 0.55 else {"day": datetime.date(2024, 1, 1)} if 0.55 < coin < 0.552 else {}
        yield x, label(a * (1 if n < 0.8 * count else -1) + a * b + shop % 2 + noise / 2), 1 + n % 3


def told(call, *arguments):
    with warnings.catch_warnings(record=True) as doubts:
        warnings.simplefilter("always")
        return call(*arguments), [str(doubt.message) for doubt in doubts]


@pytest.mark.parametrize(
    "spec, task",
    [
        ({"learner": "linear"}, "two classes"),
        ({"learner": "linear", "horizon": 1, "threshold": 0.3, "label": "won"}, "two classes"),
        ({"learner": "auto"}, "four classes"),
        ({"learner": "auto", "horizon": 50}, "quantities"),
    ],
)
def test_it_gives_the_answers_doubts_and_bits_of_the_long_road(spec, task, monkeypatch):
    rows, learn, taken = list(stream(10_200, LABELS[task])), lone.Lone.learn, []
    monkeypatch.setattr(lone.Lone, "learn", lambda *arguments: taken.append(learn(*arguments)) or taken[-1])
    short, long = Model(spec), Model(spec)
    for start, stop in (0, 1500), (2100, 9000):
        for model in short, long:
            told(model.learn, *zip(*rows[start:stop]))
        for x, y, weight in rows[stop : stop + (1200 if start else 600)]:
            answer, doubts = told(short.predict, x)
            assert ([answer], doubts) == told(long.predict, [x])
            assert told(short.learn, x, y, weight) == told(long.learn, [x], [y], [weight])
        assert short.to_bytes() == long.to_bytes()
    assert sum(taken) > 1700


@pytest.mark.parametrize(
    "x, y, weight",
    [
        ({"a": np.inf}, True, 1),
        ({"a": object()}, True, 1),
        ({}, None, 1),
        ({}, 0.5, 1),
        ({}, True, -1),
        ({}, True, np.inf),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(x, y, weight):
    xs, ys, _ = zip(*stream(1200, LABELS["two classes"]))
    model, usual = Model(learner="linear"), {"a": None, "b": 1.0, "shop": 101, "town": "t1"}
    told(model.learn, xs, ys)
    before = model.to_bytes()
    model.predict(usual), model.predict(usual)
    with pytest.raises(BadInput):
        model.learn(usual | x, y, weight)
    assert model.to_bytes() == before


def test_the_metrics_are_never_behind():
    xs, ys, _ = zip(*stream(1210, LABELS["two classes"]))
    model = Model(learner="linear")
    told(model.learn, xs[:1200], ys[:1200])
    for x, y in zip(xs[1200:], ys[1200:]):
        told(model.learn, x, y)
    assert model.curve()["examples"][-1] == model.metrics["examples"] == model.version == 1210


def numbers(count):
    """Now and then in another order, with a value that is no plain number, or with other names."""
    rng = np.random.default_rng(0)
    odd = [None, np.nan, 0, -0.0, True, 2**60, 1e300, "7", "abc", np.float32(0.1), np.float64(2), [1.0], 10**30]
    for n in range(count):
        a, b, coin = *rng.normal(size=2).tolist(), rng.random()
        x = {"a": a, "B": b, "3": int(rng.integers(5)), "flag": a > b}
        x = dict(reversed(x.items())) if coin < 0.1 else x | {"B": odd[n % len(odd)]} if coin > 0.98 else x
        x |= {"late": 1.0} if 0.5 < coin < 0.502 else {}
        yield {name.lower(): value for name, value in x.items()} if 0.6 < coin < 0.602 else x, a + b > coin


def test_dicts_of_numbers_are_read_with_no_text_to_the_same_bits(monkeypatch):
    rows, read, taken = list(numbers(5000)), lone.lone.Numbers.read, []
    monkeypatch.setattr(lone.lone.Numbers, "read", lambda *arguments: taken.append(read(*arguments)) or taken[-1])
    short, long = Model(learner="linear"), Model(learner="linear")
    for model in short, long:
        told(model.learn, *zip(*rows[:1500]))
    for x, y in rows[1500:]:
        answer, doubts = told(short.predict, x)
        assert ([answer], doubts) == told(long.predict, [x])
        assert told(short.learn, x, y) == told(long.learn, [x], [y])
    assert short.to_bytes() == long.to_bytes() and sum(taken) > 1000
