"""LaSVM's one pass against LIBSVM: test error, training time, prediction speed and memory."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
from sklearn.svm import SVC

from benchmarks import report, sets
from passonce import Model
from passonce.precompile import compile_for

CONSTANTS = {"banana": (0.5, 316), "usps": (0.008, 10), "letter": (0.025, 10), "mnist": (0.02, 10), "a9a": (0.005, 100)}
CACHE_MB = 256


class Problem(NamedTuple):
    train: sets.Part
    test: sets.Part
    gamma: float
    cost: float
    cache_mb: int = CACHE_MB


class Outcome(NamedTuple):
    error: float  # %
    vectors: int
    training: float  # CPU seconds
    predicting: float
    memory: float  # MB by which training raised the process's peak


def compile_lasvm() -> None:
    compile_for({"learner": "lasvm"})
    Model(learner="lasvm").learn(np.eye(2), [0, 1])


def lasvm(problem: Problem) -> Outcome:
    keys = {"gamma": problem.gamma, "C": problem.cost, "cache_bytes": problem.cache_mb * 2**20}
    model = Model(learner="lasvm", task="classification", **keys)
    return _measure(
        problem,
        model.learn,
        lambda x: [answer["y"] for answer in model.predict(x)],
        lambda: model.describe()["size"]["support_vectors"],
    )


def libsvm(problem: Problem) -> Outcome:
    model = SVC(gamma=problem.gamma, C=problem.cost, cache_size=problem.cache_mb)
    return _measure(problem, model.fit, model.predict, lambda: model.support_.size)


def _measure(problem: Problem, learn: Callable, predict: Callable, vectors: Callable[[], int]) -> Outcome:
    before = _peak_mb()
    training = report.best_of(1, lambda: learn(*problem.train), time.process_time).seconds
    memory = _peak_mb() - before
    predicting, labels = report.best_of(1, lambda: predict(problem.test.x), time.process_time)
    return Outcome(100 * float(np.mean(problem.test.y != labels)), vectors(), training, predicting, memory)


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _apart(run: Callable[[Problem], Outcome], problem: Problem) -> Outcome:
    """In a process of its own, whose peak memory starts afresh."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(run, problem).result()


def main() -> None:
    parser = report.parser(__doc__, needs_data=True)
    parser.add_argument("--sets", nargs="+", choices=CONSTANTS, default=list(CONSTANTS))
    arguments = parser.parse_args()
    compile_lasvm()  # once, for all the processes

    def rows() -> Iterator[tuple[object, ...]]:
        for name in arguments.sets:
            _, train, test = sets.load(name, arguments.data)
            ours, theirs = (_apart(run, Problem(train, test, *CONSTANTS[name])) for run in (lasvm, libsvm))
            yield (
                name,
                f"{ours.error:.2f} / {theirs.error:.2f}",
                f"{ours.vectors:,} / {theirs.vectors:,}",
                f"{ours.training:.2f} / {theirs.training:.2f}",
                report.ratio(theirs.training / ours.training),
                f"{test.rows / ours.predicting:,.0f} / {test.rows / theirs.predicting:,.0f}",
                report.ratio(theirs.predicting / ours.predicting),
                f"{ours.memory:.0f} / {theirs.memory:.0f}",
            )

    header = [
        "set",
        "error %",
        "support vectors",
        "training CPU s",
        "faster",
        "predictions a second",
        "faster",
        "peak MB",
    ]
    report.table(f"LaSVM / LIBSVM, each on one thread with a cache of {CACHE_MB} MB", header, rows())


if __name__ == "__main__":
    main()
