"""Requests and replies on bare ASGI, which the busy routes use in place of FastAPI's."""

import asyncio
import functools
import gzip
import io
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Send

from passonce import limits, readers
from passonce.errors import BadInput, PassonceError, TooLarge, Unauthorized, Unavailable, Unsupported, shown

Headers = dict[bytes, bytes]
Options = Mapping[str, str]
Reply = tuple[int, tuple[tuple[bytes, bytes], ...], bytes]  # a status, any unusual headers, and JSON
Route = Callable[["Query", Headers, bytes], asyncio.Future[Any]]

OWN_KEYS = ("x", "id", "min_version")
QUERY_KEYS = ("model", "task", "explain", *OWN_KEYS, *readers.OPTIONS)
MEDIA_TYPES = {
    "application/x-ndjson": "ndjson",
    "application/ndjson": "ndjson",
    "application/jsonl": "ndjson",
    "application/x-jsonlines": "ndjson",
    "text/csv": "csv",
    "text/tab-separated-values": "tsv",
    "application/vnd.apache.parquet": "parquet",
}
SMALL_BODY = 2**14  # one up to this size is always let in, and may be served with others
JSON = (b"content-type", b"application/json")


@dataclass(frozen=True, eq=False)
class Shared:
    """The options that requests must agree on to be served together. Equal ones are one object, and quick to hash."""

    model: str
    options: Options


class Query(NamedTuple):
    shared: Shared
    own: Options


@functools.lru_cache(maxsize=256)
def query_of(query: bytes, content_type: bytes) -> Query:
    """The options, with `format` filled in from the Content-Type."""
    try:
        options = dict(parse_qsl(query.decode(), keep_blank_values=True, errors="strict"))
    except UnicodeDecodeError:
        raise BadInput("the query is not UTF-8") from None
    if unknown := [key for key in options if key not in QUERY_KEYS]:
        raise BadInput(f"there is no parameter {shown(unknown[0])}; choose from {', '.join(QUERY_KEYS)}")
    media_type = content_type.decode("latin-1").partition(";")[0].strip().lower()
    options["format"] = "json" if "x" in options else options.get("format", MEDIA_TYPES.get(media_type, "json"))
    own = {key: options.pop(key) for key in OWN_KEYS if key in options}
    return Query(_shared(**options), own)


@functools.lru_cache(maxsize=2 * limits.MODELS)
def _shared(model: str = "default", **options: str) -> Shared:
    return Shared(model, options)


class Bodies:
    """Reads request bodies, and bounds the memory that all requests under way hold."""

    def __init__(self, largest: int) -> None:
        self.largest, self.held = largest, 0

    async def read(self, headers: Headers, receive: Receive, largest: int | None = None) -> bytes:
        """The body, unzipped. It counts as held until `release`."""
        largest = largest or self.largest
        if int(headers.get(b"content-length", 0)) > largest:
            raise _too_large(largest)
        message = await receive()
        body = message.get("body")
        if body is None or len(body) > SMALL_BODY or message.get("more_body") or b"content-encoding" in headers:
            body = await self._read_rest(message, headers, receive, largest)
        self.held += len(body)
        return body

    async def _read_rest(self, message: Message, headers: Headers, receive: Receive, largest: int) -> bytes:
        encoding = headers.get(b"content-encoding", b"identity").lower()
        if encoding not in (b"identity", b"gzip", b"x-gzip"):
            raise Unsupported(f"the Content-Encoding {shown(encoding.decode('latin-1'))} is not known here: use gzip")
        chunks, size = [], 0
        try:
            while True:
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                chunks.append(message.get("body", b""))
                size += self._hold(len(chunks[-1]), size)
                if size > largest:
                    raise _too_large(largest)
                if not message.get("more_body"):
                    break
                message = await receive()
            body = b"".join(chunks)
            if encoding != b"identity":
                size += self._hold(self.largest, size)  # it may come to that
                body = await asyncio.to_thread(_unzipped, body, self.largest)
            return body
        finally:
            self.held -= size

    def release(self, body: bytes) -> None:
        self.held -= len(body)

    def _hold(self, more: int, own: int) -> int:
        if self.held - own >= limits.QUEUED_BODIES * self.largest and own + more > SMALL_BODY:
            raise Unavailable("too much work is queued: try again shortly")
        self.held += more
        return more


def _unzipped(body: bytes, largest: int) -> bytes:
    try:
        text = gzip.GzipFile(fileobj=io.BytesIO(body)).read(largest + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"the body is not sound gzip: {error}") from None
    if len(text) > largest:
        raise _too_large(largest)
    return text


def _too_large(largest: int) -> TooLarge:
    return TooLarge(f"the body is over the limit of {largest / 2**20:g} MB: send it in parts, as `passonce send` does")


def reply(content: Any, status: int = 200, *more: tuple[bytes, bytes]) -> Reply:
    return status, more, msgspec.json.encode(content)


def refusal(error: PassonceError) -> Reply:
    more = [(b"retry-after", b"1")] if isinstance(error, Unavailable) else []
    more += [(b"www-authenticate", b"Bearer")] if isinstance(error, Unauthorized) else []
    return reply(error.as_json(), error.status, *more)


async def deliver(send: Send, reply: Reply) -> None:
    status, more, body = reply
    headers = [JSON, (b"content-length", b"%d" % len(body)), *more]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
