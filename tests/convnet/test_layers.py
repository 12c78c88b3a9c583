"""The compiled net against the equations, and its gradients against differences."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from passonce.learners.convnet.net import SIDES, STRIDE, WINDOW, Net
from passonce_kernels.convnet.descent import GRADIENT, WORKING, Step, descend
from passonce_kernels.convnet.planes import planes
from passonce_kernels.convnet.softmax import SHARPNESS, softmax


def plain_scores(weights, x):
    """Of whole windows with three channels, in float64."""
    for blocks, side in zip(weights, SIDES):
        matrix = np.hstack(list(blocks))
        patches = np.moveaxis(sliding_window_view(x, (side, side), axis=(1, 2)), 3, -1)
        sums = patches.reshape(*patches.shape[:3], -1) @ matrix[:-1] + matrix[-1]
        count, height, width, maps = sums.shape
        x = sums.reshape(count, height // 2, 2, width // 2, 2, maps).max(axis=(2, 4)).clip(0)
    hidden = (x.reshape(len(x), -1) @ weights[3][:-1] + weights[3][-1]).clip(0)
    return hidden @ weights[4][:-1] + weights[4][-1]


def windows_of(x):
    x = np.pad(x, ((0, 0), (0, 0), (0, 0), (0, 3 - x.shape[3]))).astype(float)
    return np.array([image[:, at : at + WINDOW] for image in x for at in range(0, x.shape[2] - WINDOW + 1, STRIDE)])


@pytest.fixture(params=[(2, 32, 32, 1), (2, 32, 32, 3), (1, 32, 44, 1)], ids=["grey", "colour", "line"])
def net_and_input(request):
    random, net = np.random.default_rng(0), Net(20)
    for layer in net.layers:
        layer[WORKING][:] += 0.03 * random.normal(size=layer[WORKING].shape)
    return net, random.normal(size=request.param).astype(np.float32)


def test_it_scores_each_window_as_the_equations_do(net_and_input):
    net, x = net_and_input
    expected = plain_scores([layer[WORKING] for layer in net.layers], windows_of(x))
    np.testing.assert_allclose(net.forward(x, WORKING)[-1], expected, atol=1e-4)


def test_each_layers_gradient_is_the_slope_of_the_loss(net_and_input):
    (net, x), random = net_and_input, np.random.default_rng(1)
    trace, weights = net.forward(x, WORKING), [layer[WORKING].astype(float) for layer in net.layers]
    slopes = random.normal(size=trace[-1].shape).astype(np.float32)
    net.backward(trace, slopes)
    for n, layer in enumerate(net.layers):
        direction = random.normal(size=weights[n].shape)
        moved = ([*weights[:n], weights[n] + step * direction, *weights[n + 1 :]] for step in (1e-8, -1e-8))
        above, below = ((plain_scores(each, windows_of(x)) * slopes).sum() for each in moved)
        assert (layer[GRADIENT] * direction).sum() == pytest.approx((above - below) / 2e-8, rel=1e-3)


def test_a_step_follows_its_equations():
    working, served, squares, gradient = arrays = np.random.default_rng(0).uniform(0.1, 1, (4, 50)).astype(np.float32)
    square = 0.8 * squares + 0.2 * gradient**2
    weight = 0.99 * working - 0.1 * gradient / np.sqrt(square)
    expected = [weight, 0.7 * served + 0.3 * weight, square, np.zeros(50)]
    descend(*arrays, Step(rate=0.1, decay=0.01, novelty=0.2, pull=0.3))
    np.testing.assert_allclose(arrays, expected, atol=1e-6)


def test_planes_are_brightness_and_colour_with_the_edges_drawn_out():
    image = np.random.default_rng(0).integers(256, size=(1, 4, 4, 3), dtype=np.uint8)
    red, green, blue = np.pad(image[0], ((1, 1), (2, 0), (0, 0)), "edge").transpose(2, 0, 1).astype(float)
    expected = np.stack([(red + 2 * green + blue) / 4 - 100, red - blue, green - (red + blue) / 2], axis=2) / 50
    np.testing.assert_allclose(planes(image, np.array([[-1, -2]]), 6, 100.0, 50.0)[0], expected, atol=1e-6)


@pytest.mark.parametrize("truth", [0.5, 1.5])
def test_the_sharpness_finds_that_of_the_labels(truth):
    random, gauge = np.random.default_rng(0), np.array([1.0, 0.0])
    scores = (2 * random.normal(size=(5000, 16))).astype(np.float32)
    y = (truth * scores[:, :5] + random.gumbel(size=(5000, 5))).argmax(axis=1).astype(float)
    first = softmax(scores, 5, gauge, y, np.ones(5000))[0]
    assert first == pytest.approx(np.exp(scores[0, :5]) / np.exp(scores[0, :5]).sum(), rel=1e-5)
    assert gauge[SHARPNESS] == pytest.approx(truth, rel=0.06)
