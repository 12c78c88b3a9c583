"""IDX files, as MNIST's: two zeros, the items' type, the number of axes, each axis's length, and then the items."""

import math
import struct
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import IO, Any

import numpy as np

from passonce import limits
from passonce.errors import BadInput, TooLarge
from passonce.readers.images.collector import Found
from passonce.readers.records import Record

TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def labels_beside(path: str) -> str:
    """The file that MNIST's way of naming pairs with this one."""
    paired = Path(path).with_name(Path(path).name.replace("images", "labels").replace("idx3", "idx1"))
    if paired == Path(path) or not paired.is_file():
        raise BadInput("an IDX file of images holds no labels: name their file with --labels")
    return str(paired)


def found_in(images: IO[bytes], labels: IO[bytes] | None) -> Iterator[Found]:
    """Image n is on line n."""
    kind, (count, *shape) = _header(images, "this")
    if len(shape) not in (2, 3):
        raise BadInput(f"this IDX file has the shape {(count, *shape)}, so it holds no images: are they its labels?")
    if math.prod(shape) * kind.itemsize > limits.IMAGE_PIXELS:
        raise TooLarge(f"an image in an IDX file may take at most {limits.IMAGE_PIXELS >> 20} MB")
    for line, y in zip(range(1, count + 1), _labels(labels, count) if labels else repeat(None)):
        yield Found(Record(_item(images, kind, shape, line, "images"), y), line)
    if images.read(1):
        raise BadInput(f"this IDX file goes on after the {count:,} images that its header counts")


def _labels(file: IO[bytes], images: int) -> Iterator[Any]:
    kind, (count, *shape) = _header(file, "that of the labels")
    if math.prod(shape) != 1 or count != images:
        raise BadInput(f"there are {images:,} images, and the file of labels has the shape {(count, *shape)}")
    return (_item(file, kind, [], line, "labels").item() for line in range(1, count + 1))


def _header(file: IO[bytes], which: str) -> tuple[np.dtype, tuple[int, ...]]:
    mark = file.read(4)
    if len(mark) < 4 or any(mark[:2]) or mark[2] not in TYPES or len(sizes := file.read(4 * mark[3])) < 4 * mark[3]:
        raise BadInput(f"{which} is no IDX file")
    return np.dtype(TYPES[mark[2]]), struct.unpack(f">{mark[3]}I", sizes) or (0,)


def _item(file: IO[bytes], kind: np.dtype, shape: list[int], line: int, what: str) -> np.ndarray:
    if len(data := file.read(size := math.prod(shape) * kind.itemsize)) < size:
        raise BadInput(f"the file of {what} is cut short", line)
    return np.frombuffer(data, kind).reshape(shape)
