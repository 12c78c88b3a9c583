"""One plain dict, read straight into its caller's arrays, with no batch made."""

from typing import Any

import msgspec
import numpy as np

from passonce.readers.objects import ENCODER, JsonAlready
from passonce.readers.reading import Reading
from passonce.readers.text.reader import CompiledReader
from passonce_kernels.arrays import Floats, Keys
from passonce_kernels.parsing.json.examples import END, read_json

SCALARS = {str, bool, int, float, np.float64, np.float32, np.int64, np.bool_}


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
