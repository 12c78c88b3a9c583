"""Kernels are compiled, or loaded, at their first use. Throwaway models make that first use, so no user's has to.

numba compiles on one thread, and holds the GIL and a lock that loading needs too. So helper processes, which run this
module, compile into the cache on disk, and the process that needs the kernels only loads them.
"""

import contextlib
import gc
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
import numpy as np

from passonce import readers
from passonce.data.batch import Labels
from passonce.data.classes import Classes
from passonce.data.vocabulary import Vocabulary
from passonce.errors import BadInput
from passonce.learners import LEARNERS, parse_spec
from passonce.learners.auto.estimator import Auto
from passonce.metrics.curve import Curve
from passonce.metrics.label_warnings import Order
from passonce.metrics.scores import ClassMetrics
from passonce.model import Model
from passonce.readers import matrices
from passonce.state import Json
from passonce_kernels.arrays import KINDS, WORD, Rows
from passonce_kernels.compiler.cache import cache_folder
from passonce_kernels.compiler.jit import REPORT_SECONDS, NotCached, cached_only, log

Job = Sequence[Any]  # the name of a function in WORK, and its arguments

TEXTS = {"json": b'{"x": "a", "y": 1}', "csv": b"a,y\n1,1", "libsvm": b"1 1:1", "vw": b"1 | a"}
HELPER_BYTES = 2**29  # of memory, for each helper

# What a new `auto` model needs for its first examples, in parts that can be compiled side by side; longest first.
FIRST_ANSWER: list[Job] = [("read", "json"), ("fit",), ("learn",), ("score",)]
USUAL: list[Job] = [("model", {}), ("model", {"task": "regression"}), *(("read", format) for format in TEXTS)]


def compile_for(spec: Json) -> None:
    """Run what a model with this spec will need. If the spec rules out the made-up examples, real ones will do it."""
    model = Model(spec)
    with contextlib.suppress(BadInput):
        batch = readers.read(msgspec.json.encode(model.learner.sample()), readers.Reading(input=model.learner.input))
        model.learn_batch(batch.batch)
        model.predict_batch(batch.batch.slice(0, 2), levels=[0.5] * ("coverage" in model.metrics))
        Model.from_bytes(model.to_bytes()).describe()


def jobs_for(learners: Sequence[str] = ()) -> list[Job]:
    """Every format, and every task of these learners, or of all."""
    specs = [{"learner": name, **task} for task in ({}, {"task": "regression"}) for name in learners or LEARNERS]
    specs += [{"learner": name, "task": task} for task in ("choice", "multilabel") for name in learners or ["auto"]]
    first = FIRST_ANSWER if not learners or "auto" in learners else []
    return [*first, *(("read", format) for format in TEXTS), *(("model", spec) for spec in filter(_is_possible, specs))]


def load(jobs: Sequence[Job]) -> bool:
    """Load their kernels from the cache. False if some are not there."""
    try:
        with cached_only():
            for job in jobs:
                _do(job)
    except NotCached:
        return False
    return True


def prepare(jobs: Sequence[Job], purpose: str, memory: int | None = None) -> None:
    """Make their kernels ready in this process. What the helpers could not store is compiled here."""
    if missing := [job for job in jobs if not load([job])]:
        fill_cache(missing, purpose, memory)
    for job in missing:
        _do(job)


def fill_cache(jobs: Sequence[Job], purpose: str, memory: int | None = None) -> None:
    """Have helpers do these jobs, one on each core that the memory allows, and tell of their progress."""
    try:
        (folder := cache_folder()).mkdir(parents=True, exist_ok=True)
    except OSError:
        return
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    count = min(len(jobs), cores, memory // HELPER_BYTES if memory else cores) if os.access(folder, os.W_OK) else 0
    waiting, done, start = deque(jobs), list[Job](), time.monotonic()
    threads = [threading.Thread(target=_feed_helper, args=[waiting, done], daemon=True) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        while thread.is_alive():
            progress = f"{len(done)} of {len(jobs)} parts done in {time.monotonic() - start:.0f} s"
            log.info("compiling %s, once for this machine: %s", purpose, progress)
            thread.join(REPORT_SECONDS)


def _feed_helper(waiting: deque[Job], done: list[Job]) -> None:
    """A job is a line of JSON, and its end an empty line. If one fails, `prepare` meets the error itself."""
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    with (
        contextlib.suppress(OSError, IndexError),
        subprocess.Popen(command, 0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as helper,
    ):
        assert helper.stdin and helper.stdout
        while True:
            helper.stdin.write(msgspec.json.encode(job := waiting.popleft()) + b"\n")
            if not helper.stdout.readline():
                return
            done.append(job)


def _help() -> None:
    """The main thread only listens, so that a helper ends at once when its parent does."""

    def work(job: Job) -> None:
        with contextlib.suppress(Exception):
            _do(job)
        print(flush=True)

    # A large frame gets the compiler one long stack. In CPython's usual chunks, its recursion costs an mmap a call.
    work.__code__ = work.__code__.replace(co_stacksize=2**16)
    gc.freeze()
    gc.set_threshold(2_000_000)  # collecting as usual takes a tenth of the compiler's time
    worker = ThreadPoolExecutor(1)
    for line in sys.stdin:
        worker.submit(work, msgspec.json.decode(line))
    os._exit(0)


def _do(job: Job) -> None:
    WORK[job[0]](*job[1:])


def _read(format: str) -> None:
    readers.read(TEXTS[format], readers.Reading(format, label="y" if format == "csv" else None))


def _fit() -> None:
    """The estimator alone, on one word."""
    kinds, one = np.array([*range(KINDS), WORD], np.uint8), np.ones(1)
    rows = Rows(np.arange(2), np.array([KINDS], np.int32), one, kinds)
    Auto(parse_spec({}), "classification").learn(rows, 0 * one, one)


def _learn() -> None:
    """From a matrix, so that it does not wait for a parser. The columns come first, as no other job has them."""
    Vocabulary().learn(matrices.read(x := np.eye(2)).batch.x, 2)
    (model := Model()).learn(x, ["a", "b"])
    model.predict(x[0])
    model.describe()


def _score() -> None:
    """All that is done with labels, apart from learning them."""
    y, weights = Classes(False).encode(Labels.of(["a", "b"]))[0], np.ones(2)
    Order(2).add(y)
    Curve().add(ClassMetrics(True).add(np.eye(2), y, weights), weights)


def _is_possible(spec: Json) -> bool:
    try:
        Model(spec)
    except BadInput:
        if "task" not in spec:
            raise
        return False
    return True


WORK: dict[str, Callable[..., None]] = {
    "model": compile_for,
    "read": _read,
    "fit": _fit,
    "learn": _learn,
    "score": _score,
}

if __name__ == "__main__":
    _help()
