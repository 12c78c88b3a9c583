"""The FastAPI application, with the routes of the service as a whole."""

import asyncio
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles

from passonce import __version__
from passonce.errors import Unavailable
from passonce.server.models import Models
from passonce.server.prometheus import CONTENT_TYPE, Gauges
from passonce.server.routes import openapi
from passonce.server.routes.models import Reply, model_routes, snapshot_routes
from passonce.server.routes.uploads import upload_routes

DASHBOARD = Path(__file__).parents[1] / "dashboard"
POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"
REVALIDATE = {"Cache-Control": "no-cache"}  # or after an upgrade a browser would mix old modules with new ones
PAGE_HEADERS = {"Content-Security-Policy": POLICY} | REVALIDATE


class Static(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        reply = super().file_response(*arguments, **options)
        reply.headers.update(REVALIDATE)
        return reply


def build(models: Models, gauges: Gauges) -> FastAPI:
    api = FastAPI(title="passonce", version=__version__, summary=openapi.SUMMARY, redoc_url=None, docs_url=None)
    api.include_router(model_routes(models), prefix="/models", tags=["models"], responses=openapi.ERRORS)
    api.include_router(snapshot_routes(models), prefix="/models", tags=["snapshots"], responses=openapi.ERRORS)
    api.include_router(upload_routes(models), prefix="/uploads", tags=["uploads"], responses=openapi.ERRORS)
    api.mount("/static", Static(directory=DASHBOARD, check_dir=False))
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
        """The models that were in use are recovered. Until then this is a 503, and other requests wait."""
        if not models.ready.is_set():
            raise Unavailable("recovering the models and compiling their kernels")
        return Reply({"status": "ready"})

    @api.get("/metrics", tags=["service"])
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(await asyncio.to_thread(gauges.text), media_type=CONTENT_TYPE)

    @api.get("/", include_in_schema=False)
    async def dashboard() -> FileResponse:
        return FileResponse(DASHBOARD / "index.html", headers=PAGE_HEADERS)

    @api.get("/docs", include_in_schema=False)
    async def reference() -> FileResponse:
        return FileResponse(DASHBOARD / "reference.html", headers=PAGE_HEADERS)

    return api
