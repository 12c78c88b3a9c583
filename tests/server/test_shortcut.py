"""Small requests go past ASGI. On the wire, nothing may tell the two ways apart."""

import json
import signal
import socket
import time
from http.client import HTTPResponse

import pytest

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


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("/predict?", EXAMPLE),
        ("/predict?explain=true&", EXAMPLE),
        ("/predict?", b""),
        ("/predict?wrong=1&", EXAMPLE),
        ("/learn?", b'{"x": oops}'),
        ("/learn?", b'{"x": 1, "y": 0.5}'),
        ("/learn?format=xml&", EXAMPLE),
    ],
)
def test_both_ways_give_the_same_reply(service, route, body):
    service.learn("both_ways", json.loads(EXAMPLE))
    with Wire(service) as wire:
        wire.send(request(f"{route}model=both_ways", body))
        short = wire.reply()
        wire.send(request(f"{route}model=both_ways", body, b"Content-Encoding: identity\r\n"))
        assert wire.reply() == short


def test_pipelined_requests_are_answered_in_order(service, name):
    learn, predict = request(f"/learn?model={name}"), request(f"/predict?model={name}")
    with Wire(service) as wire:
        wire.send((learn + predict) * 3)
        assert [wire.reply()[2]["version"] for _ in range(6)] == [1, 1, 2, 2, 3, 3]
        wire.send(request("/learn", b"") + learn + learn)
        assert [wire.reply()[2].get("version") for _ in range(3)] == [None, 4, 5]


def test_a_known_head_is_no_licence_for_what_follows_it(service, name):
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


def test_an_idle_connection_is_closed_after_a_known_head_too(service, name):
    with Wire(service) as wire:
        for version in (1, 2):
            wire.send(request(f"/learn?model={name}"))
            assert wire.reply()[2]["version"] == version
        assert wire.socket.recv(1) == b""


def test_a_request_may_come_a_byte_at_a_time(service, name):
    with Wire(service) as wire:
        for byte in request(f"/learn?model={name}"):
            wire.send(bytes([byte]))
        assert wire.reply()[2] == {"learned": 1, "version": 1}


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
