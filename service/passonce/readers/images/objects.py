"""Images from Python: one, or many."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from passonce.errors import BadInput
from passonce.readers.images.collector import Collector, Found, decoder_for
from passonce.readers.objects import with_targets
from passonce.readers.reading import Parsed, Reading
from passonce.readers.records import Record
from passonce_client.values import is_named_row, media_type

MOST_CHANNELS = 4


def listed(x: Any) -> Any:
    """An iterator or a column as a list, so that its first item can be looked at."""
    is_column = hasattr(x, "iloc") and x.ndim == 1 and x.dtype.kind == "O" and not is_named_row(x)
    return list(x) if is_column or isinstance(x, Iterator) else x


def are_in(x: Any, reading: Reading) -> bool:
    """Whether x is, or begins with, what can only be an image. A matrix is rows of features."""
    if isinstance(x, np.ndarray) and (x.dtype.kind not in "OU" or not x.ndim):
        return x.ndim > 2
    first = x[0] if isinstance(x, list | tuple | np.ndarray) and len(x) else x
    if isinstance(first, Mapping):
        return any(_is_image(value) for name, value in first.items() if name not in dict(reading.columns))
    return _is_image(first) or isinstance(first, np.ndarray) and first.ndim > 1 and first.dtype == np.uint8


def _is_picture(value: Any) -> bool:
    """Of Pillow's."""
    return hasattr(value, "getbands")


def _is_image(value: Any) -> bool:
    if isinstance(value, str):
        return value.startswith("data:image/")
    return _is_picture(value) or isinstance(value, bytes) and bool(media_type(value))


def read(x: Any, y: Any, weight: Any, reading: Reading) -> Parsed:
    if hasattr(x, "columns"):
        raise BadInput("this model takes images, not a frame: give the column that holds them")
    x = list(x) if hasattr(x, "iloc") else listed(x)
    found, single = Collector(reading, decoder_for(reading)), _is_one(x)
    for line, image in enumerate([x] if single else x, 1):
        is_plain = not isinstance(image, list | tuple) or not image or not isinstance(image[0], np.ndarray)
        found.add(Found(Record(image if is_plain else [np.asarray(row).tolist() for row in image]), line))
    return with_targets(found.take(single), y, weight, reading)


def _is_one(x: Any) -> bool:
    """Three axes are one image if the last is short enough to be its channels."""
    if not _has_items(x):
        return True
    shape = []
    while _has_items(x):
        shape.append(len(x))
        x = x[0] if len(x) and len(shape) < 4 else 0
    if isinstance(x, str | bytes | Mapping) or _is_picture(x) or shape == [0]:
        return False
    return len(shape) < 3 or len(shape) == 3 and shape[2] <= MOST_CHANNELS


def _has_items(x: Any) -> bool:
    return isinstance(x, Sequence) and not isinstance(x, str | bytes) or getattr(x, "ndim", 0) > 0
