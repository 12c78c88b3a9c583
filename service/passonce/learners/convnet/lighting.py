"""How bright a model's images are, and whether they are drawn on a light or a dark background."""

import numpy as np

from passonce.data.batch import Notice
from passonce.state import State, Stored
from passonce_kernels.arrays import Bytes, Ints

SURVEYED = 1024  # the first images, which fix the scale
LEAST_DEVIATION = 4.0  # grey levels
CONTRAST = 8  # by which a plain border differs from the mean of the whole
NAMES = {-1: "dark", 1: "light"}


class Lighting:
    def __init__(self) -> None:
        self.sums = np.zeros(5, np.int64)  # of images, of values and of their squares, and of dark and light grounds

    def add(self, images: Bytes) -> None:
        """They have three channels, or one that counts for three. Whole numbers sum alike in any order."""
        if len(images := images[: SURVEYED - self.sums[0]]):
            values, grounds = images.astype(np.int64), _grounds(images)
            moments = 3 // images.shape[3] * np.array([values.sum(), (values * values).sum()])
            self.sums += [len(images), *moments, (grounds < 0).sum(), (grounds > 0).sum()]

    def scale(self, pixels: int) -> tuple[float, float]:
        """The mean and the deviation of a value, where an image has this many pixels."""
        images, total, squares, _, _ = self.sums.tolist()
        mean, square = (moment / max(3 * pixels * images, 1) for moment in (total, squares))
        return mean, max(square - mean**2, LEAST_DEVIATION**2) ** 0.5

    def background(self) -> str | None:
        """If nearly all images had it, and none had the other."""
        images, _, _, dark, light = self.sums.tolist()
        return None if dark and light or dark + light <= 0.8 * images else NAMES[1 if light else -1]

    def doubts(self, images: Bytes) -> list[Notice]:
        usual, found = self.background(), {NAMES[ground] for ground in _grounds(images).tolist() if ground}
        if not usual or not (odd := found - {usual}):
            return []
        detail = f"an image has a {odd.pop()} background, and this model learned from {usual} ones: invert it"
        return [Notice("background", detail)]

    def state(self) -> State:
        return {"sums": self.sums}

    def restore(self, stored: Stored) -> None:
        self.sums = stored.array("sums", np.int64, 5, within=(0, 2**50))
        stored.require(self.sums[0] <= SURVEYED, "sums")


def _grounds(images: Bytes) -> Ints:
    """1 where the border is light and what it holds is darker, -1 for the opposite, and else 0."""
    border = np.concatenate([images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]], axis=1).mean(axis=(1, 2))
    inside = images.mean(axis=(1, 2, 3))
    return ((border > 192) & (border > inside + CONTRAST)) * 1 - ((border < 64) & (border < inside - CONTRAST))
