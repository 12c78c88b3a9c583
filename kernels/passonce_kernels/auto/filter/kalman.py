"""A Kalman filter over the weights: second-order SGD whose gain matrix is the posterior covariance."""

from typing import NamedTuple

from passonce_kernels.arrays import Floats
from passonce_kernels.auto.filter.block import add_scaled, block_variance, dot, narrow
from passonce_kernels.auto.filter.design import Design
from passonce_kernels.auto.filter.tail import tail_moments, update_tail, update_words
from passonce_kernels.auto.links import class_gains, moderation, regression_gains, residual, squash, top_of
from passonce_kernels.compiler.jit import step
from passonce_kernels.random import uniform
from passonce_kernels.structured import Records

CLASS_THINNING = 16.0  # a class with residual r learns with probability 16 |r|


class Posterior(NamedTuple):
    means: Floats  # (outputs, positions)
    covariances: Floats  # (outputs, positions, positions), or one for all outputs
    tail: Records  # WEIGHT, (slots or more, outputs or more)
    centring: Records  # CENTRING, (outputs,)
    noise: Floats  # one number
    thinning: float
    scratch: Floats  # (3, outputs)
    u: Floats  # scratch, (positions,)


@step
def run_filter(
    posterior: Posterior, design: Design, labels: Records, margins: Floats, beliefs: Records, regression: bool
) -> None:
    """Write down the margins of each example and their variance; then learn its label, if any."""
    means, covariances, tail, centring, noise, thinning, scratch, u = posterior
    p, tail_variances, overlaps = scratch[0], scratch[1], scratch[2]
    outputs = p.size
    shared = covariances.shape[0] < outputs
    for i in range(beliefs.size):
        example, m = design.examples[i], margins[i]
        z_block = design.block[example.block_start : example.block_stop]
        z_tail = design.tail[example.tail_start : example.tail_stop]
        for c in range(outputs):
            m[c], tail_variances[c], overlaps[c] = tail_moments(tail, c, centring[c], design, example)
            m[c] += dot(means[c], z_block)
        top = top_of(m)
        v_block = block_variance(covariances[0 if shared else top], z_block, u)
        v = v_block + tail_variances[top]
        beliefs[i].variance, beliefs[i].noise = v, noise[0]
        if not labels.size:
            continue

        label = labels[i]
        coin, k, mean_b = uniform(label.t + 1), moderation(v, outputs), 0.0
        if not regression:
            squash(m, k, p)
        for n in range(outputs):
            c = top + n - outputs * (top + n >= outputs)  # the top class first, as its u is at hand
            r, a, b = residual(p, c, label.y), 0.0, 0.0
            chance = 1.0 if shared or n == 0 else min(1.0, CLASS_THINNING * abs(r) * max(label.weight, 1.0))
            if coin < chance:
                if n and not shared:
                    v_block = block_variance(covariances[c], z_block, u)
                if regression:
                    a, b, noise[0] = regression_gains(label.y - m[0], v, noise[0], label.weight, label.ties, label.t)
                else:
                    a, b = class_gains(r, p[c], k, v_block + tail_variances[c], 1 / chance, label.weight)
                add_scaled(means[c], a, u)
                update_tail(tail, c, z_tail, a, b)
                mean_b += b / outputs
                if not shared or n == outputs - 1:
                    narrow(
                        covariances[0 if shared else c], u, mean_b if shared else b, v_block, thinning, coin / chance
                    )
            if example.words_stop > example.words_start and (coin < chance or example.share > 0):
                update_words(tail, c, centring[c], design, example, overlaps[c], a, b)
