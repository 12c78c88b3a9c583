"""Small requests that arrive together are served together: one parse, one sync and one kernel call for all."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

from passonce.server.http.messages import Respond, log, spawn

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")

MOST = 128


class Groups(Generic[Key, Item]):
    """No timer holds a request back: a group is whatever has come by the time that requests stop coming."""

    def __init__(self, serve: Callable[[Key, list[Item]], Awaitable[Sequence[Any]]]) -> None:
        """`serve` gives each item's outcome, which may be an exception for that item alone."""
        self.serve = serve
        self.waiting: dict[Key, list[tuple[Item, Respond]]] = {}

    def join(self, key: Key, item: Item, respond: Respond) -> None:
        if key not in self.waiting:
            self.waiting[key] = []
            spawn(self._drain(key))
        self.waiting[key].append((item, respond))

    async def _drain(self, key: Key) -> None:
        waiting, group = self.waiting[key], list[Any]()
        while waiting:
            known = 0 if len(group) > 1 else 1  # a crowd that has just been answered is likely to come back
            while known < len(waiting) < MOST:  # a crowd is arriving: take in those who are at the door
                known = len(waiting)
                await asyncio.sleep(0)  # the loop writes to its sockets,
                await asyncio.sleep(0)  # and reads them
            group = waiting[:MOST]
            del waiting[:MOST]
            try:
                outcomes = await self.serve(key, [item for item, _ in group])
            except Exception as error:
                outcomes = [error] * len(group)
            for (_, respond), outcome in zip(group, outcomes):
                try:
                    respond(outcome)
                except Exception:
                    log.exception("a reply could not be sent")
        del self.waiting[key]
