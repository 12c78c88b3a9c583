"""A small body that would swell is refused before it has."""

import io
import tracemalloc
import zipfile
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from passonce import limits
from passonce.errors import TooLarge
from tests.tables.reading import parse
from tests.tables.test_workbooks import workbook

LONG = "a" * 2**20
REPEATED = pa.DictionaryArray.from_arrays(np.zeros(50_000, np.int32), [LONG])


@contextmanager
def refused(cause, megabytes=64):
    before, pool = pa.default_memory_pool(), pa.proxy_memory_pool(pa.default_memory_pool())
    POOLS.append(pool)
    pa.set_memory_pool(pool), tracemalloc.start()
    try:
        with pytest.raises(TooLarge, match=cause):
            yield
        assert pool.max_memory() + tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        pa.set_memory_pool(before), tracemalloc.stop()


POOLS = []  # each must outlive what it has allocated


def packed(column, **options):
    pq.write_table(pa.table({"a": column}), file := io.BytesIO(), compression="zstd", store_schema=False, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda: REPEATED,
        lambda: pa.StructArray.from_arrays([REPEATED], ["b"]),
        lambda: pa.ListArray.from_arrays([0, len(REPEATED)], REPEATED),
        lambda: pa.chunked_array([np.zeros(10**6, np.int8)] * 40),
    ],
    ids=["a string", "in a struct", "in a list", "numbers"],
)
def test_parquet_that_repeats_itself(make):
    assert len(data := packed(make(), dictionary_pagesize_limit=2**22)) < 2**20
    with refused("unpacks to more than the 256 MB"):
        parse(data, "parquet")


def test_parquet_whose_strings_are_stored_by_what_they_add():
    column = pa.chunked_array([pa.array([LONG] * 10)] * 30)
    data = packed(column, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")
    with refused("unpacks to more"):
        parse(data, "parquet", ignore="a")


def test_a_workbook_that_unpacks_to_too_much():
    with zipfile.ZipFile(
        file := io.BytesIO(workbook([["y"], [1]])), "a", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as book:
        book.writestr("xl/sharedStrings2.xml", b" " * 2**27)
    with refused("unpacks to more", 4):
        parse(file.getvalue(), "xlsx")


def test_a_workbook_that_repeats_a_string(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2**22)
    data = workbook([["a", "y"], *[[LONG[:30_000], 1]] * 500])
    with refused("unpacks to more"):
        parse(data, "xlsx")


@pytest.mark.parametrize("before", ["", "a,y\n1,2\n" * 200], ids=["the header", "a later row"])
def test_a_million_columns(before):
    data = (before + ",".join(["c"] * 10**6) + "\n").encode()
    with refused("at most 100,000 columns"):
        parse(data)
