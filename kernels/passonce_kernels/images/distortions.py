"""Random warps that leave an image's class as it is (after Simard, Steinkraus and Platt, 2003).

Pixel p takes the value at p + d(p), where d is a shift, a linear map about the centre and an elastic field. Smoothing
noise at every pixel would cost more than all the rest, so the field is a cubic B-spline through a few random knots.
Lengths are shares of the image's shorter side, so a long strip keeps its ends.
"""

import numpy as np

from passonce_kernels.arrays import Bytes, Floats, Indices, Ints
from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.random import splitmix64, uniform

# Each is drawn evenly, up to this much either way.
SHIFT = 0.05
TURN, STRETCH, SLANT = 0.15, 0.12, 0.12  # of the linear map: radians, and shares of a length
ELASTIC = 0.12  # at a knot. On 28 pixels the field's deviation is then 0.9 of a pixel.
KNOTS = 4  # along the shorter side: as smooth as a Gaussian with σ = 4 pixels in 28
DRAWS = 6  # before the knots'


@step
def draw(seed: int, number: int) -> float:
    return 2 * uniform(seed + number) - 1


@step
def spline(position: float, weights: Floats) -> int:
    """Fill in the weights of the four knots about a position, and return the first of those."""
    first = int(position)
    t = position - first
    s = 1 - t
    weights[0], weights[1] = s * s * s / 6, 2 / 3 - t * t * (1 - t / 2)
    weights[2], weights[3] = 2 / 3 - s * s * (1 - s / 2), t * t * t / 6
    return first


@step
def sample(image: Bytes, y: float, x: float, pixel: Bytes) -> None:
    """Bilinear. Beyond an edge, the edge goes on."""
    y, x = min(max(y, 0.0), image.shape[0] - 1.0), min(max(x, 0.0), image.shape[1] - 1.0)
    top, left = np.uint32(y), np.uint32(x)
    bottom, right = np.uint32(min(top + 1, image.shape[0] - 1)), np.uint32(min(left + 1, image.shape[1] - 1))
    down, across = y - top, x - left
    for c in range(pixel.size):
        upper = image[top, left, c] * (1 - across) + image[top, right, c] * across
        lower = image[bottom, left, c] * (1 - across) + image[bottom, right, c] * across
        pixel[c] = np.uint8(upper + (lower - upper) * down + 0.5)


@kernel
def warp(image: Bytes, seed: int, warped: Bytes) -> None:
    height, width, _ = image.shape
    side = min(height, width)
    spacing = max(side / KNOTS, 1.0)
    knots = np.empty((int(height / spacing) + 4, int(width / spacing) + 4, 2))
    for n in range(knots.size):
        knots.flat[n] = ELASTIC * side * draw(seed, DRAWS + n)
    shift_y, shift_x = SHIFT * side * draw(seed, 0), SHIFT * side * draw(seed, 1)
    turn, slant = TURN * draw(seed, 2), SLANT * draw(seed, 3)
    stretch_y, stretch_x = STRETCH * draw(seed, 4), STRETCH * draw(seed, 5)

    firsts, across, down = np.empty(width, np.uint32), np.empty((width, 4)), np.empty(4)
    for x in range(width):
        firsts[x] = spline(x / spacing, across[x])
    line = np.empty(knots.shape[1:])  # the knots, interpolated to one row of pixels
    for y in range(height):
        first, v = spline(y / spacing, down), (y - (height - 1) / 2) * (side / height)
        line[:] = 0
        for k in range(4):
            for n in range(len(line)):
                line[n, 0] += down[k] * knots[first + k, n, 0]
                line[n, 1] += down[k] * knots[first + k, n, 1]
        for x in range(width):
            u = (x - (width - 1) / 2) * (side / width)
            dy, dx = shift_y + stretch_y * v + turn * u, shift_x + stretch_x * u + (slant - turn) * v
            for k in range(4):
                dy += across[x, k] * line[firsts[x] + k, 0]
                dx += across[x, k] * line[firsts[x] + k, 1]
            sample(image, y + dy, x + dx, warped[y, x])


@kernel
def distort(indptr: Ints, shapes: Indices, pixels: Bytes, first: int, warped: Bytes) -> None:
    """Image i's warp depends only on its size and on `first + i`."""
    for i in range(len(shapes)):
        start, stop, shape = indptr[i], indptr[i + 1], (shapes[i, 0], shapes[i, 1], shapes[i, 2])
        seed = np.int64(splitmix64(first + i + 1) >> np.uint64(2))
        if stop > start:
            warp(pixels[start:stop].reshape(shape), seed, warped[start:stop].reshape(shape))
