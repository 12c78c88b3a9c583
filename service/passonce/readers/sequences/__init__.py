"""Sentences of tokens, from JSON, CoNLL files and Python lists."""

import io
from collections.abc import Iterator
from typing import IO

from passonce import limits
from passonce.data.batch import Batch
from passonce.errors import Unsupported
from passonce.readers import splitting
from passonce.readers.reading import REASONS, Parsed, Reading, too_large
from passonce.readers.sequences import conll, examples
from passonce.readers.sequences.lists import from_python
from passonce.readers.sequences.sentences import Collector

__all__ = ["from_python", "read", "stream"]

BLOCK = 2**18
READERS = {"json": examples.read, "ndjson": examples.read, "conll": conll.read}


def read(data: bytes, reading: Reading) -> Parsed:
    parts, size = [], 0
    for part in _parts(io.BytesIO(data), reading):
        parts.append(part)
        if (size := size + part.batch.nbytes + part.batch.x.ends.nbytes + 100 * len(part.batch)) > min(
            reading.room, limits.BATCH_BYTES
        ):
            raise too_large(reading.room)
    batch = Batch.join([part.batch for part in parts if len(part.batch)] or [parts[0].batch])
    reasons = [reason for part in parts for reason in part.reasons][:REASONS]
    return Parsed(batch, parts[-1].single, sum(part.skipped for part in parts), reasons)


def stream(file: IO[bytes], reading: Reading) -> Iterator[Parsed]:
    return (part for part in _parts(file, reading) if len(part.batch) or part.skipped)


def _parts(file: IO[bytes], reading: Reading) -> Iterator[Parsed]:
    """What each block completes, and at last what the end does."""
    if reading.format not in READERS:
        raise Unsupported(f"this model learns from sentences, and not from {reading.format}: send JSON or CoNLL")
    return READERS[reading.format](splitting.blocks(file, BLOCK), Collector(reading))
