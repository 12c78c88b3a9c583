"""Field location, up to its learned part: the boxes of an image that may hold the text, and what each looks like."""

import numpy as np
from numpy.typing import NDArray

from passonce.data.inputs.images import resized
from passonce.learners.convnet.net import STRIDE, WINDOW
from passonce_kernels.arrays import Bytes, Flags, Floats, Singles
from passonce_kernels.reader.layout import blots, lines, rules, runs

Box = tuple[int, int, int, int]  # top, left, bottom, right

INKED = 0.3  # of the strongest ink
SHORTEST_RULE, LOWEST_LINE = 48, 7  # pixels
REACHES = (0.9, 2.5)  # the gaps, in heights, that a word and a line may have
MOST_BLOTS, MOST_FIELDS = 500, 16
HEIGHT, NARROWEST, WIDEST = 24, 40, 2048  # pixels of a field, as the recogniser sees it
FULL_INK = 3.0  # and the value of its strongest ink
PLACES = np.linspace(0, 1, 7)
FEATURES = 2 * PLACES.size + 10


class Page:
    """Field 0 is all the ink, as it is. The others are words and lines, with any ruled lines rubbed out."""

    def __init__(self, image: Bytes) -> None:
        self.ink = _ink(image)
        inked = self.ink > INKED * self.ink.max()
        self.ruled = rules(runs(inked), runs(inked.T.copy()), max(SHORTEST_RULE, int(0.3 * len(inked))))
        self.boxes, self.writing = [_bounds(inked)], inked & ~self.ruled
        pieces = blots(self.writing.copy())
        pieces = pieces[np.argsort(pieces[:, 0] - pieces[:, 2], kind="stable")[:MOST_BLOTS]]
        found = {tuple(box) for reach in REACHES for box in lines(pieces, reach).tolist()}
        for box in sorted(found, key=lambda box: (box[0] - box[2], box)):
            is_new = all(max(abs(a - b) for a, b in zip(box, other)) > 1 for other in self.boxes)
            if box[2] - box[0] >= LOWEST_LINE and is_new and len(self.boxes) < MOST_FIELDS:
                self.boxes.append(box)

    def __len__(self) -> int:
        return len(self.boxes)

    def frames(self, field: int) -> int:
        """The windows that the recogniser scores, whose centres run from one end of the field to the other."""
        return max(self._scaled(field)[1], NARROWEST) // STRIDE + 2

    def places(self, field: int) -> Floats:
        """Each frame's centre, from 0 at the field's left to 1 at its right."""
        frames = self.frames(field)
        return 0.5 + (np.arange(frames) - (frames - 1) / 2) * STRIDE / self._scaled(field)[1]

    def line(self, field: int) -> Singles:
        """The field as the recogniser's input."""
        top, left, bottom, right = self.boxes[field]
        ink = self.ink[top:bottom, left:right]
        ink = np.where(self.ruled[top:bottom, left:right], 0, ink) if field else ink
        height, width = self._scaled(field)
        ink = resized(ink[:, :, None], height, width)
        line = np.zeros((1, WINDOW, WINDOW + STRIDE * (self.frames(field) - 1), 1), np.float32)
        top, left = (WINDOW - height) // 2, (line.shape[2] - width) // 2
        line[0, top : top + height, left : left + width] = ink * np.float32(FULL_INK / max(int(ink.max()), 1))
        return line

    def features(self) -> Singles:
        """For each field: its place, size and shape, how much of the ink it has, and the rules along its sides."""
        (height, width), (top, left, bottom, right) = self.ink.shape, np.array(self.boxes).T
        tall, wide = bottom - top, right - left
        centres = np.stack([(top + bottom) / (2 * height), (left + right) / (2 * width)], axis=1)
        places = np.maximum(1 - np.abs(centres[:, :, None] - PLACES) / PLACES[1], 0).reshape(len(self), -1)
        inks = np.array([np.count_nonzero(self.writing[t:b, x:r]) for t, x, b, r in self.boxes])
        sizes = np.log([tall / height, wide / width, wide / tall]) / 2
        rest = [np.arange(len(self)) == 0, inks / max(inks[0], 1), 3 * inks / (tall * wide)]
        return np.column_stack([places, *sizes, *rest, [*map(self._sides, self.boxes)]]).astype(np.float32, order="C")

    def _sides(self, box: Box) -> list[float]:
        """The share of each side that has a rule near it."""
        top, left, bottom, right = box
        near, middle = bottom - top, (top + bottom) // 2
        level = self.ruled[max(top - near, 0) : middle, left:right], self.ruled[middle : bottom + near, left:right]
        upright = (
            self.ruled[top:bottom, max(left - 3 * near, 0) : left],
            self.ruled[top:bottom, right : right + 3 * near],
        )
        sides = [*(band.any(axis=0) for band in level), *(band.any(axis=1) for band in upright)]
        return [np.count_nonzero(side) / side.size for side in sides]

    def _scaled(self, field: int) -> tuple[int, int]:
        top, left, bottom, right = self.boxes[field]
        scale = min(HEIGHT / (bottom - top), WIDEST / (right - left))
        return max(round((bottom - top) * scale), 1), max(round((right - left) * scale), 1)


def _ink(image: Bytes) -> Bytes:
    """How far each pixel is from the paper, on the side where the ink is.

    Most pixels of each half are paper, whose light may rise or fall evenly from one side to the other.
    """
    grey = image[:, :, 0].astype(np.int16) if image.shape[2] == 1 else (image @ np.array([1, 2, 1], np.int16)) >> 2
    for across in grey, grey.T:
        if (half := len(across) // 2) and (rise := _median(across[-half:]) - _median(across[:half])):
            across -= np.linspace(-rise, rise, len(across)).round().astype(np.int16)[:, None]
    grey -= grey.min()
    counts = np.bincount(grey.ravel())
    levels = np.arange(counts.size) - _median(grey)
    return (levels if counts @ levels**3 > 0 else -levels).clip(0, 255).astype(np.uint8)[grey]


def _median(levels: NDArray[np.int16]) -> int:
    """By counting, which is many times quicker than sorting."""
    least = int(levels.min())
    return least + int(np.bincount((levels - least).ravel()).cumsum().searchsorted(levels.size / 2))


def _bounds(inked: Flags) -> Box:
    rows, columns = (np.flatnonzero(inked.any(axis=axis)).tolist() for axis in (1, 0))
    return (rows[0], columns[0], rows[-1] + 1, columns[-1] + 1) if rows else (0, 0, len(inked), inked.shape[1])
