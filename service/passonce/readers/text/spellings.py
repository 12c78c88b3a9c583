"""Answers the compiled readers' questions about strings.

A string's meaning follows from that string, the delimiter and the options, and never from other rows, so it is the same
however a file is cut.
"""

import re
import unicodedata
from typing import Any

from passonce import limits
from passonce.data.numerals import number_of
from passonce.errors import BadInput, shown
from passonce.readers.guesses import Guesses
from passonce.readers.reading import Reading
from passonce.readers.text import characters
from passonce.readers.text.dates import stamp_of
from passonce_kernels.arrays import VERBATIM
from passonce_kernels.parsing.faults import BAD_SPELLING
from passonce_kernels.parsing.questions import FILL, INTERPRET, NORMALISE, NUMERAL, STRING
from passonce_kernels.parsing.spellings import MISSING_MARKS
from passonce_kernels.parsing.state import CHARACTERS

MISSING = {"", *MISSING_MARKS}
INFINITE = re.compile(r"[-+]?(?:inf|Inf|Infinity|∞)")
INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))


def normalised(text: str) -> str:
    """Text that looks the same is the same."""
    return unicodedata.normalize("NFKC", text).translate(INVISIBLE).strip()


def folded(name: str) -> str:
    """For finding a column that a user has named."""
    return " ".join(normalised(name).split()).casefold()


def is_name(cell: str) -> bool:
    """Whether a cell could head a column: it is no number, date, flag or missing mark."""
    text = cell.strip()
    known = text in MISSING or text.lower() in ("true", "false") or text.isdigit()
    return not (known or number_of(text, None, ",") or stamp_of(text, None))


class Speller:
    def __init__(self, record: Any) -> None:
        self.record, self.text = record, record["text"].data
        self.reading, self.delimiter = Reading(), ","
        self.guesses: Guesses | None = None
        self.error: BaseException | None = None  # of the latest question, which cannot be raised through a kernel
        self.refusal = ""

    def answer(self) -> None:
        """Called by a kernel, which takes the string as refused unless an answer is set."""
        record = self.record
        try:
            question, start = record["question"], int(record["name_end"]) + 1
            if question == FILL:
                record["characters"], record["answer"] = characters.table(CHARACTERS), STRING
                return
            text, sort = str(self.text[start : record["value_end"]], "utf-8", "surrogatepass"), STRING
            if question == INTERPRET:
                text, sort = self._interpreted(text)
            else:
                text = normalised(text) if question == NORMALISE else text.strip()
            spelled = text.encode(errors="surrogatepass")
            if start + len(spelled) > limits.BODY_BYTES:
                raise BadInput(f"a string is longer than {limits.BODY_BYTES >> 20} MB")
            self.text[start : start + len(spelled)] = spelled
            record["value_end"], record["answer"] = start + len(spelled), sort
        except BadInput as error:
            self.refusal = self.refusal if record["fault"] else f"in the column {shown(self._field())}, {error.detail}"
        except BaseException as error:
            self.error = error

    def raise_any(self) -> None:
        if error := self.error:
            self.error = None
            raise error

    def fault(self) -> BadInput | None:
        """The fault that a kernel has just reported, if it came from here."""
        is_own = self.record["fault"] == BAD_SPELLING
        return (
            BadInput(self.refusal or "the reading was interrupted", int(self.record["fault_line"])) if is_own else None
        )

    def _interpreted(self, text: str) -> tuple[str, int]:
        reading = self.reading
        if number := number_of(text, reading.decimal, self.delimiter):
            self.record["number"] = float(number.json)
            self._note(text, number.decimal, number.sure)
            return text, NUMERAL
        if INFINITE.fullmatch(text):
            self.record["number"] = float("inf")
            return text, NUMERAL
        if self.record["role"] > VERBATIM or not (stamp := stamp_of(text, reading.date_order)):
            return text, STRING
        if stamp.order and reading.date_order not in (None, stamp.order):
            raise BadInput(f"{shown(text)} is no date with date_order={reading.date_order}")
        self._note(text, stamp.order, stamp.sure)
        return stamp.iso, STRING

    def _note(self, text: str, convention: str | None, sure: bool) -> None:
        if convention:
            self.guesses = self.guesses or Guesses(self.delimiter)
            self.guesses.note(self._field(), convention, sure, text, int(self.record["line"]))

    def _field(self) -> str:
        return str(self.text[1 : max(1, min(self.record["name_end"], limits.NAME_BYTES))], "utf-8", "ignore")
