"""Whole processes that train on a file."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from benchmarks import sets
from tests.processes import PASSONCE

RCV1_ROWS = 781_265
SVM = {"learner": "sgd", "loss": "hinge", "l2": 1e-4}


class Run(NamedTuple):
    seconds: float
    megabytes: float


def documents(data: Path | None) -> list[str]:
    """Lines of LIBSVM text: RCV1's own, or made up in its shape."""
    part = sets.load("rcv1", data).train if data else sets.rcv1_like(30_000)
    pairs = ((row["y"], " ".join(f"{k}:{v:.6g}" for k, v in row["x"].items())) for row in part.examples())
    return [f"{2 * y - 1} {features}\n" for y, features in pairs]


def repeat(lines: Iterable[str], rows: int, path: Path) -> Path:
    with path.open("w") as file:
        file.writelines(islice(cycle(lines), rows))
        os.fsync(file.fileno())  # or the system would write it out during a timed run
    return path


def train(path: Path, spec: dict[str, object], *flags: str) -> Run:
    return run([PASSONCE, "train", path, *flags, "--out", path.with_name("model"), "--spec", json.dumps(spec)])


def vowpal_wabbit(path: Path, options: str) -> Run:
    program = f"import vowpalwabbit; vowpalwabbit.Workspace('--quiet --data {path} {options}').finish()"
    return run([sys.executable, "-c", program])


def only_read(path: Path) -> Run:
    return run([sys.executable, "-c", f"file = open({str(path)!r}, 'rb')\nwhile file.read(2**20): pass"])


def run(command: Sequence[object]) -> Run:
    """A child inherits its parent's peak memory until it runs a program, so a small go-between starts this one."""
    go_between = (
        "import resource as r, subprocess as s, sys, time; began = time.perf_counter(); s.check_call(sys.argv[1:]); "
        "print(time.perf_counter() - began, r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run([sys.executable, "-c", go_between, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    seconds, peak = map(float, done.stdout.split()[-2:])
    return Run(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))
