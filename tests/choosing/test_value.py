"""The interval must cover the truth 95% of the time, even where the expected rewards are wrong."""

import numpy as np
import pytest

from passonce.metrics.value import Contest, Value, judged

RUNS = 400
EVEN, RARE = np.full(10, 0.1), np.array([0.003, *[0.997 / 9] * 9])


def simulated(random, count, logging, rate, draw):
    """The terms of two policies, which always take candidate 0 and candidate 1, and their true values."""
    means, beliefs = rate * np.array([2.0, 1.5, *[1] * 8]), rate * np.linspace(0.5, 2, 10)
    chosen = random.choice(10, count, p=logging)
    y = draw(random, means[chosen])
    terms = [judged([beliefs[k], beliefs[chosen], chosen == k], logging[chosen], y) for k in (0, 1)]
    return terms, means[:2]


def click(random, means):
    return (random.random(means.size) < means) * 1.0


def revenue(random, means):
    return click(random, means) * random.lognormal(-0.5, 1, means.size)


def covers(interval, truth):
    return interval[0] <= truth <= interval[1]


@pytest.mark.parametrize(
    ("count", "logging", "rate", "draw", "most"),
    [
        (5000, EVEN, 0.2, click, 0.98),
        (3000, EVEN, 5.0, lambda random, means: random.normal(means), 0.99),
        (100, EVEN, 0.2, click, 1),
        (2000, EVEN, 0.005, click, 1),
        (500, RARE, 0.2, click, 1),
        (3000, EVEN, 0.05, revenue, 1),
    ],
    ids=["plenty", "normal", "few decisions", "few clicks", "seldom chosen", "long tail"],
)
def test_intervals_cover_as_often_as_they_claim(count, logging, rate, draw, most):
    random, hits = np.random.default_rng(0), []
    for _ in range(RUNS):
        terms, (own, live) = simulated(random, count, logging, rate, draw)
        (contest := Contest()).add(*terms, np.ones(count))
        found = contest.completed(dict.fromkeys(("challenger", "live"), {"squared_error": 0}))
        hits.append([covers(found["challenger"]["value_interval"], own), covers(found["gain_interval"], own - live)])
    assert ((np.mean(hits, axis=0) >= 0.93) & (np.mean(hits, axis=0) <= most)).all(), np.mean(hits, axis=0)


def test_a_log_that_never_made_the_choice_says_nothing_of_it():
    terms, _ = simulated(np.random.default_rng(0), 5000, np.eye(10)[5], 0.2, click)
    (value := Value()).add(terms[0], np.ones(5000))
    assert value.report()["value_interval"] == pytest.approx([0, 1])
