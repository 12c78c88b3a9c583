"""An endless supply of images from a few."""

import numpy as np

from passonce.data.inputs.images import Images
from passonce_kernels.images import distortions


def distorted(images: Images, first: int) -> Images:
    """Each slightly shifted, turned and bent, at its own size. Their numbers in a stream begin at `first`."""
    warped = np.empty_like(images.pixels)
    distortions.distort(images.indptr, images.shapes, images.pixels, first, warped)
    return Images(images.indptr, images.shapes, warped)
