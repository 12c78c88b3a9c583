"""A server and brokers, over Kafka's protocol."""

import json
import secrets
import signal
import subprocess

import pytest
from confluent_kafka import TopicPartition

import passonce_client
from passonce.errors import BadInput
from passonce.ingest.kafka.cluster import Cluster
from passonce.ingest.kafka.source import KafkaSource
from passonce.server.settings import Settings as ServerSettings
from passonce_client.kafka import KafkaProducer, Settings
from tests.examples import clicks, trained
from tests.kafka.brokers import PARTITIONS, REAL, Kafka
from tests.processes import PASSONCE, Service, free_port, ok, until

ROWS = clicks(600)
SPEC = {"learner": "sgd"}
PASSWORD = "correct-horse"
built_in = pytest.mark.skipif(bool(REAL), reason="it needs a cluster of its own")


@pytest.fixture(scope="module")
def kafka():
    with Kafka() as running:
        yield running


@pytest.fixture(scope="module")
def service(tmp_path_factory, kafka):
    folder = tmp_path_factory.mktemp("kafka")
    (folder / "kafka.properties").write_text(f"# ours\ngroup.id = learners\nsasl.password={PASSWORD}\n")
    with Service(folder, "--kafka", kafka.address, "--kafka-config", "kafka.properties") as running:
        yield running


@pytest.fixture
def name():
    """Real brokers keep the topics of earlier runs."""
    return f"test-{secrets.token_hex(4)}"


def stream_warnings(service, name):
    return [warning["detail"] for warning in service.describe(name)["warnings"] if warning["kind"] == "stream"]


def test_one_partition_gives_the_model_that_the_library_does(service, kafka, name):
    topic = f"passonce.learn.{name}"
    kafka.produce(topic, [*ROWS[:200], None, b"\0\0\0\0\7" + json.dumps(ROWS[200]).encode()], 0)
    service.create(name, {})
    lines = "\n".join(map(json.dumps, ROWS[201:]))
    kafka.produce(topic, [lines] * 2, 0, headers={"format": "ndjson", "key": "once", "trace": b"\xff", "task": None})
    service.reach(name, 600)
    until(lambda: service.describe(name)["kafka"] == {"topic": topic, "lag": 0, "up": True})
    assert service.snapshot(name) == trained(ROWS).to_bytes()
    metrics = service.http.get("/metrics").text
    assert f'passonce_kafka_lag_entries{{model="{name}"}} 0.0' in metrics and "passonce_kafka_up 1.0" in metrics
    assert f'passonce_dead_letters_total{{model="{name}"}} 0.0' in metrics


def test_each_record_is_learned_once_through_a_kill_whatever_the_group_holds(service, kafka, name):
    topic, group = f"passonce.learn.{name}", kafka.consumer(f"learners.{name}")
    starts = [TopicPartition(topic, n, 0) for n in range(PARTITIONS)]
    kafka.produce(topic, ROWS[:200])
    service.create(name, SPEC)
    service.reach(name, 200)
    kafka.produce(topic, ROWS[200:400])
    service.stop()
    group.commit(offsets=starts, asynchronous=False)
    kafka.produce(topic, ROWS[400:])
    service.start()
    until(lambda: [each.offset for each in group.committed(starts, 10)] == [150] * PARTITIONS)
    assert service.describe(name)["version"] == 600 and not stream_warnings(service, name)


def test_bad_records_are_set_aside_with_their_reasons(service, kafka, name):
    bad = [b'{"x": ', b"\0\0\0\0\x2a\x06abc", b'{"x": [1], "y": 0.5}']
    kafka.create(f"passonce.dead.{name}")
    kafka.produce(f"passonce.learn.{name}", [ROWS[0], *bad, ROWS[1]], 1, key="user", headers={"trace": "7"})
    service.create(name, SPEC)
    service.reach(name, 2)
    letters = {record.value(): dict(record.headers()) for record in kafka.records(f"passonce.dead.{name}", 3)}
    assert letters.keys() == set(bad) and letters[bad[0]]["trace"] == b"7"
    assert letters[bad[0]]["record"].decode() == f"passonce.learn.{name}:1:1"
    assert b"Avro or Protobuf (schema 42)" in letters[bad[1]]["reason"] and b"fraction" in letters[bad[2]]["reason"]


def test_a_letter_owed_from_before_a_crash_still_gets_its_record(kafka, name):
    kafka.create(f"passonce.dead.{name}")
    kafka.produce(name, [b"a", b"b", b"c"], 2)
    source = KafkaSource(Cluster(Settings(kafka.address)), 2**20, lambda _: {})
    source.reject(name, [(f"{name}:2:1", {"detail": "why", "line": 3})])
    source.close()
    (letter,) = kafka.records(f"passonce.dead.{name}", 1)
    assert letter.value() == b"b" and dict(letter.headers())["line"] == b"3"


