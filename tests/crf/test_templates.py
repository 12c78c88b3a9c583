"""Feature templates against the same features spelled out in Python."""

import re

import numpy as np
import pytest

from passonce import BadInput, Model, readers
from passonce.learners.crf.defaults import default_templates
from passonce.learners.crf.templates import Templates

SHAPES = {
    "McCain-2": "XxXx-d",
    "the": "x",
    "The": "Xx",
    "ÉCOLE": "X",
    "Москва": "Xx",
    "東京タワー": "字ア",
    "서울": "한",
    "दिल्ली": "a",
    "١٢٣": "d",
    "3.14": "d.d",
    "a": "x",
    "": "",
    "𐐀𐐨": "Xx",
}


def tokens(sentences):
    return readers.from_python(sentences, None, None, readers.Reading(input="tokens", labelled=False)).batch.x


def spelled(line, sentence, at):
    """A feature's name and identity, or None where an affix would be the whole word."""
    values = []
    for kind, length, offset, column in re.findall(r"%([a-z]+)(\d?)\[(-?\d+),(\d+)\]", line):
        if not 0 <= (place := at + int(offset)) < len(sentence):
            values.append(place if place < 0 else place - len(sentence))
            continue
        cell, n = sentence[place][int(column)], int(length or 0)
        if n and len(cell) <= n:
            return None
        lower = cell.lower()
        values.append(
            {"x": cell, "lower": lower, "shape": SHAPES.get(cell), "prefix": lower[:n], "suffix": lower[-n:]}[kind]
        )
    texts = iter("∅" if isinstance(value, int) else value for value in values)
    return re.sub(r"%\w+\[.*?\]", lambda _: next(texts), line).removeprefix("U:"), tuple(values)


def test_two_features_have_one_key_exactly_when_they_are_spelled_alike():
    random, templates = np.random.default_rng(0), Templates(default_templates(2))
    sentences = [
        [[str(random.choice(list(SHAPES))), "NV"[random.integers(2)]] for _ in range(n % 6 + 1)] for n in range(60)
    ]
    x = tokens(sentences)
    keys = templates.keys(x).ravel()
    wanted = [spelled(line, s, at) for s in sentences for at in range(len(s)) for line in templates.unigrams]
    assert (keys == 0).tolist() == [feature is None for feature in wanted]
    assert len(set(zip(keys.tolist(), wanted))) == len(set(keys.tolist())) == len(set(wanted))
    spellings = templates.spellings(x, np.flatnonzero(keys)).splitlines()
    assert list(map(templates.name, spellings)) == [feature[0] for feature in wanted if feature]


def test_a_crfpp_template_file_is_taken_as_it_is():
    text = "# Unigram\r\nU00:%x[-1,0]\r\nU01:%x[0,0]/%x[0,1]\r\n\r\n# Bigram\r\nB\r\n"
    model = Model(learner="crf", templates=text)
    model.learn([["a", "X", "unused"], ["b", "Y", "unused"]], ["P", "Q"])
    names = {weight["feature"] for weight in model.weights()["weights"]}
    assert names == {"U00:∅", "U00:a", "U01:a/X", "U01:b/Y", "tag[-1]=P", "tag[-1]=Q"}


def test_without_a_b_line_tags_are_independent():
    for loss in ("log", "hinge"):
        model = Model(learner="crf", loss=loss, templates=["U:%x[0,0]"])
        model.learn(["a", "b"], ["P", "Q"])
        assert {weight["feature"] for weight in model.weights()["weights"]} == {"a", "b"}


def test_the_defaults_fit_any_number_of_columns():
    assert [Templates(default_templates(columns)).columns for columns in (1, 2, 3, 64)] == [1, 2, 3, 64]


@pytest.mark.parametrize(
    ("templates", "cause"),
    [
        ([], "1 to 256 lines"),
        (["B"], "1 to 256 lines"),
        ([f"U{n}:%x[0,0]" for n in range(257)], "1 to 256 lines"),
        (["%x[0,0]"], "must start with U"),
        (["U:%x[0]"], "has a macro that is none of"),
        (["U:%x[0,64]"], "at most 63"),
        (["U:%x[0,0]", "B01:%x[0,0]"], "not supported"),
        (["U:" + "%x[0,0]" * 9], "more than 8 macros"),
        (["U\ud800"], "not valid"),
    ],
)
def test_bad_templates_are_refused_with_their_cause(templates, cause):
    with pytest.raises(BadInput, match=cause):
        Model(learner="crf", templates=templates)
