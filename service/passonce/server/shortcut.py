"""A way past ASGI for small requests to /learn and /predict, on which ASGI would cost more than the work itself.

uvicorn still parses, times out and closes the connection. Whatever is not plain takes the ordinary way. A steady sender
repeats a few heads byte for byte, so a head that was once parsed and let in is known from then on.
"""

import asyncio
import functools
import logging
import time
from typing import TYPE_CHECKING, Any

import msgspec
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from passonce.errors import PassonceError
from passonce.server import access, http
from passonce.server.http import SMALL_BODY, Headers, Query, Reply, Route

if TYPE_CHECKING:
    from passonce.server.app import App

log = logging.getLogger("passonce")

NOT_PLAIN = frozenset((b"content-encoding", b"transfer-encoding", b"expect", b"upgrade"))
HEADS_KNOWN = 512


class Head(msgspec.Struct, frozen=True, gc=False):
    path: str
    route: Route
    query: Query
    headers: Headers
    length: int


class Exchange:
    """One request. To uvicorn it is a `RequestResponseCycle`, so later requests queue and a shutdown waits for it."""

    began, keep_alive, response_started, response_complete, disconnected = 0.0, True, False, False, False
    message_event = asyncio.Event()  # uvicorn sets it, and nothing waits for it

    def __init__(self, connection: "Connection", head: Head, body: bytes) -> None:
        self.connection, self.head, self.body = connection, head, body

    def start(self) -> None:
        head, self.began = self.head, time.perf_counter()
        try:
            head.route(head.query, head.headers, self.body).add_done_callback(self._finish)
        except PassonceError as error:
            self.connection.loop.call_soon(self._send, http.refusal(error))  # once the parser has returned

    def _finish(self, outcome: asyncio.Future[Any]) -> None:
        try:
            reply = http.reply(outcome.result())
        except PassonceError as error:
            reply = http.refusal(error)
        except Exception:
            log.exception("%s failed", self.head.path)
            reply = http.reply({"detail": "the server failed; its log has the cause"}, 500)
        self._send(reply)

    def _send(self, reply: Reply) -> None:
        connection, head, (status, more, body) = self.connection, self.head, reply
        connection.own.gauges.observe(head.path, head.query.shared.model, status, time.perf_counter() - self.began)
        self.response_complete = True
        if connection.transport.is_closing():
            return
        opening = _opening(status, self.keep_alive, *connection.server_state.default_headers, *more)
        connection.transport.write(b"%b%d\r\n\r\n%b" % (opening, len(body), body))
        if not self.keep_alive:
            connection.transport.close()
        connection.on_response_complete()


@functools.lru_cache(maxsize=16)
def _opening(status: int, keep_alive: bool, *headers: tuple[bytes, bytes]) -> bytes:
    """A reply up to the value of its Content-Length."""
    closing = [] if keep_alive else [(b"connection", b"close")]
    return STATUS_LINE[status] + b"\r\n".join(
        map(b": ".join, [*headers, *closing, http.JSON, (b"content-length", b"")])
    )


class Connection(HttpToolsProtocol):
    cycle: Any

    def __init__(self, *arguments: Any, **keys: Any) -> None:
        super().__init__(*arguments, **keys)
        self.own: App = self.config.app  # type: ignore[assignment]
        self.parsing = False  # whether the parser is within a request

    def data_received(self, data: bytes) -> None:
        if self.parsing or len(data) > SMALL_BODY or not self._is_free():
            super().data_received(data)
            return
        (text, _, body), known = data.partition(b"\r\n\r\n"), self.own.heads
        if (head := known.get(text)) and len(body) == head.length:
            self._unset_keepalive_if_required()
            self.cycle = Exchange(self, head, body)
            self.cycle.start()
            return
        self.cycle = None
        super().data_received(data)
        if type(self.cycle) is Exchange and not self.parsing and self.cycle.body == body:
            if len(known) == HEADS_KNOWN:
                known.clear()
            known[text] = self.cycle.head

    def on_message_begin(self) -> None:
        self.parsing = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        if head := self._plain_head():
            self.cycle = Exchange(self, head, b"")
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if type(self.cycle) is Exchange:
            self.cycle.body += body
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        self.parsing = False
        if type(self.cycle) is Exchange:
            self.cycle.start()
        else:
            super().on_message_complete()

    def _is_free(self) -> bool:
        return (self.cycle is None or self.cycle.response_complete) and not self.flow.write_paused

    def _plain_head(self) -> Head | None:
        target, _, query = self.url.partition(b"?")
        path, parser, headers, service = target.decode("latin-1"), self.parser, dict(self.headers), self.own.service
        if (
            (methods := self.own.busy.get(path))
            and (route := methods.get(parser.get_method().decode()))
            and self._is_free()
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and NOT_PLAIN.isdisjoint(headers)
            and (length := int(headers.get(b"content-length", 0))) <= min(SMALL_BODY, service.settings.max_body)
            and b"#" not in query
            and service.ready.is_set()
        ):
            try:
                access.check(service.settings, path, headers)
                return Head(path, route, http.query_of(query, headers.get(b"content-type", b"")), headers, length)
            except PassonceError:
                pass  # the ordinary way refuses it
        return None
