"""One plain dict, read straight into its caller's arrays, with no batch made."""

import math
import struct
from operator import itemgetter
from typing import Any, Self

import msgspec
import numpy as np

from passonce.readers.objects import ENCODER, JsonAlready
from passonce.readers.reading import Reading
from passonce.readers.text.reader import CompiledReader
from passonce_kernels.arrays import Floats, Keys
from passonce_kernels.parsing.json.examples import END, read_json
from passonce_kernels.parsing.labels import EXACT_WHOLES

SCALARS = {str, bool, int, float, np.float64, np.float32, np.int64, np.bool_}
NUMBERS = {bool, int, float, np.float64}


class Numbers:
    """Reads the values of dicts that hold numbers under the same names, with no text in between."""

    def __init__(self, names: list[str], values: Floats) -> None:
        """The names are in the order of their keys."""
        self.values = values.data
        self.get, self.write = itemgetter(*names), struct.Struct(f"{len(names)}d").pack_into

    @classmethod
    def like(cls, x: dict[Any, Any], reading: Reading, values: Floats) -> Self | None:
        """The reader is shown these names with the numbers 0.5, 1.5, ... None unless each becomes one feature."""
        if len(names := list(x)) < 2 or {*map(type, names)} != {str} or not NUMBERS.issuperset(map(type, x.values())):
            return None
        keys, found = np.empty(len(names), np.uint64), np.empty(len(names))
        text = text_of({name: n + 0.5 for n, name in enumerate(names)}, reading, None)
        if not text or read(text, reading, keys, found) < len(names):
            return None
        is_each_kept = np.array_equal(np.sort(found), np.arange(len(names)) + 0.5)
        return cls([names[int(n)] for n in found.tolist()], values) if is_each_kept else None

    def read(self, x: dict[Any, Any]) -> bool:
        """False if it has other names or values."""
        try:
            numbers = self.get(x)
            are_numbers = len(x) == len(numbers) and NUMBERS.issuperset(map(type, numbers))
            if are_numbers and math.hypot(*numbers) < EXACT_WHOLES:
                self.write(self.values, 0, *numbers)
                return True
        except (KeyError, OverflowError):
            pass
        return False


def text_of(x: dict[Any, Any], reading: Reading, last: bytes | None) -> bytes | None:
    """As `objects` would write it; or None if that takes more than JSON's own types. `last` has passed before."""
    try:
        text = ENCODER.encode({"x": x} if reading.label is None else x)
        if text.find(b"null") >= 0 or text != last and not SCALARS.issuperset(map(type, x.values())):
            msgspec.convert([[x]], JsonAlready)  # infinity is written as null, and bytes as a string
    except (ValueError, TypeError, OverflowError, RecursionError, msgspec.MsgspecError):
        return None
    return text


class LoneReader(CompiledReader):
    def __init__(self) -> None:
        super().__init__()
        self.keys, self.values, self.blank = self.arrays["keys"], self.arrays["values"], self.place.copy()

    def read(self, text: bytes, reading: Reading, keys: Keys, values: Floats) -> int:
        """Returns how many features it has; or 0 if they do not fit, or there is anything to say of them."""
        if reading is not self.reading:
            self.start(reading)
            self.record["last"], self.record["recall"], self.blank = True, 256, self.place.copy()
        self.place[:], self.body[0, END] = self.blank, len(text)
        failed = read_json(np.frombuffer(text, np.uint8), self.records, self.body)
        count = self.page.item(1)
        if failed or self.speller.guesses or self.speller.error or count > keys.size:
            self.reading, self.speller.error = Reading(""), None
            return 0
        keys[:count], values[:count] = self.keys[:count], self.values[:count]
        return count


_idle: list[LoneReader] = []


def read(text: bytes, reading: Reading, keys: Keys, values: Floats) -> int:
    try:
        reader = _idle.pop()
    except IndexError:
        reader = LoneReader()
    count = reader.read(text, reading, keys, values)
    _idle.append(reader)
    return count
