"""A real Redis, and what can happen to it."""

import json
import signal

import pytest
import redis

from passonce.ingest.redis.source import RedisSource
from tests.examples import clicks, trained
from tests.processes import Broker, Service, ok, until
from tests.server.promotions import promote_and_roll_back

ROWS = clicks(600)


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("redis"), "--appendonly", "yes", "--appendfsync", "always") as running:
        yield running


@pytest.fixture(scope="module")
def service(tmp_path_factory, broker):
    with Service(tmp_path_factory.mktemp("streams"), "--redis", broker.url) as running:
        yield running


def add(pipe, name, rows, first=None):
    for n, row in enumerate(rows):
        pipe.xadd(f"passonce:learn:{name}", {"data": json.dumps(row)}, f"{first + n}-0" if first else "*")
    return pipe


def produce(broker, name, rows):
    add(broker.client.pipeline(), name, rows).execute()


def caught_up(service, broker, name, count):
    service.create(name, {})
    produce(broker, name, ROWS[:count])
    service.reach(name, count)


def stream_warning(service, name):
    return until(lambda: [w["detail"] for w in service.describe(name)["warnings"] if w["kind"] == "stream"])[0]


def test_a_stream_gives_the_model_that_the_library_does(service, broker, name):
    produce(broker, name, ROWS[:300])
    assert service.http.get(f"/models/{name}").status_code == 404
    service.create(name, {})
    broker.client.xadd(f"passonce:learn:{name}", {"format": "ndjson", "data": "\n".join(map(json.dumps, ROWS[300:]))})
    service.reach(name, 600)
    assert service.snapshot(name) == trained(ROWS).to_bytes()


def test_bad_entries_are_set_aside_once_with_their_reasons(service, broker, name):
    bad = [{"data": '{"x": '}, {"body": "{}"}, {"data": '{"x": [1], "y": 0.5}'}, {"data": "1", "format": "xml"}]
    pipe = broker.client.pipeline()
    for row, entry in zip(ROWS, bad):
        add(pipe.xadd(f"passonce:learn:{name}", entry), name, [row])
    pipe.execute()
    service.create(name, {})
    service.reach(name, 4)
    service.restart()
    produce(broker, name, ROWS[4:5])
    service.reach(name, 5)
    letters = [fields for _, fields in broker.client.xrange(f"passonce:dead:{name}")]
    assert [{k.decode(): v.decode() for k, v in f.items() if k not in (b"reason", b"line")} for f in letters] == bad
    assert b"fraction" in letters[2][b"reason"] and b"xml" in letters[3][b"reason"]
    assert f'passonce_dead_letters_total{{model="{name}"}} 4.0' in service.http.get("/metrics").text


def test_keys_are_shared_with_http(service, broker, name):
    ok(service.http.post(f"/learn?model={name}", json=ROWS[0], headers={"Idempotency-Key": "a"}))
    for key, row in zip("abbc", [ROWS[0], ROWS[1], ROWS[1], ROWS[2]]):
        broker.client.xadd(f"passonce:learn:{name}", {"data": json.dumps(row), "key": key})
    service.reach(name, 3)
    assert service.snapshot(name) == trained(ROWS[:3]).to_bytes()


def test_a_late_label_can_come_by_stream(service, broker, name):
    service.create(name, {})
    service.predict(name, {"id": "r1", "x": ROWS[0]["x"]})
    produce(broker, name, [{"id": "r1", "y": ROWS[0]["y"]}])
    service.reach(name, 1)
    assert service.predict(name, ROWS[0])["y"] == ROWS[0]["y"]


def test_the_position_belongs_to_the_name(service, broker, name):
    caught_up(service, broker, name, 10)
    ok(service.http.delete(f"/models/{name}"))
    produce(broker, name, ROWS[10:20])
    service.create(name, {})
    service.reach(name, 10)
    assert service.snapshot(name) == trained(ROWS[10:20]).to_bytes()


def test_a_challenger_is_promoted_and_rolled_back_while_the_stream_goes_on(service, broker, name):
    promote_and_roll_back([service], broker, name, lambda: service.snapshot(name))


