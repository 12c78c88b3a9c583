"""Examples into a model's Redis stream."""

from collections.abc import Mapping
from typing import Any

import redis
from redis.backoff import ExponentialWithJitterBackoff
from redis.retry import Retry

from passonce_client import bodies
from passonce_client.errors import BadInput, Forbidden, PassonceError, Unauthorized, Unavailable, Unreachable
from passonce_client.plans import FIRST_PAUSE, LONGEST_PAUSE
from passonce_client.streams import BaseProducer

ERRORS: list[tuple[Any, type[PassonceError]]] = [  # the first that fits
    (redis.AuthenticationError, Unauthorized),
    (redis.exceptions.NoPermissionError, Forbidden),
    ((redis.ConnectionError, redis.TimeoutError), Unreachable),
    ((redis.OutOfMemoryError, redis.ReadOnlyError), Unavailable),
    (redis.RedisError, PassonceError),
]


class Producer(BaseProducer):
    """Adds entries to `passonce:learn:MODEL`, and returns their ids. A server learns them when it comes to them.

    A retry may add an entry twice, so each has a key, and the server learns a key once. Options are further fields of
    the entry, such as task= or label=.
    """

    def __init__(
        self, url: str = "redis://127.0.0.1:6379", model: str = "default", *, timeout: float = 10.0, retries: int = 4
    ) -> None:
        self.stream = f"passonce:learn:{bodies.checked_name(model)}"
        retry = Retry(ExponentialWithJitterBackoff(base=FIRST_PAUSE, cap=LONGEST_PAUSE), retries)
        try:
            self._redis = redis.Redis.from_url(url, retry=retry, socket_timeout=timeout, socket_connect_timeout=timeout)
        except ValueError:  # its message may quote the password
            raise BadInput("a Redis URL looks like redis://:PASSWORD@HOST:6379/0, or rediss:// for TLS") from None

    def close(self) -> None:
        self._redis.close()

    def _add(self, data: bytes | str, key: str | None, options: Mapping[str, Any]) -> str:
        fields: dict[Any, Any] = {"data": data, "key": bodies.checked_key(key), **bodies.spelled(options)}
        try:
            id_ = self._redis.xadd(self.stream, fields)
        except redis.RedisError as cause:
            kind = next(kind for causes, kind in ERRORS if isinstance(cause, causes))
            error = kind(f"Redis did not confirm the entry: {cause}")
            error.key = fields["key"]
            raise error from cause
        return id_.decode() if isinstance(id_, bytes) else str(id_)
