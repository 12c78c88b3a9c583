"""JSON, JSON Lines, LIBSVM and Vowpal Wabbit text, through the compiled readers."""

import codecs
import contextlib
import mmap
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Features, Labels, Names
from passonce.errors import BadInput, TooLarge, Unsupported
from passonce.readers.reading import Parsed, Reading
from passonce.readers.text import characters, messages
from passonce_kernels.arrays import Ints
from passonce_kernels.parsing import state
from passonce_kernels.parsing.json import examples as json_examples
from passonce_kernels.parsing.json import values as json_values
from passonce_kernels.parsing.labels import FALSE_LABEL, TRUE_LABEL
from passonce_kernels.parsing.lines.libsvm import read_libsvm
from passonce_kernels.parsing.lines.vw import read_vw
from passonce_kernels.parsing.naming import ROOT, path_of

REASONS = 10  # skipped rows whose reason is kept
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
LAYOUT = state.layout(limits.ROW_FEATURES, limits.NESTING, limits.NAME_BYTES, limits.BODY_BYTES, limits.LABEL_CHARS)
REUSED_BELOW = 4 * 2**20  # a reader that was fed more at once may have touched much of its record, and is let go
LINE_KERNELS = {"libsvm": read_libsvm, "vw": read_vw}
ROLES = {
    "ignore": json_values.IGNORED,
    "category": json_values.AS_CATEGORY,
    "text": json_values.AS_TEXT,
    "weight": json_values.AS_WEIGHT,
}
BOOLEANS = {bytes([FALSE_LABEL]): False, bytes([TRUE_LABEL]): True}


def read(data: bytes, reading: Reading) -> Parsed:
    if data[:2] in UTF16_MARKS:
        data = b"".join(from_utf16([data]))
    with borrowed(reading) as reader:
        reader.feed(data)
        return reader.take()


def read_many(bodies: Sequence[bytes], reading: Reading) -> tuple[Batch, list[int], list[bool]]:
    table = np.zeros((len(bodies), 3), np.int64)
    table[:, json_examples.END] = list(accumulate(map(len, bodies)))
    with borrowed(reading) as reader:
        reader.skip = False
        reader.feed(b"".join(bodies), bodies=table)
        single = table[:, json_examples.SINGLE] == 1 if reading.format == "json" else np.zeros(len(bodies), bool)
        return reader.take().batch, table[:, json_examples.ROWS].tolist(), single.tolist()


