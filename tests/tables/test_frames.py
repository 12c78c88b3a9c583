"""Frames and Parquet mean what their JSON does."""

import datetime
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from passonce import BadInput, Model, readers
from tests.tables.reading import meaning, read, rows_of

DAY = datetime.datetime(2024, 3, 31, 14, 30)
COLUMNS = {
    "n": [1, None, 3],
    "f": [0.1, float("nan"), -2.5],
    "on": [True, False, None],
    "town": ["Köln", None, "12"],
    "at": [DAY, None, DAY],
    "took": [datetime.timedelta(minutes=1), None, None],
    "tags": [["a", "b"], [], None],
    "bought": ["yes", "no", "yes"],
}
FIRST = {"n": 1, "f": 0.1, "on": True, "town": "Köln", "at": "2024-03-31T14:30", "took": 60, "tags": ["a", "b"]}
LAST = {"n": 3, "f": -2.5, "town": "12", "at": "2024-03-31T14:30"}
EXAMPLES = [{"x": FIRST, "y": "yes"}, {"x": {"on": False}, "y": "no"}, {"x": LAST, "y": "yes"}]
FRAMES = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])


def parquet(table):
    pq.write_table(table, file := io.BytesIO())
    return file.getvalue()


def rows(frame, y=None, **spec):
    return rows_of(readers.from_python(frame, y, None, Model(spec).reading()).batch)


@FRAMES
def test_a_frame_with_its_labels_inside_or_apart(frame):
    features = {name: cells for name, cells in COLUMNS.items() if name != "bought"}
    assert rows(frame(COLUMNS), label="bought") == meaning(*EXAMPLES)
    assert rows(frame(features), COLUMNS["bought"]) == meaning(*EXAMPLES)
    assert rows(frame(COLUMNS), COLUMNS["bought"], label="bought") == meaning(*EXAMPLES)


@FRAMES
def test_a_model_learns_and_predicts_a_frame(frame):
    by_frame, by_dicts = Model(label="bought"), Model(label="bought")
    by_frame.learn(frame(COLUMNS))
    by_dicts.learn([example["x"] for example in EXAMPLES], COLUMNS["bought"])
    assert by_frame.predict(frame(COLUMNS)) == by_dicts.predict([example["x"] for example in EXAMPLES])


def test_a_column_called_y_is_not_taken_for_the_label():
    assert rows(pd.DataFrame({"x": [1], "y": [2]}), ["a"]) == meaning({"x": {"x": 1, "y": 2}, "y": "a"})


def test_a_frame_with_numbered_columns_is_its_matrix():
    matrix = np.random.default_rng(0).normal(size=(4, 3))
    assert rows(pd.DataFrame(matrix), [0, 1, 0, 1]) == rows(matrix, [0, 1, 0, 1])


@FRAMES
@pytest.mark.parametrize(("cells", "cause"), [([1.0, np.inf], "not a finite"), ([None, b"\xff"], "(?i:utf-8)")])
def test_a_bad_value_is_refused_by_row_and_column(frame, cells, cause):
    with pytest.raises(BadInput, match=f"line 2: in the column 'a', .*{cause}"):
        rows(frame({"a": cells}), [0, 1])


def test_parquet_leaves_out_the_index_of_pandas():
    table = pa.Table.from_pandas(pd.DataFrame(COLUMNS, index=[7, 3, 9]))
    assert read(parquet(table), "parquet", label="bought") == meaning(*EXAMPLES)


@pytest.mark.parametrize("keep", [0, 4, 200, -1])
def test_parquet_that_is_cut_short(keep):
    with pytest.raises(BadInput, match="cannot be read as Parquet"):
        read(parquet(pa.table(COLUMNS))[:keep], "parquet", label="bought")
