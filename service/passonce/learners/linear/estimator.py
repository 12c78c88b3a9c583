"""What `sgd`, `sag`, `gd` and `2gd` share: the loss, the units, the warm-up, and the wording of scores as guesses."""

from abc import abstractmethod
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from msgspec import Meta

from passonce.data.scaling import HUGE, StandardUnits, Units, median
from passonce.data.warmup import Examples, WarmUp
from passonce.learners.base.protocol import Estimator, Guess
from passonce.spec import Spec, Task
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import Flags, Floats, Rows
from passonce_kernels.linear import losses

LOSSES = {
    "log": losses.LOG,
    "hinge": losses.HINGE,
    "squared_hinge": losses.SQUARED_HINGE,
    "squared": losses.SQUARED,
    "huber": losses.HUBER,
}
SOUND = (-1e150, 1e150)  # stored weights; times a feature, they are still finite


class LinearSpec(Spec, frozen=True, kw_only=True, omit_defaults=True):
    # `log` (the default), `hinge` or `squared_hinge` for classes; `squared` (the default) or `huber` for quantities.
    loss: Literal["log", "hinge", "squared_hinge", "squared", "huber"] | None = None
    # The L2 penalty. If it is given, features are not scaled.
    l2: Annotated[float, Meta(ge=0, le=1e12)] | None = None


class Usual(NamedTuple):
    """The sizes of a usual example, from which the constants follow."""

    square: float = 1.0  # ‖x‖²
    weight: float = 1.0
    bias_rate: float = 1.0  # the bias learns like the weight of a constant feature with this square

    @classmethod
    def of(cls, sample: Examples, l2: float) -> Self:
        squares, weight = sample.squares(), max(median(sample.weights), 1 / HUGE)
        entries = np.bincount(sample.row_of_entries(), sample.rows.values != 0, sample.y.size)
        squares, entries = squares[squares > 0], entries[squares > 0]
        # The bias is like a usual feature; or larger, if steps as short as l2 demands would leave it behind.
        bias_rate = max(median(squares / entries), 16 * l2 / weight, 1 / HUGE)
        return cls(max(median(squares), 1 / HUGE), weight, bias_rate)

    @property
    def size(self) -> float:
        """The curvature of its squared loss."""
        return self.weight * (self.square + self.bias_rate)


class Linear(Estimator):
    """Minimises mean(weight · loss(x·w + bias, y)) + l2/2 ‖w‖². A subclass sees examples in `self.units` only."""

    def __init__(self, spec: Any, task: Task) -> None:
        super().__init__(spec, task)
        self.loss = LOSSES[spec.loss or ("squared" if task == "regression" else "log")]
        self.probabilistic = self.loss == losses.LOG
        self.units = StandardUnits(task == "regression", self._zero_when_absent) if spec.l2 is None else Units()
        self.warm_up, self.usual = WarmUp(), Usual()

    @classmethod
    def tasks(cls, spec: Any) -> tuple[Task, ...]:
        if spec.loss is None:
            return super().tasks(spec)
        return ("regression",) if LOSSES[spec.loss] >= losses.SQUARED else ("classification",)

    @classmethod
    def code_value(cls, spec: Any) -> float:
        """An objective that the user states is over the numbers as sent."""
        return float(spec.l2 is None and not getattr(spec, "penalty", None))

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    @property
    def labels(self) -> int | None:
        """The number of classes, or None in regression."""
        return None if self.task == "regression" else self.classes

    @abstractmethod
    def start(self, sample: Examples) -> None:
        """Forget everything, and pick constants from the sample, which will be learned next."""

    @abstractmethod
    def update(self, examples: Examples) -> Floats:
        """Learn the examples in turn, and return the (n, outputs) scores that each had just before."""

    @abstractmethod
    def scores(self, rows: Rows) -> Floats: ...

    def learn(self, rows: Rows, y: Floats, weights: Floats) -> Guess:
        guesses = []
        for run, sample in self.warm_up.split(Examples(rows, y, weights)):
            guesses.append(self._values(self.update(self.units.learn(run))))
            if sample:
                self.units.fit(sample)
                sample = self.units.learn(sample)
                self.usual = Usual.of(sample, self.spec.l2 or 0)
                self.start(sample)
                self.update(sample)
        return Guess(guesses[0] if len(guesses) == 1 else np.concatenate(guesses))

    def predict(self, rows: Rows) -> Guess:
        return Guess(self._values(self.scores(self.units.convert(rows))))

    def standard_units(self, width: int) -> tuple[Floats, Floats]:
        if not isinstance(self.units, StandardUnits):
            return super().standard_units(width)
        centres, spreads, _ = grown(self.units.table, width)[:width].T
        return centres, np.where(spreads > 0, spreads, self.units.shared)

    def coefficient_unit(self) -> float:
        return float(self.units.target[1]) if isinstance(self.units, StandardUnits) else 1.0

    def size(self) -> dict[str, int]:
        return {"kept_examples": self.warm_up.held}

    def forget_examples(self) -> None:
        self.warm_up.kept = None

    def state(self, width: int) -> State:
        return {"units": self.units.state(width), "warm_up": self.warm_up.state(), "usual": np.array(self.usual)}

    def restore(self, stored: Stored, width: int) -> None:
        self.units.restore(stored.part("units"), width)
        self.warm_up.restore(stored.part("warm_up"), width, self.labels)
        self.usual = Usual(*stored.array("usual", np.float64, 3, within=(1 / HUGE, HUGE**3)).tolist())

    def with_new_class(self, table: Floats) -> Floats:
        """A (rows, outputs) table once `self.classes` has grown. The third class splits the one score in two."""
        if self.classes == 2:
            return table
        known = table * [-0.5, 0.5] + 0.0 if self.classes == 3 else table  # + 0.0 leaves no negative zeros
        return np.hstack([known, np.zeros((len(table), 1))])

    def _zero_when_absent(self, width: int) -> Flags:
        return self.fields.zero_when_absent(width)

    def _values(self, scores: Floats) -> Floats:
        if self.task == "regression":
            return self.units.targets(scores)
        return losses.by_class(scores, self.classes, self.probabilistic)
