"""Distortions, against a twin that makes the whole field at once."""

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.ndimage import map_coordinates

from passonce.data.inputs.distortions import distorted
from passonce.data.inputs.images import Images
from passonce_kernels.images.distortions import DRAWS, ELASTIC, KNOTS, SHIFT, SLANT, STRETCH, TURN
from passonce_kernels.random import splitmix64, uniform
from tests.images.made_up import bars


def twin(image, number):
    height, width, _ = image.shape
    side, seed = min(height, width), splitmix64(number + 1) >> 2
    spacing, bell = max(side / KNOTS, 1), BSpline.basis_element(range(-2, 3), extrapolate=False)
    down, across = (
        np.nan_to_num(bell(np.arange(length)[:, None] / spacing + 1 - np.arange(int(length / spacing) + 4)))
        for length in (height, width)
    )
    draws = np.array([2 * uniform(seed + n) - 1 for n in range(DRAWS + 2 * down.shape[1] * across.shape[1])])
    elastic = np.einsum("yi,xj,ijd->dyx", down, across, draws[DRAWS:].reshape(down.shape[1], -1, 2))
    turn, slant, at = TURN * draws[2], SLANT * draws[3], np.indices((height, width))
    linear = [[STRETCH * draws[4], turn], [slant - turn, STRETCH * draws[5]]]
    centred = [(at[axis] - (length - 1) / 2) / length for axis, length in enumerate((height, width))]
    moves = SHIFT * draws[:2, None, None] + np.tensordot(linear, centred, 1) + ELASTIC * elastic
    planes = image.transpose(2, 0, 1).astype(float)
    return np.dstack([map_coordinates(plane, at + side * moves, order=1, mode="nearest") for plane in planes])


@pytest.mark.parametrize("shape", [(28, 28, 1), (9, 40, 3), (30, 7, 1), (1, 1, 1), (2, 5, 3)])
def test_the_kernel_matches_its_twin(shape):
    images = np.random.default_rng(0).integers(256, size=(3, *shape), dtype=np.uint8)
    for number, (image, got) in enumerate(zip(images, distorted(Images.of(images), 70)), 70):
        np.testing.assert_allclose(got, twin(image, number), atol=0.501)


def test_a_distortion_depends_on_its_number_and_not_on_its_batch():
    same = Images.of(np.repeat(bars(1)[0], 50, axis=0))
    whole = distorted(same, 0)
    assert len({image.tobytes() for image in [*whole, same[0]]}) == 51
    np.testing.assert_array_equal(distorted(same.slice(0, 20), 30).pixels, whole.slice(30, 50).pixels)
