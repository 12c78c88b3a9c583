"""Runs the consumers of any number of models on a few threads."""

import gc
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from heapq import nlargest, nsmallest

from passonce.data.batch import Notice
from passonce.errors import PassonceError
from passonce.ingest.consumer import Consumer
from passonce.ingest.source import Source

log = logging.getLogger("passonce")

THREADS = 16
WATCHED = 100  # streams in one call of `wait`. The most recently active are watched without a pause.
AUDITED = 50  # streams that a round reads though they seem quiet, since waiting does not notice losses
ROUND_SECONDS, WAIT_SECONDS, LINGER_SECONDS = 0.5, 0.05, 0.25
# New objects between garbage collections. A backlog's reads make thousands, which need no collecting.
USUAL_OBJECTS, BACKLOG_OBJECTS = gc.get_threshold()[0], 50_000

_behind: set[tuple[str, str]] = set()  # the streams, of any source, whose backlog is being read


class Scheduler:
    def __init__(self, source: Source, consumer_for: Callable[[str], Consumer]) -> None:
        self.source, self.consumer_for = source, consumer_for
        self.consumers: dict[str, Consumer] = {}
        self.troubles: dict[str, Exception] = {}  # why a stream is not being read; each round tries again
        self.stopping = threading.Event()
        self._active: dict[str, float] = {}  # when each last had entries
        self._audited: dict[str, float] = {}
        self._watched: set[str] = set()
        self._running: dict[str, bool] = {}  # with whether it was woken again meanwhile
        self._guard = threading.Lock()
        self._threads = ThreadPoolExecutor(THREADS, "consumer")

    def start(self) -> None:
        for loop in (self._watch, self._make_rounds):
            threading.Thread(target=loop, name=self.source.name, daemon=True).start()

    def follow(self, name: str, wanted: bool = True) -> None:
        """Start or stop reading a model's stream."""
        if wanted == (name in self.consumers):
            return
        with self._guard:
            if not wanted:
                for table in (self.consumers, self.troubles, self._active, self._audited):
                    table.pop(name, None)
            elif name not in self.consumers:
                self.consumers[name], self._audited[name] = self.consumer_for(name), 0
                self._active[name] = time.monotonic()
                if len(self._watched) < WATCHED:  # so that it need not wait for the next round
                    self._watched.add(name)

    def own_trouble(self, name: str) -> Exception | None:
        """An outage is the broker's, and is in its health. It may be over before this stream is tried again."""
        trouble = self.troubles.get(name)
        return None if isinstance(trouble, self.source.outages) else trouble

    def notices(self, name: str) -> list[Notice]:
        own = [Notice("stream", f"its stream is not being read: {why}")] if (why := self.own_trouble(name)) else []
        return self.source.notices(name) + own

    def wake(self, name: str) -> None:
        with self._guard:
            if name in self._running:
                self._running[name] = True
            elif name in self.consumers and not self.stopping.is_set():
                self._running[name] = False
                self._threads.submit(self._run, self.consumers[name])

    def _watch(self) -> None:
        while not self.stopping.is_set():
            if not self._wake_those_with_news(list(self._watched), WAIT_SECONDS):
                self.stopping.wait(WAIT_SECONDS)

    def _make_rounds(self) -> None:
        while True:
            with self._guard:
                self._watched = set(nlargest(WATCHED, self._active, self._active.__getitem__))
                audited = nsmallest(AUDITED, self._audited, self._audited.__getitem__)
                self._audited.update(dict.fromkeys(audited, time.monotonic()))
                rest = [name for name in self.consumers if name not in self._watched]
            for name in [*audited, *(list(self.troubles) if self.source.health.up else ())]:
                self.wake(name)
            for at in range(0, len(rest), WATCHED):
                self._wake_those_with_news(rest[at : at + WATCHED], 0)
            if self.stopping.wait(ROUND_SECONDS):
                return

    def _wake_those_with_news(self, names: list[str], seconds: float) -> bool:
        """Returns whether the source could be asked."""
        idle = (self.consumers.get(name) for name in names if name not in self._running and name not in self.troubles)
        if not (positions := {consumer.name: consumer.position for consumer in idle if consumer}):
            return False
        try:
            for name in self.source.wait(positions, seconds):
                self.wake(name)
        except self.source.errors as error:
            if isinstance(error, self.source.outages):
                self.source.health.failed(error)
            else:  # reading each will tell whose fault it is
                for name in positions:
                    self.wake(name)
            return False
        return True

    def _run(self, consumer: Consumer) -> None:
        name, again = consumer.name, False
        try:
            again = self._consume(consumer)
        except self.source.outages as error:
            self.source.health.failed(error)
            self.troubles[name] = error
        except Exception as error:
            if repr(self.troubles.get(name)) != repr(error):
                unforeseen = not isinstance(error, self.source.errors | PassonceError)
                log.warning("%s: its stream is not read for now: %s", name, error, exc_info=unforeseen)
            self.troubles[name] = error
        self._note_backlog(name, False)
        with self._guard:
            again |= self._running.pop(name) and name not in self.troubles
        if again:
            self.wake(name)

    def _note_backlog(self, name: str, has_backlog: bool) -> None:
        with self._guard:
            (_behind.add if has_backlog else _behind.discard)((self.source.name, name))
            gc.set_threshold(BACKLOG_OBJECTS if _behind else USUAL_OBJECTS)

    def _consume(self, consumer: Consumer) -> bool:
        """Read until the stream pauses, or until others wait for a thread: then returns whether there is more."""
        name, busy = consumer.name, False
        consumer.rewind()
        while self.consumers.get(name) is consumer and not self.stopping.is_set():
            self._running[name] = False
            if consumer.step():
                busy, self._active[name] = True, time.monotonic()
            self._note_backlog(name, consumer.lag > 0)
            self.source.health.worked()
            self.troubles.pop(name, None)
            if consumer.lag and len(self._running) <= THREADS:
                continue
            lingers = busy and len(self._running) <= THREADS // 2  # which spares a steady stream the hand-overs
            if not (lingers and list(self.source.wait({name: consumer.position}, LINGER_SECONDS))):
                break
        consumer.rewind()
        return consumer.lag > 0
