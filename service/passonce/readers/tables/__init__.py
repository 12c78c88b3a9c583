"""Tables: CSV, TSV, Parquet, Excel and data frames."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO

from passonce.data.batch import Batch
from passonce.readers.guesses import Guesses
from passonce.readers.reading import REASONS, Parsed, Reading, nothing, too_large
from passonce.readers.tables import delimited
from passonce.readers.tables.block import Block


def blocks(file: IO[bytes], reading: Reading, head: bytes = b"", whole: bool = False) -> Iterator[Block]:
    """`whole` says that all of them will be held at once. Each format's library is imported when it is needed."""
    if reading.format == "parquet":
        from passonce.readers.tables import parquet

        return parquet.blocks(file, reading, whole)
    if reading.format == "xlsx":
        from passonce.readers.tables import workbooks

        return workbooks.blocks(file, reading, whole)
    return delimited.blocks(file, reading, head)


def read(data: bytes, reading: Reading) -> Parsed:
    return _joined(blocks(io.BytesIO(data), reading, whole=True), reading)


def read_frame(frame: object, reading: Reading) -> Parsed:
    from passonce.readers.tables import frames

    return _joined(frames.blocks(frame, reading), replace(reading, format="parquet", room=2**62))


def _joined(blocks: Iterable[Block], reading: Reading) -> Parsed:
    parts, guesses, size = [], Guesses(","), 0
    for block in blocks:
        parts.append(part := block.parsed(reading))
        guesses.add(part.guesses or Guesses(guesses.delimiter), 0)
        if (size := size + part.batch.nbytes + part.batch.x.names.text.size) > reading.room:
            raise too_large(reading.room)
    if not parts:
        return nothing([])
    batch, reasons = Batch.join([part.batch for part in parts]), [reason for part in parts for reason in part.reasons]
    return Parsed(batch, False, sum(part.skipped for part in parts), reasons[:REASONS], guesses, parts[0].schema)
