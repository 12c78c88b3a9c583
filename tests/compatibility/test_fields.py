"""A model of 0.1.0 gets a table of its fields, and goes on reading what it learned as it did."""

import json

import numpy as np
import pytest

from passonce import Model, readers
from passonce.migrations import fields
from tests.compatibility.keep import STORED


def test_a_stored_model_has_its_fields_and_keeps_its_spellings():
    model = Model.load(STORED / "0.1.0" / "auto-warming.passonce")
    kinds = {field["name"]: field["kind"] for field in model.fields()["fields"]}
    assert model.spec.exact_values and (kinds["size"], kinds["town"]) == ("number", "category")
    x = readers.from_python({"town": "31", "note": "NA"}, None, None, model.reading()).batch.x
    assert set(x.names.as_dict().values()) == {"town=31", "note=NA"}


@pytest.mark.parametrize(
    "x",
    [
        {"a.b": "c=d", "a": {"b": "e f", "7": 1}, "3": "red", "p=q": "r", "s:t": "u v", "t": "2024-03-31T10:00"},
        {"n" * 100: "v" * 99, "id": 3, "v": [1, "a"], "long": "word " * 9},
        "x itself, a: b=c",
    ],
)
def test_each_stored_feature_finds_the_field_that_it_would_have_today(x):
    batch = readers.read(json.dumps({"x": x}).encode(), readers.Reading(exact=True)).batch
    state = batch.state()
    fields.batches_and_specs({"batch": state})
    names = state["features"]["names"]
    assert np.array_equal(names["fields"], batch.x.names.fields)
    assert np.array_equal(names["about"][:, 2], batch.x.names.about[:, 2])
