"""`apply` is the one way that a hosted model changes: live, in recovery and on a replica."""

import contextlib
from typing import Any, NamedTuple

import msgspec

from passonce import packing
from passonce.errors import BadInput, Conflict, PassonceError, Unavailable, shown
from passonce.learners import parse_spec
from passonce.model import SNAPSHOT, SNAPSHOT_VERSION, Model
from passonce.spec import Spec
from passonce.state import Json
from passonce.store import events
from passonce.store.hosted import challengers, choices, learning
from passonce.store.hosted.comparison import Comparison
from passonce.store.hosted.learning import FAILED, Failed
from passonce.store.hosted.model import Cursor, HostedModel
from passonce.store.hosted.sample import Sample

WHOLE = -1  # in place of a part's number: the event as a whole
DIGEST_BYTES = 2**19  # kept for each source
READING_KEYS = ("label", "columns", "decimal", "date_order", "table_width")
LIVE_KEYS = ("pending", "horizon", "threshold", "follows", "topic", *READING_KEYS)


class Kept(NamedTuple):
    snapshot: Json  # its description
    fed: int
    followed: int  # how many of its leader's examples it holds


def apply(hosted: HostedModel, event: events.Event) -> Any:
    """The event's outcome, which is an error if it was refused; for a `Learn`, a list of one for each part."""
    step = hosted.steps = hosted.steps + 1
    try:
        if hosted.fed >= hosted.most_fed:
            return []
        passed_over = hosted.refusing and not isinstance(event, events.Streamed)  # the stream must move on
        if (passed_over or WHOLE in hosted.poisoned.get(step, ())) and not isinstance(event, events.Learn):
            raise BadInput(FAILED)
        return HANDLERS[type(event)](hosted, event)
    except PassonceError as refusal:
        return refusal
    except Failed:
        raise
    except Exception as error:
        raise Failed(step, WHOLE) from error


def patched(model: Model, keys: Json) -> Model:
    """An empty model with this one's spec, so changed. A key may be given the value that it has."""
    spec = msgspec.to_builtins(model.spec)
    for key, value in keys.items():
        if key not in LIVE_KEYS and value != spec.get(key, getattr(model.spec, key, ())):
            can = f"PATCH takes {', '.join(LIVE_KEYS)}"
            raise Conflict(f"{shown(key)} cannot change while a model keeps what it has learned: {can}")
    return Model(_merged(spec, keys))


def _merged(old: Any, new: Any) -> Any:
    """As a JSON Merge Patch (RFC 7396): objects are merged, and null removes a key."""
    if not isinstance(new, dict):
        return new
    old = old if isinstance(old, dict) else {}
    merged = old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return {key: value for key, value in merged.items() if value is not None}


def _patch(hosted: HostedModel, event: events.Patch) -> None:
    model = hosted.require_model()
    spec = patched(model, event.keys).spec
    with hosted.lock:
        if spec.follows != model.spec.follows:
            hosted.comparison = Comparison(spec.follows, event.since) if spec.follows else None
        model.spec = spec


def _reset_metrics(hosted: HostedModel, _: events.ResetMetrics) -> None:
    with hosted.lock:
        hosted.require_model().reset_metrics()
        if hosted.comparison:
            hosted.comparison.restart()


def _sampled(hosted: HostedModel, event: events.Sampled) -> None:
    if (model := hosted.require_model()).learner.input == event.batch.input:
        hosted.sample = Sample.of(event.batch, model.version)


def _create(hosted: HostedModel, event: events.Create) -> bool:
    """Whether the name was free."""
    model, old = Model(event.spec), hosted.model
    if old and (old.spec == model.spec or (old.version and _is_migrated(old.spec, event.spec))):
        return False
    if old and old.version:
        raise Conflict(f"{hosted.name!r} has learned under another spec: delete it first, or choose another name")
    hosted.install(model, event.since)
    return old is None


def _is_migrated(spec: Spec, given: Json) -> bool:
    """Whether they differ only in what the migration from format 1 adds, to keep a model's spellings apart."""
    added = {"exact_values": True, "exact_labels": spec.exact_labels}
    return spec.exact_values and "exact_values" not in given and parse_spec(added | given) == spec


def _restore(hosted: HostedModel, event: events.Restore) -> Json | None:
    """The snapshot that undoes it."""
    model, rollback = Model.from_bytes(event.snapshot.data), None
    if event.rollback and hosted.model:
        with contextlib.suppress(Unavailable):  # the restore is journalled, so this disk's trouble cannot refuse it
            rollback = _keep(hosted, events.Keep(event.rollback, "restore")).snapshot
    hosted.install(model, event.since)
    return rollback


def _delete(hosted: HostedModel, _: events.Delete) -> None:
    hosted.install(Model() if hosted.name == "default" else None)
    if hosted.snapshots:
        hosted.snapshots.clear()


def _keep(hosted: HostedModel, event: events.Keep) -> Kept:
    model, snapshot = hosted.require_model(), {}
    hosted.held = [] if event.hold else hosted.held
    if hosted.snapshots:
        with hosted.lock:
            state = model.state()
        snapshot = hosted.snapshots.keep(event.id, event.reason, state)
    return Kept(snapshot, hosted.fed, hosted.comparison.followed if hosted.comparison else 0)


def _discard(hosted: HostedModel, event: events.Discard) -> None:
    if hosted.snapshots:
        hosted.snapshots.discard(event.id)


def _adopt(hosted: HostedModel, event: events.Adopt) -> None:
    steps = hosted.steps
    hosted.restore(packing.unpack(event.checkpoint.tobytes(), SNAPSHOT, SNAPSHOT_VERSION)[0])
    hosted.steps = steps  # they number this server's own journal


def _streamed(hosted: HostedModel, event: events.Streamed) -> list[Any]:
    if not event.shared:
        hosted.require_model()
    outcomes, refused = [apply(hosted, inner) for inner in event.events], list(event.unread)
    for inner, outcome in zip(event.events, outcomes):
        if isinstance(inner, events.Learn) and any(outcome):  # an entry that was learned has an empty reply
            errors = ((p.entry, o) for p, o in zip(inner.parts, outcome) if isinstance(o, PassonceError))
            refused += [(entry, error.as_json()) for entry, error in errors if entry]
    for notice in event.notices:
        hosted.warn(*notice)
    hosted.cursors = hosted.cursors | {event.source: Cursor(event.position, refused)}
    if event.digests is not None:
        digests = hosted.digests.setdefault(event.source, bytearray())
        digests += event.digests.data
        del digests[:-DIGEST_BYTES]
    hosted.dead_letters += len(refused)
    return outcomes


HANDLERS: dict[type, Any] = {
    events.Learn: learning.learn,
    events.Remember: learning.remember,
    events.Decide: choices.decide,
    events.Expire: learning.expire,
    events.Follow: challengers.follow,
    events.Shadow: challengers.shadow,
    events.Copy: challengers.copy,
    events.Patch: _patch,
    events.ResetMetrics: _reset_metrics,
    events.ResetComparison: challengers.reset_comparison,
    events.Sampled: _sampled,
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
