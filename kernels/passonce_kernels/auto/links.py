"""From margins m with variance v to a prediction, and from a label to the gains (a, b) of the step

    w += a P z        P -= b (P z)(P z)'

One margin is a regression or the logit of class 1; several are a softmax.
"""

import math

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import step
from passonce_kernels.structured import Record

MOST_LOGIT = 35.0
MOST_INFORMATION = 0.64  # b v; for one logit it cannot exceed 2 / pi
OUTLIER = 10.0  # standard deviations
WILD = 1000.0  # standard deviations, past which a value is taken for a mistake
NOISE_SHARE, NOISE_MEMORY = 1 / 8, 1000.0  # the latest examples that the noise is a mean of; the first ones mislead
LEAST_NOISE = 1e-12


@step
def clip(x: float, limit: float) -> float:
    return -limit if x < -limit else limit if x > limit else x


@step
def top_of(m: Floats) -> int:
    top = 0
    for c in range(1, m.size):
        if m[c] > m[top]:
            top = c
    return top


@step
def moderation(v: float, outputs: int) -> float:
    """MacKay's k: sigmoid(k m) is about the mean of the sigmoid over a Gaussian margin."""
    return 1 / math.sqrt(1 + math.pi * v * (0.125 if outputs == 1 else 0.25))


@step
def squash(m: Floats, k: float, p: Floats) -> None:
    """p = sigmoid(k m) or softmax(k m)."""
    if m.size == 1:
        p[0] = 1 / (1 + math.exp(-clip(k * m[0], MOST_LOGIT)))
        return
    highest, total = m[top_of(m)], 0.0
    for c in range(m.size):
        p[c] = math.exp(max(k * (m[c] - highest), -MOST_LOGIT))
        total += p[c]
    for c in range(m.size):
        p[c] /= total


@step
def residual(p: Floats, c: int, y: float) -> float:
    return (y if p.size == 1 else 1.0 if y == c else 0.0) - p[c]


@step
def log_loss(p: Floats, y: float) -> float:
    return -math.log(p[int(y)] if p.size > 1 else p[0] if y else 1 - p[0])


@step
def class_gains(r: float, p: float, k: float, v: float, times: float, weight: float) -> tuple[float, float]:
    """For an output with probability p and residual r, which stands in for `times` examples that were passed over."""
    a, b = times * k * r, times * k * k * p * (1 - p)
    if b * v > MOST_INFORMATION:
        a, b = a * MOST_INFORMATION / (b * v), MOST_INFORMATION / v
    if weight == 1:
        return a, b
    gain = weight / (1 + (weight - 1) * b * v)
    reach = math.log((1 + weight) / max(1 - abs(r), 1e-15)) / (k * v)  # about as far as that many repeats would go
    return clip(gain * a, max(abs(a), reach)), gain * b


@step
def spread_of(belief: Record) -> float:
    """The squared error that a regression expects."""
    return belief.noise * (1 + belief.variance)


@step
def regression_gains(
    error: float, v: float, noise: float, weight: float, ties: float, t: int
) -> tuple[float, float, float]:
    """The gains, and the new noise, after t examples.

    An outlier counts as if it lay OUTLIER deviations away, or else as far as moves its own margin by one deviation of
    that margin. So the clip widens as the weights settle, and a skewed label's mean is found in the end. It narrows the
    variance only by the share that was believed, so a rare feature with a huge effect goes on being learned.
    After a run of ties the clip is wider: where nearly every label is 0, the rest are not outliers.
    """
    deviation = math.sqrt(noise * (1 + v) * (1 + ties))
    tame = clip(error, OUTLIER * deviation)
    b = weight / (1 + weight * v)
    a = tame * b
    if tame != error:
        reach = max(OUTLIER, 1 / math.sqrt(max(weight, 1.0) * v)) if abs(error) < WILD * deviation else OUTLIER
        a = clip(error, reach * deviation) * b
        b = a / error
    noise += min(weight, 1.0) * (tame * tame / (1 + v) - noise) / min(2 + t * NOISE_SHARE, NOISE_MEMORY)
    return a, b, max(noise, LEAST_NOISE)
