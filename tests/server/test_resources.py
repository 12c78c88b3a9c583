"""Memory, file descriptors and time, when they run short."""

import gzip
import resource
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from passonce.ingest.budget import Budget, memory_limit
from tests.examples import clicks
from tests.processes import Service, ok, until
from tests.server.test_connections import Wire, request

ROWS = clicks(10)


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("small"), "--memory", "512") as running:
        yield running


def test_a_row_that_would_outgrow_the_memory_is_refused_before_it_is_journalled(small):
    def stored():
        return sum(path.stat().st_size for path in small.data.glob("models/wide/journal-*"))

    small.create("wide", {"learner": "2sgd"})
    small.learn("wide", [{"x": {"a": n}, "y": f"c{n}"} for n in range(300)])
    before = stored()
    refusal = small.http.post("/learn?model=wide", json={"x": [1] * 30_000, "y": "c1"})
    assert refusal.status_code == 413 and "add memory" in refusal.json()["detail"] and stored() == before
    assert small.learn("wide", {"x": {"a": 1}, "y": "c1"})["version"] == 301


def test_one_row_cannot_take_much_however_much_there_is(service, name):
    service.create(name, {"learner": "2sgd"})
    service.learn(name, [{"x": {"a": n}, "y": f"c{n}"} for n in range(800)])
    refusal = service.http.post(f"/learn?model={name}", json={"x": [1] * 30_000, "y": "c1"})
    assert refusal.status_code == 413 and "a row may add" in refusal.json()["detail"]


def test_what_is_no_snapshot_is_refused_at_its_start(small):
    with Wire(small) as wire:
        wire.send(request("/models/default/restore", bytes(2**25))[: 2**16])
        status, _, reply = wire.reply()
    assert status == 422 and "not a passonce snapshot" in reply["detail"]


def test_small_gzipped_bodies_are_all_served(small):
    def send(_):
        return small.http.post("/predict", content=gzip.compress(b'{"x": [1]}'), headers={"Content-Encoding": "gzip"})

    with ThreadPoolExecutor(16) as pool:
        assert {reply.status_code for reply in pool.map(send, range(200))} == {200}


def test_large_reservations_wait_their_turn_and_small_ones_pass():
    budget = Budget(2**30, 2**26)
    granted = [budget.reserve(size) for size in (budget.room, budget.room, budget.room // 2, 1000)]
    assert [each.done() for each in granted] == [True, True, False, True]
    budget.release(budget.room)
    assert all(each.done() for each in granted)


@pytest.mark.parametrize(
    ("cgroup", "file"),
    [
        ("0::/pod/box", "pod/memory.max"),
        ("0::/", "memory.max"),
        ("4:memory:/docker/1f", "memory/memory.limit_in_bytes"),
    ],
)
def test_the_budget_follows_the_container_s_limit(tmp_path, cgroup, file):
    for path, text in (
        ("proc/self/cgroup", cgroup),
        ("sys/fs/cgroup/pod/box/memory.max", "max"),
        (f"sys/fs/cgroup/{file}", 2**29),
    ):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(f"{text}\n")
    assert memory_limit(tmp_path) == 2**29 < memory_limit(tmp_path / "nothing")


def test_a_stalled_upload_does_not_block_a_stop(serve):
    service = serve()
    with Wire(service) as wire:
        wire.send(request("/learn")[:-1])
        time.sleep(0.2)
        service.process.send_signal(signal.SIGTERM)
        assert wire.reply()[0] == 408 and service.process.wait(30) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's files")
def test_with_no_descriptor_left_nothing_changes_and_the_log_says_why(serve):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    service = serve(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (200, hard)))
    assert resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE)[0] == min(hard, 2**20)
    service.learn("default", ROWS)
    with httpx.Client(base_url=service.url, trust_env=False) as http, ExitStack() as crowd:
        ok(http.get("/models"))
        resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE, (3, hard))
        crowd.enter_context(socket.create_connection(("127.0.0.1", service.port)))
        refusal = http.post("/learn?model=new", json=ROWS)
        assert refusal.status_code == 503 and "nothing was stored" in refusal.json()["detail"]
        assert http.post("/predict?model=new", json=ROWS).status_code == 404
        until(lambda: "no file descriptor is left" in service.log)
        resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE, (200, hard))
        assert ok(http.post("/learn?model=new", json=ROWS))["version"] == len(ROWS)
