"""Decisions in JSON, and Python's by way of JSON, so that they mean the same."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from passonce import limits
from passonce.errors import BadInput, TooLarge, shown
from passonce.readers.decisions.collector import NAMED, Collector, Decision, check_count, checked_probability
from passonce.readers.objects import ENCODER, JsonAlready
from passonce.readers.reading import NO_LATE_LABELS, Parsed, Reading
from passonce.readers.records import checked_id, checked_weight
from passonce.readers.text.framing import frames
from passonce_client.values import plain

KEYS = ("id", "x", "candidates", "choice", "probability", "y", "weight")
CANDIDATES = '"candidates" is a list of one or more, each an object of features or a name'
RECORD, ITEMS = msgspec.json.Decoder(dict[str, msgspec.Raw]), msgspec.json.Decoder(list[msgspec.Raw])


def read(blocks: Iterable[bytes], found: Collector) -> Iterator[Parsed]:
    for examples, framed in frames(blocks, found.reading):
        for example in examples:
            try:
                decision = _decision(example.text, example.line, found.reading.labelled)
            except BadInput as error:
                found.refuse(error, example.line, example.place)
            else:
                found.decisions.append(decision._replace(place=example.place) if example.position else decision)
        parsed = found.take(framed.single)
        parsed.add_skipped(framed)
        yield parsed


def from_python(decisions: Any, reading: Reading) -> Parsed:
    """One dict, or many. Decision n goes on line n."""
    found = Collector(reading)
    for line, decision in enumerate([decisions] if isinstance(decisions, Mapping) else decisions, 1):
        try:
            if not isinstance(decision, Mapping):
                raise BadInput(f"a decision is a dict with the keys {', '.join(KEYS[1:-1])}, not {shown(decision)}")
            found.decisions.append(_decision(_written(decision), line, reading.labelled))
            if not found.decisions[-1].rows:
                raise BadInput(NO_LATE_LABELS)
        except BadInput as error:
            found.refuse(error, line)
    return found.concluded(found.take())


def offer_from_python(x: Any, candidates: Any, id_: Any, reading: Reading) -> Parsed:
    """The candidates may be any iterable, or the rows of a frame."""
    if hasattr(candidates, "columns"):
        candidates = candidates.to_dicts() if hasattr(candidates, "to_dicts") else candidates.to_dict("records")
    elif isinstance(candidates, Iterable) and not isinstance(candidates, str | bytes | Mapping):
        candidates = list(candidates)
    return from_python({"x": x, "candidates": candidates, "id": id_}, reading)


def _written(decision: Mapping[str, Any]) -> bytes:
    try:
        try:
            msgspec.convert([list(decision.values())], JsonAlready)
            return ENCODER.encode(decision)
        except (ValueError, TypeError, msgspec.MsgspecError):
            return ENCODER.encode(plain(decision))
    except RecursionError:
        raise TooLarge(f"lists and dicts may be nested at most {limits.NESTING} deep") from None
    except (ValueError, OverflowError) as error:
        raise BadInput(str(error)) from None


def _decision(text: bytes, line: int, labelled: bool) -> Decision:
    try:
        record = RECORD.decode(text.replace(b"\n", b" "))  # no string holds one
        x, candidates = record.pop("x", None), record.pop("candidates", None)
        items = None if candidates is None else ITEMS.decode(candidates) if bytes(candidates)[:1] == b"[" else []
        said = {key: msgspec.json.decode(value) for key, value in record.items()}
    except (ValueError, msgspec.MsgspecError) as error:
        raise BadInput(f"this is not sound JSON: {error}") from None
    if unknown := said.keys() - KEYS:
        raise BadInput(f"unknown key {shown(min(unknown))}: a decision has {', '.join(KEYS)}")
    id_ = checked_id(said.get("id"))
    reward, weight = (_reward(said.get("y")), checked_weight(said.get("weight"))) if labelled else (np.nan, 1.0)
    if labelled and id_ is not None and x is None and items is None and said.keys() <= {"id", "y", "weight"}:
        return Decision(line, [], reward=reward, weight=weight, id=id_)
    if not items:
        raise BadInput(f"this model chooses among candidates: {CANDIDATES}")
    check_count(len(items))
    rows = [b'{"x":%b}' % (b"{}" if x is None or bytes(x) == b"null" else x), *map(_candidate, map(bytes, items))]
    if not labelled:
        return Decision(line, rows, id=id_)
    if type(choice := said.get("choice")) is not int or not 0 <= choice < len(items):
        raise BadInput(f'"choice" is a place among the candidates, from 0 to {len(items) - 1}, not {shown(choice)}')
    return Decision(line, rows, choice, checked_probability(said.get("probability")), reward, weight, id_)


def _candidate(item: bytes) -> bytes:
    if item == b"null":
        raise BadInput(f"{CANDIDATES}, and one is null")
    return b'{"x":%b}' % item if item[0] in b"{[" else NAMED % item


def _reward(y: Any) -> float:
    if not isinstance(y, int | float) or abs(y) > sys.float_info.max:
        raise BadInput(f'"y" is a reward, which is a number, true or false, not {shown(y)}')
    return float(y)
