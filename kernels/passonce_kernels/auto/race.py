"""Filters with different priors race on their test-then-train loss, and the leader answers."""

import math

import numpy as np

from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.auto.design import Record, Records, record
from passonce_kernels.auto.links import OUTLIER, log_loss, moderation, spread_of, squash
from passonce_kernels.compiler.jit import step

MEMORY = 1000  # examples, of `recent`
INERTIA = 100.0  # of the temperature
MOST_STAKE = 30.0

RUNNER = record(
    score=np.float64,  # the sum of its losses, the n-th of N weighted by n / N
    handicap=np.float64,
    temperature=np.float64,
    curvature=np.float64,  # of the loss in the temperature, summed like the score
)
STANDING = record(age=np.int64, leader=np.int64, recent=np.float64, usual_weight=np.float64)


@step
def temper(runner: Record, m: Floats, k: float, q: Floats, y: float, fade: float, stake: float) -> float:
    """tau after a Newton step, where q = softmax(tau L) and L = k m. A diagonal is too timid on text."""
    mean = square = 0.0
    for c in range(m.size):
        mean += q[c] * k * m[c]
    for c in range(m.size):
        square += q[c] * (k * m[c] - mean) * (k * m[c] - mean)
    if m.size == 1:  # class 0 has the logit 0
        square += (1 - q[0]) * mean * mean
    slope = k * (y * m[0] if m.size == 1 else m[int(y)]) - mean
    runner.curvature = fade * runner.curvature + stake * square
    return runner.temperature + stake * slope / (runner.curvature + INERTIA)


@step
def handicapped(runner: Record) -> float:
    """The score plus a margin that grows as its luck does."""
    return runner.score + runner.handicap * math.sqrt(runner.score)


@step
def surprise(belief: Record, least_spread: float) -> float:
    """A regression's Gaussian log loss, clipped, and shifted so that it is never negative."""
    spread = spread_of(belief)
    return (min(belief.loss / spread, OUTLIER * OUTLIER) + math.log(spread / least_spread)) / 2


@step
def stake_of(standing: Record, weight: float) -> float:
    """An example's weight over the usual one, so that scores keep their scale."""
    weight = min(weight, MOST_STAKE * standing.usual_weight)
    stake = weight / standing.usual_weight
    standing.usual_weight += (weight - standing.usual_weight) / MEMORY
    return stake


@step
def judge(
    standings: Records,
    runners: Records,
    labels: Ints,
    examples: Records,
    margins: Floats,
    beliefs: Records,
    q: Floats,
    hottest: float,
    regression: bool,
) -> None:
    """Score each runner's margins and beliefs, and leave in runner 0's place those of whichever led at the time."""
    standing = standings[0]
    for i in range(examples.size):
        y, leader, stake = examples[i].y, standing.leader, stake_of(standing, examples[i].weight)
        fade, least_spread = standing.age / (standing.age + 1), np.inf
        for n in range(runners.size):
            least_spread = min(least_spread, spread_of(beliefs[n, i]))
        for n in range(runners.size):
            runner, belief, m = runners[n], beliefs[n, i], margins[n, i]
            belief.temperature, belief.stake = runner.temperature, stake
            if regression:
                belief.loss = (y - m[0]) * (y - m[0])
            else:
                k = moderation(belief.variance, m.size)
                squash(m, runner.temperature * k, q)
                belief.loss = log_loss(q, y)
                runner.temperature = min(max(temper(runner, m, k, q, y, fade, stake), 1.0), hottest)
            loss = stake * (surprise(belief, least_spread) if regression else belief.loss)
            runner.score = fade * runner.score + loss
            if n == leader:
                standing.recent = (1 - 1 / MEMORY) * standing.recent + loss
        standing.age += 1
        labels[0 if regression else int(y)] += 1
        for n in range(runners.size):
            if handicapped(runners[n]) < handicapped(runners[standing.leader]):
                standing.leader = n
        if leader:
            beliefs[0, i] = beliefs[leader, i]
            for c in range(q.size):
                margins[0, i, c] = margins[leader, i, c]
