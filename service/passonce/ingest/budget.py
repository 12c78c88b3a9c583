"""One budget of memory for the whole server, and its shares."""

import os
import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from passonce import limits
from passonce.readers import Reading

PROGRAM_BYTES = 256 * 2**20  # Python, the libraries and the kernels
GROWTH = 12  # bytes that a byte of text may take once it is read: `1,` becomes 16, and some is copied


def memory_limit(root: Path = Path("/")) -> int:
    """The container's limit, or else the machine's memory."""
    found, cgroups = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")], root / "proc/self/cgroup"
    for line in cgroups.read_text().splitlines() if cgroups.exists() else ():
        _, controllers, group = line.split(":", 2)
        mount, name = ("memory", "memory.limit_in_bytes") if "memory" in controllers else ("", "memory.max")
        own = Path(group.lstrip("/"))
        for file in (root / "sys/fs/cgroup" / mount / folder / name for folder in (own, *own.parents)):
            if file.exists() and (text := file.read_text().strip()).isdigit():
                found.append(int(text))
    return min(found)


class Budget:
    """An eighth is for bodies, a quarter for the examples read from them, and half for the loaded models."""

    def __init__(self, total: int, largest_body: int) -> None:
        spare = max(total - PROGRAM_BYTES, total // 4)
        self.bodies = min(spare // 8, limits.QUEUED_BODIES * largest_body)
        self.models = spare // 2
        self.room = min(spare // 8, limits.BATCH_BYTES)  # for one body's examples, or one reply
        self.upload = min(spare // 6, limits.SNAPSHOT_BYTES)  # it is copied on its way to being a model
        self._free = 2 * self.room
        self._small: deque[tuple[int, Future[None]]] = deque()
        self._large: deque[tuple[int, Future[None]]] = deque()
        self._guard = threading.Lock()

    def within(self, reading: Reading) -> Reading:
        return reading if reading.room <= self.room else replace(reading, room=self.room)

    def cost(self, size: float) -> int:
        """The most that the examples in a body of this size can take."""
        return int(min(GROWTH * size, self.room))

    def reserve(self, size: int) -> Future[None]:
        """Done once there is room. Then `release` it. Large ones wait their turn, and hold up no small one."""
        granted: Future[None] = Future()
        granted.set_running_or_notify_cancel()
        (self._small if size <= self.room // 16 else self._large).append((size, granted))
        self.release(0)
        return granted

    def release(self, size: int) -> None:
        with self._guard:
            self._free += size
            for queue, overdraft in ((self._small, self.room // 4), (self._large, 0)):
                while queue and queue[0][0] <= self._free + overdraft:
                    wanted, granted = queue.popleft()
                    self._free -= wanted
                    granted.set_result(None)
