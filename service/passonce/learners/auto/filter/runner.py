"""What races: one way of learning the weights, under one prior."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from passonce.learners.base.member import Call, Run
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats, Indices, Ints, Singles
from passonce_kernels.auto.filter.design import Design
from passonce_kernels.auto.filter.encoding import Layout
from passonce_kernels.structured import Records


class Shape(NamedTuple):
    outputs: int  # 1 for a regression or two classes
    positions: int  # in the block
    slots: int  # in the tail


class Fork(NamedTuple):
    """A runner that went on from a copy of the seed's."""

    runner: Any
    slots: Ints  # the merged slot of each of its own, or UNKNOWN
    outputs: Indices  # the merged output of each of its own
    examples: int


class Runner(ABC):
    """`totals` is always the words' running sum Z, with an item for each slot in use."""

    def __init__(self, prior: float, regression: bool) -> None:
        self.prior, self.regression = prior, regression
        self.noise = np.ones(1)  # the variance of a regression's errors

    @abstractmethod
    def run(self, design: Design, labels: Records, margins: Floats, beliefs: Records, slots: int, call: Call) -> None:
        """Write down what it expects of each example, and then learn its label, if any."""

    def promote(self, slots: Ints) -> None:
        """Move features from the tail into the block, with what they have learned."""
        raise NotImplementedError

    def mute(self, slots: Ints) -> None:
        """Keep the weights of these new features of the tail at 0."""
        raise NotImplementedError

    @abstractmethod
    def rescale(self, slot: int, position: int, factor: float) -> float:
        """A feature has become `factor` times smaller. Returns the factor by which its weight grew to make up."""

    @abstractmethod
    def reset(self, slot: int, position: int) -> None:
        """A feature has a new meaning, so its weight is unknown again, and the bias is in doubt."""

    def extrapolate(self, run: Run, layout: Layout) -> None:
        """Correct the margins and beliefs of a regression, where a number lies beyond any that was learned."""
        raise NotImplementedError

    def centring(self) -> Floats:
        """By output, the words' weights times their running sum Z, if it centres them."""
        return np.zeros(1)

    @abstractmethod
    def copy(self, block_slots: Ints, words: Floats, slots: int) -> Singles:
        """As `weights`, in float32 and quickly. `words` is the table of their statistics."""

    def curvature(self) -> float:
        """Of one output's loss, summed over the examples; or 0 if it cannot tell."""
        return 0.0

    def variances(self, block_slots: Ints, slots: int) -> Floats:
        """Each feature's variance over the examples, as far as it can tell."""
        return np.ones(slots)

    @abstractmethod
    def repeat_prior(self, totals: Floats) -> None:
        """Count the prior once more, as the examples are about to be, so that they do not drown it."""

    @abstractmethod
    def add_output(self, totals: Floats) -> None:
        """Make room for one more class, the third or a later one."""

    @abstractmethod
    def weights(self, block_slots: Ints, totals: Floats) -> Floats:
        """(slots, outputs), where `block_slots` are those of the block's features."""

    @abstractmethod
    def merge(self, forks: Sequence[Fork], totals: Floats) -> None: ...

    @abstractmethod
    def state(self, slots: int) -> State: ...

    @abstractmethod
    def restore(self, stored: Stored, shape: Shape) -> None: ...
