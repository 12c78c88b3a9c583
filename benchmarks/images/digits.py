"""MNIST's digits."""

import gzip
from pathlib import Path

import numpy as np


def mnist(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """The images and the labels of `train` or of `t10k`."""
    images, labels = (
        np.frombuffer(
            gzip.decompress((folder / "mnist" / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, -1, header
        )
        for name, header in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return images.reshape(-1, 28, 28), labels.astype(np.int64)
