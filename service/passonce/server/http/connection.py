"""One client's connection: its requests are read whole, and answered in order."""

import asyncio
import functools
import time
from collections import deque
from http import HTTPStatus
from typing import Any, Protocol

import httptools

from passonce.errors import PassonceError
from passonce.server.http.messages import SMALL_BODY, Headers, Reply, Request, refusal, reply_to

STATUS_LINES = {status.value: f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode() for status in HTTPStatus}
HEAD_BYTES = 2**18
IDLE_SECONDS = 5  # between requests
STALL_SECONDS = 20  # within a request or a reply
SLOWEST_RATE = 2**12  # bytes a second, of a request that takes longer than that


class Handler(Protocol):
    connections: set["Connection"]
    date: bytes  # the header's line

    def connected(self, connection: "Connection") -> None: ...

    def admit(self, request: Request) -> None:
        """Look at a head. Like the next two, it refuses by raising a `PassonceError`."""

    def hold(self, request: Request, chunk: bytes) -> None:
        """Make room for more of a body."""

    def answer(self, request: Request) -> None:
        """See to it that the request's `respond` is called, but not before this returns."""

    def finish(self, request: Request, status: int, seconds: float) -> None:
        """Let go of the body. The status is 0 if the client left before its request was whole."""


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, handler: Handler) -> None:
        self.handler, self.parser = handler, httptools.HttpRequestParser(self)
        self.queue: deque[tuple[Request, Reply | None]] = deque()  # with the reply, if it was refused as it came
        self.request: Request | None = None  # whose body is being kept
        self.chunks: list[bytes] = []
        self.url = b""
        self.headers: Headers = {}
        self.serving: Request | None = None
        self.reading = self.in_head = self.blocked = self.last = self.paused = False
        self.received = self.unsent = 0  # bytes, of the present request and of replies
        self.began = self.active = self.served = time.monotonic()

    def check_time(self, now: float, stopping: bool) -> None:
        """Called now and then: ends a connection that is idle, or stalled."""
        patience = IDLE_SECONDS if stopping else STALL_SECONDS
        if (unsent := self.transport.get_write_buffer_size()) != self.unsent or self.serving:
            self.unsent, self.active, self.began = unsent, now, now
        self.last |= stopping and bool(self.serving or self.request)
        if unsent and now - self.active > patience:
            self.transport.abort()
        elif self.reading:
            allowed = patience + (0 if stopping else self.received / SLOWEST_RATE)
            if now - self.active > patience or now - self.began > allowed:
                self._give_up(408, "the request stalled, so nothing was stored")
        elif not (self.serving or unsent) and (stopping or now - self.active > IDLE_SECONDS):
            self.transport.close()

    # Called by the event loop

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self.handler.connected(self)

    def connection_lost(self, _: Exception | None) -> None:
        self.handler.connections.discard(self)
        for request in filter(None, [self.request, *(request for request, _ in self.queue)]):
            self.handler.finish(request, 0, 0)
        self.queue.clear()
        self.request, self.chunks = None, []
        del self.parser

    def data_received(self, data: bytes) -> None:
        self.active = time.monotonic()
        while data and (self.reading or not self.last):
            self.received += len(data)
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as offer:
                data = self._decline_upgrade(data[offer.args[0] :])
            except httptools.HttpParserError as error:
                if self.reading or not self.last:
                    self._give_up(400, f"this is not sound HTTP/1.1: {error}")
        if self.in_head and self.received > HEAD_BYTES:
            self._give_up(431, f"the request's head is over {HEAD_BYTES >> 10} kB: POST long examples as a body")
        self._serve()
        if self.queue:
            self.paused = True
            self.transport.pause_reading()

    def pause_writing(self) -> None:
        self.blocked = True

    def resume_writing(self) -> None:
        self.blocked = False
        self._serve()

    # Called by the parser

    def on_message_begin(self) -> None:
        self.url, self.headers, self.received, self.began = b"", {}, 0, self.active
        self.reading = self.in_head = True

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        if self.in_head:  # and not a trailer
            self.headers[name.lower()] = value.rstrip()

    def on_headers_complete(self) -> None:
        self.in_head, parser = False, self.parser
        if parser.should_upgrade():
            return
        self.request = Request(parser.get_method().decode(), *_path_and_query(self.url), self.headers, self._respond)
        self.last |= not parser.should_keep_alive() or parser.get_http_version() != "1.1"
        try:
            self.handler.admit(self.request)
        except PassonceError as error:
            self.last |= b"expect" in self.headers  # the client may or may not send its body now
            self._enqueue(reply_to(error))
        if self.request and b"expect" in self.headers and not (self.serving or self.queue):
            self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, chunk: bytes) -> None:
        if self.request:
            try:
                self.handler.hold(self.request, chunk)
                self.chunks.append(chunk)
            except PassonceError as error:
                self._enqueue(reply_to(error))  # the rest is read and dropped, so that the client gets to read this

    def on_message_complete(self) -> None:
        self.reading = False
        if self.request:
            self.request.body = b"".join(self.chunks)
            self._enqueue(None)

    def _decline_upgrade(self, rest: bytes) -> bytes:
        """The parser skips the body of a request that offers another protocol, so it is given one that does not."""
        if self.headers.pop(b"upgrade", None) is None:
            self._give_up(400, "this server is no proxy")
            return b""
        line = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        self.parser = httptools.HttpRequestParser(self)
        return b"\r\n".join([line, *map(b": ".join, self.headers.items()), b"", rest])

    def _give_up(self, status: int, detail: str) -> None:
        self.request = self.request or Request("", "", b"", {}, self._respond)
        self.last, self.reading, self.in_head = True, False, False
        self._enqueue(refusal(status, {"detail": detail}))
        self._serve()

    def _enqueue(self, reply: Reply | None) -> None:
        assert self.request
        self.queue.append((self.request, reply))
        self.request, self.chunks = None, []

    def _serve(self) -> None:
        while self.queue and not (self.serving or self.blocked):
            (request, reply), self.served = self.queue.popleft(), time.monotonic()
            try:
                if reply is None:
                    self.handler.answer(request)
                    self.serving = request
                    break
            except Exception as error:
                reply = reply_to(error)
            self._send(request, reply)
        if self.paused and not (self.queue or self.transport.is_closing()):
            self.paused = False
            self.transport.resume_reading()

    def _respond(self, outcome: Any) -> None:
        request, self.serving = self.serving, None
        assert request
        self._send(request, reply_to(outcome))
        if self.queue or self.paused:
            self._serve()

    def _send(self, request: Request, reply: Reply) -> None:
        self.active = time.monotonic()
        self.handler.finish(request, reply.status, self.active - self.served)
        if self.transport.is_closing():
            return
        closing = self.last and not (self.queue or self.request)
        own = self.handler.date + b"connection: close\r\n" if closing else self.handler.date
        head = b"%b%b%bcontent-length: %d\r\n\r\n" % (STATUS_LINES[reply.status], own, reply.headers, len(reply.body))
        body = b"" if request.method == "HEAD" else reply.body
        if len(body) < SMALL_BODY:
            self.transport.write(head + body)
        else:
            self.transport.writelines([head, body])
        if closing and not self.reading:  # with bytes unread, closing would reset the connection and lose the reply
            self.transport.close()


@functools.lru_cache(maxsize=16)
def _path_and_query(target: bytes) -> tuple[str, bytes]:
    url = httptools.parse_url(target)
    return url.path.decode("latin-1"), url.query or b""