def test_a_spec_names_a_topic_which_stays_with_the_leader(service, kafka, name):
    service.create(name, SPEC | {"topic": f"{name}-events"})
    assert "does not exist" in until(lambda: stream_warnings(service, name))[0]
    kafka.produce(f"{name}-events", ROWS[:100])
    service.reach(name, 100)
    ok(service.http.put(f"/models/{name}-copy", params={"copy_of": name}))
    service.create(f"{name}-next", SPEC | {"topic": f"{name}-events", "follows": name})
    kafka.produce(f"{name}-events", ROWS[100:150])
    service.reach(f"{name}-copy", 150)
    assert "topic" not in service.describe(f"{name}-copy")["spec"]
    ok(service.http.post(f"/models/{name}-copy/promote"))
    kafka.produce(f"{name}-events", ROWS[150:160])
    service.reach(name, 160)
    service.reach(f"{name}-next", 60)
    assert [service.describe(each)["version"] for each in (name, f"{name}-next")] == [160, 60]
    assert not stream_warnings(service, name)


@built_in
def test_records_lost_to_retention_are_counted(service, kafka, name):
    kafka.produce(f"passonce.learn.{name}", [json.dumps(row).ljust(600_000) for row in ROWS[:12]], 0)
    service.create(name, SPEC)
    lost = int(until(lambda: stream_warnings(service, name))[0].split(" lost ")[1].split()[0])
    until(lambda: lost + service.describe(name)["version"] == 12)


def test_the_client_and_send_produce(service, kafka, name, tmp_path):
    kafka.create(f"passonce.learn.{name}")
    service.create(name, SPEC)
    with passonce_client.KafkaProducer(kafka.address, name) as producer:
        ids = producer.learn_many(ROWS[:300], batch=100)
        with pytest.raises(passonce_client.TooLarge):
            producer.learn("a" * 2**21, 1)
    assert [id_.split(":")[1] for id_ in ids] == ["0", "1", "2"]
    (path := tmp_path / "rows.ndjson").write_text("\n".join(map(json.dumps, ROWS[300:])))
    subprocess.run([PASSONCE, "send", path, "--kafka", kafka.address, "--model", name], check=True)
    service.reach(name, 600)
    service.create(f"{name}-http", SPEC)
    service.learn(f"{name}-http", ROWS)
    assert service.snapshot(name) == service.snapshot(f"{name}-http")


@built_in
def test_brokers_that_go_away_are_waited_for(service, kafka, name):
    service.create(name, SPEC)
    kafka.produce(f"passonce.learn.{name}", ROWS[:100])
    service.reach(name, 100)
    kafka.process.send_signal(signal.SIGSTOP)
    try:
        until(lambda: not service.describe(name)["kafka"]["up"])
        service.learn(name, ROWS[:1])
    finally:
        kafka.process.send_signal(signal.SIGCONT)
    kafka.produce(f"passonce.learn.{name}", ROWS[100:200])
    service.reach(name, 201)
    until(lambda: service.describe(name)["kafka"]["lag"] == 0)
    assert service.describe(name)["version"] == 201 and service.log.count("Kafka is not usable") == 1


def test_it_stops_cleanly_and_has_told_no_secret(service):
    assert PASSWORD not in service.http.get("/models").text
    assert service.stop(signal.SIGTERM) == 0
    assert PASSWORD not in service.log and "Traceback" not in service.log
    assert not any(PASSWORD.encode() in path.read_bytes() for path in service.data.rglob("*") if path.is_file())


def test_settings_come_from_a_file_and_the_environment_and_errors_quote_no_secret(tmp_path, monkeypatch):
    (path := tmp_path / "settings").write_text("sasl.username=me\r\nsasl.password=old\r\n")
    monkeypatch.setenv("PASSONCE_RDKAFKA_SASL_PASSWORD", PASSWORD)
    address = f"127.0.0.1:{free_port()}"
    values = Settings(address, path).values
    assert (values["sasl.username"], values["sasl.password"]) == ("me", PASSWORD)
    for text, complaint in (f"security.protocol={PASSWORD}", "security.protocol"), (PASSWORD, "line 1"):
        path.write_text(text)
        with pytest.raises(passonce_client.BadInput, match=complaint) as raised:
            KafkaProducer(address, config=path)
        assert PASSWORD not in str(raised.value)
    with pytest.raises(passonce_client.Unreachable):
        KafkaProducer(address, timeout=0.1).learn("a", 1)


def test_replicas_are_refused(tmp_path):
    with pytest.raises(BadInput, match="disagree"):
        ServerSettings(tmp_path, redis="redis://127.0.0.1", kafka="127.0.0.1:9092", shared=True)
