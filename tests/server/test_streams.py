"""A real Redis, and what can happen to it."""

import json
import signal

import pytest

from passonce.ingest.redis.source import RedisSource
from tests.examples import clicks, trained
from tests.processes import Broker, Service, ok, until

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
    bad = [{"data": '{"x": '}, {"body": "{}"}, {"data": '{"id": "r9", "y": true}'}, {"data": "1", "format": "xml"}]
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
    assert b"r9" in letters[2][b"reason"] and b"xml" in letters[3][b"reason"]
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
