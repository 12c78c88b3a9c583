"""What the client does when replies are lost, late or refusals."""

import socket

import httpx
import pytest

from passonce_client import BadInput, Client, DiskFull, PassonceError, Unavailable, Unreachable, drivers
from tests.processes import free_port

ROWS = [{"x": {"a": n % 5}, "y": n % 2} for n in range(40)]


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(drivers, "sleep", taken.append)
    return taken


class LosingReplies(httpx.HTTPTransport):
    """Every request reaches the server, and every other reply is lost."""

    lose = False

    def handle_request(self, request):
        reply = super().handle_request(request)
        self.lose = not self.lose
        if self.lose:
            reply.close()
            raise httpx.ReadError("connection reset")
        return reply


def scripted(*replies, **options):
    """A client whose server gives these replies in turn, and the requests that it got."""
    requests = []

    def answer(request):
        requests.append(request)
        return replies[len(requests) - 1]

    return Client("http://127.0.0.1:1", transport=httpx.MockTransport(answer), **options), requests


def test_a_lost_reply_learns_nothing_twice(service, name, pauses):
    with Client(service.url, name, transport=LosingReplies()) as client:
        assert client.learn_many(ROWS, batch=10) == {"learned": 40, "version": 40, "created": True}
        assert client.learn({"a": 1}, 1)["version"] == 41
    assert (len(pauses), service.describe(name)["version"]) == (5, 41)


def test_after_giving_up_the_key_makes_a_repeat_safe(service, name):
    with Client(service.url, name, transport=LosingReplies(), retries=0) as client:
        with pytest.raises(Unreachable) as lost:
            client.learn({"a": 1}, 1)
        assert client.learn({"a": 1}, 1, key=lost.value.key) == {"learned": 1, "version": 1, "created": True}


def test_what_must_not_happen_twice_is_not_repeated(service, name, pauses):
    service.create(name, {})
    with Client(service.url, name, transport=LosingReplies()) as client, pytest.raises(Unreachable):
        client.snapshot()
    assert not pauses


def test_with_no_server_it_backs_off_and_gives_up(pauses):
    with Client(f"http://me:secret@127.0.0.1:{free_port()}", retries=3) as client:
        assert not client.ready()
        with pytest.raises(Unreachable, match="no reply from http://127.0.0.1"):
            client.delete()
    assert [low <= pause <= 2 * low for pause, low in zip(pauses, (0.125, 0.25, 0.5), strict=True)] == [True] * 3


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.05, retries=0)
        with client, pytest.raises(Unreachable, match="timed out"):
            client.predict("text")


def test_retry_after_is_obeyed(pauses):
    busy = httpx.Response(503, headers={"Retry-After": "7"}, json={"detail": "busy"})
    client, requests = scripted(busy, httpx.Response(502, text="<html>"), httpx.Response(200, json={"version": 1}))
    assert client.learn("text", "a") == {"version": 1}
    assert pauses[0] == 7 and len({request.headers["idempotency-key"] for request in requests}) == 1


@pytest.mark.parametrize(
    ("reply", "kind", "tries"),
    [
        (httpx.Response(507, json={"detail": "full"}), DiskFull, 3),
        (httpx.Response(429, headers={"Retry-After": "3600"}), Unavailable, 1),
        (httpx.Response(422, json={"detail": "bad", "line": 2}), BadInput, 1),
        (httpx.Response(500, json=[]), PassonceError, 1),
        (httpx.Response(200, text="<html>"), PassonceError, 1),
    ],
)
def test_each_failure_has_its_type(pauses, reply, kind, tries):
    client, requests = scripted(*[reply] * 3, retries=2)
    with pytest.raises(PassonceError) as failure:
        client.learn("text", "a")
    assert (type(failure.value), len(requests)) == (kind, tries)


@pytest.mark.parametrize("settings", [{"url": "redis://x"}, {"url": "http://x:y"}, {"token": "a\n"}, {"model": "a/b"}])
def test_bad_settings_are_refused_at_once(settings):
    with pytest.raises(BadInput):
        Client(**settings)
