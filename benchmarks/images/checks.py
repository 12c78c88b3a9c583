"""Made-up strings and bank checks, written in MNIST's digits. No real check was used."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from passonce.data.inputs.images import resized
from passonce.learners.reader.page import HEIGHT

AMOUNT = r"[0-9]{1,3}\.[0-9]{2}"


class Line(NamedTuple):
    ink: np.ndarray
    text: str
    spans: list[tuple[int, int]]  # each character's columns


class Check(NamedTuple):
    image: np.ndarray
    amount: Line


class Hand:
    """Writes with digits drawn from one part of MNIST."""

    def __init__(self, images: np.ndarray, labels: np.ndarray, seed: int = 0) -> None:
        self.glyphs, self.random = [images[labels == digit] for digit in range(10)], np.random.default_rng(seed)

    def digits(self, least: int, most: int) -> str:
        return "".join(map(str, self.random.integers(10, size=self.random.integers(least, most + 1))))

    def write(self, text: str) -> Line:
        """Neighbours are from four pixels apart to one pixel into each other."""
        ink, spans, at = np.zeros((32, 32 * len(text) + 12), np.uint8), [], 6
        for character in text:
            glyph, top = self._glyph(character), self.random.integers(5)
            inked = np.flatnonzero(glyph.any(axis=0))
            glyph = glyph[:, inked[0] : inked[-1] + 1]
            spans.append((at, at + glyph.shape[1]))
            _stamp(ink, glyph, top, at)
            at += glyph.shape[1] + self.random.integers(-1, 5)
        return Line(ink[:, : at + 6], text, spans)

    def amount(self) -> Line:
        return self.write(f"{self.digits(1, 3)}.{self.digits(2, 2)}")

    def check(self) -> Check:
        """A boxed amount, a date, a serial number, ruled lines and scrawls, in varying places on grainy paper."""
        picture, between = Image.new("L", (320, 136)), self.random.integers
        draw, amount = ImageDraw.Draw(picture), self.amount()
        left, top = between(170, 185), between(40, 62)
        draw.rectangle([left, top, left + 130, top + 34], outline=int(between(120, 255)))
        for y, x, width in (between(55, 85), 10, 140), (between(120, 130), 190, 110):
            draw.line([x, y, x + width, y], fill=int(between(120, 255)))
            scrawl = np.column_stack([np.linspace(x, x + width * 0.8, 25) + between(-6, 7, 25), y - between(0, 18, 25)])
            draw.line(scrawl.ravel().tolist(), fill=int(between(150, 255)), width=2)
        ink = np.array(picture)
        _stamp(ink, amount.ink, top + between(0, 4), left + between(max(130 - amount.ink.shape[1], 1)))
        date = self.random.choice(list("./")).join(self.digits(2, 2) for _ in range(3))
        _stamp(ink, self.write(date).ink, between(0, 6), between(0, 160))
        _stamp(ink, self.write(self.digits(4, 6)).ink, between(95, 104), between(0, 40))
        paper = between(200, 250) + self.random.normal(0, 5, ink.shape)
        return Check((paper * (1 - self.random.uniform(0.6, 1) * ink / 255)).clip(0, 255).astype(np.uint8), amount)

    def _glyph(self, character: str) -> np.ndarray:
        if character.isdigit():
            return (glyphs := self.glyphs[int(character)])[self.random.integers(len(glyphs))]
        draw, (y, size) = ImageDraw.Draw(picture := Image.new("L", (28, 28))), self.random.integers((18, 2), (22, 5))
        if character == ".":
            draw.ellipse([10, y, 10 + size, y + size], fill=255)
        else:
            draw.line([8, 25, 12 + size, 3], fill=255, width=2)
        return np.array(picture)


def cut_outs(line: Line) -> Iterator[tuple[np.ndarray, str]]:
    """Squares about each character and each cut, at the reader's scale. Only whoever wrote the line knows those."""
    rows = np.flatnonzero(line.ink.any(axis=1))
    scale = HEIGHT / (rows[-1] + 1 - rows[0])
    ink = resized(line.ink[rows[0] : rows[-1] + 1, :, None], HEIGHT, round(scale * line.ink.shape[1]))[:, :, 0]
    ink, edges = np.pad(ink, ((2, 2), (14, 14))), np.ravel([0, *np.ravel(line.spans), line.ink.shape[1]])
    labels = [label for character in line.text for label in ("between", character)] + ["between"]
    for label, start, stop in zip(labels, edges, edges[1:]):
        for shift in (-1, 1):
            at = min(round(scale * (start + stop) / 2) + shift, ink.shape[1] - 28)
            yield ink[:, at : at + 28], label


def _stamp(ink: np.ndarray, glyph: np.ndarray, top: int, left: int) -> None:
    place = ink[top : top + glyph.shape[0], left : left + glyph.shape[1]]
    np.maximum(place, glyph[: place.shape[0], : place.shape[1]], out=place)
