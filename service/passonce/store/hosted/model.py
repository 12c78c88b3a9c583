"""A name's model, and what outlives a restore or a promotion: stream positions, idempotency keys and waiting ids."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import msgspec

from passonce import packing
from passonce.data.batch import Batch, Notice
from passonce.errors import NotFound
from passonce.model import SNAPSHOT, SNAPSHOT_VERSION, Model
from passonce.spec import PendingSpec
from passonce.state import Json, State, Stored
from passonce.store.events import Follow, Position, Refused
from passonce.store.hosted.comparison import Comparison
from passonce.store.hosted.timeslices import FairLock, Slicer
from passonce.store.hosted.waiting import Waiting
from passonce.store.snapshots import Snapshots

Forward = Callable[[Follow], None]  # passes on to the challengers what a model has learned


class Cursor(msgspec.Struct, frozen=True):
    """How far one source has been read, and which entries of the last read are owed a dead letter."""

    position: Position = {}
    refused: Refused = []


class HostedModel:
    """One thread applies events to it. Others may use the model while they hold `lock`."""

    def __init__(self, name: str, snapshots: Snapshots | None = None, forward: Forward | None = None) -> None:
        self.name, self.snapshots, self.forward = name, snapshots, forward
        self.lock, self.learning, self.predicting = FairLock(), Slicer(), Slicer()
        self.poisoned: dict[int, set[int]] = {}  # by step, the parts that raised when last applied
        self.model: Model | None = None
        self.steps = 0  # events applied
        self.fed = 0  # examples learned under this name, by whichever model
        self.replies: OrderedDict[str, Json] = OrderedDict()  # by idempotency key
        self.waiting = Waiting()
        self.comparison: Comparison | None = None
        self.held: list[Batch] | None = None  # the latest examples, while a promotion is under way
        self.cursors: dict[str, Cursor] = {}  # by source
        self.dead_letters = 0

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
            return description | ({"comparison": self.comparison.report()} if self.comparison else {})

    def warn(self, kind: str, detail: str) -> None:
        if self.model:
            self.model.warn(Notice(kind, detail))

    def install(self, model: Model | None, since: int = 0) -> None:
        """Serve this model. If it is a challenger, it follows its leader from the example `since` on."""
        if not (model and self.model and model.learner.input == self.model.learner.input):
            self.waiting = Waiting()
        with self.lock:
            self.model, self.held, self.learning, self.predicting = model, None, Slicer(), Slicer()
            self.comparison = Comparison(model.spec.follows, since) if model and model.spec.follows else None

    def checkpoint(self) -> list[packing.Buffer]:
        """A snapshot that also holds the rest."""
        with self.lock:
            model = self.model.state() if self.model else {}
        own: State = {name: getattr(self, name) for name in _PLAIN}
        own["replies"] = list(self.replies.items())
        own["waiting"] = self.waiting.state()
        own["held"] = None if self.held is None else {str(n): batch.state() for n, batch in enumerate(self.held)}
        return packing.pack({**model, "hosted": own}, SNAPSHOT, SNAPSHOT_VERSION)

    def load(self, checkpoint: bytes) -> None:
        stored, _ = packing.unpack(checkpoint, SNAPSHOT, SNAPSHOT_VERSION)
        own, waiting = stored.part("hosted"), Waiting()
        waiting.restore(own.part("waiting"))
        loaded = {name: own.value(name, kind) for name, kind in _PLAIN.items()} | {
            "model": Model.restored(stored) if "spec" in stored else None,
            "replies": OrderedDict(own.value("replies", list[tuple[str, Json]])),
            "waiting": waiting,
            "held": _batches(own.part("held")) if "held" in own else None,
        }
        with self.lock:
            vars(self).update(loaded)


_PLAIN: dict[str, Any] = {
    "steps": int,
    "fed": int,
    "comparison": Comparison | None,
    "cursors": dict[str, Cursor],
    "dead_letters": int,
}


def _batches(stored: Stored) -> list[Batch]:
    return [Batch.restored(stored.part(str(n))) for n in range(len(stored.state))]
