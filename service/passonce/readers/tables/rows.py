"""A table that comes a row at a time, as irregular CSV and a workbook do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from passonce.errors import BadInput
from passonce.readers.tables.block import BLOCK_CELLS, Block, Column, strings
from passonce.readers.tables.header import Start
from passonce_kernels.parsing.table import CELLS

FENCES = ("```", "~~~")
FENCE = "this is a Markdown fence, and no row of the table: remove it"


def opening_block(start: Start) -> Block:
    """It has no rows, but all that was found of the header."""
    columns = dict.fromkeys(range(len(start.schema.names)), strings(CELLS, []))
    return Block(start.schema, columns, np.zeros(0, np.int64), start.faults)


def blocks_of(
    records: Iterable[tuple[int, Sequence[Any]]], start: Start, column_of: Callable[[int, Sequence[Any]], Column]
) -> Iterator[Block]:
    """From each row's line and cells, of which an empty one is "". A header comes again where files were joined."""
    schema, width = start.schema, max((at + 1 for at, name in enumerate(start.schema.names) if name), default=0)
    unnamed = [at for at, name in enumerate(schema.names) if not name]
    rows: list[Sequence[Any]] = []
    lines: list[int] = []
    faults: list[BadInput] = []

    def block() -> Block:
        filled = [at for at in unnamed if any(_text(cells[at]) for cells in rows if at < len(cells))]
        columns = {at: column_of(at, cells) for at, cells in zip(range(width), zip(*rows) if rows else repeat(()))}
        return Block(schema, columns, np.array(lines, np.int64), faults, schema.unheaded(filled))

    for line, cells in records:
        first = _text(cells[0]) if cells else ""
        if cells and not (first or any(map(_text, cells))) or _is_header(first, cells, start.header):
            continue
        if fault := FENCE if first.startswith(FENCES) and not any(cells[1:]) else _misfit(cells, width, start):
            faults.append(BadInput(fault, line))
        else:
            rows.append(cells)
            lines.append(line)
        if (len(rows) + 1) * len(schema.names) + 8 * len(faults) > BLOCK_CELLS:
            yield block()
            rows, lines, faults = [], [], []
    if rows or faults:
        yield block()


def _text(cell: Any) -> str:
    return str(cell).strip()


def _is_header(first: str, cells: Sequence[Any], header: list[str]) -> bool:
    return bool(header) and first == header[0] and [*map(_text, cells)] == header


def _misfit(cells: Sequence[Any], least: int, start: Start) -> str | None:
    width = len(start.schema.names)
    if not cells:
        return "a quote is opened here and never closed"
    if len(cells) >= least and not any(map(_text, cells[width:])):
        return None
    advice = (
        f"put quotes around a cell with {start.schema.delimiter!r} in it" if len(cells) > width else "is it cut short?"
    )
    advice = "is it a row of totals?" if "total" in _text(cells[0]).lower() else advice
    return f"the table has {least} columns, and this row has {len(cells)}: {advice}"
