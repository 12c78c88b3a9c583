"""GET and POST /predict."""

import asyncio
import time
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec
import numpy as np

from passonce import readers
from passonce.data.batch import Batch, Labels, Notice
from passonce.errors import BadInput, Conflict, Forbidden, TooLarge, Unavailable, shown
from passonce.ingest.bodies import can_group
from passonce.learners.base.intervals import levels_of
from passonce.readers import Reading
from passonce.server.http.messages import SMALL_BODY, Request, Respond, respond_after
from passonce.server.http.query import Options, Shared, query_of
from passonce.server.models import Models
from passonce.server.routes.groups import Groups
from passonce.state import Json
from passonce.store.events import Remember
from passonce.store.hosted.learning import doubts_by_request
from passonce.store.hosted.model import HostedModel

CATCH_UP_SECONDS = 5.0


class Predicted(NamedTuple):
    answers: list[Any]
    version: int
    doubts: list[list[Notice]]  # for each request


class Extras(NamedTuple):
    """What a request wants beside its answers."""

    explain: bool = False
    levels: tuple[float, ...] = ()

    @classmethod
    def of(cls, options: Options) -> "Extras":
        return cls(_explains(options), levels_of(options["quantiles"]) if "quantiles" in options else ())


class Predicting:
    def __init__(self, models: Models) -> None:
        self.models = models
        self.groups: Groups[Shared, bytes] = Groups(self._predict_group)

    def __call__(self, request: Request) -> None:
        (shared, own), data = query_of(request), request.body
        if "x" in own:
            data = _example_in(own)
        elif "id" in own:
            raise BadInput('id= goes with x=; in a body, write {"id": ..., "x": ...}')
        elif not data or data.isspace():
            raise BadInput('there is nothing to predict: give x=JSON, or POST a body such as {"x": {"age": 31}}')
        if "min_version" in own:
            respond_after(self._predict_from(own["min_version"], shared, data, request.respond), request.respond)
        else:
            self._predict(shared, data, request.respond)

    def _predict(self, shared: Shared, data: bytes, respond: Respond) -> None:
        if shared.size(data) > SMALL_BODY:
            respond_after(self._predict_large(shared, data), respond)
        else:
            self.groups.join(shared, data, respond)

    async def _predict_large(self, shared: Shared, data: bytes) -> Json:
        async with self.models.room_for(shared.size(data)):
            return await self._predict_alone(shared, data)

    async def _predict_group(self, shared: Shared, bodies: list[bytes]) -> list[Any]:
        hosted = await self._get(shared.model)
        reading = hosted.require_model().reading(shared.options, labelled=False)
        if can_group(reading) and not _explains(shared.options):
            try:
                return await self._predict_together(shared, hosted, reading, bodies)
            except (BadInput, Forbidden):
                if len(bodies) == 1:
                    raise
        return await asyncio.gather(*(self._predict_alone(shared, body) for body in bodies), return_exceptions=True)

    async def _predict_together(
        self, shared: Shared, hosted: HostedModel, reading: Reading, bodies: list[bytes]
    ) -> list[Json]:
        batch, counts, singles = readers.read_many(bodies, reading)
        ends, room, extras = list(accumulate(counts, initial=0)), self.models.budget.room, Extras.of(shared.options)
        found = _predict_now(hosted, batch, ends, extras) or await asyncio.to_thread(
            _predict_in_slices, hosted, batch, ends, room, extras
        )
        await self._remember(shared, batch, found)
        return [
            _worded(found.answers[start:stop], single, found.version, doubts)
            for start, stop, single, doubts in zip(ends, ends[1:], singles, found.doubts)
        ]

    async def _predict_alone(self, shared: Shared, data: bytes) -> Json:
        hosted, extras = await self._get(shared.model), Extras.of(shared.options)
        reading = self.models.reading(hosted.require_model(), shared.options, labelled=False)

        def work() -> tuple[readers.Parsed, Predicted]:
            parsed = readers.read(data, reading)
            encode, ends = not (parsed.single or parsed.batch.ids), [0, len(parsed.batch)]
            return parsed, _predict_in_slices(hosted, parsed.batch, ends, self.models.budget.room, extras, encode)

        parsed, found = await self.models.off_loop(shared.size(data), work)
        await self._remember(shared, parsed.batch, found)
        skipped = {"skipped": parsed.skipped, "reasons": [reason.as_json() for reason in parsed.reasons]}
        reply = _worded(found.answers, parsed.single and not parsed.skipped, found.version, found.doubts[0])
        return reply | (skipped if reading.skip else {})

    async def _get(self, name: str) -> HostedModel:
        if (hosted := await self.models.get(name)).require_model().task == "choice":
            raise BadInput("this model chooses among candidates: POST them to /choose")
        return hosted

    async def _remember(self, shared: Shared, batch: Batch, found: Predicted) -> None:
        rows = [row for row, id_ in enumerate(batch.ids or ()) if id_ is not None]
        if rows and shared.read_only:
            raise Forbidden(shared.read_only)
        if rows:
            named = batch if len(rows) == len(batch) else batch.take(np.array(rows))
            named = Batch(named.x, Labels.of([None] * len(rows)), named.weights, named.lines, named.ids)
            served = [{k: v for k, v in found.answers[row].items() if k != "explanation"} for row in rows]
            await self.models.submit(shared.model, Remember(named, served, time.time(), found.version))

    async def _predict_from(self, asked: str, shared: Shared, data: bytes, respond: Respond) -> None:
        await reach(self.models, shared.model, asked)
        self._predict(shared, data, respond)


