"""Contexts with their candidates, and logs of what was chosen: from JSON, Vowpal Wabbit's text and Python."""

import io
import re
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

__all__ = ["fitted", "fitted_to_file", "from_python", "offer_from_python", "read", "stream", "whole_decisions"]

BLOCK, HEAD = 2**18, 2**16
READERS = {"json": examples.read, "ndjson": examples.read, "vw": vw.read}
JSON_TOKEN = re.compile(rb'("(?:[^"\\]|\\.)*+"?)\s*(:)?|[{}]')


def fitted(reading: Reading, data: bytes) -> Reading:
    """For a model that is `undecided`, a reading of decisions if that is what the data begins with."""
    are_decisions = reading.undecided and reading.label is None and _are_in(bytes(data[:HEAD]), reading.format)
    return reading.but(input="decisions", undecided=False) if are_decisions else reading


def fitted_to_file(reading: Reading, file: IO[bytes]) -> Reading:
    """As `fitted`. Of a pipe it sees only what has come."""
    if not reading.undecided or reading.format not in READERS:
        return reading
    if not splitting.is_on_disk(file):
        return fitted(reading, file.peek(HEAD) if hasattr(file, "peek") else b"")
    start, head = file.tell(), file.read(HEAD)
    file.seek(start)
    return fitted(reading, head)


def _are_in(head: bytes, format: str) -> bool:
    head = head.decode("utf-16", "ignore").encode() if head[:2] in splitting.UTF16_MARKS else head
    if format == "vw":
        return vw.are_in(head)
    depth = 0
    for token in JSON_TOKEN.finditer(head) if format in READERS and b'"candidates"' in head else ():
        if depth == 1 and token.groups() == (b'"candidates"', b":"):
            return True
        if not (depth := depth + (token[0] == b"{") - (token[0] == b"}")):
            break
    return False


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
