"""A layer's weights, and how they learn."""

from typing import Self

import numpy as np

from passonce.state import State, Stored
from passonce_kernels.arrays import Singles
from passonce_kernels.compiler.simd import LANES
from passonce_kernels.convnet.dense import connect, connect_back
from passonce_kernels.convnet.descent import GRADIENT, SERVED, WORKING, Step, descend
from passonce_kernels.convnet.draws import uniforms

RATE, SETTLING, LEAST_RATE = 1.5e-3, 2000, 2e-4  # the rate falls as 1 / sqrt(steps), once they pass SETTLING
DECAY = 0.03  # times the rate
SQUARES_MEMORY = 1000  # steps
AVERAGED, LONGEST_AVERAGE = 0.1, 10_000  # a stream has no end to aim at, so this share of the steps is averaged
LARGEST = 1e3  # no weight gets this far, and so no sum overflows


class Layer:
    """Four arrays of one shape: the WORKING weights, their SERVED average, the GRADIENT and its mean SQUARES.

    The last axis fills whole lanes, and the one before it is the inputs and then the bias.
    """

    def __init__(self, weights: Singles) -> None:
        room = np.zeros(4 * weights.size + LANES, np.float32)
        start = -room.ctypes.data % 64 // 4  # so that no load spans two cache lines
        self.arrays = room[start : start + 4 * weights.size].reshape(4, *weights.shape)
        self.arrays[[WORKING, SERVED]] = weights

    @classmethod
    def random(cls, *shape: int, gain: float = 1.0) -> Self:
        """With the variance 2 / inputs, which a rectifier halves. Its shape is its seed."""
        size, inputs = int(np.prod(shape)), shape[-2] - 1
        weights = (2 * uniforms(size << 32, size).reshape(shape) - 1) * gain * (6 / inputs) ** 0.5
        weights[..., -1, :] = 0
        return cls(weights.astype(np.float32))

    def __getitem__(self, which: int) -> Singles:
        return self.arrays[which]

    def widened(self, outputs: int) -> "Layer":
        """With room for this many outputs. The new ones have no weights."""
        if (more := -(-outputs // LANES) * LANES - self.arrays.shape[-1]) <= 0:
            return self
        arrays = np.pad(self.arrays, ((0, 0), (0, 0), (0, more)))
        wider = Layer(arrays[WORKING])
        wider.arrays[:] = arrays
        return wider


class Perceptron:
    """One hidden layer of rectifiers. Subclasses put layers before it."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        self.layers = [Layer.random(inputs + 1, hidden), Layer(np.zeros((hidden + 1, LANES), np.float32))]
        self.steps = 0
        self.make_room(outputs)

    def make_room(self, outputs: int) -> None:
        self.layers[-1] = self.layers[-1].widened(outputs)

    def forward(self, x: Singles, which: int) -> list[Singles]:
        """What `backward` needs, and last of all the scores, (rows, outputs in whole lanes)."""
        hidden = connect(x, self.layers[-2][which], 0.0)
        return [x, hidden, connect(hidden, self.layers[-1][which], -np.inf)]

    def backward(self, trace: list[Singles], slopes: Singles) -> Singles:
        """Add to the gradients, given the loss's slope at each score of the working weights."""
        for layer, x in zip(self.layers[:-3:-1], trace[-2::-1]):
            slopes = connect_back(x, layer[WORKING], slopes, layer[GRADIENT])
        return slopes

    def descend(self, least_pull: float = 0.0, pace: float = 1.0) -> None:
        """Take a step, and move the served weights at least this share of the way to the working ones."""
        self.steps += 1
        rate = pace * max(RATE / (1 + self.steps / SETTLING) ** 0.5, LEAST_RATE)
        pull = max(1 / min(1 + AVERAGED * self.steps, LONGEST_AVERAGE), least_pull)
        step = Step(rate, DECAY * rate, 1 / min(self.steps, SQUARES_MEMORY), pull)
        for layer in self.layers:
            working, served, squares, gradient = layer.arrays.reshape(4, -1)
            descend(working, served, squares, gradient, step)

    def size(self) -> int:
        return sum(layer[WORKING].size for layer in self.layers)

    def state(self, gradient: bool = False) -> State:
        """The `gradient` is part of it if it is summed across calls."""
        parts = GRADIENT + gradient
        return {"steps": self.steps} | {str(n): layer.arrays[:parts] for n, layer in enumerate(self.layers)}

    def restore(self, stored: Stored, gradient: bool = False) -> None:
        self.steps = stored.count("steps")
        for n, layer in enumerate(self.layers):
            arrays = layer.arrays[: GRADIENT + gradient]
            arrays[:] = stored.array(str(n), np.float32, *arrays.shape, within=(-(LARGEST**6), LARGEST**6))
            stored.require(np.abs(arrays[[WORKING, SERVED]]).max() < LARGEST, str(n), "is out of range")
