"""A convolution, a 2 x 2 maximum and a rectifier in one, on maps of the shape (images, rows, columns, channels).

The weights are (blocks, taps + 1, LANES): a block is LANES filters, and its last row their biases. The taps run over
rows, columns and channels. Maps with one channel meet only the first channel's taps, as if the others were zero.

A pool starts at every second row and at every `stride`-th column.
"""

import numpy as np

from passonce_kernels.arrays import Singles
from passonce_kernels.compiler.jit import kernel
from passonce_kernels.compiler.simd import LANES, fma, load, singles, store, where


@kernel
def convolve(maps: Singles, weights: Singles, side: int, stride: int) -> tuple[Singles, Singles]:
    """The pooled maps, and which of its four places won each pool. The four sums never leave the registers."""
    images, height, width, channels = maps.shape
    blocks, taps = len(weights), weights.shape[1] - 1
    rows, columns = (height - side + 1) // 2, (width - side - 1) // stride + 1
    pooled = np.empty((images, rows, columns, blocks * LANES), np.float32)
    winners = np.empty_like(pooled)
    x, down, run, skip = maps.ravel(), width * channels, side * channels, taps // (side * side * channels) * LANES
    for image in range(images):
        for block in range(blocks):
            bias = load(weights, (block * (taps + 1) + taps) * LANES)
            for row in range(rows):
                for column in range(columns):
                    a = b = c = d = bias
                    tap = block * (taps + 1) * LANES
                    for line in range(side):
                        start = (image * height + 2 * row + line) * down + stride * column * channels
                        for at in range(start, start + run):
                            w = load(weights, tap)
                            a = fma(w, x[np.uint64(at)], a)  # unsigned, so that no index is tested for its sign
                            b = fma(w, x[np.uint64(at + channels)], b)
                            c = fma(w, x[np.uint64(at + down)], c)
                            d = fma(w, x[np.uint64(at + down + channels)], d)
                            tap += skip
                    upper, lower = where(b > a, b, a), where(d > c, d, c)
                    best = where(lower > upper, lower, upper)
                    winner = where(lower > upper, where(d > c, singles(3), 2), where(b > a, singles(1), 0))
                    out = (((image * rows + row) * columns + column) * blocks + block) * LANES
                    store(pooled, out, where(best > 0, best, 0))
                    store(winners, out, winner)
    return pooled, winners


@kernel
def convolve_back(
    maps: Singles, weights: Singles, side: int, stride: int, winners: Singles, slopes: Singles, gradient: Singles
) -> Singles:
    """Add to the weights' gradient, given the loss's slope at each pool's winner, and return the slopes of the maps.

    Only one place in four wins, and half of those are rectified, so visiting the rest takes an eighth of the products.
    Maps of fewer than LANES channels are pixels, which get no slopes.
    """
    images, height, width, channels = maps.shape
    _, rows, columns, count = slopes.shape
    taps, down, run = weights.shape[1] - 1, width * channels, side * channels
    skip, wide, inner = taps // (side * run), (run + LANES - 1) // LANES * LANES, channels >= LANES
    x = np.zeros(maps.size + LANES, np.float32)  # whole lanes are read, even at the very end
    below = np.zeros(maps.shape, np.float32)
    filters, sums = np.zeros((count, side, wide), np.float32), np.zeros((count, side, wide), np.float32)
    for at, value in enumerate(maps.flat):
        x[at] = value
    for f in range(count):
        for line in range(side):
            for k in range(run):
                filters[f, line, k] = weights[f // LANES, (line * run + k) * skip, f % LANES]
    starts, alive = np.empty(rows * columns, np.int64), np.empty(rows * columns, np.float32)
    for image in range(images):
        for f in range(count):
            found = 0
            for row in range(rows):
                for column in range(columns):
                    winner, slope = int(winners[image, row, column, f]), slopes[image, row, column, f]
                    start = (image * height + 2 * row + (winner >> 1)) * down
                    starts[np.uint64(found)] = start + (stride * column + (winner & 1)) * channels
                    alive[np.uint64(found)] = slope
                    found += slope != 0  # with no branch, since none could be predicted
            for n in range(found):
                gradient[f // LANES, taps, f % LANES] += alive[n]
            for line in range(side if found else 0):
                for k in range(0, wide, LANES):
                    tap = (f * side + line) * wide + k
                    w, total = load(filters, tap), load(sums, tap)
                    for n in range(found):
                        at, lanes = starts[n] + line * down + k, singles(alive[n])
                        total = fma(lanes, load(x, at), total)
                        if inner:
                            store(below, at, fma(lanes, w, load(below, at)))
                    store(sums, tap, total)
    for f in range(count):
        for line in range(side):
            for k in range(run):
                gradient[f // LANES, (line * run + k) * skip, f % LANES] += sums[f, line, k]
    for at in range(0, maps.size if inner else 0, LANES):
        store(below, at, where(load(x, at) > 0, load(below, at), 0))
    return below
