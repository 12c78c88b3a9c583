"""All that is asked of the brokers: which topics there are, where their partitions begin and end, and their records."""

import time
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

import confluent_kafka as kafka
from confluent_kafka import KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from passonce.errors import BadInput
from passonce_client.kafka import Settings

TIMEOUT = 5.0  # seconds
NO_ID = "A" * 22  # sixteen zero bytes, from brokers before Kafka 2.8
GROUP = "passonce"
TUNING = {
    "queued.max.messages.kbytes": 4096,  # for each model that is being read
    "fetch.queue.backoff.ms": 10,  # by default, a queue that was full is left for a second
    "fetch.wait.max.ms": 100,
}
EXACT = {  # the promises rest on these, so no setting overrides them
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "auto.offset.reset": "error",  # any other value passes over lost records in silence
    "enable.partition.eof": True,  # its offset is past the markers and aborted records that are never delivered
    "isolation.level": "read_committed",
    "allow.auto.create.topics": False,
}
END, OUT_OF_RANGE = KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET

Record = Any  # a `confluent_kafka.Message`
Offsets = dict[int, int]  # by partition


class Trouble(Exception):
    """One topic cannot be read. The message holds no secret."""


class Outage(Trouble):
    """No broker answers."""


class Topic(NamedTuple):
    id: str  # empty if the brokers give none
    partitions: int
    ends: Offsets  # of committed records, for the partitions that answered


class Cluster:
    def __init__(self, settings: Settings) -> None:
        self.settings, self._last_error = settings, ""
        self._metadata: Any = None
        try:
            self._admin = AdminClient(settings.values | {"error_cb": self._note})
        except KafkaException as error:
            raise BadInput(f"Kafka's settings are refused: {settings.explain(error)}") from None

    def refresh(self) -> None:
        """Ask for all topics, since asking for one by its name may create it."""
        try:
            self._metadata, self._last_error = self._admin.list_topics(timeout=TIMEOUT), ""
        except KafkaException as error:
            self._admin.poll(0)
            raise Outage(self._last_error or self.settings.explain(error)) from None
        self._admin.poll(0)

    def has(self, name: str) -> bool:
        return name in self._metadata.topics

    def ids(self, names: Collection[str]) -> dict[str, str]:
        """librdkafka asks the controller, and would wait in vain where there is none."""
        if not names or self._metadata.controller_id not in self._metadata.brokers:
            return {}
        asked = self._admin.describe_topics(kafka.TopicCollection(list(names)), request_timeout=TIMEOUT)
        return {name: id_ for name, about in _answers(asked) if (id_ := str(about.topic_id)) != NO_ID}

    def topics(self, names: Collection[str], ids: Mapping[str, str]) -> dict[str, Topic]:
        known = self._metadata.topics
        ends = self._offsets(names, OffsetSpec.latest())
        return {n: Topic(ids.get(n, ""), len(known[n].partitions), ends[n]) for n in names if n in known}

    def starts(self, name: str) -> Offsets:
        return self._offsets([name], OffsetSpec.earliest())[name]

    def consumer(self, name: str, offsets: Offsets) -> Any:
        """It joins no group, and starts at these offsets, so that it never looks up committed ones."""
        consumer = kafka.Consumer({"group.id": GROUP} | TUNING | self.settings.values | EXACT)
        consumer.assign(_partitions(name, offsets))
        return consumer

    def fetch(self, name: str, wanted: Collection[tuple[int, int]]) -> dict[tuple[int, int], Record]:
        """Those of these records, by partition and offset, that are still there."""
        found, due, deadline = {}, dict(sorted(wanted)), time.monotonic() + 2 * TIMEOUT
        consumer = self.consumer(name, dict(sorted(wanted, reverse=True)))
        try:
            while due:
                if time.monotonic() > deadline:
                    raise Trouble(f"partition {min(due)} of {name} does not answer")
                if (record := consumer.poll(0.1)) is None:
                    continue
                error, at = record.error(), (record.partition(), record.offset())
                if error and error.code() not in (END, OUT_OF_RANGE):
                    raise Trouble(self.settings.explain(error))
                if not error and at in wanted:
                    found[at] = record
                if error or at[1] >= due.get(at[0], 0):
                    due.pop(at[0], None)
        finally:
            consumer.close()
        return found

    def commit(self, model: str, name: str, offsets: Offsets) -> None:
        """Through a consumer, since librdkafka's admin requests to a group can abort the process in an outage."""
        group = f"{self.settings.values.get('group.id', GROUP)}.{model}"
        consumer = kafka.Consumer(self.settings.values | EXACT | {"group.id": group})
        try:
            for partition in consumer.commit(offsets=_partitions(name, offsets), asynchronous=False):
                if partition.error:
                    raise KafkaException(partition.error)
        finally:
            consumer.close()

    def _offsets(self, names: Collection[str], which: Any) -> dict[str, Offsets]:
        """One request for each broker. A partition with no leader is left out, or all would wait for it."""
        known, found = self._metadata.topics, {name: Offsets() for name in names}
        led = [(n, p.id) for n in names if n in known for p in known[n].partitions.values() if p.leader >= 0]
        if led:
            asked = self._admin.list_offsets(
                {TopicPartition(*each): which for each in led},
                isolation_level=kafka.IsolationLevel.READ_COMMITTED,
                request_timeout=TIMEOUT,
            )
            for at, answer in _answers(asked):
                if answer.offset >= 0:
                    found[at.topic][at.partition] = answer.offset
        return found

    def _note(self, error: KafkaError) -> None:
        """A request only times out. The cause, such as a wrong password, comes this way."""
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = self.settings.explain(error)


def _partitions(name: str, offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(name, partition, offset) for partition, offset in offsets.items()]


def _answers(asked: Mapping[Any, Future[Any]]) -> Iterable[tuple[Any, Any]]:
    return ((key, future.result()) for key, future in asked.items() if not future.exception())
