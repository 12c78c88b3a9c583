"""Examples in JSON whose x is no set of features, and so is decoded in Python: ordinary ones, and flat records."""

import json
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from passonce import limits
from passonce.errors import BadInput, shown
from passonce.readers.reading import REASONS, Reading

KEYS = {"x", "y", "weight", "id"}
TOKEN = re.compile(rb'("(?:[^"\\]|\\.)*+"?)\s*(:)?|[{}]')
NOT_UTF8 = "the text is not UTF-8; save it as UTF-8"


class Record(NamedTuple):
    x: Any
    y: Any = None
    weight: float = 1.0
    id: str | None = None


class Refusals:
    """An account of the rows that were left out."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.skipped, self.reasons = reading, 0, list[BadInput]()

    def refuse(self, error: BadInput, line: int | None, place: str = "") -> None:
        """Leave a row out if that is allowed. The fault is on this line, unless it names its own."""
        error = type(error)(place + error.detail, error.line or line)
        if not self.reading.skip:
            raise error from None
        self.skipped += 1
        self.reasons += [error][: REASONS - len(self.reasons)]


def first_tokens(head: bytes) -> Iterator[tuple[int, bytes, bool]]:
    """The strings of the first object, as far as it has come: each one's depth, text, and whether it is a key."""
    depth = 0
    for token in TOKEN.finditer(head):
        if not (depth := depth + (token[0] == b"{") - (token[0] == b"}")):
            return
        if token[1]:
            yield depth, token[1], bool(token[2])


def record_of(text: bytes, reading: Reading, x_is: str) -> Record:
    """From an object whose syntax is sound. `x_is` names what x holds, for messages."""
    record = _decoded(text)
    is_ordinary = record.keys() <= KEYS and ("x" in record or "id" in record)
    if reading.label is not None and not (reading.remembered and is_ordinary):
        record = _from_flat(record, reading, x_is)
    elif unknown := record.keys() - KEYS:
        keys = 'an example has "x", "y", "weight" and "id"'
        raise BadInput(f"unknown key {shown(min(unknown))}: {keys}. For other keys, name that of the label with label=")
    elif reading.named:
        raise BadInput("only flat records and tables have columns to ignore or to weigh by")
    weight = checked_weight(record.get("weight")) if reading.labelled else 1.0
    return Record(record.get("x"), record.get("y"), weight, checked_id(record.get("id")))


def _decoded(text: bytes) -> dict[str, Any]:
    try:
        return DECODER.decode(text.decode())
    except BadInput:
        raise
    except ValueError:
        raise BadInput("this JSON holds a number that is too long") from None


def checked_weight(weight: Any) -> float:
    if weight is not None and (type(weight) not in (int, float) or not 0 <= weight <= sys.float_info.max):
        raise BadInput(f"a weight must be a finite number, 0 or more, not {shown(weight)}")
    return 1.0 if weight is None else float(weight)


def checked_id(id_: Any) -> str | None:
    if id_ is not None and (type(id_) not in (int, str) or not 0 < len(str(id_)) <= limits.ID_CHARS):
        raise BadInput(f"an id is a whole number or a string of 1 to {limits.ID_CHARS} characters, not {shown(id_)}")
    try:
        return None if id_ is None else str(id_).encode().decode()
    except UnicodeError:
        raise BadInput(NOT_UTF8) from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise BadInput("a key appears twice")
    return record


DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _from_flat(record: dict[str, Any], reading: Reading, x_is: str) -> dict[str, Any]:
    roles: dict[str, str] = {name: role for name, role in reading.columns if name != reading.label}
    if "id" in record and "id" not in roles.values() and reading.label != "id":
        roles.setdefault("id", "id")
    others = [name for name in record if name != reading.label and name not in roles]
    if len(others) > 1 or not (others or "id" in roles.values()):
        raise BadInput(f"beside the label there must be one field, {x_is}, not {shown(others)}: see label= and ignore=")
    rest = {role: record.get(name) for name, role in roles.items()}
    return rest | {"x": record[others[0]] if others else None, "y": record.get(reading.label or "")}
