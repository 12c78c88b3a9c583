"""What a learner offers. Most are an `Estimator`, which `Supervised` makes into a `Learner`.

Both obey one rule: the same examples in the same order give the same bits, however they were cut into calls, and
whether or not the state was saved and restored, or predictions made, in between. Calls never overlap.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Faults, Input, Notice
from passonce.data.fields import Fields
from passonce.data.vocabulary import Vocabulary
from passonce.data.warmup import Examples
from passonce.errors import BadInput
from passonce.metrics.losses import Losses
from passonce.spec import Spec, Task
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Bytes, Flags, Floats, Indices, Ints, Rows

Served = Sequence[Json | None]  # for each row, the prediction that was made for it earlier, if any
NEVER = 2**62
NO_QUANTILES = "quantiles are for a regression by the learner auto, linear or 2sgd, which this model is not"

_no_fields = functools.cache(lambda: Fields(Vocabulary()))  # not at import, which must run no kernel


class Learner(ABC):
    """Learns from batches. Made from a spec alone; raises `BadInput` there for keys that do not go together."""

    spec_type: ClassVar[type[Spec]] = Spec
    input: ClassVar[Input] = "features"
    kept_pixels: ClassVar[int] = limits.KEPT_PIXELS  # if its input is images: larger ones are reduced as they are read
    fields: Fields | None = None
    supervised: ClassVar[bool] = False  # whether a row's label is one class or one quantity
    revisits = False  # whether it keeps examples, so that later passes are `revisit` and not `relearn`

    @property
    def task(self) -> Task | None:
        return None

    @property
    def token_columns(self) -> int:
        """If its input is tokens: how many columns each must have."""
        return 1

    @abstractmethod
    def sample(self) -> list[Json]:
        """A few made-up examples that this learner would accept. A throwaway copy learns them, to compile it."""

    @abstractmethod
    def check(self, batch: Batch, task: Task | None = None) -> Faults:
        """The rows that cannot be learned, supposing that all others are. Changes nothing."""

    @abstractmethod
    def learn(
        self, batch: Batch, served: Served | None = None, task: Task | None = None, delays: Ints | None = None
    ) -> Losses:
        """Predict, score and learn each row in turn. All passed `check`, and weigh more than 0.

        `served` holds predictions made earlier. The metrics, and the losses returned, are then of those.
        `delays` counts, for each row, the examples that have been learned since.
        """

    def use(self, spec: Any) -> None:
        """Go on under a spec that differs only in keys which can change while it keeps what it has learned."""
        self.spec = spec

    def patience(self) -> int:
        """How many more examples it can learn before one that takes long."""
        return NEVER

    def report(self) -> Json:
        """Keys of its own for the model's description."""
        return {}

    @abstractmethod
    def relearn(self, batch: Batch) -> None:
        """Learn rows again, in a later pass. The metrics ignore them."""

    def keep_all(self) -> None:
        """If it `revisits`: keep every example from now on. Its saved state still holds only a bounded window."""
        raise NotImplementedError

    def revisit(self) -> None:
        """If it `revisits`: make one more pass over the examples that it keeps."""
        raise NotImplementedError

    @abstractmethod
    def predict(self, batch: Batch, explain: bool = False) -> list[Json]:
        """One prediction a row, with `y` None while nothing has been learned. Changes nothing."""

    def predict_quantiles(self, batch: Batch, levels: Sequence[float], explain: bool = False) -> list[Json]:
        """As `predict`, with the `quantiles` of each label at these levels, which rise."""
        raise BadInput(NO_QUANTILES)

    def doubts(self, batch: Batch, labelled: bool, task: Task | None) -> list[Notice]:
        """What is odd about these rows, which are to be learned if they are `labelled`. Changes nothing."""
        return []

    def describe_fields(self) -> list[Json]:
        return []

    @abstractmethod
    def scorer(self) -> "Scorer":
        """A fresh scorer of this learner's predictions."""

    @abstractmethod
    def metrics(self) -> Json:
        """Test-then-train metrics over all examples, with those of the latest ones under `recent`."""

    @abstractmethod
    def reset_metrics(self) -> None:
        """Count afresh from the next example. No prediction changes."""

    def thresholds(self) -> Json:
        """With two classes: the `positive` one, and the tables of `thresholds` and of `reliability`."""
        return {}

    @abstractmethod
    def forget_examples(self) -> None:
        """Drop every example that it holds and go on predicting the same, or else raise `BadInput` to say why not."""

    @abstractmethod
    def weights(self, top: int) -> Json: ...

    @abstractmethod
    def size(self) -> dict[str, int]:
        """Counts such as `features` or `support_vectors`, and always the `kept_examples` that its state holds."""

    def notices(self) -> list[Notice]:
        return []

    @abstractmethod
    def state(self) -> State:
        """All that later results depend on. The arrays may be views of the live ones."""

    @abstractmethod
    def restore(self, stored: Stored) -> None:
        """Take on a saved state, in a learner just made from the same spec."""


