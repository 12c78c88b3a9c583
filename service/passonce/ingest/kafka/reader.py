"""Reads all partitions of a topic from their offsets, and tells a gap in them from a loss."""

import time
from collections import deque
from typing import Any

import msgspec
import xxhash
from msgspec.structs import replace

from passonce.data.batch import Notice
from passonce.ingest.kafka.cluster import END, OUT_OF_RANGE, Cluster, Offsets, Record, Topic, Trouble
from passonce.ingest.source import MOST_ENTRIES, Entry, Read
from passonce.store.events import Position

CONNECT_SECONDS, FETCH_SECONDS, IDLE_SECONDS = 2, 0.1, 30


class Place(msgspec.Struct, frozen=True, omit_defaults=True):
    """How far a topic was read. A position has one for each topic that the model has had."""

    id: str = ""
    offsets: Offsets = {}  # the next to read
    last: dict[int, tuple[int, str]] = {}  # the offset and fingerprint of each partition's last record read


def place_in(position: Position, name: str) -> Place:
    return msgspec.convert(position.get(name, {}), Place, str_keys=True)


def lag_of(place: Place, topic: Topic) -> int:
    """In offsets, of which some may hold no record."""
    return sum(max(0, end - place.offsets.get(partition, 0)) for partition, end in topic.ends.items())


class Reader:
    """It has a consumer, with its threads and connections, only while records come."""

    def __init__(self, cluster: Cluster, name: str, adopted: bool = False) -> None:
        self.cluster, self.name = cluster, name
        self.adopted = adopted  # the topic is older than the model, so what it dropped before the first read is no loss
        self.recent: deque[list[Entry]] = deque(maxlen=2)  # the reads that may yet owe dead letters
        self.consumer: Any = None
        self._assigned: set[int] = set()
        self._place = Place()  # where the consumer is
        self._active = 0.0
        self._count = 16  # it grows while reads are full

    def read(self, position: Position, topic: Topic | None, most: int = MOST_ENTRIES) -> Read:
        """`topic` is the latest survey's, and may be a moment old."""
        before = place = place_in(position, self.name)
        self._count = min(self._count, most)  # librdkafka's queue bounds their bytes
        if not topic or place != self._place or _is_another(place, topic) or topic.ends.keys() - self._assigned:
            self.close()
        if not topic or not (self.consumer or _has_news(place, topic)):
            return Read([], position, [], 0)
        notices: list[Notice] = []
        try:
            seconds = FETCH_SECONDS if lag_of(place, topic) else 0
            if not self.consumer:
                (place, notices, topic), seconds = self._open(place), CONNECT_SECONDS
            entries, place = self._consume(place, seconds)
        except BaseException:
            self.close()
            raise
        if entries:
            self.recent.append(entries)
            self._active = time.monotonic()
        elif time.monotonic() > self._active + IDLE_SECONDS:
            self.close()
        if place != before:
            position = position | {self.name: msgspec.json.decode(msgspec.json.encode(place))}
        size = sum(len(record) for _, record in entries)
        return Read(entries, position, notices, lag_of(place, topic), size)

    def close(self) -> None:
        consumer, self.consumer = self.consumer, None
        self.recent.clear()
        if consumer:
            consumer.close()

    def _open(self, place: Place) -> tuple[Place, list[Notice], Topic]:
        """Square the place with the topic as it is at this moment, and start there."""
        name, said = self.name, []
        topic = self.cluster.topics([name], self.cluster.ids([name])).get(name)
        starts = self.cluster.starts(name)
        if not topic or not (partitions := sorted(starts.keys() & topic.ends.keys())):
            raise Trouble(f"no partition of {name} answers")
        unread = self.adopted and not place.offsets
        if _is_another(place, topic) or (not (place.id and topic.id) and self._looks_new(place, topic, starts)):
            place = Place()
            said.append("was made anew, and is read from its start; any records that were still unread are lost")
        offsets = dict(place.offsets)
        for partition in partitions:
            offset, start, end = offsets.get(partition, 0), starts[partition], topic.ends[partition]
            if offset < start and not unread:
                lost = f"{start - offset:,} records of partition {partition}, from offset {offset},"
                said.append(f"lost {lost} before they were read")
            elif offset > end:
                said.append(f"was cut back from offset {offset} to {end} in partition {partition}, and is read on")
            offsets[partition] = max(start, min(offset, end))
        self.consumer = self.cluster.consumer(name, {partition: offsets[partition] for partition in partitions})
        self._assigned, self._active = set(partitions), time.monotonic()
        notices = [Notice("stream", f"the topic {name} {what}") for what in said]
        return Place(topic.id or place.id, offsets, place.last), notices, topic

    def _looks_new(self, place: Place, topic: Topic, starts: Offsets) -> bool:
        """With no id to go by: whether it has less than was read, or other records where the last ones were."""
        if any(p >= topic.partitions or offset > topic.ends.get(p, offset) for p, offset in place.offsets.items()):
            return True
        kept = {(p, offset): mark for p, (offset, mark) in place.last.items() if offset >= starts.get(p, offset + 1)}
        found = self.cluster.fetch(self.name, kept) if kept else {}
        return any(_fingerprint(record) != kept[at] for at, record in found.items())

    def _consume(self, place: Place, seconds: float) -> tuple[list[Entry], Place]:
        """`consume` waits until it has all that was asked for, so the wait is for one record only."""
        records = self.consumer.consume(self._count, 0)
        if seconds and not records:
            records = self.consumer.consume(1, seconds) + self.consumer.consume(self._count, 0)
        self._count = max(self._count, 4 * len(records))
        name, entries, offsets, last = self.name, [], dict(place.offsets), {}
        for record in records:
            partition, offset = record.partition(), record.offset()
            if (error := record.error()) is None:
                offsets[partition], last[partition] = offset + 1, record
                if record.value() is not None:  # or it is a tombstone
                    entries.append((f"{name}:{partition}:{offset}", record))
            elif error.code() == END:
                offsets[partition] = max(offset, offsets[partition])
            elif error.code() == OUT_OF_RANGE:  # opening it again will tell why
                self.close()
                break
            else:
                raise Trouble(self.cluster.settings.explain(error))
        marks = {partition: (record.offset(), _fingerprint(record)) for partition, record in last.items()}
        self._place = replace(place, offsets=offsets, last=place.last | marks)
        return entries, self._place


def _is_another(place: Place, topic: Topic) -> bool:
    return bool(place.id and topic.id and place.id != topic.id)


def _has_news(place: Place, topic: Topic) -> bool:
    return _is_another(place, topic) or any(end != place.offsets.get(p, 0) for p, end in topic.ends.items())


def _fingerprint(record: Record) -> str:
    return xxhash.xxh3_64_hexdigest(b"%d %b" % (record.timestamp()[1], record.value() or b""))
