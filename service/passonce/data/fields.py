"""A model's table of fields: what each holds, how it is read, and what is odd about the fields of a request."""

import re
from collections.abc import Iterable, Mapping

import numpy as np

from passonce.data.batch import Notice
from passonce.data.inputs.features import Features
from passonce.data.vocabulary import Vocabulary
from passonce.errors import listed, shown
from passonce.state import Json, grown
from passonce_kernels.arrays import CATEGORIES, CATEGORY, DATES, NUMBERS, TEXT, WORD, Bytes, Flags, Indices, Ints, Keys
from passonce_kernels.data.entries import MISFIT, UNKNOWN
from passonce_kernels.data.tables import CROWDED, FIRST_NAMED, ROWS, VERBATIM_CROWD, WHOLES
from passonce_kernels.data.vocabulary import SETTLED_ROWS
from passonce_kernels.structured import Records

KIND_NAMES = {NUMBERS: "number", CATEGORIES: "category", TEXT: "text", DATES: "date"}
ABSENT = {True: "zero", False: "missing"}
STRAY = 10  # categories among numbers or dates. With more, the field is one of categories.
MOST_LISTED = 10_000
LISTED_POSITIONS = 1000  # of x itself. More are shown as one vector.
MOST_SPELLINGS = 100  # that are remembered
POSITION = re.compile(r"(?:(.+)\.)?(?:0|[1-9][0-9]{0,17})", re.DOTALL)


