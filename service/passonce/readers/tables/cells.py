"""What a cell means, as JSON.

The meaning follows from the cell, the delimiter and the options, and never from other rows, so it is the same however
a file is cut. Other rows can only show that a guess was wrong, and then the file is refused.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from passonce.data.batch import Faults, Notice
from passonce.errors import BadInput, shown
from passonce.readers.reading import Reading
from passonce.readers.tables.dates import stamp_of
from passonce.readers.tables.numbers import number_of

MISSING = {"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "Null", "NaN", "nan", "NAN", "NaT", r"\N"}
INFINITE = re.compile(r"[-+]?(?:inf|Inf|Infinity|∞)")
SIMPLE = re.compile(r"-?(?:0|[1-9][0-9]*)|-?(?:0\.[0-9]+|[1-9][0-9]*\.(?:[0-9]{1,2}|[0-9]{4,}))")
FLAGS = ("true", "false")
WHOLE = re.compile(r"-?(?:0|[1-9][0-9]*)\.0+")  # as a category, the JSON reader takes 12.0 for 12
DIGIT = re.compile(r"\d")
NOT_PLAIN = re.compile(r"[eE][0-9]")
NUMBERS = msgspec.json.Decoder(list[float])
REFUSED = "!"  # begins a cell's fault, in the place of its JSON
MOST_KEPT = 2**12  # cells whose meanings a column keeps between blocks

OPTION_OF = {"point": "decimal", "comma": "decimal", "dmy": "date_order", "mdy": "date_order"}
OPPOSITE = {"point": "comma", "comma": "point", "dmy": "mdy", "mdy": "dmy"}
WORDED = {"point": "a decimal point", "comma": "a decimal comma", "dmy": "the day first", "mdy": "the month first"}


class Sighting(NamedTuple):
    cell: str
    line: int


def is_name(cell: str) -> bool:
    """Whether a cell could head a column: it is no number, date, flag or missing mark."""
    text = cell.strip()
    known = text in MISSING or text.lower() in FLAGS or text.isdigit()
    return not (known or number_of(text, None, ",") or stamp_of(text, None))


class Column(dict[str, str]):
    """Turns a column's cells into JSON, and keeps the latest ones, for most columns repeat themselves."""

    def __init__(self, name: str, role: str | None, reading: Reading, delimiter: str) -> None:
        self.name, self.role, self.reading, self.delimiter = name, role, reading, delimiter
        self.shown: dict[str, Sighting] = {}  # the conventions that some cell can only be read by
        self.guessed: dict[str, Sighting] = {}  # those taken for a cell that could be read either way
        self.fresh: dict[tuple[str, bool], str] = {}  # both kinds, until their lines are known
        self.padded = self.numeric = self.refusing = False

    def convert(self, cells: Sequence[str], lines: Sequence[int], faults: Faults) -> Sequence[str]:
        if self._is_json_already(cells):
            self.numeric = True
            return cells
        texts = list(map(self.__getitem__, cells))
        for (convention, sure), cell in self.fresh.items():
            seen = self.shown if sure else self.guessed
            if convention not in seen:
                seen[convention] = Sighting(cell.strip(), lines[cells.index(cell)])
        self.fresh.clear()
        if self.refusing:
            faults |= {row: text[1:] for row, text in enumerate(texts) if text[0] == REFUSED}
        if len(self) > MOST_KEPT or sum(map(len, self)) > 32 * MOST_KEPT:
            self.clear()
        return texts

    def _is_json_already(self, cells: Sequence[str]) -> bool:
        if self.role in ("category", "text") or not cells or not cells[0].strip(" -")[:1].isdigit():
            return False
        joined = ",".join(cells)
        if "." in joined and ("point" not in self.shown or self.reading.decimal == "comma"):
            return False
        if "\n" in joined or (("e" in joined or "E" in joined) and NOT_PLAIN.search(joined)):
            return False
        try:
            return len(NUMBERS.decode(f"[{joined}]")) == len(cells)
        except (msgspec.DecodeError, UnicodeError):
            return False

    def __missing__(self, cell: str) -> str:
        self[cell] = meaning = self._meaning(cell)
        return meaning

    def _meaning(self, cell: str) -> str:
        text = cell.strip()
        if self.role in ("category", "text"):
            return text.lower() if text.lower() in FLAGS or WHOLE.fullmatch(text) else self._string(text or None)
        if SIMPLE.fullmatch(text):
            self.numeric = True
            return self._noting(cell, text, "point", True) if "." in text else text
        if text in MISSING:
            return "null"
        if not DIGIT.search(text):
            if INFINITE.fullmatch(text):
                return self._refusal(f"{shown(text)} is not a finite number; leave the cell empty if it is missing")
            return text.lower() if text.lower() in FLAGS else self._string(text)
        if number := number_of(text, self.reading.decimal, self.delimiter):
            self.numeric = True
            return self._noting(cell, *number)
        if self.role is None and (stamp := stamp_of(text, self.reading.date_order)):
            if stamp.order and self.reading.date_order not in (None, stamp.order):
                return self._refusal(f"{shown(text)} is no date with date_order={self.reading.date_order}")
            return self._noting(cell, f'"{stamp.iso}"', stamp.order, stamp.sure)
        self.padded |= text.isdigit()
        return self._string(text)

    def _noting(self, cell: str, json: str, convention: str | None, sure: bool) -> str:
        if convention:
            self.fresh.setdefault((convention, sure), cell)
        return json

    def _string(self, text: str | None) -> str:
        try:
            return msgspec.json.encode(text).decode()
        except UnicodeError:
            return self._refusal("these bytes are not in the encoding that the file starts in: save it as UTF-8")

    def _refusal(self, reason: str) -> str:
        self.refusing = True
        return f"{REFUSED}in the column {shown(self.name)}, {reason}"


