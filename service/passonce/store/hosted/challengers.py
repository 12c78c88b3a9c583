"""Following another model, starting as a copy of it, and taking its place."""

import numpy as np

from passonce.data.batch import Batch
from passonce.errors import Conflict, Unavailable
from passonce.model import Model
from passonce.spec import Task
from passonce.store.events import Copy, Follow, Promote, ResetComparison, Shadow
from passonce.store.hosted.learning import acceptable, learn_or_fail, learn_slices, pass_on
from passonce.store.hosted.model import HostedModel


def shadow(hosted: HostedModel, event: Shadow) -> None:
    """Predict when the leader does, so that both are scored under the same delay."""
    model, comparison, batch = hosted.require_model(), hosted.comparison, event.batch
    if not comparison or comparison.leader != event.leader or not model.takes(batch.input):
        return
    if event.fed < comparison.followed or event.start < comparison.asked:  # the leader repeats itself after a crash
        return
    comparison.asked = event.start + len(batch)
    for start, stop in hosted.predicting.slices(len(batch)):
        if hosted.doomed:
            return
        with hosted.lock:
            model.settle(batch.input)
            answer = model.chooser().foresee if model.task == "choice" else model.learner.predict
            answers = answer(part := batch.slice(start, stop))
        comparison.note_answers(part.ids or (), answers, event.time, event.oldest)


def follow(hosted: HostedModel, event: Follow) -> None:
    model, comparison, count = hosted.require_model(), hosted.comparison, len(event.batch)
    if not comparison or comparison.leader != event.leader:
        return
    seen = comparison.followed - event.start  # the leader repeats itself after a crash
    if seen >= count or hosted.doomed:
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
    served, delays, weights, runs = None, None, batch.weights, []
    if batch.ids:
        hosted.waiting.remove(batch.ids, 0)
        served = comparison.take_answers(batch.ids)
    if served and event.delays is not None:  # a row that only the leader predicted early would flatter the challenger
        delays = event.delays[first + rows]
        weights = np.where((delays > 0) & np.array([answer is None for answer in served]), 0.0, weights)
    if event.version is not None:
        comparison.offset = event.version - model.version - len(batch)
    for part, own in learn_slices(hosted, batch, event.task, served, delays):
        live = {name: losses[first + rows[part]] for name, losses in event.losses.items()}
        with hosted.lock:
            comparison.add(own, live, weights[part])
        runs.append(own)
        if hosted.doomed:
            comparison.missed += len(batch) - part.stop
            return
    pass_on(hosted, batch, runs, delays)


def reset_comparison(hosted: HostedModel, _: ResetComparison) -> None:
    with hosted.lock:
        if hosted.comparison:
            hosted.comparison.restart()


def copy(hosted: HostedModel, event: Copy) -> None:
    old, comparison, model = hosted.require_model(), hosted.comparison, Model.from_bytes(event.snapshot.data)
    if not comparison or hosted.held is None:
        raise Conflict("the challenger was changed, or fell too far behind, while it was being made: delete it")
    model.spec = old.spec
    _catch_up(model, hosted.held, comparison.followed - event.since, model.task)
    model.reset_metrics()
    hosted.install(model, max(comparison.followed, event.since))


def promote(hosted: HostedModel, event: Promote) -> None:
    old, model = hosted.require_model(), Model.from_bytes(event.snapshot.data)
    if hosted.held is None:
        raise Unavailable("the challenger is too far behind to take over: try again")
    model.take_over_from(old)
    _catch_up(model, hosted.held, hosted.fed - event.since, old.task)
    hosted.install(model)


def _catch_up(model: Model, held: list[Batch], count: int, task: Task | None) -> None:
    """Learn the last so many of the held examples."""
    skipped = sum(map(len, held)) - count
    for batch in held:
        unseen, skipped = batch.slice(min(max(skipped, 0), len(batch)), len(batch)), skipped - len(batch)
        learn_or_fail(model, unseen.take(acceptable(model, unseen, task)[0]), None, task)
