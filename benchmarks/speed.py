"""The headline table: each road beside its peer, and as a share of what the machine allows."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from redis import Redis

from benchmarks import report, sets, tree_speed
from benchmarks.service import files, kafka, load, peers
from benchmarks.service.load import Peer, running
from tests.processes import Broker, Service

Row = list[object]
RUNS = 2


def row(work: str, rate: float, peer: str, peer_rate: float, limit: str, limit_rate: float) -> Row:
    return [work, rate, peer, peer_rate, report.ratio(rate / peer_rate), limit, f"{rate / limit_rate:.0%}"]


def from_a_file(data: Path | None) -> Iterator[Row]:
    lines, rows = files.documents(data), files.RCV1_ROWS
    with tempfile.TemporaryDirectory() as folder:
        warm_up, ours = (files.repeat(lines, n, Path(folder, f"{n}.svm")) for n in (5000, rows))
        theirs = files.repeat((line.replace(" ", " | ", 1) for line in lines), rows, Path(folder, "rows.vw"))
        for spec, options in (files.SVM, "--sgd --loss_function hinge"), ({}, "--loss_function logistic"):
            files.train(warm_up, spec)
            runs = [
                (files.train(ours, spec), files.vowpal_wabbit(theirs, options), files.only_read(ours))
                for _ in range(RUNS)
            ]
            own, peer, limit = (rows / min(each).seconds for each in zip(*runs))
            work = f"`train`, `{spec.get('learner', 'auto')}`"
            yield row(work, own, "Vowpal Wabbit", peer, "reading the bytes", limit)


def over_http() -> Iterator[Row]:
    examples = sets.clicks(20_000).examples()
    thousands = [examples[at : at + 1000] for at in range(0, len(examples), 1000)]
    with running(Service) as service, running(Peer, "river") as river, running(Peer, "empty") as empty:
        service.learn("default", examples)
        for work, route, bodies, size, connections in [
            ("`/learn`, one a request", "/learn", examples, 1, 32),
            ("`/learn`, 1,000 a request", "/learn", thousands, 1000, 4),
            ("`/predict`, one a request", "/predict", examples, 1, 32),
        ]:
            runs = [
                [load.post(s.url + route, bodies, connections) for s in (service, river, empty)] for _ in range(RUNS)
            ]
            own, peer, limit = (size * max(each).rate for each in zip(*runs))
            yield row(work, own, "River, FastAPI", peer, "an empty ASGI reply", limit)


def from_redis() -> Iterator[Row]:
    examples = sets.clicks(200_000).examples()
    with running(Broker) as broker, running(Service, "--redis", broker.url) as service:
        with broker.client.pipeline(transaction=False) as pipe:
            for example in examples:
                pipe.xadd("backlog", {"data": json.dumps(example)})
            pipe.execute()

        def into_river() -> None:
            for fields in entries(broker.client):
                example = json.loads(fields[b"data"])
                peers.regression.learn_one(peers.one_hot(example["x"]), example["y"] == 1)

        def into_service(model: str) -> float:
            broker.client.copy("backlog", f"passonce:learn:{model}")
            began = time.perf_counter()
            service.create(model, {})
            service.reach(model, len(examples))
            return time.perf_counter() - began

        own = min(into_service(f"run{n}") for n in range(RUNS))
        peer = report.best_of(RUNS, into_river).seconds
        limit = report.best_of(RUNS, lambda: sum(1 for _ in entries(broker.client))).seconds
    count = len(examples)
    yield row("Redis, one an entry", count / own, "River, redis-py", count / peer, "a bare `XREAD`", count / limit)


def entries(client: Redis) -> Iterator[dict[bytes, bytes]]:
    position = b"0"
    while reply := client.xread({"backlog": position}, count=1000):
        position = reply[0][1][-1][0]
        yield from (fields for _, fields in reply[0][1])


def main() -> None:
    data = report.parser(__doc__).parse_args().data
    header = ["work", "examples/s", "peer", "its examples/s", "ratio", "limit", "share of it"]
    report.table("Speed", header, (row for road in (from_a_file(data), over_http(), from_redis()) for row in road))
    kafka.table()
    tree_speed.tables(data)


if __name__ == "__main__":
    main()
