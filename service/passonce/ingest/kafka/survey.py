"""One thread watches the ends of all models' topics, so that a quiet model needs no consumer."""

import threading
import time
from collections.abc import Callable

from passonce.ingest.kafka.cluster import TIMEOUT, Cluster, Outage, Topic

ENDS_SECONDS, METADATA_SECONDS = 0.1, 1.0  # between two requests, at least
REST = 10  # times the processor time that a request took, which is much on a large cluster


class Survey:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.wanted: dict[str, str] = {}  # each model's topic
        self.topics: dict[str, Topic] = {}
        self.outage: str | None = None
        self.changed, self.stopping = threading.Condition(), threading.Event()
        self._begun = threading.Event()
        self._ids: dict[str, str] = {}
        self._refresh_at = 0.0

    def run(self, chores: Callable[[], None]) -> None:
        while not self.stopping.is_set():
            began = time.thread_time()
            try:
                self.topics, self.outage = self._look(), None
                chores()
            except Exception as error:
                self.outage = self.cluster.settings.explain(error)
            self._begun.set()
            with self.changed:
                self.changed.notify_all()
            self.stopping.wait(max(ENDS_SECONDS, REST * (time.thread_time() - began)))

    def require_brokers(self) -> None:
        if not self._begun.wait(2 * TIMEOUT) or self.outage:
            raise Outage(self.outage or "no broker answers")

    def is_missing(self, name: str) -> bool:
        return self._begun.is_set() and not self.outage and not self.cluster.has(name)

    def _look(self) -> dict[str, Topic]:
        if due := time.monotonic() > self._refresh_at:
            began = time.thread_time()
            self.cluster.refresh()
            self._refresh_at = time.monotonic() + max(METADATA_SECONDS, REST * (time.thread_time() - began))
        names = set(filter(self.cluster.has, list(self.wanted.values())))
        if due:
            self._ids = self.cluster.ids(names)
        return self.cluster.topics(names, self._ids)