async def reach(models: Models, name: str, asked: str) -> None:
    """Wait until the model has the version asked for."""
    if not (asked.isascii() and asked.isdigit() and len(asked) < 20):
        raise BadInput(f"min_version is a version that /learn gave, not {shown(asked)}")
    deadline = time.monotonic() + CATCH_UP_SECONDS
    while (version := (await models.model(name)).version) < int(asked):
        if time.monotonic() > deadline:
            raise Unavailable(f"this server is at version {version} of {name!r}, not yet {asked}: try again")
        await asyncio.sleep(0.002)


def _example_in(options: Options) -> bytes:
    x = options["x"].encode()
    try:
        msgspec.json.decode(x, type=msgspec.Raw)  # one value, so that it cannot bring keys of its own
    except (msgspec.DecodeError, RecursionError):
        raise BadInput(f'x is not JSON: {shown(options["x"])}. Text goes in quotes, as in x="hello"') from None
    return msgspec.json.encode({"x": msgspec.Raw(x)} | ({"id": options["id"]} if "id" in options else {}))


def _explains(options: Options) -> bool:
    asked = options.get("explain", "false").lower()
    if asked not in ("true", "false", "1", "0"):
        raise BadInput(f"explain is true or false, not {shown(asked)}")
    return asked in ("true", "1")


def _predict_now(hosted: HostedModel, batch: Batch, ends: list[int], extras: Extras) -> Predicted | None:
    """Predict on the event loop, if the model is free and one time slice is enough."""
    if len(batch) > hosted.predicting.rows or not hosted.lock.take_if_free():
        return None
    try:
        began = time.thread_time()
        answers = _answers(hosted, batch, extras)
        hosted.predicting.record(len(batch), time.thread_time() - began)
        model = hosted.require_model()
        return Predicted(answers, model.version, doubts_by_request(model, batch, ends))
    finally:
        hosted.lock.release()


def _predict_in_slices(
    hosted: HostedModel, batch: Batch, ends: list[int], room: int, extras: Extras, encode: bool = False
) -> Predicted:
    """The answers reflect at least the version given. Encoded, they take a fraction of the memory."""
    answers: list[Any] = []
    size, version = 0, hosted.require_model().version
    for start, stop in hosted.predicting.slices(len(batch)):
        with hosted.lock:
            version = version if start else hosted.require_model().version
            part = _answers(hosted, batch.slice(start, stop), extras)
        text = msgspec.json.encode(part)
        if (size := size + len(text) * (1 if encode else 8)) > room:
            raise TooLarge(f"the reply would be too large: send at most {start:,} examples at once")
        answers += [msgspec.Raw(text[1:-1])] if encode else part
    with hosted.lock:
        return Predicted(answers, version, doubts_by_request(hosted.require_model(), batch, ends))


def _answers(hosted: HostedModel, batch: Batch, extras: Extras) -> list[Json]:
    model = hosted.require_model()
    if batch.input != model.learner.input and (batch.input != "images" or model.version):
        raise Conflict("the model was replaced by one that takes other input: predict again")
    if batch.bare is not None and batch.bare.any():
        raise batch.fault(int(batch.bare.argmax()), 'there is no "x" to predict from; a label goes to /learn')
    return model.predict_batch(batch, *extras) if len(batch) else []


def _worded(answers: list[Any], single: bool, version: int, doubts: list[Notice]) -> Json:
    reply = {**answers[0], "version": version} if single else {"predictions": answers, "version": version}
    return reply | {"warnings": [notice._asdict() for notice in doubts]} if doubts else reply
