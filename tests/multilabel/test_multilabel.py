"""Several labels: they mean one thing by every road, may appear at any time, and are scored as sets."""

import io
import json
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from passonce import BadInput, Model, readers
from passonce.data.label_sets import split
from passonce.learners.multilabel.estimator import BIAS_PRIOR, PRIORS
from passonce_kernels.pairs import labels as compiled

SETS = [[1, 234], [234], [], [234, 1], [7, 1]]


def stories(count, seed=0, topics=12):
    random = np.random.default_rng(seed)
    y = [np.flatnonzero(random.random(topics) < 0.12).tolist() for _ in range(count)]
    words = [[*(f"t{t}w{random.integers(4)}" for t in own * 2), *(f"w{w}" for w in random.zipf(1.3, 8))] for own in y]
    return [" ".join(row) for row in words], [[f"topic {t}" for t in own] for own in y]


def flags(sets):
    return [[f"topic {t}" in own for t in range(12)] for own in sets]


def read(model, data, **options):
    model.learn_batch(readers.read(data.encode() if isinstance(data, str) else data, model.reading(options)).batch)
    return model


def test_it_learns_text_and_scores_as_scikit_learn_does():
    (model := Model()).learn(*stories(1500))
    x, y = stories(400, seed=1)
    given = [answer["y"] for answer in model.predict(x)]
    (scorer := model.learner.scorer()).add(readers.from_python(x, y, None, model.reading()).batch)
    for average in ("micro", "macro"):
        assert (
            0.95 < scorer.report()[f"{average}_f1"] == pytest.approx(f1_score(flags(y), flags(given), average=average))
        )
    assert model.task == "multilabel" and model.metrics["recent"]["micro_f1"] > 0.9
    assert "trees" not in model.describe()["size"]
    best = model.weights(1)["weights"][0]
    assert model.predict(best["feature"] + " w1")["y"] == [best["class"]]


def test_a_table_gets_trees():
    x = np.random.default_rng(0).normal(5000, 300, size=(4400, 2))
    y = [["same"] * int((a > 5000) == (b > 5000)) + ["high"] * int(a > 5200) for a, b in x]
    (model := Model()).learn(x[:4000], y[:4000])
    assert np.mean([set(a["y"]) == set(own) for a, own in zip(model.predict(x[4000:]), y[4000:])]) > 0.85


def test_a_sparse_vector_is_learned_as_words_are():
    x, y = stories(1500)
    numbers = {word: n for n, word in enumerate({word for text in x for word in text.split()})}
    lines = [",".join(t[6:] for t in own) + "".join(f" {numbers[w]}:1" for w in t.split()) for t, own in zip(x, y)]
    model = read(Model(), "\n".join(lines), format="libsvm")
    assert model.metrics["recent"]["micro_f1"] > 0.85 and "trees" not in model.describe()["size"]


def test_a_label_may_come_late_and_the_threshold_may_change():
    (model := Model()).learn(*stories(600))
    model.learn(["quake hits w1", "w2 w3"] * 10, [["disaster"], []] * 10)
    assert model.predict("quake hits")["y"] == ["disaster"]
    model.spec = Model(threshold=0).spec
    answer = model.predict("quake hits")
    assert answer["y"] == sorted(answer["proba"], key=answer["proba"].get, reverse=True)


def table(write, **options):
    return lambda: read(Model(task="multilabel"), write(), **options)


def cells(spell):
    return table(lambda: pd.DataFrame({"n": range(5), "y": [*map(spell, SETS)]}).to_csv(index=False), format="csv")


def parquet():
    pd.DataFrame({"n": range(5), "y": SETS}).to_parquet(file := io.BytesIO())
    return read(Model(), file.getvalue(), format="parquet")


def library(x, y):
    (model := Model()).learn(x, y)
    return model


def one_by_one():
    model = Model()
    for n, own in enumerate(SETS):
        model.learn({"n": n}, own)
    return model


def commas(own):
    return ",".join(map(str, own))


