"""The images that a net keeps: those that wait for the next step, and a few of each class to rehearse."""

from typing import NamedTuple

import numpy as np

from passonce.state import State, Stored, grown
from passonce_kernels.arrays import Bytes, Floats, Ints

SIDE = 28  # pixels, to which every image is fitted
HEAVIEST = 1e30


class Labelled(NamedTuple):
    images: Bytes
    y: Floats
    weights: Floats

    def followed_by(self, more: "Labelled") -> "Labelled":
        images = np.concatenate([self.images, more.images])
        return Labelled(images, np.append(self.y, more.y), np.append(self.weights, more.weights))


class Kept:
    """Up to `most` labelled images. When it is full, a new one takes the place of one of the commonest class."""

    def __init__(self, most: int) -> None:
        self.most, self.count = most, 0
        self._images, self._y, self._weights = np.zeros((0, SIDE, SIDE, 3), np.uint8), np.zeros(0), np.zeros(0)

    def __len__(self) -> int:
        return self.count

    def take(self, rows: Ints | slice = slice(None)) -> Labelled:
        return Labelled(
            self._images[: self.count][rows], self._y[: self.count][rows], self._weights[: self.count][rows]
        )

    def extend(self, images: Bytes, y: Floats, weights: Floats) -> None:
        """There must be room for them."""
        rows = slice(self.count, self.count + y.size)
        self.count = rows.stop
        self._images, self._y, self._weights = (grown(a, self.count) for a in (self._images, self._y, self._weights))
        self._images[rows], self._y[rows], self._weights[rows] = images, y, weights

    def add(self, image: Bytes, label: float, weight: float, draw: float) -> None:
        if self.count < self.most:
            self.extend(image[None], np.array([label]), np.array([weight]))
            return
        y = self._y[: self.count].astype(np.int64)
        sizes = np.bincount(np.append(y, int(label)))
        rivals = np.flatnonzero(sizes[y] == sizes.max())
        place = rivals[int(draw * rivals.size)]
        self._images[place], self._y[place], self._weights[place] = image, label, weight

    def clear(self) -> None:
        self.count = 0

    def state(self) -> State:
        return self.take()._asdict()

    def restore(self, stored: Stored, classes: int, most: int) -> None:
        y = stored.array("y", np.float64, None, within=(0, classes))
        stored.require(y.size <= most, "y")
        weights = stored.array("weights", np.float64, y.size, within=(0, 2 * HEAVIEST))
        self.extend(stored.array("images", np.uint8, y.size, SIDE, SIDE, 3), y, weights)
