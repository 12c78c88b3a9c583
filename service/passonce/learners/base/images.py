"""Makes an `ImageEstimator` into a `Learner`: gives it class numbers, and scores and words its guesses."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Faults, Notice
from passonce.data.classes import Classes, faults_at, label_faults
from passonce.data.inputs.images import Images, image_field
from passonce.errors import BadInput
from passonce.learners.base.answers import answers_of, values_of
from passonce.learners.base.protocol import NEVER, Guess, Learner, Scorer, Served
from passonce.learners.base.scorers import ClassScorer
from passonce.learners.base.supervised import NO_THRESHOLD
from passonce.metrics.label_warnings import Order, Spellings
from passonce.metrics.losses import Losses, joined
from passonce.metrics.scores import LIKELIEST, ClassMetrics, decision_for
from passonce.spec import Spec, Task
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Floats, Ints


class ImageEstimator(ABC):
    """A classifier of images into numbered classes. What it shares with an `Estimator` means the same."""

    spec_type: ClassVar[type[Spec]] = Spec
    task: Task = "classification"
    probabilistic = True
    asks: ClassVar[bool] = False

    def __init__(self, spec: Any) -> None:
        self.spec, self.classes = spec, 1

    @classmethod
    def most_classes(cls, spec: Any) -> int:
        return limits.CLASSES

    @abstractmethod
    def add_class(self) -> None: ...

    @abstractmethod
    def learn(self, images: Images, y: Floats, weights: Floats) -> Guess: ...

    def relearn(self, images: Images, y: Floats, weights: Floats) -> Guess:
        return self.learn(images, y, weights)

    @abstractmethod
    def predict(self, images: Images) -> Guess: ...

    def doubts(self, images: Images) -> list[Notice]:
        """What is odd about images that are to be predicted."""
        return []

    def weights(self, top: int) -> Json:
        return {"weights": []}

    @abstractmethod
    def size(self) -> dict[str, int]: ...

    def patience(self) -> int:
        return NEVER

    def report(self) -> Json:
        return {}

    def notices(self) -> list[Notice]:
        return []

    @abstractmethod
    def forget_examples(self) -> None: ...

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def restore(self, stored: Stored) -> None: ...


class ImageClassifier(Learner):
    input = "images"
    supervised = True

    def __init__(self, spec: Spec, estimator_type: type[ImageEstimator]) -> None:
        _require_classification(spec.task)
        if spec.threshold is not None and not estimator_type.probabilistic:
            raise BadInput(NO_THRESHOLD)
        self.spec, self.estimator_type, self.most = spec, estimator_type, estimator_type.most_classes(spec)
        self.estimator: ImageEstimator | None = None  # until the first example
        self.classes, self.scores = Classes(spec.exact_labels), ClassMetrics(estimator_type.probabilistic)
        self.order, self.spellings = Order(self.most), Spellings()

    @property
    def task(self) -> Task:
        return "classification"

    def sample(self) -> list[Json]:
        return [{"x": [[0, 255], [255 * (n % 2), 0]], "y": "ab"[n % 2]} for n in range(4)]

    def check(self, batch: Batch, task: Task | None = None) -> Faults:
        _require_classification(task)
        if self.classes.known(batch.y) is not None:
            return {}
        faults = label_faults(batch.y, "classification")
        rows = np.delete(np.arange(len(batch)), list(faults))
        reason = f"this label would be class {self.most + 1}, and the limit is {self.most}: is it the right field?"
        surplus = faults_at(self.classes.encode(batch.y.take(rows))[0] >= self.most, reason)
        return faults | {int(rows[row]): reason for row in surplus}

    def learn(
        self, batch: Batch, served: Served | None = None, task: Task | None = None, delays: Ints | None = None
    ) -> Losses:
        runs = []
        for rows, values, y in self._learn(batch, again=False):
            assert self.estimator
            if served:
                values = values_of(self.estimator, self.classes, served[rows], values)
            decision = decision_for(self.classes.keys, self.spec.threshold) if self._is_thresholded() else LIKELIEST
            runs.append(self.scores.add(values, y, batch.weights[rows], decision))
            self.order.add(y)
        return joined(runs)

    def relearn(self, batch: Batch) -> None:
        for _ in self._learn(batch, again=True):
            self.scores.make_room(len(self.classes))

    def predict(self, batch: Batch, explain: bool = False) -> list[Json]:
        if self.estimator is None:
            return [{"y": None, "ask": True} if self.estimator_type.asks else {"y": None} for _ in range(len(batch))]
        guess = self.estimator.predict(batch.x)
        choices = guess.values.argmax(axis=1)
        if self._is_thresholded():
            positive = self.scores.positive(self.classes.keys)
            choices = ((guess.values[:, positive] >= self.spec.threshold) == positive).astype(np.int64)
        return answers_of(self.estimator, self.classes, guess, choices)

    def use(self, spec: Spec) -> None:
        self.spec = spec
        if self.estimator:
            self.estimator.spec = spec

    def patience(self) -> int:
        return self.estimator.patience() if self.estimator else NEVER

    def report(self) -> Json:
        return self.estimator.report() if self.estimator else {}

    def doubts(self, batch: Batch, labelled: bool, task: Task | None) -> list[Notice]:
        return self.estimator.doubts(batch.x) if self.estimator and len(batch) and not labelled else []

    def describe_fields(self) -> list[Json]:
        return [image_field(self.scores.rows)] if self.estimator else []

    def scorer(self) -> Scorer:
        if (estimator := self.estimator) is None:
            raise BadInput("this model has learned nothing, so there is nothing to test")
        return ClassScorer(lambda x: estimator.predict(x).values, self.classes, self.scores, self.spec.threshold)

    def metrics(self) -> Json:
        return self.scores.report(self.classes.keys)

    def reset_metrics(self) -> None:
        self.scores.reset()

    def thresholds(self) -> Json:
        positive = self.scores.positive(self.classes.keys)
        return {} if positive is None else {"positive": self.classes.keys[positive], **self.scores.tables(positive)}

    def forget_examples(self) -> None:
        if self.estimator:
            self.estimator.forget_examples()
            self.scores.tally.forget_rows()

    def weights(self, top: int) -> Json:
        return self.estimator.weights(top) if self.estimator else {"weights": []}

    def size(self) -> dict[str, int]:
        return {"kept_examples": 0} | (self.estimator.size() if self.estimator else {})

    def notices(self) -> list[Notice]:
        own = self.estimator.notices() if self.estimator else []
        if self.spec.threshold is not None and len(self.classes) > 2:
            own = [*own, Notice("threshold", NO_THRESHOLD)]
        return self.order.notices() + self.spellings.notices() + own

    def state(self) -> State:
        if self.estimator is None:
            return {}
        return {
            "classes": self.classes.labels,
            "estimator": self.estimator.state(),
            "metrics": self.scores.state(),
            "order": self.order.state(len(self.classes)),
            "spellings": self.spellings.state(),
        }

    def restore(self, stored: Stored) -> None:
        if "estimator" not in stored:
            return
        self.classes = Classes(self.spec.exact_labels, stored.value("classes", list[str | bool | int | float]))
        stored.require(1 <= len(self.classes) == len(self.classes.numbers) <= self.most, "classes")
        self.estimator = self.estimator_type(self.spec)
        self.estimator.classes = len(self.classes)
        self.estimator.restore(stored.part("estimator"))
        self.scores.restore(stored.part("metrics"), len(self.classes))
        self.order.restore(stored.part("order"), len(self.classes))
        self.spellings.restore(stored.part("spellings"))

    def _is_thresholded(self) -> bool:
        return self.spec.threshold is not None and len(self.classes) == 2

    def _learn(self, batch: Batch, again: bool) -> Iterator[tuple[slice, Floats, Floats]]:
        """Learn each run of rows, and yield its place, its guesses and its classes. A new class starts a run."""
        self.estimator = estimator = self.estimator or self.estimator_type(self.spec)
        arrivals: list[int] = []
        if (y := self.classes.known(batch.y)) is None:
            y, arrivals = self.classes.encode(batch.y)
            self.spellings.add(batch.y, self.classes)
        for start, stop in pairwise(sorted({0, *arrivals, len(batch)})):
            if start in arrivals:
                if self.classes:
                    estimator.add_class()
                self.classes.add(batch.y[start])
            rows, learn = slice(start, stop), estimator.relearn if again else estimator.learn
            values = np.array(learn(batch.x.slice(start, stop), y[rows], batch.weights[rows]).values, np.float64)
            if start in arrivals:
                values[0, -1] = np.nan  # it could not have been guessed
            yield rows, values, y[rows]


def _require_classification(task: Task | None) -> None:
    if task not in (None, "classification"):
        raise BadInput(f"a model of images gives each one class, and cannot do task={task}")
