"""The net: three pooled convolutions and a hidden layer, which give scores for a window of 32 x 32 pixels."""

import numpy as np

from passonce.learners.convnet.layers import Layer, Perceptron
from passonce_kernels.arrays import Singles
from passonce_kernels.compiler.simd import LANES
from passonce_kernels.convnet.convolution import convolve, convolve_back
from passonce_kernels.convnet.descent import GRADIENT, SERVED, WORKING

WINDOW = 32  # pixels, which the layers bring down to 14, 6 and 2
STRIDE = 4  # pixels between the windows of a wider image
SIDES, MAPS, HIDDEN = (5, 3, 3), (32, 64, 128), 128


class Net(Perceptron):
    """Takes (images, WINDOW, width, 1 or 3), and scores each window of each. They share the work of their overlaps."""

    def __init__(self, outputs: int) -> None:
        super().__init__(4 * MAPS[-1], HIDDEN, outputs)
        shapes = [(maps // LANES, side**2 * below + 1, LANES) for side, below, maps in zip(SIDES, (3, *MAPS), MAPS)]
        self.layers[:0] = [Layer.random(*shapes[0], gain=3**0.5), *(Layer.random(*shape) for shape in shapes[1:])]
        self.layers[0].arrays[:, :, np.arange(shapes[0][1]) % 3 > 0] = 0  # so a net that saw no colour ignores it

    def forward(self, x: Singles, which: int) -> list[Singles]:
        trace, strides = [], _strides(x)
        for layer, side, stride in zip(self.layers, SIDES, strides):
            pooled, winners = convolve(x, layer[which], side, stride)
            trace += [x, winners]
            x = pooled
        apart = 2 // strides[-1]
        windows = np.concatenate([x[:, :, :-apart], x[:, :, apart:]], axis=3).swapaxes(1, 2)
        return trace + super().forward(np.ascontiguousarray(windows).reshape(-1, 4 * x.shape[3]), which)

    def backward(self, trace: list[Singles], slopes: Singles) -> Singles:
        strides, (images, rows, _, maps) = _strides(trace[0]), trace[5].shape
        windows = super().backward(trace, slopes).reshape(images, -1, rows, 2, maps).swapaxes(1, 2)
        apart, slopes = 2 // strides[-1], np.zeros_like(trace[5])
        slopes[:, :, :-apart] += windows[:, :, :, 0]
        slopes[:, :, apart:] += windows[:, :, :, 1]
        for n in reversed(range(len(SIDES))):
            layer, maps, winners = self.layers[n], trace[2 * n], trace[2 * n + 1]
            slopes = convolve_back(maps, layer[WORKING], SIDES[n], strides[n], winners, slopes, layer[GRADIENT])
        return slopes

    def filters(self, top: int) -> list[list[list[float]]]:
        """The first layer's, of brightness. The largest come first."""
        filters = self.layers[0][SERVED][:, :-1:3].swapaxes(1, 2).reshape(-1, SIDES[0], SIDES[0])
        return filters[np.argsort(-np.abs(filters).sum(axis=(1, 2)), kind="stable")[:top]].tolist()


def _strides(x: Singles) -> tuple[int, int, int]:
    """Along a line the last pools overlap, or else windows would be 8 pixels apart."""
    return 2, 2, 2 if x.shape[2] == WINDOW else 1