def test_it_serves_while_redis_is_down_and_then_catches_up(service, broker, name):
    caught_up(service, broker, name, 100)
    broker.stop()
    service.restart(signal.SIGTERM)
    assert service.predict(name, ROWS[0])["version"] == 100
    assert "passonce_redis_up 0.0" in service.http.get("/metrics").text
    broker.start()
    produce(broker, name, ROWS[100:])
    service.reach(name, 600)
    assert service.snapshot(name) == trained(ROWS).to_bytes()


@pytest.mark.parametrize("left", [0, 30])
def test_entries_trimmed_before_they_were_read_are_counted(service, broker, name, left):
    caught_up(service, broker, name, 10)
    add(broker.client.pipeline(), name, ROWS[10:110]).xtrim(f"passonce:learn:{name}", left, False).execute()
    assert f"lost {100 - left} entries" in stream_warning(service, name)
    produce(broker, name, ROWS[110:111])
    service.reach(name, 11 + left)


def test_trimming_what_was_read_is_no_loss(service, broker, name):
    caught_up(service, broker, name, 10)
    add(broker.client.pipeline().xtrim(f"passonce:learn:{name}", 0, False), name, ROWS[10:20]).execute()
    service.reach(name, 20)
    assert service.snapshot(name) == trained(ROWS[:20]).to_bytes()


@pytest.mark.parametrize(("first", "count"), [(None, 5), (None, 50), (1, 5), (1, 50)])
def test_a_stream_made_anew_is_read_from_its_start(service, broker, name, first, count):
    caught_up(service, broker, name, 10)
    add(broker.client.pipeline().delete(f"passonce:learn:{name}"), name, ROWS[10 : 10 + count], first).execute()
    service.reach(name, 10 + count)
    assert "anew" in stream_warning(service, name)
    assert service.predict(name, ROWS[0])["proba"] == trained(ROWS[: 10 + count]).predict(ROWS[0]["x"])["proba"]


def test_a_flush_is_reported_and_the_stream_goes_on(service, broker, name):
    caught_up(service, broker, name, 10)
    broker.client.flushall()
    assert "gone" in stream_warning(service, name)
    produce(broker, name, ROWS[10:20])
    service.reach(name, 20)


def test_trim_removes_what_is_stored(serve, tmp_path):
    with Broker(tmp_path, "--requirepass", "open-sesame") as broker:
        service = serve("--redis", broker.url, "--trim")
        for count in (300, 600):
            produce(broker, "default", ROWS[count - 300 : count])
            until(lambda: broker.client.xlen("passonce:learn:default") == 0)
            service.restart()
            assert service.snapshot("default") == trained(ROWS[:count]).to_bytes()


def test_a_reader_that_keeps_up_does_not_fetch_the_first_entry_again(broker, name):
    key, source, position = f"passonce:learn:{name}", RedisSource(broker.url, 2**20), {}
    for data in ("x" * 10**6, "small"):
        broker.client.xadd(key, {"data": data})
        position = source.read(name, position).position
    sent = broker.client.info("stats")["total_net_output_bytes"]
    for count in range(3, 20):
        id_ = broker.client.xadd(key, {"data": "small"})
        read = source.read(name, position)
        assert [entry[0] for entry in read.entries] == [id_.decode()] and (position := read.position)["count"] == count
    assert broker.client.info("stats")["total_net_output_bytes"] - sent < 10**6

    broker.client.xdel(key, broker.client.xadd(key, {"data": "deleted unread"}))
    broker.client.xadd(key, {"data": "small"})
    (notice,) = source.read(name, source.read(name, position).position).notices
    assert "lost 1 entries" in notice.detail


def test_a_label_for_no_waiting_id_is_counted_and_the_others_are_learned(service, broker, name):
    service.create(name, {})
    service.predict(name, [{"id": id_, "x": ROWS[0]["x"]} for id_ in "ab"])
    produce(broker, name, [[{"id": id_, "y": True} for id_ in ids] for ids in ("axb", "a")])
    until(lambda: service.describe(name).get("unmatched_labels") == 2)
    assert service.describe(name)["version"] == 2 and not broker.client.exists(f"passonce:dead:{name}")
    assert service.http.post(f"/learn?model={name}", json={"id": "a", "y": True}).status_code == 422


