"""Python objects mean what their JSON does."""

import datetime
import json
from decimal import Decimal

import numpy as np
import pytest
import scipy.sparse

from passonce import readers
from passonce.errors import BadInput
from passonce.readers import Reading
from tests.parsing.twins import rows_of


def rows(x, y=None, weight=None, **reading):
    return rows_of(readers.from_python(x, y, weight, Reading(**reading)).batch)


def as_json(*examples):
    return rows_of(readers.read("\n".join(map(json.dumps, examples)).encode(), Reading()).batch)


def test_values_of_other_types():
    x = {
        "a": np.float32(0.5),
        "b": Decimal("1.5"),
        7: np.bool_(True),
        "gap": np.nan,
        "tags": {"red"},
        "v": np.arange(2),
    }
    x |= {"day": datetime.date(2024, 2, 29), "at": np.datetime64("2024-02-29T10:00", "ns")}
    plain = {"a": 0.5, "b": 1.5, "7": 1, "tags": ["red"], "v": [0, 1], "day": "2024-02-29", "at": "2024-02-29T10:00"}
    assert rows(x, np.str_("up"), 2) == as_json({"x": plain, "y": "up", "weight": 2})


def test_matrices():
    matrix = np.array([[1, 0, np.nan], [0, 2.5, 3]])
    wanted = as_json({"x": [1, 0, None], "y": 1}, {"x": [0, 2.5, 3], "y": -1})
    assert rows(matrix, np.array([1, -1])) == rows(np.asfortranarray(matrix), [1, -1]) == wanted
    assert rows(matrix.tolist(), iter([1, -1])) == wanted
    repeated = scipy.sparse.coo_array(([1, 2, 3], ([0, 0, 1], [5, 5, 0])))
    assert rows(repeated) == as_json({"x": {"5": 3}}, {"x": {"0": 3}})


def test_one_example_is_told_from_many():
    ones, several = [{"a": 1}, "text", [1, 2], np.ones(2)], [[{"a": 1}], ["text"], [[1, 2]], np.ones((1, 2)), []]
    assert [readers.from_python(x, None, None, Reading()).single for x in ones + several] == [True] * 4 + [False] * 5


def test_a_flat_record_holds_its_label():
    assert rows({"a": 1, "sold": "yes"}, label="sold") == as_json({"x": {"a": 1}, "y": "yes"})


@pytest.mark.parametrize(
    ("x", "y", "weight", "complaint"),
    [
        ([{"a": 1}, {"a": float("inf")}], None, None, "line 2: numbers must be finite"),
        (np.array([[1], [np.inf]]), None, None, "line 2: numbers must be finite"),
        ([{"a": 1}, {"a": object()}], None, None, "line 2: a value of the type object is not a number"),
        (["a", "b"], [1], None, "2 examples and y has 1"),
        ([1, 2], [1, 0], None, "a list of numbers is one example"),
        (["a", "b"], [1, float("inf")], None, "line 2: a label must be finite"),
        (["a", "b"], [1, {}], None, "line 2: a label must be"),
        (["a", "b"], [1, 0], [1, -1], "line 2: a weight must be"),
        (np.ones((2, 2, 2)), None, None, "a vector or a matrix"),
        (None, 1, None, "x must be"),
    ],
)
def test_mistakes_are_named(x, y, weight, complaint):
    with pytest.raises(BadInput, match=complaint):
        rows(x, y, weight)
