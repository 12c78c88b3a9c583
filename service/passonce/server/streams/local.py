"""Streams as a source of examples for one server: each model that exists has a consumer."""

import threading
from concurrent.futures import Future
from typing import Any

from passonce.data.batch import Notice
from passonce.server.settings import Settings
from passonce.server.streams.consumer import Consumer
from passonce.server.streams.link import Link
from passonce.store import Store
from passonce.store.events import Event

LOOK_SECONDS = 0.05


class Streams:
    def __init__(self, store: Store, settings: Settings) -> None:
        assert settings.redis
        self.store, self.settings, self.link = store, settings, Link(settings.redis)
        self.consumers: dict[str, Consumer] = {}
        self.stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._watch, name="streams", daemon=True).start()

    def stop(self) -> None:
        """What a consumer has read and not handed over stays in the stream."""
        self.stopping.set()

    def submit(self, name: str, event: Event) -> Future[Any]:
        return self.store.submit(name, event)

    def catch_up(self, name: str) -> None:
        """Learn what other servers know of this name. One that is alone knows it all."""

    def lag(self, name: str) -> int:
        return consumer.lag if (consumer := self.consumers.get(name)) else 0

    def notices(self) -> list[Notice]:
        return []

    def _watch(self) -> None:
        while not self.stopping.wait(LOOK_SECONDS):
            self.consumers = {name: consumer for name, consumer in self.consumers.items() if consumer.is_alive()}
            for name, writer in list(self.store.writers.items()):
                if writer.slot.model and name not in self.consumers:
                    self.consumers[name] = Consumer(name, self.store, self.link, self.settings, self.stopping)
                    self.consumers[name].start()
