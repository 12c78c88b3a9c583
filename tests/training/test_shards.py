"""Learning in shards, with the shards run in this process. test_ray.py runs them on Ray."""

import gzip
import json

import numpy as np
import pytest

from passonce import Model
from passonce.errors import BadInput
from passonce.readers import splitting
from passonce.training import Files, Plan, evaluate, shards, train
from passonce.training.parallel import learn_shard, train_in_shards
from tests.learners import streams
from tests.trees.test_forests import checkers

SGD = {"learner": "sgd"}


@pytest.fixture(autouse=True)
def short_sight(monkeypatch):
    monkeypatch.setattr(splitting, "SIGHT", 1024)


def in_turn(seed, jobs):
    return (learn_shard(seed, shard) for shard in jobs)


def in_shards(spec, paths, count=None, **options):
    files = Files([str(path) for path in paths], options)
    return Model.from_bytes(train_in_shards(Model(spec), files, in_turn, count).to_bytes()), files


def write(path, examples):
    path.write_text("".join(json.dumps(example) + "\n" for example in examples))
    return path


def table(count):
    return ["size,town,y"] + [f'{n % 13 + 0.5},"t, {n % 7}",{"ab"[n % 13 > 6]}' for n in range(count)]


@pytest.mark.parametrize("learner", ["sgd", "auto", "2sgd"])
@pytest.mark.parametrize(("classes", "metric"), [(2, "log_loss"), (4, "log_loss"), (0, "rmse")])
def test_four_shards_are_about_as_good_as_one_stream(tmp_path, learner, classes, metric):
    examples, spec = streams.records(14_000, classes=classes), {"learner": learner}
    paths = [write(tmp_path / f"{n}.jsonl", examples[n:13_000:4]) for n in range(4)]
    held_out = [str(write(tmp_path / "test.jsonl", examples[13_000:]))]
    merged, one = in_shards(spec, paths)[0], train(Model(spec), Files(list(map(str, paths)), {}), Plan()).model
    ours, theirs = (evaluate(model, Files(held_out, {}))[metric] for model in (merged, one))
    assert ours != theirs
    assert ours < 1.1 * theirs + 0.03
    assert merged.version == merged.metrics["examples"] == merged.curve()["examples"][-1] == 13_000
    assert merged.describe()["size"]["features"] == one.describe()["size"]["features"]
    assert merged.metrics["baseline"][metric] == pytest.approx(one.metrics["baseline"][metric])
    merged.learn([e["x"] for e in examples[13_000:]], [e["y"] for e in examples[13_000:]])
    assert evaluate(merged, Files(held_out, {}))[metric] < 1.1 * ours


@pytest.mark.parametrize(("classes", "metric", "window"), [(0, "rmse", 4000), (4, "log_loss", 2**18)])
def test_trees_grow_after_the_merge_as_they_do_in_one_stream(tmp_path, monkeypatch, classes, metric, window):
    monkeypatch.setattr("passonce.learners.trees.window.ROWS", window)
    monkeypatch.setattr("passonce.learners.auto.blended.Blended.settles_after", 2048)
    examples = [{"x": x.tolist(), "y": y.item()} for x, y in zip(*checkers(10_000, 0, classes))]
    paths, spec = (
        [write(tmp_path / "a.jsonl", examples[:9000])],
        {"task": "classification" if classes else "regression"},
    )
    merged, one = in_shards(spec, paths, 4)[0], train(Model(spec), Files([str(paths[0])], {}), Plan()).model
    held_out = [str(write(tmp_path / "test.jsonl", examples[9000:]))]
    ours, theirs = (evaluate(model, Files(held_out, {}))[metric] for model in (merged, one))
    assert ours < 1.3 * theirs
    assert merged.version == merged.metrics["examples"] == 9000
    assert ("shards" in [warning["kind"] for warning in merged.warnings]) == (window > 9000)


def test_sgd_is_the_mean_of_its_shards(tmp_path):
    spec, random = SGD | {"l2": 0.01}, np.random.default_rng(0)
    parts = [
        [{"x": {"both": v, own: 1.0}, "y": int(v > 0)} for v in random.normal(size=count).tolist()]
        for own, count in (("left", 1512), ("right", 1012))
    ]
    merged = in_shards(spec, [write(tmp_path / f"{n}.jsonl", part) for n, part in enumerate(parts)])[0]
    seed, expected = [example for pair in zip(*parts) for example in pair][:1024], {}
    for part, share in zip(parts, (2 / 3, 1 / 3)):
        model, rows = Model(spec), seed + part[512:]
        model.learn([e["x"] for e in rows], [e["y"] for e in rows])
        for found in model.weights()["weights"]:
            expected[found["feature"]] = expected.get(found["feature"], 0) + share * found["weight"]
    assert {w["feature"]: w["weight"] for w in merged.weights()["weights"]} == pytest.approx(expected)


