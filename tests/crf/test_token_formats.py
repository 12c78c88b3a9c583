"""Sentences mean the same in every format, however the bytes arrive."""

import io
import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from passonce import BadInput, limits, readers
from passonce.errors import TooLarge, Unsupported
from passonce.readers import Reading, sequences
from passonce.spec import Spec

SENTENCES = [
    ([["Añil", "N"], ["東京", "N"], ['"', "P"]], ["B-LOC", "I-LOC", "O"]),
    ([["#", "#"], ["no\xa0break", "N"]], ["B-NP", "O"]),
]
EXAMPLES = [{"x": x, "y": y} for x, y in SENTENCES]
CONLL = 'Añil N B-LOC\n東京 N I-LOC\n" P O\n\n# # B-NP\nno\xa0break N O\n'
LINES = "\n".join(map(json.dumps, EXAMPLES))
UNIVERSAL = """\
# sent_id = 1
# a comment
1\tVamos\tir\tVERB\t_\t_\t0\troot\t_\t_
2-3\tal\t_\t_\t_\t_\t_\t_\t_\t_
2\ta\ta\tADP\t_\t_\t4\tcase\t_\t_
3\tel\tel\tDET\t_\t_\t4\tdet\t_\tSpaceAfter=No
"""


def reading(format="json", labelled=True, spec=None, **options):
    return Reading.of(Spec(learner="crf", **spec or {}), "tokens", {"format": format, **options}, labelled)


def read(text, *arguments, **options):
    return readers.read(text.encode() if isinstance(text, str) else text, reading(*arguments, **options))


def rows(batch):
    x = batch.x
    cells = [x.text[a:b].tobytes().decode() for a, b in pairwise(x.ends)]
    words = [cells[a:b] for a, b in pairwise(x.cells)]
    return [(words[a:b], batch.y[row]) for row, (a, b) in enumerate(pairwise(x.indptr))]


