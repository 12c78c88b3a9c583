"""Kernels are compiled, or loaded, at their first use. Throwaway models make that first use, so no user's has to."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, wait

import msgspec

from passonce import readers
from passonce.errors import BadInput
from passonce.learners import LEARNERS
from passonce.model import Model
from passonce.state import Json

TEXTS = {"json": b'{"x": "a", "y": 1}', "libsvm": b"1 1:1", "vw": b"1 | a", "csv": b"a,y\n1,1"}


def compile_for(spec: Json) -> None:
    """Run what a model with this spec will need. If the spec rules out the made-up examples, real ones will do it."""
    model = Model(spec)
    with contextlib.suppress(BadInput):
        batch = readers.read(msgspec.json.encode(model.learner.sample()), readers.Reading(input=model.learner.input))
        model.learn_batch(batch.batch)
        model.predict_batch(batch.batch.slice(0, 2), levels=[0.5] * ("coverage" in model.metrics))
        Model.from_bytes(model.to_bytes()).describe()


def compile_in_parallel(learners: Sequence[str] = ()) -> None:
    """Fill the cache on disk. It takes processes, since numba compiles on one thread."""
    specs = [{"learner": name, **task} for task in ({}, {"task": "regression"}) for name in learners or LEARNERS]
    specs += [{"learner": name, "task": "choice"} for name in learners or ["auto"]]
    specs += [{"learner": name, "task": "multilabel"} for name in learners or ["auto"]]
    with ProcessPoolExecutor() as pool:
        wait([pool.submit(_read, format) for format in TEXTS])
        list(pool.map(compile_for, filter(_is_possible, specs)))


def _read(format: str) -> None:
    readers.read(TEXTS[format], readers.Reading(format, label="y" if format == "csv" else None))


def _is_possible(spec: Json) -> bool:
    try:
        Model(spec)
    except BadInput:
        if "task" not in spec:
            raise
        return False
    return True
