"""Tables: CSV, TSV, Parquet and data frames."""

import io
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import IO

from passonce.data.batch import Batch
from passonce.readers import text
from passonce.readers.reading import Parsed, Reading
from passonce.readers.tables import delimited, frames
from passonce.readers.tables.block import Block


def blocks(file: IO[bytes], reading: Reading, whole: bool = False) -> Iterator[Block]:
    """`whole` says that all of them will be held at once."""
    if reading.format == "parquet":
        return frames.parquet_blocks(file, reading, whole)
    return delimited.blocks(file, reading)


def stream(file: IO[bytes], reading: Reading) -> Iterator[Parsed]:
    """The next block is read while the caller learns from this one."""
    parts = (block.parsed(reading) for block in blocks(file, reading))
    with ThreadPoolExecutor(1, "passonce-read") as pool:
        coming = pool.submit(next, parts, None)
        while part := coming.result():
            coming = pool.submit(next, parts, None)
            yield part


def read(data: bytes, reading: Reading) -> Parsed:
    return _joined(blocks(io.BytesIO(data), reading, whole=True), reading)


def read_frame(frame: object, reading: Reading, labels_apart: bool) -> Parsed:
    if labels_apart and reading.label is not None:
        reading = replace(reading, label=None, columns=(*reading.columns, (reading.label, "ignore")))
    return _joined(frames.frame_blocks(frame, reading), reading)


def _joined(blocks: Iterable[Block], reading: Reading) -> Parsed:
    parts = [block.parsed(reading) for block in blocks] or [text.read(b"", Reading("ndjson"))]
    reasons = [reason for part in parts for reason in part.reasons][: text.REASONS]
    batch = Batch.join([part.batch for part in parts])
    return Parsed(batch, False, sum(part.skipped for part in parts), reasons, parts[0].spec_keys, parts[0].columns)