def test_entries_trimmed_before_the_first_read_are_counted(service, broker, name):
    add(broker.client.pipeline(), name, ROWS[:100]).xtrim(f"passonce:learn:{name}", 10, False).execute()
    service.create(name, {})
    assert "lost 90 entries" in stream_warning(service, name)


@pytest.mark.parametrize(("reused", "kept"), [(15, 10), (4, 10), (15, 0), (0, 10)])
def test_after_a_rollback_new_entries_under_old_ids_are_read_and_old_ones_are_not(service, broker, name, reused, kept):
    key = f"passonce:learn:{name}"
    service.create(name, {})
    add(broker.client.pipeline(), name, ROWS[:10], 1).execute()
    service.reach(name, 10)
    broker.client.xtrim(key, kept, False)
    older = broker.client.dump(key)
    add(broker.client.pipeline(), name, ROWS[10:20], 11).execute()
    service.reach(name, 20)
    add(broker.client.pipeline().restore(key, 0, older, replace=True), name, ROWS[20 : 20 + reused], 11).execute()
    assert "rolled back" in stream_warning(service, name)
    service.reach(name, 20 + reused)
    if not reused:  # the producer sends again what Redis lost
        add(broker.client.pipeline(), name, ROWS[10:20], 11).execute()
    add(broker.client.pipeline(), name, ROWS[20 + reused : 40], 11 + (reused or 10)).execute()
    service.reach(name, 40)
    assert service.predict(name, ROWS[0]) == trained(ROWS[:40]).predict(ROWS[0]["x"]) | {"version": 40}


def test_a_key_of_the_wrong_type_troubles_its_model_alone(service, broker, name):
    broker.client.set(f"passonce:learn:{name}", "no stream")
    service.create(name, {})
    assert "WRONGTYPE" in stream_warning(service, name)
    caught_up(service, broker, f"{name}.2", 10)
    assert "passonce_redis_up 1.0" in service.http.get("/metrics").text
    broker.client.delete(f"passonce:learn:{name}")
    caught_up(service, broker, name, 10)
    until(lambda: not any(warning["kind"] == "stream" for warning in service.describe(name)["warnings"]))


@pytest.mark.parametrize("shared", [(), ("--shared",)])
def test_a_full_redis_is_read_and_trimmed_whatever_its_url_asks_for(serve, tmp_path, shared):
    with Broker(tmp_path) as broker:
        broker.client.xadd("passonce:learn:default", {"data": "{broken"})
        produce(broker, "default", [row | {"x": row["x"] | {"pad": "z" * 8000}} for row in ROWS])
        broker.client.config_set("maxmemory", broker.client.info("memory")["used_memory"] - 2 * 10**6)
        with pytest.raises(redis.OutOfMemoryError):
            broker.client.xadd("passonce:learn:default", {"data": "{}"})
        service = serve("--redis", f"{broker.url}/0?protocol=3&decode_responses=True", "--trim", *shared)
        service.reach("default", len(ROWS))
        left = len(ROWS) - 1 if shared else 0  # replicas trim early only until there is room
        until(lambda: broker.client.xlen("passonce:learn:default") <= left)
        assert until(lambda: broker.client.xrange("passonce:dead:default"))[0][1][b"data"] == b"{broken"
        produce(broker, "default", ROWS[:1])
        service.reach("default", len(ROWS) + 1)


def test_many_models_share_a_few_connections(service, broker):
    names = [f"customer{n}" for n in range(150)]
    for name in names:
        service.create(name, {})
    for name in names:
        produce(broker, name, ROWS[:1])
    until(lambda: [model["version"] for model in ok(service.http.get("/models?search=customer"))] == [1] * len(names))
    assert len(broker.client.client_list()) < 25
