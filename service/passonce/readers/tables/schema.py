"""Which column is which, in a table of any format."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from passonce.data.batch import Notice
from passonce.errors import BadInput, shown
from passonce.readers.reading import TABLES, Columns, Reading, position
from passonce.state import Json

FEATURE_ROLES = (None, "category", "text")


@dataclass(slots=True)
class Schema:
    names: list[str]  # as users know the columns: by heading, or by position
    roles: list[str | None]  # a `Role`, "label", or None for a feature that is read as it comes
    headed: bool
    notices: list[Notice] = field(default_factory=list)
    dialect: str = ""  # of a text table, in words

    @classmethod
    def of_header(cls, header: Sequence[str], reading: Reading) -> "Schema":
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

    def used(self, reading: Reading) -> list[int]:
        """The columns that are read. A prediction has no use for a label or a weight."""
        unused = ("ignore",) if reading.labelled else ("ignore", "label", "weight")
        return [at for at, role in enumerate(self.roles) if role not in unused]

    def forced(self) -> Columns:
        """The features that are to be categories or text, for the JSON reader."""
        roles = {name: self.roles[at] for at, name in self.features().items()}
        named = sorted((name, role) for name, role in roles.items() if name and role)
        return tuple((name, "text" if role == "text" else "category") for name, role in named)

    def spec_keys(self) -> Json:
        """What a model should remember, to read other tables, or JSON, as this one was read."""
        roles = {name: role for name, role in zip(self.names, self.roles) if name and role not in (None, "label")}
        keys: Json = {"columns": roles or None}
        if "label" in self.roles:
            keys["label"] = self.names[self.roles.index("label")]
            keys["table_width"] = None if self.headed else len(self.names)
        return keys

    def _assign(self, reading: Reading) -> None:
        for column, role in reading.columns:
            if not (places := self._find(column)) and column in reading.named and reading.labelled:
                raise self._no_such(column, role)
            for at in places:
                self.roles[at] = role
        if reading.label is None and not (reading.labelled and reading.format in TABLES):
            return
        label = "y" if reading.label is None else reading.label
        places = self._find(label)
        if len(places) > 1:
            raise BadInput(f"{len(places)} columns are called {shown(label)}, and only one can be the label")
        if places:
            self.roles[places[0]] = "label"
        elif reading.label is not None and reading.labelled:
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


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()