def refuse_wrong_guesses(columns: Sequence[Column]) -> None:
    """A guess is wrong if its own column shows the opposite; or if another does, and no cell bears it out."""
    shown_anywhere = {convention: seen for column in columns for convention, seen in column.shown.items()}
    guessed_anywhere = {convention: seen for column in columns for convention, seen in column.guessed.items()}
    for column in columns:
        for guess, doubtful in column.guessed.items():
            opposite, option = OPPOSITE[guess], OPTION_OF[guess]
            if getattr(column.reading, option):
                continue
            against = column.shown.get(opposite)
            if not against and guess not in shown_anywhere:
                against = shown_anywhere.get(opposite) or guessed_anywhere.get(opposite)
            if against:
                raise BadInput(
                    f"{shown(doubtful.cell)} in the column {shown(column.name)} can be read in two ways, and "
                    f"{shown(against.cell)} on line {against.line} has {WORDED[opposite]}: "
                    f"add {option}={opposite} if all do, or else {option}={guess}",
                    doubtful.line,
                )


def doubts(columns: Sequence[Column]) -> list[Notice]:
    """The guesses that nothing bore out. They name no cell, so that many requests give one warning."""
    borne_out = {convention for column in columns for convention in column.shown}
    notices = []
    for column in columns:
        name = shown(column.name)
        for guess in sorted(column.guessed):
            option = OPTION_OF[guess]
            if getattr(column.reading, option):
                if OPPOSITE[guess] in column.shown:
                    detail = f"the column {name} has numbers with {WORDED[OPPOSITE[guess]]}, though decimal={guess}"
                    notices.append(Notice("numbers", f"{detail}: any such as 1.234 or 1,234 may be misread"))
                continue
            usual = guess == "point" and column.delimiter != ";" and "," not in column.guessed[guess].cell
            if usual or guess in borne_out:  # nobody doubts 1.234, except beside semicolons
                continue
            kind, what = ("numbers", "numbers such as 1,234 or 1.234") if option == "decimal" else ("dates", "dates")
            detail = f"the column {name} has {what} that can be read in two ways, and was read with {WORDED[guess]}"
            notices.append(Notice(kind, f"{detail}: add {option}={guess} or {option}={OPPOSITE[guess]} to settle it"))
        if column.padded and column.numeric and column.role is None:
            detail = f"the column {name} has codes with leading zeros, read as categories, among plain numbers"
            notices.append(Notice("codes", f"{detail}: if all are codes, name it in category="))
    return notices
