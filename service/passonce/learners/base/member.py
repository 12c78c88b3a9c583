"""A member of a blend: it learns examples, and gives margins.

The blend must know what each member would have said `horizon` examples before a label came. So time is cut into epochs,
and while it learns, a member answers with what it knew when the last epoch began.

Whatever a member must do for each run goes through `run.call`, which may note it on a tape, to be replayed for later
rows. The rest is preparation, and must hold until the next review, epoch or new column.
"""
# ruff: noqa: B027  (most members have nothing to do at most of these calls)

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from passonce.data.warmup import Examples
from passonce.learners.base.protocol import NEVER, Part, Weight
from passonce.state import State, Stored
from passonce_kernels.arrays import Bytes, Floats, Rows
from passonce_kernels.structured import Records

Call = Callable[..., Any]  # given a function and its arguments


@dataclass(slots=True)
class Problem:
    """What all members of one model share."""

    regression: bool
    options: Any  # of the filter
    horizon: Any
    fields: Any = None
    classes: int = 1

    @property
    def outputs(self) -> int:
        """Margins a row: one for a quantity or for two classes, and else one for each class."""
        return self.classes if self.classes > 2 else 1


@dataclass(slots=True)
class Run:
    """Rows on their way through the members, within one epoch. The base rate and the filter fill in the rest."""

    rows: Rows
    labels: Records  # LABEL; empty for predictions
    t: int = 0  # the examples before these
    epoch: int = 0
    stale: bool = False  # whether to answer as of the last epoch's start; if not, the horizon is the very next row
    call: Call = operator.call
    replays: int = 0  # the most times that its calls will be made again, on other rows in the same arrays
    whole: Any = None  # the rows with all their features, where classes are so many that `rows` has only some
    base: Any = None  # (rows, outputs)
    design: Any = None  # the filter's features
    layout: Any = None  # and what each column became
    block_size: int = 0
    margins: Any = None  # the filter's, just before each example
    past_margins: Any = None  # and as it answers
    beliefs: Any = None


class Prior(NamedTuple):
    """What the blend expects of one margin's weight."""

    mean: float
    precision: float
    hurdle: float = 0.0  # the nats that the margin must save to get any weight


class Standing(Protocol):
    """A member's place in the blend."""

    @property
    def weights(self) -> Floats: ...

    def saving(self) -> float:
        """The share by which the blend's loss would rise without it."""

    def withdraw(self) -> None:
        """Take away its weights, and forget how it has scored."""


class Member(ABC):
    """`out` is always zeroed, and has the shape (margins, rows, outputs). `weights` are the blend's, one a margin."""

    name: ClassVar[str]
    priors: ClassVar[dict[str, Prior]]  # the margins that it gives, by name

    def __init__(self, problem: Problem, sample: Examples) -> None:
        """The sample is looked at, but not learned."""
        self.problem = problem

    @abstractmethod
    def learn(self, run: Run, out: Floats) -> None:
        """Answer each row, and then learn it."""

    @abstractmethod
    def predict(self, run: Run, out: Floats, weights: Floats) -> None:
        """Changes nothing. A margin with no weight may be left out."""

    def relearn(self, run: Run, out: Floats) -> None:
        """A later pass, whose answers are not used."""

    def begin_epoch(self, t: int, length: int) -> None:
        """`length` is 0 if answers need not be stale."""

    def review(self, t: int, standing: Standing) -> int:
        """Change shape, every few hundred examples.

        Returns 0; or, if it finds that the old examples now mislead, how many of the latest still hold.
        """
        return 0

    def restart(self, t: int, kept: int) -> None:
        """Some member has found that only this many of the latest examples still hold."""

    def patience(self) -> int:
        """As for a `Learner`."""
        return NEVER

    @abstractmethod
    def add_class(self) -> None:
        """Make room for the third class or a later one, which the problem already counts."""

    def block_offsets(self, weights: Floats) -> Floats | None:
        """What it adds to the weights of the filter's block, (positions, outputs)."""
        return None

    def other_weights(self, weights: Floats, top: int) -> Iterator[Weight]:
        return iter(())

    def importances(self, weights: Floats, curvature: float) -> Iterator[tuple[int, float]]:
        """For some columns, the variance of the margin that is owed to each. `curvature` is that of all rows."""
        return iter(())

    def size(self) -> dict[str, int]:
        return {}

    def forget_examples(self) -> None:
        """Keep no example, and predict as before."""

    def fork(self) -> None:
        """Fix whatever shards must agree on."""

    def held_back(self) -> int:
        """As for an `Estimator`."""
        return 0

    @abstractmethod
    def merge(self, forks: Sequence[Any], parts: Sequence[Part], kinds: Bytes, base: Floats) -> None:
        """Take on what its copies learned. `kinds` are the merged columns', and `base` is the base rate so far."""

    @abstractmethod
    def state(self, width: int) -> State: ...

    @abstractmethod
    def restore(self, stored: Stored, width: int) -> None: ...
