"""The roles that a reading gives to the fields of JSON, as the compiled reader looks them up."""

import functools
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from passonce.readers.reading import ROLE_NUMBERS, TABLES, Reading
from passonce_kernels.arrays import AS_FEATURE, AS_ID, AS_LABEL, AS_TEXT, AS_WEIGHT, IGNORED, Keys
from passonce_kernels.parsing.roles import CASE_MET

MOST_DOTS = 3  # in a name, of which each may be a dot in a key or a step into an object. More are all one or the other.

Hashes = Callable[[tuple[tuple[str, ...], ...], bool], list[tuple[int, int]]]


class RoleTable(NamedTuple):
    rows: Keys  # by ascending path. Of several spellings, the first is the one that any other goes by.
    names: list[str]  # for each row, the column that the user named, or ""
    of_x: int = AS_FEATURE  # the role of a string that is x itself
    numbered: bool = False  # whether a position in a list has a role


NONE = RoleTable(np.zeros((0, CASE_MET + 1), np.uint64), [])


def table(reading: Reading, hashes: Hashes) -> RoleTable:
    return _table(reading.but(fields=None), hashes)  # the cache must keep no model alive


@functools.lru_cache(64)
def _table(reading: Reading, hashes: Hashes) -> RoleTable:
    """Each field has a role in x and one in a flat record, which also holds a label and may hold an id."""
    given = {name: ROLE_NUMBERS[role] for name, role in reading.columns}
    roles = {name: (role, role) for name, role in given.items()}
    if reading.label is not None and reading.format not in TABLES:
        roles = {reading.label: (roles.pop(reading.label, (AS_FEATURE,))[0], AS_LABEL), **roles}
    overruled = {name.casefold() for name in given}
    roles |= {
        name: (role, role) for name, role in reading.kept if name.casefold() not in overruled and name not in roles
    }
    if reading.label is not None and reading.format not in TABLES and AS_ID not in given.values():
        roles.setdefault("id", (AS_FEATURE, AS_ID))
    of_x = roles.pop("", (AS_FEATURE,))[0] if reading.label != "" else AS_FEATURE
    entries = [(name, path) for name in roles for path in _paths(name)]
    unused = (AS_WEIGHT, AS_LABEL) if not reading.labelled else (AS_LABEL,) if reading.labels_apart else ()
    rows = [
        (*hashed, *(IGNORED if role in unused else role for role in roles[name]), 0, 0)
        for (name, _), hashed in zip(entries, hashes(tuple(path for _, path in entries), reading.exact))
    ]
    order = sorted(range(len(rows)), key=lambda row: rows[row][0])
    names = [entries[row][0] if entries[row][0] in given else "" for row in order]
    sorted_rows = np.array([rows[row] for row in order], np.uint64).reshape(-1, CASE_MET + 1)
    return RoleTable(sorted_rows, names, of_x if of_x <= AS_TEXT else AS_FEATURE, any(map(str.isdigit, roles)))


def _paths(name: str) -> list[tuple[str, ...]]:
    """All that is shown as this name: `a.b` may be {"a.b": ...} or {"a": {"b": ...}}."""
    first, *rest = name.split(".")
    ways = product("\0.", repeat=len(rest)) if len(rest) <= MOST_DOTS else ("\0" * len(rest), "." * len(rest))
    return [tuple("".join([first, *map(str.__add__, joins, rest)]).split("\0")) for joins in ways]
