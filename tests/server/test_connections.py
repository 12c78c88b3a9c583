"""HTTP/1.1 on the wire."""

import asyncio
import contextlib
import json
import signal
import socket
import time
from http.client import HTTPResponse
from types import SimpleNamespace

import pytest

from passonce.server.http.connection import STALL_SECONDS, Connection
from tests.processes import until

EXAMPLE = b'{"x": "a free prize", "y": "spam"}'


def request(target, body=EXAMPLE, more=b""):
    head = b"POST %b HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n%b\r\n" % (target.encode(), len(body), more)
    return head + body


class Wire:
    def __init__(self, service):
        self.socket = socket.create_connection(("127.0.0.1", service.port), 60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.send = self.socket.sendall

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def makefile(self, mode):
        return self.socket.makefile(mode, buffering=1)  # so that one reply is never read with the next

    def reply(self):
        (reply := HTTPResponse(self)).begin()
        return reply.status, {k: v for k, v in reply.getheaders() if k != "date"}, json.loads(reply.read())


@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_of_http_2_is_declined_and_the_body_is_kept(service, name, chunked):
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    learn = request(f"/learn?model={name}", more=offer)
    if chunked:
        head = f"POST /learn?model={name} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n".encode() + offer
        learn = head + b"\r\n%x\r\n%b\r\n0\r\nHost: a trailer\r\n\r\n" % (len(EXAMPLE), EXAMPLE)
    with Wire(service) as wire:
        wire.send(request(f"/models/{name}", b'{"learner": "sgd"}', offer).replace(b"POST", b"PUT"))
        assert wire.reply()[2]["spec"] == {"learner": "sgd"}
        wire.send(learn * 3)
        assert [wire.reply()[2]["version"] for _ in range(3)] == [1, 2, 3]


def test_a_client_that_asks_first_is_told_to_go_on_or_not_to(service, name):
    learn = request(f"/learn?model={name}", more=b"Expect: 100-continue\r\n")
    with Wire(service) as wire:
        wire.send(learn.removesuffix(EXAMPLE))
        assert wire.socket.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        wire.send(EXAMPLE)
        assert wire.reply()[0] == 200
        wire.send(learn.removesuffix(EXAMPLE).replace(b"Length: ", b"Length: 99999999"))
        status, headers, _ = wire.reply()
        assert (status, headers["connection"]) == (413, "close")


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (b"GET /health HTTP/1.0\r\n\r\n", 200),
        (b"GET /health HTTP/1.1\r\nConnection: close\r\n\r\n", 200),
        (b"hello\r\n\r\n", 400),
        (b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", 400),
        (request("/learn", more=b"Transfer-Encoding: chunked\r\n"), 400),
        (b"GET /health HTTP/1.1\r\nCookie: " + b"a" * 600_000, 431),
    ],
    ids=range(6),
)
def test_these_get_a_last_reply(service, data, status):
    with Wire(service) as wire:
        with contextlib.suppress(ConnectionError):
            wire.send(data)
        found, headers, _ = wire.reply()
    assert (found, headers["connection"]) == (status, "close")


def test_pipelined_requests_are_answered_in_order(service, name):
    learn, predict = request(f"/learn?model={name}"), request(f"/predict?model={name}")
    with Wire(service) as wire:
        wire.send((learn + predict) * 3)
        assert [wire.reply()[2]["version"] for _ in range(6)] == [1, 1, 2, 2, 3, 3]
        wire.send(request("/learn", b"") + learn + learn)
        assert [wire.reply()[2].get("version") for _ in range(3)] == [None, 4, 5]


def test_requests_are_told_apart_however_their_bytes_are_cut(service, name):
    learn = request(f"/learn?model={name}")
    hidden = request(f"/learn?model={name}", learn)
    with Wire(service) as wire:

        def answer(*parts):
            for part in parts:
                wire.send(part)
                time.sleep(0.05)  # so that each is read by itself
            return wire.reply()[2].get("version")

        assert [answer(learn), answer(learn), answer(learn[:-1], learn[-1:]), answer(learn + b"\r\n")] == [1, 2, 3, 4]
        assert answer(hidden[: -len(learn)], learn) is None  # it is a body here, and no request
        assert [answer(learn + learn), answer(), answer(learn, learn), answer()] == [5, 6, 7, 8]
        assert answer(learn.replace(b"localhost", b"elsewhere")) is None


def test_an_idle_connection_is_closed(service, name):
    with Wire(service) as wire:
        wire.send(request(f"/learn?model={name}"))
        assert wire.reply()[0] == 200 and wire.socket.recv(1) == b""


def test_a_request_may_come_a_byte_at_a_time(service, name):
    with Wire(service) as wire:
        for byte in request(f"/learn?model={name}"):
            wire.send(bytes([byte]))
        assert wire.reply()[2] == {"learned": 1, "version": 1, "created": True}


def test_a_sender_who_leaves_is_learned_only_if_the_request_was_whole(service, name):
    for data in (request(f"/learn?model={name}", EXAMPLE + b" ")[:-1], request(f"/learn?model={name}")):
        with Wire(service) as wire:
            wire.send(data)
    service.reach(name, 1)
    assert service.learn(name, json.loads(EXAMPLE))["version"] == 2
    assert "Traceback" not in service.log


def test_a_shutdown_waits_for_a_request_that_has_begun(serve):
    service, data = serve(), request("/learn")
    with Wire(service) as wire, Wire(service) as idle:
        wire.send(data[:-1])
        idle.send(data)
        assert idle.reply()[0] == 200
        service.process.send_signal(signal.SIGTERM)
        until(lambda: idle.socket.recv(1) == b"")
        wire.send(data[-1:])
        _, headers, reply = wire.reply()
    assert (headers["connection"], reply["version"], service.process.wait(60)) == ("close", 2, 0)


def test_a_request_that_stalls_times_out_and_lets_go_of_its_memory():
    async def run(near):
        app = SimpleNamespace(connections=set(), date=b"", connected=id, admit=id, hold=lambda *_: None, finish=finish)
        _, connection = await asyncio.get_running_loop().connect_accepted_socket(lambda: Connection(app), near)
        connection.data_received(request("/learn")[:-1])
        for waited in (STALL_SECONDS - 1, STALL_SECONDS + 1):
            assert not finished
            connection.check_time(time.monotonic() + waited, stopping=False)
        await asyncio.sleep(0)

    def finish(_, status, __):
        finished.append(status)

    finished, (near, far) = [], socket.socketpair()
    with far:
        asyncio.run(run(near))
        assert finished == [408] and far.recv(12) == b"HTTP/1.1 408"
