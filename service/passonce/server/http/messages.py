"""Requests and replies, and passing them through an ASGI application."""

import asyncio
import logging
from typing import Any
from urllib.parse import unquote

import msgspec
from starlette.types import ASGIApp, Message

from passonce.errors import PassonceError, Unauthorized, Unavailable
from passonce.files import SHORTAGES

log = logging.getLogger("passonce")

Headers = dict[bytes, bytes]
JSON = b"content-type: application/json\r\n"
SMALL_BODY = 2**14  # one up to this size is always let in, and may be served with others


class Request(msgspec.Struct, gc=False):
    method: str
    path: str
    query: bytes
    headers: Headers
    body: bytes = b""
    model: str = ""  # that it is for, once a route knows
    read_only: str = ""  # why it may change nothing
    held: int = 0  # bytes of the budget for bodies


class Reply(msgspec.Struct, gc=False):
    status: int
    headers: bytes  # their lines, but for the length
    body: bytes


def reply_to(outcome: Any) -> Reply:
    """From a reply, an exception, or what a route gives to be sent as JSON."""
    if isinstance(outcome, Reply):
        return outcome
    if isinstance(outcome, OSError) and outcome.errno in SHORTAGES:
        outcome = Unavailable(f"the server is short of resources ({outcome.strerror}): try again shortly")
    if isinstance(outcome, PassonceError):
        outcome.__traceback__ = outcome.__context__ = None  # their frames hold the body, in a cycle
        more = b"retry-after: 1\r\n" if isinstance(outcome, Unavailable) else b""
        more += b"www-authenticate: Bearer\r\n" if isinstance(outcome, Unauthorized) else b""
        return refusal(outcome.status, outcome.as_json(), more)
    if isinstance(outcome, BaseException):
        log.error("a request failed", exc_info=outcome)
        return refusal(500, {"detail": "the server failed; its log has the cause"})
    return Reply(200, JSON, msgspec.json.encode(outcome))


def refusal(status: int, content: Any, headers: bytes = b"") -> Reply:
    return Reply(status, JSON + headers, msgspec.json.encode(content))


async def through_asgi(app: ASGIApp, request: Request) -> Reply:
    """The body is whole by now, and is in the scope."""
    sent: list[Message] = []

    async def send(message: Message) -> None:
        sent.append(message)

    scope: dict[str, Any] = {"type": "http", "asgi": {"spec_version": "2.4"}, "method": request.method}
    scope |= {"path": unquote(request.path), "query_string": request.query}
    scope |= {"headers": list(request.headers.items()), "body": request.body}
    await app(scope, asyncio.Future, send)
    headers = b"".join(b"%b: %b\r\n" % pair for pair in sent[0]["headers"] if pair[0] != b"content-length")
    return Reply(sent[0]["status"], headers, b"".join(message.get("body", b"") for message in sent[1:]))
