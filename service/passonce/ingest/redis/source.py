"""Each model reads `passonce:learn:NAME`, and what it refuses goes to `passonce:dead:NAME`."""

import logging
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from itertools import accumulate
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from passonce import limits, readers
from passonce.data.batch import Notice
from passonce.errors import BadInput, TooLarge, shown
from passonce.ingest.bodies import Body, key_of
from passonce.ingest.redis.reader import START, Reader, order, pairs
from passonce.ingest.source import MOST_ENTRIES, Entry, Health, Read
from passonce.state import Json
from passonce.store.events import Position, Refused

log = logging.getLogger("passonce")

Letter = tuple[str, dict[bytes, bytes]]
UNSENT_BYTES = 2**25  # of dead letters that wait for Redis to take them, for all models
LEARN, DEAD = "passonce:learn:", "passonce:dead:"
OPTIONS = {option.encode(): option for option in ("task", *readers.OPTIONS)}


class RedisSource:
    name = "redis"
    errors: type[Exception] = redis.RedisError
    outages: tuple[type[Exception], ...] = (redis.ConnectionError, redis.TimeoutError)

    def __init__(self, url: str, largest: int, trim: bool = False, shared: bool = False) -> None:
        self.client, self.health = _connect(url), Health("Redis")
        self.largest, self.trim, self.shared = largest, trim, shared
        self._readers: dict[str, Reader] = {}
        self._trimmed: dict[str, Position] = {}
        self._unsent: dict[str, tuple[list[Letter], int, str]] = {}  # by model, with their size and Redis's reason

    def wait(self, positions: Mapping[str, Position], seconds: float) -> Iterable[str]:
        streams = {LEARN + model: position.get("entry", START) for model, position in positions.items()}
        found = self.client.xread(streams, count=1, block=int(1000 * seconds) or None)
        return [key.decode().removeprefix(LEARN) for key, _ in found or ()]

    def read(
        self, model: str, position: Position, digests: Callable[[], bytes] = bytes, most: int = MOST_ENTRIES
    ) -> Read:
        if model not in self._readers:
            self._readers[model] = Reader(self.client, LEARN + model)
        return self._readers[model].read(position, None if self.shared else digests, most)

    def decode(self, entry: Entry) -> Body:
        """Fields that mean nothing here, such as a producer's trace id, are left alone."""
        id_, flat = entry
        if len(flat) == 2 and flat[0] == b"data" and len(flat[1]) <= self.largest:
            return Body(flat[1], None, id_)
        if b"data" not in (fields := pairs(flat)):
            raise BadInput(f"the entry has no field 'data', only {shown(b', '.join(fields).decode(errors='replace'))}")
        if len(fields[b"data"]) > self.largest:
            raise TooLarge(f"the entry is over the limit of {self.largest / 2**20:g} MB: add it in parts")
        options = tuple((OPTIONS[k], value.decode(errors="replace")) for k, value in fields.items() if k in OPTIONS)
        return Body(fields[b"data"], key_of(fields.get(b"key")), id_, options)

    def reject(self, model: str, refused: Refused) -> None:
        """A full Redis takes no letter until the stream is trimmed, so they are fetched now and may be sent later."""
        refused = sorted(refused, key=lambda pair: order(pair[0]))
        with self.client.pipeline(transaction=False) as pipe:
            for id_, _ in refused:
                pipe.xrange(LEARN + model, id_, id_)
            self._send(model, [(id_, _letter(found, error)) for (id_, error), found in zip(refused, pipe.execute())])

    def notices(self, model: str) -> list[Notice]:
        unsent = self._unsent.get(model)
        return [Notice("stream", f"{len(unsent[0]):,} dead letters are not written yet: {unsent[2]}")] if unsent else []

    def acknowledge(self, model: str, position: Position) -> None:
        """Remove the entries up to this position, if they are still those of the stream that it refers to."""
        if self.trim and position.get("count", 0) > 0 and position != self._trimmed.get(model):
            if Reader(self.client, LEARN + model, 1).leads_to(position):
                time, sequence = order(position["entry"])
                self.client.xtrim(LEARN + model, minid=f"{time}-{sequence + 1}", approximate=False)
            self._trimmed[model] = position
        if model in self._unsent:
            self._send(model, [])

    def _send(self, model: str, new: list[Letter]) -> None:
        letters = self._unsent.get(model, ([],))[0] + new
        try:
            self._add_letters(DEAD + model, letters)
            self._unsent.pop(model, None)
        except redis.ResponseError as error:
            room = UNSENT_BYTES - sum(size for name, (_, size, _) in list(self._unsent.items()) if name != model)
            sizes = list(accumulate(500 + sum(map(len, letter.values())) for _, letter in letters))
            if (kept := bisect_right(sizes, room)) < len(letters):
                log.error(
                    "%s: %d dead letters are dropped, since Redis takes none: %s", model, len(letters) - kept, error
                )
            if kept:
                self._unsent[model] = letters[:kept], sizes[kept - 1], str(error)

    def _add_letters(self, key: str, letters: list[Letter]) -> None:
        """Each goes under its entry's own id, so that doing it twice adds nothing."""
        with self.client.pipeline(transaction=False) as pipe:
            for id_, letter in letters:
                pipe.xadd(key, letter, id_, limits.DEAD_LETTERS)
            outcomes = pipe.execute(raise_on_error=False)
        for (id_, letter), outcome in zip(letters, outcomes):
            if isinstance(outcome, redis.RedisError):
                if "equal or smaller" not in str(outcome):
                    raise outcome
                there = self.client.xrange(key, id_, id_)
                if not self.shared and not (there and pairs(there[0][1]) == letter):  # a new stream, with lower ids
                    self.client.xadd(key, letter, maxlen=limits.DEAD_LETTERS)


def _letter(found: list[Any], error: Json) -> dict[bytes, bytes]:
    why = {b"reason": error["detail"].encode()} | ({b"line": b"%d" % error["line"]} if "line" in error else {})
    return (pairs(found[0][1]) if found else {}) | why


def _connect(url: str) -> Any:
    """Whatever the URL asks for, replies are bytes, in the one shape that Redis documents for protocol 2."""
    defaults = {"socket_connect_timeout": 2, "socket_timeout": 30, "socket_keepalive": True}
    fixed = {"protocol": 2, "decode_responses": False, "max_connections": 100}
    once = {"retry": Retry(NoBackoff(), 0), "retry_on_timeout": False}  # a repeated XADD would add its entry twice
    try:
        client = redis.Redis.from_pool(redis.ConnectionPool(**defaults | parse_url(url) | fixed | once))
    except ValueError:  # its message may quote the password
        raise BadInput("--redis takes a URL such as redis://:PASSWORD@HOST:6379/0, or rediss:// for TLS") from None
    client.response_callbacks.clear()
    return client
