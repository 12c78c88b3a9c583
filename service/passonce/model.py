"""The library: a model that learns, predicts, saves and loads, with no server."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import msgspec
import numpy as np

from passonce import files, learners, migrations, packing, readers
from passonce.data.batch import Batch, Faults, Input, Notice
from passonce.data.fields import never_met
from passonce.data.label_sets import begins_with_list
from passonce.errors import BadInput, BadSnapshot
from passonce.learners.base.intervals import levels_of
from passonce.learners.base.protocol import Learner, Served
from passonce.lone import Lone
from passonce.metrics.curve import Curve
from passonce.metrics.losses import BASELINE, Losses
from passonce.readers import decisions
from passonce.spec import Spec, Task
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Ints

if TYPE_CHECKING:
    from passonce.learners.choosing.chooser import Chooser
    from passonce.learners.reader.learner import Reader

SNAPSHOT, SNAPSHOT_VERSION = migrations.SNAPSHOT, migrations.FORMAT
MOST_WARNINGS = 50
MOST_READINGS = 8  # that are remembered


class Model:
    """A spec and what has been learned under it. Calls from several threads need a lock around them.

    >>> model = Model()
    >>> model.learn(["win a free prize", "see you at lunch"], ["spam", "ham"])
    2
    >>> model.predict("a free prize")["y"]
    'spam'
    """

    def __init__(self, spec: Mapping[str, Any] | None = None, **keys: Any) -> None:
        self._spec = learners.parse_spec({**spec, **keys} if isinstance(spec, Mapping) else spec or keys)
        self._learner, self._lone = learners.build(self.spec), cast(Lone | None, None)
        self.version = 0  # the number of examples learned
        self.notices: list[Notice] = []
        self.met: set[str] = set()  # the columns with a role that have turned up
        self._history = Curve()
        self._readings: dict[object, readers.Reading] = {}

    def learn(self, x: Any, y: Any = None, weight: Any = None, *, task: Task | None = None) -> int:
        """Learn one example or many, all or nothing, and return the new version.

        One example is a dict, a text or a vector. Many are a list of those, a matrix (dense or sparse) or a frame.
        """
        if self._lone and type(x) is dict and not task and self._lone.learn(x, y, 1 if weight is None else weight):
            self.version += 1
            return self.version
        batch = readers.from_python(x, y, weight, self.reading({"task": task} if task == "multilabel" else None)).batch
        doubts = self.doubts(batch, True, task)
        self.learn_batch(batch, task=task)
        self._expect_more(x)
        _issue(doubts)
        return self.version

    def predict(self, x: Any, *, explain: bool = False, quantiles: Any = None) -> Any:
        """A dict with the prediction under `y`; for many examples, a list of them.

        `quantiles` are levels, such as `[0.05, 0.95]`, at which a regression gives the quantiles of its label.
        """
        if self._lone and type(x) is dict and not explain and quantiles is None and (answer := self._lone.predict(x)):
            return answer
        parsed = readers.from_python(x, None, None, self.reading(labelled=False))
        answers = self.predict_batch(parsed.batch, explain, () if quantiles is None else levels_of(quantiles))
        _issue(self.doubts(parsed.batch))
        self._expect_more(x)
        return answers[0] if parsed.single else answers

    def choose(self, x: Any, candidates: Any, *, id: str | int | None = None) -> Json:
        """The `choice` among the candidates, its `probability`, the `ranking` and the `scores`. An `id` explores."""
        chooser, reading = self.chooser(), self.reading({"task": "choice"}, labelled=False)
        batch = decisions.offer_from_python(x, candidates, id, reading).batch
        (answer,) = chooser.choose(batch, self.version)
        _issue(self.doubts(batch))
        return answer

    def learn_decisions(self, made: Any) -> int:
        """One dict or many, with `x`, `candidates`, `choice`, `probability` and the reward `y`. As `learn` does."""
        self.chooser()
        batch = decisions.from_python(made, self.reading({"task": "choice"})).batch
        doubts = self.doubts(batch, True)
        self.learn_batch(batch)
        _issue(doubts)
        return self.version

    def start_from(self, convnet: "Model") -> None:
        """Give a new `reader` the recogniser of a `convnet` that has learned single characters."""
        if self.spec.learner != "reader":
            raise BadInput("only a reader can start from another model")
        cast("Reader", self.learner).start_from(convnet.learner)

    def fields(self) -> Json:
        """The name and the kind of each field, and how many examples had it."""
        return {"fields": self.learner.describe_fields()}

    def weights(self, top: int = 50) -> Json:
        return self.learner.weights(top)

    def curve(self) -> Json:
        """The learning curve: each metric's mean between the counts in `examples`, and where `drift` was seen."""
        return self.history.report()

    def thresholds(self) -> Json:
        """For two classes: precision and recall by threshold, and how often each band of probability came true."""
        return {"thresholds": [], "reliability": []} | self.learner.thresholds()

    def reset_metrics(self) -> None:
        """Start `metrics`, `thresholds`, the curve and its drift alarm afresh. No prediction changes."""
        self.learner.reset_metrics()
        self._history = Curve(self.version)

    def exported(self) -> Self:
        """A copy that predicts the same and holds no example. A kernel machine raises `BadInput`."""
        copy = self.from_bytes(self.to_bytes())
        copy.learner.forget_examples()
        return copy

    @property
    def learner(self) -> Learner:
        self._leave_short_road()
        return self._learner

    @learner.setter
    def learner(self, learner: Learner) -> None:
        self._learner = learner

    @property
    def history(self) -> Curve:
        self._leave_short_road()
        return self._history

    def _expect_more(self, x: Any) -> None:
        if type(x) is dict:
            self._lone = Lone.of(self.learner, self.reading(labelled=False), self.history)

    def _leave_short_road(self) -> None:
        if lone := self._lone:
            self._lone = None
            lone.score()

    @property
    def spec(self) -> Spec:
        return self._spec

    @spec.setter
    def spec(self, spec: Spec) -> None:
        self._spec = spec
        self._readings = {}
        self.learner.use(spec)

    @property
    def task(self) -> Task | None:
        """None until it is settled, and for learners that neither classify nor regress."""
        return self.learner.task

    @property
    def metrics(self) -> Json:
        return self.learner.metrics()

    @property
    def warnings(self) -> list[Json]:
        fields = self.learner.fields  # a role may have been given after its field was learned
        unmet = [name for name in self.spec.columns or () if name not in self.met]
        unmet = [name for name in unmet if not fields or fields.spelling(name) is None]
        own = self.notices + (never_met(unmet) if self.version and self.learner.input == "features" else [])
        return [notice._asdict() for notice in dict.fromkeys(own + self.learner.notices() + self.history.notices())]

    def describe(self) -> Json:
        size = {"bytes": _bytes_of(self.learner.state()), **self.learner.size()}
        spec = msgspec.to_builtins(self.spec)
        found = {"spec": spec, "version": self.version, "metrics": self.metrics, "size": size}
        return found | self.learner.report() | {"warnings": self.warnings}

    def save(self, path: str | os.PathLike[str]) -> None:
        files.replace(Path(path), packing.pack(self.state(), SNAPSHOT, SNAPSHOT_VERSION))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_bytes(Path(path).read_bytes())

    def to_bytes(self) -> bytes:
        return b"".join(packing.pack(self.state(), SNAPSHOT, SNAPSHOT_VERSION))

    @classmethod
    def from_bytes(cls, data: packing.Buffer) -> Self:
        stored, _ = packing.unpack(bytes(data), SNAPSHOT, SNAPSHOT_VERSION)  # read-only, so each array is copied
        return cls.restored(stored)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles go through a snapshot."""
        return type(self).from_bytes, (self.to_bytes(),)

    # What follows works on batches, for the service and the command line.

    def takes(self, input: Input) -> bool:
        """A new model may take decisions or images too, and the first of those makes it a model of them."""
        if input == self.learner.input:
            return True
        if input == "images":
            return self._is_fresh and self.spec.learner in learners.OF_IMAGES
        if self.learner.input == "images":
            return False
        return input == "decisions" and not self.task and self.spec.learner in learners.CHOOSERS

    def settle(self, input: Input) -> None:
        """Become a model of this input, which it `takes`."""
        self.learner = self._learner_of(input)

    def chooser(self) -> "Chooser":
        """Its learner, or the one that its first decision would give it."""
        if not self.takes("decisions"):
            raise BadInput('this model does not choose among candidates: use another, with "task": "choice"')
        return cast("Chooser", self._learner_of("decisions"))

    @property
    def _is_fresh(self) -> bool:
        return not self.version and self.learner.input == "features"

    def _learner_of(self, input: Input) -> Learner:
        if input == self.learner.input:
            return self.learner
        self._require(input)
        return learners.of_images(self.spec) if input == "images" else learners.build(self.spec, choosing=True)

    def _require(self, input: Input) -> None:
        if not self.takes(input):
            advice = ": use a new model, of the learner convnet, lasvm or reader" if input == "images" else ""
            raise BadInput(f"these examples were read as {input}, and this model takes {self.learner.input}{advice}")

    def _learner_for(self, batch: Batch, task: Task | None) -> Learner:
        """A first label that is a list makes a model with no task one of several labels."""
        is_open = not self.task and batch.input == "features" and self.spec.learner in learners.OF_SETS
        if is_open and (task == "multilabel" or not task and begins_with_list(batch.y)):
            return learners.of_sets(self.spec)
        return self._learner_of(batch.input)

    def predict_batch(self, batch: Batch, explain: bool = False, levels: Sequence[float] = ()) -> list[Json]:
        learner = self._learner_of(batch.input)
        return learner.predict_quantiles(batch, levels, explain) if levels else learner.predict(batch, explain)

    def reading(self, options: Mapping[str, str] | None = None, labelled: bool = True) -> readers.Reading:
        """How to read examples for this model, given a request's options."""
        learner, options, can_choose = self.learner, options or {}, self.takes("decisions")
        options = {**options, "task": "multilabel"} if self.task == "multilabel" else options
        fields, input = learner.fields, "decisions" if can_choose and options.get("task") == "choice" else learner.input
        key = (
            labelled,
            input,
            can_choose,
            self._is_fresh,
            fields and (fields.vocabulary.finished, not labelled and fields.is_one_text),
            learner.token_columns,
            *options.items(),
        )
        if (reading := (readings := self._readings).get(key)) is None:
            reading = readers.Reading.of(self.spec, input, options, labelled, fields)
            reading = reading.but(undecided=True) if can_choose and labelled and input == "features" else reading
            reading = reading.but(token_columns=self.learner.token_columns) if reading.input == "tokens" else reading
            reading = reading.but(fresh=self._is_fresh and input == "features", kept_pixels=learner.kept_pixels)
            if len(readings) >= MOST_READINGS:
                readings.clear()
            readings[key] = reading
        return reading

    def check(self, batch: Batch, task: Task | None = None) -> Faults:
        """The rows that cannot be learned. Raises `BadInput` if none can, for a reason that is no one row's."""
        self._require(batch.input)
        counted = batch.counted()
        faults = self._learner_for(counted, task).check(counted, task) if len(counted) else {}
        if faults and not (task or self.task) and begins_with_list(counted.y):
            rest = counted.without(list(faults))
            if len(rest) and not begins_with_list(rest.y):  # so they would settle another task
                raise counted.first_fault(faults)
        if faults and counted is not batch:
            rows = np.flatnonzero(batch.weights).tolist()
            return {rows[row]: reason for row, reason in faults.items()}
        return faults

    def doubts(self, batch: Batch, labelled: bool = False, task: Task | None = None) -> list[Notice]:
        """What is odd about rows that are about to be predicted, or learned. Changes nothing."""
        if batch.input != self.learner.input or not len(batch):
            return batch.notices
        whole = batch if batch.bare is None else batch.take(np.flatnonzero(~batch.bare))
        return batch.notices + self.learner.doubts(whole, labelled, task)

    def learn_batch(self, batch: Batch, *, task: Task | None = None) -> None:
        if faults := self.check(batch, task):
            raise batch.first_fault(faults)
        self.learn_checked(batch, task=task)

    def learn_checked(
        self, batch: Batch, served: Served | None = None, task: Task | None = None, delays: Ints | None = None
    ) -> Losses:
        """Learn rows that passed `check`. Returns the losses of those that weigh more than 0."""
        for notice in batch.notices:
            self.warn(notice)
        counted = batch.counted()
        if not len(counted):
            return {}
        self.learner = self._learner_for(counted, task)
        if self.spec.columns and batch.input == "features":
            self.met.update(name for name in batch.x.met if name in self.spec.columns)
        if served and counted is not batch:
            served = [served[row] for row in np.flatnonzero(batch.weights).tolist()]
        losses = self.learner.learn(counted, served, task, None if delays is None else delays[batch.weights > 0])
        self.history.add(losses, counted.weights)
        losses.pop(BASELINE, None)
        self.version += len(counted)
        return losses

    def relearn(self, batch: Batch) -> None:
        """Learn rows again, in a later pass. The version and the metrics count an example once."""
        if len(counted := batch.counted()):
            self.learner.relearn(counted)

    def warn(self, notice: Notice) -> None:
        if notice not in self.notices:
            self.notices = [*self.notices, notice][-MOST_WARNINGS:]

    def take_over_from(self, leader: "Model") -> None:
        """Stop following. Unless its own spec says otherwise, it reads requests and awaits labels as the leader did."""
        keys = ("pending", "label", "columns", "decimal", "date_order", "table_width")
        inherited = {key: getattr(leader.spec, key) for key in keys if getattr(self.spec, key) is None}
        inherited |= {"exact_values": True} if leader.spec.exact_values else {}  # all that it learned was read so
        self.spec = msgspec.structs.replace(self.spec, follows=None, topic=leader.spec.topic, **inherited)
        self.met |= leader.met

    def state(self) -> State:
        spec = msgspec.to_builtins(self.spec)
        parts: State = {"learner": self.learner.state(), "curve": self.history.state()}
        parts |= {"input": "images"} if self.learner.input == "images" else {}
        return {"spec": spec, "version": self.version, "notices": self.notices, "met": sorted(self.met), **parts}

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        try:
            model = cls(stored.value("spec", dict[str, Any]))
        except BadInput as error:
            raise BadSnapshot(f"the snapshot's spec is refused: {error}") from None
        if "input" in stored and model.takes("images"):
            model.settle("images")
        model.version = stored.count("version")
        model.notices = stored.value("notices", list[Notice])[-MOST_WARNINGS:]
        model.met = stored.value("met", set[str])
        if stored.part("learner").state.get("task") == "choice" and model.takes("decisions"):
            model.settle("decisions")
        if stored.part("learner").state.get("task") == "multilabel" and model.spec.learner in learners.OF_SETS:
            model.learner = model.learner if model.task else learners.of_sets(model.spec)
        model.learner.restore(stored.part("learner"))
        model.history.restore(stored.part("curve"))
        return model


def _issue(doubts: list[Notice]) -> None:
    for doubt in doubts:
        warnings.warn(doubt.detail, UserWarning, stacklevel=3)


def _bytes_of(state: State) -> int:
    return sum(_bytes_of(part) if isinstance(part, dict) else getattr(part, "nbytes", 0) for part in state.values())