@pytest.mark.parametrize("learner", ["sgd", "auto"])
def test_classes_and_features_that_one_shard_alone_meets(tmp_path, learner):
    common = [{"x": {"k": f"k{n % 2}"}, "y": f"y{n % 2}"} for n in range(4200)]
    own = [[{"x": {"k": f"k{n % 4 or k}"}, "y": f"y{n % 4 or k}"} for n in range(3000)] for k in (7, 8)]
    paths = [write(tmp_path / f"{n}.jsonl", common + rest) for n, rest in enumerate(own)]
    merged = in_shards({"learner": learner}, paths)[0]
    assert [merged.predict({"k": f"k{k}"})["y"] for k in (0, 1, 2, 3, 7, 8)] == ["y0", "y1", "y2", "y3", "y7", "y8"]
    assert {"k=k7", "k=k8"} <= {weight["feature"] for weight in merged.weights()["weights"]}
    assert merged.metrics["recent"]["accuracy"] > 0.95


@pytest.mark.parametrize("learner", ["sgd", "auto"])
@pytest.mark.parametrize("budget", [100, 9000])
def test_the_vocabulary_keeps_its_budget(tmp_path, learner, budget):
    examples = [{"x": {"n": n % 2 + 0.5, "id": f"i{n}"}, "y": n % 2} for n in range(10_000)]
    merged = in_shards({"learner": learner, "max_features": budget}, [write(tmp_path / "a.jsonl", examples)], 4)[0]
    assert merged.describe()["size"]["features"] == budget
    assert [merged.predict({"n": n + 0.5, "id": "i9999"})["y"] for n in (0, 1)] == [0, 1]


@pytest.mark.parametrize(
    ("name", "lines", "bad"),
    [
        ("a.svm", [f"{n % 2} {n % 2 + 1}:1 7:{n}" for n in range(3000)], "1 2:x"),
        ("a.jsonl", [json.dumps({"x": [n], "y": n % 2}) for n in range(3000)], '{"x": [1]}'),
        ("a.csv", table(3000), "1,2,3,4"),
    ],
    ids=["libsvm", "ndjson", "csv"],
)
def test_one_file_is_cut_and_each_row_counts_once(tmp_path, name, lines, bad):
    path = tmp_path / name
    path.write_text("\n".join([*lines[:20], bad, *lines[20:2500], bad, *lines[2500:]]))
    merged, files = in_shards(SGD, [path], 5, on_error="skip")
    assert len(shards.cut(files, files.readings(merged), 5)) == 5
    assert (merged.version, files.skipped) == (3000, 2)
    assert [reason.split(":")[0] for reason in files.reasons] == [f"{path}, line 21", f"{path}, line 2502"]

    path.write_text("\n".join([*lines[:2500], bad, *lines[2500:], bad]))
    with pytest.raises(BadInput) as refusal:
        in_shards(SGD, [path], 5)
    assert (refusal.value.line, refusal.value.__notes__) == (2501, [str(path)])


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress("\n".join(table(3000)).encode(), 0),
        "\n".join(table(3000)).replace(", ", "\n").encode(),
        "\n".join(table(3000)).encode("utf-16"),
    ],
    ids=["compressed", "line breaks in cells", "utf-16"],
)
def test_a_file_that_cannot_be_cut_is_one_shard_and_says_so(tmp_path, content):
    (path := tmp_path / "a.csv").write_bytes(content)
    merged = in_shards(SGD, [path], 5)[0]
    assert merged.version == 3000
    assert "shards" in [warning["kind"] for warning in merged.warnings]
    assert merged.spec.label == "y"


def test_many_small_files_share_shards(tmp_path):
    examples = streams.records(1500)
    paths = [write(tmp_path / f"{n}.jsonl", examples[n::100]) for n in range(100)] + [write(tmp_path / "z.jsonl", [])]
    merged, files = in_shards(SGD, paths)
    assert merged.version == 1500
    assert len(shards.cut(files, files.readings(merged))) == shards.MANY


def test_refusals(tmp_path):
    path = write(tmp_path / "a.jsonl", streams.records(10))
    for learner in ("sag", "dictionary"):
        with pytest.raises(BadInput, match=f"{learner} models cannot be merged"):
            in_shards({"learner": learner}, [path])
    with pytest.raises(BadInput, match="standard input must be an ordinary file"):
        in_shards(SGD, ["-"])
    with pytest.raises(BadInput, match="no examples"):
        in_shards(SGD, [write(path, [])])
    with pytest.raises(BadInput, match="task="):
        in_shards(SGD, [write(path, [{"x": [1], "y": 7}])])
