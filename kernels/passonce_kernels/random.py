"""Random numbers drawn from a counter, so that a model's only random state is a count that it keeps anyway."""

import numpy as np

from passonce_kernels.compiler.jit import step


@step
def splitmix64(counter: int) -> np.uint64:
    """Output number `counter` of SplitMix64, from seed 0."""
    z = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@step
def uniform(counter: int) -> float:
    """A number in [0, 1)."""
    return float(splitmix64(counter) >> np.uint64(11)) * 2.0**-53


@step
def below(counter: int, bound: int) -> int:
    """A whole number in [0, bound)."""
    return int(uniform(counter) * bound)
