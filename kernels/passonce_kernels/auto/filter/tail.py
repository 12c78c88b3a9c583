"""The weights that have a mean w and a variance d each: those of words, and of other features without a position.

Long texts share a direction that a diagonal cannot see, so the filter learns on z - e Z, where e Z is the mean of the
words so far. That vector is dense. To keep a step sparse, w_j is stored as w_j + A d_j Z_j, and each output keeps
A (`drag`), W = sum w_j Z_j (`mean`) and Q = sum d_j Z_j^2 (`variance`). Only a row's own features lose variance.
"""

import numpy as np

from passonce_kernels.auto.filter.design import Design, fetch_coming
from passonce_kernels.compiler.jit import step
from passonce_kernels.compiler.simd import total
from passonce_kernels.compiler.sparse_simd import gather, load, not_negative, quad, scatter
from passonce_kernels.structured import Record, Records, record

CENTRING = record(drag=np.float64, mean=np.float64, variance=np.float64)


@step
def tail_moments(
    weights: Records, c: int, centring: Record, design: Design, example: Record
) -> tuple[float, float, float]:
    """The mean and the variance of output c's w.(z - e Z), and the overlap X = sum d_j z_j Z_j."""
    means = variances = overlaps = quad(0.0)
    for k in range(example.words_start, example.words_stop, 4):
        (w, d), z = gather(weights, design.word_slots, k, c), load(design.word_z, k)
        means, variances = means + w * z, variances + d * z * z
        overlaps = overlaps + d * z * load(design.word_sums, k)
    e, overlap = example.share, total(overlaps)
    mean = total(means) - centring.drag * overlap - e * centring.mean
    variance = total(variances) + e * (e * centring.variance - 2 * overlap)
    for entry in design.tail[example.tail_start : example.tail_stop]:
        weight = weights[entry.slot, c]
        mean += weight.mean * entry.z
        variance += weight.variance * entry.z * entry.z
    return mean, max(variance, 0.0), overlap


@step
def update_tail(weights: Records, c: int, z: Records, a: float, b: float) -> None:
    """w += a d z;  d -= b (d z)^2."""
    for entry in z:
        weight = weights[entry.slot, c]
        u = weight.variance * entry.z
        weight.mean, weight.variance = weight.mean + a * u, max(weight.variance - b * u * u, 0.0)


@step
def update_words(
    weights: Records, c: int, centring: Record, design: Design, example: Record, overlap: float, a: float, b: float
) -> None:
    """w += a d (z - e Z);  d -= b (d (z - e Z))^2;  and Z moves on, if the row joins it."""
    e, joins = example.share, example.joins
    drag, means, variances = centring.drag + a * e, quad(0.0), quad(0.0)
    for k in range(example.words_start, example.words_stop, 4):
        fetch_coming(weights, c, design, k)
        (stored, d), z = gather(weights, design.word_slots, k, c), load(design.word_z, k)
        before, move = load(design.word_sums, k), z * joins
        w, u, after = stored + d * (z * a - before * drag), d * (z - before * e), before + move
        narrower = not_negative(d - u * u * b)
        means, variances = means + w * move, variances + (narrower * after * after - d * before * before)
        scatter(weights, design.word_slots, k, c, w + narrower * after * drag, narrower)
    centring.mean += a * (overlap - e * centring.variance) + total(means)
    centring.drag, centring.variance = drag, centring.variance + total(variances)
