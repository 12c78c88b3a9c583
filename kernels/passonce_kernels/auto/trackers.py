"""Diagonal filters whose weights take a random walk. Each learns offsets to the filter's block, unseen by it."""

from typing import NamedTuple

from passonce_kernels.arrays import Floats
from passonce_kernels.auto.filter.design import Design
from passonce_kernels.auto.links import class_gains, moderation, regression_gains, residual, squash, top_of
from passonce_kernels.compiler.jit import step
from passonce_kernels.compiler.sparse_simd import at_most, load, quad, store
from passonce_kernels.structured import Records

MOST_VARIANCE = 1000.0
TOGETHER = 4  # trackers, at most: they are the lanes of a quad
MEAN, VARIANCE = range(2)


class Walks(NamedTuple):
    drifts: Floats  # (2, TOGETHER): the variance of a step of the bias, and of any other weight
    noises: Floats  # by tracker
    moments: Floats  # scratch, (outputs, 2, TOGETHER): the offset and variance of a margin; or its gains
    scratch: Floats  # (3, outputs)


@step
def offset_moments(offsets: Floats, z: Records, moments: Floats) -> None:
    """`offsets` is (outputs, positions, 2, TOGETHER). A feature that joined the block after they were made has none."""
    outputs, positions = offsets.shape[:2]
    for c in range(outputs):
        mean = variance = quad(0.0)
        for entry in z:
            if entry.position < positions:
                at = 2 * TOGETHER * (c * positions + entry.position)
                mean = mean + load(offsets, at) * entry.z
                variance = variance + load(offsets, at + TOGETHER) * entry.z * entry.z
        store(moments, 2 * TOGETHER * c, mean)
        store(moments, 2 * TOGETHER * c + TOGETHER, variance)


@step
def walk(offsets: Floats, z: Records, gains: Floats, drifts: Floats) -> None:
    """o += a D z;  D += q - b (D z)^2."""
    outputs, positions = offsets.shape[:2]
    for c in range(outputs):
        a, b = load(gains, 2 * TOGETHER * c), load(gains, 2 * TOGETHER * c + TOGETHER)
        for entry in z:
            at = 2 * TOGETHER * (c * positions + entry.position)
            variance, drift = load(offsets, at + TOGETHER), load(drifts, TOGETHER * (entry.position > 0))
            u = variance * entry.z
            store(offsets, at, load(offsets, at) + a * u)
            store(offsets, at + TOGETHER, at_most(variance - b * u * u + drift, MOST_VARIANCE))


@step
def corrections(
    walks: Walks, offsets: Floats, design: Design, margins: Floats, beliefs: Records, regression: bool, out: Floats
) -> None:
    """By how much each tracker would change the filter's `margins`, once both are moderated."""
    moments, outputs = walks.moments, margins.shape[1]
    for i in range(beliefs.size):
        example, before = design.examples[i], moderation(beliefs[i].variance, outputs)
        offset_moments(offsets, design.block[example.block_start : example.block_stop], moments)
        for n in range(walks.noises.size):
            m = out[n, i]
            for c in range(outputs):
                m[c] = moments[c, MEAN, n] if regression else margins[i, c] + moments[c, MEAN, n]
            if not regression:
                after = moderation(beliefs[i].variance + moments[top_of(m), VARIANCE, n], outputs)
                for c in range(outputs):
                    m[c] = after * m[c] - before * margins[i, c]


@step
def track(
    walks: Walks,
    offsets: Floats,
    design: Design,
    labels: Records,
    margins: Floats,
    beliefs: Records,
    regression: bool,
    out: Floats,
) -> None:
    """Learn each example. Unless `out` is empty, first write there what `corrections` would."""
    drifts, noises, moments, scratch = walks
    m, v, p = scratch[0], scratch[1], scratch[2]
    for i in range(beliefs.size):
        example, label, variance = design.examples[i], labels[i], beliefs[i].variance
        z = design.block[example.block_start : example.block_stop]
        offset_moments(offsets, z, moments)
        for n in range(noises.size):
            for c in range(m.size):
                m[c], v[c] = margins[i, c] + moments[c, MEAN, n], variance + moments[c, VARIANCE, n]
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
                    error = label.y - m[0]
                    a, b, noises[n] = regression_gains(error, v_top, noises[n], label.weight, label.ties, label.t)
                else:
                    a, b = class_gains(residual(p, c, label.y), p[c], k, v[c], 1.0, label.weight)
                moments[c, 0, n], moments[c, 1, n] = a, b
        if label.importance:
            walk(offsets, z, moments, drifts)
