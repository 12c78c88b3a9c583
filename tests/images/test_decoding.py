"""An image means what a person would see in it, in whatever form it comes."""

import base64
import json
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from passonce import Model, limits, readers
from passonce.data.inputs.images import Images
from passonce.errors import BadInput, TooLarge
from passonce_client.bodies import encode
from passonce_client.values import plain
from tests.images.made_up import bars, saved, url

READING = readers.Reading(input="images")
GREY = np.random.default_rng(0).integers(256, size=(6, 9), dtype=np.uint8)
COLOUR = np.dstack([GREY, 255 - GREY, GREY // 2])
NONE, FULL = np.zeros_like(GREY), np.full_like(GREY, 255)


def read(*xs, reading=READING):
    return readers.read(b"\n".join(encode({"x": x, "y": 1}) for x in xs), reading)


def lying_on_its_side(format="PNG", **options):
    (tags := Image.Exif())[0x0112] = 6
    return saved(np.rot90(GREY), format, exif=tags, **options)


def stating(width, height):
    """A PNG with this size in its header, and next to no data."""
    data = saved(GREY)
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


FORMS = {
    "png": (url(GREY), GREY),
    "file's bytes": (saved(GREY), GREY),
    "wrapped base64, wrong type": ("data:image/jpg;base64," + base64.encodebytes(saved(GREY)).decode(), GREY),
    "rows": (GREY.tolist(), GREY),
    "array": (GREY, GREY),
    "from 0 to 1": (GREY / 255, GREY),
    "mask": (GREY > 99, 255 * (GREY > 99)),
    "one channel": (GREY[:, :, None], GREY),
    "only field": ({"photo": url(GREY)}, GREY),
    "pillow": (Image.fromarray(GREY), GREY),
    "grey in three channels": (url(np.dstack([GREY] * 3)), GREY),
    "colour": (url(COLOUR), COLOUR),
    "colour rows": (COLOUR.tolist(), COLOUR),
    "cmyk": (Image.fromarray(COLOUR).convert("CMYK"), COLOUR),
    "palette": (url(Image.fromarray(GREY).convert("P")), GREY),
    "one bit": (url(GREY > 99), 255 * (GREY > 99)),
    "16 bits": (url(GREY.astype(np.uint16) * 257), GREY),
    "8 bits in 32": (Image.fromarray(GREY.astype(np.int32)), GREY),
    "black ink on nothing": (url(np.dstack([NONE, NONE, NONE, GREY])), 255 - GREY),
    "white ink on nothing": (url(np.dstack([FULL, GREY])), GREY),
    "a transparent shade": (url(GREY, transparency=int(GREY[0, 0])), np.where(GREY[0, 0] == GREY, 255, GREY)),
    "rotated": (lying_on_its_side(), GREY),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_pixels_by_the_client_and_by_the_library(form):
    x, expected = FORMS[form]
    parsed = readers.from_python(x, 1, None, READING)
    assert parsed.single
    for images in (read(x).batch.x, parsed.batch.x):
        np.testing.assert_array_equal(images[0], np.atleast_3d(expected))


def test_a_photograph_is_turned_upright_and_left_as_it_was(tmp_path):
    (path := tmp_path / "photo.jpg").write_bytes(lying_on_its_side("JPEG", quality=100))
    with Image.open(path) as photo:
        for images in (read(path.read_bytes(), photo).batch.x, readers.from_python(photo, 1, None, READING).batch.x):
            assert all(np.abs(image[:, :, 0].astype(int) - GREY).max() < 4 for image in images)
        assert photo.size == (6, 9)


@pytest.mark.parametrize("x", [np.stack([GREY] * 2), np.stack([COLOUR] * 2), [GREY, url(COLOUR)], [GREY.tolist()] * 2])
def test_many_images_from_python(x):
    parsed = readers.from_python(x, ["a", "b"], [1, 2], READING)
    assert (parsed.single, parsed.batch.x.shapes[:, :2].tolist()) == (False, [[6, 9]] * 2)


@pytest.mark.parametrize(
    ("x", "why"),
    [
        (url(GREY)[:122], "damaged"),
        (plain(saved(GREY)[:60] + b"\0" + saved(GREY)[61:]), "damaged"),
        (plain(saved(bars(1, side=64)[0][0], "JPEG")[:-200]), "damaged"),
        ("data:image/gif;base64," + base64.b64encode(saved(GREY, "GIF")).decode(), "not PNG or JPEG"),
        (__file__, "No path or other URL is opened"),
        (f"file://{__file__}", "No path or other URL is opened"),
        ([[1, 2], [3]], "one length"),
        ([1, 2, 3], "one length"),
        ([[1, None]], "one length"),
        ([["1", "2"]], "one length"),
        ([[]], "shape"),
        (json.loads("[" * 99 + "]" * 99), ""),
        (np.zeros((3, 6, 9)), "shape"),
        ([[0, 256]], "from 0 to 255"),
        ([[-1, 2]], "from 0 to 255"),
        ({"photo": url(GREY), "age": 3}, "beside other fields"),
        (None, 'there is no "x"'),
        (stating(9000, 9000), "9,000 by 9,000"),
        (stating(2**30, 2**30), "at most 67,108,864 pixels"),
    ],
    ids=lambda value: "",
)
def test_a_bad_image_is_refused_with_its_line_or_skipped(x, why):
    with pytest.raises(BadInput, match=f"line 2: .*{why}"):
        read(GREY, x, GREY)
    parsed = read(GREY, x, GREY, reading=READING.but(skip=True))
    assert (parsed.batch.lines.tolist(), parsed.skipped, parsed.reasons[0].line) == ([1, 3], 1, 2)


@pytest.mark.parametrize("rest", [b'"y": [1]', b'"y": 1e999', b'"y": {}', b'"weight": -1', b'"z": 1', b'"id": ""'])
def test_the_rest_of_an_example_is_checked_too(rest):
    with pytest.raises(BadInput, match="line 1"):
        readers.read(b'{"x": [[0]], %b}' % rest, READING)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_no_damage_gives_another_kind_of_error():
    random, refused = np.random.default_rng(0), 0
    for data in [saved(COLOUR), lying_on_its_side("JPEG")] * 100:
        damaged = bytearray(data)
        damaged[random.integers(8, len(data))] ^= 1 << random.integers(8)
        refused += read(bytes(damaged), reading=READING.but(skip=True)).skipped
    assert refused > 100


def test_a_large_image_is_reduced_and_a_body_is_bounded(monkeypatch):
    blank = url(np.zeros((600, 800), np.uint8))
    assert read(blank).batch.x.shapes.tolist() == [[200, 267, 1]]
    with pytest.raises(TooLarge, match="once read"):
        read(*[blank] * 30, reading=READING.but(room=2**20, skip=True))
    monkeypatch.setattr(limits, "DECODED_BYTES", 2**20)
    with pytest.raises(TooLarge, match="decode to over 1 MB"):
        read(*[blank] * 3, reading=READING.but(skip=True))


def test_fitting_keeps_the_proportions_and_pads_with_the_border():
    image = np.full((8, 16), 250, np.uint8)
    image[2:6, 6:10] = 0
    (fitted,) = Images.of([image]).fitted(8, 8, 3)
    assert np.argwhere(fitted[:, :, 2] < 125).tolist() == [[3, 3], [3, 4], [4, 3], [4, 4]]
    assert (fitted[[0, -1]] == 250).all()


@pytest.mark.parametrize(
    ("example", "options", "input"),
    [
        ({"x": url(GREY), "y": 1}, {}, "images"),
        ({"photo": url(GREY), "kind": 1}, {"label": "kind"}, "images"),
        ({"x": {"photo": url(GREY), "age": 3}, "y": 1}, {"ignore": "photo"}, "features"),
        ([{"x": "a text", "y": 1}, {"x": url(GREY), "y": 1}], {}, "features"),
        ({"x": GREY.tolist(), "y": 1}, {}, "features"),
    ],
)
def test_the_first_example_tells_a_new_model_whether_it_is_of_images(example, options, input):
    assert readers.read(json.dumps(example).encode(), Model().reading(options)).batch.input == input


def test_no_image_is_learned_as_a_word():
    picture = Image.fromarray(GREY)
    for x in (iter([picture]), pd.Series([url(GREY)]), [{"photo": picture}], [GREY], [saved(GREY)]):
        assert readers.from_python(x, ["a"], None, Model().reading()).batch.input == "images"
    with pytest.raises(BadInput, match="beside other fields"):
        Model().learn({"photo": picture, "age": 3}, "a")
    with pytest.raises(BadInput, match="in JSON, not csv"):
        readers.read(f'y,photo\na,"{url(GREY)}"\n'.encode(), Model().reading({"format": "csv"}))


def test_a_model_with_no_spec_becomes_one_of_images_and_stays_one():
    model = Model()
    assert model.predict(url(GREY)) == {"y": None}
    model.learn(Image.fromarray(GREY), "a")
    model = Model.from_bytes(model.to_bytes())
    assert model.fields() == {"fields": [{"name": "x", "kind": "image", "seen": 1}]}
    assert model.predict(GREY)["y"] == "a"
    with pytest.raises(BadInput, match="x is an image"):
        model.learn("a text", "b")
    with pytest.raises(BadInput, match="convnet, lasvm or reader"):
        Model(learner="sgd").learn(url(GREY), "a")
