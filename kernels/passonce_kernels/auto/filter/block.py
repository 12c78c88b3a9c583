"""The weights whose covariance P is kept in full. `z` is an example's BLOCK_ENTRY entries."""

import math

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import step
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
    for j in range(u.size):
        u[j] = covariance[0, j]
    whole = z.size - (z.size - 1) % 3
    for k in range(1, whole, 3):  # three rows at a time, since storing u costs as much as reading a row
        a, b, c = z[k].z, z[k + 1].z, z[k + 2].z
        first, second, third = covariance[z[k].position], covariance[z[k + 1].position], covariance[z[k + 2].position]
        for j in range(u.size):
            u[j] = u[j] + a * first[j] + b * second[j] + c * third[j]
    for k in range(whole, z.size):
        add_scaled(u, z[k].z, covariance[z[k].position])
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
