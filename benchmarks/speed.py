"""The headline table: each road beside its peer, and as a share of what the machine allows."""

import csv
import json
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import median

import numpy as np
from redis import Redis
from river import linear_model, preprocessing

from benchmarks import report, sets
from benchmarks.service import files, load, peers
from benchmarks.service.load import Peer, running
from passonce import Model
from tests.processes import Broker, Service

Row = list[object]
Rates = Sequence[float]  # of one run: ours, the peer's and the limit's
RUNS = 5
CLICKS = 200_000


def row(work: str, peer: str, limit: str, runs: Sequence[Rates]) -> Row:
    own, theirs, most = map(median, zip(*runs))
    ratios = sorted(run[0] / run[1] for run in runs)
    spread = f"{report.ratio(median(ratios))} ({report.ratio(ratios[0])[:-1]} to {report.ratio(ratios[-1])[:-1]})"
    return [work, float(f"{own:.3g}"), peer, float(f"{theirs:.3g}"), spread, limit, f"{own / most:.0%}"]


def from_files(data: Path | None) -> Iterator[Row]:
    def compared(work: str, rows: int, ours: Path, spec: dict[str, object], theirs: Path, options: str) -> Row:
        flags = ["--label", "click"] if ours.suffix == ".csv" else []
        files.train(ours, spec, *flags)
        runs = [
            (files.train(ours, spec, *flags), files.vowpal_wabbit(theirs, options), files.only_read(ours))
            for _ in range(RUNS)
        ]
        return row(work, "Vowpal Wabbit", "reading the bytes", [[rows / each.seconds for each in run] for run in runs])

    with tempfile.TemporaryDirectory() as folder:
        lines, rows, logistic = files.documents(data), files.RCV1_ROWS, "--loss_function logistic"
        ours = files.repeat(lines, rows, Path(folder, "rows.svm"))
        theirs = files.repeat((line.replace(" ", " | ", 1) for line in lines), rows, Path(folder, "rows.vw"))
        yield compared("`train`, RCV1, `sgd`", rows, ours, files.SVM, theirs, "--sgd --loss_function hinge")
        yield compared("`train`, RCV1, `auto`", rows, ours, {}, theirs, logistic)

        clicks, rows, ours = sets.clicks(CLICKS).examples(), 10 * CLICKS, Path(folder, "rows.csv")
        with ours.open("w") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow([*clicks[0]["x"], "click"])
            table.writerows([[*click["x"].values(), click["y"]] for click in clicks] * 10)
        pairs = ((f"{k}{'=' if type(v) is str else ':'}{v}" for k, v in click["x"].items()) for click in clicks)
        files.repeat([f"{2 * click['y'] - 1} | {' '.join(x)}\n" for click, x in zip(clicks, pairs)], rows, theirs)
        yield compared("`train`, CSV, `sgd`", rows, ours, {"learner": "sgd", "loss": "log"}, theirs, logistic)


def over_http(_: Path | None) -> Iterator[Row]:
    """Each run starts from a model of other rows, and sends none twice."""
    examples = sets.clicks(5 * CLICKS).examples()
    thousands = [examples[at : at + 1000] for at in range(0, len(examples), 1000)]
    with running(Service) as service, running(Peer, "river") as river, running(Peer, "empty") as empty:
        snapshots = {}
        for learner in ("linear", "auto"):
            service.create(learner, {"learner": learner})
            for thousand in thousands[: CLICKS // 1000]:
                service.learn(learner, thousand)
            snapshots[learner] = service.snapshot(learner)
        for work, route, bodies, size, connections, learners in [
            ("`/learn`, one a request", "/learn", examples[-CLICKS // 2 :], 1, 32, snapshots),
            ("`/learn`, 1,000 a request", "/learn", thousands[CLICKS // 1000 :], 1000, 4, snapshots),
            ("`/predict`, one a request", "/predict", examples[-CLICKS // 2 :], 1, 32, ["auto"]),
        ]:
            runs: dict[str, list[Rates]] = {learner: [] for learner in learners}
            with load.listed(bodies, [route]) as requests:
                for _ in range(RUNS):
                    others = [size * load.send(peer.url, requests, connections, 2).rate for peer in (river, empty)]
                    for learner in learners:
                        service.http.post("/models/default/restore", content=snapshots[learner]).raise_for_status()
                        runs[learner].append([size * load.send(service.url, requests, connections, 2).rate, *others])
            yield from (row(f"{work}, `{n}`", "River, FastAPI", "an empty ASGI reply", runs[n]) for n in learners)


def from_redis(_: Path | None) -> Iterator[Row]:
    examples = sets.clicks(CLICKS).examples()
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
            broker.client.copy("backlog", "copy")
            service.create(model, {"learner": "linear"})
            return rate(lambda: (broker.client.rename("copy", f"passonce:learn:{model}"), service.reach(model, CLICKS)))

        service.learn("default", examples[:2000])
        runs = [
            (into_service(f"run{n}"), rate(into_river), rate(lambda: sum(1 for _ in entries(broker.client))))
            for n in range(RUNS)
        ]
    yield row("Redis, one an entry, `linear`", "River, redis-py", "a bare `XREAD`", runs)


def in_process(_: Path | None) -> Iterator[Row]:
    table = np.random.default_rng(0).normal(size=(30_000, 21)).tolist()
    rows = [({f"n{k}": value for k, value in enumerate(x)}, x[0] + noise > 0) for *x, noise in table]

    def calls(predict: Callable[..., object], learn: Callable[..., object]) -> float:
        def take(some: list[tuple[dict[str, float], bool]]) -> None:
            for x, y in some:
                predict(x)
                learn(x, y)

        take(rows[:10_000])
        return rate(lambda: take(rows[10_000:]), 20_000)

    def run() -> Rates:
        ours, batch = Model(learner="linear"), Model(learner="linear")
        theirs, matrix = preprocessing.StandardScaler() | linear_model.LogisticRegression(), np.array(table)
        x, y = matrix[:, :-1], matrix[:, 0] + matrix[:, -1] > 0
        batch.learn(x[:10_000], y[:10_000])
        limit = rate(lambda: (batch.predict(x[10_000:]), batch.learn(x[10_000:], y[10_000:])), 20_000)
        return calls(ours.predict, ours.learn), calls(theirs.predict_proba_one, theirs.learn_one), limit

    yield row("`predict` and `learn`, one dict a call", "River", "all as one matrix", [run() for _ in range(RUNS)])


def rate(work: Callable[[], object], count: int = CLICKS) -> float:
    began = time.perf_counter()
    work()
    return count / (time.perf_counter() - began)


def entries(client: Redis) -> Iterator[dict[bytes, bytes]]:
    position = b"0"
    while reply := client.xread({"backlog": position}, count=1000):
        position = reply[0][1][-1][0]
        yield from (fields for _, fields in reply[0][1])


ROADS = {"files": from_files, "http": over_http, "redis": from_redis, "library": in_process}


def main() -> None:
    parser = report.parser(__doc__)
    parser.add_argument("--roads", nargs="+", choices=ROADS, default=ROADS, help="only these")
    asked = parser.parse_args()
    header = ["work", "examples/s", "peer", "its examples/s", "ratio", "limit", "share of it"]
    report.table("Speed", header, (row for road in asked.roads for row in ROADS[road](asked.data)))


if __name__ == "__main__":
    main()
