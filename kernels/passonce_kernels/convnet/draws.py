"""Random numbers that are the same in every release of NumPy."""

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import kernel
from passonce_kernels.random import uniform


@kernel
def uniforms(first: int, count: int) -> Floats:
    out = np.empty(count)
    for n in range(count):
        out[n] = uniform(first + n)
    return out
