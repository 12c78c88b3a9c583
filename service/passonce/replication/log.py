"""Streams as the one log of several servers. Any server appends; all apply the same events in the same order."""

import contextlib
import logging
import os
import platform
import secrets
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

import llvmlite.binding
import numpy
import redis

from passonce import __version__, limits
from passonce.data.batch import Notice
from passonce.errors import PassonceError, TooLarge, Unavailable
from passonce.ingest.budget import Budget
from passonce.ingest.redis.reader import START, order, pairs
from passonce.ingest.redis.source import LEARN, RedisSource
from passonce.ingest.scheduler import Scheduler
from passonce.replication.replica import EVENT, MODELS, Replica, encode, rank
from passonce.store import RECENT, Store, events
from passonce.store.events import Event

log = logging.getLogger("passonce")

SERVERS = "passonce:servers"  # a hash: when each server was last seen, and its build
LOOK_SECONDS = 0.25
ABSENT_SECONDS = 10
CATCH_UP_SECONDS = 5
ENTRY_BYTES = 500 * 10**6  # Redis takes strings of up to 512 MB
UNSURE = "it may or may not have been stored, so send it again with the same Idempotency-Key"

# Every server passes a leader's examples on to its challenger. Only the first to come needs to be heard.
APPEND_IF_NEW = """
if tonumber(redis.call('GET', KEYS[2]) or '-1') >= tonumber(ARGV[1]) then return end
redis.call('XADD', KEYS[1], '*', 'event', ARGV[2], 'ticket', '')
redis.call('SET', KEYS[2], ARGV[1], 'EX', 60)
"""


def this_build() -> str:
    """What, beside the events, decides the bits that a server computes."""
    cpu = os.environ.get("NUMBA_CPU_NAME") or llvmlite.binding.get_host_cpu_name()
    return f"passonce {__version__}, numba {version('numba')}, NumPy {numpy.__version__}, {platform.machine()} {cpu}"


