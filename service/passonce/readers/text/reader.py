"""Runs the compiled readers, and makes batches of the pages that they fill."""

import contextlib
import ctypes
import functools
import json
import mmap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Labels
from passonce.data.inputs.features import Features, Names
from passonce.data.label_sets import as_lists, has_lists, storable
from passonce.errors import BadInput, TooLarge, Unsupported
from passonce.readers.reading import REASONS, TABLES, Parsed, Reading, too_large
from passonce.readers.text import characters, messages, roles
from passonce.readers.text.spellings import Speller, normalised
from passonce_kernels.arrays import Ints
from passonce_kernels.parsing import state
from passonce_kernels.parsing.json import examples
from passonce_kernels.parsing.labels import FALSE_LABEL, LIST_LABEL, TRUE_LABEL, WHOLE_LABEL
from passonce_kernels.parsing.lines.libsvm import read_libsvm
from passonce_kernels.parsing.lines.vw import read_vw
from passonce_kernels.parsing.naming import ROOT, hash_name
from passonce_kernels.parsing.roles import PATH, STAMP

LAYOUT = state.layout(limits.ROW_FEATURES, limits.NESTING, limits.NAME_BYTES, limits.BODY_BYTES, limits.LABEL_CHARS)
REUSED_BELOW = 4 * 2**20  # a reader that was fed more at once may have touched much of its record, and is let go
LONGEST_NAME = 2**20  # bytes
LINE_KERNELS = {"libsvm": read_libsvm, "vw": read_vw}
BOOLEANS = {bytes([FALSE_LABEL]): False, bytes([TRUE_LABEL]): True}


