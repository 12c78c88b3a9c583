"""JSON, JSON Lines, LIBSVM and Vowpal Wabbit text, through the compiled readers."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from passonce.data.batch import Batch
from passonce.errors import BadInput
from passonce.readers import splitting
from passonce.readers.reading import Parsed, Reading, remarks
from passonce.readers.text.reader import LAYOUT, borrowed
from passonce_kernels.parsing.json.examples import END, ROWS, SINGLE

__all__ = ["LAYOUT", "read", "read_many"]


def read(data: bytes, reading: Reading) -> Parsed:
    if data[:2] in splitting.UTF16_MARKS:
        data = b"".join(splitting.from_utf16([data]))
    with borrowed(reading) as reader:
        reader.feed(data)
        return reader.take()


def read_many(bodies: Sequence[bytes], reading: Reading) -> tuple[Batch, list[int], list[bool]]:
    table = np.zeros((len(bodies), 3), np.int64)
    table[:, END] = list(accumulate(map(len, bodies)))
    with borrowed(reading) as reader:
        reader.skip = False
        reader.feed(b"".join(bodies), bodies=table)
        parsed = reader.take()
    if parsed.guesses or reading.named:
        parsed.batch.notices += remarks(parsed.guesses, parsed.batch.x.met, reading)
    if parsed.batch.notices and len(bodies) > 1:
        raise BadInput("one of these bodies is in doubt")
    singles = [*map(bool, table[:, SINGLE].tolist())] if reading.format == "json" else [False] * len(bodies)
    return parsed.batch, table[:, ROWS].tolist(), singles
