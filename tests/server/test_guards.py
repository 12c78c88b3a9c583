"""Who is let in, and how much."""

import gzip
import os
import resource
import socket
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest

from passonce.readers import text
from tests.examples import clicks, trained
from tests.processes import PASSONCE, Service, free_port, ok, until

ROWS = clicks(100)
TOKEN, PREDICT_TOKEN, PASSWORD = "correct-horse", "battery-staple", "open-sesame"
ROOM = 300 * 2**20 + 2 * text.LAYOUT.itemsize  # a reader reserves its largest size, and touches little of it


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A server with tokens, a Redis that is down, and little memory to spare."""
    flags = "--token", TOKEN, "--predict-token", PREDICT_TOKEN, "--max-body", "32"
    with Service(
        tmp_path_factory.mktemp("guarded"), *flags, f"--redis=redis://:{PASSWORD}@127.0.0.1:{free_port()}"
    ) as s:
        s.learn("default", ROWS)
        ok(s.http.post("/learn?model=warm&format=libsvm", content=b"1 1:1"))
        if sys.platform == "linux":
            with open(f"/proc/{s.process.pid}/status") as status:
                used = 1024 * int(status.read().split("VmData:")[1].split()[0])
            resource.prlimit(s.process.pid, resource.RLIMIT_DATA, (used + ROOM, used + ROOM))
        yield s


def test_a_token_guards_all_but_the_open_pages(guarded):
    def status(method, route, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.request(method, guarded.url + route, json=ROWS[0], headers=headers, trust_env=False).status_code

    for route, methods in ok(guarded.http.get("/openapi.json"))["paths"].items():
        for method in methods:
            found = [status(method, route.format(name="default", id="1"), t) for t in (None, "wrong", PREDICT_TOKEN)]
            wanted = {"/health": [200] * 3, "/ready": [200] * 3, "/predict": [401, 401, 200]}
            wanted["/choose"] = [401, 401, 422]  # let in, but the body has no candidates
            assert found == wanted.get(route, [401, 401, 403]), route


def test_secrets_are_not_logged(guarded):
    until(lambda: "Redis is not usable" in guarded.log)
    assert not any(secret in guarded.log for secret in (TOKEN, PREDICT_TOKEN, PASSWORD))


OVER = {
    "body": lambda: ("/learn", b" " * 33 * 2**20, {}),
    "body of no stated length": lambda: ("/learn", iter([b" " * 2**20] * 33), {}),
    "body once unzipped": lambda: ("/learn", gzip.compress(b" " * 2**24) * 64, {"Content-Encoding": "gzip"}),
    "nesting": lambda: ("/learn", b'{"y":true,"x":' + b'{"a":' * 10**5 + b"1" + b"}" * (10**5 + 1), {}),
    "features": lambda: ("/learn?format=libsvm", b"1 " + b" ".join(b"%d:1" % n for n in range(2**21)), {}),
    "classes": lambda: ("/learn?format=ndjson", b"".join(b'{"x":[1],"y":"%d"}\n' % n for n in range(10**5)), {}),
    "label": lambda: ("/learn", b'{"x":[1],"y":"%s"}' % (b"a" * 10**6), {}),
    "key": lambda: ("/learn", b'{"x":[1],"y":true}', {"Idempotency-Key": "k" * 1000}),
    "name": lambda: ("/learn?model=../up", b'{"x":[1],"y":true}', {}),
    "snapshot": lambda: ("/models/default/restore", trained(ROWS).to_bytes()[:-8], {}),
}


@pytest.mark.parametrize("limit", OVER)
def test_past_a_limit_is_refused_in_little_memory(guarded, limit):
    route, body, headers = OVER[limit]()
    assert guarded.http.post(route, content=body, headers=headers).status_code in (413, 422)
    assert guarded.snapshot("default") == trained(ROWS).to_bytes()


@pytest.mark.parametrize(
    "spec", ['{"max_features": 1e18}', '{"learner": "sgd", "l2": -1}', "[" * 10**5, "[]"], ids=range(4)
)
def test_a_wild_spec_is_refused(guarded, spec):
    assert guarded.http.put("/models/odd", content=spec).status_code == 422


def test_too_much_queued_work_is_a_503_that_passes(guarded):
    def send():
        return guarded.http.post("/predict", json=ROWS * 10)

    head = f"POST /learn HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: {2**25}\r\n\r\n"
    with ExitStack() as uploads:
        for _ in range(5):
            upload = uploads.enter_context(socket.create_connection(("127.0.0.1", guarded.port)))
            upload.sendall(head.encode() + b" " * 2**20 * 30)
        refusal = until(lambda: (reply := send()).status_code == 503 and reply)
        assert refusal.headers["Retry-After"] and guarded.predict("default", ROWS[0])
    until(lambda: send().is_success)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Host": "elsewhere.example"}, 403),
        ({"Host": "localhost.elsewhere.example"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "none"}, 200),
    ],
)
def test_with_no_token_other_sites_are_refused(service, headers, status):
    assert service.http.post("/predict", json=ROWS[0], headers=headers).status_code == status


def test_no_auth_takes_addresses_and_listed_names_and_still_no_other_site(serve):
    http = serve("--no-auth", env=os.environ | {"PASSONCE_ALLOW_HOST": "passonce Models.example,proxy "}).http
    hosts = "models.example:8000", "proxy", "192.0.2.7:8000", socket.gethostname(), "elsewhere.example"
    assert [http.get("/models", headers={"Host": host}).status_code for host in hosts] == [200] * 4 + [403]
    assert http.get("/models", headers={"Origin": "https://elsewhere.example"}).status_code == 403


def test_an_unsafe_start_is_refused(service, tmp_path):
    for flags, cause in [
        (["--host", "0.0.0.0"], "--token"),
        (["--data", service.data], "another server"),
        (["--shared"], "--redis"),
        (["--port", str(service.port)], "in use"),
    ]:
        done = subprocess.run([PASSONCE, "serve", *flags], capture_output=True, text=True, cwd=tmp_path, timeout=120)
        assert done.returncode == 1 and cause in done.stderr and "Traceback" not in done.stderr


def test_the_predict_token_teaches_nothing(guarded):
    guarded.create("ads", {"pending": {"default": False}})
    asking = {"Authorization": f"Bearer {PREDICT_TOKEN}"}
    for options in ({}, {"explain": "true"}):
        refusal = guarded.http.post(
            "/predict", params={"model": "ads"} | options, json={"id": "1", "x": [1]}, headers=asking
        )
        assert refusal.status_code == 403 and "id" in refusal.json()["detail"]
    assert guarded.describe("ads")["pending"] == 0


def test_a_browser_that_does_not_say_whose_page_it_is_cannot_teach_by_get(service, name):
    service.create(name, {})
    browser = {"User-Agent": "Mozilla/5.0", "Accept-Language": "en"}
    for query, headers, status in (("", browser, 200), ("&id=1", browser, 403), ("&id=2", {}, 200)):
        assert service.http.get(f"/predict?model={name}&x=[1]{query}", headers=headers).status_code == status
    assert service.describe(name)["pending"] == 1
