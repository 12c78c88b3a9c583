"""Several servers on one Redis."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.examples import clicks, trained
from tests.processes import Broker, Service, ok, until
from tests.server.promotions import promote_and_roll_back

ROWS = clicks(600)


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("redis"), "--appendonly", "yes", "--appendfsync", "always") as running:
        yield running


@pytest.fixture(scope="module")
def servers(tmp_path_factory, broker):
    with ExitStack() as stack:
        flags = "--redis", broker.url, "--shared", "--trim"
        yield [stack.enter_context(Service(tmp_path_factory.mktemp("replica"), *flags)) for _ in range(2)]


def agreed(servers, name):
    """The model's bits, from a snapshot that one server was asked for and all took."""
    taken = ok(servers[0].http.post(f"/models/{name}/snapshots"))["id"]
    route = f"/models/{name}/snapshots/{taken}"
    (bits,) = {until(lambda s=server: (reply := s.http.get(route)).is_success and reply.content) for server in servers}
    return bits


def test_any_server_takes_a_write_and_any_reads_it(servers, broker, name):
    servers[0].create(name, {"learner": "sgd"})
    for n, at in enumerate(range(0, 500, 25)):
        version = servers[n % 2].learn(name, ROWS[at : at + 25])["version"]
        assert servers[1 - n % 2].predict(name, ROWS[0], min_version=version)["version"] == at + 25
    broker.client.xadd(f"passonce:learn:{name}", {"data": "{"})
    broker.client.xadd(f"passonce:learn:{name}", {"data": json.dumps(ROWS[500:])})
    assert agreed(servers, name) == trained(ROWS, learner="sgd").to_bytes()
    assert until(lambda: broker.client.xlen(f"passonce:dead:{name}")) == 1


def test_a_request_sent_to_both_at_once_is_learned_once(servers, name):
    def send(n):
        headers = {"Idempotency-Key": str(n // 2)}
        return ok(servers[n % 2].http.post(f"/learn?model={name}", json=ROWS[n // 2], headers=headers))["version"]

    with ThreadPoolExecutor(8) as pool:
        versions = list(pool.map(send, range(200)))
    assert versions[::2] == versions[1::2]
    assert agreed(servers, name) == trained([row for _, row in sorted(zip(versions[::2], ROWS))]).to_bytes()


def test_late_labels_restores_and_deletes_go_through_the_log(servers, name):
    one, two = servers
    one.create(name, {"pending": {"seconds": 3, "default": False}})
    one.predict(name, [{"id": f"r{n}", "x": ROWS[n]["x"]} for n in range(3)])
    assert two.learn(name, {"id": "r1", "y": True})["version"] == 1
    assert one.http.post(f"/learn?model={name}", json={"id": "r1", "y": True}).status_code == 422
    two.reach(name, 3)
    assert agreed(servers, name) and one.describe(name)["version"] == 3
    ok(two.http.post(f"/models/{name}/restore", content=trained(ROWS).to_bytes()))
    assert agreed(servers, name) == trained(ROWS).to_bytes()
    ok(one.http.delete(f"/models/{name}"))
    until(lambda: two.http.get(f"/models/{name}").status_code == 404)
    assert two.http.put(f"/models/{name}", json={}).status_code == 201


def test_a_challenger_is_promoted_everywhere(servers, name):
    one, two = servers
    one.create(name, {})
    two.create(rival := f"{name}.2", {"learner": "sgd", "task": "classification", "follows": name})
    for n, at in enumerate(range(0, 600, 50)):
        servers[n % 2].learn(name, ROWS[at : at + 50])
    ok(one.http.post(f"/models/{rival}/promote"))
    assert agreed(servers, name) == trained(ROWS, learner="sgd", task="classification").to_bytes()


def test_a_promotion_is_rolled_back_everywhere_and_comparisons_start_afresh(servers, broker, name):
    promote_and_roll_back(servers, broker, name, lambda: agreed(servers, name))


def test_new_and_long_absent_servers_start_from_a_shared_snapshot(servers, broker, serve):
    one, absent = servers
    absent.stop()
    for _ in range(2):
        one.learn("default", ROWS)
        one.restart(signal.SIGTERM)  # which takes a checkpoint
    until(lambda: broker.client.xlen("passonce:learn:default") < 2)
    absent.start()
    new = serve("--redis", broker.url, "--shared")
    assert agreed([one, absent, new], "default") == trained(ROWS * 2).to_bytes()
    assert "shared snapshot" in absent.log and "shared snapshot" in new.log


def test_while_redis_is_down_predictions_go_on_and_writes_are_refused(servers, broker, name):
    servers[0].learn(name, ROWS[:300])
    servers[1].reach(name, 300)
    broker.stop()
    for server in servers:
        assert server.http.post(f"/learn?model={name}", json=ROWS[0]).status_code == 503
        assert server.predict(name, ROWS[0])["version"] == 300
    broker.start()
    headers = {"Idempotency-Key": "again"}
    until(lambda: servers[1].http.post(f"/learn?model={name}", json=ROWS[300:], headers=headers).is_success)
    until(lambda: "passonce_redis_up 1.0" in servers[0].http.get("/metrics").text)
    assert agreed(servers, name) == trained(ROWS).to_bytes()


def test_a_server_of_another_build_is_noticed(servers, broker):
    broker.client.hset("passonce:servers", "other", f"{broker.client.time()[0]} passonce 99.0")
    for server in servers:
        assert "99.0" in until(lambda s=server: s.describe("default")["warnings"])[-1]["detail"]


def test_a_key_of_the_wrong_type_refuses_its_own_model_s_writes_alone(servers, broker, name):
    servers[0].create(name, {})
    broker.client.set(f"passonce:learn:{name}", "no stream")
    until(lambda: any("WRONGTYPE" in warning["detail"] for warning in servers[0].describe(name)["warnings"]))
    assert servers[0].http.post(f"/learn?model={name}", json=ROWS[0]).status_code == 503
    for row in ROWS[:50]:
        servers[0].learn(f"{name}.2", row)


def test_a_change_a_copy_and_an_undo_reach_every_server(servers, name):
    one, two = servers
    one.learn(name, ROWS[:300])
    ok(two.http.patch(f"/models/{name}", json={"pending": {"seconds": 9}}))
    ok(one.http.put(f"/models/{name}.2?copy_of={name}"))
    two.learn(name, ROWS[300:])
    one.reach(f"{name}.2", 600)
    assert agreed(servers, f"{name}.2") and one.predict(f"{name}.2", ROWS[0]) == two.predict(name, ROWS[0])
    back = ok(two.http.post(f"/models/{name}/restore?before=300"))
    assert agreed(servers, name) and one.describe(name)["version"] == back["version"] == 300
    ok(one.http.post(f"/models/{name}/restore", params={"snapshot": back["rollback"]["id"]}))
    assert agreed(servers, name) == trained(ROWS, pending={"seconds": 9}).to_bytes()
