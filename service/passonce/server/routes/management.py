"""Making, replacing and promoting models: the steps that take more than one event, or look at more than one model."""

import asyncio

import msgspec
import numpy as np

from passonce.errors import BadInput, Conflict, NotFound, Unavailable
from passonce.model import Model
from passonce.server.models import Models
from passonce.state import Json
from passonce.store import events, snapshots
from passonce.store.events import Reason

PROMOTION_SECONDS = 60


async def create(models: Models, name: str, body: bytes) -> bool:
    """Whether the name was free."""
    models.store.check_room(name)
    try:
        spec = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf").strip() or b"{}", type=dict)
    except (ValueError, RecursionError) as error:
        raise BadInput(f'a spec is a JSON object, such as {{"learner": "sgd"}}: {error}') from None
    model = await asyncio.to_thread(Model, spec)
    if leader := model.spec.follows:
        await _check_leader(models, name, leader, model)
    await asyncio.to_thread(models.compile, model)
    return await models.submit(name, events.Create(spec, _fed(models, leader)))


async def restore(models: Models, name: str, snapshot: bytes) -> None:
    models.store.check_room(name)
    model = await asyncio.to_thread(Model.from_bytes, snapshot)
    if leader := model.spec.follows:
        _check_cycle(models, name, leader)  # it need not exist: a backup may come back before its leader does
    await asyncio.to_thread(models.compile, model)
    await models.submit(name, events.Restore(np.frombuffer(snapshot, np.uint8), _fed(models, leader)))


async def keep(models: Models, name: str, reason: Reason = "requested", hold: bool = False) -> Json:
    await models.model(name)
    id_ = snapshots.new_id()
    await models.submit(name, events.Keep(id_, reason, hold))
    return next(each for each in models.store.writers[name].folder.kept.list() if each["id"] == id_)


async def promote(models: Models, name: str) -> tuple[str, Json]:
    """The leader's name, and its snapshot to roll back to.

    The leader goes on learning meanwhile, and holds on to those examples, so that its successor misses none.
    """
    leader = (await models.model(name)).spec.follows
    if leader is None:
        raise Conflict(f'{name!r} follows no model: give its spec "follows" to make it a challenger')
    rollback = await keep(models, leader, "promotion", hold=True)
    copy = events.Keep(snapshots.new_id(), "promotion")
    try:
        since = await asyncio.wait_for(models.submit(name, copy), PROMOTION_SECONDS)
    except TimeoutError:
        raise Unavailable("the challenger is too far behind to take over: try again") from None
    snapshot = await asyncio.to_thread(models.store.writers[name].folder.snapshot, copy.id)
    await models.submit(leader, events.Promote(np.frombuffer(snapshot, np.uint8), since))
    await models.submit(name, events.Discard(copy.id))
    return leader, rollback


async def _check_leader(models: Models, name: str, leader: str, model: Model) -> None:
    _check_cycle(models, name, leader)
    try:
        followed = await models.model(leader)
    except NotFound:
        raise BadInput(f"there is no model {leader!r} to follow") from None
    if followed.learner.input != model.learner.input:
        raise BadInput(f"{leader!r} takes {followed.learner.input}, and {model.spec.learner} cannot learn from those")


def _check_cycle(models: Models, name: str, leader: str) -> None:
    if name in (chain := [leader, *models.store.leaders(leader)]):
        raise BadInput(f"that would be a cycle: {' follows '.join([name, *chain[: chain.index(name) + 1]])}")


def _fed(models: Models, leader: str | None) -> int:
    writer = models.store.writers.get(leader or "")
    return writer.hosted.fed if writer else 0
