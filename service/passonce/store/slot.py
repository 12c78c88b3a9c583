"""A name and all that belongs to it. `Slot.apply` is the one way it changes: live, in recovery and on a replica."""

import dataclasses
from collections import OrderedDict
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np

from passonce import limits, packing
from passonce.data.batch import Batch, Faults, Labels, Notice
from passonce.errors import BadInput, Conflict, NotFound, PassonceError, Unavailable
from passonce.metrics.losses import Losses, joined
from passonce.model import SNAPSHOT, SNAPSHOT_VERSION, Model
from passonce.spec import PendingSpec, Task
from passonce.state import Json, State, Stored
from passonce.store import events
from passonce.store.challenge import Challenge
from passonce.store.events import Event, Part, Position
from passonce.store.shelf import Shelf
from passonce.store.turns import Pace, Turns
from passonce.store.waiting import Waiting

WHOLE = -1  # in place of a part's number: the event as a whole
REASONS = 10  # listed for skipped rows
EXPIRED_AT_ONCE = 10_000
FAILED = "the learner failed on this, so none of it was applied; the server's log has the cause"


class Failed(Exception):
    """Applying an event raised, and may have left the slot half changed. It must be loaded anew."""

    def __init__(self, step: int, part: int) -> None:
        self.step, self.part = step, part


