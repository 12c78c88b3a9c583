"""What each part of `auto` earns, by the loss that comes of turning it off; and `2sgd`'s Hessians side by side."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks import report, rivals, sets
from benchmarks.quality import excess, one_pass
from benchmarks.sets import Data, Part
from passonce.learners.auto.codes import Codes
from passonce.learners.auto.filter.options import Options
from passonce.learners.auto.trackers import Trackers

SHUFFLES = 3
OPTIONS, MEMBERS, RACE = "auto.blended.Options", "auto.estimator.Linear.members", "auto.filter.race"
# Each part: the learner that it is tried in, the names whose values remove it, and the sets that it is meant for.
WITHOUT: dict[str, tuple[str, dict[str, Any], tuple[str, ...]]] = {
    "the block": ("linear", {OPTIONS: lambda: Options(0, 0, 0)}, ("california_housing", "letter")),
    "the projection": ("linear", {OPTIONS: lambda: Options(rank=0)}, ("correlated_600",)),
    "added features": ("linear", {OPTIONS: lambda: Options(plain=True)}, ("letter", "long_tails", "sms_spam")),
    "the race": ("linear", {f"{RACE}.PRIORS": (1.0,), f"{RACE}.PRECISE_PRIORS": ()}, ("protein", "rcv1")),
    "restarts": ("linear", {f"{RACE}.JUMP": np.inf}, ("rcv1_reversed",)),
    "trackers": ("linear", {MEMBERS: (Codes,)}, ("elec2",)),
    "codes": ("linear", {MEMBERS: (Trackers,)}, ("adult_raw", "amazon_access")),
    "deep trees": (
        "auto",
        {"trees.member.USEFUL": np.inf, "trees.member.TRIAL": 2**17},
        ("california_housing", "bikes"),
    ),
    "statistics of ids": ("auto", {"trees.inputs.MOST_IDS": 0}, ("amazon_access",)),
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


@functools.cache
def load(name: str, folder: Path) -> Data:
    made: dict[str, Callable[[], Data]] = {
        "correlated_200": lambda: correlated(50_000, 200),
        "correlated_600": lambda: correlated(15_000, 600),
        "long_tails": long_tails,
    }
    return made[name]() if name in made else sets.load(name.removesuffix("_reversed"), folder)


def losses(name: str, folder: Path, learner: str) -> np.ndarray:
    """One for each shuffle. A stream keeps its order, and predicts the very next row."""
    data, found = load(name, folder), []
    if data.test is None:
        return np.array([one_pass(data, learner=learner, horizon=1)])
    for seed in range(SHUFFLES):
        x, y = data.train.take(np.random.default_rng(seed).permutation(data.train.rows))
        y = np.where(np.arange(y.size) < y.size // 2, 1 - y, y) if name.endswith("_reversed") else y
        found.append(one_pass(data._replace(train=Part(x, y)), learner=learner))
    return np.array(found)


def earnings(folder: Path) -> Iterator[tuple[str, str]]:
    whole = functools.cache(losses)
    for part, (learner, changes, names) in WITHOUT.items():
        with ExitStack() as stack:
            for target, value in changes.items():
                stack.enter_context(mock.patch(f"passonce.learners.{target}", value))
            without = {name: losses(name, folder, learner) for name in names}
        shares = {name: 100 * (loss / whole(name, folder, learner) - 1) for name, loss in without.items()}
        spreads = {name: f" ± {found.std(ddof=1):.1f}" if found.size > 1 else "" for name, found in shares.items()}
        yield part, ", ".join(f"{name} {found.mean():+,.1f}%{spreads[name]}" for name, found in shares.items())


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
