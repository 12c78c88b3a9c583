"""The routes under /models."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request
from fastapi.responses import Response

from passonce.errors import BadInput
from passonce.model import Model
from passonce.server.models import Models
from passonce.server.profiles.effects import effect
from passonce.server.profiles.profile import profile
from passonce.server.profiles.subject import Subject
from passonce.server.routes import management, openapi
from passonce.state import Json
from passonce.store import events

CREATED = {"created": True}


class Reply(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


def model_routes(models: Models) -> APIRouter:
    routes = APIRouter()

    @routes.get("")
    async def list_models(
        limit: Annotated[int, Query(ge=0)] | None = None,
        offset: Annotated[int, Query(ge=0)] = 0,
        search: str = "",
        follows: str | None = None,
    ) -> Reply:
        """The descriptions, by name: all, or a page of those whose names hold `search`, or that follow a model.

        The header X-Total-Count counts those of all pages.
        """

        def page() -> Reply:
            names = models.store.names() if follows is None else sorted(models.store.challengers.get(follows, ()))
            names = [name for name in names if search.lower() in name.lower()] if search else names
            return Reply(models.describe_all(names[offset:][:limit]), headers={"X-Total-Count": str(len(names))})

        return await asyncio.to_thread(page)  # with 10,000 models, listing their names would hold up predictions

    @routes.get("/{name}")
    async def describe_model(name: str) -> Reply:
        """Its spec, version, test-then-train metrics, size and warnings."""
        return Reply(await _described(models, name))

    @routes.put("/{name}", status_code=201, openapi_extra=openapi.SPEC_BODY)
    async def create_model(name: str, request: Request, copy_of: str | None = None) -> Reply:
        """Create it from a spec: 201. If it exists, 200 if it has this spec or has learned nothing, and else 409.

        With `copy_of`, it is a challenger that starts as a copy of that model, and the body is as for PATCH.
        """
        spec, new = management.spec_in(request.scope["body"]), True
        if copy_of is None:
            new = await management.create(models, name, spec)
        else:
            await management.copy(models, name, copy_of, spec)
        return Reply(await _described(models, name) | (CREATED if new else {}), 201 if new else 200)

    @routes.patch("/{name}", openapi_extra=openapi.PATCH_BODY)
    async def change_model(name: str, request: Request) -> Reply:
        """Change keys of its spec, and keep what it has learned. Objects are merged, and null removes a key."""
        await management.patch(models, name, management.spec_in(request.scope["body"]))
        return Reply(await _described(models, name))

    @routes.delete("/{name}")
    async def delete_model(name: str) -> Reply:
        """Delete it and its snapshots. `default` starts afresh."""
        if not models.store.exists(name):
            await models.find(name)
        await models.submit(name, events.Delete())
        await management.compare_afresh(models, name)
        return Reply({"deleted": name})

    @routes.delete("/{name}/metrics")
    async def reset_metrics(name: str) -> Reply:
        """Start its metrics, its curve and its comparison afresh. No prediction changes."""
        await models.find(name)
        await models.submit(name, events.ResetMetrics())
        return Reply(await _described(models, name))

    @routes.get("/{name}/fields")
    async def fields(name: str) -> Reply:
        """Each field that it has learned, with its kind and how often it was seen."""
        return Reply(await _asked(models, name, Model.fields))

    @routes.get("/{name}/profile")
    async def profile_of(name: str) -> Reply:
        """Its fields with their typical values, shares missing and importances, and some `examples`; for a model that
        chooses, its `choices`. They come from a sample of up to 200 examples, which the server keeps for each model."""
        hosted = await models.get(name)
        return Reply(await asyncio.to_thread(lambda: profile(Subject(hosted))))

    @routes.get("/{name}/effect")
    async def effect_of(name: str, field: str) -> Reply:
        """The mean answer for that sample as the `field` takes each of its usual `values`: its partial dependence."""
        hosted = await models.get(name)
        return Reply(await asyncio.to_thread(lambda: effect(Subject(hosted), field)))

    @routes.get("/{name}/weights")
    async def weights(name: str, top: Annotated[int, Query(ge=1, le=10**6)] = 50) -> Reply:
        """The largest weights by feature name, or a dictionary's atoms. A number's weight is `per` so much of it."""
        return Reply(await _asked(models, name, lambda model: model.weights(top)))

    @routes.get("/{name}/curve")
    async def learning_curve(name: str) -> Reply:
        """The test-then-train loss along the stream, with the places where drift was seen."""
        return Reply(await _asked(models, name, Model.curve))

    @routes.get("/{name}/thresholds")
    async def thresholds(name: str) -> Reply:
        """For two classes: precision and recall by threshold."""
        return Reply(await _asked(models, name, Model.thresholds))

    @routes.post("/{name}/promote")
    async def promote(name: str) -> Reply:
        """Make the model that this one follows a copy of it. Restoring the snapshot `rollback` undoes that.

        It is a 409 if this one has learned nothing. Comparisons with the model that was replaced start afresh.
        """
        leader, rollback = await management.promote(models, name)
        return Reply(await _described(models, leader) | {"rollback": rollback})

    return routes


def snapshot_routes(models: Models) -> APIRouter:
    routes = APIRouter()

    @routes.post("/{name}/snapshots", status_code=201)
    async def take_snapshot(name: str) -> Reply:
        """Take a snapshot, which is kept until it or the model is deleted."""
        return Reply((await management.keep(models, name)).snapshot, 201)

    @routes.get("/{name}/snapshots")
    async def list_snapshots(name: str) -> Reply:
        """Its snapshots, oldest first. The `automatic` ones thin out as they age."""
        return Reply(await management.listed(models, name))

    @routes.get("/{name}/snapshots/{id}")
    async def download_snapshot(name: str, id: str) -> Response:
        """Download a snapshot: the same file as `passonce train` writes."""
        return _file(await management.download(models, name, id), f"{name}-{id}")

    @routes.delete("/{name}/snapshots/{id}")
    async def delete_snapshot(name: str, id: str) -> Reply:
        """Delete a snapshot, unless it is an automatic one."""
        await models.find(name)
        await models.submit(name, events.Discard(id))
        return Reply({"deleted": id})

    @routes.get("/{name}/export")
    async def export(name: str) -> Response:
        """A file that predicts the same as the model, and holds no example."""
        snapshot = await _asked(models, name, Model.to_bytes)
        return _file(await asyncio.to_thread(lambda: Model.from_bytes(snapshot).exported().to_bytes()), name)

    @routes.post("/{name}/restore", openapi_extra=openapi.FILE_BODY)
    async def restore(name: str, request: Request, snapshot: str | None = None, before: str | None = None) -> Reply:
        """Replace or create the model: from an uploaded file, from its own `snapshot` with this id, or from its
        newest one `before` this version or time. Restoring the snapshot `rollback` undoes that."""
        upload, new = request.scope["body"], not models.store.exists(name)
        if bool(upload) + (snapshot is not None) + (before is not None) != 1:
            ways = "a snapshot file as the body (curl --data-binary @FILE), snapshot=ID, or before=VERSION or TIME"
            raise BadInput(f"give one of these: {ways}")
        if before is not None:
            snapshot = await management.newest_before(models, name, before)
        data = upload or await management.download(models, name, snapshot or "")
        rollback = await management.restore(models, name, data)
        return Reply(await _described(models, name) | {"rollback": rollback} | (CREATED if new and upload else {}))

    return routes


async def _described(models: Models, name: str) -> Json:
    await models.find(name)
    return msgspec.json.decode(await asyncio.to_thread(models.describe, name))


async def _asked(models: Models, name: str, question: Callable[[Model], Any]) -> Any:
    hosted = await models.get(name)

    def ask() -> Any:
        with hosted.lock:
            return question(hosted.require_model())

    return await asyncio.to_thread(ask)


def _file(data: bytes, stem: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{stem}.passonce"'}
    return Response(data, media_type="application/octet-stream", headers=headers)
