"""What the two losses share: a chain of weights that grows with the features and tags, and sentences kept for later."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from passonce.data.inputs.offsets import join_offsets
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import Indices, Singles
from passonce_kernels.crf import confidence
from passonce_kernels.crf.chain import Chain, Sentences

LANES = 8  # rows are padded to a multiple, which suits vector instructions and makes a new tag seldom move them
LARGEST = 1e30
HEAVIEST = 1e6  # a sentence's weight counts up to this, so that its square fits a 32-bit float


class Trainer(ABC):
    """A way to learn a chain's weights."""

    planes: ClassVar[dict[str, tuple[float, float]]] = {"weights": (-LARGEST, LARGEST)}  # by name, with their ranges
    sharpness: ClassVar[float] = 1.0
    kept: Sentences | None
    keeps_all = False  # for one that revisits its sentences

    def __init__(self, spec: Any, templates: int, linked: bool) -> None:
        self.spec, self.templates = spec, templates
        self.chain = Chain(self._zeros(1, 0), self._zeros(0, 0), np.zeros((2, 2)), 0, linked, self.sharpness)

    @abstractmethod
    def learn(self, sentences: Sentences, again: bool) -> Indices:
        """Learn each sentence in turn. Unless they come `again`, returns the best path of each just before."""

    @property
    def held(self) -> int:
        """The sentences that its state holds."""
        return self.kept.weights.size if self.kept else 0

    def forget_examples(self) -> None:
        self.kept = None

    def make_room(self, width: int, tags: int) -> None:
        features, transitions, before = self.chain.features, self.chain.transitions, self.chain.tags
        if tags > features.shape[2]:
            features, transitions = self._zeros(width, tags), self._zeros(tags + LANES, tags)
            features[: len(self.chain.features), :, :before] = self.chain.features[:width, :, :before]
            transitions[:before, :, :before] = self.chain.transitions[:before, :, :before]
        self.chain = self.chain._replace(features=grown(features, width), transitions=transitions, tags=tags)

    def shrink(self, width: int) -> None:
        """Forget the columns from `width` on."""
        self.chain = self.chain._replace(features=self.chain.features[:width].copy())
        if self.kept:
            self.kept.columns[self.kept.columns >= width] = 0

    def state(self, width: int) -> State:
        features, transitions, fit, tags = self.chain[:4]
        return {"confidence": fit} | {
            name: {"features": features[:width, plane, :tags], "transitions": transitions[:tags, plane, :tags]}
            for plane, name in enumerate(self.planes)
        }

    def restore(self, stored: Stored, width: int, tags: int) -> None:
        self.chain.fit[:] = values, squares = stored.array("confidence", np.float64, 2, 2)
        stored.require(np.abs(values).max() <= confidence.LARGEST and squares.min() >= 0, "confidence")
        for plane, (name, within) in enumerate(self.planes.items()):
            features = stored.part(name).array("features", np.float32, width, tags, within=within)
            transitions = stored.part(name).array("transitions", np.float32, tags, tags, within=within)
            self.make_room(width, tags)
            self.chain.features[:width, plane, :tags] = features
            self.chain.transitions[:tags, plane, :tags] = transitions

    def _restored_sentences(self, stored: Stored, width: int) -> Sentences:
        tags = stored.array("tags", np.int32, None, within=(0, self.chain.tags))
        weights = stored.array("weights", np.float64, None, within=(0, HEAVIEST + 1))
        indptr = stored.offsets("indptr", weights.size, tags.size)
        stored.require(np.diff(indptr).all(), "indptr")
        columns = stored.array("columns", np.int32, tags.size, self.templates, within=(0, width))
        return Sentences(indptr, columns, tags, weights)

    def _no_sentences(self) -> Sentences:
        return Sentences(
            np.zeros(1, np.int64), np.zeros((0, self.templates), np.int32), np.zeros(0, np.int32), np.zeros(0)
        )

    def _zeros(self, rows: int, tags: int) -> Singles:
        return np.zeros((rows, len(self.planes), tags + -tags % LANES), np.float32)


def part_of(sentences: Sentences, start: int, stop: int) -> Sentences:
    indptr, columns, tags, weights = sentences
    tokens = slice(indptr[start], indptr[stop])
    return Sentences(indptr[start : stop + 1] - indptr[start], columns[tokens], tags[tokens], weights[start:stop])


def joined(first: Sentences, second: Sentences) -> Sentences:
    return Sentences(
        join_offsets([first.indptr, second.indptr]),
        np.concatenate([first.columns, second.columns]),
        np.concatenate([first.tags, second.tags]),
        np.concatenate([first.weights, second.weights]),
    )
