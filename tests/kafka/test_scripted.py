"""What the built-in cluster cannot do: compact, abort, add partitions, delete topics and refuse writes."""

import json
from concurrent.futures import Future
from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaError

from passonce.ingest.kafka import cluster, letters
from passonce.ingest.kafka.cluster import END, OUT_OF_RANGE, Topic, Trouble
from passonce.ingest.kafka.reader import Reader
from passonce_client.kafka import Settings

SETTINGS = Settings("127.0.0.1:9092", {"isolation.level": "read_uncommitted", "auto.offset.reset": "latest"})
GAP = ...  # an offset with nothing to deliver: compacted, aborted or a marker


class Record:
    def __init__(self, partition, offset, value=None, code=None):
        self.partition, self.offset, self.value = lambda: partition, lambda: offset, lambda: value
        self.error, self.timestamp = lambda: code and KafkaError(code), lambda: (1, 0)

    def __len__(self):
        return len(self.value())


class Script:
    """A cluster with one topic, which is a list of values for each partition."""

    settings = SETTINGS

    def __init__(self, *logs, id=""):
        self.logs, self.id, self.first, self.refusal = list(logs), id, {}, None
        self.reader, self.position = Reader(self, "t"), {}

    def ids(self, names):
        return {"t": self.id}

    def topics(self, names=(), ids=None):
        return {"t": Topic(self.id, len(self.logs), dict(enumerate(map(len, self.logs))))}

    def starts(self, name):
        return {partition: self.first.get(partition, 0) for partition in range(len(self.logs))}

    def fetch(self, name, wanted):
        return {(p, n): Record(p, n, self.logs[p][n]) for p, n in wanted if self.logs[p][n] is not GAP}

    def consumer(self, name, offsets):
        def events():
            for p, offset in offsets.items():
                if self.refusal or not self.first.get(p, 0) <= offset <= len(log := self.logs[p]):
                    yield Record(p, offset, code=self.refusal or OUT_OF_RANGE)
                elif offset < len(log):
                    yield from (Record(p, n, log[n]) for n in range(offset, len(log)) if log[n] is not GAP)
                    yield Record(p, len(log), code=END)
                    offsets[p] = len(log)

        return SimpleNamespace(consume=lambda *_: list(events()), close=lambda: None)

    def drain(self):
        """The values, and what was said."""
        values, said = b"", ""
        for _ in range(3):
            read = self.reader.read(self.position, self.topics()["t"])
            self.position = json.loads(json.dumps(read.position))
            values += b"".join(record.value() for _, record in read.entries)
            said += "".join(notice.detail for notice in read.notices)
        assert read.lag == 0
        return values, said


def test_gaps_and_tombstones_are_no_loss_and_leave_no_lag():
    script = Script([GAP, b"a", GAP, None, b"b", GAP, GAP])
    assert script.drain() == (b"ab", "")
    script.logs[0][4] = GAP
    script.logs[0] += [GAP, b"c", GAP]
    script.reader.close()
    assert script.drain() == (b"c", "")


def test_an_added_partition_is_read_from_its_start():
    script = Script([b"a"])
    script.drain()
    script.logs.append([b"b", b"c"])
    assert script.drain() == (b"bc", "")


def test_records_that_were_not_stored_are_read_again():
    script = Script([b"a"])
    script.drain()
    script.logs[0].append(b"b")
    script.reader.read(script.position, script.topics()["t"])
    assert script.drain() == (b"b", "")


def test_retention_is_counted_but_not_from_before_a_topic_was_adopted():
    script = Script([b"a", b"b"])
    script.first[0], script.reader.adopted = 1, True
    assert script.drain() == (b"b", "")
    script.logs[0] += [b"c", b"d", b"e"]
    script.first[0] = 4
    values, said = script.drain()
    assert values == b"e" and "lost 2 records of partition 0" in said


@pytest.mark.parametrize(
    ("ids", "log"), [(("old", "new"), b"ab"), (("old", "new"), b"xyz"), (("", ""), b"x"), (("", ""), b"xyz")]
)
def test_a_topic_made_anew_is_read_from_its_start(ids, log):
    script = Script([b"a", b"b"], id=ids[0])
    script.drain()
    if not script.id:
        script.reader.read(script.position, None)
    script.logs, script.id = [[bytes([letter]) for letter in log]], ids[1]
    values, said = script.drain()
    assert values == log and said.count("made anew") == 1


def test_a_partition_that_was_cut_back_is_not_learned_again():
    script = Script([b"a", b"b", b"c"], id="same")
    script.drain()
    del script.logs[0][1:]
    values, said = script.drain()
    assert not values and "cut back from offset 3 to 1" in said
    script.logs[0].append(b"d")
    assert script.drain() == (b"d", "")


def test_a_refused_topic_is_read_once_it_is_allowed():
    script = Script([b"a"])
    script.refusal = KafkaError.TOPIC_AUTHORIZATION_FAILED
    with pytest.raises(Trouble, match="authorization"):
        script.drain()
    script.refusal = None
    assert script.drain() == (b"a", "")


def test_no_setting_lets_aborted_records_in_and_topic_ids_are_asked_for(monkeypatch):
    def describe_topics(topics, request_timeout):
        futures = {name: Future() for name in topics.topic_names}
        for name, id_ in {"new": "id", "old": cluster.NO_ID}.items():
            futures[name].set_result(SimpleNamespace(topic_id=id_))
        return futures

    metadata = SimpleNamespace(controller_id=1, brokers={1: None})
    admin = SimpleNamespace(list_topics=lambda timeout: metadata, poll=int, describe_topics=describe_topics)
    monkeypatch.setattr(cluster, "AdminClient", lambda _: admin)
    monkeypatch.setattr("confluent_kafka.Consumer", lambda settings: SimpleNamespace(given=settings, assign=list))
    (brokers := cluster.Cluster(SETTINGS)).refresh()
    given = brokers.consumer("t", {0: 0}).given
    assert (given["isolation.level"], given["auto.offset.reset"]) == ("read_committed", "error")
    assert brokers.ids(["new", "old"]) == {"new": "id"}


def test_dead_letters_wait_for_their_topic_and_one_too_large_goes_bare(monkeypatch):
    written, refused = [], {"passonce.dead.m"}

    def produce(topic, value, key, headers, on_delivery):
        code = KafkaError.TOPIC_AUTHORIZATION_FAILED if topic in refused else None
        code = code or (KafkaError.MSG_SIZE_TOO_LARGE if len(value) > 3 else None)
        written.extend([] if code else [value])
        on_delivery(code and KafkaError(code), None)

    monkeypatch.setattr(letters, "Producer", lambda _: SimpleNamespace(produce=produce, poll=int))
    dead = letters.DeadLetters(SETTINGS)
    dead.send("m", [letters.Letter(None, value, [("reason", "why")]) for value in (b"a", b"large")])
    dead.send("other", [letters.Letter(None, b"b", [])])
    assert written == [b"b"] and not dead.notices("other")
    assert "2 dead letters are not yet in passonce.dead.m" in dead.notices("m")[0].detail
    refused.clear()
    dead.tend()
    assert written == [b"b", b"a", b""] and not dead.notices("m")
