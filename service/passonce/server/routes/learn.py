"""POST /learn."""

from typing import Any

from passonce.errors import BadInput, NotFound, PassonceError
from passonce.ingest import bodies
from passonce.ingest.bodies import Body
from passonce.model import Model
from passonce.server.http.messages import SMALL_BODY, Request, respond_after
from passonce.server.http.query import Shared, query_of
from passonce.server.models import Models
from passonce.server.routes.groups import Groups
from passonce.state import Json
from passonce.store.events import Learn


class Learning:
    def __init__(self, models: Models) -> None:
        self.models = models
        self.groups: Groups[Shared, Body] = Groups(self._learn)

    def __call__(self, request: Request) -> None:
        (shared, own), data = query_of(request), request.body
        if own:
            raise BadInput(f"{next(iter(own))}= is for /predict; /learn takes its examples in the body")
        if not data or data.isspace():
            raise BadInput('the body is empty: send examples, such as {"x": {"age": 31}, "y": "yes"}')
        body = Body(data, bodies.key_of(request.headers.get(b"idempotency-key")))
        if shared.size(data) > SMALL_BODY:
            respond_after(self._learn_alone(shared, body), request.respond)
        else:
            self.groups.join(shared, body, request.respond)

    async def _learn_alone(self, shared: Shared, body: Body) -> Json | PassonceError:
        async with self.models.room_for(shared.size(body.data)):
            (outcome,) = await self._learn(shared, [body])
        return outcome

    async def _learn(self, shared: Shared, group: list[Body]) -> list[Any]:
        name, store = shared.model, self.models.store
        try:
            model, new = await self.models.model(name), False
        except NotFound:
            store.check_new(name)
            model, new = Model(), True
        reading, task = self.models.reading(model, shared.options), bodies.task_of(shared.options.get("task"))

        def read() -> tuple[Learn | None, dict[int, PassonceError]]:
            room = bodies.Room(reading.room, lambda batch: store.check_growth(name, model, batch))
            event, errors = bodies.read(group, reading, task, room)
            alone = new and len(group) == 1 and not reading.skip  # a sure refusal must leave no name behind
            if event and alone and (faults := model.check(event.batch, task)):
                raise event.batch.first_fault(faults)
            return event, errors

        size = shared.size(group[0].data)
        if not (bodies.can_group(reading) and model.version):
            event, errors = await self.models.off_loop(size, read)
        elif size > SMALL_BODY:
            event, errors = await self.models.parsing(size, read)
        else:  # this is quicker than a change of thread
            event, errors = read()
        replies = iter(await self.models.submit(name, event) if event else ())
        return [errors[n] if n in errors else next(replies) for n in range(len(group))]
