"""How learning and predicting share a model: in short time slices, under a fair lock."""

import threading
import time
from collections.abc import Callable, Iterator

SLICE_SECONDS = 0.005


class FairLock:
    """A lock that goes to a waiting thread before it goes back to the one that released it."""

    def __init__(self) -> None:
        self._queue, self._lock = threading.Lock(), threading.Lock()

    def __enter__(self) -> None:
        with self._queue:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()

    def release(self) -> None:
        self._lock.release()

    def take_if_free(self) -> bool:
        return not self._queue.locked() and self._lock.acquire(blocking=False)


class Slicer:
    """Cuts work into slices of about the same duration. Where the cuts fall changes no result."""

    def __init__(self) -> None:
        self.rows = 0  # that fit in a slice, as last measured

    def slices(self, count: int, most: Callable[[], int] | None = None) -> Iterator[tuple[int, int]]:
        """`most` is asked before each slice how many rows it may have."""
        start = 0
        while start < count:
            rows = self.rows or 4
            rows = count - start if count - start < rows * 3 // 2 else rows  # a short last slice is not worth its cost
            stop, began = start + (min(rows, max(most(), 1)) if most else rows), time.thread_time()
            yield start, stop
            self.record(stop - start, time.thread_time() - began)
            start = stop

    def record(self, rows: int, seconds: float) -> None:
        fit = int(rows * SLICE_SECONDS / max(seconds, 1e-6))
        if seconds > SLICE_SECONDS:
            self.rows = max(fit, 1)
        elif fit > self.rows:  # a call's fixed cost makes few rows look slow, so they never lower the estimate
            self.rows = min(fit, 4 * max(self.rows, 4))
