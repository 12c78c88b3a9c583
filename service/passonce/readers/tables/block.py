"""Some rows of a table, as columns, and the batch that they become."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from passonce.data.batch import Batch, Notice
from passonce.data.label_sets import as_lists, split
from passonce.errors import BadInput, shown
from passonce.readers.reading import REASONS, Parsed, Reading
from passonce.readers.tables.schema import Schema
from passonce.readers.text import messages
from passonce.readers.text.reader import CompiledReader, borrowed, field_hashes
from passonce.readers.text.spellings import normalised
from passonce_kernels.arrays import AS_LABEL, Bytes, Ints
from passonce_kernels.parsing.table import FLOATS, NESTED, read_table

BLOCK_CELLS = 250_000  # they fit one page of the reader
TOTAL = re.compile(r'"?\s*((grand|sub)[ -]?)?(totals?|sum):?\s*"?', re.IGNORECASE)
DATE_HEADING = re.compile(
    r"(?i:(^|[^a-z])(date|day|datum|fecha|datetime|timestamp|dob)($|[^a-z])|[ _](at|on)$)|[a-z]Date"
)
SERIAL = re.compile(r"[1-5][0-9]{4}([.,][0-9]+)?")  # days since 1899, from 1927 to 2064
SEARCHED = 100  # rows of a block that have no label, among which totals are looked for


class Column(NamedTuple):
    form: int  # as the kernel names them
    values: Any  # a NumPy array for FLOATS; else an Arrow array of binary, in which a gap is empty


def strings(form: int, cells: Sequence[bytes]) -> Column:
    """Made by hand, since `pyarrow.array` would import pandas."""
    ends = np.fromiter(accumulate(map(len, cells), initial=0), np.int32, len(cells) + 1)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(cells))]
    return Column(form, pa.Array.from_buffers(pa.binary(), len(cells), buffers))


@dataclass(slots=True)
class Block:
    schema: Schema
    columns: dict[int, Column]  # by place: at least those that are used
    lines: Ints  # 0 for a row that is left out
    faults: list[BadInput] = field(default_factory=list)  # of the rows that are left out, or are not here
    notices: list[Notice] = field(default_factory=list)

    def parsed(self, reading: Reading) -> Parsed:
        """Refuses the earliest bad row, whoever finds it bad."""
        try:
            with borrowed(reading) as reader:
                parsed = self._read(reader, reading)
        except BadInput as error:
            raise error if reading.skip else min([error, *self.faults], key=lambda each: each.line or 0) from None
        batch, faults = parsed.batch, self.faults
        batch.notices = self.schema.notices + self.notices + self._serials()
        batch.x.met = (*self.schema.met, *batch.x.met)
        if totals := self._totals(batch, reading):
            parsed.batch, faults = batch.without(list(totals)), [*faults, *totals.values()]
        if reading.multilabel and "label" in self.schema.roles:
            parsed.batch.y = as_lists(parsed.batch.y)
        parsed.reasons = sorted(faults + parsed.reasons, key=lambda error: error.line or 0)[:REASONS]
        if faults and not reading.skip:
            raise parsed.reasons[0]
        parsed.skipped, parsed.schema = parsed.skipped + len(faults), self.schema
        return parsed

    def text(self, at: int, row: int, most: int | None = 1000) -> str:
        form, values = self.columns[at]
        return f"{values[row]:.15g}" if form == FLOATS else values[row].as_py()[:most].decode(errors="replace").strip()

    def _read(self, reader: CompiledReader, reading: Reading) -> Parsed:
        used, rows = self.schema.used(reading), self.lines.size
        names = [name for _, name, _ in used]
        hashes = field_hashes(tuple((name,) if name else () for name in names), reading.exact)
        spelled = [f".{name if reading.exact else normalised(name)}".encode() if name else b"" for name in names]
        name_ends = list(accumulate(map(len, spelled), initial=0))
        floats, texts, table = [np.zeros(0)], [strings(NESTED, []).values], []
        for n, (at, _, role) in enumerate(used):
            form, values = _as_json(self.columns[at]) if reading.multilabel and role >= AS_LABEL else self.columns[at]
            alike = floats if form == FLOATS else texts
            table.append((form, (len(alike) - 1) * rows, role, *hashes[n], *name_ends[n : n + 2]))
            alike.append(values)
        _, ends, data = pa.concat_arrays(texts).buffers()
        arguments = (
            reader.records,
            np.array(table, np.uint64).reshape(-1, 7).view(np.int64),
            _fixed(b"".join(spelled) + bytes(8)),
            np.concatenate(floats),
            np.frombuffer(ends, np.int32).copy(),
            _fixed(data or b""),
            self.lines,
        )

        def fault() -> BadInput:
            at = used[min(int(reader.record["fault_at"]), len(used) - 1)][0]
            return messages.in_table(reader.record, self.schema.names[at], self.text(at, int(reader.record["at"]) - 1))

        reader.speller.delimiter = self.schema.delimiter
        reader.run(read_table, arguments, arguments[5].size + arguments[3].size, fault)
        return reader.take()

    def _serials(self) -> list[Notice]:
        notices = []
        for at, name in self.schema.features().items():
            if DATE_HEADING.search(name) and not self.schema.roles[at]:
                texts = {self.text(at, row) for row in range(min(self.lines.size, SEARCHED))} - {"", "nan"}
                if texts and all(map(SERIAL.fullmatch, texts)):
                    found = f"the column {shown(name)} looks like Excel's date serials, which are read as plain numbers"
                    notices.append(Notice("dates", f"{found}: to learn months and weekdays, format it as dates"))
        return notices

    def _totals(self, batch: Batch, reading: Reading) -> dict[int, BadInput]:
        """The rows that start with a word for a sum, and have no label or one above all others. Any other that ends
        the block, and is alone of its name, gets a warning."""
        if not (len(batch) and self.schema.dialect and reading.labelled):
            return {}
        unlabelled = batch.y.absent() & ("label" in self.schema.roles)
        found, last = {}, len(batch) - 1
        for row in dict.fromkeys([*np.flatnonzero(unlabelled)[:SEARCHED].tolist(), last]):
            place = int(np.flatnonzero(self.lines == batch.lines[row])[0])
            at, first = next(
                ((at, text) for at in self.columns if (text := self.text(at, place)) not in ("", "nan")), (0, "")
            )
            if not TOTAL.fullmatch(first):
                continue
            is_alone = (
                row > 1 and self.columns[at].values.to_pylist().count(self.columns[at].values[place].as_py()) == 1
            )
            if unlabelled[row] or is_alone and batch.y.numbers[row] > max(batch.y.numbers[:row].max(), 1):
                found[row] = batch.fault(row, f"this is a row of totals, which starts with {shown(first)}: remove it")
            elif is_alone:
                detail = f"a row starts with {shown(first)}, and was read as an example: is it a row of totals?"
                batch.notices = [*batch.notices, Notice("rows", detail)]
        return found


def _as_json(column: Column) -> Column:
    """Cells of several labels as JSON, so that 1,234 is not taken for one number."""
    if column.form in (FLOATS, NESTED):
        return column
    cells = column.values.to_pylist()
    lists = {cell: split(cell.decode(errors="surrogateescape")) for cell in set(cells)}
    texts = {cell: json.dumps(items).encode() if items else b"" for cell, items in lists.items()}
    return strings(NESTED, [texts[cell] for cell in cells])


def _fixed(buffer: Any) -> Bytes:
    """Read-only whatever its source, so that the kernel is compiled once."""
    return np.frombuffer(memoryview(buffer).toreadonly(), np.uint8)
