"""A table with a column of images: their paths, from the table's folder or the current one; or data URLs."""

import heapq
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from passonce.data.batch import Notice
from passonce.errors import BadInput, listed, shown
from passonce.readers import tables
from passonce.readers.images.collector import Found
from passonce.readers.images.files.folders import from_file, is_image, label_of
from passonce.readers.reading import Parsed, Reading, nothing
from passonce.readers.records import Record, checked_id, checked_weight
from passonce.readers.tables.block import Block
from passonce.readers.text.spellings import MISSING

SEARCHED = 20  # rows, for the column of images


def survey(file: IO[bytes], reading: Reading) -> tuple[list[str], int]:
    """The columns that look like images and have been given no role, and how many features there are in all."""
    if (block := next((block for block in tables.blocks(file, reading) if block.lines.any()), None)) is None:
        return [], 0
    schema, features = block.schema, block.schema.features()
    return [schema.names[at] for at in features if not schema.roles[at] and _holds_images(block, at)], len(features)


def found_in(file: IO[bytes], reading: Reading, folder: Path) -> Iterator[Found | Parsed]:
    column = None
    for block in tables.blocks(file, reading):
        said = replace(nothing(block.schema.notices + block.notices), schema=block.schema)
        if column is None and block.lines.any():
            column = _column(block)
            others = [block.schema.names[at] for at in block.schema.features() if at != column]
            detail = f"a model of images learns nothing else, so these columns are left out: {listed(others)}"
            said.batch.notices += [Notice("columns", detail)] if others and reading.labelled else []
        yield said
        faults = sorted((Found(fault, fault.line) for fault in block.faults), key=_line)
        rows = (_found(block, row, column or 0, reading, folder) for row in block.lines.nonzero()[0].tolist())
        yield from heapq.merge(faults, rows, key=_line)


def _line(found: Found) -> int:
    return found.line or 0


def _column(block: Block) -> int:
    names, features = block.schema.names, block.schema.features()
    if headings := [names[at] for at in features if is_image(names[at])]:
        raise BadInput(f"the first row, with {shown(headings[0])}, would be taken for a header: put one above it")
    found = [at for at in features if _holds_images(block, at)]
    if len(found := found or [*features]) != 1:
        choice = listed([names[at] for at in found]) or "none"
        raise BadInput(f"one column must hold the images' paths, and that could be {choice}: see label= and ignore=")
    return found[0]


def _found(block: Block, row: int, column: int, reading: Reading, folder: Path) -> Found:
    roles, line, cell = block.schema.roles, int(block.lines[row]), _cell(block, column, row)
    texts = {roles[at]: _cell(block, at, row) for at, _, _ in block.schema.used(reading) if at != column}
    label, place = texts.get("label", ""), "" if _is_url(cell) or not cell else f"{shown(cell, 200)}: "
    y = None if label in ({""} if block.schema.classes else MISSING) else label_of(label)
    try:
        id_ = checked_id(texts.get("id") or None) or (cell if place and not reading.labelled else None)
        record = Record(cell, y, _weight(texts.get("weight", "")), id_)
    except BadInput as error:
        return Found(error, line)
    if not cell:
        return Found(BadInput("there is no image in this row"), line)
    return Found(from_file(_path(cell, folder), record) if place else record, line, place)


def _weight(text: str) -> float:
    try:
        weight: float | str | None = None if text in MISSING else float(text.replace(",", "."))
    except ValueError:
        weight = text
    return checked_weight(weight)


def _cell(block: Block, at: int, row: int) -> str:
    text = block.text(at, row, None)
    return "" if text == "nan" else text


def _holds_images(block: Block, at: int) -> bool:
    cells = [_cell(block, at, row) for row in block.lines.nonzero()[0][:SEARCHED].tolist()]
    return 2 * sum(_is_url(cell) or is_image(cell) and "://" not in cell for cell in cells) >= len(cells)


def _is_url(cell: str) -> bool:
    return cell.startswith("data:image/")


def _path(cell: str, folder: Path) -> Path:
    name = cell.replace("\\", "/")  # as Windows writes it
    return Path(name) if os.path.exists(name) and not os.path.exists(folder / name) else folder / name
