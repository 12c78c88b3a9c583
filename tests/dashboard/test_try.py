"""Trying a prediction."""

import io
import json
import re

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.dashboard.using import button, colours, predicted, tab, typed


def test_a_form_has_typical_values_and_json_gets_the_right_answer_or_the_cause(page, service, name, visit):
    service.learn(name, colours(301))
    visit("try")
    expect(page.get_by_label("colour")).to_have_value("red")
    assert 22 <= int(page.get_by_label("n", exact=True).input_value()) <= 24
    expect(predicted(page).locator(".headline")).to_have_text("hot")
    page.get_by_label("colour").fill("green")
    expect(predicted(page)).to_contain_text("never seen “green” in colour")
    page.get_by_label("n", exact=True).fill("230")
    expect(answer := predicted(page)).to_contain_text("230 is far from the usual values of n")
    expect(answer).to_contain_text("With no features, its log odds would be")
    page.get_by_label("n", exact=True).fill("many")
    expect(predicted(page)).to_have_text(re.compile("^The field n holds numbers"))

    button(page, "JSON").click()
    for body in ('{"colour": "blue", "n": 21}', '{"x": {"colour": "blue", "n": 21}, "y": "hot"}'):
        expect(typed(page, body)).to_contain_text(re.compile("^cold.*colour=blue"))
    for body, cause in {
        '{"x": {"colour": "blue"}': "a } is missing",
        '"colour": "blue"}': "a { is missing",
        '{"color": "blue", "n": 21}': "no field “color”. Not given: colour",
        '{"colour": "blue", "n": "many"}': "'n' has a kind of value that it never had",
        '{"id": "r1", "x": {"n": 21}}': "Leave out the id",
        '[{"x": {"n": 21}}]': "one example at a time",
        '"blue"': "takes named fields",
    }.items():
        expect(answer := typed(page, body)).to_contain_text(cause)
        assert answer.locator(".headline, .bars").count() == 0
    typed(page, '{"colour": "blue", "n": 25}')
    button(page, "Form").click()
    expect(page.get_by_label("colour")).to_have_value("blue")


def test_a_text_is_like_those_learned_and_may_start_with_a_bracket(page, service, name, visit):
    texts = {"spam": "urgent you have won a free prize so call us", "ham": "see you at lunch by the river at one"}
    service.learn(name, [{"x": text, "y": label} for label, text in texts.items()] * 30)
    visit("try")
    expect(page.locator(".question textarea")).to_have_value(re.compile(r"^(\w+ ){6,}\w+$"))
    for text in ("[URGENT] a free prize", '{"x": "a free prize"}'):
        expect(typed(page, text).locator(".headline")).to_have_text("spam")
    expect(typed(page, '{"x": "a free prize"')).to_contain_text("a } is missing")


def test_a_quantity_has_the_digits_that_suit_its_std(page, service, name, visit):
    noise = np.random.default_rng(0).normal(0, 0.01, 600).tolist()
    service.learn(name, [{"x": {"flat": {"rooms": n % 5 + 0.5}}, "y": 100 + n % 5 + noise[n]} for n in range(600)])
    visit("try")
    page.get_by_label("flat.rooms").fill("1.5")
    page.keyboard.press("Enter")
    expect(page.locator(".headline")).to_have_text(re.compile(r"^10(1\.00|0\.99)\d+ ± 0\.0\d\d"))
    expect(page.locator(".answer")).to_contain_text(re.compile(r"between 100\.9\d\d+ and 101\.0\d\d"))


