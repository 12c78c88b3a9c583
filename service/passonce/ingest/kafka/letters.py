"""Dead letters on their way to Kafka. Those that it does not take wait in memory, and hold up no stream."""

import logging
import threading
import time
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer

from passonce.data.batch import Notice
from passonce.ingest.kafka.cluster import Record
from passonce.state import Json
from passonce_client.kafka import Settings

log = logging.getLogger("passonce")

DEAD = "passonce.dead."
UNSENT_BYTES = 2**25  # for all models
WAIT_SECONDS, RETRY_SECONDS = 3, 5
OWN_HEADERS = ("reason", "line", "record")


class Letter(NamedTuple):
    key: bytes | None
    value: bytes
    headers: list[tuple[str, Any]]

    @classmethod
    def of(cls, id_: str, record: Record | None, error: Json) -> "Letter":
        why = [("reason", error["detail"]), ("record", id_)] + [("line", str(error.get("line")))] * ("line" in error)
        if record is None:
            return cls(None, b"", why)
        headers = [header for header in headers_of(record) or () if header[0] not in OWN_HEADERS]
        return cls(record.key(), record.value(), headers + why)

    @property
    def size(self) -> int:
        return 500 + len(self.key or b"") + len(self.value) + sum(len(value or b"") for _, value in self.headers)

    def bare(self) -> "Letter":
        return Letter(None, b"", [header for header in self.headers if header[0] in OWN_HEADERS])


def headers_of(record: Record) -> list[tuple[str, bytes | None]] | None:
    try:
        return record.headers()
    except (UnicodeDecodeError, SystemError):  # how confluent-kafka meets a name that is not UTF-8
        return None


class DeadLetters:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.producer = Producer({"message.timeout.ms": 30_000} | settings.values | {"acks": "all"})
        self._unsent: Counter[str] = Counter()
        self._causes: dict[str, str] = {}  # for the models whose letters are late
        self._failed: list[tuple[str, Letter]] = []
        self._bytes, self._retried = 0, 0.0
        self._guard = threading.RLock()  # deliveries are reported to whichever thread polls

    def send(self, model: str, letters: list[Letter]) -> None:
        """Wait until they are written, so that a crash loses none; but not if this model's letters are late already."""
        with self._guard:
            dropped = 0
            for letter in letters:
                if self._bytes + letter.size > UNSENT_BYTES and model in self._causes:
                    dropped += 1
                    continue
                self._bytes += letter.size
                self._unsent[model] += 1
                self._produce(model, letter)
        if dropped:
            log.error("%s: %d dead letters are dropped, since Kafka takes none", model, dropped)
        deadline = time.monotonic() + WAIT_SECONDS
        while self._unsent[model] and model not in self._causes and time.monotonic() < deadline:
            self.producer.poll(0.005)
        with self._guard:
            if self._unsent[model]:
                self._causes.setdefault(model, "it does not answer, or does not exist")

    def tend(self) -> None:
        self.producer.poll(0)
        if time.monotonic() > self._retried + RETRY_SECONDS:
            with self._guard:
                failed, self._failed, self._retried = self._failed, [], time.monotonic()
                for model, letter in failed:
                    self._produce(model, letter)

    def notices(self, model: str) -> list[Notice]:
        if not (cause := self._causes.get(model)):
            return []
        return [Notice("stream", f"{self._unsent[model]:,} dead letters are not yet in {DEAD}{model}: {cause}")]

    def _produce(self, model: str, letter: Letter) -> None:
        report = partial(self._report, model, letter)
        try:
            self.producer.produce(DEAD + model, letter.value, letter.key, headers=letter.headers, on_delivery=report)
        except KafkaException as error:
            report(error.args[0])
        except BufferError:
            report(KafkaError(KafkaError._QUEUE_FULL))

    def _report(self, model: str, letter: Letter, error: KafkaError | None, _: Record = None) -> None:
        with self._guard:
            if error is None:
                self._bytes -= letter.size
                self._unsent[model] -= 1
                if not self._unsent[model]:
                    del self._unsent[model]
                    self._causes.pop(model, None)
            elif error.code() == KafkaError.MSG_SIZE_TOO_LARGE and (bare := letter.bare()) != letter:
                self._bytes -= letter.size - bare.size
                self._produce(model, bare)  # its header `record` tells where the whole is
            else:
                self._causes[model] = self.settings.explain(error)
                self._failed.append((model, letter))
