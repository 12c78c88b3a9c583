"""Tables and JSON as plain Python, to compare."""

import json

from passonce import Model, readers


def parse(data, format="csv", labelled=True, spec=None, **options):
    reading = Model(spec).reading({"format": format, **options}, labelled)
    return readers.read(data.encode() if isinstance(data, str) else data, reading)


def rows_of(batch):
    """Each row's features by key, its label and its weight."""
    ends, keys, values = (array.tolist() for array in (batch.x.indptr, batch.x.keys, batch.x.values))
    features = [dict(zip(keys[start:end], values[start:end])) for start, end in zip(ends, ends[1:])]
    return [(x, repr(batch.y[row]), batch.weights[row]) for row, x in enumerate(features)]


def read(data, format="csv", **options):
    return rows_of(parse(data, format, **options).batch)


def meaning(*examples, **options):
    return read(json.dumps(examples), "json", **options)


def kinds(data, **options):
    return [notice.kind for notice in parse(data, **options).batch.notices]
