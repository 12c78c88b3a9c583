"""What each mechanism of `auto` earns, by the loss that comes of turning it off; and `2sgd`'s Hessians side by side."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks import report, rivals, sets
from benchmarks.quality import excess, one_pass
from benchmarks.sets import Data, Part
from passonce.learners.auto.auto import Auto

TEXTS = ("rcv1", "sms_spam", "reuters21578", "movie_polarity_text")
# Each mechanism, the change of method that removes it, and the sets that it is meant for.
WITHOUT: dict[str, tuple[dict[str, Any], tuple[str, ...]]] = {
    "the block": ({"numbers": 0, "rank": 0, "indicators": 0}, ("adult_raw", "california_housing", "usps")),
    "thinning": ({"thinning": 1e300}, ("adult_raw", "protein")),
    "the projection": ({"rank": 0}, ("correlated_600",)),
    "codes": ({"codes": False}, ("letter", "bike_sharing")),
    "excesses": ({"excesses": False}, ("long_tails", "california_housing")),
    "the race": ({"priors": (1.0,), "precise_prior": 0}, ("protein", "clicks", "rcv1", "movie_polarity_text")),
    "handicaps": ({"handicaps": (0.0,) * 5}, ("sms_spam", "letter", "bike_sharing")),
    "the temperature": ({"temperature": 1.0}, ("rcv1_reversed", "elec2", "movie_polarity_text", "usps", "sms_spam")),
    "naive Bayes": ({"naive_bayes": False}, TEXTS),
    "centring": ({"centring": False}, TEXTS),
    "trackers": ({"drifts": ()}, ("elec2", "bike_sharing")),
    "restarts": ({"restarts": False}, ("rcv1_reversed",)),
}
HESSIANS = ("lowrank", "full", "diagonal", "lbfgs")


def correlated(count: int, width: int) -> Data:
    """Ten strong directions, with 10,000 times the variance of the rest. The label depends on both kinds."""
    random = np.random.default_rng(0)
    strong = np.linalg.qr(random.normal(size=(width, 10)))[0].T
    weak, factors = random.normal(size=(count, width)), random.normal(size=(count, 10))
    odds = weak @ random.normal(0, 2 / width**0.5, width) + factors @ random.normal(0, 0.3, 10)
    y = (random.logistic(odds) > 0).astype(np.int64)
    return Data("binary", *Part(weak + 100 * factors @ strong, y).split(count * 4 // 5))


def long_tails() -> Data:
    """A linear truth in ten log-normal numbers."""
    random = np.random.default_rng(0)
    x = random.lognormal(0, 1.5, (20_000, 10))
    return Data("regression", *Part(x, random.normal(x @ random.normal(size=10), 3)).split(15_000))


def reversed_at_first(data: Data) -> Data:
    x, y = data.train
    return data._replace(train=Part(x, np.where(np.arange(y.size) < y.size // 2, 1 - y, y)))


@functools.cache
def load(name: str, folder: Path) -> Data:
    made: dict[str, Callable[[], Data]] = {
        "correlated_200": lambda: correlated(50_000, 200),
        "correlated_600": lambda: correlated(15_000, 600),
        "long_tails": long_tails,
        "clicks": lambda: Data("binary", sets.clicks(50_000), sets.clicks(20_000, seed=1)),
        "rcv1_reversed": lambda: reversed_at_first(load("rcv1", folder)),
    }
    return made[name]() if name in made else sets.load(name, folder)


def earnings(folder: Path) -> Iterator[tuple[str, str]]:
    whole = functools.cache(lambda name: one_pass(load(name, folder)))
    for mechanism, (change, names) in WITHOUT.items():
        with mock.patch.object(Auto, "method", replace(Auto.method, **change)):
            losses = {name: one_pass(load(name, folder)) for name in names}
        yield mechanism, ", ".join(f"{name} {excess(loss, whole(name))}" for name, loss in losses.items())


def hessians(folder: Path) -> Iterator[list[str | None]]:
    for name in ("correlated_200", "a9a", "california_housing", "protein", "letter", "rcv1"):
        data = load(name, folder)
        best = rivals.loss(rivals.batch_fit(data), data.test.y)
        row = {h: one_pass(data, learner="2sgd", hessian=h) for h in HESSIANS if (name, h) != ("rcv1", "full")}
        yield [name, *(excess(row[h], best) if h in row else "too wide" for h in HESSIANS)]


def main() -> None:
    folder = report.parser(__doc__, needs_data=True).parse_args().data
    report.table("The change in `auto`'s loss when one mechanism is off", ["without", "loss"], earnings(folder))
    report.table("The excess loss of one pass of `2sgd` over the batch fit", ["set", *HESSIANS], hessians(folder))


if __name__ == "__main__":
    main()
