"""Images as bytes, the input of a model that sees; and fitting them to the size that a learner wants."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from passonce.data.inputs.offsets import join_offsets
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Bytes, Indices, Ints

BILINEAR = 2  # in Pillow


@dataclass(slots=True)
class Images:
    """`indptr` cuts `pixels` into images. One has three channels (RGB) only if it has a pixel that is not grey.

    A row that brings only a late label has an image of no pixels, which no learner is given.
    """

    indptr: Ints
    shapes: Indices  # (images, 3): height, width and channels
    pixels: Bytes

    @classmethod
    def of(cls, images: Iterable[Bytes]) -> Self:
        """From arrays of the shape (height, width) or (height, width, channels), or from one block of them."""
        if isinstance(images, np.ndarray):
            shapes = np.tile(np.array((*images.shape[1:], 1)[:3], np.int32), (len(images), 1))
            pixels = np.require(images, np.uint8, ["C", "W"]).ravel()
        else:
            images = list(images)
            shapes = np.array([(*image.shape, 1)[:3] for image in images], np.int32).reshape(-1, 3)
            pixels = np.concatenate([np.zeros(0, np.uint8), *images], axis=None)
        return cls(np.append(0, shapes.prod(axis=1, dtype=np.int64).cumsum()), shapes, pixels)

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, row: int) -> Bytes:
        return self.pixels[self.indptr[row] : self.indptr[row + 1]].reshape(self.shapes[row])

    def __iter__(self) -> Iterator[Bytes]:
        return (self[row] for row in range(len(self)))

    def fitted(self, height: int, width: int, channels: int) -> Bytes:
        """(images, height, width, channels). Each keeps its proportions, centred on the colour of its own border."""
        if (self.shapes == (height, width, channels)).all():
            return self.pixels.reshape(-1, height, width, channels)
        block = np.empty((len(self), height, width, channels), np.uint8)
        for image, place in zip(self, block):
            _fit(image, place)
        return block

    def slice(self, start: int, stop: int) -> "Images":
        indptr = self.indptr[start : stop + 1]
        return Images(indptr - indptr[0], self.shapes[start:stop], self.pixels[indptr[0] : indptr[-1]])

    def take(self, rows: Ints) -> "Images":
        if len(self) and (self.shapes == self.shapes[0]).all():
            return Images.of(self.pixels.reshape(len(self), *self.shapes[0])[rows])
        return Images.of(self[row] for row in rows.tolist())

    @classmethod
    def join(cls, parts: Sequence["Images"]) -> Self:
        shapes, pixels = (np.concatenate([getattr(part, name) for part in parts]) for name in ("shapes", "pixels"))
        return cls(join_offsets([part.indptr for part in parts]), shapes, pixels)

    def state(self) -> State:
        return {"shapes": self.shapes, "pixels": self.pixels}

    @classmethod
    def restored(cls, stored: Stored, rows: int) -> Self:
        pixels = stored.array("pixels", np.uint8, None)
        shapes = stored.array("shapes", np.int32, rows, 3, within=(0, 2**21))
        stored.require(np.isin(shapes[:, 2], (1, 3)).all(), "shapes")
        stored.require(shapes.prod(axis=1, dtype=np.float64).sum() == pixels.size, "pixels")
        return cls(np.append(0, shapes.prod(axis=1, dtype=np.int64).cumsum()), shapes, pixels)


def image_field(seen: int) -> Json:
    """How a model of images describes its one field."""
    return {"name": "x", "kind": "image", "seen": seen}


def resized(image: Bytes, height: int, width: int) -> Bytes:
    """Scaled by a linear filter that widens as the image shrinks, so that thin strokes do not vanish."""
    if image.shape[:2] == (height, width):
        return image
    return np.asarray(picture_of(image).resize((width, height), BILINEAR)).reshape(height, width, -1)


def _fit(image: Bytes, place: Bytes) -> None:
    scale = min(room / size for room, size in zip(place.shape[:2], image.shape))
    height, width = (max(1, round(size * scale)) for size in image.shape[:2])
    image = resized(image, height, width)
    if image.shape[2] > place.shape[2]:
        image = np.asarray(picture_of(image).convert("L"))[:, :, None]
    if image.shape[:2] != place.shape[:2]:
        place[:] = np.median(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]]), axis=0)
    top, left = (place.shape[0] - height) // 2, (place.shape[1] - width) // 2
    place[top : top + height, left : left + width] = image


def picture_of(image: Bytes) -> Any:
    from PIL import Image  # only models of images need pay for its import

    return Image.fromarray(image[:, :, 0] if image.shape[2] == 1 else image)
