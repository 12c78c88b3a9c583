"""POST /learn."""

import asyncio
from typing import Any

from passonce.errors import BadInput, NotFound
from passonce.ingest import bodies
from passonce.ingest.bodies import Body
from passonce.model import Model
from passonce.readers import Reading
from passonce.server.http.messages import SMALL_BODY, Request
from passonce.server.http.query import Shared, query_of
from passonce.server.models import Models
from passonce.server.routes.groups import Groups
from passonce.spec import Task
from passonce.state import Json
from passonce.store.events import Learn


class Learning:
    def __init__(self, models: Models) -> None:
        self.models = models
        self.groups: Groups[Shared, Body] = Groups(self._learn)

    def __call__(self, request: Request) -> asyncio.Future[Json]:
        query, data = query_of(request), request.body
        if query.own:
            raise BadInput(f"{next(iter(query.own))}= is for /predict; /learn takes its examples in the body")
        if not data or data.isspace():
            raise BadInput('the body is empty: send examples, such as {"x": {"age": 31}, "y": "yes"}')
        body = Body(data, bodies.key_of(request.headers.get(b"idempotency-key")))
        if len(data) > SMALL_BODY:
            return asyncio.create_task(self._learn_alone(query.shared, body))
        return self.groups.join(query.shared, body)

    async def _learn_alone(self, shared: Shared, body: Body) -> Json:
        (outcome,) = await self._learn(shared, [body])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _learn(self, shared: Shared, group: list[Body]) -> list[Any]:
        name, options = shared.model, shared.options
        try:
            model, new = await self.models.model(name), False
        except NotFound:
            self.models.store.check_room(name)
            model, new = Model(), True
        reading, task = model.reading(options), bodies.task_of(options.get("task"))
        size = max(len(body.data) for body in group)
        event, errors = await self.models.off_loop(size, _read_for_new if new else bodies.read, group, reading, task)
        replies = iter(await self.models.submit(name, event) if event else ())
        return [errors[n] if n in errors else next(replies) for n in range(len(group))]


def _read_for_new(group: list[Body], reading: Reading, task: Task | None) -> tuple[Learn | None, dict[int, BadInput]]:
    """As `bodies.read`, but a request that is sure to be refused leaves no new name behind."""
    event, errors = bodies.read(group, reading, task)
    if event and len(group) == 1 and (faults := Model().check(event.batch, task)) and not reading.skip:
        raise event.batch.fault(min(faults), faults[min(faults)])
    return event, errors
