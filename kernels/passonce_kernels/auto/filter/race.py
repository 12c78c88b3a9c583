"""Filters with different priors race on their test-then-train loss, and the leader answers."""

import math

import numpy as np

from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.auto.links import OUTLIER, log_loss, moderation, spread_of, squash
from passonce_kernels.compiler.jit import step
from passonce_kernels.structured import Record, Records, record

MEMORY = 1000  # examples, of `recent`

STANDING = record(
    age=np.int64,
    leader=np.int64,
    recent=np.float64,
    probation=np.int64,  # the age before which the lead cannot change
    incumbent=np.float64,  # runner 0's score counts this many times
)


@step
def rank(standing: Record, scores: Floats, n: int) -> float:
    return scores[n] * (standing.incumbent if n == 0 else 1.0)


@step
def surprise(belief: Record, error: float, least_spread: float) -> float:
    """A regression's Gaussian log loss, clipped, and shifted so that it is never negative."""
    spread = spread_of(belief)
    return (min(error * error / spread, OUTLIER * OUTLIER) + math.log(spread / least_spread)) / 2


@step
def judge(
    standings: Records,
    scores: Floats,
    counts: Ints,
    labels: Records,
    margins: Floats,
    beliefs: Records,
    q: Floats,
    regression: bool,
) -> None:
    """Score each runner's margins and beliefs, and leave in runner 0's place those of whichever led at the time.

    A score is the sum of a runner's losses, the n-th of N weighted by n / N.
    """
    standing = standings[0]
    for i in range(labels.size):
        y, importance, leader = labels[i].y, labels[i].importance, standing.leader
        fade, least_spread = standing.age / (standing.age + 1), np.inf
        for n in range(scores.size):
            least_spread = min(least_spread, spread_of(beliefs[n, i]))
        for n in range(scores.size if importance else 0):
            belief, m = beliefs[n, i], margins[n, i]
            if regression:
                loss = importance * surprise(belief, y - m[0], least_spread)
            else:
                squash(m, moderation(belief.variance, m.size), q)
                loss = importance * log_loss(q, y)
            scores[n] = fade * scores[n] + loss
            if n == leader:
                standing.recent = (1 - 1 / MEMORY) * standing.recent + loss
        standing.age += importance > 0
        counts[0 if regression else int(y)] += importance > 0
        for n in range(scores.size if standing.age >= standing.probation else 0):
            if rank(standing, scores, n) < rank(standing, scores, standing.leader):
                standing.leader = n
        if leader:
            beliefs[0, i] = beliefs[leader, i]
            for c in range(q.size):
                margins[0, i, c] = margins[leader, i, c]
