"""The answer's margin is Σ w_k f_k, with weights w ≥ 0 that minimise the members' recent loss.

f_0 is the base rate, f_1 is the filter's margin less the base rate, and the rest are offsets. The loss is kept as a
quadratic about the present w, with slope G and curvature H, to which each example adds its own; old ones fade.
"""

from typing import NamedTuple

import numpy as np

from passonce_kernels.arrays import Flags, Floats
from passonce_kernels.auto.links import OUTLIER, clip, log_loss, regression_gains, residual, squash
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.structured import Record, Records, record

MOST_WEIGHT = 4.0
DAMPING = 0.25  # of G G', added to H: a sure mistake has no curvature, and Newton's step would overshoot
YOUTH = 3.0  # until it reaches its length, the memory is the age over this

PRIOR = record(
    mean=np.float64,
    precision=np.float64,
    hurdle=np.float64,  # the nats that a member must save to get any weight
)
PROGRESS = record(age=np.int64, loss=np.float64, noise=np.float64)


class Quadratic(NamedTuple):
    weights: Floats
    slopes: Floats  # G: minus the gradient
    curvatures: Floats  # H, above the diagonal
    priors: Records  # PRIOR
    progress: Records  # one PROGRESS
    system: Floats  # scratch, (members + 2, members + 1)
    free: Flags  # scratch


@step
def term(margins: Floats, k: int, i: int, c: int) -> float:
    return margins[k, i, c] - margins[0, i, c] if k == 1 else margins[k, i, c]


@step
def mix(weights: Floats, margins: Floats, i: int, m: Floats) -> None:
    for c in range(m.size):
        m[c] = (weights[0] - weights[1]) * margins[0, i, c]
        for k in range(1, weights.size):
            if weights[k]:
                m[c] += weights[k] * margins[k, i, c]


@step
def move(quadratic: Quadratic, k: int, weight: float) -> None:
    """Set one weight, and the slopes with it."""
    change, quadratic.weights[k] = weight - quadratic.weights[k], weight
    for j in range(quadratic.weights.size):
        quadratic.slopes[j] -= quadratic.curvatures[min(j, k), max(j, k)] * change


@step
def newton_step(quadratic: Quadratic, steps: Floats) -> None:
    """The step to the minimum over the free weights, by Gaussian elimination."""
    weights, slopes, curvatures, priors, _, system, free = quadratic
    size = weights.size
    for j in range(size):
        for k in range(j, size):
            system[j, k] = curvatures[j, k] * (free[j] and free[k])
        system[j, j] = system[j, j] * (1 + 1e-9) + priors[j].precision
        system[j, size] = free[j] * (slopes[j] - priors[j].precision * (weights[j] - priors[j].mean))
    for j in range(size):
        for k in range(j + 1, size if free[j] else 0):
            factor = system[j, k] / system[j, j]
            for n in range(k, size + 1):
                system[k, n] -= factor * system[j, n]
    for j in range(size - 1, -1, -1):
        total = system[j, size]
        for k in range(j + 1, size):
            total -= system[j, k] * steps[k]
        steps[j] = total / system[j, j]


@routine
def solve(quadratic: Quadratic) -> None:
    """Move to the minimum, by an active-set method: a step stops where a weight meets a bound, which then holds it."""
    weights, slopes, curvatures, priors, _, system, free = quadratic
    for k in range(weights.size):
        curvature = curvatures[k, k] + priors[k].precision
        pull = slopes[k] + curvatures[k, k] * weights[k] + priors[k].precision * priors[k].mean  # were its weight 0
        free[k] = pull > 0 and pull * pull > 2 * priors[k].hurdle * curvature
        if weights[k] and not free[k]:
            move(quadratic, k, 0.0)
    for _ in range(weights.size):
        steps, share, stopped = system[-1], 1.0, -1
        newton_step(quadratic, steps)
        for k in range(weights.size):
            room = MOST_WEIGHT - weights[k] if steps[k] > 0 else weights[k]
            if not abs(steps[k]) * share <= room:
                share, stopped = room / abs(steps[k]), k
        if not share >= 0:  # the sums have overflowed
            return
        for k in range(weights.size):
            if k == stopped:
                move(quadratic, k, MOST_WEIGHT * (steps[k] > 0))
            elif steps[k]:
                move(quadratic, k, min(max(weights[k] + share * steps[k], 0.0), MOST_WEIGHT))
        if stopped < 0:
            return
        free[stopped] = False


