"""Which column is which, in a table of any format."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from passonce import limits
from passonce.data.batch import Notice
from passonce.errors import BadInput, TooLarge, shown
from passonce.readers.reading import ROLE_NUMBERS, TABLES, Reading, position
from passonce.readers.text.spellings import folded
from passonce.state import Json
from passonce_kernels.arrays import AS_CLASS, AS_FEATURE, AS_LABEL, AS_WEIGHT, IGNORED

FEATURE_ROLES = (None, "category", "text")
SUBJECT = re.compile(r"the columns? '\d*'( and '\d+')?")  # of a model's warning about its fields


@dataclass(slots=True)
class Schema:
    names: list[str]  # as users know the columns: by heading, or by position
    roles: list[str | None]  # a `Role`, "label", or None for a feature that is read as it comes
    headed: bool
    notices: list[Notice] = field(default_factory=list)
    met: list[str] = field(default_factory=list)  # the names that a role was given by, and that a column answers to
    nested: dict[str, str] = field(default_factory=dict)  # the roles of fields within columns
    classes: bool = False  # whether the label is a category, so that NA is one
    delimiter: str = ","
    dialect: str = ""  # of a table whose header was looked for, in words

    @classmethod
    def of_header(cls, header: Sequence[str], reading: Reading) -> "Schema":
        check_width(len(header))
        names = [name.strip() for name in header]
        schema = cls(names, [None if name else "ignore" for name in names], headed=True)
        schema._assign(reading)
        schema._number_repeats()
        return schema

    @classmethod
    def of_width(cls, width: int, reading: Reading) -> "Schema":
        """For a table with no header. One that is to be predicted may lack the label's column."""
        whole = reading.table_width or width
        schema = cls([str(at + 1) for at in range(whole)], [None] * whole, headed=False)
        schema._assign(reading)
        if width == whole - 1 and not reading.labelled and "label" in schema.roles:
            at = schema.roles.index("label")
            del schema.names[at], schema.roles[at]
        elif width != whole:
            raise BadInput(f"this table has {width} columns, and the model learned from {whole} with the label")
        return schema

    def features(self) -> dict[int, str]:
        """The features' names, by column. With no header they count from 0, and a lone one, x itself, has none."""
        kept = [at for at, role in enumerate(self.roles) if role in FEATURE_ROLES]
        if not self.headed and len(kept) == 1 and self.roles[kept[0]] != "category":
            return {kept[0]: ""}
        return {at: self.names[at] if self.headed else str(n) for n, at in enumerate(kept)}

    def by_position(self, notice: Notice) -> Notice:
        """With no header, a model's warning has its features' numbers, while `ignore=` takes the columns'."""
        if self.headed or notice.kind not in ("id_column", "leak", "mixed_column"):
            return notice
        if not (subject := SUBJECT.match(notice.detail)):
            return notice
        positions = {f"'{name}'": f"'{self.names[at]}'" for at, name in self.features().items()}
        renamed = " ".join(positions.get(word, word) for word in subject[0].split())
        return Notice(notice.kind, renamed + notice.detail[subject.end() :])

    def used(self, reading: Reading) -> list[tuple[int, str, int]]:
        """The columns that are read: their places, their fields' names, and their roles as the kernels number them."""
        features, kept = self.features(), {folded(name): role for name, role in reading.kept} | dict(reading.kept)
        numbers = ROLE_NUMBERS | {"label": IGNORED if reading.labels_apart else AS_CLASS if self.classes else AS_LABEL}
        used = []
        for at, role in enumerate(self.roles):
            name = features.get(at, self.names[at])
            number = (
                numbers[role] if role else kept.get(name, kept.get(folded(name), AS_FEATURE)) if kept else AS_FEATURE
            )
            if number != IGNORED and (reading.labelled or number not in (AS_WEIGHT, AS_LABEL, AS_CLASS)):
                used.append((at, name, number))
        return used

    def unheaded(self, places: list[int]) -> list[Notice]:
        """For columns that have cells and no heading."""
        return [Notice("columns", f"column {at + 1} has no heading, and is left out") for at in places[:10]]

    def spec_keys(self) -> Json:
        """What a model should remember, to read other tables, or JSON, as this one was read."""
        roles = {name: role for name, role in zip(self.names, self.roles) if name and role not in (None, "label")}
        keys: Json = {}
        if "label" in self.roles:
            keys["label"] = self.names[self.roles.index("label")]
            keys["table_width"] = None if self.headed else len(self.names)
            roles |= {keys["label"]: "category"} if self.classes else {}
        return keys | {"columns": (self.nested | roles) or None}

    def _assign(self, reading: Reading) -> None:
        for column, role in reading.columns:
            places = self._find(column)
            if not places and column.partition(".")[0] in self.names:
                self.nested[column] = role
            elif not places and column in reading.named and reading.labelled:
                raise self._no_such(column, role)
            self.met += [column, *(self.names[at] for at in places)] if places else []
            for at in places:
                self.roles[at] = role
        if reading.label is None and not (reading.labelled and reading.format in TABLES):
            return
        label = "y" if reading.label is None else reading.label
        places = [at for at in self._find(label) if (self.names[at], AS_FEATURE) not in reading.kept[:1]]
        if len(places) > 1:
            raise BadInput(f"{len(places)} columns are called {shown(label)}, and only one can be the label")
        if places:
            self.classes, self.roles[places[0]] = self.roles[places[0]] == "category", "label"
        elif reading.label is not None and reading.labelled and not reading.labels_apart:
            raise self._no_such(label, "label")

    def _find(self, column: str) -> list[int]:
        """By name, or else by name in any case, or else by position."""
        places = [at for at, name in enumerate(self.names) if name == column]
        places = places or [at for at, name in enumerate(self.names) if folded(name) == folded(column)]
        width = max((at + 1 for at, name in enumerate(self.names) if name), default=0)
        if not places and (place := position(column)) and -width <= place <= len(self.names):
            return [place - 1 if place > 0 else width + place]
        return places

    def _no_such(self, column: str, role: str) -> BadInput:
        if self.headed:
            names = [shown(name, 40) for name in self.names if name]
            known = "the columns are " + ", ".join(names[:40]) + (", ..." if len(names) > 40 else "")
        else:
            known = f"there is no header, so give a position from 1 to {len(self.names)}, or last"
        return BadInput(f"there is no column {shown(column)} for {role}=; {known}")

    def _number_repeats(self) -> None:
        """Features of one name would be summed."""
        seen: Counter[str] = Counter()
        for at, name in self.features().items():
            seen[name] += 1
            if seen[name] > 1:
                self.names[at] = f"{name} ({seen[name]})"
            if seen[name] == 2:
                detail = f"several columns are called {shown(name)}; the second is read as {shown(self.names[at])}"
                self.notices.append(Notice("columns", detail))


def check_width(columns: int, line: int | None = None) -> None:
    if columns > limits.TABLE_COLUMNS:
        raise TooLarge(f"a table may have at most {limits.TABLE_COLUMNS:,} columns, not {columns:,}", line)


def check_unpacked(size: int, reading: Reading) -> None:
    """Of a body that is packed, and so could be of any size."""
    if size > (most := min(limits.UNPACKED_BYTES, reading.room)):
        raise TooLarge(
            f"this body unpacks to more than the {most >> 20} MB that one request may hold: send it in parts"
        )
