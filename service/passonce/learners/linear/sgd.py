"""`sgd`: Bottou's stochastic gradient descent, which finds its gain by trying some on the first examples."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from passonce.data import warmup
from passonce.data.scaling import HUGE
from passonce.data.warmup import Examples
from passonce.learners.base.protocol import Part
from passonce.learners.linear.estimator import SOUND, Linear, LinearSpec
from passonce.spec import Task
from passonce.state import State, Stored, grown
from passonce_kernels.arrays import KINDS, Bytes, Floats, Rows
from passonce_kernels.linear import sgd
from passonce_kernels.linear.losses import losses
from passonce_kernels.linear.sgd import STEPS, Iterate, P, Q, S, Schedule

DOUBLINGS = range(-14, 6)  # the gains on trial, in powers of two from 1 / ‖x‖²
BOLDNESS = 2  # doublings by which the gain may exceed the best for the sample's unseen rows; a long stream wants more
LEAST_UNSEEN = 512  # rows in a sample, for that to be worth finding
DEFAULT_L2 = 1e-6  # times ‖x‖²
DEFAULT_DECAY = 1 / 4096  # where no stated l2 sets the pace


class SgdSpec(LinearSpec, frozen=True, kw_only=True, omit_defaults=True):
    # Whether the mean of all weights so far predicts. By default it does, unless `l2` is given.
    average: bool | None = None


class Sgd(Linear):
    spec_type = SgdSpec
    settles_after = warmup.ROWS

    def __init__(self, spec: Any, task: Task) -> None:
        super().__init__(spec, task)
        self.averages = spec.l2 is None if spec.average is None else spec.average
        self.schedule = Schedule(0.0, 0.0, 0.0, 1.0)
        self.iterate = self._zero(KINDS)

    def add_class(self) -> None:
        self.classes += 1
        v, u, biases, scalars = self.iterate
        self.iterate = Iterate(self.with_new_class(v), self.with_new_class(u), self.with_new_class(biases), scalars)

    def start(self, sample: Examples) -> None:
        self.schedule = self._calibrate(sample)
        self.iterate = self._zero(len(self.iterate.v))

    def update(self, examples: Examples) -> Floats:
        return sgd.learn(self._fitting(examples.rows.kinds.size), self.schedule, self.loss, *examples)

    def scores(self, rows: Rows) -> Floats:
        return sgd.predict(self._fitting(rows.kinds.size), rows)

    def coefficients(self, width: int) -> Floats:
        return _served(self._fitting(width))[:width]

    def fork(self) -> None:
        self.warm_up.kept = None

    def merge(self, parts: Sequence[Part], kinds: Bytes) -> None:
        """The mean of the parts' weights, and of their averages and their ages, each counting as its examples do."""
        factors = self.units.merge([(part.estimator.units, part.columns) for part in parts], kinds.size)
        merged, total = self._zero(kinds.size), sum(part.examples for part in parts)
        for part, factor in zip(parts, factors):
            w, share = part.estimator._fitting(part.columns.size), part.examples / total
            at = np.ix_(part.columns, part.classes[: self.outputs])
            merged.v[at] += share * factor * w.scalars[S] * w.v[: part.columns.size]
            if self.averages:
                merged.u[at] += share * factor * _served(w)[: part.columns.size]
            merged.biases[:, part.classes[: self.outputs]] += share * w.biases
            merged.scalars[STEPS] += round(share * w.scalars[STEPS])
        merged.v[:KINDS] = merged.u[:KINDS] = 0
        self.iterate = merged

    def state(self, width: int) -> State:
        v, u, biases, scalars = self._fitting(width)
        iterate = Iterate(v[:width], u[:width], biases, scalars)
        return super().state(width) | iterate._asdict() | {"schedule": np.array(self.schedule)}

    def restore(self, stored: Stored, width: int) -> None:
        super().restore(stored, width)
        shapes = zip(Iterate._fields, self._zero(width))
        self.iterate = Iterate(*(stored.array(name, np.float64, *like.shape, within=SOUND) for name, like in shapes))
        s, p, q, steps = self.iterate.scalars
        stored.require(sgd.FOLD_BELOW <= min(s, p) <= max(s, p) <= 1 and 0 <= q < 1e9 and steps >= 0, "scalars")
        self.schedule = Schedule(*stored.array("schedule", np.float64, 4, within=(0, SOUND[1])).tolist())
        stored.require(self.schedule.gain * self.schedule.l2 < 0.75 and self.schedule.bias_rate >= 1 / HUGE, "schedule")

    def _zero(self, width: int) -> Iterate:
        v, u, biases = (np.zeros((rows, self.outputs)) for rows in (width, width * self.averages, 2))
        return Iterate(v, u, biases, np.array([1.0, 1.0, 0.0, 0.0]))

    def _fitting(self, width: int) -> Iterate:
        """The iterate, with room for this many columns."""
        v, u, biases, scalars = self.iterate
        if len(v) < width:
            self.iterate = Iterate(grown(v, width), grown(u, width) if self.averages else u, biases, scalars)
        return self.iterate

    def _calibrate(self, sample: Examples) -> Schedule:
        """Double or halve the gain for as long as one pass over the sample ends at a lower cost."""
        square, _, bias_rate = self.usual
        l2 = DEFAULT_L2 * square if self.spec.l2 is None else float(self.spec.l2)
        sizes = sample.weights * (sample.squares() + bias_rate)
        say = sample.weights / np.maximum(1, sizes / (100 * self.usual.size))  # so that no wild row decides

        def schedule(doublings: int) -> Schedule:
            gain = 1 / max(self.usual.size / 2.0**doublings, 2 * l2)
            return Schedule(gain, gain * l2 if self.spec.l2 else max(gain * l2, DEFAULT_DECAY), l2, bias_rate)

        @cache
        @np.errstate(over="ignore")
        def tried(doublings: int) -> tuple[Iterate, float]:
            """The weights after a pass, and the loss of its later half, each row scored before it was learned."""
            trial = self._zero(sample.rows.kinds.size)
            served = sgd.learn(trial, schedule(doublings), self.loss, *sample)
            return trial, float(np.sum((say * losses(self.loss, served, sample.y))[sample.y.size // 2 :]))

        @cache
        @np.errstate(over="ignore")
        def cost(doublings: int) -> float:
            trial = tried(doublings)[0]
            loss = losses(self.loss, sgd.predict(trial, sample.rows), sample.y)
            return float(np.mean(say * loss) + l2 / 2 * np.sum(_served(trial) ** 2))

        best, way = 0, 1 if cost(1) < cost(0) else -1
        while best + way in DOUBLINGS and cost(best + way) < cost(best):
            best += way
        # A large gain also lowers that cost by memorising rare features, so it stays near one that suits unseen rows.
        if self.spec.l2 is None and sample.y.size >= LEAST_UNSEEN:
            best = min(best, min(range(best, best - 8, -1), key=lambda doublings: tried(doublings)[1]) + BOLDNESS)
        return schedule(best)


def _served(w: Iterate) -> Floats:
    """The weights that predict: the average, if there is one."""
    return w.scalars[P] * (w.u + w.scalars[Q] * w.v) if w.u.size else w.scalars[S] * w.v
