"""Strings that can be read in two ways, such as 1,234 and 01/02/2024. Other rows may show that a guess was wrong."""

from typing import NamedTuple

from passonce.data.batch import Notice
from passonce.errors import BadInput, shown

OPTION_OF = {"point": "decimal", "comma": "decimal", "dmy": "date_order", "mdy": "date_order"}
OPPOSITE = {"point": "comma", "comma": "point", "dmy": "mdy", "mdy": "dmy"}
WORDED = {"point": "a decimal point", "comma": "a decimal comma", "dmy": "the day first", "mdy": "the month first"}
MOST_KEPT, MOST_NAMED = 2**17, 10


class Sighting(NamedTuple):
    text: str
    line: int


class Guesses:
    """The first string of each column and convention. `settled` are the conventions that options have chosen."""

    def __init__(self, delimiter: str) -> None:
        self.delimiter = delimiter
        self.shown: dict[tuple[str, str], Sighting] = {}  # that can only be read by this convention
        self.guessed: dict[tuple[str, str], Sighting] = {}  # that could be read either way, and was read by this one

    def note(self, column: str, convention: str, sure: bool, text: str, line: int) -> None:
        if len(seen := self.shown if sure else self.guessed) < MOST_KEPT:
            seen.setdefault((column, convention), Sighting(text, line))

    def add(self, later: "Guesses", lines_before: int) -> None:
        self.delimiter = later.delimiter
        for sure, seen in ((True, later.shown), (False, later.guessed)):
            for (column, convention), (text, line) in seen.items():
                self.note(column, convention, sure, text, line + lines_before)

    def refuse_wrong(self, settled: tuple[str | None, ...]) -> None:
        """A guess is wrong if its own column shows the opposite; or if another does, and no string bears it out."""
        shown_anywhere, guessed_anywhere = (
            {way: at for (_, way), at in seen.items()} for seen in (self.shown, self.guessed)
        )
        for (column, guess), doubtful in self.guessed.items():
            opposite, option = OPPOSITE[guess], OPTION_OF[guess]
            against = self.shown.get((column, opposite))
            if not against and guess not in shown_anywhere:
                against = shown_anywhere.get(opposite) or guessed_anywhere.get(opposite)
            if against and guess not in settled:
                raise BadInput(
                    f"{shown(doubtful.text)} in the column {shown(column)} can be read in two ways, and "
                    f"{shown(against.text)} on line {against.line} has {WORDED[opposite]}: "
                    f"add {option}={opposite} if all do, or else {option}={guess}",
                    doubtful.line,
                )

    def notices(self, settled: tuple[str | None, ...]) -> list[Notice]:
        """The guesses that nothing bore out. They name no string, so that many requests give one warning."""
        borne_out, notices = {convention for _, convention in self.shown}, []
        for (column, guess), doubtful in self.guessed.items():
            name, option, opposite = shown(column), OPTION_OF[guess], OPPOSITE[guess]
            is_usual = guess == "point" and self.delimiter != ";" and "," not in doubtful.text  # nobody doubts 1.234
            if guess in settled and (column, opposite) in self.shown:
                detail = f"the column {name} has numbers with {WORDED[opposite]}, though decimal={guess}"
                notices.append(Notice("numbers", f"{detail}: any such as 1.234 or 1,234 may be misread"))
            elif not (guess in settled or is_usual or guess in borne_out):
                kind, what = (
                    ("numbers", "numbers such as 1,234 or 1.234") if option == "decimal" else ("dates", "dates")
                )
                detail = f"the column {name} has {what} that can be read in two ways, and was read with {WORDED[guess]}"
                notices.append(Notice(kind, f"{detail}: add {option}={guess} or {option}={opposite} to settle it"))
        return notices[:MOST_NAMED]
