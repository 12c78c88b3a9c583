"""How bytes are to be read, and what comes of it."""

import csv
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, get_args

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Input, Labels, Notice
from passonce.data.fields import Fields, never_met
from passonce.data.inputs.features import Features
from passonce.errors import BadInput, TooLarge, Unsupported, shown
from passonce.readers.guesses import Guesses
from passonce.spec import DateOrder, Decimal, Role, Spec
from passonce_kernels.arrays import AS_CATEGORY, AS_FEATURE, AS_ID, AS_TEXT, AS_WEIGHT, IGNORED

TABLES = ("csv", "tsv", "parquet", "xlsx")
FORMATS = ("json", "ndjson", *TABLES, "libsvm", "vw", "conll")
ROLES: tuple[Role, ...] = ("ignore", "category", "text", "weight")
# As a query, a stream entry and the command line spell them. A role's value is a list of columns, with commas.
OPTIONS = ("format", "label", *ROLES, "decimal", "date_order", "delimiter", "on_error")
ROLE_NUMBERS = {"ignore": IGNORED, "category": AS_CATEGORY, "text": AS_TEXT, "weight": AS_WEIGHT, "id": AS_ID}
NO_LATE_LABELS = "there is an id and no features: only a server awaits late labels"
REASONS = 10  # skipped rows whose reason is kept

Columns = tuple[tuple[str, Role], ...]


@dataclass(frozen=True, slots=True)
class Reading:
    format: str = "json"
    input: Input = "features"
    label: str | None = None  # the field of a flat record that is y; in a table, it may be a position
    labelled: bool = True  # False when predicting: labels may be absent, and are ignored
    skip: bool = False  # whether a bad row is left out, or refuses the whole
    columns: Columns = ()  # roles of the fields of a flat record, or of an example's x
    # Whether `label` is the model's and not the request's. A JSON object is then still an ordinary example if it has
    # "x" or "id", and no key but "x", "y", "weight" and "id". Any other object is a flat record.
    remembered: bool = False
    decimal: Decimal | None = None
    date_order: DateOrder | None = None
    # For tables alone:
    delimiter: str | None = None
    table_width: int | None = None
    named: tuple[str, ...] = ()  # the columns that the request named, which a table must have
    token_columns: int = 1  # that the model's tokens have, which tells what Python's nested lists mean
    exact: bool = False  # whether spellings are left as they are
    kept: tuple[tuple[str, int], ...] = ()  # the roles that the model's fields came with, as the kernels number them
    verbatim: bool = False  # whether every field has that role
    multilabel: bool = False  # whether labels are sets, so that a cell lists them, and an empty one has none
    labels_apart: bool = False  # whether the labels come beside the rows, so that any among them are ignored
    undecided: bool = False  # whether the model has learned nothing, and would take decisions as well
    fresh: bool = False  # likewise for images
    kept_pixels: int = limits.KEPT_PIXELS  # of one image
    room: int = limits.BATCH_BYTES  # what a body may take once read
    fields: Fields | None = field(default=None, compare=False)  # the model's, where a frame's types leave a doubt
    _variants: dict[object, "Reading"] = field(default_factory=dict, init=False, compare=False, repr=False)

    def but(self, **changes: Any) -> "Reading":
        """As `replace`, but remembered, since that takes as long as reading an example."""
        if (key := tuple(changes.items())) not in self._variants:
            self._variants[key] = replace(self, **changes)
        return self._variants[key]

    def of_images(self) -> "Reading":
        return self.but(input="images", undecided=False, fresh=False)

    @property
    def settled(self) -> tuple[str | None, ...]:
        return self.decimal, self.date_order

    @classmethod
    def of(
        cls, spec: Spec, input: Input, options: Mapping[str, str], labelled: bool = True, fields: Fields | None = None
    ) -> Self:
        """From a model's spec and fields, and a request's options, which win. Only `OPTIONS` are looked at."""
        format, asked = options.get("format", "json"), options.get("label")
        if format not in FORMATS:
            raise Unsupported(f"there is no format {shown(format)}; choose from {', '.join(FORMATS)}")
        remembered = asked is None and spec.label is not None
        label, roles, named = str(spec.label) if remembered else asked, spec.columns or {}, _named(options)
        if remembered and format not in (*TABLES, "conll") and (place := position(label)):
            label, remembered, roles = None, False, _as_items(roles, place)
        kept = fields.roles() if fields else ()
        if fields and not labelled and fields.is_one_text and not kept:  # as a number, "87121" would tell it nothing
            kept = (("", AS_TEXT),)
        if fields and label and (twin := fields.spelling(label)) not in (None, label):  # such as t beside the label T
            kept = ((twin, AS_FEATURE), *kept)
        return cls(
            format,
            input,
            label,
            labelled,
            _choice(options, "on_error", ("fail", "skip")) == "skip",
            _columns(roles, named),
            remembered,
            _choice(options, "decimal", get_args(Decimal)) or spec.decimal,
            _choice(options, "date_order", get_args(DateOrder)) or spec.date_order,
            _delimiter(options.get("delimiter")),
            spec.table_width if remembered else None,
            tuple(named),
            exact=spec.exact_values,
            kept=kept,
            verbatim=bool(fields and fields.verbatim),
            multilabel=options.get("task", spec.task) == "multilabel",
            fields=fields,
        )


