"""One random table gives the same bits by every road and in every format."""

import csv
import datetime
import io
import json
from random import Random

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from passonce import Model, readers, training
from passonce_client import Client
from tests.processes import ok
from tests.tables.test_frames import parquet

SPEC = {"label": "y", "learner": "sgd"}
COLUMNS = [
    lambda draw: round(draw.gauss(0, 1e4), draw.randrange(6)),
    lambda draw: draw.randrange(-3, 40),
    lambda draw: 1800000000000000000 + draw.randrange(3),
    lambda draw: draw.random() < 0.5,
    lambda draw: draw.choice(["Lyon", "LYON", "Köln", "Le Puy", "aB3x", "007", "NA", "12", '5" disk', "東京"]),
    lambda draw: " ".join(draw.choices(["win,", '"Free"', "été", "prize\n", "42"], k=draw.randrange(2, 12))),
    lambda draw: draw.choice(["12%", "$5.50", "1,234.5", "(3.50)"]),
    lambda draw: f"{draw.randrange(1, 13)}/{draw.randrange(13, 29)}/2024",
    lambda draw: datetime.date(2024, 1, 1) + datetime.timedelta(draw.randrange(999)),
    lambda draw: datetime.datetime(2024, 1, 1) + datetime.timedelta(seconds=draw.randrange(10**8)),
]


def random_table(seed):
    draw = Random(seed)
    columns = {f"{draw.choice(['c', 'Größe ', 'a.b'])}{n}": make for n, make in enumerate(draw.sample(COLUMNS, 6))}
    return [
        {name: make(draw) if draw.random() < 0.9 else None for name, make in columns.items()} | {"y": draw.choice("ab")}
        for _ in range(60)
    ]


def delimited(rows, delimiter, **dialect):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), delimiter=delimiter, **dialect)
    writer.writeheader(), writer.writerows(rows)
    return text.getvalue()


def workbook(rows):
    """Excel's numbers are floats, so a long id is text there."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    for cells in (rows[0], *(row.values() for row in rows)):
        book.active.append([str(cell) if type(cell) is int and cell > 2**53 else cell for cell in cells])
    book.save(file)
    return file.getvalue()


def files(rows):
    return {
        "csv": delimited(rows, ",").encode("utf-8-sig"),
        "tsv": delimited(rows, "\t", quoting=csv.QUOTE_ALL).encode("utf-16"),
        "json": json.dumps(rows, default=str, indent=1).encode(),
        "ndjson": "\n".join(map(json.dumps, csv.DictReader(io.StringIO(delimited(rows, ","))))).encode(),
        "parquet": parquet(pa.Table.from_pylist(rows)),
        "xlsx": workbook(rows),
    }


def objects(rows):
    table = pa.Table.from_pylist(rows)
    return [
        rows,
        table,
        pl.from_arrow(table),
        table.to_pandas(types_mapper=pd.ArrowDtype),
        pd.DataFrame(rows, dtype=object),
    ]


def bits(model):
    return Model.from_bytes(model if isinstance(model, bytes) else model.to_bytes()).to_bytes()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(12))
def test_the_library_and_files(seed, tmp_path):
    rows, wanted = random_table(seed), Model(SPEC)
    for row in rows:
        wanted.learn(row)
    for x in objects(rows):
        (model := Model(SPEC)).learn(x)
        assert (bits(model), model.predict(x)) == (bits(wanted), wanted.predict(rows))
    for format, data in files(rows).items():
        (path := tmp_path / f"rows.{format}").write_bytes(data)
        assert bits(training.train(Model(SPEC), training.Files([str(path)], {}), training.Plan()).model) == bits(wanted)
        batch = readers.read(data, wanted.reading({"format": format}, labelled=False)).batch
        assert wanted.learner.predict(batch) == wanted.predict(rows)


def test_http_the_client_and_redis(serve, broker):
    service, rows, wanted = serve("--redis", broker.url), random_table(99), Model(SPEC)
    wanted.learn(rows)
    for format, data in files(rows).items():
        service.create(format, SPEC), service.create(f"{format}-stream", SPEC)
        ok(service.http.post("/learn", params={"model": format, "format": format}, content=data))
        broker.client.xadd(f"passonce:learn:{format}-stream", {"data": data, "format": format})
    service.create("client", SPEC)
    Client(service.url, "client").learn_many(rows)
    for name in ("client", *(format + road for format in files(rows) for road in ("", "-stream"))):
        service.reach(name, len(rows))
        assert bits(service.snapshot(name)) == bits(wanted), name
