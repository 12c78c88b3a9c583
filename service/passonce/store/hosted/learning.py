"""Learning requests, each whole and once, and late labels."""

import dataclasses
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Faults, Labels, Notice
from passonce.errors import BadInput, Conflict, PassonceError
from passonce.metrics.losses import Losses, joined
from passonce.model import Model
from passonce.spec import Task
from passonce.state import Json
from passonce.store.events import Expire, Follow, Learn, Part, Remember, Shadow
from passonce.store.hosted.model import HostedModel
from passonce_kernels.arrays import Ints

REASONS = 10  # listed for skipped rows
EXPIRED_AT_ONCE = 10_000
FAILED = "the learner failed on this, so none of it was applied; the server's log has the cause"


class Failed(Exception):
    """Applying an event raised, and may have left the model half changed. It must be loaded anew."""

    def __init__(self, step: int, part: int) -> None:
        self.step, self.part = step, part


def learn(hosted: HostedModel, event: Learn) -> list[Json | PassonceError]:
    poisoned, parts = hosted.poisoned.get(hosted.steps, ()), event.parts
    outcomes: list[Json | PassonceError] = []
    may_join = not (poisoned or hosted.refusing)
    for n, stop in enumerate(accumulate(part.rows for part in parts)):
        if may_join and n < len(parts) - 1 and hosted.model and hosted.model.version:  # so its task is settled
            may_join, rest = False, event.batch.slice(stop - parts[n].rows, len(event.batch))
            if replies := _learn_together(hosted, rest, parts[n:]):
                return outcomes + replies
        try:
            if n in poisoned or hosted.refusing:
                raise BadInput(FAILED)
            outcomes.append(_learn_part(hosted, event.batch.slice(stop - parts[n].rows, stop), parts[n]))
        except PassonceError as refusal:
            outcomes.append(refusal)
        except Exception as error:
            raise Failed(hosted.steps, n) from error
    return outcomes


def remember(hosted: HostedModel, event: Remember) -> None:
    model, batch = hosted.require_model(), event.batch
    if not model.takes(batch.input):
        raise Conflict("the model was replaced by one that takes other input: predict again")
    with hosted.lock:
        model.settle(batch.input)
    wait(hosted, batch, event.served, event.time, event.version, batch)


def wait(hosted: HostedModel, batch: Batch, served: list[Json], time: float, version: int | None, asked: Batch) -> None:
    """Keep these rows until their labels come. Any challengers are `asked` now."""
    since = 0 if version is None else max(hosted.require_model().version - version, 0)
    hosted.waiting.add(batch, served, [time] * len(batch), [hosted.fed - since] * len(batch))
    if hosted.forward:
        hosted.forward(Shadow(hosted.name, hosted.asked, asked, hosted.fed, time, hosted.waiting.oldest))
    hosted.asked += len(batch)
    if early := hosted.waiting.past(limits.PENDING_BYTES):
        hosted.warn("pending", "too many ids waited for labels, so the oldest expired early: lower pending.seconds")
        _give_up(hosted, early)


def expire(hosted: HostedModel, event: Expire) -> None:
    _give_up(hosted, hosted.waiting.older_than(event.time - hosted.pending.seconds, EXPIRED_AT_ONCE))


def feed(hosted: HostedModel, batch: Batch, task: Task | None) -> None:
    """Learn rows that passed the check, and pass them on to any challengers."""
    batch = batch.counted()
    served, delays = hosted.waiting.remove(batch.ids, hosted.fed) if batch.ids and hosted.waiting else (None, None)
    pass_on(hosted, batch, [losses for _, losses in learn_slices(hosted, batch, task, served, delays)], delays)


def learn_slices(
    hosted: HostedModel, batch: Batch, task: Task | None, served: list[Json | None] | None, delays: Ints | None
) -> Iterator[tuple[slice, Losses]]:
    """Yields each time slice's rows and their losses."""
    model = hosted.require_model()
    for start, stop in hosted.learning.slices(min(len(batch), hosted.most_fed - hosted.fed), model.learner.patience):
        part, rows = slice(start, stop), batch.slice(start, stop)
        with hosted.lock:
            losses = learn_or_fail(model, rows, served and served[part], task, None if delays is None else delays[part])
        hosted.fed += stop - start
        yield part, losses


def pass_on(hosted: HostedModel, batch: Batch, runs: list[Losses], delays: Ints | None) -> None:
    hosted.sample.add(batch)
    if runs and hosted.held is not None:
        hosted.held.append(batch)
        if len(hosted.held) > 10_000 or sum(held.nbytes for held in hosted.held) > limits.BACKLOG_BYTES:
            hosted.held = None
    if runs and hosted.forward:
        model, start = hosted.require_model(), hosted.fed - len(batch)
        hosted.forward(Follow(hosted.name, start, batch, joined(runs), model.task, delays, model.version))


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


