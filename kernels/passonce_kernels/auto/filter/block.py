"""The weights whose covariance P is kept in full. `z` is an example's BLOCK_ENTRY entries."""

import math

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import step
from passonce_kernels.compiler.simd import LANES, load, store
from passonce_kernels.structured import Records


@step
def add_scaled(total: Floats, factor: float, x: Floats) -> None:
    for j in range(total.size):
        total[j] += factor * x[j]


@step
def dot(w: Floats, z: Records) -> float:
    total = 0.0
    for entry in z:
        total += w[entry.position] * entry.z
    return total


@step
def block_variance(covariance: Floats, z: Records, u: Floats) -> float:
    """Set u = P z, and return z.u. The first entry of z is the bias."""
    if u.size < LANES:
        for j in range(u.size):
            u[j] = covariance[0, j]
        for entry in z[1:]:
            add_scaled(u, entry.z, covariance[entry.position])
    else:
        for start in range(0, u.size, LANES):
            j = min(start, u.size - LANES)  # the last lanes overlap those before
            sums = load(covariance, j)
            for entry in z[1:]:
                sums = sums + load(covariance, entry.position * u.size + j) * entry.z
            store(u, j, sums)
    return max(dot(u, z), 0.0)


@step
def narrow(covariance: Floats, u: Floats, b: float, variance: float, thinning: float, coin: float) -> None:
    """P -= b u u', thinned: with probability f the example's information is added 1/f times. Spoils `u`.

    An example that removes the share h of its own variance has f = thinning * h, so surprises always count while
    the number of these O(B^2) updates grows only as B ln t. Subtracting x x' keeps P exactly symmetric.
    """
    h = b * variance
    f = min(1.0, thinning * h)
    if coin < f:
        size = math.sqrt(b / (f * (1 - h) + h))
        for j in range(u.size):
            u[j] *= size
        for j in range(u.size):
            add_scaled(covariance[j], -u[j], u)
