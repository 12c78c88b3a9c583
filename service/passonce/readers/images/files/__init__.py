"""Images that lie in files. Only the command line reads these: no request ever names a path."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from passonce.readers.images.collector import Collector, Found, decoder_for
from passonce.readers.images.files.folders import STORED, is_image
from passonce.readers.reading import Parsed, Reading

FORMATS = ("folder", "image", "idx")
IDX_NAME = re.compile(r"(^|[-._])idx[0-9]?($|[-._])")


def format_of(path: str) -> str | None:
    return "image" if is_image(path) else "idx" if IDX_NAME.search(Path(path).name.lower()) else None


def batches(examples: Iterable[Found | Parsed], reading: Reading) -> Iterator[Parsed]:
    return Collector(reading, decoder_for(reading, formats=STORED)).batches(examples)