class Fields:
    """A view of a vocabulary. Fields are numbered as they first come, and each position of a vector is one.

    What an estimator reads here is fixed when a column or field is made. The arrays have room to spare, and are
    replaced as they grow.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._roles: tuple[int, tuple[tuple[str, int], ...]] = 0, ()  # and the count of fields that they come from
        self._spellings: dict[str, tuple[int, str | None]] = {}  # likewise

    @property
    def of_column(self) -> Indices:
        """Each column's field; -1 for a shared slot, and for a column that stands for a kind."""
        return self.vocabulary.tables.owners

    @property
    def keys(self) -> Keys:
        """Each column's key."""
        return self.vocabulary.tables.keys

    @property
    def records(self) -> Records:
        """All that is known of each field, for kernels."""
        return self.vocabulary.tables.fields

    @property
    def kinds(self) -> Bytes:
        """What each field's first value was: NUMBERS, CATEGORIES, TEXT or DATES."""
        return self.vocabulary.tables.fields["kind"]

    @property
    def sparse(self) -> Flags:
        """Whether each field counts as 0 where it is absent, having come in SciPy, LIBSVM or VW data."""
        return self.vocabulary.tables.fields["sparse"]

    def zero_when_absent(self, width: int) -> Flags:
        """As `sparse`, for the first columns."""
        owners = grown(self.of_column, width, -1)[:width]
        return (owners >= 0) & self.sparse[owners]

    def name(self, field: int) -> str:
        return self.vocabulary.field_name(field)

    def roles(self) -> tuple[tuple[str, int], ...]:
        """The fields that first came with a role, which they keep. Any thread may ask."""
        (done, roles), count = self._roles, self.vocabulary.finished
        if done < count:
            given = self.vocabulary.tables.fields["role"][:count]
            roles += tuple((self.name(f), int(given[f])) for f in (done + np.flatnonzero(given[done:])).tolist())
            self._roles = count, roles
        return roles

    @property
    def verbatim(self) -> bool:
        """Whether all strings are read as VERBATIM, since it cannot tell in which fields it has learned them so."""
        return bool(self.vocabulary.tables.counts[CROWDED] & VERBATIM_CROWD)

    @property
    def is_one_text(self) -> bool:
        """Whether x itself is the only field, and has held no number or date. Any thread may ask."""
        if self.vocabulary.finished != 1:
            return False
        return not self.vocabulary.tables.fields["holds"][0] & (1 << NUMBERS | 1 << DATES) and not self.name(0)

    def spelling(self, name: str) -> str | None:
        """The name of the field that this one would be read as, if there is any. Any thread may ask."""
        (done, found), count = self._spellings.get(name, (0, None)), self.vocabulary.finished
        if done < count and found != name:
            fields = self.vocabulary.tables.fields[done:count]
            is_numbered, index = (
                fields["key"] < FIRST_NAMED,
                int(name) if POSITION.fullmatch(name) and name.isdigit() else -1,
            )
            fitting = np.where(
                is_numbered,
                fields["key"].view(np.int64) == min(index, 2**62),
                fields["length"] == len(name.encode(errors="replace")),
            )
            alike = [
                known
                for known in map(self.name, (done + np.flatnonzero(fitting)).tolist())
                if known.lower() == name.lower()
            ]
            found = name if name in alike else found if found is not None else next(iter(alike), None)
            if len(self._spellings) < MOST_SPELLINGS:
                self._spellings[name] = count, found
        return found

    def describe(self, coded: bool) -> list[Json]:
        """The first fields, for users. `coded` says whether the learner takes whole numbers as categories too."""
        fields, described = self.vocabulary.tables.fields[: self.vocabulary.count], dict[object, Json]()
        seen = fields["seen"] + self._sums(self.vocabulary.tables.sparse_seen)
        categories, words = (self._sums(self.vocabulary.kinds == kind) for kind in (CATEGORY, WORD))
        positions = (fields["key"] < FIRST_NAMED) & (fields["holds"] == 1 << NUMBERS)
        if (length := np.count_nonzero(positions)) > LISTED_POSITIONS:
            absent = ABSENT[fields["sparse"][positions].any()]
            described[""] = {
                "name": "",
                "kind": "vector",
                "seen": int(seen[positions].max()),
                "absent": absent,
                "length": int(length),
            }
        for field in np.flatnonzero(~positions | (length <= LISTED_POSITIONS))[:MOST_LISTED].tolist():
            kind, *others = self._kinds(field, coded, 4 * words[field] > 2 * categories[field] > seen[field])
            entry: Json = {
                "name": self.name(field),
                "kind": kind,
                "seen": int(seen[field]),
                "absent": ABSENT[fields["sparse"][field]],
            }
            if (position := POSITION.fullmatch(entry["name"])) and position[1] and kind in ("number", "code"):
                vector = described.setdefault(position[1], entry | {"name": position[1], "kind": "vector", "length": 0})
                vector["seen"], vector["length"] = max(vector["seen"], entry["seen"]), vector["length"] + 1
            else:
                entry |= {"categories": int(categories[field])} if kind == "category" else {}
                described[field] = entry | ({"also": others} if others else {})
        return list(described.values())

    def doubts(self, x: Features, labelled: bool, roles: Mapping[str, str] | None) -> list[Notice]:
        """What is odd about these rows. While a model is young, new fields are to be expected in what it learns."""
        tables = self.vocabulary.tables
        if labelled and tables.counts[ROWS] < SETTLED_ROWS or not self.vocabulary.count:
            return []
        if (columns := self.vocabulary.doubted(x)) is None:
            return []
        lacked = np.flatnonzero(tables.fields["lacked"][: self.vocabulary.count])
        tables.fields["lacked"][lacked] = False
        notices = []
        if unknown := x.names.fields_of(x.keys[columns == UNKNOWN]):
            fate = "is new to this model" if labelled else "was never learned, and is left out"
            notices.append(Notice("unknown_field", f"{_each(unknown)} {fate}"))
        ignored = {name.casefold() for name, role in (roles or {}).items() if role == "ignore"}
        if names := [name for name in map(self.name, lacked.tolist()) if name.casefold() not in ignored]:
            notices.append(Notice("missing_field", f"{_each(names)} is missing, though the model nearly always had it"))
        if (misfits := x.keys[columns == MISFIT]).size:
            example = x.names.as_dict().get(int(misfits[0]), str(misfits[0]))
            found = f"{_each(x.names.fields_of(misfits))} has a kind of value that it never had, as in {shown(example)}"
            notices.append(Notice("field_kind", found))
        return notices

    def notices(self) -> list[Notice]:
        if not (folds := self.vocabulary.folds):
            return []
        merged = ", ".join(f"{shown(spelling)} as {shown(first)}" for spelling, first in folds)
        remedy = 'to keep them apart, use a model with "exact_values": true'
        return [
            Notice("spellings", f"names and values that differ only in case were learned as one ({merged}): {remedy}")
        ]

    def _kinds(self, number: int, coded: bool, has_phrases: bool) -> list[str]:
        """The kinds of value that a field has had, with its own first. Phrases that seldom repeat are text."""
        field = self.vocabulary.tables.fields[number]
        held = [kind for kind in (DATES, NUMBERS, TEXT, CATEGORIES) if field["holds"] >> kind & 1] or [NUMBERS]
        if CATEGORIES in held and (TEXT in held or has_phrases):
            held = [*(kind for kind in held if kind not in (TEXT, CATEGORIES)), TEXT]
        if held[0] == NUMBERS and len(held) > 1 and self._strays(number) > STRAY:
            held.reverse()
        is_code = coded and field["numbers"] == WHOLES and not field["sparse"]
        return ["code" if kind == NUMBERS and is_code else KIND_NAMES[kind] for kind in held]

    def _sums(self, by_column: np.ndarray) -> Ints:
        width = self.vocabulary.width
        return np.bincount(self.of_column[:width] + 1, by_column[:width], self.vocabulary.count + 1)[1:].astype(
            np.int64
        )

    def _strays(self, field: int) -> int:
        """How many of its first categories are not its whole numbers."""
        width, start = self.vocabulary.width, len(self.name(field)) + 1
        columns = np.flatnonzero((self.of_column[:width] == field) & (self.vocabulary.tables.kinds[:width] == CATEGORY))
        return sum(not is_whole(self.vocabulary.name(column)[start:]) for column in columns[: 10 * STRAY].tolist())


def never_met(columns: list[str]) -> list[Notice]:
    return (
        [Notice("columns", f"{_each(columns)} was given a role, but has not turned up: is it misspelt?")]
        if columns
        else []
    )


def is_whole(text: str) -> bool:
    return bool(re.fullmatch(r"-?(0|[1-9][0-9]*)", text))


def _each(names: Iterable[str]) -> str:
    names = [name or "x" for name in names]
    return f"the field {listed(names)}" if len(names) == 1 else f"each of the fields {listed(names)}"
