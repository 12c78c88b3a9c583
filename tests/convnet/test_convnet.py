"""What a user of `convnet` can expect, beyond the contract of all learners."""

import numpy as np
import pytest

from passonce import BadInput, Model
from tests.convnet.small import small_nets

ROWS, COLUMNS = np.indices((20, 20))


def shapes(name, count, seed=0):
    random, made = np.random.default_rng(seed), []
    for y, x in random.integers(8, 12, (count, 2)):
        down, across = np.abs(ROWS - y), np.abs(COLUMNS - x)
        inked = {"disc": np.hypot(down, across) < 5, "cross": (down * across == 0), "bar": down < 2}[name]
        made.append(np.uint8(200 * (inked & (down + across < 8)) + random.integers(30, size=inked.shape)))
    return made


def share(model, images, label):
    return np.mean([answer["y"] == label for answer in model.predict(images)])


def teach(model, labels, count, **keys):
    """`labels` gives each shape's label. The shapes take turns."""
    images = [image for turn in zip(*(shapes(name, count) for name in labels)) for image in turn]
    model.learn(images, list(labels.values()) * count, **keys)
    return model


def test_a_few_images_are_enough_even_class_by_class():
    model = Model(learner="convnet")
    for name in ("disc", "cross", "bar"):
        model.learn(shapes(name, 3), [name] * 3)
    assert all(share(model, shapes(name, 20, seed=1), name) >= 0.9 for name in ("disc", "cross", "bar"))


def test_colour_counts_though_the_first_image_is_grey_and_so_does_brightness():
    colours = {"grey": (120, 120, 120), "red": (200, 80, 120), "dark": (20, 20, 20)}
    images, model = [np.full((9, 7, 3), colour, np.uint8) for colour in colours.values()], Model()
    model.learn(images * 3, list(colours) * 3)
    assert [answer["y"] for answer in model.predict(images)] == list(colours)


def test_its_metrics_are_of_what_it_would_have_answered():
    with small_nets():
        model, losses = teach(Model(learner="convnet"), {"disc": 0, "bar": 1}, 20), []
        model.reset_metrics()
        for image in shapes("disc", 40, seed=1):
            losses.append(-np.log(model.predict([image])[0]["proba"]["0"]))
            model.learn([image], [0])
    assert model.metrics["log_loss"] == pytest.approx(np.mean(losses))


def test_it_follows_labels_that_change():
    with small_nets():
        model = teach(Model(learner="convnet"), {"disc": "a", "cross": "b"}, 800)
        assert share(model, shapes("disc", 20, seed=1), "a") == 1
        assert share(teach(model, {"disc": "b", "cross": "a"}, 500), shapes("disc", 20, seed=1), "b") == 1


def test_a_long_run_of_one_class_does_not_wipe_out_another():
    with small_nets():
        model = Model(learner="convnet")
        for name in ("cross", "bar"):
            model.learn(shapes(name, 40), [name] * 40)
        model.learn(shapes("disc", 900), ["disc"] * 900)
        assert all(share(model, shapes(name, 20, seed=1), name) >= 0.9 for name in ("disc", "cross", "bar"))


def test_weights_count():
    with small_nets():
        model, image = Model(learner="convnet"), shapes("disc", 1)
        model.learn(image * 1000, ["a", "b"] * 500, weight=[4, 1] * 500)
        assert model.predict(image)[0]["proba"]["a"] == pytest.approx(0.8, abs=0.05)


def test_it_warns_of_a_negative_and_says_which_background_it_knows():
    with small_nets():
        model = teach(Model(learner="convnet"), {"disc": 0, "bar": 1}, 5)
        assert model.describe()["background"] == "dark"
        with pytest.warns(UserWarning, match="has a light background"):
            model.predict([255 - shapes("disc", 1)[0]])


def test_an_export_holds_no_image_and_goes_on_learning():
    with small_nets():
        model, probes = teach(Model(learner="convnet"), {"disc": 0, "bar": 1}, 25), shapes("bar", 3, seed=1)
        export = Model.from_bytes(model.exported().to_bytes())
        assert export.predict(probes) == model.predict(probes)
        assert export.describe()["size"]["kept_examples"] == 0 < model.describe()["size"]["kept_examples"]
        assert set(teach(export, {"cross": 2}, 5).predict(probes)[0]["proba"]) == {"0", "1", "2"}


def test_it_only_classifies():
    with pytest.raises(BadInput, match="cannot do task=regression"):
        Model(learner="convnet", task="regression")
    with pytest.raises(BadInput, match="a fraction cannot be a class"):
        Model(learner="convnet").learn(shapes("disc", 2), [1, 1.5])
