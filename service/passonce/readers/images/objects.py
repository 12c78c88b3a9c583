"""Images from Python: one, or many."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from passonce.errors import BadInput
from passonce.readers.images.collector import Collector, Found
from passonce.readers.images.decoding import Decoder
from passonce.readers.objects import with_targets
from passonce.readers.reading import Parsed, Reading
from passonce.readers.records import Record
from passonce_client.values import media_type

MOST_CHANNELS = 4


def are_in(x: Any) -> bool:
    """Whether x is, or begins with, what can only be an image. A matrix is rows of features."""
    if isinstance(x, np.ndarray) and (x.dtype.kind not in "OU" or not x.ndim):
        return x.ndim > 2
    first = _alone(x[0] if isinstance(x, list | tuple | np.ndarray) and len(x) else x)
    if isinstance(first, str):
        return first.startswith("data:image/")
    if isinstance(first, np.ndarray):
        return first.ndim > 1 and first.dtype == np.uint8 and not isinstance(x, Mapping)
    return isinstance(first, Image.Image) or isinstance(first, bytes) and bool(media_type(first))


def read(x: Any, y: Any, weight: Any, reading: Reading) -> Parsed:
    if hasattr(x, "columns"):
        raise BadInput("this model takes images, not a frame: give the column that holds them")
    x = list(x) if isinstance(x, Iterator) or hasattr(x, "iloc") else x
    found, single = Collector(reading, Decoder(reading.kept_pixels)), _is_one(x)
    for line, image in enumerate([x] if single else x, 1):
        image = _alone(image)
        is_plain = not isinstance(image, list | tuple) or not image or not isinstance(image[0], np.ndarray)
        found.add(Found(Record(image if is_plain else [np.asarray(row).tolist() for row in image]), line))
    return with_targets(found.take(single), y, weight, reading)


def _alone(x: Any) -> Any:
    """The value of a dict's only field."""
    return next(iter(x.values())) if isinstance(x, Mapping) and len(x) == 1 else x


def _is_one(x: Any) -> bool:
    """Three axes are one image if the last is short enough to be its channels."""
    if not _has_items(x):
        return True
    shape = []
    while _has_items(x):
        shape.append(len(x))
        x = x[0] if len(x) and len(shape) < 4 else 0
    if isinstance(x, str | bytes | Mapping | Image.Image) or shape == [0]:
        return False
    return len(shape) < 3 or len(shape) == 3 and shape[2] <= MOST_CHANNELS


def _has_items(x: Any) -> bool:
    return isinstance(x, Sequence) and not isinstance(x, str | bytes) or getattr(x, "ndim", 0) > 0
