"""The stages of `auto` as dense NumPy equations, one example at a time. They share only constants with the kernels."""

import numpy as np
from scipy.special import expit, softmax

from passonce.learners.auto.filter.kalman import BIAS_PRIOR, THINNING
from passonce_kernels.auto.filter.kalman import CLASS_THINNING
from passonce_kernels.auto.filter.lbfgs import BATCH, DAMPING, FIRST_RATE, GAIN, PATIENCE
from passonce_kernels.auto.filter.scaling import CLIP, LEAST_SPREAD, MEMORY, SAMPLES, WIDTH
from passonce_kernels.auto.filter.words import FLOOR, STALE
from passonce_kernels.auto.links import MOST_INFORMATION, NOISE_MEMORY, NOISE_SHARE, OUTLIER, WILD
from passonce_kernels.random import uniform


def moderation(v, outputs):
    return (1 + np.pi * v / (8 if outputs == 1 else 4)) ** -0.5


def chances(logits):
    return expit(logits) if logits.size == 1 else softmax(logits)


def truth(y, outputs):
    return np.array([y]) if outputs == 1 else np.eye(outputs)[int(y)]


def log_loss(logits, y):
    return -np.log(softmax(np.append(0, logits) if logits.size == 1 else logits)[int(y)])


def class_gains(p, y, k, v, times=1.0):
    a, b = times * k * (truth(y, p.size) - p), times * k * k * p * (1 - p)
    return np.array([a, b]) * MOST_INFORMATION / np.maximum(b * v, MOST_INFORMATION)


def regression_gains(error, v, noise, t):
    deviation = np.sqrt(noise * (1 + v))
    limit = max(OUTLIER, v**-0.5) if abs(error) < WILD * deviation else OUTLIER
    noise += (min(abs(error), OUTLIER * deviation) ** 2 / (1 + v) - noise) / min(2 + t * NOISE_SHARE, NOISE_MEMORY)
    b = np.array([min(1, limit * deviation / abs(error)) / (1 + v)])
    return error * b, b, noise


def scaled(values, centre, scale, seen):
    """Each value's z and what the clip cut off, for a number that had `seen` deviations in the warm-up."""
    spread = 1.0
    for x in values:
        whole = (x - centre) / scale
        z = np.clip(whole, -CLIP * spread**0.5, CLIP * spread**0.5)
        yield z, whole - z if abs(whole) < WILD else 0.0
        if z:
            seen = min(seen + 1, MEMORY)
            spread = max(spread + (z * z - spread) / seen, LEAST_SPREAD)


