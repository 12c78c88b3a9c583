"""librdkafka's built-in cluster in a child process, or the real brokers that PASSONCE_TEST_KAFKA names."""

import json
import os
import subprocess
import sys
import time

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

REAL = os.environ.get("PASSONCE_TEST_KAFKA")
PARTITIONS = 4  # as the built-in cluster makes them, each of which keeps about 5 MB
HOST = """
import confluent_kafka
host = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 3})
(broker,) = host.list_topics(timeout=30).brokers.values()
print(f"{broker.host}:{broker.port}", flush=True)
input()
"""


class Kafka:
    def __init__(self, producing=None):
        self.producing = {"queue.buffering.max.messages": 10**6} | (producing or {})

    def __enter__(self):
        self.address, self.process = REAL, None
        if not REAL:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.process = subprocess.Popen([sys.executable, "-c", HOST], **pipes)
            self.address = self.process.stdout.readline().strip()
        self.settings = {"bootstrap.servers": self.address, "log_level": 0}
        self.producer = Producer(self.settings | self.producing)
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
            self.process.communicate()

    def create(self, topic):
        if REAL:
            admin = AdminClient(self.settings)
            admin.create_topics([NewTopic(topic, PARTITIONS)])[topic].exception()  # it may exist
        self.producer.list_topics(topic, timeout=30)

    def produce(self, topic, values, partition=None, **settings):
        """Examples, bytes or None, to one partition or to each in turn."""
        self.create(topic)
        for n, value in enumerate(values):
            value = json.dumps(value) if isinstance(value, dict) else value
            self.producer.produce(
                topic, value, partition=n % PARTITIONS if partition is None else partition, **settings
            )
        assert not self.producer.flush(30)

    def consumer(self, group="tests"):
        return Consumer(self.settings | {"group.id": group, "enable.auto.commit": False, "fetch.wait.max.ms": 10})

    def records(self, topic, count):
        """The first so many, as they come."""
        self.create(topic)
        consumer, deadline = self.consumer(), time.monotonic() + 60
        consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in range(PARTITIONS)])
        while count and time.monotonic() < deadline:
            records = consumer.consume(min(count, 1000), 0.1)
            count -= len(records)
            yield from records
        consumer.close()
