"""Making, changing, replacing and promoting models: the steps that take several events, or look at several models."""

import asyncio
import contextlib
from datetime import UTC, datetime

import msgspec
import numpy as np

from passonce.errors import BadInput, Conflict, NotFound, PassonceError, Unavailable, shown
from passonce.model import Model
from passonce.server.models import Models
from passonce.state import Json
from passonce.store import events, recovery, snapshots
from passonce.store.events import Reason
from passonce.store.hosted.applying import Kept, patched

PROMOTION_SECONDS, RESET_SECONDS = 60, 2


def spec_in(body: bytes) -> Json:
    try:
        return msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf").strip() or b"{}", type=dict)
    except (ValueError, RecursionError) as error:
        raise BadInput(f'a spec is a JSON object, such as {{"learner": "sgd"}}: {error}') from None


async def create(models: Models, name: str, spec: Json) -> bool:
    """Whether the name was free."""
    models.store.check_new(name)
    model = await asyncio.to_thread(Model, spec)
    await _check_leader(models, name, model)
    await asyncio.to_thread(models.compile, msgspec.to_builtins(model.spec), model.task)
    return await models.submit(name, events.Create(spec, _fed(models, model)))


async def copy(models: Models, name: str, leader: str, keys: Json) -> None:
    """Make a challenger that starts as its leader is.

    It follows from before the leader's snapshot is taken, and holds on to those examples, so that it misses none.
    """
    taken = Conflict(f"{name!r} exists: delete it first, or choose another name for the copy")
    empty = await asyncio.to_thread(patched, await models.model(leader), keys | {"follows": leader, "topic": None})
    if models.store.exists(name) or not await create(models, name, msgspec.to_builtins(empty.spec)):
        raise taken
    await models.submit(name, events.Discard((await keep(models, name, "promotion", hold=True)).snapshot["id"]))
    kept, snapshot = await _take(models, leader)
    await models.submit(name, events.Copy(snapshot, kept.fed))


async def patch(models: Models, name: str, keys: Json) -> None:
    model = await models.model(name)
    changed = await asyncio.to_thread(patched, model, keys)
    if changed.spec.follows != model.spec.follows:
        await _check_leader(models, name, changed)
    await models.submit(name, events.Patch(keys, _fed(models, changed)))


async def restore(models: Models, name: str, snapshot: bytes) -> Json | None:
    """The snapshot that undoes it."""
    models.store.check_new(name)
    model = await asyncio.to_thread(Model.from_bytes, snapshot)
    if leader := model.spec.follows:
        _check_cycle(models, name, leader)  # it need not exist: a backup may come back before its leader does
    models.store.make_room(name, 0, len(snapshot))
    await asyncio.to_thread(models.compile, msgspec.to_builtins(model.spec), model.task)
    since = _fed(models, model)
    del model
    outcome = await models.submit(name, events.Restore(np.frombuffer(snapshot, np.uint8), since, snapshots.new_id()))
    await compare_afresh(models, name)
    return outcome if isinstance(outcome, dict) else None


async def keep(models: Models, name: str, reason: Reason = "requested", hold: bool = False) -> Kept:
    await models.get(name)
    return await models.submit(name, events.Keep(snapshots.new_id(), reason, hold))


async def promote(models: Models, name: str) -> tuple[str, Json]:
    """The leader's name, and its snapshot to roll back to.

    The leader goes on learning meanwhile, and holds on to those examples, so that its successor misses none.
    """
    leader = (await models.model(name)).spec.follows
    if leader is None:
        raise Conflict(f'{name!r} follows no model: give its spec "follows" to make it a challenger')
    if not (await models.model(name)).version:
        await models.submit(name, events.Checkpoint())  # which waits behind any examples that are on their way
    _require_learned(name, leader, (await models.model(name)).version)
    rollback = await keep(models, leader, "promotion", hold=True)
    try:
        kept, snapshot = await asyncio.wait_for(asyncio.shield(_take(models, name)), PROMOTION_SECONDS)
    except TimeoutError:
        raise Unavailable("the challenger is too far behind to take over: try again") from None
    _require_learned(name, leader, kept.snapshot["version"])  # it may have been made anew meanwhile
    await models.submit(leader, events.Promote(snapshot, kept.followed))
    await compare_afresh(models, leader)
    return leader, rollback.snapshot


