"""The `crf` learner as its users meet it. tests/learners/test_contract.py has what all learners promise."""

import json
import subprocess

import numpy as np
import pytest

from passonce import BadInput, Model, limits, readers
from passonce.learners.crf.tags import TagSet
from tests.processes import PASSONCE, ok

LOSSES = ["log", "hinge"]


def stories(count, seed=0, noise=0.0, letters="abcdefghij"):
    """Sentences whose names are never seen twice: only their shape and the word before tell what they are."""
    random, xs, ys = np.random.default_rng(seed), [], []
    for _ in range(count):
        x, y = [], []
        for _ in range(random.integers(1, 4)):
            cue, label = [("met", "PER"), ("in", "LOC")][random.integers(2)]
            names = ["".join(random.choice(list(letters), 6)).title() for _ in range(random.integers(1, 4))]
            label = label if random.random() >= noise else "ORG"
            x += [cue, *names, f"w{random.integers(20)}"]
            y += ["O", f"B-{label}", *[f"I-{label}"] * (len(names) - 1), "O"]
        xs.append(x)
        ys.append(y)
    return xs, ys


def trained(xs, ys, **keys):
    model = Model(learner="crf", **keys)
    model.learn(xs, ys)
    return model


def scored(model, xs, ys):
    scorer = model.learner.scorer()
    scorer.add(readers.from_python(xs, ys, None, model.reading()).batch)
    return scorer.report()


def chunks(tags):
    """As conlleval finds them, from where one chunk ends and the next starts."""
    found, start, before = set(), None, ("O", "")
    for at, tag in enumerate([*tags, "O"]):
        now = tag[0], tag[2:]
        if before[0] in "OES" or now[0] in "OBS" or now[1] != before[1]:
            found |= set() if before[0] == "O" else {(start, at, before[1])}
            start = at
        before = now
    return found


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("letters", ["abcdefghij", "абвгдежзик"])
def test_one_pass_finds_names_that_it_never_saw(loss, letters):
    model = trained(*stories(200, letters=letters), loss=loss)
    assert scored(model, *stories(100, seed=1, letters=letters))["f1"] > 0.97


@pytest.mark.parametrize("loss", LOSSES)
def test_confidence_is_close_to_accuracy(loss):
    model, confidence, right = trained(*stories(1000, noise=0.25), loss=loss), [], []
    for x, y in zip(*stories(400, seed=1, noise=0.25)):
        answer = model.predict(x)
        confidence += answer["confidence"]
        right += np.equal(answer["y"], y).tolist()
        model.learn(x, y)
    assert np.mean(right) < 0.9 and np.mean(confidence) == pytest.approx(np.mean(right), abs=0.025)


def test_a_prediction_has_tags_confidences_spans_and_reasons():
    answer = trained(*stories(200)).predict("met Ada King w1 in Paris w2", explain=True)
    assert answer["y"] == ["O", "B-PER", "I-PER", "O", "O", "B-LOC", "O"]
    assert answer["spans"] == [{"start": 1, "end": 3, "label": "PER"}, {"start": 5, "end": 6, "label": "LOC"}]
    assert len(answer["confidence"]) == 7 and all(0.5 < chance <= 1 for chance in answer["confidence"])
    reasons = {(reason["token"], reason["feature"]) for reason in answer["explanation"] if reason["effect"] > 0}
    assert {(1, "lower[-1]=met"), (5, "lower[-1]=in")} & reasons


@pytest.mark.parametrize("prefixes", ["BI", "BIES"])
def test_spans_and_metrics_follow_conlleval(prefixes):
    random, names = np.random.default_rng(0), ["O", *(f"{p}-{label}" for p in prefixes for label in ("X", "Y-Z"))]
    ys = [random.choice(names, random.integers(1, 7)).tolist() for _ in range(300)]
    xs = [[tag if random.random() < 0.7 else "?" for tag in tags] for tags in ys]
    model, guessed = Model(learner="crf"), []
    for x, y in zip(xs, ys):
        answer = model.predict(x)
        guessed.append(answer["y"] or ["O"] * len(x))
        assert {(s["start"], s["end"], s["label"]) for s in answer.get("spans", [])} == chunks(guessed[-1])
        model.learn(x, y)
    true, found = ({(n, *chunk) for n, tags in enumerate(each) for chunk in chunks(tags)} for each in (ys, guessed))
    right = [a == b for gold, tags in zip(ys[1:], guessed[1:]) for a, b in zip(gold, tags)]
    metrics = model.metrics
    assert (metrics["precision"], metrics["recall"]) == (len(true & found) / len(found), len(true & found) / len(true))
    assert metrics["f1"] == 2 * len(true & found) / (len(true) + len(found))
    assert metrics["accuracy"] == sum(right) / sum(map(len, ys))
    assert metrics["labels"]["X"]["recall"] == np.mean([span in found for span in true if span[-1] == "X"])


@pytest.mark.parametrize(
    ("tags", "spans"),
    [
        ("B M E S B E", [(0, 3), (3, 4), (4, 6)]),
        ("B-X L-X U-X I-X", [(0, 2), (2, 3), (3, 4)]),
        ("B_X I_X PAD I_X", [(0, 2), (3, 4)]),
        ("NN S B E", []),
    ],
)
def test_other_schemes_of_spans(tags, spans):
    known = TagSet(tags := tags.split())
    found = known.spans(np.array([0, len(tags)]), known.encode([tags]))[0]
    assert [(span["start"], span["end"]) for span in found] == spans


