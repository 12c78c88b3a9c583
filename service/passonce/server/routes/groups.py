"""Small requests that arrive together are served together: one parse, one sync and one kernel call for all."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")

MOST = 128


class Groups(Generic[Key, Item]):
    """No timer holds a request back: a group is whatever has come by the time that requests stop coming."""

    def __init__(self, serve: Callable[[Key, list[Item]], Awaitable[Sequence[Any]]]) -> None:
        """`serve` gives each item's outcome, which may be an exception for that item alone."""
        self.serve = serve
        self.waiting: dict[Key, list[tuple[Item, asyncio.Future[Any]]]] = {}
        self.tasks: set[asyncio.Task[None]] = set()  # the loop holds them only weakly

    def join(self, key: Key, item: Item) -> asyncio.Future[Any]:
        if key not in self.waiting:
            self.waiting[key] = []
            task = asyncio.create_task(self._drain(key))
            self.tasks.add(task)
            task.add_done_callback(self.tasks.discard)
        future: asyncio.Future[Any] = asyncio.Future()
        self.waiting[key].append((item, future))
        return future

    async def _drain(self, key: Key) -> None:
        waiting = self.waiting[key]
        while waiting:
            known = 1
            while known < len(waiting) < MOST:  # a crowd is arriving: take in those who are at the door
                known = len(waiting)
                await asyncio.sleep(0)  # the loop reads its sockets,
                await asyncio.sleep(0)  # and runs the tasks that this started
            group = waiting[:MOST]
            del waiting[:MOST]
            try:
                outcomes = await self.serve(key, [item for item, _ in group])
            except Exception as error:
                outcomes = [error] * len(group)
            for (_, future), outcome in zip(group, outcomes):
                if not future.done():
                    (future.set_exception if isinstance(outcome, Exception) else future.set_result)(outcome)
        del self.waiting[key]
