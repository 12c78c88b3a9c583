"""Examples into a model's Kafka topic; and librdkafka's settings, which the server reads in the same way."""

import os
import re
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from passonce_client import bodies
from passonce_client.errors import BadInput, Forbidden, PassonceError, TooLarge, Unauthorized, Unreachable
from passonce_client.streams import BaseProducer

try:
    from confluent_kafka import KafkaError, KafkaException, Producer
except ImportError:
    raise PassonceError("Kafka needs an extra: pip install 'passonce[kafka]'") from None

LEARN = "passonce.learn."
FILE_VARIABLE, PREFIX = "PASSONCE_KAFKA_CONFIG", "PASSONCE_RDKAFKA_"
SECRET = re.compile(r"password|passphrase|secret|\.pem$|jaas|oauthbearer\.config")
ERRORS: dict[int, type[PassonceError]] = {
    KafkaError._AUTHENTICATION: Unauthorized,
    KafkaError.TOPIC_AUTHORIZATION_FAILED: Forbidden,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: Forbidden,
    KafkaError.MSG_SIZE_TOO_LARGE: TooLarge,
    KafkaError._MSG_TIMED_OUT: Unreachable,
    KafkaError._TRANSPORT: Unreachable,
}

Config = Mapping[str, Any] | str | Path | None  # the settings, or a file of them


class Settings:
    """From a file of `name=value` lines, and over those from variables such as PASSONCE_RDKAFKA_SASL_PASSWORD."""

    def __init__(self, servers: str, config: Config = None) -> None:
        if not re.fullmatch(r"[\w.:\[\]-]+(, ?[\w.:\[\]-]+)*", servers):  # not quoted, as it may hold a password
            raise BadInput("Kafka's brokers are given as HOST:PORT[,HOST:PORT...], and the rest in its settings")
        config = config or os.environ.get(FILE_VARIABLE) or {}
        given = dict(config) if isinstance(config, Mapping) else _properties(Path(config))
        for variable, value in os.environ.items():
            if variable.startswith(PREFIX):
                given[variable.removeprefix(PREFIX).lower().replace("_", ".")] = value
        quiet = {} if "debug" in given else {"log_level": 0}  # or it prints each failed attempt to connect
        self.values: dict[str, Any] = {"client.id": "passonce"} | quiet | given | {"bootstrap.servers": servers}

    def explain(self, error: Any) -> str:
        """Its text, with no secret in it."""
        error = error.args[0] if isinstance(error, KafkaException) else error
        text = error.str() if isinstance(error, KafkaError) else str(error)
        for name, value in self.values.items():
            if value and SECRET.search(name):
                text = text.replace(str(value), "***")
        return text


def _properties(path: Path) -> dict[str, Any]:
    try:
        lines = path.read_text("utf-8-sig", "replace").splitlines()
    except OSError as error:
        raise BadInput(f"cannot read Kafka's settings in {path}: {error.strerror}") from None
    found = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and line[0] not in "#!":
            if not (setting := re.fullmatch(r"([\w.]+)\s*=\s*(.*)", line)):
                raise BadInput(f"line {number} of {path} is not name=value")
            found[setting[1]] = setting[2]
    return found


class KafkaProducer(BaseProducer):
    """Produces records to `passonce.learn.MODEL`, or to `topic`, and returns each one's `PARTITION:OFFSET`.

    They share a record key, and so a partition, which keeps their order. Options are headers, such as task= or label=.
    """

    def __init__(
        self,
        servers: str = "127.0.0.1:9092",
        model: str = "default",
        *,
        topic: str | None = None,
        config: Config = None,
        timeout: float = 30.0,
    ) -> None:
        self._model = bodies.checked_name(model)
        self.stream, self._settings = topic or LEARN + model, Settings(servers, config)
        self._causes: dict[str, KafkaError] = {}
        defaults = {"enable.idempotence": True, "linger.ms": 0, "message.timeout.ms": int(1000 * timeout)}
        causes = self._causes

        def note(error: KafkaError) -> None:
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                causes["last"] = error

        try:
            self._producer = Producer(defaults | self._settings.values | {"error_cb": note})
        except KafkaException as error:
            raise BadInput(f"Kafka's settings are refused: {self._settings.explain(error)}") from None

    def close(self) -> None:
        self._producer.flush(0)

    def _add(self, data: bytes | str, key: str | None, options: Mapping[str, Any]) -> str:
        headers: dict[str, Any] = {"key": bodies.checked_key(key), **bodies.spelled(options)}
        report: Future[tuple[Any, Any]] = Future()
        try:
            self._producer.produce(
                self.stream, data, self._model, headers=headers, on_delivery=lambda *both: report.set_result(both)
            )
            while not report.done():
                self._producer.poll(0.01)
            cause, record = report.result()
        except KafkaException as refusal:
            cause = refusal.args[0]
        earlier = self._causes.pop("last", None)
        if cause is None:
            return f"{record.partition()}:{record.offset()}"
        if earlier and cause.code() == KafkaError._MSG_TIMED_OUT:  # which says nothing of a wrong password
            cause = earlier
        kind = ERRORS.get(cause.code(), PassonceError)
        error = kind(f"Kafka did not confirm the record in {self.stream}: {self._settings.explain(cause)}")
        error.key = headers["key"]
        raise error
