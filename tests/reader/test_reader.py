"""Finding fields, the gradient of the global cost, and the learner."""

import re

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from passonce import BadInput, Model
from passonce.cli.train import train
from passonce.learners.convnet.net import STRIDE, WINDOW
from passonce.learners.reader import network
from passonce.learners.reader.grammar import FIRST_CHARACTER, Grammar
from passonce.learners.reader.page import FULL_INK, Page
from passonce_kernels.convnet.descent import GRADIENT, SERVED, WORKING
from tests.convnet.small import small_nets
from tests.learners.streams import written


def form(amount, other):
    """Dark on light: a boxed text that touches its box, and another elsewhere."""
    ink = np.zeros((70, 120), np.uint8)
    ink[[30, 55], 50:115] = ink[30:56, [50, 114]] = 200
    for text, top, left in (amount, 40, 60), (other, 4, 5):
        glyphs = written(text).repeat(3, axis=0).repeat(3, axis=1)
        ink[top : top + 15, left : left + glyphs.shape[1]] = glyphs
    return 255 - ink


def test_fields_are_all_the_ink_and_each_line_without_its_rules():
    dimmed = np.uint8(form("00", "000") / 2 + np.linspace(0, 100, 120))
    for image in form("00", "000"), 255 - form("00", "000"), dimmed:
        whole, *lines = Page(image[:, :, None]).boxes
        assert whole == (4, 5, 56, 115) and sorted(lines) == [(4, 5, 19, 38), (40, 60, 56, 81)]


def test_the_gradient_of_both_nets_is_the_slope_of_the_cost(monkeypatch):
    monkeypatch.setattr(network, "NEGLIGIBLE", 0)
    monkeypatch.setattr(network, "BEAM", np.inf)
    with small_nets():
        net, page, random = (
            network.Network(Grammar("[01]+")),
            Page(form("10", "1")[:, :, None]),
            np.random.default_rng(0),
        )
    net.skill = 1.0  # so that it is not guided
    layers = net.locator.layers + net.recognizer.layers
    for layer in layers:
        layer[WORKING][:] += 0.03 * random.normal(size=layer[WORKING].shape)
    net.add_gradient(page, "10", 1.0)
    for layer, gradient in [(layer, layer[GRADIENT].copy()) for layer in layers]:
        weights, length, costs = layer[WORKING].copy(), np.linalg.norm(gradient), []
        for step in (-1e-3, 1e-3, 0):
            layer[WORKING][:] = weights + step * gradient / length
            costs.append(net.add_gradient(page, "10", 0.0))
        assert (costs[1] - costs[0]) / 2e-3 == pytest.approx(length, rel=0.03)


def test_it_learns_which_field_to_read_and_doubts_a_blank():
    random = np.random.default_rng(0)
    texts = [["".join(random.choice(list("01"), random.integers(1, 4))) for _ in "ab"] for _ in range(320)]
    images, amounts = [form(*pair) for pair in texts], [amount for amount, _ in texts]
    with small_nets():
        model = Model(learner="reader", pattern="[01]{1,3}")
        model.learn(images[:300], amounts[:300])
        assert model.exported().predict(images[-1]) == model.predict(images[-1])
    answers, blank = model.predict(images[300:], explain=True), model.predict(np.full((30, 60), 255, np.uint8))
    assert [answer["y"] for answer in answers] == amounts[300:]
    assert all(answer["field"]["left"] >= 0.5 for answer in answers)
    assert re.fullmatch("[01]{1,3}", blank["y"]) and blank["confidence"] < min(a["confidence"] for a in answers)
    table = model.thresholds()["thresholds"]
    assert table[0]["precision"] < table[len(table) // 2]["precision"]


@pytest.mark.parametrize(
    ("label", "cause"),
    [("12", "does not match"), ("1" * 30, "too long for its image"), (1.5, "is a string"), ("٣", "must name")],
)
def test_a_label_that_cannot_be_read_is_a_bad_row(label, cause):
    model = Model(learner="reader", pattern="[01]+")
    with pytest.raises(BadInput, match=cause) as refusal:
        model.learn([written("10")] * 2, [10, label])
    assert (refusal.value.line, model.version) == (2, 0)


def test_an_image_too_narrow_for_any_legal_text_gets_none():
    with small_nets():
        model = Model(learner="reader", pattern="[01]{9}")
        model.learn([written("01" * 4 + "0")], ["01" * 4 + "0"])
    assert model.predict(written("1")) == {"y": None, "confidence": 0}


@pytest.mark.parametrize("paper", [0, 255])
def test_a_pretrained_recogniser_scores_ink_as_its_convnet_did(paper):
    squares = [np.pad(written(text).repeat(4, axis=0).repeat(4, axis=1), ((4, 4), (6, 6))) for text in "10"]
    with small_nets():
        convnet, reader = Model(learner="convnet"), Model(learner="reader", pattern="[01]+")
        convnet.learn([square ^ paper for square in squares] * 20, [1, 0] * 20)
        reader.start_from(convnet)
        recognizer = Model.from_bytes(reader.to_bytes()).learner.network.recognizer
    line = np.pad(squares[0], ((2, 2), (2, 2 + STRIDE)))[None, :, :, None] * np.float32(FULL_INK / 255)
    zero, one = recognizer.forward(line, SERVED)[-1][0, FIRST_CHARACTER : FIRST_CHARACTER + 2]
    proba, sharpness = convnet.predict(squares[0] ^ paper)["proba"], convnet.learner.estimator.gauge[0]
    assert line.shape[1] == WINDOW and one - zero == pytest.approx(
        np.log(proba["1"] / proba["0"]) / sharpness, rel=1e-3
    )
    with pytest.raises(BadInput, match="only from a convnet"):
        Model(learner="reader").start_from(reader)


def test_train_starts_from_a_convnet_and_reads_a_table_of_paths(tmp_path):
    for text in ("0", "1", "01", "10"):
        Image.fromarray(written(text)).save(tmp_path / f"{text}.png")
    (tmp_path / "pairs.csv").write_text("path,y\n01.png,01\n10.png,10\n0.png,0\n")
    with small_nets():
        convnet = Model(learner="convnet")
        convnet.learn([np.pad(written(text), 1) for text in "01"], ["0", "1"])
        convnet.save(tmp_path / "digits")
        flags = ["--spec", '{"learner": "reader"}', "--start-from", tmp_path / "digits", "--out", tmp_path / "reader"]
        assert CliRunner().invoke(train, [*map(str, [tmp_path / "pairs.csv", *flags])]).exit_code == 0
        reader = Model.load(tmp_path / "reader")
        plain = Model(learner="reader")
        plain.start_from(convnet)
        plain.learn([written(text) for text in ("01", "10", "0")], ["01", "10", "0"])
    assert reader.predict(written("10")) == plain.predict(written("10"))
