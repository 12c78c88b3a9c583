"""Stored offsets go to a consumer group for each model. They are for lag monitors alone, so nothing waits for them."""

import time

from confluent_kafka import KafkaException

from passonce.ingest.kafka.cluster import Offsets
from passonce.ingest.kafka.survey import Survey

TICK_SECONDS, COMMIT_SECONDS = 0.25, 5  # the second is for one model, and is Kafka's usual interval


class Commits:
    def __init__(self, survey: Survey) -> None:
        self.survey, self.cluster = survey, survey.cluster
        self.stored: dict[str, tuple[str, Offsets]] = {}  # by model, with the topic
        self.failures: dict[str, str] = {}
        self._sent: dict[str, tuple[tuple[str, Offsets], float]] = {}  # with when

    def run(self) -> None:
        stopping = self.survey.stopping
        while not stopping.wait(TICK_SECONDS):
            stored = dict(self.stored)
            self._sent = {model: sent for model, sent in self._sent.items() if model in stored}
            for model, offsets in stored.items():
                sent, when = self._sent.get(model, (None, -COMMIT_SECONDS))
                due = (sent != offsets or model in self.failures) and time.monotonic() > when + COMMIT_SECONDS
                if due and offsets[0] in self.survey.topics and not (self.survey.outage or stopping.is_set()):
                    self._commit(model, offsets)

    def _commit(self, model: str, offsets: tuple[str, Offsets]) -> None:
        try:
            self.cluster.commit(model, *offsets)
            self.failures.pop(model, None)
        except KafkaException as error:
            self.failures[model] = self.cluster.settings.explain(error)
        self._sent[model] = offsets, time.monotonic()
