"""Past 64 classes, words and categories have weights only for the classes that they were met with."""

import math

import numpy as np
import pytest

from passonce import Model
from passonce.learners.base import merging
from passonce.learners.pairs.table import Pairs
from passonce_kernels.arrays import KINDS, WORD, Rows
from passonce_kernels.auto.labels import LABEL
from passonce_kernels.pairs import table as compiled
from passonce_kernels.pairs.classes import run_classes


def titles(y, seed=0):
    """Three of a class's twelve words, and seven common ones."""
    own, random = np.random.default_rng(0).integers(0, 20_000, (1000, 12)), np.random.default_rng(seed + 1)
    words = np.hstack([own[y[:, None], random.integers(0, 12, (y.size, 3))], random.zipf(1.2, (y.size, 7)) % 50_000])
    return [" ".join(f"w{word}" for word in row) for row in words]


def drawn(classes, count, seed=0):
    return np.random.default_rng(seed).integers(classes, size=count)


def error(model, classes, x_of=titles):
    y = drawn(classes, 300, seed=9)
    return np.mean([answer["y"] for answer in model.predict(x_of(y, seed=9))] != y)


def taught(y, x_of=titles):
    model = Model(task="classification")
    model.learn(x_of(y), y)
    return model


def test_titles_are_learned_in_the_memory_of_their_pairs():
    model = taught(y := drawn(200, 5000))
    size = model.describe()["size"]
    assert error(model, 200) < 0.03
    assert size["pairs"] < 15 * y.size and size["bytes"] < size["features"] * 200  # a byte for each word and class
    best = model.weights(1)["weights"][0]
    assert model.predict(best["feature"])["y"] == best["class"]


def test_text_has_pairs_from_fewer_classes_and_cuts_change_no_bit():
    x, cut = titles(y := drawn(40, 1600)), Model(task="classification")
    for start in range(0, y.size, 230):
        cut = Model.from_bytes(cut.to_bytes())
        cut.learn(x[start : start + 230], y[start : start + 230])
    assert cut.to_bytes() == taught(y).to_bytes() and error(cut, 40) < 0.01
    assert cut.weights(1)["importance"] and "pairs" not in taught(drawn(16, 200)).describe()["size"]


@pytest.mark.filterwarnings("ignore:.*field")
@pytest.mark.parametrize("form", ["numbers", "categories", "sparse"])
def test_so_are_other_features(form):
    def x_of(y, seed=0):
        random = np.random.default_rng(seed)
        if form == "numbers":
            return 50 + np.random.default_rng(5).normal(size=(80, 12))[y] + random.normal(0, 0.3, (y.size, 12))
        if form == "categories":
            return [{"shop": f"s{random.integers(3000)}", "brand": f"b{c}-{random.integers(4)}"} for c in y]
        return [{word[1:]: 30.0 for word in title.split()} for title in titles(y, seed)]

    assert error(taught(drawn(80, 3000), x_of), 80, x_of) < 0.05


def test_classes_that_become_many_late_keep_what_was_learned(monkeypatch):
    monkeypatch.setattr("passonce.learners.auto.ensemble.MOST_DENSE", 2**18)
    model = taught(drawn(15, 2500))
    model.learn(titles(late := drawn(100, 1500, seed=1), seed=1), late)
    assert error(model, 15) < 0.1 and error(model, 100) < 0.1
    assert model.describe()["size"]["bytes"] < 4 * 2**20
    assert Model.from_bytes(model.to_bytes()).predict("w1 w2") == model.predict("w1 w2")


def test_shards_add_their_pairs():
    seed = taught(drawn(100, 300))
    merging.fork(seed.learner)
    copies = [Model.from_bytes(seed.to_bytes()) for _ in range(2)]
    for n, copy in enumerate(copies):
        copy.reset_metrics()
        copy.learn(titles(y := drawn(50, 1200, n) + 50 * n, n + 1), y)
    merging.merge(seed.learner, [copy.learner for copy in copies])
    assert error(Model.from_bytes(seed.to_bytes()), 100) < 0.05


def test_a_full_table_keeps_the_pairs_that_were_met_most(monkeypatch):
    monkeypatch.setattr("passonce.learners.pairs.table.MOST_PAIRS", 6000)
    x, cut = titles(y := drawn(70, 3000)), Model(task="classification")
    for start in range(0, y.size, 700):
        cut = Model.from_bytes(cut.to_bytes())
        cut.learn(x[start : start + 700], y[start : start + 700])
    assert cut.to_bytes() == taught(y).to_bytes()
    assert cut.describe()["size"]["pairs"] <= 6000 and error(cut, 70) < 0.1


def test_the_kernel_matches_the_dense_equations():
    random, count, width, classes, mu = np.random.default_rng(0), 60, 12, 15, compiled.SMOOTHING
    x, y = random.random((count, width)) * (random.random((count, width)) < 0.4), random.integers(classes, size=count)
    indptr, columns = np.append(0, (x > 0).sum(axis=1).cumsum()), (x.nonzero()[1] + KINDS).astype(np.int32)
    rows, labels = Rows(indptr, columns, x[x > 0], np.full(KINDS + width, WORD, np.uint8)), np.zeros(count, LABEL)
    labels["y"], labels["weight"], out = y, 1, np.zeros((2, count, classes))
    known = rows, labels, np.zeros((count, classes)), np.empty(classes), out, True
    Pairs(classes).run(rows, lambda table, start: run_classes(table, *known, start))

    n, w, v = np.zeros((3, width, classes))  # v is 0 where there is no pair
    for t, (row, label) in enumerate(zip(x, y)):
        z = row * np.log((t + 2) / ((x[:t] > 0).sum(axis=0) + 1)).clip(compiled.LEAST_RARITY)
        z = (z / (np.linalg.norm(z) + 1e-100))[:, None]
        of_word, of_class = n.sum(axis=1, keepdims=True), n.sum(axis=0)
        q = (of_word + compiled.LEAST_MASS) / (n.sum() + 1)
        inside, outside = (n + mu * q) / (of_class + mu), (of_word - n + mu * q) / (n.sum() - of_class + mu)
        scaled = z * np.sqrt(compiled.FLOOR + np.abs(np.log(inside / outside)))
        variance = compiled.PRIOR / 2 + (v * scaled**2 - compiled.PRIOR / 2 * z**2 * (v > 0)).sum(axis=0)
        k = 1 / np.sqrt(1 + math.pi / 8 * variance)
        margins = k * (w * scaled).sum(axis=0)
        np.testing.assert_allclose(out[:, t], [margins, (z * np.log(inside / q)).sum(axis=0)], atol=2e-3)
        p, truth = np.exp(margins) / np.exp(margins).sum(), np.arange(classes) == label
        v[(v == 0) & (z > 0) & (truth | (p > compiled.RIVAL))] = compiled.PRIOR
        w += k * (truth - p) * v * scaled
        v = np.maximum(v - k * k * p * (1 - p) * (v * scaled) ** 2, v / 4)
        n[:, label] += z[:, 0]
