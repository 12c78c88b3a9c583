"""What races: one way of learning the weights, under one prior."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from passonce.learners.auto.method import Method
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.auto.design import Design, Records


class Shape(NamedTuple):
    outputs: int  # 1 for a regression or two classes
    seats: int  # in the block
    slots: int  # in the tail


class Fork(NamedTuple):
    """A runner that went on from a copy of the seed's."""

    runner: Any
    slots: Ints  # the merged slot of each of its own, or UNKNOWN
    outputs: Ints  # the merged output of each of its own
    examples: int


class Runner(ABC):
    """`totals` is always the words' running sum Z, with an item for each slot in use."""

    def __init__(self, method: Method, prior: float, regression: bool, shape: Shape, totals: Floats) -> None:
        self.prior, self.regression = prior, regression
        self.noise = np.ones(1)  # the variance of a regression's errors

    @abstractmethod
    def run(self, design: Design, margins: Floats, beliefs: Records, slots: int, t: int, learning: bool) -> None:
        """Write down what it expects of each example, and then learn it. `t` examples came before."""

    def seat(self, slots: Ints) -> None:
        """Move features from the tail to new seats, with what they have learned."""
        raise NotImplementedError

    def mute(self, slots: Ints) -> None:
        """Keep the weights of these new features of the tail at 0."""
        raise NotImplementedError

    @abstractmethod
    def rescale(self, slot: int, seat: int, factor: float) -> float:
        """A feature has become `factor` times smaller. Returns the factor by which its weight grew to make up."""

    @abstractmethod
    def repeat_prior(self, totals: Floats) -> None:
        """Count the prior once more, as the examples are about to be, so that they do not drown it."""

    @abstractmethod
    def add_output(self, totals: Floats) -> None:
        """Make room for one more class, the third or a later one."""

    @abstractmethod
    def weights(self, seats: Ints, totals: Floats) -> Floats:
        """(slots, outputs), where `seats` gives the slot of each seat."""

    @abstractmethod
    def merge(self, forks: Sequence[Fork], totals: Floats) -> None: ...

    @abstractmethod
    def state(self, slots: int) -> State: ...

    @abstractmethod
    def restore(self, stored: Stored, shape: Shape) -> None: ...
