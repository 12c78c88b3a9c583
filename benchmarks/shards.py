"""Learning in shards: what merging costs in loss, what cannot run in parallel, and the speed on a local Ray."""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import msgspec

from benchmarks import report, sets
from passonce import Model
from passonce.training import Files, Plan, evaluate, train
from passonce.training.parallel import Assignment, Outcome, learn_shard, train_in_shards

SETS = ("adult_raw", "rcv1", "covtype")
COUNTS = (8, 64)
CLICKS, COPIES = 100_000, 20
MOST_ROWS = 100_000, 20_000  # to learn, and to test on


class InTurn:
    """Runs shards in this process, which gives the same bits as Ray, and times them."""

    seconds = 0.0

    def __call__(self, seed: bytes, shards: list[list[Assignment]]) -> Iterator[Outcome]:
        timed = report.best_of(1, lambda: [learn_shard(seed, jobs) for jobs in shards], time.process_time)
        self.seconds = timed.seconds
        return iter(timed.result)


def losses(data: Path, folder: Path) -> Iterator[list[object]]:
    def files(name: str, rows: list[dict[str, Any]], count: int) -> list[str]:
        paths = [folder / f"{name}{n}.jsonl" for n in range(count)]
        for n, path in enumerate(paths):
            path.write_bytes(json.encode_lines(rows[n * len(rows) // count : (n + 1) * len(rows) // count]))
        return list(map(str, paths))

    json = msgspec.json.Encoder()
    for name in SETS:
        parts = sets.load(name, data)[1:]
        rows, held_out = (part.take(range(min(part.rows, most))).examples() for part, most in zip(parts, MOST_ROWS))
        test, mixed = files("test", held_out, 1), files("mixed", rows, max(COUNTS))
        by_label = files("sorted", sorted(rows, key=itemgetter("y")), max(COUNTS))
        cuts = [*((mixed, count) for count in COUNTS), (by_label, COUNTS[0])]
        for learner in ("auto", "sgd"):
            models = [train(Model(learner=learner), Files(mixed, {}), Plan()).model]
            models += [train_in_shards(Model(learner=learner), Files(paths, {}), InTurn(), n) for paths, n in cuts]
            one, *merged = (evaluate(model, Files(test, {}))["log_loss"] for model in models)
            yield [name, len(rows), learner, f"{one:.4f}", *(f"{loss / one - 1:+.1%}" for loss in merged)]


def write_clicks(path: Path) -> None:
    """Each copy is in another order, since a seed that saw the same rows twice would find that trees help."""
    (x, y), shuffle = sets.clicks(CLICKS), random.Random(0).sample
    rows = [[*row.values(), label] for row, label in zip(x, y)]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([[*x[0], "y"], *(row for _ in range(COPIES) for row in shuffle(rows, CLICKS))])


def stages(path: Path) -> Iterator[list[object]]:
    for count in COUNTS:
        run = InTurn()
        whole = report.best_of(
            1, partial(train_in_shards, Model(), Files([str(path)], {}), run, count), time.process_time
        )
        yield [count, run.seconds, whole.seconds - run.seconds]


def speeds(path: Path) -> Iterator[list[object]]:
    def seconds(*flags: str) -> float:
        command = [Path(sys.executable).with_name("passonce"), "train", path, "--out", path.with_name("model"), *flags]
        return report.best_of(1, lambda: subprocess.run(command, check=True, capture_output=True)).seconds

    yield ["one stream", one := seconds(), report.ratio(1)]
    for count in sorted({os.cpu_count() or 1, 8}):
        yield [
            f"--ray local --shards {count}",
            took := seconds("--ray", "local", f"--shards={count}"),
            report.ratio(one / took),
        ]


def main() -> None:
    data = report.parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as name:
        if data:
            header = [
                "set",
                "rows",
                "learner",
                "one stream",
                *(f"{count} shards" for count in COUNTS),
                "sorted by label",
            ]
            report.table("Test log loss", header, losses(data, Path(name)))
        write_clicks(path := Path(name, "clicks.csv"))
        about = f"auto on one CSV file of {CLICKS * COPIES:,} made-up clicks"
        report.table(f"CPU-seconds of {about}", ["shards", "in shards", "seed and merge"], stages(path))
        report.table(f"{about}, whole process, {os.cpu_count()} cores", ["run", "seconds", "speed"], speeds(path))


if __name__ == "__main__":
    main()
