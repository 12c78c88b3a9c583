"""A server's models: the store, the sources that feed it, and the one door through which events enter."""

import asyncio
import contextlib
import gc
import logging
import os
import threading
import time
from bisect import bisect_left
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from passonce import files, precompile
from passonce.errors import BadInput, Conflict, NotFound, PassonceError, Unavailable
from passonce.ingest.budget import Budget, memory_limit
from passonce.ingest.consumer import Consumer
from passonce.ingest.scheduler import Scheduler
from passonce.ingest.source import Source
from passonce.model import Model
from passonce.readers import Reading, streaming
from passonce.server.http.messages import SMALL_BODY
from passonce.server.settings import Settings
from passonce.spec import Task
from passonce.state import Json
from passonce.store import Store, events
from passonce.store.hosted.model import HostedModel
from passonce.store.writer import Writer

if TYPE_CHECKING:
    from passonce.ingest.kafka.source import KafkaSource
    from passonce.replication.log import SharedLog

log = logging.getLogger("passonce")
T = TypeVar("T")

TICK_SECONDS = 0.25
LANES = (SMALL_BODY, 2**20)  # the sizes that part bodies
UNKNOWN: Json = {"spec": {}, "version": 0, "metrics": {}, "size": {"bytes": 0}, "pending": 0}  # of a damaged model


