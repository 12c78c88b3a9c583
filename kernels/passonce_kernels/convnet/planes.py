"""Pixels as the net's input."""

import numpy as np

from passonce_kernels.arrays import Bytes, Ints, Singles
from passonce_kernels.compiler.jit import kernel


@kernel
def planes(images: Bytes, corners: Ints, side: int, mean: float, deviation: float) -> Singles:
    """A square from each image's corner, past whose edges the edges go on: its brightness, and two planes of colour.

    A grey pixel's colours are zero, so they are left out if all are grey, which changes no bit of any result.
    """
    count, height, width, channels = images.shape
    coloured = False
    if channels == 3:
        for rgb in images.reshape(-1, 3):
            coloured |= (rgb[0] != rgb[1]) | (rgb[1] != rgb[2])
    out, scale = np.empty((count, side, side, 3 if coloured else 1), np.float32), 1 / deviation
    for n in range(count):
        for row in range(side):
            y = np.uint64(min(max(corners[n, 0] + row, 0), height - 1))
            for column in range(side):
                x = np.uint64(min(max(corners[n, 1] + column, 0), width - 1))
                red = green = blue = float(images[n, y, x, 0])
                if coloured:
                    green, blue = float(images[n, y, x, 1]), float(images[n, y, x, 2])
                    out[n, row, column, 1] = (red - blue) * scale
                    out[n, row, column, 2] = (green - (red + blue) / 2) * scale
                out[n, row, column, 0] = ((red + 2 * green + blue) / 4 - mean) * scale
    return out
