"""Each model reads `passonce.learn.NAME` or its spec's `topic`, and what it refuses goes to `passonce.dead.NAME`."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from confluent_kafka import KafkaException

from passonce import readers
from passonce.data.batch import Notice
from passonce.errors import BadInput, TooLarge
from passonce.ingest.bodies import Body, key_of
from passonce.ingest.kafka.cluster import TIMEOUT, Cluster, Outage, Record, Trouble
from passonce.ingest.kafka.commits import Commits
from passonce.ingest.kafka.letters import DEAD, DeadLetters, Letter, headers_of
from passonce.ingest.kafka.reader import Reader, lag_of, place_in
from passonce.ingest.kafka.survey import Survey
from passonce.ingest.source import MOST_ENTRIES, Entry, Health, Read
from passonce.state import Json
from passonce.store.events import Position, Refused
from passonce_client.kafka import LEARN

OPTIONS = frozenset(("task", *readers.OPTIONS))
MOST_CONSUMERS = 64  # that stay open between reads
FRAME = 5  # Confluent's serializers put a zero byte and a schema's id in front
FRAMED = "the record is in Confluent's framing for Avro or Protobuf{}, which passonce does not read: produce JSON"


class KafkaSource:
    name = "kafka"
    errors: type[Exception] = Trouble
    outages: tuple[type[Exception], ...] = (Outage,)

    def __init__(self, cluster: Cluster, largest: int, spec_of: Callable[[str], Json]) -> None:
        self.cluster, self.largest, self.spec_of, self.health = cluster, largest, spec_of, Health("Kafka")
        self.survey, self.letters = Survey(cluster), DeadLetters(cluster.settings)
        self.commits = Commits(self.survey)
        self._readers: dict[str, Reader] = {}
        self._open: set[str] = set()
        loops = partial(self.survey.run, self.letters.tend), self.commits.run
        self._threads = [threading.Thread(target=loop, name=self.name, daemon=True) for loop in loops]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self.survey.stopping.set()
        for thread in self._threads:
            thread.join(TIMEOUT)

    def follow(self, model: str, wanted: bool) -> None:
        """Let go of a model that was deleted."""
        if not wanted:
            for table in (self.survey.wanted, self._readers, self.commits.stored, self.commits.failures):
                table.pop(model, None)
            self._open.discard(model)

    def wait(self, positions: Mapping[str, Position], seconds: float) -> Iterable[str]:
        def with_news() -> list[str]:
            return [model for model, position in positions.items() if self._has_news(model, position)]

        self.survey.require_brokers()
        with self.survey.changed:
            return self.survey.changed.wait_for(with_news, seconds)

    def read(
        self, model: str, position: Position, digests: Callable[[], bytes] = bytes, most: int = MOST_ENTRIES
    ) -> Read:
        name = self.survey.wanted[model] = self._topic_of(model)
        if not (reader := self._readers.get(model)) or reader.name != name:
            reader = self._readers[model] = Reader(self.cluster, name, adopted=name != LEARN + model)
        try:
            self.survey.require_brokers()
            read = reader.read(position, self.survey.topics.get(name), most)
            if model not in self._open and len(self._open) >= MOST_CONSUMERS:
                reader.close()
            return read
        except Outage:
            reader.close()  # the topic may be another when the brokers return
            raise
        except KafkaException as error:
            raise Trouble(self.cluster.settings.explain(error)) from None
        finally:
            (self._open.add if reader.consumer else self._open.discard)(model)

    def decode(self, entry: Entry) -> Body:
        """Headers that mean nothing here, such as a trace id, are left alone. So is the record's own key."""
        id_, record = entry
        data, headers = record.value(), headers_of(record)
        if len(data) > self.largest:
            raise TooLarge(f"the record is over the limit of {self.largest / 2**20:g} MB: produce it in parts")
        if len(data) >= FRAME and not data[0]:
            if data[FRAME : FRAME + 1] + data[-1:] not in (b"{}", b"[]"):  # or it is JSON Schema's, around plain JSON
                raise BadInput(FRAMED.format(f" (schema {int.from_bytes(data[1:FRAME])})"))
            data = data[FRAME:]
        if not headers:
            return Body(data, None, id_)
        given = dict(headers)
        if "__value_schema_id" in given and data[:1] not in (b"{", b"["):  # the same frame, in a header
            raise BadInput(FRAMED.format(""))
        options = tuple((k, v.decode(errors="replace")) for k, v in given.items() if k in OPTIONS and v is not None)
        return Body(data, key_of(given.get("key")), id_, options)

    def reject(self, model: str, refused: Refused) -> None:
        """The records are at hand, unless the server has restarted since it read them."""
        reader = self._readers.get(model)
        records = {id_: record for entries in (reader.recent if reader else ()) for id_, record in entries}
        records |= self._fetch(id_ for id_, _ in refused if id_ not in records)
        self.letters.send(model, [Letter.of(id_, records.get(id_), error) for id_, error in refused])

    def notices(self, model: str) -> list[Notice]:
        name, said = self.survey.wanted.get(model), []
        if name and name != LEARN + model and self.survey.is_missing(name):
            said.append(f"the topic {name} does not exist, or this user may not see it")
        if (failure := self.commits.failures.get(model)) and not self.survey.outage:
            said.append(f"it learns, but its offsets are not committed to its consumer group: {failure}")
        return [Notice("stream", what) for what in said] + self.letters.notices(model)

    def acknowledge(self, model: str, position: Position) -> None:
        if (name := self.survey.wanted.get(model)) and (offsets := place_in(position, name).offsets):
            self.commits.stored[model] = name, offsets

    def describe(self, model: str, lag: int) -> Json:
        return {"topic": self.survey.wanted.get(model), "lag": lag, "up": self.health.up}

    def _topic_of(self, model: str) -> str:
        """A challenger gets its leader's examples from its leader, so with the same spec it would learn them twice."""
        spec = self.spec_of(model)
        if (name := spec.get("topic")) == DEAD + model:
            raise Trouble("its topic is that of its own dead letters, which would go round for ever")
        return name if name and not spec.get("follows") else LEARN + model

    def _has_news(self, model: str, position: Position) -> bool:
        if not (name := self.survey.wanted.get(model)):
            return True  # reading will tell its topic
        topic = self.survey.topics.get(name)
        return bool(topic and lag_of(place_in(position, name), topic))

    def _fetch(self, ids: Iterable[str]) -> dict[str, Record]:
        wanted = defaultdict(set)
        found: dict[str, Record] = {}
        for name, partition, offset in (id_.split(":") for id_ in ids):
            wanted[name].add((int(partition), int(offset)))
        for name, places in wanted.items():
            self.survey.require_brokers()
            try:
                found |= {f"{name}:{p}:{offset}": r for (p, offset), r in self.cluster.fetch(name, places).items()}
            except (Trouble, KafkaException):  # the letters still tell where the records were, and the stream goes on
                continue
        return found