class Scorer(ABC):
    """Tests a learner on labelled batches that it does not learn."""

    @abstractmethod
    def add(self, batch: Batch) -> None: ...

    @abstractmethod
    def report(self) -> Json:
        """The metrics, and any `warnings`."""


class Guess(NamedTuple):
    """An estimator's answers for n rows."""

    values: Floats  # (n, classes) probabilities or margins, of which the first largest wins; regression: (n, 1)
    std: Floats | None = None  # (n,), from a regressor that knows it
    ask: Flags | None = None  # (n,), whether the label is worth having


class Weight(NamedTuple):
    """That of a feature which an estimator made of a column, such as `hour` and `=7`."""

    column: int
    suffix: str
    values: Floats  # by output


class Part(NamedTuple):
    """What one shard has learned since `Estimator.fork`. The seed's columns and classes keep their numbers."""

    estimator: Any  # it has been given every class, even those that it never saw
    columns: Indices  # its column j is merged column columns[j]; none repeats, but ignore any sent below KINDS
    classes: Indices  # its class c is merged class classes[c]: a permutation, and the identity for two or fewer
    examples: int  # at least 1


class OneByOne(ABC):
    """An estimator at work on one example, which its caller writes anew, into the same arrays, before each call."""

    guess: Guess  # of the last call

    @abstractmethod
    def take(self, example: Examples) -> None:
        """The same arrays, with the kinds of new columns, which are about to be learned."""

    @abstractmethod
    def learn(self) -> None: ...

    @abstractmethod
    def predict(self) -> None: ...


