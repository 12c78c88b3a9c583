"""A running service's parts, and the one door through which events enter."""

import asyncio
import contextlib
import gc
import threading
import time
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

import msgspec

from passonce import files
from passonce.errors import Conflict, NotFound, PassonceError, Unavailable
from passonce.model import Model
from passonce.precompile import rehearse
from passonce.server.settings import Settings
from passonce.state import Json
from passonce.store import Store, events

if TYPE_CHECKING:
    from passonce.server.streams import Streams

TICK_SECONDS = 0.25
BRIEF_BYTES, HOLD_SECONDS = 2**16, 0.002
UNKNOWN: Json = {"spec": {}, "version": 0, "metrics": {}, "size": {"bytes": 0}, "pending": 0}  # of a damaged model


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings.data, settings.sync)
        self._check_mode()
        self.streams = _streams(self.store, settings)
        self.ready = asyncio.Event()
        self._hold_from = 0.0
        self._compiled: set[bytes] = set()
        self._stopping = threading.Event()

    def recover(self) -> None:
        """Bring back every model, and compile what they need."""
        self.store.recover()
        if "default" not in self.store.names():
            with contextlib.suppress(PassonceError):  # on a full disk, the first example will make it
                self.store.submit("default", events.Create({})).result()
        for model in (Model(), *(writer.slot.model for writer in list(self.store.writers.values()))):
            if model:
                self.compile(model)
        if self.streams:
            self.streams.start()
        threading.Thread(target=self._expire, name="expiry", daemon=True).start()
        gc.freeze()  # what was imported stays, so the collector need not walk it

    def close(self) -> None:
        self._stopping.set()
        if self.streams:
            self.streams.stop()
        self.store.close()

    def compile(self, model: Model) -> None:
        spec = msgspec.to_builtins(model.spec) | {"task": model.task, "follows": None, "label": None}
        kind = msgspec.json.encode({key: isinstance(value, str) and value for key, value in spec.items()})
        if kind not in self._compiled:
            rehearse(spec)
            self._compiled.add(kind)

    async def model(self, name: str) -> Model:
        try:
            return self.store.slot(name).require_model()
        except NotFound:
            if not (self.streams and self.settings.shared):
                raise
        await asyncio.to_thread(self.streams.catch_up, name)  # another server may have just made it
        return self.store.slot(name).require_model()

    def describe(self, name: str) -> Json:
        description = self.store.slot(name).describe()
        if self.streams:
            description["warnings"] += [notice._asdict() for notice in self.streams.notices()]
        return description

    def describe_all(self) -> list[Json]:
        described = []
        for name in self.store.names():
            try:
                described.append(self.describe(name))
            except Unavailable as error:
                described.append({"name": name, **UNKNOWN, "warnings": [{"kind": "damage", "detail": error.detail}]})
            except NotFound:  # deleted meanwhile
                pass
        return described

    async def submit(self, name: str, event: events.Event) -> Any:
        """The event's outcome, once it is stored and applied here."""
        done = self._submit(name, event)
        brief = isinstance(event, events.Routine) and events.size_of(event) < BRIEF_BYTES and not self.settings.shared
        return done.result() if brief and self._ends_at_once(done) else await asyncio.wrap_future(done)

    def _ends_at_once(self, done: Future[Any]) -> bool:
        """Hold the event loop for a moment. A small write is over far sooner if the two do not pass the GIL to and fro.

        Where that proves too short, as on a slow disk, it is seldom tried.
        """
        if time.monotonic() < self._hold_from:
            return False
        try:
            done.exception(HOLD_SECONDS)
        except TimeoutError:
            self._hold_from = time.monotonic() + 5 * HOLD_SECONDS
            return False
        return True

    def _submit(self, name: str, event: events.Event) -> Future[Any]:
        return (self.streams or self.store).submit(name, event)

    def _expire(self) -> None:
        """Write the passing of time down as events, for the models whose oldest id has waited long enough."""
        under_way: dict[str, Future[Any]] = {}
        while not self._stopping.wait(TICK_SECONDS):
            under_way = {name: done for name, done in under_way.items() if not done.done()}
            for name, writer in list(self.store.writers.items()):
                if name not in under_way and writer.slot.waiting.oldest <= time.time() - writer.slot.pending.seconds:
                    with contextlib.suppress(PassonceError):
                        under_way[name] = self._submit(name, events.Expire(time.time()))

    def _check_mode(self) -> None:
        """A replica's folder is a copy of the shared log and nothing else, or it would disagree with the others."""
        mark = self.settings.data / "shared"
        if self.settings.shared != mark.exists():
            if any((self.settings.data / "models").iterdir()):
                was = "with" if mark.exists() else "without"
                raise Conflict(f"the data folder was used {was} --shared: take a new one, and upload snapshots to it")
            files.replace(mark, []) if self.settings.shared else mark.unlink()


def _streams(store: Store, settings: Settings) -> "Streams | None":
    if not settings.redis:
        return None
    from passonce.server import streams  # redis-py is slow to import

    return (streams.SharedStreams if settings.shared else streams.Streams)(store, settings)
