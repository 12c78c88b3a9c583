"""`apply` is the one way that a hosted model changes: live, in recovery and on a replica."""

from typing import Any

from passonce.errors import BadInput, Conflict, PassonceError
from passonce.model import Model
from passonce.store import events
from passonce.store.hosted import challengers, learning
from passonce.store.hosted.learning import FAILED, Failed
from passonce.store.hosted.model import Cursor, HostedModel

WHOLE = -1  # in place of a part's number: the event as a whole


def apply(hosted: HostedModel, event: events.Event) -> Any:
    """The event's outcome, which is an error if it was refused; for a `Learn`, a list of one for each part."""
    step = hosted.steps = hosted.steps + 1
    try:
        if WHOLE in hosted.poisoned.get(step, ()) and not isinstance(event, events.Learn):
            raise BadInput(FAILED)
        return HANDLERS[type(event)](hosted, event)
    except PassonceError as refusal:
        return refusal
    except Failed:
        raise
    except Exception as error:
        raise Failed(step, WHOLE) from error


def _create(hosted: HostedModel, event: events.Create) -> bool:
    """Whether the name was free."""
    model, old = Model(event.spec), hosted.model
    if old and old.spec == model.spec:
        return False
    if old and old.version:
        raise Conflict(f"{hosted.name!r} has learned under another spec: delete it first, or choose another name")
    hosted.install(model, event.since)
    return old is None


def _restore(hosted: HostedModel, event: events.Restore) -> None:
    hosted.install(Model.from_bytes(event.snapshot.data), event.since)


def _delete(hosted: HostedModel, _: events.Delete) -> None:
    hosted.install(Model() if hosted.name == "default" else None)
    if hosted.snapshots:
        hosted.snapshots.clear()


def _keep(hosted: HostedModel, event: events.Keep) -> int:
    """How many of its leader's examples the snapshot holds."""
    model = hosted.require_model()
    hosted.held = [] if event.hold else hosted.held
    if hosted.snapshots:
        with hosted.lock:
            state = model.state()
        hosted.snapshots.keep(event.id, event.reason, state)
    return hosted.comparison.followed if hosted.comparison else 0


def _discard(hosted: HostedModel, event: events.Discard) -> None:
    if hosted.snapshots:
        hosted.snapshots.discard(event.id)


def _adopt(hosted: HostedModel, event: events.Adopt) -> None:
    steps = hosted.steps
    hosted.load(event.checkpoint.tobytes())
    hosted.steps = steps  # they number this server's own journal


def _streamed(hosted: HostedModel, event: events.Streamed) -> list[Any]:
    if not event.shared:
        hosted.require_model()
    outcomes, refused = [apply(hosted, inner) for inner in event.events], list(event.unread)
    for inner, outcome in zip(event.events, outcomes):
        if isinstance(inner, events.Learn):
            errors = ((p.entry, o) for p, o in zip(inner.parts, outcome) if isinstance(o, PassonceError))
            refused += [(entry, error.as_json()) for entry, error in errors if entry]
    for notice in event.notices:
        hosted.warn(*notice)
    hosted.cursors = hosted.cursors | {event.source: Cursor(event.position, refused)}
    hosted.dead_letters += len(refused)
    return outcomes


HANDLERS: dict[type, Any] = {
    events.Learn: learning.learn,
    events.Remember: learning.remember,
    events.Expire: learning.expire,
    events.Follow: challengers.follow,
    events.Promote: challengers.promote,
    events.Create: _create,
    events.Restore: _restore,
    events.Delete: _delete,
    events.Keep: _keep,
    events.Discard: _discard,
    events.Checkpoint: lambda *_: None,
    events.Adopt: _adopt,
    events.Streamed: _streamed,
}
