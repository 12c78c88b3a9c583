"""Bytes and Python's objects to batches."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO, Any

from passonce.data.batch import Batch
from passonce.errors import BadInput
from passonce.readers import decisions, images, objects, sequences, streaming, text
from passonce.readers.reading import OPTIONS, TABLES, Parsed, Reading, remarks

__all__ = ["OPTIONS", "Parsed", "Reading", "from_python", "read", "read_many", "stream"]


def read(data: bytes, reading: Reading) -> Parsed:
    """A whole body. A bad row raises `BadInput` with its line, or with `reading.skip` is left out."""
    if (reading := images.fitted(reading, data)).input == "images":
        return images.read(data, reading)
    if (reading := decisions.fitted(reading, data)).input == "decisions":
        return decisions.read(data, reading)
    if reading.input == "tokens":
        return sequences.read(data, reading)
    if reading.format in TABLES:
        from passonce.readers import tables  # only now, since Arrow takes a while to import

        return _concluded(tables.read(data, reading), reading)
    return _concluded(text.read(data, reading), reading)


def read_many(bodies: Sequence[bytes], reading: Reading) -> tuple[Batch, list[int], list[bool]]:
    """Many bodies as one batch, with each body's number of rows and whether it was a single example.

    Lines count within each body. Any bad row raises `BadInput`, even with `reading.skip`, and so does a warning about
    one of several bodies of JSON: `read` tells whose it is.
    """
    if reading.input == "features" and reading.format in ("json", "ndjson"):
        return text.read_many(bodies, reading)
    parts = [read(body, replace(reading, skip=False)) for body in bodies]
    return Batch.join([p.batch for p in parts]), [len(p.batch) for p in parts], [p.single for p in parts]


def stream(file: IO[bytes], reading: Reading, head: bytes = b"") -> Iterator[Parsed]:
    """A file or a pipe of any size, a batch at a time, in order and in constant memory.

    If `file` is only a later part of a table, `head` is that table's start.
    """
    if (reading := images.fitted_to_file(reading, file)).input == "images":
        return images.stream(file, reading)
    if (reading := decisions.fitted_to_file(reading, file)).input == "decisions":
        return decisions.stream(file, reading)
    return sequences.stream(file, reading) if reading.input == "tokens" else streaming.stream(file, reading, head)


def from_python(x: Any, y: Any, weight: Any, reading: Reading) -> Parsed:
    """One example (a dict, a text or a vector) or many (an iterable of those, a matrix or a frame)."""
    if reading.input == "decisions":
        raise BadInput("this model chooses among candidates: call choose and learn_decisions")
    if reading.input == "images" or reading.fresh and images.objects.are_in(x := images.objects.listed(x), reading):
        return images.objects.read(x, y, weight, reading.of_images())
    if reading.input == "tokens":
        return sequences.from_python(x, y, weight, reading)
    reading = reading if y is None or reading.label is None else reading.but(labels_apart=True)
    if hasattr(x, "columns") and hasattr(x, "__len__"):
        from passonce.readers import tables

        parsed = tables.read_frame(x, reading)
    else:
        parsed = objects.read(x, y, reading)
    return objects.with_targets(_concluded(parsed, reading), y, weight, reading)


def _concluded(parsed: Parsed, reading: Reading) -> Parsed:
    if parsed.guesses or reading.named:
        parsed.batch.notices = parsed.batch.notices + remarks(parsed.guesses, parsed.batch.x.met, reading)
    return parsed