ROADS = {
    "flat": lambda: read(
        Model(), json.dumps([{"n": n, "tags": y} for n, y in enumerate(SETS)], indent=1), label="tags"
    ),
    "commas": cells(commas),
    "bars": cells(lambda own: " | ".join(map(str, own))),
    "printed": cells(str),
    "parquet": parquet,
    "sets": lambda: library([{"n": n} for n in range(5)], [*map(set, SETS)]),
    "frame": lambda: library(pd.DataFrame({"n": range(5)}), pd.Series(SETS)),
    "one by one": one_by_one,
}


@pytest.mark.parametrize("road", ROADS)
def test_a_set_means_one_thing_by_every_road(road):
    wanted = read(Model(), json.dumps([{"x": {"n": n}, "y": y} for n, y in enumerate(SETS)]))
    model = ROADS[road]()
    assert (model.predict({"n": 2}), model.metrics) == (wanted.predict({"n": 2}), wanted.metrics)


@pytest.mark.parametrize(("format", "line"), [("libsvm", "{} 0:{}"), ("vw", "{} | 0:{}")])
def test_lines_have_several_labels(format, line):
    model = read(Model(), "\n".join(line.format(commas(y), n + 1) for n, y in enumerate(SETS)), format=format)
    assert model.version == 5 and model.learner.classes.labels == [1, 234, 7]
    assert model.learner.scores.seen.tolist() == [3, 3, 1, 5]


def test_cells_are_split_and_quoted_items_are_not():
    assert split(" grain, wheat;corn|007|12 ") == ["grain", "wheat", "corn", "007", 12]
    assert split("""['a, b', "it's"]""") == split('["a, b","it\'s"]') == ["a, b", "it's"]
    assert split("['a' 'b']") == split("{a,b}") == ["a", "b"] and split("[]") == []


@pytest.mark.parametrize("y", ['[["a"]]', '[{"a": 1}]', "[null]", "[1.5]", '[""]', "[1e999]", '["\\ud800"]', "null"])
def test_a_bad_list_names_its_row_and_leaves_no_trace(y):
    with pytest.raises(BadInput, match="label") as refusal:
        read(model := Model(), '{"x": "a", "y": ["a"]}\n{"x": "b", "y": ' + y + "}")
    assert refusal.value.line == 2 and model.task is None


def test_limits_hold_and_long_lists_turn_the_page():
    many = [f"a rather long name for label {n}" for n in range(1001)]
    with pytest.raises(BadInput, match="over 1,000"):
        Model().learn("a", many)
    batch = readers.read(json.dumps([{"x": "a", "y": many}] * 300).encode(), Model().reading()).batch
    assert batch.y[299] == many


def test_a_model_of_one_label_says_what_to_do():
    model = read(Model(), 'text,y\na b,grain\nb c,"grain,wheat"\n', format="csv")
    assert "task=multilabel" in model.warnings[0]["detail"]
    with pytest.raises(BadInput, match="task=multilabel"):
        model.learn("a", ["grain", "wheat"])
    with pytest.raises(BadInput, match="use the learner auto"):
        Model(learner="sgd", task="multilabel")


def test_with_no_features_the_kernel_is_two_kalman_filters():
    y, model = [True, *(np.random.default_rng(0).random(40) < 0.3)], Model()
    bias, variance, (means, variances) = 0.0, BIAS_PRIOR, PRIORS[False]
    means, covariance = np.array(means, float), np.diag(variances)
    for t, label in enumerate(y):
        v = variance + 10
        k = 1 / math.sqrt(1 + math.pi * v / 8)
        terms = np.array([1, k * (bias + math.log((sum(y[:t]) + 0.5) / (t - sum(y[:t]) + 0.5))), 0, 0])
        own, p = 1 / (1 + np.exp([-terms[1], -means @ terms]))
        assert not t or model.predict({})["proba"]["a"] == pytest.approx(p)
        model.learn([{}], [["a"] * bool(label)])
        h, gains = max(p * (1 - p), (label - p) ** 2 / 16), covariance @ terms
        means = means + (label - p) * gains / (1 + h * gains @ terms)
        covariance = covariance - h * np.outer(gains, gains) / (1 + h * gains @ terms)
        covariance += np.diag(compiled.BLEND_DRIFT * (terms != 0))
        bias += k * (label - own) * variance
        variance += compiled.BIAS_DRIFT - k * k * own * (1 - own) * variance**2
