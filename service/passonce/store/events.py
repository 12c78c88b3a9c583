"""All that can happen to a model. An event holds whatever applying it needs, the time of day included."""

import dataclasses
import functools
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
import numpy as np

from passonce.data.batch import Batch, Notice
from passonce.metrics.losses import Losses
from passonce.spec import Task
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Bytes, Ints

Reason = Literal["requested", "promotion", "restore"]
Position = Json  # how far a stream has been read: only its source knows what is in it
Refused = list[tuple[str, Json]]  # entries by id, each with its error


class Part(msgspec.Struct, array_like=True, gc=False):
    """One request or stream entry of a `Learn`. It is learned whole or not at all."""

    rows: int
    key: str | None = None  # a part with a key that was seen gets the first one's reply
    task: Task | None = None
    skip: bool = False
    skipped: int = 0  # rows that the reader left out, and why
    reasons: tuple[Json, ...] = ()
    entry: str | None = None  # its id, if it came from a stream
    notices: tuple[Notice, ...] = ()  # the reader's


@dataclass
class Learn:
    batch: Batch
    parts: list[Part]


@dataclass
class Follow:
    """What the model that this one follows has learned, from its example number `start` on, and how it scored."""

    leader: str
    start: int
    batch: Batch
    losses: Losses
    task: Task | None
    delays: Ints | None = None  # as for `Model.learn_checked`
    version: int | None = None  # the leader's, after these


@dataclass
class Shadow:
    """What that model was asked under ids, from its prediction number `start` on, once it had been fed so many."""

    leader: str
    start: int
    batch: Batch
    fed: int
    time: float
    oldest: float  # when the id that has waited longest was asked


@dataclass
class Remember:
    """Predictions that wait for their labels."""

    batch: Batch
    served: list[Json]
    time: float
    version: int | None = None  # of the model that made them; None for the present one


@dataclass
class Decide:
    """Choices that wait for their rewards, unless their ids wait already. The batch has all their candidates."""

    batch: Batch
    served: list[Json]
    time: float
    version: int


@dataclass
class Expire:
    time: float


@dataclass
class Create:
    spec: Json
    since: int = 0  # how many examples the model that it follows had been fed by then


@dataclass
class Restore:
    snapshot: Bytes
    since: int = 0
    rollback: str | None = None  # the id of a snapshot to take first


@dataclass
class Patch:
    keys: Json  # of the spec; null resets one
    since: int = 0


@dataclass
class ResetMetrics:
    pass


@dataclass
class ResetComparison:
    """The model that this one follows has been replaced, so their scores so far say nothing of the pair."""


@dataclass
class Sampled:
    """A sample of the examples that the model learned before it came here."""

    batch: Batch


@dataclass
class Copy:
    """Become the leader as it was after `since` examples, and learn those held from there on."""

    snapshot: Bytes
    since: int


@dataclass
class Promote:
    """Become a challenger that had followed the first `since` examples, and learn those held from there on."""

    snapshot: Bytes
    since: int


@dataclass
class Keep:
    """Take a snapshot. With `hold`, also hold on to the examples that follow, for a `Promote` or a `Copy`."""

    id: str
    reason: Reason
    hold: bool = False


@dataclass
class Discard:
    id: str


@dataclass
class Delete:
    pass


@dataclass
class Checkpoint:
    """Changes nothing, but has the writer take a checkpoint now."""


@dataclass
class Adopt:
    """Take on another server's checkpoint."""

    checkpoint: Bytes


@dataclass
class Streamed:
    """Entries of a stream, with the position after them, so that both are stored in one write."""

    source: str
    position: Position
    events: list["Event"] = field(default_factory=list)
    unread: Refused = field(default_factory=list)  # the entries that could not be parsed, and why
    notices: list[Notice] = field(default_factory=list)
    digests: Bytes | None = None  # of the entries, for a source that must later tell which it has read
    shared: bool = False  # a shared log moves on even while the model is deleted


Forwarded = Follow | Shadow  # from a leader to its challengers
Replacing = Restore | Promote | Copy | Adopt | Delete  # these put another model in place
REPLACING = frozenset(Replacing.__args__)
Event = (
    Learn
    | Remember
    | Decide
    | Expire
    | Forwarded
    | Create
    | Patch
    | ResetMetrics
    | ResetComparison
    | Sampled
    | Replacing
    | Keep
    | Discard
    | Checkpoint
    | Streamed
)
KINDS: dict[str, Any] = {kind.__name__.lower(): kind for kind in Event.__args__}


def to_state(events: list[Event]) -> State:
    return {str(n): _event_state(event) for n, event in enumerate(events)}


def from_state(stored: Stored) -> list[Event]:
    return [_restored_event(stored.part(str(n))) for n in range(len(stored.state))]


def flat(events: list[Event]) -> list[Event]:
    return [inner for event in events for inner in (event.events if isinstance(event, Streamed) else [event])]


def kinds_of(events: list[Event]) -> set[type]:
    return set(map(type, flat(events)))


def size_of(event: Event) -> int:
    """Roughly how many bytes the event holds."""
    if isinstance(event, Streamed):
        return 1000 + sum(map(size_of, event.events))
    sizes = (value.nbytes for value in vars(event).values() if isinstance(value, Batch | np.ndarray))
    return 1000 + sum(sizes)


def _event_state(event: Event) -> State:
    state: State = {"kind": type(event).__name__.lower()}
    for name, value in vars(event).items():
        state[name] = value.state() if name == "batch" else to_state(value) if name == "events" else value
    return state


def _restored_event(stored: Stored) -> Event:
    kind = KINDS.get(stored.value("kind", str))
    stored.require(kind, "kind", "is unknown to this release")
    assert kind
    return kind(**{name: _restored_field(stored, name, type_) for name, type_ in _fields(kind) if name in stored.state})


def _restored_field(stored: Stored, name: str, type_: Any) -> Any:
    if name not in stored:
        return stored.value(name, None if name in ("digests", "delays") else type_)
    if type_ is Batch:
        return Batch.restored(stored.part(name))
    if type_ in (Bytes, Bytes | None):
        return stored.array(name, np.uint8, None)
    if type_ == Ints | None:
        return stored.array(name, np.int64, None, within=(0, 2**62))
    if type_ is Losses:
        losses = stored.part(name)
        return {metric: losses.array(metric, np.float64, None) for metric in losses.state}
    return from_state(stored.part(name)) if name == "events" else stored.value(name, type_)


@functools.cache
def _fields(kind: Any) -> list[tuple[str, Any]]:
    return [(each.name, each.type) for each in dataclasses.fields(kind)]
