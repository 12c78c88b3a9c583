"""Requests and replies, and passing them through an ASGI application."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import unquote

import msgspec
from starlette.types import ASGIApp, Message

from passonce.errors import PassonceError, Unauthorized, Unavailable
from passonce.files import SHORTAGES

log = logging.getLogger("passonce")

Headers = dict[bytes, bytes]
Respond = Callable[[Any], None]
JSON = b"content-type: application/json\r\n"
SMALL_BODY = 2**14  # one up to this size is always let in, and may be served with others

_tasks: set[asyncio.Task[Any]] = set()  # the loop holds them only weakly


class Request(msgspec.Struct, gc=False):
    method: str
    path: str
    query: bytes
    headers: Headers
    respond: Respond  # to be called once, with what `reply_to` takes
    body: bytes = b""
    model: str = ""  # that it is for, once a route knows
    read_only: str = ""  # why it may change nothing
    held: int = 0  # bytes of the budget for bodies


class Reply(msgspec.Struct, gc=False):
    status: int
    headers: bytes  # their lines, but for the length
    body: bytes


def spawn(work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
    """A task that is held until it is done."""
    _tasks.add(task := asyncio.create_task(work))
    task.add_done_callback(_tasks.discard)
    return task


def respond_after(work: Coroutine[Any, Any, Any], respond: Respond) -> None:
    """With its result or its exception. A result of None says that it has left the response to another."""

    def done(task: asyncio.Task[Any]) -> None:
        if not task.cancelled() and (outcome := task.exception() or task.result()) is not None:
            respond(outcome)

    spawn(work).add_done_callback(done)


def reply_to(outcome: Any) -> Reply:
    """From what a route gives to be sent as JSON, a reply, or an exception."""
    if isinstance(outcome, dict):
        return Reply(200, JSON, msgspec.json.encode(outcome))
    if isinstance(outcome, Reply):
        return outcome
    if isinstance(outcome, OSError) and outcome.errno in SHORTAGES:
        outcome = Unavailable(f"the server is short of resources ({outcome.strerror}): try again shortly")
    if isinstance(outcome, PassonceError):
        outcome.__traceback__ = outcome.__context__ = None  # their frames hold the body, in a cycle
        more = b"retry-after: 1\r\n" if isinstance(outcome, Unavailable) else b""
        more += b"www-authenticate: Bearer\r\n" if isinstance(outcome, Unauthorized) else b""
        return refusal(outcome.status, outcome.as_json(), more)
    log.error("a request failed", exc_info=outcome)
    return refusal(500, {"detail": "the server failed; its log has the cause"})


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