def settled(values):
    """The centre and the scale of a number that first came after the warm-up."""

    def median(some):
        return np.sort(some)[(len(some) - 1) // 2]

    deviations = [abs(x - median(values[: min(n + 1, SAMPLES)])) for n, x in enumerate(values)]
    return median(values[:SAMPLES]), WIDTH * median([size for size in deviations if size][:SAMPLES])


def weighed_words(x, y, classes):
    """Each row's scaled words, and its evidence for the classes 1, 0, 2, 3, ...; two classes need only the first."""
    counts, ratios, due = np.zeros((x.shape[1], classes)), np.zeros((x.shape[1], classes)), np.zeros(x.shape[1])
    for row, label in zip(x, y):
        evidence = 2 * (row @ ratios) / (1 + row @ np.abs(ratios))
        yield (
            row * np.sqrt(FLOOR + (ratios**2).mean(axis=1)),
            evidence[[1, 0, *range(2, classes)] if classes > 2 else [1]],
        )
        share = (counts.sum(axis=0) + 1) / (counts.sum() + classes)
        for j in np.flatnonzero(row):
            counts[j, label] += row[j]
            if counts[j].sum() > due[j]:
                ratios[j] = np.log((counts[j] / share + 1) / ((counts[j].sum() - counts[j]) / (1 - share) + 1))
                due[j] = counts[j].sum() * (1 + STALE)


class Filter:
    """The words of the tail are centred on their mean over the rows before."""

    def __init__(self, outputs, positions, slots, prior, regression, shared):
        self.w, self.tail, self.d = (
            np.zeros((outputs, positions)),
            np.zeros((outputs, slots)),
            np.full((outputs, slots), prior),
        )
        self.P = np.array([np.diag([BIAS_PRIOR] + [prior] * (positions - 1))] * outputs)
        self.total, self.noise, self.regression, self.shared = np.zeros(slots), 1.0, regression, shared

    def learn(self, z, tail, is_word, y, t):
        centred, outputs = tail - self.total / (t + 1), len(self.w)
        m, u = self.w @ z + self.tail @ centred, self.P @ z
        v_block, top = u @ z, m.argmax()
        v, chance = v_block + self.d @ centred**2, np.ones(outputs)
        if self.regression:
            a, b, self.noise = regression_gains(y - m[0], v[0], self.noise, t)
        else:
            k = moderation(v[top], outputs)
            p = chances(k * m)
            if not self.shared:
                chance = np.where(
                    np.arange(outputs) == top, 1, np.minimum(1, CLASS_THINNING * abs(truth(y, outputs) - p))
                )
            a, b = class_gains(p, y, k, v, 1 / chance) * (uniform(t + 1) < chance)
        self.w += a[:, None] * u
        self.tail += a[:, None] * self.d * centred
        self.d -= b[:, None] * (self.d * centred) ** 2 * (tail != 0)
        for c, gain in enumerate(np.full(outputs, b.mean()) if self.shared else b):
            f = min(1, THINNING * gain * v_block[c])
            if uniform(t + 1) < chance[c] * f:
                self.P[c] -= np.outer(u[c], u[c]) / (f / gain + (1 - f) * v_block[c])
        self.total += tail * is_word
        return m, v[top]


def race(margins, variances, y):
    """The leader before each example, and the scores at the end. Margins are (runners, n, outputs)."""
    runners, count, outputs = margins.shape
    scores, leaders = np.zeros(runners), []
    for i in range(count):
        leaders.append(scores.argmin())
        losses = [log_loss(moderation(variances[n, i], outputs) * margins[n, i], y[i]) for n in range(runners)]
        scores = scores * i / (i + 1) + losses
    return np.array(leaders), scores


def tracked(z, margins, variances, y, drifts, regression):
    """A tracker's moderated margins before each example."""
    outputs, noise = margins.shape[1], 1.0
    offsets, spreads = np.zeros((2, outputs, z.shape[1]))
    steps = np.array([drifts[0]] + [drifts[1]] * (z.shape[1] - 1))
    for t, row in enumerate(z):
        m, v = margins[t] + offsets @ row, variances[t] + spreads @ row**2
        yield m if regression else m * moderation(v[m.argmax()], outputs)
        if regression:
            a, b, noise = regression_gains(y[t] - m[0], v[0], noise, t)
        else:
            k = moderation(v[m.argmax()], outputs)
            a, b = class_gains(chances(k * m), y[t], k, v)
        offsets += a[:, None] * spreads * row
        spreads = spreads + (steps - b[:, None] * (spreads * row) ** 2) * (row != 0)


def lbfgs(x, y, outputs, prior, memory, regression):
    """The weights after whole batches, with the inverse Hessian built as a matrix by the BFGS formula."""
    size = x.shape[1] * outputs
    w, s, pairs = np.zeros(size), np.zeros(size), []
    for t in range(BATCH, len(x) + 1, BATCH):
        gradient, hessian = w / (prior * t), np.eye(size) * (1 / (prior * t) + DAMPING)
        for row, label in zip(x[t - BATCH : t], y[t - BATCH : t]):
            m = row @ w.reshape(-1, outputs)
            p = m if regression else chances(m)
            gradient += np.kron(row, p - truth(label, outputs)) / BATCH
            hessian += np.kron(np.outer(row, row), 1.0 if regression else np.diag(p) - np.outer(p, p)) / BATCH
        pairs = [*pairs, (s, hessian @ s)][-memory:] if s.any() else pairs
        inverse = np.eye(size) * (np.mean([a @ b / (b @ b) for a, b in pairs]) if pairs else FIRST_RATE / GAIN)
        for a, b in pairs:
            left = np.eye(size) - np.outer(a, b) / (a @ b)
            inverse = left @ inverse @ left.T + np.outer(a, a) / (a @ b)
        s = -GAIN * PATIENCE / (PATIENCE + t / BATCH) * inverse @ gradient
        w = w + s
    return w.reshape(-1, outputs)
