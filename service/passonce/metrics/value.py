"""What a policy would have earned, from decisions that another made: the doubly robust estimate, and its interval.

With q the policy's expected rewards, b its best candidate, and a the candidate that was chosen with probability p:

    coverage = [a = b] / p        value = q(b) + coverage * (y - q(a))

Whatever q is, the mean of `value` is the policy's mean reward, as long as b could have been chosen. The mean of
`coverage` is then 1.
"""

import math

import msgspec
import numpy as np

from passonce.metrics.losses import Losses
from passonce.state import Json
from passonce_kernels.arrays import Floats

Z = 1.959964  # for 95%
LEAST_PROBABILITY = 1e-12


def judged(expected: Floats, probabilities: Floats, y: Floats) -> Losses:
    """Each decision's terms. `expected` holds q(b), q(a) and [a = b]."""
    best, chosen, agrees = expected
    coverage = agrees / np.maximum(probabilities, LEAST_PROBABILITY)
    value = best + coverage * (y - chosen)
    return {"squared_error": (y - chosen) ** 2, "value": value, "reward": y, "coverage": coverage}


class Mean(msgspec.Struct):
    """A weighted mean, and the sums that give its variance. Its bits do not depend on how the rows were cut."""

    sums: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)  # of w, w x, w², w² x and w² x²

    def add(self, x: Floats, weights: Floats) -> None:
        terms = np.array([weights, weights * x, weights**2, weights**2 * x, (weights * x) ** 2])
        self.sums = tuple(np.column_stack([self.sums, terms]).cumsum(axis=1)[:, -1].tolist())

    @property
    def mean(self) -> float:
        return self.sums[1] / self.sums[0]

    def radius(self, jump: float = 0) -> float:
        """The normal interval's, as if Z² more rows had each lain a `jump` away.

        Few clicks, or few decisions that agree with the policy, understate their own variance. This is the remedy
        of Wilson's interval, and it vanishes as they grow many.
        """
        weight, _, squares, moment, spread = self.sums
        scatter = max(spread - self.mean * (2 * moment - self.mean * squares), 0)
        return Z * math.hypot(math.sqrt(scatter), Z * jump * squares / weight) / weight


class Value(msgspec.Struct):
    value: Mean = msgspec.field(default_factory=Mean)
    coverage: Mean = msgspec.field(default_factory=Mean)
    rarity: Mean = msgspec.field(default_factory=Mean)  # 1 / p of the policy's own choices
    seen: tuple[float, float] | None = None  # the lowest and the highest reward

    def add(self, terms: Losses, weights: Floats) -> None:
        if weights.any():
            weights = bounded(weights)
            self.value.add(terms["value"], weights)
            self.coverage.add(terms["coverage"], weights)
            self.rarity.add(terms["coverage"], weights * terms["coverage"])
            rewards = np.append(terms["reward"][weights > 0], self.seen or ())
            self.seen = float(rewards.min()), float(rewards.max())

    @property
    def uncovered(self) -> float:
        """The share of the policy's choices that the log could surely not have made, and so says nothing of."""
        return max(1 - self.coverage.mean - 1.5 * self.coverage.radius(), 0)

    def bounds(self) -> tuple[float, float]:
        """Of rewards. While all are alike, they are taken for clicks."""
        low, high = self.seen or (0, 1)
        return (low, high) if low < high else (min(low, 0), max(high, 1))

    def leeway(self) -> tuple[float, float, float]:
        """How far one reward could lie below the mean and above it, and how much one counts."""
        (low, high), mean = self.bounds(), self.estimate()
        return mean - low, high - mean, self.rarity.mean if self.rarity.sums[0] else 1.0

    def estimate(self) -> float:
        low, high = self.bounds()
        return min(max(self.value.mean, low), high)

    def report(self) -> Json:
        if not self.seen:
            return {}
        *rooms, rarity = self.leeway()
        below, above = (min(self.value.radius(rarity * room) + self.uncovered * room, room) for room in rooms)
        return {"value": (value := self.estimate()), "value_interval": [value - below, value + above]}


class Contest(msgspec.Struct):
    """Two policies on the same decisions. What they agree on cancels, so their difference is known far better."""

    own: Value = msgspec.field(default_factory=Value)
    live: Value = msgspec.field(default_factory=Value)
    gain: Mean = msgspec.field(default_factory=Mean)

    def add(self, own: Losses, live: Losses, weights: Floats) -> None:
        self.own.add(own, weights)
        self.live.add(live, weights)
        self.gain.add(own["value"] - live["value"], bounded(weights))

    def completed(self, comparison: Json) -> Json:
        """A comparison of their mean losses, with each one's value and the challenger's gain."""
        if not self.own.seen:
            return comparison
        (own_down, own_up, own_rarity), (live_down, live_up, live_rarity) = self.own.leeway(), self.live.leeway()
        below, above = (
            self.gain.radius(max(own_rarity * own, live_rarity * live))
            + self.own.uncovered * own
            + self.live.uncovered * live
            for own, live in ((own_down, live_up), (own_up, live_down))
        )
        sides, gain = {"challenger": self.own, "live": self.live}, self.gain.mean
        values = {name: {"squared_error": comparison[name]["squared_error"]} | sides[name].report() for name in sides}
        return comparison | values | {"gain": gain, "gain_interval": [gain - below, gain + above]}


def bounded(weights: Floats) -> Floats:
    """So that their squares are finite, and not 0."""
    return np.where(weights > 0, np.clip(weights, 1e-50, 1e50), 0.0)
