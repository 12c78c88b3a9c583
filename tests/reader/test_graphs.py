"""Patterns against `re`, and the graph's sums against a list of all its paths."""

import re
from itertools import groupby, product

import numpy as np
import pytest

from passonce import BadInput
from passonce.learners.reader.grammar import BETWEEN, CLUTTER, FIRST_CHARACTER, Grammar
from passonce.learners.reader.pattern import automaton_of
from passonce_kernels.reader.paths import add_posteriors, forward

PATTERNS = [
    r"[01]+",
    r"^\d{1,2}\.\d$",
    r"(a|1\.?)*0",
    r"(?i)A?[^0a]{2}",
    r"^0$|^1a*?$",
    r"(0*)*(|a){2,}",
    r"é+|0^1|.$0",
]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_an_automaton_accepts_what_re_does(pattern):
    automaton = automaton_of(pattern)
    for text in ("".join(letters) for length in range(6) for letters in product("01a.", repeat=length)):
        assert automaton.accepts(text) == bool(re.fullmatch(pattern, text)), text
    assert re.fullmatch(pattern, automaton.shortest())


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("[0-9", "no regular expression"),
        ("1{99999999999}", "no regular expression"),
        (r"(1)\1", "backreferences"),
        (r"(?=1)\d", "lookarounds"),
        ("(a|b)*a(a|b){30}", "too intricate"),
        ("((){999999}){999999}", "too intricate"),
        ("[\u0100-\uffff]", "too many characters"),
        ("", "matches no text"),
    ],
)
def test_a_pattern_that_cannot_serve_is_refused(pattern, cause):
    with pytest.raises(BadInput, match=cause):
        automaton_of(pattern)


def listed_paths(scores, alphabet):
    """Each labelling of the frames in which characters are parted, with its text and its score."""
    for labels in product(range(scores.shape[1]), repeat=len(scores)):
        runs = [label for label, _ in groupby(labels)]
        if CLUTTER not in labels and all(BETWEEN in pair for pair in zip(runs, runs[1:])):
            text = "".join(alphabet[label - FIRST_CHARACTER] for label in runs if label != BETWEEN)
            yield labels, text, scores[np.arange(len(scores)), labels].sum()


@pytest.mark.parametrize(("pattern", "text"), [("[01]+", "11"), (r"1?\.[01]", "1.0"), ("(01)*", "")])
def test_forward_viterbi_and_posteriors_agree_with_listing_every_path(pattern, text):
    grammar = Grammar(pattern)
    scores = 2 * np.random.default_rng(0).normal(size=(6, grammar.outputs))
    paths = list(listed_paths(scores, grammar.alphabet))
    for graph, allowed in (grammar.graph, pattern), (grammar.spelling(text), re.escape(text)):
        legal = [path for path in paths if re.fullmatch(allowed, path[1])]
        (total, reached), expected, found = forward(scores, graph, False), np.zeros_like(scores), np.zeros_like(scores)
        assert total == pytest.approx(np.logaddexp.reduce([score for _, _, score in legal]))
        assert forward(scores, graph, True)[0] == pytest.approx(max(score for _, _, score in legal))
        for labels, _, score in legal:
            expected[np.arange(6), labels] += np.exp(score - total)
        add_posteriors(scores, graph, reached, -total, 1.0, found)
        np.testing.assert_allclose(found, expected, atol=1e-12)
    assert grammar.best(scores) == max((p for p in paths if re.fullmatch(pattern, p[1])), key=lambda p: p[2])[1]