def test_a_sentence_is_tagged_with_confidences(page, service, name, visit):
    service.create(name, {"learner": "crf"})
    service.learn(name, [{"x": ["Ada", "wrote", "this"], "y": ["B-NAME", "O", "O"]}] * 20)
    visit("try")
    expect(page.locator(".question textarea")).to_have_value("Ada wrote this")
    tokens = [re.compile(rf"^{token}\d+%$") for token in ("AdaB-NAME", "wroteO", "thisO")]
    expect(predicted(page).locator(".tagged > span")).to_have_text(tokens)
    expect(typed(page, "[sic] Ada").locator(".tagged bdi")).to_have_text(["[sic]", "Ada"])
    tab(page, "Weights")
    expect(page.locator(".weights li").nth(1)).to_contain_text(re.compile("(for|against) “(O|B-NAME)”"))


def test_a_signal_is_in_its_own_units_and_its_gaps_are_filled(page, service, name, visit):
    service.create(name, {"learner": "dictionary", "atoms": 3})
    loads = np.random.default_rng(0).normal(size=(300, 1))
    service.learn(name, [{"x": signal} for signal in (1000 + loads * np.arange(1, 7)).tolist()])
    visit("try")
    expect(box := page.locator(".question textarea")).to_have_value(re.compile(r"^\["))
    assert np.abs(np.array(json.loads(box.input_value())) - 1000).max() < 25
    answer = typed(page, "[1001, 1002, 1003, null, 1005, 1006]")
    expect(answer).to_contain_text(
        re.compile(r"^Novelty.*Under 1 is ordinary.*deviations.*1 gap filled.*31,00[34]\.\d")
    )
    tab(page, "Atoms")
    expect(page.locator(".weights canvas")).to_have_count(3)
    expect(page.locator(".weights .scale")).to_have_text(re.compile(r"−[\d.]+\+[\d.]+"))
    painted = "canvas => canvas.getContext('2d').getImageData(0, 0, 96, 96).data.some(Boolean)"
    assert page.locator(".weights canvas").first.evaluate(painted)


def stroke(is_upright, at=14):
    image = np.zeros((28, 28), np.uint8)
    image[4:24, at - 1 : at + 1] = 255
    return image if is_upright else image.T.copy()


def test_a_reader_gives_its_confidence(page, service, name, visit):
    service.create(name, {"learner": "reader", "pattern": "1+"})
    service.learn(name, [{"x": np.tile(stroke(True), n % 2 + 1).tolist(), "y": "1" * (n % 2 + 1)} for n in range(20)])
    visit("try")
    expect(predicted(page).locator(".headline")).to_have_text(re.compile("^1+ confidence .*%$"))


def test_an_image_is_drawn_or_dropped(page, service, name, visit):
    service.create(name, {"learner": "convnet"})
    service.learn(
        name, [{"x": stroke(n % 2, 13 + n % 3).tolist(), "y": ("flat", "upright")[n % 2]} for n in range(120)]
    )
    visit("try")
    expect(predicted(page).locator(".headline")).to_have_text("flat")  # the first that it learned
    pad = page.locator(".pad").bounding_box()
    page.mouse.move(pad["x"] + 30, pad["y"] + 20)  # far from the middle
    page.mouse.down()
    page.mouse.move(pad["x"] + 30, pad["y"] + 180, steps=3)
    page.mouse.up()
    expect(page.locator(".headline")).to_have_text("upright")
    Image.fromarray(stroke(False)).save(file := io.BytesIO(), "PNG")
    page.set_input_files(".question input", {"name": "a.png", "mimeType": "image/png", "buffer": file.getvalue()})
    expect(page.locator(".headline")).to_have_text("flat")
    Image.fromarray(255 - stroke(True)).save(file := io.BytesIO(), "PNG")
    page.set_input_files(".question input", {"name": "b.png", "mimeType": "image/png", "buffer": file.getvalue()})
    expect(page.locator(".answer")).to_contain_text("invert it")
    button(page, "Invert").click()
    expect(page.locator(".answer > div")).to_have_text(re.compile("^upright"))
    page.set_input_files(".question input", {"name": "a.png", "mimeType": "image/png", "buffer": b"no image"})
    expect(page.locator(".answer .notice")).to_contain_text("PNG")
