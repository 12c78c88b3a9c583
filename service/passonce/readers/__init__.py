"""Bytes to batches. Stateless, and knows no model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from typing import IO, Any

from passonce.data.batch import Batch
from passonce.readers import objects, sequences, streaming, text
from passonce.readers.reading import OPTIONS, TABLES, Parsed, Reading

__all__ = ["OPTIONS", "Parsed", "Reading", "from_python", "read", "read_many", "stream"]


def read(data: bytes, reading: Reading) -> Parsed:
    """A whole body. A bad row raises `BadInput` with its line, or with `reading.skip` is left out."""
    if reading.input == "tokens":
        return sequences.read(data, reading)
    if reading.format in TABLES:
        return _tables().read(data, reading)
    return text.read(data, reading)


def read_many(bodies: Sequence[bytes], reading: Reading) -> tuple[Batch, list[int], list[bool]]:
    """Many bodies as one batch, with each body's number of rows and whether it was a single example.

    Lines count within each body. Any bad row raises `BadInput`, even with `reading.skip`: `read` tells whose it is.
    """
    if reading.input == "features" and reading.format in ("json", "ndjson"):
        return text.read_many(bodies, reading)
    parts = [read(body, replace(reading, skip=False)) for body in bodies]
    return Batch.join([p.batch for p in parts]), [len(p.batch) for p in parts], [p.single for p in parts]


def stream(file: IO[bytes], reading: Reading) -> Iterator[Parsed]:
    """A file or a pipe of any size, a batch at a time, in order and in constant memory."""
    if reading.input == "tokens":
        return sequences.stream(file, reading)
    if reading.format in TABLES:
        return _tables().stream(file, reading)
    return streaming.stream(file, reading)


def from_python(x: Any, y: Any, weight: Any, reading: Reading) -> Parsed:
    """One example (a dict, a text or a vector) or many (an iterable of those, a matrix or a frame)."""
    if reading.input == "tokens":
        return sequences.from_python(x, y, weight, reading)
    if hasattr(x, "columns") and hasattr(x, "__len__"):
        return objects.with_targets(_tables().read_frame(x, reading, y is not None), y, weight, reading)
    return objects.from_python(x, y, weight, reading)


def _tables() -> Any:
    """Imported on first use, which a run on other formats need not wait for."""
    return import_module(f"{__name__}.tables")
