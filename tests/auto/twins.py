"""The stages of `auto` as dense NumPy equations, one example at a time. They share no code with the kernels."""

import numpy as np
from scipy.special import expit, softmax


def coin(t):
    z = (t + 1) * 0x9E3779B97F4A7C15 % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return ((z ^ z >> 31) >> 11) / 2**53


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
    return np.array([a, b]) * 0.64 / np.maximum(b * v, 0.64)


def regression_gains(error, v, noise, t):
    deviation = np.sqrt(noise * (1 + v))
    limit = max(10, v**-0.5) if abs(error) < 1000 * deviation else 10
    noise += (min(abs(error), 10 * deviation) ** 2 / (1 + v) - noise) / min(2 + t / 8, 1000)
    b = np.array([min(1, limit * deviation / abs(error)) / (1 + v)])
    return error * b, b, noise


def scaled(values, centre, scale, seen):
    """Each value's z and what the clip cut off, for a number that had `seen` deviations in the warm-up."""
    spread = 1.0
    for x in values:
        whole = (x - centre) / scale
        z = np.clip(whole, -8 * spread**0.5, 8 * spread**0.5)
        yield z, whole - z if abs(whole) < 1000 else 0.0
        if z:
            seen = min(seen + 1, 1000)
            spread = max(spread + (z * z - spread) / seen, 0.25)


def settled(values):
    """The centre and the scale of a number that first came after the warm-up."""

    def median(some):
        return np.sort(some)[(len(some) - 1) // 2]

    deviations = [abs(x - median(values[: min(n + 1, 15)])) for n, x in enumerate(values)]
    return median(values[:15]), 1.5 * median([size for size in deviations if size][:15])


def weighed_words(x, y, classes):
    """Each row's scaled words, and its evidence for the classes 1, 0, 2, 3, ...; two classes need only the first."""
    counts, ratios, due = np.zeros((x.shape[1], classes)), np.zeros((x.shape[1], classes)), np.zeros(x.shape[1])
    for row, label in zip(x, y):
        evidence = 2 * (row @ ratios) / (1 + row @ np.abs(ratios))
        yield (
            row * np.sqrt(0.5 + (ratios**2).mean(axis=1)),
            evidence[[1, 0, *range(2, classes)] if classes > 2 else [1]],
        )
        share = (counts.sum(axis=0) + 1) / (counts.sum() + classes)
        for j in np.flatnonzero(row):
            counts[j, label] += row[j]
            if counts[j].sum() > due[j]:
                ratios[j] = np.log((counts[j] / share + 1) / ((counts[j].sum() - counts[j]) / (1 - share) + 1))
                due[j] = counts[j].sum() * 9 / 8


class Filter:
    """The words of the tail are centred on their mean over the rows before."""

    def __init__(self, outputs, seats, slots, prior, regression, shared):
        self.w, self.tail, self.d = (
            np.zeros((outputs, seats)),
            np.zeros((outputs, slots)),
            np.full((outputs, slots), prior),
        )
        self.P = np.array([np.diag([10.0] + [prior] * (seats - 1))] * outputs)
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
                chance = np.where(np.arange(outputs) == top, 1, np.minimum(1, 16 * abs(truth(y, outputs) - p)))
            a, b = class_gains(p, y, k, v, 1 / chance) * (coin(t) < chance)
        self.w += a[:, None] * u
        self.tail += a[:, None] * self.d * centred
        self.d -= b[:, None] * (self.d * centred) ** 2 * (tail != 0)
        for c, gain in enumerate(np.full(outputs, b.mean()) if self.shared else b):
            f = min(1, 8 * gain * v_block[c])
            if coin(t) < chance[c] * f:
                self.P[c] -= np.outer(u[c], u[c]) / (f / gain + (1 - f) * v_block[c])
        self.total += tail * is_word
        return m, v[top]


def race(margins, variances, y, handicaps):
    """The leader and the temperatures before each example, and the scores at the end. Margins are (runners, n, c)."""
    runners, count, outputs = margins.shape
    tau, curvature, scores = np.ones(runners), np.zeros(runners), np.zeros(runners)
    leaders, temperatures = [], []
    for i in range(count):
        leaders.append(np.argmin(scores + handicaps * scores**0.5))
        temperatures.append(tau.copy())
        for n in range(runners):
            logits = moderation(variances[n, i], outputs) * margins[n, i]
            logits = np.append(0, logits) if outputs == 1 else logits
            q = softmax(tau[n] * logits)
            scores[n] = scores[n] * i / (i + 1) - np.log(q[y[i]])
            curvature[n] = curvature[n] * i / (i + 1) + q @ (logits - q @ logits) ** 2
            tau[n] = np.clip(tau[n] + (logits[y[i]] - q @ logits) / (curvature[n] + 100), 1, 2)
    return np.array(leaders), np.array(temperatures), scores


def tracked(z, margins, variances, y, drifts, regression):
    """A tracker's margins before each example."""
    outputs, noise = margins.shape[1], 1.0
    offsets, spreads = np.zeros((2, outputs, z.shape[1]))
    steps = np.array([drifts[0]] + [drifts[1]] * (z.shape[1] - 1))
    for t, row in enumerate(z):
        m, v = margins[t] + offsets @ row, variances[t] + spreads @ row**2
        yield m
        if regression:
            a, b, noise = regression_gains(y[t] - m[0], v[0], noise, t)
        else:
            k = moderation(v[m.argmax()], outputs)
            a, b = class_gains(chances(k * m), y[t], k, v)
        offsets += a[:, None] * spreads * row
        spreads = np.minimum(spreads + (steps - b[:, None] * (spreads * row) ** 2) * (row != 0), 1000)


def lbfgs(x, y, outputs, prior, memory, regression):
    """The weights after whole batches of 32, with the inverse Hessian built as a matrix by the BFGS formula."""
    size = x.shape[1] * outputs
    w, s, pairs = np.zeros(size), np.zeros(size), []
    for t in range(32, len(x) + 1, 32):
        gradient, hessian = w / (prior * t), np.eye(size) * (1 / (prior * t) + 0.01)
        for row, label in zip(x[t - 32 : t], y[t - 32 : t]):
            m = row @ w.reshape(-1, outputs)
            p = m if regression else chances(m)
            gradient += np.kron(row, p - truth(label, outputs)) / 32
            hessian += np.kron(np.outer(row, row), 1.0 if regression else np.diag(p) - np.outer(p, p)) / 32
        pairs = [*pairs, (s, hessian @ s)][-memory:] if s.any() else pairs
        inverse = np.eye(size) * (np.mean([a @ b / (b @ b) for a, b in pairs]) if pairs else 0.01 / 0.3)
        for a, b in pairs:
            left = np.eye(size) - np.outer(a, b) / (a @ b)
            inverse = left @ inverse @ left.T + np.outer(a, a) / (a @ b)
        s = -0.3 * 16 / (16 + t / 32) * inverse @ gradient
        w = w + s
    return w.reshape(-1, outputs)
