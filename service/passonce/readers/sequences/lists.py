"""Sentences from Python: one, or an iterable of them."""

from collections.abc import Iterable, Mapping
from typing import Any

from passonce.errors import BadInput, shown
from passonce.readers.objects import weights_of
from passonce.readers.reading import Parsed, Reading
from passonce.readers.sequences.sentences import SENTENCE, Collector


def from_python(x: Any, y: Any, weight: Any, reading: Reading) -> Parsed:
    x, y = _listed(x), _listed(y) if reading.labelled else None
    if not isinstance(x, str | list):
        raise BadInput(f"{SENTENCE}, or a list of such sentences, not {shown(x)}")
    single = _is_one(x, y, reading.token_columns)
    sentences = [x] if single else x
    tags = [None] * len(sentences) if y is None else [y] if single else y
    if not isinstance(tags, list) or len(tags) != len(sentences):
        raise BadInput(f"x has {len(sentences):,} sentences, so y must have as many lists of tags")
    found = Collector(reading)
    for line, (sentence, its_tags) in enumerate(zip(sentences, tags), 1):
        try:
            found.add(line, _tokens(sentence), _listed(its_tags))
        except BadInput as error:
            found.refuse(error, line)
    parsed = found.take(single)
    if weight is not None:
        parsed.batch.weights = weights_of(weight, parsed.batch.weights)
    return parsed


def _is_one(x: str | list[Any], y: Any, columns: int) -> bool:
    """Lists of strings could be sentences of words, or one sentence's columns. The tags tell, or else the model."""
    if isinstance(x, str) or not x:
        return isinstance(x, str)
    if isinstance(y, list) and y:
        return not _is_list(y[0])
    if not _is_list(x[0]):
        return True
    x[0] = first = _listed(x[0])
    return columns > 1 and bool(first) and not _is_list(first[0])


def _tokens(sentence: Any) -> Any:
    tokens = _listed(sentence)
    is_plain = not isinstance(tokens, list) or not tokens or isinstance(tokens[0], str | list | tuple)
    return tokens if is_plain else list(map(_listed, tokens))


def _is_list(value: Any) -> bool:
    is_ordered = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | set | frozenset)
    return is_ordered and getattr(value, "ndim", 1) > 0


def _listed(value: Any) -> Any:
    """A copy of any sequence as a list. A frame gives its rows."""
    if not _is_list(value):
        return value
    return value.to_numpy().tolist() if getattr(value, "ndim", 1) == 2 and hasattr(value, "to_numpy") else list(value)