class Slot:
    """The model, and what outlives a restore or a promotion: the stream position, idempotency keys and waiting ids.

    One thread applies events. Others may use the model while they hold `turns`.
    """

    def __init__(self, name: str, shelf: Shelf | None, feed: Callable[[events.Follow], None] | None) -> None:
        self.name, self.shelf, self.feed = name, shelf, feed
        self.turns, self.learning, self.predicting = Turns(), Pace(), Pace()
        self.poisoned: dict[int, set[int]] = {}  # by step, the parts that raised when last applied
        self.model: Model | None = None
        self.steps = 0  # events applied
        self.fed = 0  # examples learned under this name, by whichever model
        self.replies: OrderedDict[str, Json] = OrderedDict()  # by idempotency key
        self.waiting = Waiting()
        self.challenge: Challenge | None = None
        self.held: list[Batch] | None = None  # the latest examples, while a promotion is under way
        self.position = Position()
        self.dead: list[tuple[str, Json]] = []  # the entries of the last `Streamed` that were refused, and why
        self.dead_count = 0

    def apply(self, event: Event) -> Any:
        """The event's outcome, which is an error if it was refused; for a `Learn`, a list of one for each part."""
        self.steps += 1
        step = self.steps
        try:
            if WHOLE in self.poisoned.get(step, ()) and not isinstance(event, events.Learn):
                raise BadInput(FAILED)
            return getattr(self, f"_{type(event).__name__.lower()}")(event)
        except PassonceError as refusal:
            return refusal
        except Failed:
            raise
        except Exception as error:
            raise Failed(step, WHOLE) from error

    def require_model(self) -> Model:
        if self.model is None:
            raise NotFound(f"there is no model {self.name!r}")
        return self.model

    def describe(self) -> Json:
        with self.turns:
            description = {"name": self.name, **self.require_model().describe(), "pending": len(self.waiting)}
            return description | ({"comparison": self.challenge.report()} if self.challenge else {})

    def warn(self, kind: str, detail: str) -> None:
        if self.model:
            self.model.warn(Notice(kind, detail))

    @property
    def pending(self) -> PendingSpec:
        return (self.model and self.model.spec.pending) or PendingSpec()

    # Learning

    def _learn(self, event: events.Learn) -> list[Json | PassonceError]:
        poisoned, parts = self.poisoned.get(self.steps, ()), event.parts
        if len(parts) > 1 and not poisoned and (replies := self._learn_together(event)):
            return replies
        outcomes: list[Json | PassonceError] = []
        for n, stop in enumerate(accumulate(part.rows for part in parts)):
            try:
                if n in poisoned:
                    raise BadInput(FAILED)
                outcomes.append(self._learn_part(event.batch.slice(stop - parts[n].rows, stop), parts[n]))
            except PassonceError as refusal:
                outcomes.append(refusal)
            except Exception as error:
                raise Failed(self.steps, n) from error
        return outcomes

    def _learn_together(self, event: events.Learn) -> list[Json | PassonceError] | None:
        """Learn all parts in one go, if that comes to the same as learning each in turn."""
        parts, model = event.parts, self.model
        keys = [part.key for part in parts if part.key is not None]
        if model is None or not model.version or len({part.task for part in parts}) > 1:
            return None
        if len(set(keys)) < len(keys) or any(key in self.replies for key in keys):
            return None
        try:
            batch, faults = self._check(model, event.batch, parts[0].task)
        except BadInput:
            return None
        if faults:
            return None
        by_row = list(accumulate((batch.weights > 0).tolist(), initial=model.version))
        versions = [by_row[row] for row in accumulate([part.rows for part in parts], initial=0)]
        self._feed(model, batch, parts[0].task)
        return [self._reply(part, before, after, []) for part, before, after in zip(parts, versions, versions[1:])]

    def _learn_part(self, batch: Batch, part: Part) -> Json:
        if part.key is not None and part.key in self.replies:
            return self.replies[part.key]
        model = self.require_model() if part.entry else self.model or Model()
        batch, faults = self._check(model, batch, part.task)
        reasons = [batch.fault(row, faults[row]) for row in sorted(faults)[:REASONS]]
        if reasons and not part.skip:
            raise reasons[0]
        self.model, before = model, model.version
        self._feed(model, batch.without(list(faults)), part.task)
        part = msgspec.structs.replace(part, skipped=part.skipped + len(faults))
        return self._reply(part, before, model.version, reasons)

    def _reply(self, part: Part, before: int, version: int, refusals: list[BadInput]) -> Json:
        reply: Json = {"learned": version - before, "version": version}
        if part.skip:
            reasons = sorted([*part.reasons, *(r.as_json() for r in refusals)], key=lambda r: r.get("line", 0))
            reply |= {"skipped": part.skipped, "reasons": reasons[:REASONS]}
        if part.key is not None:
            self.replies[part.key] = reply
            if len(self.replies) > limits.IDEMPOTENCY_KEYS:
                self.replies.popitem(last=False)
        return reply

    def _check(self, model: Model, batch: Batch, task: Task | None) -> tuple[Batch, Faults]:
        """The batch with its late labels joined to their examples, and the rows that cannot be learned."""
        batch, unknown = self.waiting.fill(batch) if batch.input == model.learner.input else (batch, {})
        if unknown:  # at weight 0 they are not looked at, and so decide neither the task nor the classes
            batch = dataclasses.replace(batch, weights=batch.weights.copy())
            batch.weights[list(unknown)] = 0
        return batch, model.check(batch, task) | unknown

    def _feed(self, model: Model, batch: Batch, task: Task | None, live: Losses | None = None) -> None:
        """Learn rows that passed the check, in turns, and pass them on to any challengers."""
        batch = batch.counted()
        served = self.waiting.remove(batch.ids) if batch.ids and self.waiting else None
        runs = []
        for start, stop in self.learning.slices(len(batch)):
            with self.turns:
                runs.append(
                    _unfailing(model.learn_checked, batch.slice(start, stop), served and served[start:stop], task)
                )
                if live and self.challenge:
                    self.challenge.compare(runs[-1], {name: marks[start:stop] for name, marks in live.items()})
        self.fed += len(batch)
        if runs and self.held is not None:
            self.held.append(batch)
            if len(self.held) > 10_000 or sum(held.nbytes for held in self.held) > limits.BACKLOG_BYTES:
                self.held = None
        if runs and self.feed:
            self.feed(events.Follow(self.name, self.fed - len(batch), batch, joined(runs), model.task))

    def _follow(self, event: events.Follow) -> None:
        model, challenge = self.require_model(), self.challenge
        if not challenge or challenge.leader != event.leader:
            return
        seen = challenge.followed - event.start  # the leader repeats itself after a crash
        if seen >= len(event.batch):
            return
        if seen < 0 and challenge.compared:
            challenge.missed -= seen
            self.warn("challenger", f"this model fell behind {event.leader!r}: comparison.missed counts what it missed")
        challenge.followed = event.start + len(event.batch)
        rows = np.arange(max(seen, 0), len(event.batch))
        batch, kept = self._acceptable(model, event.batch.slice(rows[0], len(event.batch)), event.task, "challenger")
        challenge.refused += rows.size - len(batch)
        self._feed(model, batch, event.task, {name: marks[rows[kept]] for name, marks in event.marks.items()})

    def _acceptable(self, model: Model, batch: Batch, task: Task | None, kind: str) -> tuple[Batch, np.ndarray]:
        """The rows that the model takes, and their numbers, where there is nobody to refuse the others to."""
        try:
            faults = model.check(batch, task)
        except BadInput as error:
            faults = dict.fromkeys(range(len(batch)), error.detail)
        if faults:
            self.warn(kind, f"examples were left out: {faults[min(faults)]}")
        return batch.without(list(faults)), np.delete(np.arange(len(batch)), list(faults))

    # Late labels

    def _remember(self, event: events.Remember) -> None:
        if event.batch.input != self.require_model().learner.input:
            raise Conflict("the model was replaced by one that takes other input: predict again")
        self.waiting.add(event.batch, event.served, [event.time] * len(event.batch))
        if early := self.waiting.past(limits.PENDING_BYTES):
            self.warn("pending", "too many ids waited for labels, so the oldest expired early: lower pending.seconds")
            self._give_up(early)

    def _expire(self, event: events.Expire) -> None:
        self._give_up(self.waiting.older_than(event.time - self.pending.seconds, EXPIRED_AT_ONCE))

    def _give_up(self, ids: list[str]) -> None:
        model, default = self.require_model(), self.pending.default
        if ids and default is not None:
            labelled = dataclasses.replace(self.waiting.rows(ids), y=Labels.of([default] * len(ids)))
            self._feed(model, self._acceptable(model, labelled, None, "pending")[0], None)
        self.waiting.remove(ids)

    # The model as a whole

    def _create(self, event: events.Create) -> bool:
        """Whether the name was free."""
        model, old = Model(event.spec), self.model
        if old and old.spec == model.spec:
            return False
        if old and old.version:
            raise Conflict(f"{self.name!r} has learned under another spec: delete it first, or choose another name")
        self._install(model, event.since)
        return old is None

    def _restore(self, event: events.Restore) -> None:
        self._install(Model.from_bytes(event.snapshot.data), event.since)

    def _promote(self, event: events.Promote) -> None:
        old, held, model = self.require_model(), self.held, Model.from_bytes(event.snapshot.data)
        if held is None:
            raise Unavailable("the challenger is too far behind to take over: try again")
        model.take_over_from(old)
        start = self.fed - sum(map(len, held))
        for batch in held:
            unseen = batch.slice(min(max(event.since - start, 0), len(batch)), len(batch))
            _unfailing(model.learn_checked, self._acceptable(model, unseen, old.task, "challenger")[0], None, old.task)
            start += len(batch)
        self._install(model, 0)

    def _install(self, model: Model | None, since: int) -> None:
        if not (model and self.model and model.learner.input == self.model.learner.input):
            self.waiting = Waiting()
        with self.turns:
            self.model, self.held, self.learning, self.predicting = model, None, Pace(), Pace()
            self.challenge = Challenge(model.spec.follows, since) if model and model.spec.follows else None

    def _delete(self, _: events.Delete) -> None:
        self._install(Model() if self.name == "default" else None, 0)
        if self.shelf:
            self.shelf.clear()

    def _keep(self, event: events.Keep) -> int:
        """How many of its leader's examples the snapshot holds."""
        model = self.require_model()
        self.held = [] if event.hold else self.held
        if self.shelf:
            with self.turns:
                state = model.state()
            self.shelf.keep(event.id, event.reason, state)
        return self.challenge.followed if self.challenge else 0

    def _discard(self, event: events.Discard) -> None:
        if self.shelf:
            self.shelf.discard(event.id)

    # Streams

    def _streamed(self, event: events.Streamed) -> list[Any]:
        if not event.shared:
            self.require_model()
        outcomes, dead = [self.apply(inner) for inner in event.events], list(event.unread)
        for inner, outcome in zip(event.events, outcomes):
            if isinstance(inner, events.Learn):
                refused = ((p.entry, o) for p, o in zip(inner.parts, outcome) if isinstance(o, PassonceError))
                dead += [(entry, error.as_json()) for entry, error in refused if entry]
        for notice in event.notices:
            self.warn(*notice)
        self.position, self.dead, self.dead_count = event.position, dead, self.dead_count + len(dead)
        return outcomes

    def _checkpoint(self, _: events.Checkpoint) -> None:
        pass

    def _adopt(self, event: events.Adopt) -> None:
        steps = self.steps
        self.load(event.checkpoint.tobytes())
        self.steps = steps  # they number this server's own journal

    # Checkpoints: snapshots that also hold the rest of the slot

    def checkpoint(self) -> list[packing.Buffer]:
        with self.turns:
            model = self.model.state() if self.model else {}
        own: State = {name: getattr(self, name) for name in _PLAIN}
        own["replies"] = list(self.replies.items())
        own["waiting"] = self.waiting.state()
        own["held"] = None if self.held is None else {str(n): batch.state() for n, batch in enumerate(self.held)}
        return packing.pack({**model, "slot": own}, SNAPSHOT, SNAPSHOT_VERSION)

    def load(self, checkpoint: bytes) -> None:
        stored, _ = packing.unpack(checkpoint, SNAPSHOT, SNAPSHOT_VERSION)
        own, waiting = stored.part("slot"), Waiting()
        waiting.restore(own.part("waiting"))
        loaded = {name: own.value(name, kind) for name, kind in _PLAIN.items()} | {
            "model": Model.restored(stored) if "spec" in stored else None,
            "replies": OrderedDict(own.value("replies", list[tuple[str, Json]])),
            "waiting": waiting,
            "held": _batches(own.part("held")) if "held" in own else None,
        }
        with self.turns:
            vars(self).update(loaded)


_PLAIN: dict[str, Any] = {
    "steps": int,
    "fed": int,
    "challenge": Challenge | None,
    "position": Position,
    "dead": list[tuple[str, Json]],
    "dead_count": int,
}


def _batches(stored: Stored) -> list[Batch]:
    return [Batch.restored(stored.part(str(n))) for n in range(len(stored.state))]


def _unfailing(learn: Callable[..., Losses], *arguments: Any) -> Losses:
    """Once learning has begun it is too late to refuse: an error of any kind leaves the model half changed."""
    try:
        return learn(*arguments)
    except PassonceError as error:
        raise RuntimeError("the learner refused rows that had passed its check") from error