class CompiledReader:
    """Is fed whole lines, bodies or columns, and gives up what it has read as a batch. For one thread at a time."""

    def __init__(self) -> None:
        memory = mmap.mmap(-1, LAYOUT.itemsize, access=mmap.ACCESS_COPY)  # NumPy would ask for huge pages
        self.records = np.frombuffer(memory, LAYOUT)
        self.record = record = self.records[0]
        self.arrays = {name: record[name] for name in LAYOUT.names or () if LAYOUT[name].shape}
        self.place = np.frombuffer(memory, np.int64, len(state.PLACE + state.PAGE))
        self.page = self.place[len(state.PLACE) :]
        self.speller = Speller(record)
        self.callback = ctypes.CFUNCTYPE(None)(self.speller.answer)
        record["callback"], record["reports"] = ctypes.cast(self.callback, ctypes.c_void_p).value, REASONS
        record["label_chars"], record["name_bytes"] = limits.LABEL_CHARS, limits.NAME_BYTES
        self.arrays["characters"][:128] = characters.table(128)
        self.reading, self.body = Reading(""), np.zeros((1, 3), np.int64)
        self.salt = self.largest = 0

    def start(self, reading: Reading) -> None:
        if reading is not self.reading and reading != self.reading:
            self.reading = Reading("")
            self._configure(reading)
        self.reading = self.speller.reading = reading
        self.skip, self.speller.delimiter = reading.skip, ","
        self.place.fill(0)
        self.next_batch()

    def next_batch(self) -> None:
        """Lines count from 1 again, and names and labels are listed anew."""
        self.salt = (self.salt + 0x9E3779B97F4A7C15) % 2**64
        record = self.record
        record["salt"], record["line"], record["skipped"], record["label_count"] = self.salt, 1, 0, 0
        if self.reading.columns:
            self.roles[:, STAMP] = 0
        self.batch: Batch | None = None
        self.reasons: list[BadInput] = []
        self.spans: list[Ints] = []  # if it only frames JSON: each example's start, end and place in its array
        self.speller.guesses = None

    def _configure(self, reading: Reading) -> None:
        record, format = self.record, reading.format
        if format not in ("json", "ndjson", *TABLES, *LINE_KERNELS):
            raise Unsupported(f"this model does not take the format {format}")
        if format in LINE_KERNELS and reading.columns:
            raise BadInput(f"{format} text has no columns to ignore or to read as a category, text or weight")
        table = roles.table(reading, field_hashes) if reading.columns or reading.label or reading.kept else roles.NONE
        if len(table.rows) > state.MOST_ROLES:
            raise TooLarge(f"at most {state.MOST_ROLES // 2:,} columns can be given a role")
        self.role_names, self.roles = table.names, self.arrays["role_table"][: len(table.rows)]
        self.roles[:], self.arrays["role_filter"][:], self.arrays["paths"][0] = table.rows, 0, ROOT
        self.arrays["role_filter"][table.rows[:, PATH] % state.ROLE_FILTER] = 1
        record["verbatim"] = reading.verbatim
        record["role_count"], record["root_role"], record["has_numbered_roles"] = (
            len(table.rows),
            table.of_x,
            table.numbered,
        )
        flat = examples.EITHER if reading.remembered else examples.FLAT
        shape = examples.FRAMED if reading.input != "features" else examples.WRAPPED if reading.label is None else flat
        record["shape"], record["flat"], record["strict"], record["by_line"] = shape, 0, 0, format != "json"
        record["labelled"], record["exact"], record["commas"] = (
            reading.labelled,
            reading.exact,
            reading.decimal == "comma",
        )

    def feed(self, data: bytes | memoryview, last: bool = True, bodies: Ints | None = None) -> int:
        """Returns how much was read: all of it, but for a JSON example cut off by an end that is not the `last`."""
        record, array, format = self.record, np.frombuffer(data, np.uint8), self.reading.format
        record["body"], record["last"] = 0, last
        if bodies is None:
            bodies = self.body
            bodies[0, examples.END] = array.size
        kernel = LINE_KERNELS.get(format)
        arguments = (array, self.records) if kernel else (array, self.records, bodies)
        self.run(kernel or examples.read_json, arguments, array.size, lambda: messages.in_text(record, data, format))
        return int(record["at"])

    def run(
        self, kernel: Callable[..., int], arguments: Sequence[Any], size: int, fault: Callable[[], BadInput]
    ) -> None:
        """Run a kernel to the end of its input, which has `size` bytes. `fault` words the one that it has just met."""
        record, self.largest = self.record, max(self.largest, size)
        record["at"], record["recall"] = 0, min(256 << (size // 2**13).bit_length(), state.NAMES_RECALLED)
        while status := kernel(*arguments):
            self.speller.raise_any()
            if status == state.FULL:
                self._turn_page()
                continue
            self.reasons.append(self.speller.fault() or fault())
            if record["fatal"] or not self.skip:
                raise self.reasons[-1]
        self.speller.raise_any()

    @property
    def lines_read(self) -> int:
        return int(self.record["line"]) - 1

    def take(self) -> Parsed:
        record, format, batch = self.record, self.reading.format, self._turn_page()
        if format in LINE_KERNELS:
            batch.x.sparse = np.ones(len(batch), bool)
            if self.reading.multilabel or self.reading.undecided and not self.skip and has_lists(batch.y):
                batch.y = as_lists(batch.y)
        if self.reading.columns:
            paths = self.roles[:, PATH].tolist()
            met = {path for path, stamp in zip(paths, self.roles[:, STAMP].tolist()) if stamp}
            batch.x.met = tuple({name: None for name, path in zip(self.role_names, paths) if name and path in met})
        single = format == "json" and record["values_read"] == 1
        return Parsed(batch, bool(single), int(record["skipped"]), self.reasons, self.speller.guesses)

    def _turn_page(self) -> Batch:
        """Move the page's rows to the batch."""
        arrays, (rows, size, named, labels) = self.arrays, self.page.tolist()
        ends = arrays["name_ends"][: named + 1].copy()
        keys, fields, about = arrays["name_keys"][:named], arrays["name_fields"][:named], arrays["name_about"][:named]
        names = Names(keys.copy(), fields.copy(), about.copy(), ends, arrays["name_text"][: ends[-1]].copy())
        indptr = arrays["indptr"][: rows + 1].copy()
        x = Features(indptr, arrays["keys"][:size].copy(), arrays["values"][:size].copy(), names)
        y = Labels(
            arrays["numbers"][:rows].copy(), arrays["codes"][:rows].copy(), [*map(_label, self._texts("label", labels))]
        )
        page = Batch(x, y, arrays["weights"][:rows].copy(), arrays["lines"][:rows].copy())
        if arrays["id_ends"][rows]:
            page.ids = [text.decode() or None for text in self._texts("id", rows)]
            page.bare = arrays["bare"][:rows].astype(bool) if arrays["bare"][:rows].any() else None
        if self.reading.input != "features":
            self.spans.append(arrays["spans"][:rows].copy())
        self.page.fill(0)
        self.batch = page if self.batch is None else _extend(self.batch, page, self.reading.room)
        return self.batch

    def _texts(self, kind: str, count: int) -> list[bytes]:
        if not count:
            return []
        ends = self.arrays[kind + "_ends"][: count + 1].tolist()
        text = self.arrays[kind + "_text"][: ends[-1]].tobytes()
        return [text[start:end] for start, end in zip(ends, ends[1:])]


def _label(text: bytes) -> Any:
    if text[-1] == LIST_LABEL:
        return _listed(text[:-1].decode(errors="surrogateescape"))
    return BOOLEANS[text] if text in BOOLEANS else int(text[:-1]) if text[-1] == WHOLE_LABEL else text.decode()


def _listed(text: str) -> list[Any]:
    try:
        return [*map(storable, json.loads(text, parse_int=_whole) if text[0] == "[" else map(_whole, text.split(",")))]
    except ValueError:
        return [storable(None)]


def _whole(digits: str) -> int | None:
    return int(digits) if len(digits) < 50 else None


def _extend(batch: Batch, page: Batch, room: int) -> Batch:
    """Grow a batch in place, since joining the pages at the end would take twice the memory."""
    x, more, rows = batch.x, page.x, len(batch)
    if batch.ids or page.ids:
        batch.ids = batch.ids or [None] * rows
        batch.ids += page.ids or [None] * len(page)
    pairs = [
        (x.indptr, more.indptr[1:] + x.indptr[-1]),
        (x.keys, more.keys),
        (x.values, more.values),
        (x.names.ends, more.names.ends[1:] + x.names.ends[-1]),
        *((getattr(x.names, name), getattr(more.names, name)) for name in ("keys", "fields", "about", "text")),
        (batch.y.numbers, page.y.numbers),
        (batch.y.codes, page.y.codes),
        (batch.weights, page.weights),
        (batch.lines, page.lines),
    ]
    if batch.bare is not None or page.bare is not None:
        batch.bare = np.zeros(rows, bool) if batch.bare is None else batch.bare
        pairs.append((batch.bare, np.zeros(len(page), bool) if page.bare is None else page.bare))
    if sum(whole.nbytes + part.nbytes for whole, part in pairs) > room:
        raise too_large(room)
    for whole, part in pairs:
        whole.resize((len(whole) + len(part), *part.shape[1:]), refcheck=False)
        whole[len(whole) - len(part) :] = part
    batch.y.table += page.y.table
    return batch


_idle: list[CompiledReader] = []


@contextlib.contextmanager
def borrowed(reading: Reading) -> Iterator[CompiledReader]:
    """A reader whose record is likely to be in memory, and in the processor's cache, already."""
    try:
        reader = _idle.pop()
    except IndexError:
        reader = CompiledReader()
    try:
        reader.start(reading)
        yield reader
    finally:
        reader.batch = None
        if reader.largest < REUSED_BELOW:
            _idle.append(reader)


@functools.lru_cache(8)
def field_hashes(paths: tuple[tuple[str, ...], ...], exact: bool) -> list[tuple[int, int]]:
    """The hash and the case of each field, given as the names that lead to it from x."""
    hashes = []
    with borrowed(Reading(exact=exact)) as reader:
        record, text = reader.record, reader.arrays["text"].data
        for names in paths:
            record["path"], record["case"] = ROOT, 0
            for name in names:
                spelled = (name if exact else normalised(name)).encode(errors="surrogatepass")
                if len(spelled) > LONGEST_NAME:
                    raise TooLarge(f"a column's name may take at most {LONGEST_NAME >> 20} MB")
                text[: len(spelled)] = spelled
                hash_name(reader.records, len(spelled))
            hashes.append((int(record["path"]), int(record["case"])))
    return hashes
