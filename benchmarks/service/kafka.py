"""A backlog of one-example Kafka records: into `linear`, and through a confluent-kafka loop into River."""

import json
import secrets
import time

from benchmarks import report, sets
from benchmarks.service import peers
from benchmarks.service.load import running
from tests.kafka.brokers import Kafka
from tests.processes import Service

RUNS = 3
PACKING = {"compression.type": "zstd", "linger.ms": 100}  # or the built-in cluster could not hold the backlog


def table() -> None:
    values = [json.dumps(example).encode() for example in sets.clicks(200_000).examples()]
    topic, count = f"backlog-{secrets.token_hex(4)}", len(values)
    with Kafka(PACKING) as kafka, running(Service, "--kafka", kafka.address) as service:
        kafka.produce(topic, values)

        def into_river() -> None:
            for record in kafka.records(topic, count):
                example = json.loads(record.value())
                peers.regression.learn_one(peers.one_hot(example["x"]), example["y"] == 1)

        def into_service(model: str) -> float:
            began = time.perf_counter()
            service.create(model, {"learner": "linear", "topic": topic})
            service.reach(model, count)
            return count / (time.perf_counter() - began)

        own = max(into_service(f"run{n}") for n in range(RUNS))
        peer = count / report.best_of(RUNS, into_river).seconds
        limit = count / report.best_of(RUNS, lambda: sum(1 for _ in kafka.records(topic, count))).seconds
    header = ["records", "`linear`, examples/s", "River's", "ratio", "a bare `consume`"]
    report.table("Kafka", header, [[count, own, peer, report.ratio(own / peer), limit]])


if __name__ == "__main__":
    table()