@dataclass(slots=True)
class Parsed:
    batch: Batch
    single: bool = False  # whether the input was one example, and not a collection of one
    skipped: int = 0
    reasons: list[BadInput] = field(default_factory=list)  # for the first few that were skipped
    guesses: Guesses | None = None
    schema: Any = None  # a table's `Schema`

    def add_skipped(self, other: "Parsed") -> None:
        """Count what another reader of the same rows left out."""
        self.skipped += other.skipped
        self.reasons = sorted(self.reasons + other.reasons, key=lambda reason: reason.line or 0)[:REASONS]

    @property
    def spec_keys(self) -> dict[str, Any]:
        """What a table settled, for a model to remember."""
        return self.schema.spec_keys() if self.schema else {}


def nothing(notices: list[Notice]) -> Parsed:
    return Parsed(Batch(Features.none(), Labels.of([]), np.zeros(0), np.zeros(0, np.int64), notices=notices))


def remarks(guesses: Guesses | None, met: Collection[str], reading: Reading) -> list[Notice]:
    """What can be said only of a whole body or file. Raises `BadInput` if it shows a guess to be wrong."""
    notices = never_met([name for name in reading.named if name not in met and reading.labelled])
    if guesses:
        guesses.refuse_wrong(reading.settled)
        notices += guesses.notices(reading.settled)
    return notices


def moved(error: BadInput, lines: int) -> BadInput:
    return type(error)(error.detail, error.line and error.line + lines)


def too_large(room: int) -> TooLarge:
    return TooLarge(f"these examples would take over {room >> 20} MB once read; send fewer at a time")


def position(column: str | None) -> int | None:
    """A column given by its place: from 1, or from -1 at the end."""
    if column is not None and re.fullmatch(r"-?[1-9][0-9]{0,8}", column):
        return int(column)
    return {"first": 1, "last": -1}.get(column or "")


def _as_items(columns: Mapping[str, Role], label: int) -> dict[str, Role]:
    """A row of a table with no header is the list of its other cells. These are the roles in such a list."""
    roles = {position(name) or name: role for name, role in columns.items()}
    gone = [at for at in (label, *roles) if isinstance(at, int) and roles.get(at) not in ("category", "text")]
    return {
        str(at - 1 - sum(0 < other < at for other in gone)) if isinstance(at, int) else at: role
        for at, role in roles.items()
        if at not in gone
    }


def _choice(options: Mapping[str, str], name: str, choices: tuple[str, ...]) -> Any:
    if (value := options.get(name)) is not None and value not in choices:
        raise BadInput(f"{name} is {' or '.join(choices)}, not {shown(value)}")
    return value


def _named(options: Mapping[str, str]) -> dict[str, Role]:
    asked: dict[str, Role] = {}
    for role in ROLES:
        for name in _names(options[role]) if options.get(role) else ():
            if asked.setdefault(name, role) != role:
                raise BadInput(f"the column {shown(name)} cannot be both {asked[name]} and {role}")
    return asked


def _columns(remembered: Mapping[str, Role], asked: dict[str, Role]) -> Columns:
    if not asked and not remembered:
        return ()
    reweighed = "weight" in asked.values()
    roles = {name: "ignore" if reweighed and role == "weight" else role for name, role in remembered.items()} | asked
    for role in ("weight", "id"):
        if list(roles.values()).count(role) > 1:
            raise BadInput(f"only one column can be the {role}")
    return tuple(sorted(roles.items()))


def _names(listed: str) -> list[str]:
    """A list of columns is a row of CSV, so a name with a comma goes in quotes."""
    try:
        return [name.strip() for name in next(csv.reader([listed], skipinitialspace=True)) if name.strip()]
    except csv.Error:
        raise BadInput(f"{shown(listed)} is not a list of columns, such as id,name") from None


def _delimiter(asked: str | None) -> str | None:
    mark = {"tab": "\t", r"\t": "\t", "space": " "}.get(asked or "", asked)
    if mark is not None and (len(mark) != 1 or mark in '"\r\n'):
        raise BadInput(f"the delimiter is one character, tab or space, not {shown(asked)}")
    return mark
