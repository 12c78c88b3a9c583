"""Excel workbooks: the first sheet that is shown and has cells. A row's line is its number there."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import numpy as np
import openpyxl

from passonce.data.batch import Notice
from passonce.errors import BadInput, shown
from passonce.readers import splitting
from passonce.readers.reading import Reading
from passonce.readers.tables.block import Block, Column, strings
from passonce.readers.tables.header import OPENING_ROWS, start_of_rows
from passonce.readers.tables.rows import blocks_of, opening_block
from passonce.readers.tables.schema import check_unpacked
from passonce_client.values import plain
from passonce_kernels.arrays import AS_CATEGORY, AS_ID, AS_TEXT
from passonce_kernels.parsing.table import CELLS, FLOATS

MOST_ROWS = 2**20  # that a sheet can have
XML_SHARE = 4  # of what a body may unpack to, its XML may take a quarter, since parsing that takes several times more

Row = tuple[int, list[Any]]

warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which are not read


def blocks(file: IO[bytes], reading: Reading, whole: bool) -> Iterator[Block]:
    with splitting.seekable(file) as file:
        try:
            if whole:  # `zipfile` unpacks no more than a member says that it holds
                check_unpacked(
                    XML_SHARE * sum(member.file_size for member in zipfile.ZipFile(file).infolist()), reading
                )
            yield from _blocks(
                openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False), reading, whole
            )
        except BadInput:
            raise
        except (
            zipfile.BadZipFile,
            zlib.error,
            SyntaxError,
            LookupError,
            ValueError,
            TypeError,
            EOFError,
            OSError,
        ) as error:
            detail = re.sub(r"\s+", " ", str(error))[:200]
            raise BadInput(f"this cannot be read as a workbook; save it as .xlsx, with no password: {detail}") from None


def _blocks(book: Any, reading: Reading, whole: bool) -> Iterator[Block]:
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for number, sheet in enumerate(sheets):
        rows = _rows(sheet, reading, whole)
        if not (opening := list(islice(rows, OPENING_ROWS))):
            continue
        width = max(len(cells) for _, cells in opening)
        texts = [(line, [str(plain(cell)) for cell in cells] + [""] * (width - len(cells))) for line, cells in opening]
        has_others = any(next(_rows(other, reading, whole), None) for other in sheets[number + 1 :])
        only = f"only the workbook's first sheet, {shown(sheet.title)}, was read: for another, move it to the front"
        try:
            start = start_of_rows(texts, reading)
        except BadInput as error:
            if has_others:
                raise BadInput(f"{error.detail}; {only}", error.line) from None
            raise
        start.schema.dialect = f"the sheet {shown(sheet.title)}, {start.schema.dialect}"
        start.schema.notices += [Notice("sheets", only)] * has_others
        width = len(start.schema.names)
        below = ((line, (cells + [""] * width)[:width]) for line, cells in chain(opening, rows) if line > start.end)
        yield opening_block(start)
        as_floats = {at for at, _, role in start.schema.used(reading) if role not in (AS_CATEGORY, AS_TEXT, AS_ID)}
        yield from blocks_of(below, start, partial(_column, as_floats))
        return


def _rows(sheet: Any, reading: Reading, whole: bool) -> Iterator[Row]:
    """Those that have cells, up to the last of them."""
    sheet.reset_dimensions()  # which other programs often state wrongly
    size = widest = 0
    for line, values in enumerate(islice(sheet.iter_rows(values_only=True), MOST_ROWS), 1):
        if whole and values:
            widest = max(widest, len(values))
            check_unpacked(size := size + 8 * widest + sum(len(v) for v in values if type(v) is str), reading)
        cells = ["" if value is None else value for value in values]
        while cells and cells[-1] == "":
            cells.pop()
        if cells:
            yield line, cells


def _column(as_floats: set[int], at: int, cells: Sequence[Any]) -> Column:
    """Text is read as it is in CSV, and so is the rest of a column that has any."""
    if at in as_floats and all(type(cell) in (int, float) and abs(cell) < 2**53 or cell == "" for cell in cells):
        return Column(FLOATS, np.array([np.nan if cell == "" else cell for cell in cells], np.float64))
    texts = [str(plain(cell)) for cell in cells]
    if at in as_floats:  # 1.234 could be read in two ways, and 1.2340 in one
        texts = [text + "0" * (type(cell) is float and text[-4:-3] == ".") for text, cell in zip(texts, cells)]
    return strings(CELLS, [text.encode(errors="surrogatepass") for text in texts])