async def compare_afresh(models: Models, leader: str) -> None:
    """Its challengers were compared with a model that is gone. One that is far behind is not waited for."""
    resets = []
    for name in models.store.challengers.get(leader, ()):
        with contextlib.suppress(PassonceError):
            resets.append(models.submit(name, events.ResetComparison()))
    if resets:
        await asyncio.wait([asyncio.gather(*resets, return_exceptions=True)], timeout=RESET_SECONDS)


async def listed(models: Models, name: str) -> list[Json]:
    """All of a model's snapshots, oldest first. One that could not be recovered still has those in files."""
    await models.get_if_sound(name)
    folder = models.store.writers[name].folder
    found = [point.describe() for point in folder.history.points] + await asyncio.to_thread(folder.kept.list)
    return sorted(found, key=lambda snapshot: snapshot["created"])


async def download(models: Models, name: str, id_: str) -> bytes:
    hosted = await models.get_if_sound(name)
    return await asyncio.to_thread(recovery.snapshot, models.store.writers[name].folder, hosted, id_)


async def newest_before(models: Models, name: str, before: str) -> str:
    """The id of the newest snapshot that is no later than this version or time."""
    field, most = ("version", int(before)) if before.isdecimal() and len(before) < 20 else ("created", _time(before))
    every = await listed(models, name)
    if found := [snapshot["id"] for snapshot in every if snapshot[field] <= most]:
        return found[-1]
    oldest = f": the oldest is of {every[0]['created']}, at version {every[0]['version']:,}" if every else ""
    raise NotFound(f"{name!r} has no snapshot from before {most}{oldest}")


def _time(text: str) -> str:
    day, mark, rest = text[:10], text[10:11], text[11:].replace(" ", "+")  # a query turns an offset's + into a space
    try:
        time = datetime.fromisoformat(day + mark + rest)
        return snapshots.timestamp(time.replace(tzinfo=time.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        raise BadInput(f"before is a version, or a time such as 2026-03-31T14:00:00Z, not {shown(text)}") from None


def _require_learned(name: str, leader: str, version: int) -> None:
    if not version:
        raise Conflict(
            f"{name!r} has learned nothing, so promoting it would empty {leader!r}: let it follow for a while"
        )


async def _take(models: Models, name: str) -> tuple[Kept, np.ndarray]:
    """The model's bytes, with its place in the order of events."""
    kept = await keep(models, name, "promotion")
    snapshot = await download(models, name, kept.snapshot["id"])
    await models.submit(name, events.Discard(kept.snapshot["id"]))
    return kept, np.frombuffer(snapshot, np.uint8)


async def _check_leader(models: Models, name: str, model: Model) -> None:
    if (leader := model.spec.follows) is None:
        return
    _check_cycle(models, name, leader)
    try:
        followed = await models.model(leader)
    except NotFound:
        raise BadInput(f"there is no model {leader!r} to follow") from None
    if not (model.takes(followed.learner.input) or followed.takes(model.learner.input)):
        raise BadInput(f"{leader!r} takes {followed.learner.input}, and {model.spec.learner} cannot learn from those")


def _check_cycle(models: Models, name: str, leader: str) -> None:
    if name in (chain := [leader, *models.store.leaders(leader)]):
        raise BadInput(f"that would be a cycle: {' follows '.join([name, *chain[: chain.index(name) + 1]])}")


def _fed(models: Models, model: Model) -> int:
    """How many examples its leader has been fed."""
    writer = models.store.writers.get(model.spec.follows or "")
    return writer.summary.fed if writer else 0
