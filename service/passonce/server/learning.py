"""POST /learn."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from passonce.errors import BadInput, NotFound
from passonce.model import Model
from passonce.readers import Reading
from passonce.server import intake
from passonce.server.groups import Groups
from passonce.server.http import SMALL_BODY, Headers, Query, Shared
from passonce.server.intake import Body
from passonce.server.service import Service
from passonce.spec import Task
from passonce.state import Json
from passonce.store.events import Learn


class Learning:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.groups: Groups[Shared, Body] = Groups(self._learn)
        self.readers = ThreadPoolExecutor(2, "reader")

    def __call__(self, query: Query, headers: Headers, data: bytes) -> asyncio.Future[Json]:
        if query.own:
            raise BadInput(f"{next(iter(query.own))}= is for /predict; /learn takes its examples in the body")
        if not data or data.isspace():
            raise BadInput('the body is empty: send examples, such as {"x": {"age": 31}, "y": "yes"}')
        body = Body(data, intake.key_of(headers.get(b"idempotency-key")))
        if len(data) > SMALL_BODY:
            return asyncio.create_task(self._learn_alone(query.shared, body))
        return self.groups.join(query.shared, body)

    async def _learn_alone(self, shared: Shared, body: Body) -> Json:
        (outcome,) = await self._learn(shared, [body])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _learn(self, shared: Shared, bodies: list[Body]) -> list[Any]:
        name, options = shared.model, shared.options
        try:
            model, new = await self.service.model(name), False
        except NotFound:
            self.service.store.check_room(name)
            model, new = Model(), True
        reading, task = model.reading(options), intake.task_of(options.get("task"))
        if intake.can_group(reading) and not new and sum(len(body.data) for body in bodies) <= 4 * SMALL_BODY:
            event, errors = intake.read(bodies, reading, task)
        else:
            read = _read_for_new if new else intake.read
            event, errors = await asyncio.wrap_future(self.readers.submit(read, bodies, reading, task))
        replies = iter(await self.service.submit(name, event) if event else ())
        return [errors[n] if n in errors else next(replies) for n in range(len(bodies))]


def _read_for_new(bodies: list[Body], reading: Reading, task: Task | None) -> tuple[Learn | None, dict[int, BadInput]]:
    """As `intake.read`, but a request that is sure to be refused leaves no new name behind."""
    event, errors = intake.read(bodies, reading, task)
    if event and len(bodies) == 1 and (faults := Model().check(event.batch, task)) and not reading.skip:
        raise event.batch.fault(min(faults), faults[min(faults)])
    return event, errors