def test_a_tag_never_learned_is_an_error_and_a_warning():
    report = scored(trained(*stories(50)), [["met", "Ada", "w1"]], [["O", "B-NEW", "O"]])
    assert (report["accuracy"], report["f1"]) == (2 / 3, 0)
    assert "'B-NEW'" in report["warnings"][0]["detail"]


def test_the_gain_sets_itself():
    xs, _ = stories(600)
    random = np.random.default_rng(0)
    noise = [random.choice(["P", "Q"], len(x)).tolist() for x in xs]
    first = Model(learner="crf").learner.trainer.gain
    assert trained(xs, noise).learner.trainer.gain < first < trained(*stories(600)).learner.trainer.gain
    assert trained(xs, [["P"] * len(x) for x in xs]).predict("a b") == {
        "y": ["P", "P"],
        "confidence": pytest.approx([1, 1]),
    }


@pytest.mark.parametrize("loss", LOSSES)
def test_later_passes_fit_the_sentences_better(loss):
    xs, ys = stories(100, noise=0.4)
    model = Model(learner="crf", loss=loss, templates=["U0:%prefix3[0,0]", "U1:%x[-1,0]", "B"])
    if model.learner.revisits:
        model.learner.keep_all()
    model.learn(xs, ys)
    once = scored(model, xs, ys)["f1"]
    for _ in range(10):
        batch = readers.from_python(xs, ys, None, model.reading()).batch
        model.learner.revisit() if model.learner.revisits else model.relearn(batch)
    assert scored(model, xs, ys)["f1"] > once


@pytest.mark.parametrize("loss", LOSSES)
def test_many_late_tags_make_it_forget_rare_features_and_not_grow(loss, monkeypatch):
    monkeypatch.setattr(limits, "WEIGHTS", 20_000)
    (xs, ys), late = stories(150), ([[f"t{n}"] for n in range(30)], [[f"T{n}"] for n in range(30)])
    xs, ys = xs + late[0] + xs[:50], ys + late[1] + ys[:50]
    model, resumed = trained(xs, ys, loss=loss), Model(learner="crf", loss=loss)
    for at in range(0, len(xs), 7):
        resumed.learn(xs[at : at + 7], ys[at : at + 7])
        resumed = Model.from_bytes(resumed.to_bytes())
    size = model.describe()["size"]
    assert (size["features"] + size["shared_slots"]) * size["tags"] <= 2.25 * limits.WEIGHTS
    assert resumed.to_bytes() == model.to_bytes()
    assert scored(model, *stories(50, seed=1))["f1"] > 0.9


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (["a", "b"], ["O"], "2 tokens and 1 tags"),
        ([], [], "empty"),
        (["a"], None, "needs a list of tags"),
        ([["a", "N"]], ["O"], "have 1 column, and these have 2"),
        (["a"] * 256, [f"T{n}" for n in range(256)], "at most 256 tags"),
    ],
)
def test_a_bad_sentence_adds_nothing(x, y, cause):
    model = Model(learner="crf")
    with pytest.raises(BadInput, match=cause) as refusal:
        model.learn([["good"], x], [["NEW"], y])
    assert (refusal.value.line, model.to_bytes()) == (2, Model(learner="crf").to_bytes())


def test_a_prediction_needs_the_columns_that_were_learned_and_ignores_more():
    model = trained([["a", "N"], ["b", "V"]], ["P", "Q"])
    assert model.predict([["a", "N", "P"], ["b", "V", "?"]]) == model.predict([["a", "N"], ["b", "V"]])
    with pytest.raises(BadInput, match="have 2 columns, and these have 1"):
        model.predict("a b")


def conll(xs, ys):
    return "".join("".join(f"{word} {tag}\n" for word, tag in zip(x, y)) + "\n" for x, y in zip(xs, ys))


def test_the_service_and_the_command_line_make_the_library_s_model(service, name, tmp_path):
    xs, ys = stories(80)
    wanted = trained(xs, ys).predict(xs[:5])
    service.create(name, {"learner": "crf"})
    ok(service.http.post("/learn", params={"model": name, "format": "conll"}, content=conll(xs, ys)))
    assert service.predict(name, [{"x": x} for x in xs[:5]])["predictions"] == wanted
    for bad in ({"x": ["a", "b"], "y": ["O"]}, {"x": [], "y": []}):
        assert service.http.post("/learn", params={"model": name}, json=bad).status_code == 422
    assert service.describe(name)["version"] == 80

    (tmp_path / "a.conll").write_text(conll(xs, ys))
    subprocess.run(
        [PASSONCE, "train", "a.conll", "--out", "m", "--spec", '{"learner": "crf"}'], cwd=tmp_path, check=True
    )
    printed = subprocess.check_output([PASSONCE, "predict", "m", "a.conll"], cwd=tmp_path).splitlines()
    assert [json.loads(line) for line in printed[:5]] == wanted


def test_late_tags_score_the_prediction_that_was_served(service, name):
    service.create(name, {"learner": "crf"})
    example = {"x": ["Ada", "left"], "y": ["B-PER", "O"]}
    assert service.predict(name, {"id": "r", "x": example["x"]})["y"] is None
    service.learn(name, [example] * 3)
    reply = service.http.post("/learn", params={"model": name}, json={"id": "r", "y": ["O"]})
    assert reply.status_code == 422 and "2 tokens and 1 tags" in reply.text
    service.learn(name, {"id": "r", "y": example["y"]})
    assert service.describe(name)["metrics"]["accuracy"] == 0.5
    assert f'model="{name}"' in service.http.get("/metrics").text
