"""A name's model, and what outlives a restore or a promotion: stream positions, idempotency keys and waiting ids."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from passonce.data.batch import Batch, Notice
from passonce.errors import NotFound
from passonce.model import Model
from passonce.spec import PendingSpec, Task
from passonce.state import Json, State, Stored
from passonce.store.events import Forwarded, Position, Refused
from passonce.store.hosted.comparison import Comparison
from passonce.store.hosted.sample import Sample
from passonce.store.hosted.timeslices import FairLock, Slicer
from passonce.store.hosted.waiting import Waiting
from passonce.store.snapshots import Snapshots

Forward = Callable[[Forwarded], None]  # passes on to the challengers what a model has learned, or was asked


class Cursor(msgspec.Struct, frozen=True):
    """How far one source has been read, and which entries of the last read are owed a dead letter."""

    position: Position = {}
    refused: Refused = []


class Summary(msgspec.Struct, gc=False):
    """What a server must know of a model that is not loaded."""

    exists: bool = False
    task: Task | None = None
    fed: int = 0
    leader: str | None = None
    followed: int = 0
    cursors: dict[str, Cursor] = {}
    dead_letters: int = 0
    expires: float | None = None  # when its oldest id has waited long enough
    # These are filled in when they are needed.
    description: str = ""  # as JSON
    bytes: int = 0
    used: float = 0


class HostedModel:
    """One thread applies events to it. Others may use the model while they hold `lock`."""

    def __init__(self, name: str, snapshots: Snapshots | None = None, forward: Forward | None = None) -> None:
        self.name, self.snapshots, self.forward = name, snapshots, forward
        self.lock, self.learning, self.predicting = FairLock(), Slicer(), Slicer()
        self.poisoned: dict[int, set[int]] = {}  # by step, the parts that raised when last applied
        self.refusing = False  # whether it is passing over a record that kills the process
        self.doomed = False  # whether it is about to be deleted
        self.most_fed = 2**62  # where it stops, if it is being rebuilt as it was in the past
        self.model: Model | None = None
        self.steps = 0  # events applied
        self.fed = 0  # examples learned under this name, by whichever model
        self.asked = 0  # predictions with an id
        self.replies: OrderedDict[str, Json] = OrderedDict()  # by idempotency key
        self.waiting, self.sample = Waiting(), Sample()
        self.comparison: Comparison | None = None
        self.held: list[Batch] | None = None  # the latest examples, while a promotion is under way
        self.cursors: dict[str, Cursor] = {}  # by source
        self.digests: dict[str, bytearray] = {}  # by source, of the latest entries
        self.dead_letters = 0
        self.unmatched = 0  # labels from streams whose ids waited for none

    def require_model(self) -> Model:
        if self.model is None:
            raise NotFound(f"there is no model {self.name!r}")
        return self.model

    @property
    def pending(self) -> PendingSpec:
        return (self.model and self.model.spec.pending) or PendingSpec()

    def describe(self) -> Json:
        with self.lock:
            description = {"name": self.name, **self.require_model().describe(), "pending": len(self.waiting)}
            description |= {"unmatched_labels": self.unmatched} if self.unmatched else {}
            return description | ({"comparison": self.comparison.report()} if self.comparison else {})

    def summary(self) -> Summary:
        model, comparison = self.model, self.comparison
        leader, followed = (comparison.leader, comparison.followed) if comparison else (None, 0)
        expires = self.waiting.oldest + self.pending.seconds if self.waiting else None
        task = model.task if model else None
        return Summary(bool(model), task, self.fed, leader, followed, self.cursors, self.dead_letters, expires)

    def emptied(self) -> Model:
        """The model as it was before its first example."""
        return Model(msgspec.to_builtins(self.require_model().spec))

    def warn(self, kind: str, detail: str) -> None:
        if self.model:
            self.model.warn(Notice(kind, detail))

    def install(self, model: Model | None, since: int = 0) -> None:
        """Serve this model. If it is a challenger, it follows its leader from the example `since` on."""
        if not (model and self.model and model.learner.input == self.model.learner.input):
            self.waiting, self.sample = Waiting(), Sample()
        elif not model.version:
            self.sample = Sample()
        self.doomed = False
        with self.lock:
            self.model, self.held, self.learning, self.predicting = model, None, Slicer(), Slicer()
            self.comparison = Comparison(model.spec.follows, since) if model and model.spec.follows else None

    def state(self) -> State:
        """The model's state, with the rest in a branch of its own."""
        with self.lock:
            model = self.model.state() if self.model else {}
        own: State = {name: getattr(self, name) for name in _PLAIN}
        own["replies"] = list(self.replies.items())
        own["waiting"], own["sample"] = self.waiting.state(), self.sample.state()
        own["held"] = None if self.held is None else {str(n): batch.state() for n, batch in enumerate(self.held)}
        own["digests"] = {source: np.frombuffer(bytes(data), np.uint8) for source, data in self.digests.items()}
        return {**model, "hosted": own}

    def restore(self, stored: Stored) -> None:
        own, waiting = stored.part("hosted"), Waiting()
        waiting.restore(own.part("waiting"))
        loaded = {name: own.value(name, kind) for name, kind in _PLAIN.items()} | {
            "model": Model.restored(stored) if "spec" in stored else None,
            "replies": OrderedDict(own.value("replies", list[tuple[str, Json]])),
            "waiting": waiting,
            "sample": Sample.restored(own.part("sample")) if "sample" in own else Sample(),
            "doomed": False,
            "digests": {source: bytearray(data) for source, data in own.part("digests").state.items()},
            "held": _batches(own.part("held")) if "held" in own else None,
        }
        with self.lock:
            vars(self).update(loaded)


_PLAIN: dict[str, Any] = {
    "steps": int,
    "fed": int,
    "asked": int,
    "comparison": Comparison | None,
    "cursors": dict[str, Cursor],
    "dead_letters": int,
    "unmatched": int,
}


def _batches(stored: Stored) -> list[Batch]:
    return [Batch.restored(stored.part(str(n))) for n in range(len(stored.state))]