def _learn_together(hosted: HostedModel, sent: Batch, parts: list[Part]) -> list[Json | PassonceError] | None:
    """Learn all parts in one call, if that comes to the same as learning each in turn."""
    model = hosted.require_model()
    keys = [part.key for part in parts if part.key is not None]
    if len({part.task for part in parts}) > 1:
        return None
    if len(set(keys)) < len(keys) or any(key in hosted.replies for key in keys):
        return None
    try:
        batch, faults, unknown = _check(hosted, model, sent, parts[0].task)
    except BadInput:
        return None
    if faults or (unknown and not all(part.entry for part in parts)):
        return None
    hosted.unmatched += len(unknown)
    if parts[0].entry and not keys:  # nobody reads a stream entry's reply
        feed(hosted, batch, parts[0].task)
        return [{}] * len(parts)
    by_row = list(accumulate(map(bool, batch.weights.tolist()), initial=model.version))
    ends = list(accumulate([part.rows for part in parts], initial=0))
    doubts = _doubts(hosted, model, sent, parts, ends)
    feed(hosted, batch, parts[0].task)
    return [_reply(hosted, part, by_row[a], by_row[b], own) for part, a, b, own in zip(parts, ends, ends[1:], doubts)]


def _learn_part(hosted: HostedModel, batch: Batch, part: Part) -> Json:
    if part.key is not None and part.key in hosted.replies:
        return hosted.replies[part.key]
    model = hosted.require_model() if part.entry else hosted.model or Model()
    sent, (batch, faults, unknown) = batch, _check(hosted, model, batch, part.task)
    if not part.entry:  # in a stream, a label that overtakes its prediction or comes twice is nobody's mistake
        faults, unknown = faults | unknown, {}
    reasons = [batch.fault(row, faults[row]) for row in sorted(faults)[:REASONS]]
    if reasons and not part.skip:
        raise reasons[0]
    (doubts,) = _doubts(hosted, model, sent := sent.without(list(faults)), [part], [0, len(sent)])
    created, hosted.model, before = hosted.model is None, model, model.version
    hosted.unmatched += len(unknown)
    feed(hosted, batch.without(list(faults)), part.task)
    reply = _reply(hosted, part, before, model.version, doubts, len(faults), reasons)
    reply |= {"created": True} if created else {}
    return reply


def _doubts(hosted: HostedModel, model: Model, batch: Batch, parts: list[Part], ends: list[int]) -> list[list[Notice]]:
    """For each part. Nobody reads a stream entry's reply, and a reader's notices come with their own part."""
    if parts[0].entry:
        return [[]] * len(parts)
    batch = dataclasses.replace(batch, notices=[]) if batch.notices else batch
    with hosted.lock:
        return doubts_by_request(model, batch, ends, True, parts[0].task)


def doubts_by_request(
    model: Model, batch: Batch, ends: list[int], labelled: bool = False, task: Task | None = None
) -> list[list[Notice]]:
    """Of the rows between each two ends. Nearly always there are none, and one call tells."""
    if not (doubts := model.doubts(batch, labelled, task)) or len(ends) == 2:
        return [doubts] * (len(ends) - 1)
    return [model.doubts(batch.slice(start, stop), labelled, task) for start, stop in pairwise(ends)]


def _reply(
    hosted: HostedModel,
    part: Part,
    before: int,
    version: int,
    doubts: list[Notice],
    skipped: int = 0,
    refusals: Sequence[BadInput] = (),
) -> Json:
    reply: Json = {"learned": version - before, "version": version}
    if part.skip:
        reasons = sorted([*part.reasons, *(r.as_json() for r in refusals)], key=lambda r: r.get("line", 0))
        reply |= {"skipped": part.skipped + skipped, "reasons": reasons[:REASONS]}
    if doubts or part.notices:
        reply["warnings"] = [notice._asdict() for notice in (*part.notices, *doubts)]
    if part.key is not None:
        hosted.replies[part.key] = reply
        if len(hosted.replies) > limits.IDEMPOTENCY_KEYS:
            hosted.replies.popitem(last=False)
    return reply


def _check(hosted: HostedModel, model: Model, batch: Batch, task: Task | None) -> tuple[Batch, Faults, Faults]:
    """The batch with its late labels joined to their examples, the rows that are bad, and the unknown ids."""
    batch, unknown = hosted.waiting.fill(batch) if batch.input == model.learner.input else (batch, {})
    if unknown:  # at weight 0 they are not looked at, and so decide neither the task nor the classes
        batch = dataclasses.replace(batch, weights=batch.weights.copy())
        batch.weights[list(unknown)] = 0
    return batch, model.check(batch, task), unknown


def _give_up(hosted: HostedModel, ids: list[str]) -> None:
    model, default = hosted.require_model(), hosted.pending.default
    if ids and default is not None:
        labelled = dataclasses.replace(hosted.waiting.rows(ids), y=Labels.of([default] * len(ids)))
        rows, reason = acceptable(model, labelled, None)
        if reason:
            hosted.warn("pending", reason)
        feed(hosted, labelled.take(rows), None)
    hosted.waiting.remove(ids, 0)