class SharedLog:
    def __init__(self, store: Store, source: RedisSource, budget: Budget) -> None:
        self.store, self.client, self.health = store, source.client, source.health
        self.scheduler = Scheduler(
            source, lambda name: Replica(self.tickets, lambda: self.full, source, store, name, budget)
        )
        self.consumers, self.stopping = self.scheduler.consumers, self.scheduler.stopping
        self.id, self.build = secrets.token_hex(6), this_build()
        self.tickets: dict[bytes, Future[Any]] = {}
        self.full = False  # whether Redis is at its maxmemory
        self.strangers: list[Notice] = []
        self._appended: dict[bytes, tuple[str, bytes]] = {}  # by ticket, the name and the entry's id
        self._named: set[str] = set()  # the names known to be in MODELS
        self._appender = ThreadPoolExecutor(1, "appender")  # one, so that events keep the order they were submitted in
        self._forwarded = 0  # bytes that wait for it
        self._guard = threading.Lock()
        store.forward = self._forward

    def start(self) -> None:
        """Join the others before serving, if they can be reached."""
        for name in list(self.store.writers):
            self.scheduler.follow(name)
        try:
            self._look()
            deadline = time.monotonic() + CATCH_UP_SECONDS
            for name in sorted(self.consumers, key=lambda name: -self.store.writers[name].used)[:RECENT]:
                if time.monotonic() < deadline:
                    self.catch_up(name)
        except redis.RedisError as error:
            self.health.failed(error)
        self.scheduler.start()
        threading.Thread(target=self._watch, name="replication", daemon=True).start()

    def submit(self, name: str, event: Event) -> Future[Any]:
        done: Future[Any] = Future()
        done.set_running_or_notify_cancel()
        if not self.health.up:
            raise Unavailable("Redis is down, so nothing can be stored: try again")
        self._appender.submit(self._append, name, event, done)
        return done

    def catch_up(self, name: str) -> None:
        """Wait, for a while, until this server has applied what the name's log holds now."""
        with contextlib.suppress(redis.RedisError):
            if self.health.up and self.client.hexists(MODELS, name):
                self._replicate(name)
                last = self.client.xrevrange(LEARN + name, count=1)
                target, replica = order(last[0][0] if last else START), self.consumers[name]
                deadline = time.monotonic() + CATCH_UP_SECONDS
                while time.monotonic() < deadline:
                    if name in self.scheduler.troubles or (
                        replica.writer.summary.cursors and rank(replica.cursor.position) >= target
                    ):
                        return
                    time.sleep(0.005)

    def _append(self, name: str, event: Event, done: Future[Any]) -> None:
        ticket = secrets.token_hex(12).encode()
        try:
            if not self.health.up:
                raise Unavailable("Redis is down, so nothing was stored: try again")
            if len(data := encode(event)) > ENTRY_BYTES:
                raise TooLarge("this is more than one Redis entry can hold")
            if name not in self._named and self._found(name, event, data, done):
                return
            self.tickets[ticket] = done
            self._appended[ticket] = name, self.client.xadd(LEARN + name, {EVENT: data, b"ticket": ticket})
            if isinstance(event, events.Delete):
                self.store.writer(name).stop_following()
            self.scheduler.wake(name)
        except redis.RedisError as error:
            refused = isinstance(error, redis.ResponseError)  # which is this model's trouble, or a full Redis
            if not refused:
                self.health.failed(error)
            if self.tickets.pop(ticket, None) or not done.done():
                done.set_exception(
                    Unavailable(f"Redis did not take this ({error}); {'nothing was stored' if refused else UNSURE}")
                )
        except Exception as error:
            done.set_exception(error)

    def _found(self, name: str, event: Event, data: bytes, done: Future[Any]) -> bool:
        """Enter a new name. Returns whether the event became its first, and so needs no place in its stream."""
        first = isinstance(event, events.Create | events.Restore) and name not in self.consumers
        new = self.client.hsetnx(MODELS, name, data if first else encode(events.Create({})))
        self._named.add(name)
        self._replicate(name)
        if new and first:
            self.catch_up(name)
            done.set_result(True)
        return bool(new and first)

    def _forward(self, name: str, event: events.Forwarded) -> None:
        size = events.size_of(event)

        def append() -> None:
            keys = (
                LEARN + name,
                f"passonce:followed:{name}:{event.leader}" + (":asked" if isinstance(event, events.Shadow) else ""),
            )
            with contextlib.suppress(redis.RedisError):  # another server will, or the challenger counts it as missed
                self.client.eval(APPEND_IF_NEW, 2, *keys, event.start + len(event.batch), encode(event))
            with self._guard:
                self._forwarded -= size

        with self._guard:
            if self._forwarded < limits.BACKLOG_BYTES and not self.stopping.is_set():
                self._forwarded += size
                self._appender.submit(append)

    def _replicate(self, name: str) -> None:
        self.scheduler.follow(name)
        self.scheduler.wake(name)

    def _watch(self) -> None:
        while not self.stopping.wait(LOOK_SECONDS):
            try:
                self._look()
            except redis.RedisError as error:
                self.health.failed(error)
            self._give_up_tickets()

    def _look(self) -> None:
        """Take up the names that others have made, enter ours again if Redis has lost them, and compare builds."""
        client = self.client
        now = int(client.time()[0])
        self.health.worked()
        if client.hlen(MODELS) != len(self._named) or len(self._named) != len(self.consumers):
            self._named = {name.decode(errors="replace") for name in client.hkeys(MODELS)}
            for name in self._named - set(self.consumers):
                with contextlib.suppress(PassonceError):  # not a model's name
                    self._replicate(name)
        try:
            for name in set(self.consumers) - self._named:
                client.hsetnx(MODELS, name, encode(events.Create({})))
            client.hset(SERVERS, self.id, f"{now} {self.build}")
            self.full = False
        except redis.OutOfMemoryError:
            self.full = True
        builds = set()
        for server, value in pairs(client.hgetall(SERVERS)).items():
            seen, _, build = value.decode().partition(" ")
            client.hdel(SERVERS, server) if now - int(seen) > ABSENT_SECONDS else builds.add(build)
        for build in sorted(builds - {self.build}):
            notice = Notice("replica", f"this server ({self.build}) and another ({build}) may compute different bits")
            if notice not in self.strangers:
                log.warning("%s", notice.detail)
                self.strangers.append(notice)

    def _give_up_tickets(self) -> None:
        """Answer the senders whose events this server will not come to apply soon."""
        for ticket, (name, entry) in list(self._appended.items()):
            consumer = self.consumers[name]
            passed = rank(consumer.position) >= order(entry)  # it was skipped for a shared snapshot, or lost
            if ticket not in self.tickets or passed or self.scheduler.own_trouble(name) or not self.health.up:
                del self._appended[ticket]
                if done := self.tickets.pop(ticket, None):
                    done.set_exception(Unavailable(f"this server could not follow the log to this request; {UNSURE}"))
