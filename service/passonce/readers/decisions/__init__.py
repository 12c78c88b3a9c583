"""Contexts with their candidates, and logs of what was chosen: from JSON, Vowpal Wabbit's text and Python."""

import io
from collections.abc import Iterable, Iterator
from typing import IO

from passonce.data.batch import Batch
from passonce.errors import Unsupported
from passonce.readers import splitting
from passonce.readers.decisions import examples, vw
from passonce.readers.decisions.collector import Collector
from passonce.readers.decisions.examples import from_python, offer_from_python
from passonce.readers.decisions.vw import whole_decisions
from passonce.readers.reading import REASONS, Parsed, Reading, too_large
from passonce.readers.records import first_tokens

__all__ = ["fitted", "fitted_to_file", "from_python", "offer_from_python", "read", "stream", "whole_decisions"]

BLOCK = 2**18
READERS = {"json": examples.read, "ndjson": examples.read, "vw": vw.read}


def fitted(reading: Reading, data: bytes) -> Reading:
    """For a model that is `undecided`, a reading of decisions if that is what the data begins with."""
    are_decisions = reading.undecided and reading.label is None and _are_in(data, reading.format)
    return reading.but(input="decisions", undecided=False) if are_decisions else reading


def fitted_to_file(reading: Reading, file: IO[bytes]) -> Reading:
    return fitted(reading, splitting.glance(file)) if reading.undecided and reading.format in READERS else reading


def _are_in(head: bytes, format: str) -> bool:
    head = splitting.head_in_utf8(head)
    if format == "vw":
        return vw.are_in(head)
    return format in READERS and b'"candidates"' in head and (1, b'"candidates"', True) in first_tokens(head)


def read(data: bytes, reading: Reading) -> Parsed:
    parts, size = [], 0
    for part in _parts(splitting.blocks(io.BytesIO(data), BLOCK), reading):
        parts.append(part)
        if (size := size + part.batch.nbytes) > reading.room:
            raise too_large(reading.room)
    batch = Batch.join([part.batch for part in parts if len(part.batch)] or [parts[0].batch])
    reasons = [reason for part in parts for reason in part.reasons][:REASONS]
    batch.notices = parts[-1].batch.notices
    return Parsed(batch, parts[-1].single, sum(part.skipped for part in parts), reasons)


def stream(file: IO[bytes], reading: Reading) -> Iterator[Parsed]:
    parts = _parts(splitting.blocks(file, BLOCK), reading)
    return (part for part in parts if len(part.batch) or part.skipped or part.batch.notices)


def _parts(blocks: Iterable[bytes], reading: Reading) -> Iterator[Parsed]:
    """What each block completes, and at last what only the whole can tell."""
    if reading.format not in READERS:
        raise Unsupported(f"this model takes decisions, which {reading.format} cannot hold: send JSON or vw text")
    found, last = Collector(reading), None
    for last in READERS[reading.format](blocks, found):
        yield last
    yield found.concluded(found.take(bool(last and last.single)))
