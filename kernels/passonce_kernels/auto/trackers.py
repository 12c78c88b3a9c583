"""Diagonal filters whose weights take a random walk. Each learns offsets to the leader's block, unseen by it."""

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.auto.design import WILD, Design, Records, record
from passonce_kernels.auto.links import (
    class_gains,
    log_loss,
    moderation,
    regression_gains,
    residual,
    spread_of,
    squash,
    top_of,
)
from passonce_kernels.compiler.jit import step

MOST_VARIANCE = 1000.0
MEMORY = 1000  # examples, of `lead`
CLEAR_LEAD, MOST_BEHIND, MOST_REGRET = 10.0, 30.0, 20.0  # nats

TRACKER = record(
    bias_drift=np.float64,  # the variance of a step of the walk
    drift=np.float64,
    noise=np.float64,
    loss=np.float64,  # on the last example
    spread=np.float64,  # the squared error that it expected there
    lead=np.float64,  # the loss that it would have saved lately
)


@step
def serving(trackers: Records) -> int:
    """The tracker that is clearly better than the leader, or -1."""
    best, lead = -1, CLEAR_LEAD
    for n in range(trackers.size):
        if trackers[n].lead > lead:
            best, lead = n, trackers[n].lead
    return best


@step
def regret(square: float, least: float, spread: float) -> float:
    """One squared error over the least, in nats. Clipping each would favour whichever ignores a label's long tail."""
    return min((square - least) / (2 * spread), MOST_REGRET) if least < WILD * WILD * spread else 0.0


@step
def score(trackers: Records, loss: float, spread: float, stake: float, regression: bool) -> None:
    """Add to each lead, given the leader's loss and spread.

    Nobody, the leader included, is left more than MOST_BEHIND behind the best, so that the best can soon change.
    """
    least, best = loss, 0.0
    for tracker in trackers:
        least, spread = min(least, tracker.loss), min(spread, tracker.spread)
    for tracker in trackers:
        saved = regret(loss, least, spread) - regret(tracker.loss, least, spread) if regression else loss - tracker.loss
        tracker.lead = (1 - 1 / MEMORY) * tracker.lead + stake * saved
        best = max(best, tracker.lead)
    for tracker in trackers:
        tracker.lead = max(tracker.lead, best - MOST_BEHIND) - max(best - MOST_BEHIND, 0.0)


@step
def offset_moments(offsets: Records, z: Records) -> tuple[float, float]:
    mean = variance = 0.0
    for entry in z:
        mean += offsets[entry.seat].mean * entry.z
        variance += offsets[entry.seat].variance * entry.z * entry.z
    return mean, variance


@step
def walk(offsets: Records, z: Records, a: float, b: float, bias_drift: float, drift: float) -> None:
    """o += a D z;  D += q - b (D z)^2."""
    for entry in z:
        offset = offsets[entry.seat]
        u = offset.variance * entry.z
        offset.mean += a * u
        offset.variance = min(offset.variance - b * u * u + (drift if entry.seat else bias_drift), MOST_VARIANCE)


@step
def track(
    trackers: Records,
    offsets: Records,
    design: Design,
    margins: Floats,
    beliefs: Records,
    scratch: Floats,
    t: int,
    regression: bool,
    learning: bool,
) -> None:
    """Correct the margins and beliefs while a tracker serves. `offsets` is WEIGHT, (trackers, outputs, seats)."""
    m, v, p = scratch[0], scratch[1], scratch[2]
    for i in range(beliefs.size):
        example, belief, served = design.examples[i], beliefs[i], serving(trackers)
        z, spread = design.block[example.block_start : example.block_stop], spread_of(belief)
        for turn in range(0 if learning else trackers.size - 1, trackers.size):
            n = served + 1 + turn  # the one that serves comes last, and may then overwrite the leader's belief
            n -= trackers.size * (n >= trackers.size)
            tracker = trackers[n]
            for c in range(m.size):
                offset, variance = offset_moments(offsets[n, c], z)
                m[c], v[c] = margins[i, c] + offset, belief.variance + variance
            v_top = v[top_of(m)]
            if n == served:
                belief.variance, belief.noise = v_top, tracker.noise
                for c in range(m.size):
                    margins[i, c] = m[c]
            if not learning:
                continue

            k = belief.temperature * moderation(v_top, m.size)
            if regression:
                tracker.loss, tracker.spread = (example.y - m[0]) * (example.y - m[0]), tracker.noise * (1 + v_top)
            else:
                squash(m, k, p)
                tracker.loss = log_loss(p, example.y)
            for c in range(m.size):
                if regression:
                    a, b, tracker.noise = regression_gains(
                        example.y - m[0], v_top, tracker.noise, example.weight, example.ties, t + i
                    )
                else:
                    a, b = class_gains(residual(p, c, example.y), p[c], k, v[c], 1.0, example.weight)
                walk(offsets[n, c], z, a, b, tracker.bias_drift, tracker.drift)
        if learning:
            score(trackers, belief.loss, spread, belief.stake, regression)
