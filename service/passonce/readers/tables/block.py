"""Rows of a table become a batch by way of JSON, so that every format gives the same bits."""

from collections.abc import Sequence
from itertools import repeat
from typing import NamedTuple

import msgspec
import numpy as np

from passonce.data.batch import Faults, Notice
from passonce.errors import BadInput
from passonce.readers import text
from passonce.readers.reading import Parsed, Reading
from passonce.readers.tables.schema import Schema

BLOCK_CELLS = 2**16


class Block(NamedTuple):
    schema: Schema
    cells: dict[int, Sequence[str]]  # the JSON of each column that is used
    lines: Sequence[int]
    faults: Faults
    notices: list[Notice]

    def parsed(self, reading: Reading) -> Parsed:
        """Refuses the earliest bad row, whether it is the table or the JSON reader that finds it bad."""
        examples, lines = self.examples(), np.array(self.lines, np.int64)
        refused = [BadInput(self.faults[row], self.lines[row]) for row in sorted(self.faults)[: text.REASONS]]
        if self.faults:
            kept = np.delete(np.arange(len(lines)), list(self.faults)) if reading.skip else np.arange(min(self.faults))
            examples, lines = [examples[row] for row in kept.tolist()], lines[kept]
        as_json = Reading("ndjson", reading.input, None, reading.labelled, reading.skip, self.schema.forced())
        try:
            parsed = text.read("".join(examples).encode(), as_json)
        except BadInput as error:
            raise _moved(error, lines) from None
        if refused and not reading.skip:
            raise refused[0]
        batch = parsed.batch
        batch.lines, batch.notices = lines[batch.lines - 1], batch.notices + self.notices
        refused += [_moved(error, lines) for error in parsed.reasons]
        reasons = sorted(refused, key=lambda error: error.line or 0)[: text.REASONS]
        columns = list(self.schema.features().values())
        return Parsed(batch, False, parsed.skipped + len(self.faults), reasons, self.schema.spec_keys(), columns)

    def examples(self) -> list[str]:
        """One line of JSON a row."""
        features, roles = self.schema.features(), self.schema.roles
        keys = (msgspec.json.encode(name).decode().replace("%", "%%") for name in features.values())
        rest = {at: "y" if roles[at] == "label" else "weight" for at in self.cells if at not in features}
        columns = [self.cells[at] for at in (*features, *rest)]
        x = "{" + ",".join(f"{key}:%s" for key in keys) + "}"
        if "" in features.values():  # x itself, which cannot be null
            x, columns[0] = "%s", ["{}" if cell == "null" else cell for cell in columns[0]]
        template = '{"x":' + x + "".join(f',"{key}":%s' for key in rest.values()) + "}\n"
        return list(map(template.__mod__, zip(*columns) if columns else repeat((), len(self.lines))))


def _moved(error: BadInput, lines: np.ndarray) -> BadInput:
    return type(error)(error.detail, error.line and int(lines[error.line - 1]))
