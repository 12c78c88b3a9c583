"""What a JSON object means: an example with "x" and "y", or a flat record whose tags are in a named field."""

import sys
from typing import Any

from passonce import limits
from passonce.errors import BadInput, shown
from passonce.readers.reading import Reading
from passonce.readers.sequences.sentences import Sentences, utf8

KEYS = {"x", "y", "weight", "id"}
EXAMPLE = '{"x": ["Ada", "left"], "y": ["B-PER", "O"]}'


class Repeating(dict[str, Any]):
    """An object in which a key came twice."""


def object_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    return record if len(record) == len(pairs) else Repeating(record)


def add_record(found: Sentences, line: int, record: Any) -> None:
    if not isinstance(record, dict):
        raise BadInput(f"expected an object, not {shown(record)}; an example looks like {EXAMPLE}")
    if isinstance(record, Repeating):
        raise BadInput("a key appears twice")
    reading = found.reading
    is_ordinary = record.keys() <= KEYS and ("x" in record or "id" in record)
    if reading.label is not None and not (reading.remembered and is_ordinary):
        record = _from_flat(record, reading)
    elif unknown := record.keys() - KEYS:
        keys = 'an example has "x", "y", "weight" and "id"'
        raise BadInput(f"unknown key {shown(min(unknown))}: {keys}. For other keys, name that of the tags with label=")
    elif reading.named:
        raise BadInput("only flat records and CoNLL text have columns to ignore or to weigh by")
    weight = _weight(record.get("weight")) if reading.labelled else 1.0
    found.add(line, record.get("x"), record.get("y"), weight, _id(record.get("id")))


def _from_flat(record: dict[str, Any], reading: Reading) -> dict[str, Any]:
    roles = dict(reading.columns)
    others = [name for name in record if name != reading.label and name not in roles]
    if len(others) != 1:
        raise BadInput(
            f"beside the tags there must be one field, the tokens, not {shown(others)}: see label= and ignore="
        )
    weight = next((record.get(name) for name, role in roles.items() if role == "weight"), None)
    return {"x": record[others[0]], "y": record.get(reading.label or ""), "weight": weight}


def _weight(weight: Any) -> float:
    if weight is not None and (type(weight) not in (int, float) or not 0 <= weight <= sys.float_info.max):
        raise BadInput(f"a weight must be a finite number, 0 or more, not {shown(weight)}")
    return 1.0 if weight is None else float(weight)


def _id(id_: Any) -> str | None:
    if id_ is not None and (type(id_) not in (int, str) or not 0 < len(str(id_)) <= limits.ID_CHARS):
        raise BadInput(f"an id is a whole number or a string of 1 to {limits.ID_CHARS} characters, not {shown(id_)}")
    return None if id_ is None else utf8([str(id_)])[0].decode()
