"""The window's gradients g and curvatures h, and a sample of them that is cheap to add up."""

import numpy as np

from passonce_kernels.arrays import Floats, Indices, Ints, Singles
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.random import below, uniform

OUTLIER = 8.0  # root mean squares, past which a regression's error pulls no harder
MOST_LOGIT = np.float32(30)
TOTAL = 2.0**30  # what the sample's |g| sum to, and its h, as whole numbers


@step
def exp(x: np.float32) -> np.float32:
    """e^x to four digits, for |x| ≤ 30. Unlike libm's, it runs in vector instructions."""
    y = x * np.float32(1 / 64)
    y = np.float32(1) + y * (
        np.float32(1)
        + y * (np.float32(1 / 2) + y * (np.float32(1 / 6) + y * (np.float32(1 / 24) + y * np.float32(1 / 120))))
    )
    for _ in range(6):
        y *= y
    return y


@step
def quantity_gradients(margins: Singles, base: float, y: Singles, weights: Singles, g: Singles, h: Singles) -> None:
    squares = mass = 1e-30
    for i in range(y.size):
        g[i] = y[i] - np.float32(base) - margins[i]
        squares, mass = squares + np.float64(weights[i]) * g[i] * g[i], mass + weights[i]
    most = np.float32(OUTLIER * (squares / mass) ** 0.5)
    for i in range(y.size):
        g[i], h[i] = weights[i] * min(max(g[i], -most), most), weights[i]


@step
def logistic_gradients(margins: Singles, base: float, y: Singles, weights: Singles, g: Singles, h: Singles) -> None:
    for i in range(y.size):
        odds = exp(min(max(np.float32(base) + margins[i], -MOST_LOGIT), MOST_LOGIT))
        q = np.float32(1) / (np.float32(1) + odds)
        g[i], h[i] = weights[i] * q * (y[i] - (np.float32(1) - y[i]) * odds), weights[i] * odds * q * q


@step
def softmax_gradients(margins: Singles, base: Singles, y: Singles, weights: Singles, g: Singles, h: Singles) -> None:
    for i in range(y.size):
        highest, total = np.float32(-np.inf), np.float32(0)
        for c in range(base.size):
            highest = max(highest, base[c] + margins[i, c])
        for c in range(base.size):
            g[i, c] = exp(max(base[c] + margins[i, c] - highest, -MOST_LOGIT))
        for c in range(base.size):
            total += g[i, c]
        for c in range(base.size):
            p = g[i, c] / total
            g[i, c], h[i, c] = -weights[i] * p, weights[i] * p * (np.float32(1) - p)
        g[i, int(y[i])] += weights[i]


@kernel
def gradients(
    margins: Singles, base: Floats, y: Singles, weights: Singles, regression: bool
) -> tuple[Singles, Singles]:
    """g is minus the gradient of the loss at base + margins."""
    g, h = np.empty_like(margins), np.empty_like(margins)
    if base.size > 1:
        softmax_gradients(margins, base.astype(np.float32), y, weights, g, h)
    elif regression:
        quantity_gradients(margins.ravel(), base[0], y, weights, g.ravel(), h.ravel())
    else:
        logistic_gradients(margins.ravel(), base[0], y, weights, g.ravel(), h.ravel())
    return g, h


@kernel
def sample(g: Singles, h: Singles, wanted: float, evenness: float, seed: int) -> tuple[Indices, Ints, float, float]:
    """About `wanted` rows, each with a chance that grows with its |g|, and weighed up by that chance.

    Returns the rows; their h (the mean over the outputs) and g as int32, packed in pairs so that one addition serves
    two; the unit of h; and the gain in these units that a split of pure noise would have.
    """
    count, outputs = g.shape
    sizes, total = np.zeros(count, np.float32), 1e-30
    for i in range(count):
        for c in range(outputs):
            sizes[i] += abs(g[i, c])
        total += sizes[i]
    floor, factor = evenness * total / count, wanted / (total * (1 + evenness))
    rows, taken = np.empty(count + 1, np.int32), 0
    for i in range(count):
        sizes[i] = min((sizes[i] + floor) * factor, 1.0)
        rows[taken] = i
        taken += uniform(seed + i) < sizes[i]

    g_total = h_total = squares = 1e-30
    for i in rows[:taken]:
        for c in range(outputs):
            g_total, h_total = g_total + abs(g[i, c]) / sizes[i], h_total + h[i, c] / sizes[i]
            squares += (np.float64(g[i, c]) / sizes[i]) ** 2
    packed, g_scale, h_scale = np.zeros((taken, outputs // 2 * 2 + 2), np.int32), TOTAL / g_total, TOTAL / h_total
    for k in range(taken):
        i, curvature = rows[k], 0.0
        for c in range(outputs):
            packed[k, 1 + c], curvature = g[i, c] * g_scale / sizes[i], curvature + h[i, c]
        packed[k, 0] = 1 + curvature * h_scale / sizes[i]
    return rows[:taken], packed.view(np.int64), h_scale * outputs, squares * g_scale * g_scale / TOTAL


@kernel
def shuffled(count: int, seed: int) -> Ints:
    order = np.arange(count)
    for k in range(1, count):
        other = below(-seed - k, k + 1)
        order[k], order[other] = order[other], order[k]
    return order