@step
def add_classes(quadratic: Quadratic, margins: Floats, i: int, p: Floats, label: Record) -> None:
    """G += f_y - E f, and H += Cov f, under p."""
    size, means, gains = quadratic.weights.size, quadratic.system[-1], quadratic.system[-2]
    for k in range(size):
        means[k] = gains[k] = 0.0
        for c in range(p.size):
            means[k] += p[c] * term(margins, k, i, c)
            gains[k] += residual(p, c, label.y) * term(margins, k, i, c)
        quadratic.slopes[k] += label.importance * gains[k]
    for j in range(size):
        for k in range(j, size):
            curvature = DAMPING * gains[j] * gains[k] - means[j] * means[k]
            for c in range(p.size):
                curvature += p[c] * term(margins, j, i, c) * term(margins, k, i, c)
            quadratic.curvatures[j, k] += label.importance * curvature


@step
def add_one(quadratic: Quadratic, margins: Floats, i: int, slope: float, curvature: float) -> None:
    """For a loss of one margin. Members that say nothing are passed over."""
    for j in range(quadratic.weights.size):
        f = term(margins, j, i, 0)
        quadratic.slopes[j] += slope * f
        for k in range(j, quadratic.weights.size if f else 0):
            quadratic.curvatures[j, k] += curvature * f * term(margins, k, i, 0)


@step
def fade(quadratic: Quadratic, share: float) -> None:
    quadratic.progress[0].loss *= share
    for j in range(quadratic.weights.size):
        quadratic.slopes[j] *= share
        for k in range(j, quadratic.weights.size):
            quadratic.curvatures[j, k] *= share


@step
def learn_label(quadratic: Quadratic, margins: Floats, i: int, found: Floats, v: float, label: Record) -> None:
    """`found` holds the chances of the outputs; or, if the filter's variance v is not negative, a quantity."""
    progress = quadratic.progress[0]
    if v >= 0:
        spread = progress.noise * (1 + v)
        error = label.y - found[0]
        progress.noise = regression_gains(error, v, progress.noise, label.weight, label.ties, progress.age)[2]
        error = clip(error, OUTLIER * (spread * (1 + label.ties)) ** 0.5)
        add_one(quadratic, margins, i, label.importance * error / spread, label.importance / spread)
        progress.loss += label.importance / 2
    else:
        if found.size > 1:
            add_classes(quadratic, margins, i, found, label)
        else:
            r, h = label.y - found[0], found[0] * (1 - found[0])
            add_one(quadratic, margins, i, label.importance * r, label.importance * (h + DAMPING * r * r))
        progress.loss += label.importance * log_loss(found, label.y)
    progress.age += 1


@step
def answer(weights: Floats, margins: Floats, i: int, regression: bool, out: Floats) -> None:
    """A quantity, or the chances of the outputs."""
    mix(weights, margins, i, out)
    if not regression:
        squash(out, 1.0, out)


@step
def blend(
    quadratic: Quadratic,
    past: Floats,
    margins: Floats,
    beliefs: Records,
    labels: Records,
    out: Floats,
    spreads: Floats,
    memory: float,
    period: int,
) -> None:
    """Answer each row, and learn its label, if there are labels. The weights are solved for every `period` of them.

    `out` gets a chance for each class; or a quantity, and `spreads` then its expected squared error. It is answered
    with the `past` weights, if there are any.
    """
    progress, outputs, regression = quadratic.progress[0], margins.shape[2], spreads.size > 0
    for i in range(out.shape[0]):
        found = out[i, :outputs]
        answer(quadratic.weights, margins, i, regression, found)
        if regression:
            spreads[i] = progress.noise + min(progress.noise, beliefs[i].noise) * beliefs[i].variance
        if labels.size and labels[i].importance and not labels[i].wild:
            learn_label(quadratic, margins, i, found, beliefs[i].variance if regression else -1.0, labels[i])
            if progress.age % period == 0:
                fade(quadratic, 1 - period / min(period + progress.age / YOUTH, memory))
                solve(quadratic)
        if past.size:
            answer(past, margins, i, regression, found)
        if outputs == 1 and not regression:
            chance = found[0] if out.shape[1] == 2 else 1.0
            out[i, 0], out[i, -1] = 1 - chance, chance


@step
def in_units(summaries: Records, out: Floats, spreads: Floats) -> None:
    """Quantities and their standard deviations, in the labels' units. None has a sign that no label has had."""
    summary = summaries[0]
    for i in range(spreads.size):
        out[i, 0] = min(
            max(summary.centre + summary.scale * out[i, 0], 1.7e308 * summary.lowest), 1.7e308 * summary.highest
        )
        spreads[i] = min(summary.scale * spreads[i] ** 0.5, 1.7e308)
