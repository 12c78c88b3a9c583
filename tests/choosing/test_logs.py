import json
import subprocess
from itertools import pairwise

import pytest

from passonce import BadInput, Model
from passonce.readers import decisions
from tests.choosing.games import ITEMS, log, read
from tests.learners.test_contract import differences
from tests.processes import PASSONCE

GOOD = {"x": {"a": 1}, "candidates": ["a", {"b": 2}], "choice": 1, "probability": 0.5, "y": 1}


def label(each, action):
    return f"{action}:{-int(each['y'])}:{each['probability']}"


def context(each):
    return f"| segment:{each['x']['segment']} hour:{each['x']['hour']}"


def as_cb(made):
    return "".join(f"{label(each, each['choice'] + 1)} {context(each)}\n" for each in made)


def as_adf(made):
    return "".join(
        f"shared {context(each)}\n"
        + "".join(f"{label(each, 0) * (k == each['choice'])} |ad id:{item}\n" for k, item in enumerate(ITEMS))
        + "\n"
        for each in made
    )


def as_json(made):
    return "".join(json.dumps(each) + "\n" for each in made)


def run(*words):
    done = subprocess.run([PASSONCE, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("suffix", "written", "candidates"),
    [("jsonl", as_json, ITEMS), ("vw", as_cb, [1, 2, 3, 4, 5, 6]), ("vw", as_adf, [{"ad": {"id": i}} for i in ITEMS])],
    ids=["json", "cb", "cb_adf"],
)
def test_a_log_is_learned_tested_and_served_as_json(suffix, written, candidates, tmp_path, service, name):
    old, new = tmp_path / f"old.{suffix}", tmp_path / f"new.{suffix}"
    old.write_text(written(log(2500))), new.write_text(written(log(2000, seed=1)))
    run("train", old, "--out", tmp_path / "model")
    told, model = json.loads(run("test", tmp_path / "model", new)), Model.load(tmp_path / "model")
    assert 0.45 < told["value_interval"][0] < 0.6 < told["value_interval"][1] < 0.75 and told["warnings"] == []
    assert [model.choose({"segment": f"s{k}", "hour": 12.5}, candidates)["choice"] for k in range(3)] == [0, 1, 2]
    run("send", old, "--url", service.http.base_url, "--model", name)
    assert service.describe(name)["metrics"] == model.metrics


def test_the_actions_of_cb_are_those_seen_so_far():
    lines, whole, model = as_cb(log(300)).splitlines(keepends=True), Model(), Model()
    whole.learn_batch(read(whole, "".join(lines), "vw").batch)
    for start, stop in pairwise([0, 1, 2, 5, 300]):
        model.learn_batch(read(model, "".join(lines[start:stop]), "vw").batch)
    assert differences(model, whole) == []
    answers = model.learner.predict(read(model, "| segment:s0\n| segment:s1\n2 5 | segment:s1", "vw", False).batch)
    assert [len(answer["scores"]) for answer in answers] == [6, 6, 2]


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"probability": p}, "probability") for p in (0, -0.1, 1.5, None, "0.5", True)]
    + [({"choice": c}, '"choice"') for c in (2, -1, None, "a", 0.5, True)]
    + [({"candidates": c}, '"candidates"') for c in ([], "ab", None, [None, "a"])]
    + [({"y": "click"}, "reward"), ({"y": None}, "reward"), ({"reward": 1}, "unknown key")]
    + [({"candidates": ["a"] * 10_001}, "at most 10,000")],
)
def test_a_bad_decision_is_refused_with_its_line(change, cause):
    model, text = Model(), as_json([GOOD, GOOD | change, GOOD])
    with pytest.raises(BadInput, match=f"line 2: .*{cause}"):
        read(model, text)
    parsed = read(model, text, on_error="skip")
    assert (parsed.batch.lines.tolist(), parsed.skipped) == ([1, 3], 1)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("1:0:0.5 | a\n2:1:0 | a\n1:0:1 | b", 2, "probability"),
        ("1:0:0.5 | a\n0:1:0.5 | a", 2, "from 1"),
        ("1:0:0.5 | a\n2:nan:0.5 | a", 2, "action:cost:probability"),
        ("shared | u\n| a\n0:1:1.5 | b\n", 3, "probability"),
        ("shared | u\n0:1:0.5 | a\n0:1:0.5 | b\n", 3, "one label"),
        ("shared | u\n0:1:0.5 | a\n\nshared | u\n| a\n| b\n", 4, "one label"),
        ("shared | u\n0:1:0.5 | a\n| b:inf\n", 3, "finite"),
        ("shared | u\n\n", 1, "no candidates"),
    ],
)
def test_bad_text_of_vowpal_wabbit_is_refused_with_its_line(text, line, cause):
    with pytest.raises(BadInput, match=f"line {line}: .*{cause}"):
        read(Model(), text, "vw")


def test_simple_labels_with_a_time_for_a_tag_are_no_decisions():
    assert read(Model(), "1 10:30:00| a\n-1 '1:2:3 | b", "vw").batch.input == "features"


def test_doubtful_numbers_and_columns_are_told_of():
    one, other = (GOOD | {"candidates": ["a", {"price": price}]} for price in ("1,234", "1,5"))
    notices = read(Model(), as_json([GOOD, one]), ignore="prize").batch.notices
    assert [notice.kind for notice in notices] == ["columns", "numbers"]
    with pytest.raises(BadInput, match="line 2: .* on line 3 has a decimal comma"):
        read(Model(), as_json([GOOD, one, other]))


def test_where_blocks_end_changes_nothing(monkeypatch):
    def learned(text, format):
        (model := Model()).learn_batch(read(model, text, format).batch)
        return model

    for text, format in (as_adf(log(30)).replace("\n", "\r\n"), "vw"), (json.dumps([GOOD] * 30, indent=2), "json"):
        whole = learned(text, format)
        with monkeypatch.context() as patch:
            patch.setattr(decisions, "BLOCK", 37)
            assert whole.version == 30 and differences(learned(text, format), whole) == []
