"""Following another model, and taking its place."""

from passonce.errors import Unavailable
from passonce.model import Model
from passonce.store.events import Follow, Promote
from passonce.store.hosted.learning import acceptable, feed, learn_or_fail
from passonce.store.hosted.model import HostedModel


def follow(hosted: HostedModel, event: Follow) -> None:
    model, comparison, count = hosted.require_model(), hosted.comparison, len(event.batch)
    if not comparison or comparison.leader != event.leader:
        return
    seen = comparison.followed - event.start  # the leader repeats itself after a crash
    if seen >= count:
        return
    if seen < 0 and comparison.compared:
        comparison.missed -= seen
        hosted.warn("challenger", f"this model fell behind {event.leader!r}: comparison.missed counts what it missed")
    comparison.followed, first = event.start + count, max(seen, 0)
    batch = event.batch.slice(first, count)
    rows, reason = acceptable(model, batch, event.task)
    if reason:
        hosted.warn("challenger", reason)
        batch = batch.take(rows)
    comparison.refused += count - first - len(batch)
    feed(hosted, batch, event.task, {name: losses[first + rows] for name, losses in event.losses.items()})


def promote(hosted: HostedModel, event: Promote) -> None:
    old, held, model = hosted.require_model(), hosted.held, Model.from_bytes(event.snapshot.data)
    if held is None:
        raise Unavailable("the challenger is too far behind to take over: try again")
    model.take_over_from(old)
    start = hosted.fed - sum(map(len, held))
    for batch in held:
        unseen = batch.slice(min(max(event.since - start, 0), len(batch)), len(batch))
        learn_or_fail(model, unseen.take(acceptable(model, unseen, old.task)[0]), None, old.task)
        start += len(batch)
    hosted.install(model)
