"""Whether a table has the columns that a model learned from. One that is renamed would count as missing, unseen."""

import re
from collections.abc import Iterable

import numpy as np

from passonce import limits
from passonce.data.batch import Notice
from passonce.errors import BadInput, shown
from passonce.learners.base.supervised import Supervised
from passonce.model import Model
from passonce_kernels.arrays import CATEGORY, KINDS

NAMED = 5  # columns that a message spells out
FIELD = re.compile(rf"[^=:@]{{0,{limits.NAME_BYTES // 4}}}")  # the start of a name, which no limit has cut short


def learned_from(model: Model) -> list[str]:
    """The names of its numbers and categories. Every text has one of those beside its words."""
    if not isinstance(model.learner, Supervised):
        return []
    vocabulary = model.learner.vocabulary
    columns = np.flatnonzero(vocabulary.kinds[: vocabulary.width] <= CATEGORY)
    return [vocabulary.name(column) for column in columns[columns >= KINDS].tolist()]


def lacking(columns: list[str], learned: list[str]) -> list[Notice]:
    """Raises `BadInput` if the table has none of them."""
    present, expected = _fields(columns), _fields(learned)
    if columns == [""]:  # x itself, which is feature 0 if it is a number
        present["0"] = None
    parents = tuple(f"{name}." for name in present)
    absent = [name for name in expected if name not in present and not name.startswith(parents)]
    if absent and len(absent) == len(expected):
        raise BadInput(f"the model learned from {_listed(absent)}, and this table has {_listed(columns)}")
    detail = f"a table lacks columns that the model learned from, so they count as missing: {_listed(absent)}"
    return [Notice("columns", detail)] if absent else []


def _fields(names: Iterable[str]) -> dict[str, None]:
    return {found[0]: None for found in map(FIELD.match, names) if found}


def _listed(names: list[str]) -> str:
    first = ", ".join(shown(name) if name else "an unnamed column" for name in names[:NAMED]) or "no features"
    return first + (f" and {len(names) - NAMED:,} more" if len(names) > NAMED else "")
