"""Labels that are sets: what a list, a separated cell or a lone value means, and which classes each set holds."""

import ast
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from passonce import limits
from passonce.data.batch import Faults, Label, Labels
from passonce.data.classes import Classes, faults_at
from passonce.errors import shown
from passonce_kernels.arrays import Flags, Ints

SEPARATOR = re.compile(r"[,;|\n]")
WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,14})")
QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
NO_SET = 'there are no labels: give "y", which is [] for none, or name its field with label='


def split(cell: str) -> list[Any]:
    """The labels of `grain, wheat`, of `grain|wheat` or `grain;wheat`, or of a list as JSON or Python prints it."""
    cell = cell.strip()
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        cell = cell[1:-1].strip()
        if cell[:1] in ("'", '"') and not QUOTED.sub("", cell).strip(", \n"):
            return [_unquoted(item) for item in QUOTED.findall(cell)]
    items = (item.strip() for item in SEPARATOR.split(cell))
    return [int(item) if WHOLE.fullmatch(item) else item for item in items if item]


def _unquoted(item: str) -> str:
    try:
        return json.loads(item) if item[0] == '"' else ast.literal_eval(item) if "\\" in item else item[1:-1]
    except (ValueError, SyntaxError):
        return item[1:-1]


def storable(item: Any) -> str | bool | int | float:
    """An item of a list as a batch can hold it. What cannot be a label becomes a blank, which is refused later."""
    if isinstance(item, str):
        return item if item.isascii() or not re.search("[\ud800-\udfff]", item) else ""
    if not (isinstance(item, int | float) and abs(item) < 1e40):
        return ""
    return int(item) if isinstance(item, float) and item.is_integer() else item


def has_lists(y: Labels) -> bool:
    """Whether any row's label is one."""
    lists = [code for code, label in enumerate(y.table) if isinstance(label, list)]
    return bool(lists) and bool(np.isin(y.codes, lists).any())


def begins_with_list(y: Labels) -> bool:
    return bool(y.table and y.codes.size) and isinstance(y[int(y.absent().argmin())], list)


def as_lists(y: Labels) -> Labels:
    """In a table or a line of LIBSVM, a lone label is a set of one, and a row with no label has the empty set."""
    firsts, places = y.distinct()
    return Labels(np.full(places.size, np.nan), places.astype(np.int32), [items_of(y[row]) for row in firsts.tolist()])


def items_of(label: Label | None) -> list[Any]:
    return (
        label if isinstance(label, list) else split(label) if isinstance(label, str) else [label] * (label is not None)
    )


class Sets:
    """The labels of a batch's rows. Each set that differs is looked at once."""

    def __init__(self, y: Labels) -> None:
        self.firsts, self.places = y.distinct()  # each set's first row, and each row's set
        self.items, self.absent = [items_of(y[row]) for row in self.firsts.tolist()], y.absent()

    def faults(self, classes: Classes, most: int) -> Faults:
        """The rows that cannot be learned, by a model that has these classes and room for so many."""
        reasons: dict[int, str] = {}
        new: set[str] = set()
        for n, items in enumerate(self.items):
            unknown = [item for item in items if repr(item) not in classes.spelled]
            own = {identity for item in unknown if (identity := classes.identity(item)) not in classes.numbers} - new
            if reason := next(filter(None, map(_fault, unknown)), None):
                reasons[n] = reason
            elif len(classes) + len(new) + len(own) > most:
                reasons[n] = f"these labels would make over {most:,}, which is the limit: is it the right field?"
            else:
                new |= own
        faults = {row: reasons[n] for row, n in enumerate(self.places.tolist()) if n in reasons} if reasons else {}
        return faults | faults_at(self.absent, NO_SET)

    def encode(self, classes: Classes) -> tuple[list[list[int]], dict[int, list[Any]]]:
        """Each set's class numbers, counting on for new classes; and the new classes, by the row where they appear."""
        numbers: list[list[int]] = []
        arrivals: dict[int, list[Any]] = {}
        new: dict[str, int] = {}
        for row, items in zip(self.firsts.tolist(), self.items):
            unknown = {classes.identity(item): item for item in reversed(items) if repr(item) not in classes.spelled}
            for identity in sorted(unknown):  # a set has no order
                if identity not in classes.numbers and identity not in new:
                    new[identity] = len(classes) + len(new)
                    arrivals.setdefault(row, []).append(unknown[identity])
            numbers.append([_number(item, classes, new) for item in items])
        return numbers, arrivals

    def flags(self, numbers: Sequence[list[int]], rows: slice, count: int) -> Flags:
        """(rows, count): whether each row has each of the first classes."""
        places: Ints = self.places[rows]
        flags = np.zeros((places.size, count), bool)
        owned = [numbers[n] for n in places.tolist()]
        flags[np.repeat(np.arange(places.size), [*map(len, owned)]), [c for own in owned for c in own]] = True
        return flags


def _number(item: Any, classes: Classes, new: dict[str, int]) -> int:
    if (number := classes.spelled.get(repr(item))) is not None:
        return number
    return classes.numbers[identity] if (identity := classes.identity(item)) in classes.numbers else new[identity]


def _fault(item: Any) -> str | None:
    if isinstance(item, float):
        return f"a fraction, such as {shown(item)}, cannot be one of several labels"
    if isinstance(item, str) and not 0 < len(item.strip()) <= limits.LABEL_CHARS:
        return f"each label is a whole number, or a valid string of 1 to {limits.LABEL_CHARS} characters"
    return None