SPELLINGS = {
    "array": ("json", json.dumps(EXAMPLES).encode(), [1, 1]),
    "indented": ("json", json.dumps(EXAMPLES, indent=1, ensure_ascii=False).encode(), [2, 23]),
    "values": ("json", ("\ufeff" + LINES).encode(), [1, 2]),
    "lines": ("ndjson", ("\r\n" + LINES.replace("\n", "\r\n")).encode(), [2, 3]),
    "conll": ("conll", CONLL.encode(), [1, 5]),
    "no last break": ("conll", CONLL.rstrip().encode(), [1, 5]),
    "windows": ("conll", ("\ufeff" + CONLL.replace("\n", "\r\n")).encode(), [1, 5]),
    "old mac": ("conll", CONLL.replace("\n", "\r").encode(), [1, 5]),
    "utf-16": ("conll", CONLL.encode("utf-16"), [1, 5]),
    "tabs": ("conll", CONLL.replace(" ", "\t").replace("\n", "\t\n").encode(), [1, 5]),
    "aligned": ("conll", CONLL.replace(" ", "   ").replace("\n", " \n ").encode(), [1, 5]),
    "documents": ("conll", ("-DOCSTART- -X- O\n\n\n# sent_id = 7\n" + CONLL + "\n\n").encode(), [5, 9]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("block", [2, 3, 7, 2**18])
def test_every_spelling_gives_the_same_sentences(spelling, block, monkeypatch):
    monkeypatch.setattr(sequences, "BLOCK", block)
    format, data, lines = SPELLINGS[spelling]
    parsed, parts = read(data, format), [part.batch for part in readers.stream(io.BytesIO(data), reading(format))]
    assert (rows(parsed.batch), parsed.batch.lines.tolist(), parsed.single) == (SENTENCES, lines, False)
    assert [row for part in parts for row in rows(part)] == SENTENCES


def test_a_token_is_a_string_or_its_columns_and_a_text_is_cut_at_spaces():
    for x in (["a", "b"], [["a"], ["b"]], " a\tb "):
        parsed = read(json.dumps({"x": x, "y": ["P", "Q"]}))
        assert (rows(parsed.batch), parsed.single) == ([([["a"], ["b"]], ["P", "Q"])], True)


def test_many_bodies_make_one_batch():
    bodies = [json.dumps(EXAMPLES[0]).encode(), b"[]", json.dumps(EXAMPLES[1:]).encode()]
    batch, counts, singles = readers.read_many(bodies, reading())
    assert (rows(batch), counts, singles) == (SENTENCES, [1, 0, 1], [True, False, False])


def test_weights_ids_and_late_labels():
    batch = read('[{"x": ["a"], "y": ["P"], "weight": 2, "id": 7}, {"id": "r", "y": ["Q"]}, {"x": ["b"]}]').batch
    assert (batch.weights.tolist(), batch.ids, batch.bare.tolist()) == (
        [2, 1, 1],
        ["7", "r", None],
        [False, True, False],
    )
    assert rows(batch) == [([["a"]], ["P"]), ([], ["Q"]), ([["b"]], None)]


def test_a_flat_record_names_its_tags():
    batch = read('{"n": 1, "words": ["a"], "tags": ["P"], "w": 3}', label="tags", ignore="n", weight="w").batch
    assert (rows(batch), batch.weights.tolist()) == ([([["a"]], ["P"])], [3])
    both = read('{"words": ["a"], "tags": ["P"]} {"x": ["a"], "y": ["P"]}', spec={"label": "tags"})
    assert rows(both.batch) == [([["a"]], ["P"])] * 2


def test_conll_columns_are_chosen_by_position():
    line, spec = "EU NNP B-NP B-ORG", {"label": "3", "columns": {"-1": "ignore"}}
    assert rows(read(line, "conll", label="3", ignore="-1").batch) == [([["EU", "NNP"]], ["B-NP"])]
    assert rows(read(line, "conll", spec=spec).batch) == [([["EU", "NNP"]], ["B-NP"])]
    assert rows(read(line, "conll", False, spec=spec).batch) == [([["EU", "NNP"]], None)]
    assert rows(read("EU\nsays", "conll", False).batch) == [([["EU"], ["says"]], None)]
    assert rows(read("New York\tB-LOC\n \tO", "conll").batch) == [([["New York"], [" "]], ["B-LOC", "O"])]


def test_conll_u_gives_words_and_parts_of_speech():
    words = [["Vamos"], ["a"], ["el"]]
    assert rows(read(UNIVERSAL, "conll").batch) == [(words, ["VERB", "ADP", "DET"])]
    assert rows(read(UNIVERSAL, "conll", label="8").batch) == [(words, ["root", "case", "det"])]
    assert rows(read(UNIVERSAL, "conll", False).batch) == [(words, None)]


BAD_EXAMPLES = {
    '{"x": [], "y": []}': "the sentence is empty",
    '{"x": " ", "y": []}': "the sentence is empty",
    '{"y": ["P"]}': 'there is no "x"',
    '{"x": {"a": 1}, "y": ["P"]}': "x is a list of tokens",
    '{"x": ["a", 1], "y": ["P", "Q"]}': "1 is no string",
    '{"x": [[]], "y": ["P"]}': "is no string",
    '{"x": [["a", "N"], "bb"], "y": ["P", "Q"]}': "the same number of columns",
    '{"x": ["\\ud800"], "y": ["P"]}': "not UTF-8",
    '{"x": ["a"], "y": "P"}': "y is a list of strings",
    '{"x": ["a"], "y": [0]}': "0 is no string",
    '{"x": ["a"], "y": [["P"]]}': "is no string",
    '{"x": ["a"], "y": [" "]}': "is blank",
    '{"x": ["a"], "y": ["P"], "weight": NaN}': "must be finite",
    '{"x": ["a"], "y": ["P"], "weight": true}': "a weight must be",
    '{"x": ["a"], "y": ["P"], "id": 1.5}': "an id is",
    '{"x": ["a"], "x": ["b"], "y": ["P"]}': "appears twice",
    '{"tokens": ["a"], "y": ["P"]}': "unknown key 'tokens'",
    '"a"': "expected an object",
    '{"x": ["a" "b"], "y": ["P", "Q"]}': "not JSON",
    '{"x": ' + "[" * 5000: "nested at most",
}


@pytest.mark.parametrize("format", ["json", "ndjson"])
@pytest.mark.parametrize("bad", BAD_EXAMPLES, ids=lambda bad: bad[:50])
def test_a_bad_example_is_named_or_skipped(bad, format, monkeypatch):
    monkeypatch.setattr(sequences, "BLOCK", 50)
    text = LINES.replace("\n", f"\n{bad}\n")
    with pytest.raises(BadInput, match=BAD_EXAMPLES[bad]) as refusal:
        read(text, format)
    parsed = read(text, format, on_error="skip")
    assert (rows(parsed.batch), parsed.skipped, parsed.reasons[0].line, refusal.value.line) == (SENTENCES, 1, 2, 2)


@pytest.mark.parametrize(
    ("bad", "cause", "line"),
    [
        (b"a N P\nb Q", "has 2 columns, and the first line of its sentence has 3", 6),
        (b"a N P\nA\xf1o N P", "not UTF-8", 6),
        (b"word", "a token and then its tag", 5),
        (b"a " * 66, "at most 64 columns", 5),
        (b"a N P\n" * (limits.SENTENCE_TOKENS + 5), "is there an empty line", 5),
    ],
    ids=range(5),
)
def test_a_bad_conll_sentence_is_named_or_skipped(bad, cause, line):
    data = CONLL.encode().replace(b"\n\n", b"\n\n" + bad + b"\n\n")
    with pytest.raises(BadInput, match=cause) as refusal:
        read(data, "conll")
    parsed = read(data, "conll", on_error="skip")
    assert (rows(parsed.batch), parsed.skipped, refusal.value.line) == (SENTENCES, 1, line)


def test_json_that_is_cut_off_anywhere_is_refused():
    text = json.dumps(EXAMPLES)
    for length in range(1, len(text)):
        with pytest.raises(BadInput, match="cut off"):
            read(text[:length])


def test_damaged_text_is_read_as_json_does_or_is_refused():
    random, data = np.random.default_rng(0), json.dumps(EXAMPLES).encode()
    for _ in range(500):
        damaged = bytearray(data)
        damaged[random.integers(len(data))] = random.choice(list(b'[]{},:"\\ \n1a\xff'))
        try:
            found = rows(read(bytes(damaged)).batch)
        except BadInput:
            continue
        assert found == [(example["x"], example.get("y")) for example in json.loads(damaged)]


def test_what_cannot_hold_sentences_is_refused():
    with pytest.raises(Unsupported, match="send JSON or CoNLL"):
        read("a,b", "csv")
    with pytest.raises(BadInput, match="CoNLL, name it with format="):
        read(CONLL)
    with pytest.raises(BadInput, match="give a position"):
        read(CONLL, "conll", label="tag")
    with pytest.raises(TooLarge):
        read('{"x": ["' + "a" * 2 * limits.SENTENCE_BYTES + '"]}')


def test_python_lists_are_told_apart_by_their_tags_or_by_the_model():
    def python(x, y=None, columns=1):
        parsed = readers.from_python(x, y, None, Reading(input="tokens", token_columns=columns))
        return [tokens for tokens, _ in rows(parsed.batch)], parsed.single

    pairs = [["a", "N"], ["b", "V"]]
    one, two = ([pairs], True), ([[["a"], ["N"]], [["b"], ["V"]]], False)
    assert python(pairs, ["P", "Q"]) == python(pairs, columns=2) == python(zip("ab", "NV"), columns=2) == one
    assert python(np.array(pairs), np.array(["P", "Q"])) == python(pd.DataFrame(pairs), pd.Series(["P", "Q"])) == one
    assert python(pairs, [["P", "Q"]] * 2) == python(pairs) == python(["a N", "b V"], [("P", "Q")] * 2) == two
    assert python([pairs], columns=2) == python(iter([np.array(pairs)]), columns=2) == ([pairs], False)
    assert python("a b") == python(("a", "b")) == ([[["a"], ["b"]]], True)
    for x, y in [(3, None), ({"a": 1}, None), (pairs, [["P", "Q"]]), ([[]], None), ([], ["P"])]:
        with pytest.raises(BadInput):
            python(x, y)
