"""POST /choose."""

import time

import numpy as np

from passonce import readers
from passonce.data.batch import Batch, Notice
from passonce.errors import BadInput, Forbidden, NotFound
from passonce.model import Model
from passonce.server.http.messages import SMALL_BODY, Request, respond_after
from passonce.server.http.query import Options, Shared, query_of
from passonce.server.models import Models
from passonce.server.routes.predict import reach
from passonce.state import Json
from passonce.store.events import Create
from passonce.store.hosted.choices import decided
from passonce.store.hosted.model import HostedModel

EXAMPLE = '{"id": "r1", "x": {"user": "u7"}, "candidates": ["a", "b"]}'


class Choosing:
    def __init__(self, models: Models) -> None:
        self.models = models

    def __call__(self, request: Request) -> None:
        (shared, own), data = query_of(request), request.body
        if others := [key for key in ("x", "id", "explain", "task") if key in own or key in shared.options]:
            raise BadInput(f"{others[0]}= is not for /choose, which takes a body such as {EXAMPLE}")
        if not data or data.isspace():
            raise BadInput(f"there is nothing to choose from: POST a body such as {EXAMPLE}")
        respond_after(self._in_turn(shared, own, data), request.respond)

    async def _in_turn(self, shared: Shared, own: Options, data: bytes) -> Json:
        if "min_version" in own:
            await reach(self.models, shared.model, own["min_version"])
        if len(data) <= SMALL_BODY:
            return await self._choose(shared, data)
        async with self.models.room_for(len(data)):
            return await self._choose(shared, data)

    async def _choose(self, shared: Shared, data: bytes) -> Json:
        """A choice with an id makes the model if there is none, since its reward is how a model begins to learn."""
        try:
            hosted, missing = await self.models.get(shared.model), None
            hosted.require_model()
        except NotFound as error:
            hosted, missing = HostedModel(shared.model), error
            hosted.install(Model())
        parsed, answers, version, doubts = await self.models.off_loop(len(data), self._answer, hosted, shared, data)
        if rows := [row for row, id_ in enumerate(parsed.batch.ids or ()) if id_ is not None]:
            if shared.read_only:
                raise Forbidden(shared.read_only)
            if missing:
                await self.models.submit(shared.model, Create({"task": "choice"}))
            await self._remember(shared.model, parsed.batch, rows, answers, version, len(data))
        elif missing:
            raise missing
        reply = {**answers[0]} if parsed.single and not parsed.skipped else {"choices": answers}
        reply |= {"version": version} | ({"created": True} if missing else {})
        if shared.options.get("on_error") == "skip":
            reply |= {"skipped": parsed.skipped, "reasons": [reason.as_json() for reason in parsed.reasons]}
        return reply | {"warnings": [notice._asdict() for notice in doubts]} if doubts else reply

    def _answer(
        self, hosted: HostedModel, shared: Shared, data: bytes
    ) -> tuple[readers.Parsed, list[Json], int, list[Notice]]:
        """The answers reflect at least the version given."""
        model = hosted.require_model()
        chooser, version, answers = model.chooser(), model.version, []
        parsed = readers.read(data, self.models.reading(model, {**shared.options, "task": "choice"}, labelled=False))
        for start, stop in hosted.predicting.slices(len(parsed.batch)):
            with hosted.lock:
                answers += chooser.choose(parsed.batch.slice(start, stop), model.version)
        with hosted.lock:
            return parsed, answers, version, model.doubts(parsed.batch)

    async def _remember(
        self, name: str, batch: Batch, rows: list[int], answers: list[Json], version: int, size: int
    ) -> None:
        named = batch if len(rows) == len(batch) else batch.take(np.array(rows))
        made = named, [answers[row] for row in rows], time.time(), version
        event = await self.models.off_loop(size, decided, *made) if size > SMALL_BODY else decided(*made)
        for row, repeated in zip(rows, await self.models.submit(name, event)):
            answers[row] |= repeated