class Estimator(ABC):
    """A classifier or regressor on numbered columns and numbered classes.

    It is made when the first example comes. A classifier then has one class; it is told of each further one just
    before that class's first row.
    """

    spec_type: ClassVar[type[Spec]] = Spec
    probabilistic = True  # whether a classifier's guesses are probabilities, or margins
    asks: ClassVar[bool] = False  # whether its guesses have `ask`
    deviates: ClassVar[bool] = False  # whether a regressor's guesses have `std`
    revisits: ClassVar[bool] = False  # as for a `Learner`, and so are `keep_all` and `revisit`
    settles_after: ClassVar[int | None] = None  # the examples that fix its scaling; None if it cannot `merge`
    sample_rows: ClassVar[int] = 40  # that it must learn to have run all its kernels
    makes_codes: ClassVar[bool] = False  # whether it learns whole numbers as categories too, by itself
    most_outputs: ClassVar[int] = NEVER  # the classes that one feature may have weights for, on average
    class_limit_advice: ClassVar[str] = "is it the right field?"  # for a label past `most_classes`

    def __init__(self, spec: Any, task: Task) -> None:
        self.spec, self.task, self.classes = spec, task, 1
        self.name_of: Callable[[int], str] = str  # a column's name, once `Supervised` has set this
        self.fields = _no_fields()  # and the columns' fields

    @classmethod
    def tasks(cls, spec: Any) -> tuple[Task, ...]:
        """The tasks that this spec can do. Raises `BadInput` for keys that do not go together."""
        return ("classification", "regression")

    @classmethod
    def check(cls, spec: Any, batch: Batch, classes: int) -> Faults:
        """The rows that it cannot take, where `classes` is the count that it would have after the batch."""
        return {}

    @classmethod
    def code_value(cls, spec: Any) -> float:
        """Unless this is 0, a field of whole numbers reaches it as a category too, with this value."""
        return 0.0

    @classmethod
    def sees_unknown_fields(cls, spec: Any) -> bool:
        """Whether a field that was never learned should move its predictions, as it moves a distance."""
        return False

    @classmethod
    def most_classes(cls, spec: Any) -> int | None:
        return None

    @classmethod
    def most_features(cls, spec: Any, classes: int) -> tuple[int, str] | None:
        """If memory would run out before `max_features`: the features that it can hold, and the reason to give."""
        return None

    @abstractmethod
    def add_class(self) -> None:
        """Make room for class number `self.classes`, and count it."""

    @abstractmethod
    def learn(self, rows: Rows, y: Floats, weights: Floats) -> Guess:
        """Learn the rows in turn, and return the guess made for each just before. `y` is class numbers or targets."""

    def learn_late(self, rows: Rows, y: Floats, weights: Floats, delays: Ints) -> Guess:
        """As `learn`, for rows that were predicted this many examples ago."""
        return self.learn(rows, y, weights)

    def relearn(self, rows: Rows, y: Floats, weights: Floats) -> Guess:
        """As `learn`, in a later pass."""
        return self.learn(rows, y, weights)

    @abstractmethod
    def predict(self, rows: Rows) -> Guess: ...

    def one_by_one(self, example: Examples) -> OneByOne | None:
        """If it has a quicker way with such calls, which holds until it is called in any other."""
        return None

    @abstractmethod
    def coefficients(self, width: int) -> Floats:
        """(width, outputs): each column's weight, by which users rank features. Two classes have one output.

        It may stop short of `width`, if `other_weights` has the rest.
        """

    def other_weights(self, width: int, top: int) -> Iterable[Weight]:
        """Those of the features that it made itself: at least the `top` largest."""
        return ()

    def standard_units(self, width: int) -> tuple[Floats, Floats]:
        """Each number's centre, and how much of it a coefficient is for: NaN and 0 where it is taken as it was sent."""
        return np.full(width, np.nan), np.zeros(width)

    def coefficient_unit(self) -> float:
        """What a coefficient of 1 adds to an output, if it scales its targets and leaves its coefficients so."""
        return 1.0

    def base(self) -> Floats | None:
        """Each output, for a row whose features are all 0 in its own units."""
        return None

    def importances(self, width: int) -> Floats | None:
        """The variance of its outputs that is owed to each column."""
        return None

    def size(self) -> dict[str, int]:
        """Its own counts, with `kept_examples` if it holds any."""
        return {}

    def patience(self) -> int:
        """As for a `Learner`, and so are `report`, `notices` and `forget_examples`."""
        return NEVER

    def report(self) -> Json:
        return {}

    def notices(self) -> list[Notice]:
        return []

    def forget_examples(self) -> None:
        raise BadInput(f"a {self.spec.learner} model cannot be exported")

    def keep_all(self) -> None:
        raise NotImplementedError

    def revisit(self) -> None:
        raise NotImplementedError

    def fork(self) -> None:
        """Fix whatever shards must agree on. Each then goes on from a saved and restored copy of this seed."""
        raise NotImplementedError

    def held_back(self) -> int:
        """How many examples the shards should leave to be learned after the merge, for what cannot be merged."""
        return 0

    def merge(self, parts: Sequence[Part], kinds: Bytes) -> None:
        """Add to this seed what its copies learned. It has been given every class; `kinds` are the merged columns'."""
        raise NotImplementedError

    @abstractmethod
    def state(self, width: int) -> State:
        """All that later results depend on, cut to `width` columns and free of spare room."""

    @abstractmethod
    def restore(self, stored: Stored, width: int) -> None:
        """Take on a saved state, in an estimator just made. `self.classes` is set already."""
