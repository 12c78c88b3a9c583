"""Online L-BFGS (Schraudolph, Yu and Günter), which can run in a filter's place.

Each BATCH examples give a mean gradient g, and the Gauss-Newton product y = H s with the step s that came before them.
The last few pairs (s, y) stand for the inverse Hessian in the next step. No example is kept.
"""

from typing import NamedTuple

from passonce_kernels.arrays import Floats
from passonce_kernels.auto.filter.block import add_scaled
from passonce_kernels.auto.filter.design import BIAS, Design
from passonce_kernels.auto.links import regression_gains, residual, squash
from passonce_kernels.compiler.jit import step
from passonce_kernels.structured import Record, Records

BATCH = 32
GAIN, PATIENCE = 0.3, 16.0  # step n has the gain GAIN PATIENCE / (PATIENCE + n)
DAMPING = 0.01  # added to the Hessian, which so few examples leave singular
FIRST_RATE = 0.01

WEIGHTS, GRADIENT, STEP, CHANGE, PAIRS = range(5)  # rows of `vectors`; then s and y of each pair, the newest first
RATE, MASS = range(2)  # `scalars`: the last gain times the scale of the inverse Hessian; the batch's weight so far


class Memory(NamedTuple):
    vectors: Floats  # (PAIRS + 2 pairs, slots or more x outputs)
    scalars: Floats
    noise: Floats  # one number
    prior: float
    scratch: Floats  # (3, outputs)
    pair_scratch: Floats  # (2, pairs)


@step
def inner(x: Floats, y: Floats, size: int) -> float:
    total = 0.0
    for j in range(size):
        total += x[j] * y[j]
    return total


@step
def precondition(pairs: Floats, q: Floats, scratch: Floats) -> float:
    """Multiply q by the inverse Hessian, in Nocedal's two loops. Returns its first guess, the mean of s.y / y.y."""
    alpha, rho = scratch[0], scratch[1]
    total = count = 0.0
    for k in range(rho.size):
        s, y = pairs[2 * k], pairs[2 * k + 1]
        curvature = inner(s, y, q.size)
        rho[k] = 0.0
        if curvature > 1e-100:
            rho[k], total, count = 1 / curvature, total + curvature / inner(y, y, q.size), count + 1
        alpha[k] = rho[k] * inner(s, q, q.size)
        add_scaled(q, -alpha[k], y)
    scale = total / count if count else FIRST_RATE / GAIN
    for j in range(q.size):
        q[j] *= scale
    for k in range(rho.size - 1, -1, -1):
        add_scaled(q, alpha[k] - rho[k] * inner(pairs[2 * k + 1], q, q.size), pairs[2 * k])
    return scale


@step
def descend(memory: Memory, size: int, t: int) -> None:
    """End a batch: remember its pair, and step down the mean loss + |w|^2 / (2 prior t)."""
    vectors, scalars = memory.vectors, memory.scalars
    w, g, s, y = vectors[WEIGHTS], vectors[GRADIENT], vectors[STEP], vectors[CHANGE]
    l2, gain = 1 / (memory.prior * t), GAIN * PATIENCE / (PATIENCE + t / BATCH)
    for j in range(size):
        g[j], y[j] = g[j] / scalars[MASS] + l2 * w[j], y[j] / scalars[MASS] + (l2 + DAMPING) * s[j]
    for k in range(vectors.shape[0] - 1, PAIRS - 1, -1):
        for j in range(size):
            vectors[k, j] = vectors[k - 2, j]
    scalars[RATE], scalars[MASS] = gain * precondition(vectors[PAIRS:], g[:size], memory.pair_scratch), 0.0
    for j in range(size):
        s[j] = 0.0 - gain * g[j]  # never -0.0: slots that no example has reached yet must keep their bits
        w[j], g[j], y[j] = w[j] + s[j], 0.0, 0.0


@step
def times_example(vector: Floats, design: Design, example: Record, c: int, outputs: int) -> float:
    total = vector[BIAS * outputs + c]
    for entry in design.tail[example.tail_start : example.tail_stop]:
        total += vector[entry.slot * outputs + c] * entry.z
    for k in range(example.words_start, example.words_stop):
        total += vector[design.word_slots[k] * outputs + c] * design.word_z[k]
    return total


@step
def add_example(vector: Floats, factor: float, design: Design, example: Record, c: int, outputs: int) -> None:
    vector[BIAS * outputs + c] += factor
    for entry in design.tail[example.tail_start : example.tail_stop]:
        vector[entry.slot * outputs + c] += factor * entry.z
    for k in range(example.words_start, example.words_stop):
        vector[design.word_slots[k] * outputs + c] += factor * design.word_z[k]


@step
def run_lbfgs(
    memory: Memory,
    design: Design,
    labels: Records,
    margins: Floats,
    beliefs: Records,
    slots: int,
    regression: bool,
) -> None:
    """As `run_filter`. Only the bias is in the block. Margins count the unfinished batch by a plain gradient step."""
    vectors, scalars, noise = memory.vectors, memory.scalars, memory.noise
    m, p, along = memory.scratch[0], memory.scratch[1], memory.scratch[2]
    outputs = m.size
    for i in range(beliefs.size):
        example, rate = design.examples[i], scalars[RATE] / max(scalars[MASS], BATCH)
        for c in range(outputs):
            m[c] = times_example(vectors[WEIGHTS], design, example, c, outputs)
            margins[i, c] = m[c] - rate * times_example(vectors[GRADIENT], design, example, c, outputs)
        beliefs[i].variance, beliefs[i].noise = 0.0, noise[0]
        if not labels.size:
            continue

        label = labels[i]
        squash(m, 1.0, p)
        mean = 0.0
        for c in range(outputs):
            along[c] = times_example(vectors[STEP], design, example, c, outputs)
            mean += p[c] * along[c]
        for c in range(outputs):
            r, change = residual(p, c, label.y), p[c] * (along[c] - mean)
            if regression:
                a, _, noise[0] = regression_gains(label.y - m[0], 1 / BATCH, noise[0], 1.0, label.ties, label.t)
                r, change = a * (1 + 1 / BATCH), along[0]
            add_example(vectors[GRADIENT], -label.weight * r, design, example, c, outputs)
            add_example(vectors[CHANGE], label.weight * change, design, example, c, outputs)
        scalars[MASS] += label.weight
        if (label.t + 1) % BATCH == 0:
            descend(memory, slots * outputs, label.t + 1)
