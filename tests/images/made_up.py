"""Small images, and the forms that they travel in."""

import io
import struct

import numpy as np
from PIL import Image

from passonce_client.values import plain


def bars(count, seed=0, side=12):
    """Noisy grey images of a bar, with its direction: 0 across, 1 down, 2 slanting."""
    random, (rows, columns) = np.random.default_rng(seed), np.indices((side, side))
    y, at = np.arange(count) % 3, random.integers(3, side - 3, count)
    shapes = [[rows == n, columns == n, rows - columns == n - side // 2][label] for label, n in zip(y, at)]
    return (200 * np.array(shapes) + random.integers(50, size=(count, side, side))).astype(np.uint8), y


def saved(image, format="PNG", **options):
    picture = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def url(image, format="PNG", **options):
    return plain(saved(image, format, **options))


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()
