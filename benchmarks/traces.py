"""What the experiments on linear models share: a stated objective, and a learner's progress on it over time."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from benchmarks.sets import Part
from passonce import Model, readers

CLOCK = time.process_time  # every solver here is held to one thread
BLOCK = 4096  # rows in a call
LOSSES = {"hinge": lambda margins: np.maximum(1 - margins, 0), "log": lambda margins: np.logaddexp(0, -margins)}


class Point(NamedTuple):
    passes: float
    seconds: float
    value: Any


class Objective(NamedTuple):
    """mean(loss) + l2/2 ‖w‖², for two classes. The last entry of `w` is the bias."""

    rows: Part
    loss: str
    l2: float

    def margins(self, w: np.ndarray) -> np.ndarray:
        return (2 * self.rows.y - 1) * (self.rows.x @ w[:-1] + w[-1])

    def cost(self, w: np.ndarray) -> float:
        return float(LOSSES[self.loss](self.margins(w)).mean() + self.l2 / 2 * w[:-1] @ w[:-1])

    def weights_of(self, model: Model) -> np.ndarray:
        w = np.zeros(self.rows.x.shape[1] + 1)
        for listed in model.weights(w.size)["weights"]:
            w[int(listed["feature"])] = listed["weight"] * (2 * listed["class"] - 1)
        empty = model.predict({})
        w[-1] = empty["scores"]["1"] if "scores" in empty else np.log(empty["proba"]["1"] / empty["proba"]["0"])
        return w


def trace(
    spec: dict[str, Any], rows: Part, passes: int, measure: Callable[[Model], Any], shares: Sequence[float] = ()
) -> Iterator[Point]:
    """A measure after these shares of the first pass, and after each pass. Taking in the arrays is timed too."""
    list(_steps(Model(spec), rows, min(passes, 2), shares))  # loads every kernel that the timed run will need
    model, seconds, start = Model(spec), 0.0, CLOCK()
    for done in _steps(model, rows, passes, shares):
        seconds += CLOCK() - start
        yield Point(done, seconds, measure(model))
        start = CLOCK()


def reached(points: Sequence[Point], level: float) -> Point | None:
    """Where the value first falls to `level`, by interpolating its logarithm."""
    for before, after in pairwise([points[0], *points]):
        if after.value <= level:
            fall = np.log(before.value / max(after.value, 1e-300))
            share = np.log(before.value / level) / fall if fall else 0
            return Point(*(a + share * (b - a) for a, b in zip(before[:2], after[:2])), level)
    return None


def _steps(model: Model, rows: Part, passes: int, shares: Sequence[float]) -> Iterator[float]:
    """As `train --passes` goes about it, but from arrays."""
    revisits, batches = model.learner.revisits, []
    if revisits:
        model.learner.keep_all()
    marks = {max(int(share * rows.rows), 1) for share in (*shares, 1)}
    for start, stop in pairwise(sorted({*range(0, rows.rows, BLOCK), *marks})):
        batch = readers.from_python(rows.x[start:stop], rows.y[start:stop], None, model.reading()).batch
        model.learn_batch(batch)
        if passes > 1 and not revisits:
            batches.append(batch)
        if stop in marks:
            yield stop / rows.rows
    for done in range(2, passes + 1):
        if revisits:
            model.learner.revisit()
        for batch in batches:
            model.relearn(batch)
        yield done