def from_utf16(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """What PowerShell's `>` writes, as UTF-8."""
    try:
        yield from map(str.encode, codecs.iterdecode(blocks, "utf-16"))
    except UnicodeError:
        raise BadInput("this starts as UTF-16 text but is damaged; save it as UTF-8") from None


class Reader:
    """Is fed whole lines or bodies, and gives up what it has read as a batch. For one thread at a time."""

    def __init__(self) -> None:
        memory = mmap.mmap(-1, LAYOUT.itemsize, access=mmap.ACCESS_COPY)  # NumPy would ask for huge pages
        self.records = np.frombuffer(memory, LAYOUT)
        self.record = self.records[0]
        self.arrays = {name: self.record[name] for name in LAYOUT.names or () if LAYOUT[name].shape}
        self.place = np.frombuffer(memory, np.int64, len(state.PLACE + state.PAGE))
        self.page = self.place[len(state.PLACE) :]
        self.record["label_chars"], self.record["name_bytes"] = limits.LABEL_CHARS, limits.NAME_BYTES
        self.record["reports"], self.arrays["paths"][0] = REASONS, ROOT
        self.reading: Reading | None = None
        self.body = np.zeros((1, 3), np.int64)
        self.salt = self.largest = 0

    def start(self, reading: Reading) -> None:
        if reading is not self.reading and reading != self.reading:
            self.reading = None
            self._configure(reading)
        self.reading, self.format, self.skip = reading, reading.format, reading.skip
        self.place.fill(0)
        self.next_batch()

    def next_batch(self) -> None:
        """Lines count from 1 again, and names and labels are listed anew."""
        self.salt = (self.salt + 0x9E3779B97F4A7C15) % 2**64
        record = self.record
        record["salt"], record["line"], record["skipped"], record["label_count"] = self.salt, 1, 0, 0
        self.batch: Batch | None = None
        self.reasons: list[BadInput] = []

    def _configure(self, reading: Reading) -> None:
        record, json = self.record, reading.format in ("json", "ndjson")
        if not json and reading.format not in LINE_KERNELS:
            raise Unsupported(f"this model does not take the format {reading.format}")
        if not json and reading.columns:
            raise BadInput(f"{reading.format} text has no columns to ignore or to read as a category, text or weight")
        if len(reading.columns) > state.MOST_COLUMNS:
            raise TooLarge(f"at most {state.MOST_COLUMNS:,} columns can be given a role")
        if json and not self.arrays["characters"][ord("a")]:
            self.arrays["characters"][:] = characters.table()
        flat = json_examples.EITHER if reading.remembered else json_examples.FLAT
        record["shape"] = json_examples.WRAPPED if reading.label is None else flat
        record["labelled"], record["by_line"] = reading.labelled, reading.format == "ndjson"
        record["label_path"], record["columns"] = path_of(reading.label or ""), len(reading.columns)
        roles = ROLES if reading.labelled else ROLES | {"weight": json_values.IGNORED}
        for at, column in enumerate(sorted((path_of(name), roles[role]) for name, role in reading.columns)):
            self.arrays["column_paths"][at], self.arrays["column_roles"][at] = column

    def feed(self, data: bytes | memoryview, last: bool = True, bodies: Ints | None = None) -> int:
        """Returns how much was read: all of it, but for a JSON example cut off by an end that is not the `last`."""
        record, array = self.record, np.frombuffer(data, np.uint8)
        record["at"], record["body"], record["last"] = 0, 0, last
        record["recall"] = min(256 << (array.size // 2**13).bit_length(), state.NAMES_RECALLED)
        self.largest = max(self.largest, array.size)
        if bodies is None:
            bodies = self.body
            bodies[0, json_examples.END] = array.size
        kernel = LINE_KERNELS.get(self.format)
        while status := kernel(array, self.records) if kernel else json_examples.read_json(array, self.records, bodies):
            if status == state.FULL:
                self._turn_page()
                continue
            self.reasons.append(messages.error(record, data, self.format))
            if record["fatal"] or not self.skip:
                raise self.reasons[-1]
        return int(record["at"])

    @property
    def lines_read(self) -> int:
        return int(self.record["line"]) - 1

    @property
    def is_in_array(self) -> bool:
        return bool(json_examples.FIRST_ITEM <= self.record["expected"] <= json_examples.SEPARATOR)

    @property
    def position(self) -> int:
        """How many examples of that array have been read."""
        return int(self.record["position"])

    @property
    def is_passing_over(self) -> bool:
        """Whether it is looking for the end of a broken JSON example."""
        return bool(self.record["expected"] == json_examples.NEXT_LINE)

    def take(self) -> Parsed:
        record = self.record
        single = self.format == "json" and record["values_read"] == 1
        return Parsed(self._turn_page(), bool(single), int(record["skipped"]), self.reasons)

    def _turn_page(self) -> Batch:
        """Move the page's rows to the batch."""
        arrays, (rows, size, named, labels) = self.arrays, self.page.tolist()
        name_ends = arrays["name_ends"][: named + 1].copy()
        names = Names(arrays["name_keys"][:named].copy(), name_ends, arrays["name_text"][: name_ends[-1]].copy())
        x = Features(
            arrays["indptr"][: rows + 1].copy(), arrays["keys"][:size].copy(), arrays["values"][:size].copy(), names
        )
        table = [BOOLEANS[text] if text in BOOLEANS else text.decode() for text in self._texts("label", labels)]
        y = Labels(arrays["numbers"][:rows].copy(), arrays["codes"][:rows].copy(), table)
        page = Batch(x, y, arrays["weights"][:rows].copy(), arrays["lines"][:rows].copy())
        if arrays["id_ends"][rows]:
            page.ids = [text.decode() or None for text in self._texts("id", rows)]
            page.bare = arrays["bare"][:rows].astype(bool) if arrays["bare"][:rows].any() else None
        self.page.fill(0)
        self.batch = page if self.batch is None else _extend(self.batch, page)
        return self.batch

    def _texts(self, kind: str, count: int) -> list[bytes]:
        if not count:
            return []
        ends = self.arrays[kind + "_ends"][: count + 1].tolist()
        text = self.arrays[kind + "_text"][: ends[-1]].tobytes()
        return [text[start:end] for start, end in zip(ends, ends[1:])]


def _extend(batch: Batch, page: Batch) -> Batch:
    """Grow a batch in place, since joining the pages at the end would take twice the memory."""
    x, more, rows = batch.x, page.x, len(batch)
    if batch.ids or page.ids:
        batch.ids = batch.ids or [None] * rows
        batch.ids += page.ids or [None] * len(page)
    pairs = [
        (x.indptr, more.indptr[1:] + x.indptr[-1]),
        (x.keys, more.keys),
        (x.values, more.values),
        (x.names.keys, more.names.keys),
        (x.names.ends, more.names.ends[1:] + x.names.ends[-1]),
        (x.names.text, more.names.text),
        (batch.y.numbers, page.y.numbers),
        (batch.y.codes, page.y.codes),
        (batch.weights, page.weights),
        (batch.lines, page.lines),
    ]
    if batch.bare is not None or page.bare is not None:
        batch.bare = np.zeros(rows, bool) if batch.bare is None else batch.bare
        pairs.append((batch.bare, np.zeros(len(page), bool) if page.bare is None else page.bare))
    if sum(whole.nbytes + part.nbytes for whole, part in pairs) > limits.BATCH_BYTES:
        raise TooLarge(f"these examples would take over {limits.BATCH_BYTES >> 20} MB once read; send fewer at a time")
    for whole, part in pairs:
        whole.resize(whole.size + part.size, refcheck=False)
        whole[whole.size - part.size :] = part
    batch.y.table += page.y.table
    return batch


_idle: list[Reader] = []


@contextlib.contextmanager
def borrowed(reading: Reading) -> Iterator[Reader]:
    """A reader whose record is likely to be in memory, and in the processor's cache, already."""
    try:
        reader = _idle.pop()
    except IndexError:
        reader = Reader()
    try:
        reader.start(reading)
        yield reader
    finally:
        reader.batch = None
        if reader.largest < REUSED_BELOW:
            _idle.append(reader)
