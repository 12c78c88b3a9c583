"""Diagonal filters whose weights take a random walk. Each learns offsets to the filter's block, unseen by it."""

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.auto.filter.design import Design
from passonce_kernels.auto.links import class_gains, moderation, regression_gains, residual, squash, top_of
from passonce_kernels.compiler.jit import step
from passonce_kernels.structured import Records, record

MOST_VARIANCE = 1000.0

TRACKER = record(
    bias_drift=np.float64,  # the variance of a step of the walk
    drift=np.float64,
    noise=np.float64,
)


@step
def offset_moments(offsets: Records, z: Records) -> tuple[float, float]:
    """A feature that joined the block after these offsets were made has none."""
    mean = variance = 0.0
    for entry in z:
        if entry.position < offsets.size:
            mean += offsets[entry.position].mean * entry.z
            variance += offsets[entry.position].variance * entry.z * entry.z
    return mean, variance


@step
def walk(offsets: Records, z: Records, a: float, b: float, bias_drift: float, drift: float) -> None:
    """o += a D z;  D += q - b (D z)^2."""
    for entry in z:
        offset = offsets[entry.position]
        u = offset.variance * entry.z
        offset.mean += a * u
        offset.variance = min(offset.variance - b * u * u + (drift if entry.position else bias_drift), MOST_VARIANCE)


@step
def corrections(
    offsets: Records, design: Design, margins: Floats, beliefs: Records, v: Floats, regression: bool, out: Floats
) -> None:
    """By how much each tracker would change the filter's `margins`, once both are moderated. `v` is scratch.

    `offsets` is WEIGHT, (trackers, outputs, positions).
    """
    for i in range(beliefs.size):
        example = design.examples[i]
        z, before = design.block[example.block_start : example.block_stop], moderation(beliefs[i].variance, v.size)
        for n in range(offsets.shape[0]):
            m = out[n, i]
            for c in range(v.size):
                offset, v[c] = offset_moments(offsets[n, c], z)
                m[c] = offset if regression else margins[i, c] + offset
            if not regression:
                after = moderation(beliefs[i].variance + v[top_of(m)], v.size)
                for c in range(v.size):
                    m[c] = after * m[c] - before * margins[i, c]


@step
def track(
    trackers: Records,
    offsets: Records,
    design: Design,
    labels: Records,
    margins: Floats,
    beliefs: Records,
    scratch: Floats,
    regression: bool,
    out: Floats,
) -> None:
    """Learn each example. Unless `out` is empty, first write there what `corrections` would."""
    m, v, p = scratch[0], scratch[1], scratch[2]
    for i in range(beliefs.size):
        example, label, variance = design.examples[i], labels[i], beliefs[i].variance
        z = design.block[example.block_start : example.block_stop]
        for n in range(trackers.size):
            tracker = trackers[n]
            for c in range(m.size):
                offset, own_variance = offset_moments(offsets[n, c], z)
                m[c], v[c] = margins[i, c] + offset, variance + own_variance
            v_top = v[top_of(m)]
            k = 1.0 if regression else moderation(v_top, m.size)
            for c in range(m.size if out.size else 0):
                out[n, i, c] = k * m[c] - margins[i, c] * (1.0 if regression else moderation(variance, m.size))
            if not label.importance:
                continue
            if not regression:
                squash(m, k, p)
            for c in range(m.size):
                if regression:
                    error, noise = label.y - m[0], tracker.noise
                    a, b, tracker.noise = regression_gains(error, v_top, noise, label.weight, label.ties, label.t)
                else:
                    a, b = class_gains(residual(p, c, label.y), p[c], k, v[c], 1.0, label.weight)
                walk(offsets[n, c], z, a, b, tracker.bias_drift, tracker.drift)
