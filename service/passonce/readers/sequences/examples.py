"""Sentences in JSON: examples with "x" and "y", or flat records whose tags are in a named field."""

import json
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from passonce import limits
from passonce.errors import BadInput, TooLarge, shown
from passonce.readers.reading import Parsed, Reading
from passonce.readers.sequences.sentences import TOO_LONG, Collector, utf8
from passonce.readers.text.framing import frames

KEYS = {"x", "y", "weight", "id"}


def read(blocks: Iterable[bytes], found: Collector) -> Iterator[Parsed]:
    for examples, framed in frames(blocks, found.reading):
        for example in examples:
            try:
                _add_record(found, example.line, _decoded(example.text))
            except BadInput as error:
                found.refuse(error, example.line, example.place)
        parsed = found.take(framed.single)
        parsed.add_skipped(framed)
        yield parsed


def _decoded(text: bytes) -> dict[str, Any]:
    if len(text) > limits.SENTENCE_BYTES:
        raise TooLarge(TOO_LONG)
    try:
        return DECODER.decode(text.decode())
    except BadInput:
        raise
    except ValueError:
        raise BadInput("this JSON holds a number that is too long") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise BadInput("a key appears twice")
    return record


DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _add_record(found: Collector, line: int, record: dict[str, Any]) -> None:
    reading = found.reading
    is_ordinary = record.keys() <= KEYS and ("x" in record or "id" in record)
    if reading.label is not None and not (reading.remembered and is_ordinary):
        record = _from_flat(record, reading)
    elif unknown := record.keys() - KEYS:
        keys = 'an example has "x", "y", "weight" and "id"'
        raise BadInput(f"unknown key {shown(min(unknown))}: {keys}. For other keys, name that of the tags with label=")
    elif reading.named:
        raise BadInput("only flat records and CoNLL text have columns to ignore or to weigh by")
    weight = checked_weight(record.get("weight")) if reading.labelled else 1.0
    found.add(line, record.get("x"), record.get("y"), weight, checked_id(record.get("id")))


def _from_flat(record: dict[str, Any], reading: Reading) -> dict[str, Any]:
    roles: dict[str, str] = dict(reading.columns)
    if "id" in record and "id" not in roles.values() and reading.label != "id":
        roles.setdefault("id", "id")
    others = [name for name in record if name != reading.label and name not in roles]
    if len(others) > 1 or not (others or "id" in roles.values()):
        raise BadInput(
            f"beside the tags there must be one field, the tokens, not {shown(others)}: see label= and ignore="
        )
    rest = {role: record.get(name) for name, role in roles.items()}
    return rest | {"x": record[others[0]] if others else None, "y": record.get(reading.label or "")}


def checked_weight(weight: Any) -> float:
    if weight is not None and (type(weight) not in (int, float) or not 0 <= weight <= sys.float_info.max):
        raise BadInput(f"a weight must be a finite number, 0 or more, not {shown(weight)}")
    return 1.0 if weight is None else float(weight)


def checked_id(id_: Any) -> str | None:
    if id_ is not None and (type(id_) not in (int, str) or not 0 < len(str(id_)) <= limits.ID_CHARS):
        raise BadInput(f"an id is a whole number or a string of 1 to {limits.ID_CHARS} characters, not {shown(id_)}")
    return None if id_ is None else utf8([str(id_)])[0].decode()
