"""`lasvm` on images, with its selection made to begin early."""

import numpy as np
import pytest

from passonce import Model
from passonce.data.inputs.images import Images
from passonce.errors import BadInput
from passonce.learners.svm import images
from tests.images.made_up import bars

(X, Y), (PROBES, TRUTH) = bars(700), bars(150, seed=1)


@pytest.fixture(autouse=True)
def selecting_early(monkeypatch):
    monkeypatch.setattr(images, "UNSELECTED", images.BLOCK)


def accuracy(model, x=PROBES, y=TRUTH):
    return np.mean([answer["y"] for answer in model.predict(x)] == y)


@pytest.mark.parametrize("budget", [None, 20])
def test_the_bits_do_not_depend_on_cuts_restores_or_the_cache(budget):
    x = [
        np.dstack([image, image, image // 2]) if n > 300 and n % 9 == 0 else image[:, :, None]
        for n, image in enumerate(X)
    ]
    y = np.where(np.arange(len(Y)) < 200, Y % 2, Y)
    whole, cut = Model(learner="lasvm", budget=budget), Model(learner="lasvm", budget=budget, cache_bytes=0)
    whole.learn(np.stack([np.broadcast_to(image, (12, 12, 3)) for image in x]), y)
    cut.settle("images")
    for rows in np.split(np.arange(len(y)), [1, 50, 64, 65, 130, 201, 333, 500, 699]):
        cut.learn([x[row] for row in rows], y[rows])
        cut.predict(PROBES[:3])
        cut = Model.from_bytes(cut.to_bytes())
    cut.spec = whole.spec
    assert cut.to_bytes() == whole.to_bytes()


def test_selection_keeps_few_points_and_still_learns_a_late_class(monkeypatch):
    late = np.flatnonzero((Y < 2) | (np.arange(len(Y)) > 200))
    (selecting := Model(learner="lasvm")).learn(X[late], Y[late])
    monkeypatch.setattr(images, "UNSELECTED", len(X) * images.BLOCK)
    (thorough := Model(learner="lasvm")).learn(X[late], Y[late])
    assert accuracy(selecting) == accuracy(thorough) == 1
    assert selecting.describe()["size"]["points"] < 0.7 * thorough.describe()["size"]["points"]


def test_scores_are_the_kernel_expansion_of_exact_dot_products():
    (model := Model(learner="lasvm")).learn(X[:64], Y[:64])
    state, thumbs = model.state()["learner"]["estimator"]["solver"], images.thumbnails(Images.of(PROBES))
    points = np.zeros((len(state["points"]["born"]), images.KINDS + images.COLUMNS))
    rows = np.repeat(np.arange(len(points)), np.diff(state["points"]["indptr"]))
    points[rows, state["points"]["columns"]] = state["points"]["values"]
    assert (points % 1 == 0).all() and (points**2).sum(axis=1).max() < 2**24
    kernel = np.exp(-((thumbs[:, None] - points[:, images.KINDS :]) ** 2).sum(axis=2) * images.GAMMA / images.LENGTH**2)
    scores = [list(answer["scores"].values()) for answer in model.predict(PROBES)]
    np.testing.assert_allclose(scores, kernel @ state["weights"].T + state["biases"], atol=1e-5)


def test_it_sees_shape_at_any_size_and_contrast_and_sees_colour():
    (model := Model(learner="lasvm")).learn(255 - X[:60], Y[:60])
    assert accuracy(model, 255 - PROBES.repeat(5, axis=1).repeat(5, axis=2) // 2) > 0.95
    tinted = X[:60, :, :, None] * np.eye(3, dtype=np.uint8)[np.arange(60) // 3 % 3, None, None]
    (model := Model(learner="lasvm")).learn(tinted[:45], np.arange(45) // 3 % 3)
    assert accuracy(model, tinted[45:], np.arange(45, 60) // 3 % 3) == 1
    with pytest.raises(BadInput, match="cannot be exported"):
        model.exported()
