"""Images from files, as request bodies."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec

from passonce import limits
from passonce.data.inputs.images import picture_of
from passonce.errors import BadInput
from passonce.readers.images.collector import Found
from passonce.readers.images.decoding import Decoder
from passonce.readers.images.files.folders import STORED
from passonce.readers.reading import Parsed, Reading, nothing
from passonce.readers.records import Record, Refusals
from passonce.readers.requests import BODY_BYTES, FilePart
from passonce_client.values import media_type, plain

MOST_IMAGES = 32  # in a body, since a few bytes may decode to many
DECODER = Decoder(limits.IMAGE_PIXELS, formats=STORED)


def cut(examples: Iterable[Found | Parsed], reading: Reading) -> Iterator[FilePart | Parsed]:
    """As `requests.cut`."""
    refusals, held = Refusals(reading), list[tuple[bytes, int | None, str]]()
    for each in examples:
        if isinstance(each, Parsed):
            yield each
            continue
        try:
            held.append((_written(each.record), each.line, each.place))
        except BadInput as error:
            refusals.refuse(error, each.line, each.place)
        if len(held) == MOST_IMAGES or sum(len(text) for text, _, _ in held) >= BODY_BYTES:
            yield _body(held)
            held = []
    if held:
        yield _body(held)
    yield replace(nothing([]), skipped=refusals.skipped, reasons=refusals.reasons)


def _written(record: Record | BadInput) -> bytes:
    """What a server would not decode goes as PNG, so that it gets the pixels that `train` would."""
    if isinstance(record, BadInput):
        raise record
    x = record.x
    if not (isinstance(x, str) or isinstance(x, bytes) and media_type(x)):
        x = picture_of(DECODER.pixels(x))
    return msgspec.json.encode({"x": plain(x), "y": record.y, "weight": record.weight, "id": record.id})


def _body(held: list[tuple[bytes, int | None, str]]) -> FilePart:
    texts, lines, places = zip(*held)
    return FilePart(b"\n".join(texts), "ndjson", lines, places)
