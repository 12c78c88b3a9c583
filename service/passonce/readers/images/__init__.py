"""Images, from JSON and from Python. What names a file is read only by `files`, which no server imports."""

import io
from collections.abc import Iterator
from typing import IO

from passonce import limits
from passonce.errors import Unsupported
from passonce.readers import splitting
from passonce.readers.images import examples, objects
from passonce.readers.images.collector import Collector, Found, decoder_for
from passonce.readers.reading import Parsed, Reading
from passonce.readers.records import Record
from passonce_client.values import media_type

__all__ = ["fitted", "fitted_to_file", "objects", "read", "stream"]

BLOCK = 2**20
JSON = ("json", "ndjson")
TEXTS = (*JSON, "csv", "tsv")  # in which a data URL is looked for


def fitted(reading: Reading, data: bytes) -> Reading:
    """For a model that is `fresh`, a reading of images if that is what the data begins with."""
    head = splitting.head_in_utf8(data) if reading.fresh and reading.format in TEXTS else b""
    return reading.of_images() if head and (media_type(head) or examples.are_in(head, reading)) else reading


def fitted_to_file(reading: Reading, file: IO[bytes]) -> Reading:
    return fitted(reading, splitting.glance(file)) if reading.fresh and reading.format in TEXTS else reading


def read(data: bytes, reading: Reading) -> Parsed:
    """JSON, or the bytes of one image."""
    found = Collector(reading, decoder_for(reading, allowance=limits.DECODED_BYTES), reading.room)
    if single := bool(media_type(data)):
        found.add(Found(Record(bytes(data)), 1))
    for each in () if single else _found_in(io.BytesIO(data), reading):
        found.add(each)
        single = isinstance(each, Parsed) and each.single
    return found.take(single)


def stream(file: IO[bytes], reading: Reading) -> Iterator[Parsed]:
    return Collector(reading, decoder_for(reading)).batches(_found_in(file, reading))


def _found_in(file: IO[bytes], reading: Reading) -> Iterator[Found | Parsed]:
    if reading.format not in JSON:
        raise Unsupported(
            f"a server takes images in JSON, not {reading.format}: passonce send converts a table of them"
        )
    return examples.found_in(splitting.blocks(file, BLOCK), reading)
