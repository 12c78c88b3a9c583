"""Decodes examples that are images, and makes batches of them."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from passonce.data.batch import Batch, Labels, Notice
from passonce.data.inputs.images import Images
from passonce.errors import BadInput, shown
from passonce.readers.objects import checked_label
from passonce.readers.reading import REASONS, Parsed, Reading, too_large
from passonce.readers.records import Record, Refusals

if TYPE_CHECKING:
    from passonce.readers.images.decoding import Decoder

BATCH_BYTES = 2**22
ROW_BYTES = 300  # beside its pixels, until it is in a batch
NO_PIXELS = np.zeros((0, 0, 1), np.uint8)


class Found(NamedTuple):
    """An example whose image is not decoded yet, or what is wrong with it."""

    record: Record | BadInput
    line: int | None  # None for an image that is a file to itself
    place: str = ""  # put before a message about it


def decoder_for(reading: Reading, **options: Any) -> "Decoder":
    from passonce.readers.images.decoding import Decoder  # only now, since Pillow takes a while to import

    return Decoder(reading.kept_pixels, **options)


class Collector(Refusals):
    def __init__(self, reading: Reading, decoder: "Decoder", room: float = np.inf) -> None:
        super().__init__(reading)
        self.decoder, self.room = decoder, room
        self.rows: list[tuple[Record, int]] = []
        self.notices: list[Notice] = []
        self.schema = None  # of a table
        self.count = self.bytes = 0

    def add(self, found: Found | Parsed) -> None:
        """A `Parsed` holds no row: it tells what else was noticed, or skipped."""
        if isinstance(found, Parsed):
            self.notices, self.schema = self.notices + found.batch.notices, found.schema
            self.skipped += found.skipped
            self.reasons = sorted(self.reasons + found.reasons, key=lambda reason: reason.line or 0)[:REASONS]
            return
        record, line, place = found
        self.count += 1
        try:
            if isinstance(record, BadInput):
                raise record
            y = checked_label(record.y, line) if self.reading.labelled else None
            if isinstance(y, list) or y in (-np.inf, np.inf):
                raise BadInput(f"an image's label is one string, finite number or boolean, not {shown(y)}")
            pixels = NO_PIXELS if record.x is None and record.id else self.decoder.pixels(record.x)
        except BadInput as error:
            if self.decoder.allowance < 0:
                raise type(error)(error.detail) from None
            self.refuse(error, line, place)
            return
        self.rows.append((Record(pixels, y, record.weight, record.id), line or self.count))
        self.bytes += pixels.size + ROW_BYTES
        if self.bytes > self.room:
            raise too_large(int(self.room))

    def take(self, single: bool = False) -> Parsed:
        """All since the last call."""
        pixels, labels, weights, ids = zip(*(record for record, _ in self.rows)) if self.rows else [()] * 4
        lines = np.array([line for _, line in self.rows], np.int64)
        batch = Batch(Images.of(pixels), Labels.of(labels), np.array(weights, np.float64), lines, notices=self.notices)
        if any(ids):
            bare = np.diff(batch.x.indptr) == 0
            batch.ids, batch.bare = list(ids), bare if bare.any() else None
        parsed = Parsed(batch, single, self.skipped, self.reasons, schema=self.schema)
        self.rows, self.bytes, self.skipped, self.reasons, self.notices = [], 0, 0, [], []
        return parsed

    def batches(self, examples: Iterable[Found | Parsed]) -> Iterator[Parsed]:
        """In constant memory. A `Parsed` ends a batch, since a pipe may pause there."""
        for each in examples:
            self.add(each)
            if isinstance(each, Parsed) or self.bytes >= BATCH_BYTES:
                yield self.take()
        yield self.take()
