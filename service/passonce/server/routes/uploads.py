"""The routes under /uploads."""

import asyncio
import math
from typing import Annotated

from fastapi import APIRouter, Query, Request

from passonce import readers
from passonce.errors import BadInput, Conflict, NotFound, shown
from passonce.ingest.bodies import task_of
from passonce.server.models import Models
from passonce.server.routes import openapi
from passonce.server.routes.models import Reply
from passonce.server.uploads.folder import IDLE_SECONDS, Upload, Uploads
from passonce.server.uploads.job import Job
from passonce.server.uploads.preview import preview

IN_HAND = 2**23  # bytes of a file that are being read at once


def upload_routes(models: Models) -> APIRouter:
    routes, uploads = APIRouter(), Uploads(models.settings.data / "uploads")

    def expire(upload: Upload) -> None:
        uploads.remove_idle()
        if upload.id in uploads.known:
            asyncio.get_running_loop().call_later(IDLE_SECONDS / 10, expire, upload)

    @routes.post("", status_code=201)
    async def begin_upload(name: str, size: Annotated[int, Query(ge=0)]) -> Reply:
        """Begin to send a file of `size` bytes, whose `name` tells its format. It is kept until an hour after its last
        use, on this server alone."""
        expire(upload := uploads.add(name, size))
        return Reply({"id": upload.id, "format": upload.format}, 201)

    @routes.put("/{id}", openapi_extra=openapi.FILE_BODY)
    async def send_part(id: str, request: Request, offset: Annotated[int, Query(ge=0)] = 0) -> Reply:
        """Send the next part of the file, of up to 1 MB."""
        (upload := uploads.get(id)).write(offset, request.scope["body"])
        return Reply({"received": upload.received})

    @routes.get("/{id}", openapi_extra=openapi.FILE_OPTIONS)
    async def preview_upload(id: str, request: Request) -> Reply:
        """How it will be read: its columns, labels, bad rows, ids and leaks. A label or task not given is guessed."""
        upload = uploads.get(id)
        async with models.room_for(min(upload.size, IN_HAND)):
            return Reply(await models.off_loop(math.inf, preview, upload.whole(), _options(request, upload)))

    @routes.post("/{id}/learn", status_code=202, openapi_extra=openapi.FILE_OPTIONS)
    async def learn_upload(id: str, model: str, request: Request) -> Reply:
        """Begin to make the `model` that `passonce train` would. It is a 409 if that has learned anything already."""
        upload = uploads.get(id)
        if upload.is_busy or model in uploads.being_made():
            raise Conflict("that file, or a model of that name, is being learned already")
        upload.job = job = Job(models, model, upload.whole(), _options(request, upload, "model"))
        try:
            await job.start()
        except BaseException:
            upload.job = None
            raise
        return Reply(job.report(), 202)

    @routes.get("/{id}/learn")
    async def watch_upload(id: str) -> Reply:
        """The `examples` learned so far, their `curve` and `metrics`, and the `state`: learning, done or failed."""
        if not (job := uploads.get(id).job):
            raise NotFound("this file is not being learned")
        return Reply(job.report())

    @routes.delete("/{id}")
    async def delete_upload(id: str) -> Reply:
        """Remove the file. If it is still being learned, that stops and no model is made."""
        uploads.remove(uploads.get(id))
        return Reply({"deleted": id})

    return routes


def _options(request: Request, upload: Upload, *own: str) -> dict[str, str]:
    options = {key: value for key, value in request.query_params.items() if key not in own}
    if unknown := [key for key in options if key not in ("task", *readers.OPTIONS)]:
        raise BadInput(f"there is no parameter {shown(unknown[0])}; choose from task, {', '.join(readers.OPTIONS)}")
    task_of(options.get("task"))
    return {"format": upload.format} | options
