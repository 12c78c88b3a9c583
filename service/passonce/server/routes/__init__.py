"""The routes that FastAPI serves: all but /learn and /predict."""

import asyncio
from pathlib import Path
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles

from passonce import __version__
from passonce.errors import BadInput, Unavailable
from passonce.server.models import Models
from passonce.server.prometheus import CONTENT_TYPE, Gauges
from passonce.server.routes import management, openapi
from passonce.state import Json
from passonce.store import events

DASHBOARD = Path(__file__).parents[1] / "dashboard"
PAGE_HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"}


class Reply(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


def build(models: Models, gauges: Gauges) -> FastAPI:
    api = FastAPI(title="passonce", version=__version__, summary=openapi.SUMMARY, redoc_url=None)
    api.include_router(_model_routes(models), prefix="/models", tags=["models"], responses=openapi.ERRORS)
    api.include_router(_snapshot_routes(models), prefix="/models", tags=["snapshots"], responses=openapi.ERRORS)
    api.mount("/static", StaticFiles(directory=DASHBOARD, check_dir=False))
    openapi.complete(api)

    @api.exception_handler(RequestValidationError)
    async def bad_parameter(_: Request, error: RequestValidationError) -> Reply:
        return Reply({"detail": "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors())}, 422)

    @api.get("/health", tags=["service"])
    async def health() -> Reply:
        """The process is alive."""
        return Reply({"status": "alive"})

    @api.get("/ready", tags=["service"])
    async def ready() -> Reply:
        """Every model is recovered and compiled. Until then this is a 503, and other requests wait."""
        if not models.ready.is_set():
            raise Unavailable("recovering the models and compiling their kernels")
        return Reply({"status": "ready"})

    @api.get("/metrics", tags=["service"])
    def metrics() -> Response:
        """For Prometheus."""
        return Response(gauges.text(), media_type=CONTENT_TYPE)

    @api.get("/", include_in_schema=False)
    async def dashboard() -> FileResponse:
        return FileResponse(DASHBOARD / "index.html", headers=PAGE_HEADERS)

    return api


def _model_routes(models: Models) -> APIRouter:
    routes, store = APIRouter(), models.store

    @routes.get("")
    def list_models() -> Reply:
        """Every model's description."""
        return Reply(models.describe_all())

    @routes.get("/{name}")
    async def describe_model(name: str) -> Reply:
        """Its spec, version, test-then-train metrics, size and warnings."""
        return Reply(await _described(models, name))

    @routes.put("/{name}", status_code=201, openapi_extra=openapi.SPEC_BODY)
    async def create_model(name: str, request: Request) -> Reply:
        """201 if it is new; 200 if it has this spec already, or has learned nothing; else 409."""
        new = await management.create(models, name, request.scope["body"])
        return Reply(await _described(models, name), 201 if new else 200)

    @routes.delete("/{name}")
    async def delete_model(name: str) -> Reply:
        """Delete it and its snapshots. `default` starts afresh."""
        if name not in store.names():
            await models.model(name)
        await models.submit(name, events.Delete())
        return Reply({"deleted": name})

    @routes.get("/{name}/weights")
    def weights(name: str, top: Annotated[int, Query(ge=1, le=10**6)] = 50) -> Reply:
        """The largest weights by feature name, or a dictionary's atoms."""
        with (hosted := store.hosted(name)).lock:
            return Reply(hosted.require_model().weights(top))

    @routes.get("/{name}/curve")
    def learning_curve(name: str) -> Reply:
        """The test-then-train loss along the stream, with the places where drift was seen."""
        with (hosted := store.hosted(name)).lock:
            return Reply(hosted.require_model().curve())

    @routes.post("/{name}/promote")
    async def promote(name: str) -> Reply:
        """Make the model that this one follows a copy of it. Restoring the snapshot `rollback` undoes that."""
        leader, rollback = await management.promote(models, name)
        return Reply(await _described(models, leader) | {"rollback": rollback})

    return routes


def _snapshot_routes(models: Models) -> APIRouter:
    routes, store = APIRouter(), models.store

    def read(name: str, id_: str) -> bytes:
        if name not in store.names():  # a model that could not be recovered still has its snapshots
            store.hosted(name)
        return store.writers[name].folder.snapshot(id_)

    @routes.post("/{name}/snapshots", status_code=201)
    async def take_snapshot(name: str) -> Reply:
        """It is kept until it, or the model, is deleted."""
        return Reply(await management.keep(models, name), 201)

    @routes.get("/{name}/snapshots")
    def list_snapshots(name: str) -> Reply:
        """Oldest first. The automatic ones come and go."""
        if name not in store.names():
            store.hosted(name)
        return Reply(store.writers[name].folder.snapshots())

    @routes.get("/{name}/snapshots/{id}")
    def download_snapshot(name: str, id: str) -> Response:
        """The file, as `passonce train --out` writes it."""
        snapshot = read(name, id)
        headers = {"Content-Disposition": f'attachment; filename="{name}-{id}.passonce"'}
        return Response(snapshot, media_type="application/octet-stream", headers=headers)

    @routes.delete("/{name}/snapshots/{id}")
    async def delete_snapshot(name: str, id: str) -> Reply:
        """Automatic ones are pruned by themselves, and cannot be deleted."""
        await models.model(name)
        await models.submit(name, events.Discard(id))
        return Reply({"deleted": id})

    @routes.post("/{name}/restore", openapi_extra=openapi.SNAPSHOT_BODY)
    async def restore(name: str, request: Request, snapshot: str | None = None) -> Reply:
        """Replace or create the model, from an uploaded file or from its own snapshot with this id."""
        if bool(upload := request.scope["body"]) == (snapshot is not None):
            raise BadInput("give either a snapshot file as the body (curl --data-binary @FILE), or snapshot=ID")
        await management.restore(models, name, upload or await asyncio.to_thread(read, name, snapshot or ""))
        return Reply(await _described(models, name))

    return routes


async def _described(models: Models, name: str) -> Json:
    await models.model(name)
    return await asyncio.to_thread(models.describe, name)
