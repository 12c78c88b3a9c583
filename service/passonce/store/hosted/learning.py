"""Learning requests, each whole and once, and late labels."""

import dataclasses
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Faults, Labels
from passonce.errors import BadInput, Conflict, PassonceError
from passonce.metrics.losses import Losses, joined
from passonce.model import Model
from passonce.spec import Task
from passonce.state import Json
from passonce.store.events import Expire, Follow, Learn, Part, Remember
from passonce.store.hosted.model import HostedModel

REASONS = 10  # listed for skipped rows
EXPIRED_AT_ONCE = 10_000
FAILED = "the learner failed on this, so none of it was applied; the server's log has the cause"


class Failed(Exception):
    """Applying an event raised, and may have left the model half changed. It must be loaded anew."""

    def __init__(self, step: int, part: int) -> None:
        self.step, self.part = step, part


def learn(hosted: HostedModel, event: Learn) -> list[Json | PassonceError]:
    poisoned, parts = hosted.poisoned.get(hosted.steps, ()), event.parts
    if len(parts) > 1 and not poisoned and (replies := _learn_together(hosted, event)):
        return replies
    outcomes: list[Json | PassonceError] = []
    for n, stop in enumerate(accumulate(part.rows for part in parts)):
        try:
            if n in poisoned:
                raise BadInput(FAILED)
            outcomes.append(_learn_part(hosted, event.batch.slice(stop - parts[n].rows, stop), parts[n]))
        except PassonceError as refusal:
            outcomes.append(refusal)
        except Exception as error:
            raise Failed(hosted.steps, n) from error
    return outcomes


def remember(hosted: HostedModel, event: Remember) -> None:
    if event.batch.input != hosted.require_model().learner.input:
        raise Conflict("the model was replaced by one that takes other input: predict again")
    hosted.waiting.add(event.batch, event.served, [event.time] * len(event.batch))
    if early := hosted.waiting.past(limits.PENDING_BYTES):
        hosted.warn("pending", "too many ids waited for labels, so the oldest expired early: lower pending.seconds")
        _give_up(hosted, early)


def expire(hosted: HostedModel, event: Expire) -> None:
    _give_up(hosted, hosted.waiting.older_than(event.time - hosted.pending.seconds, EXPIRED_AT_ONCE))


def feed(hosted: HostedModel, batch: Batch, task: Task | None, live: Losses | None = None) -> None:
    """Learn rows that passed the check, a time slice at a time, and pass them on to any challengers."""
    model, batch, runs = hosted.require_model(), batch.counted(), []
    served = hosted.waiting.remove(batch.ids) if batch.ids and hosted.waiting else None
    for start, stop in hosted.learning.slices(len(batch)):
        with hosted.lock:
            runs.append(learn_or_fail(model, batch.slice(start, stop), served and served[start:stop], task))
            if live and hosted.comparison:
                hosted.comparison.add(runs[-1], {name: losses[start:stop] for name, losses in live.items()})
    hosted.fed += len(batch)
    if runs and hosted.held is not None:
        hosted.held.append(batch)
        if len(hosted.held) > 10_000 or sum(held.nbytes for held in hosted.held) > limits.BACKLOG_BYTES:
            hosted.held = None
    if runs and hosted.forward:
        hosted.forward(Follow(hosted.name, hosted.fed - len(batch), batch, joined(runs), model.task))


def acceptable(model: Model, batch: Batch, task: Task | None) -> tuple[np.ndarray, str | None]:
    """The rows that the model takes and why not the others, where there is nobody to refuse them to."""
    try:
        faults = model.check(batch, task)
    except BadInput as error:
        faults = dict.fromkeys(range(len(batch)), error.detail)
    reason = f"examples were left out: {faults[min(faults)]}" if faults else None
    return np.delete(np.arange(len(batch)), list(faults)), reason


def learn_or_fail(model: Model, *arguments: Any) -> Losses:
    """Once learning has begun it is too late to refuse: an error of any kind leaves the model half changed."""
    try:
        return model.learn_checked(*arguments)
    except PassonceError as error:
        raise RuntimeError("the learner refused rows that had passed its check") from error


def _learn_together(hosted: HostedModel, event: Learn) -> list[Json | PassonceError] | None:
    """Learn all parts in one call, if that comes to the same as learning each in turn."""
    parts, model = event.parts, hosted.model
    keys = [part.key for part in parts if part.key is not None]
    if model is None or not model.version or len({part.task for part in parts}) > 1:
        return None
    if len(set(keys)) < len(keys) or any(key in hosted.replies for key in keys):
        return None
    try:
        batch, faults = _check(hosted, model, event.batch, parts[0].task)
    except BadInput:
        return None
    if faults:
        return None
    by_row = list(accumulate((batch.weights > 0).tolist(), initial=model.version))
    versions = [by_row[row] for row in accumulate([part.rows for part in parts], initial=0)]
    feed(hosted, batch, parts[0].task)
    return [_reply(hosted, part, before, after) for part, before, after in zip(parts, versions, versions[1:])]


def _learn_part(hosted: HostedModel, batch: Batch, part: Part) -> Json:
    if part.key is not None and part.key in hosted.replies:
        return hosted.replies[part.key]
    model = hosted.require_model() if part.entry else hosted.model or Model()
    batch, faults = _check(hosted, model, batch, part.task)
    reasons = [batch.fault(row, faults[row]) for row in sorted(faults)[:REASONS]]
    if reasons and not part.skip:
        raise reasons[0]
    hosted.model, before = model, model.version
    feed(hosted, batch.without(list(faults)), part.task)
    return _reply(hosted, part, before, model.version, len(faults), reasons)


def _reply(
    hosted: HostedModel, part: Part, before: int, version: int, skipped: int = 0, refusals: Sequence[BadInput] = ()
) -> Json:
    reply: Json = {"learned": version - before, "version": version}
    if part.skip:
        reasons = sorted([*part.reasons, *(r.as_json() for r in refusals)], key=lambda r: r.get("line", 0))
        reply |= {"skipped": part.skipped + skipped, "reasons": reasons[:REASONS]}
    if part.key is not None:
        hosted.replies[part.key] = reply
        if len(hosted.replies) > limits.IDEMPOTENCY_KEYS:
            hosted.replies.popitem(last=False)
    return reply


def _check(hosted: HostedModel, model: Model, batch: Batch, task: Task | None) -> tuple[Batch, Faults]:
    """The batch with its late labels joined to their examples, and the rows that cannot be learned."""
    batch, unknown = hosted.waiting.fill(batch) if batch.input == model.learner.input else (batch, {})
    if unknown:  # at weight 0 they are not looked at, and so decide neither the task nor the classes
        batch = dataclasses.replace(batch, weights=batch.weights.copy())
        batch.weights[list(unknown)] = 0
    return batch, model.check(batch, task) | unknown


def _give_up(hosted: HostedModel, ids: list[str]) -> None:
    model, default = hosted.require_model(), hosted.pending.default
    if ids and default is not None:
        labelled = dataclasses.replace(hosted.waiting.rows(ids), y=Labels.of([default] * len(ids)))
        rows, reason = acceptable(model, labelled, None)
        if reason:
            hosted.warn("pending", reason)
        feed(hosted, labelled.take(rows), None)
    hosted.waiting.remove(ids)