class Models:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.memory = settings, settings.memory or memory_limit()
        self.budget = Budget(self.memory, settings.max_body)
        self.store = Store(settings.data, settings.sync, self.budget.models)
        self._check_mode()
        self.schedulers: list[Scheduler] = []
        self.shared: SharedLog | None = None
        if settings.redis:
            self._connect_redis(settings.redis)
        self.kafka: tuple[KafkaSource, Scheduler] | None = None
        if settings.kafka:
            self._connect_kafka(settings.kafka)
        self.ready = asyncio.Event()
        self._lanes = [ThreadPoolExecutor(4, "body") for _ in range(len(LANES) + 1)]
        self._parsers = ThreadPoolExecutor(streaming.THREADS, "json")
        self._compiled: set[bytes] = set()
        self._compiling, self._stopping = threading.Lock(), threading.Event()

    def start(self) -> None:
        """Recover in the background, and then be `ready`."""
        (loop := asyncio.get_running_loop()).set_default_executor(ThreadPoolExecutor(16, "route"))
        threading.Thread(target=self._run, args=[loop], name="models", daemon=True).start()

    def close(self) -> None:
        """What a consumer has read and not handed over stays in its stream."""
        self._stopping.set()
        for scheduler in self.schedulers:
            scheduler.stopping.set()
        self.store.close()
        if self.kafka:
            self.kafka[0].close()

    def off_loop(self, size: float, work: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        """Work on a body of this size in a thread. Small ones never queue behind large ones."""
        return asyncio.get_running_loop().run_in_executor(self._lanes[bisect_left(LANES, size)], work, *arguments)

    def parsing(self, size: float, work: Callable[[], T]) -> asyncio.Future[T]:
        """As `off_loop`, for plain JSON. That is quick, and more threads would only crowd out the learner."""
        if size > LANES[-1]:
            return self.off_loop(size, work)
        return asyncio.get_running_loop().run_in_executor(self._parsers, work)

    @contextlib.asynccontextmanager
    async def room_for(self, size: float) -> AsyncIterator[None]:
        """Wait until there is memory for the examples in a large body."""
        cost = self.budget.cost(size)
        await asyncio.wrap_future(self.budget.reserve(cost))
        try:
            yield
        finally:
            self.budget.release(cost)

    def reading(self, model: Model, options: Mapping[str, str], labelled: bool = True) -> Reading:
        return self.budget.within(model.reading(options, labelled))

    def compile(self, spec: Json, task: Task | None) -> None:
        spec = spec | {"task": task, "follows": None, "label": None}
        kind = msgspec.json.encode({key: isinstance(value, str) and value for key, value in spec.items()})
        if kind not in self._compiled:
            with self._compiling:  # each helper takes memory
                precompile.prepare([("model", spec)], f"the learner {spec.get('learner', 'auto')}", self.memory)
            self._compiled.add(kind)

    async def find(self, name: str) -> Writer:
        if self.shared and not self.store.exists(name):
            await asyncio.to_thread(self.shared.catch_up, name)  # another server may have just made it
        return self.store.require(name)

    async def get(self, name: str) -> HostedModel:
        """Loaded, if it was put away."""
        writer = await self.find(name)
        writer.used = time.time()
        return writer.hosted or await asyncio.wrap_future(writer.load())

    async def get_if_sound(self, name: str) -> HostedModel | None:
        try:
            return await self.get(name)
        except Unavailable:
            if not self.store.writers[name].broken:
                raise
            return None

    async def model(self, name: str) -> Model:
        return (await self.get(name)).require_model()

    def describe(self, name: str) -> msgspec.Raw:
        """As JSON. It loads no model."""
        text, notices = self.store.require(name).describe(), list(self.shared.strangers if self.shared else ())
        notices += [notice for scheduler in self.schedulers for notice in scheduler.notices(name)]
        if not (notices or self.kafka):
            return text
        description = msgspec.json.decode(text)
        description["warnings"] += [notice._asdict() for notice in notices]
        if self.kafka:
            source, scheduler = self.kafka
            consumer = scheduler.consumers.get(name)
            description["kafka"] = source.describe(name, consumer.lag if consumer else 0)
        return msgspec.Raw(msgspec.json.encode(description))

    def describe_all(self, names: list[str]) -> list[msgspec.Raw]:
        described = []
        for name in names:
            try:
                described.append(self.describe(name))
            except Unavailable as error:
                damaged = {"name": name, **UNKNOWN, "warnings": [{"kind": "damage", "detail": error.detail}]}
                described.append(msgspec.Raw(msgspec.json.encode(damaged)))
            except NotFound:  # deleted meanwhile
                pass
        return described

    def submit(self, name: str, event: events.Event) -> asyncio.Future[Any]:
        """The event's outcome, once it is stored and applied here."""
        if isinstance(event, events.Learn | events.Create | events.Restore):
            self.store.check_new(name)
        return asyncio.wrap_future((self.shared or self.store).submit(name, event))

    def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        try:
            if cold := not precompile.load([("model", {})]):
                precompile.prepare(precompile.FIRST_ANSWER, "what the first answer needs", self.memory)
            self._recover()
        except Exception:
            if self._stopping.is_set():
                return
            log.exception("cannot start")
            os._exit(1)
        log.info("ready")
        loop.call_soon_threadsafe(self.ready.set)
        if cold:
            threading.Thread(target=self._compile_the_rest, name="compiler", daemon=True).start()
        under_way: dict[str, Future[Any]] = {}
        while not self._stopping.wait(TICK_SECONDS):
            under_way = {name: done for name, done in under_way.items() if not done.done()}
            with contextlib.suppress(PassonceError):  # the server is stopping
                self.store.tidy()
            self._expire(under_way)

    def _compile_the_rest(self) -> None:
        precompile.fill_cache(precompile.USUAL, "trees, regression and other formats in the background", self.memory)
        if precompile.load([("model", {})]):
            log.info("compiled")

    def _recover(self) -> None:
        """Bring back the models that were in use, and compile what they need, but for new `auto` ones."""
        self.store.recover()
        if not self.store.exists("default"):
            with contextlib.suppress(PassonceError):  # on a full disk, the first example will make it
                self.store.submit("default", events.Create({})).result()
        for writer in list(self.store.writers.values()):
            if writer.summary.exists and not writer.broken:
                spec, task = writer.spec(), writer.summary.task
                if task or spec.get("learner", "auto") != "auto":
                    self.compile(spec, task)
        self.store.warm()
        for part in [self.shared] if self.shared else self.schedulers:
            part.start()
        gc.freeze()  # what was imported stays, so the collector need not walk it

    def _expire(self, under_way: dict[str, Future[Any]]) -> None:
        """Write the passing of time down as events, for the models whose oldest id has waited long enough."""
        now = time.time()
        for name, writer in list(self.store.writers.items()):
            if (writer.summary.expires or now + 1) <= now and name not in under_way:
                with contextlib.suppress(PassonceError):
                    under_way[name] = (self.shared or self.store).submit(name, events.Expire(now))

    def _check_mode(self) -> None:
        """A replica's folder is a copy of the shared log and nothing else, or it would disagree with the others."""
        mark = self.settings.data / "shared"
        if self.settings.shared != mark.exists():
            if any((self.settings.data / "models").iterdir()):
                was = "with" if mark.exists() else "without"
                raise Conflict(f"the data folder was used {was} --shared: take a new one, and upload snapshots to it")
            files.replace(mark, []) if self.settings.shared else mark.unlink()

    def _connect_redis(self, url: str) -> None:
        from passonce.ingest.redis.source import RedisSource  # redis-py is slow to import
        from passonce.replication.log import SharedLog

        source = RedisSource(url, self.settings.max_body, self.settings.trim, self.settings.shared)
        if self.settings.shared:
            self.shared = SharedLog(self.store, source, self.budget)
            self.schedulers.append(self.shared.scheduler)
        else:
            self._learn_from(source)

    def _connect_kafka(self, servers: str) -> None:
        import passonce_client

        try:
            from passonce_client import kafka  # it needs an extra

            settings = kafka.Settings(servers, self.settings.kafka_config)
        except passonce_client.PassonceError as error:
            raise BadInput(error.detail) from None
        from passonce.ingest.kafka.cluster import Cluster
        from passonce.ingest.kafka.source import KafkaSource

        source = KafkaSource(Cluster(settings), self.settings.max_body, lambda name: self.store.require(name).spec())
        self._learn_from(source)
        self.store.watchers.append(source.follow)
        self.kafka = source, self.schedulers[-1]

    def _learn_from(self, source: Source) -> None:
        self.schedulers.append(Scheduler(source, lambda name: Consumer(source, self.store, name, self.budget)))
        self.store.watchers.append(self.schedulers[-1].follow)
