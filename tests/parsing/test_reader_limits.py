"""Up to each limit input is read, and past it refused."""

import io
import json

import numpy as np
import pytest

from passonce import limits, readers
from passonce.errors import BadInput, TooLarge
from passonce.readers import Reading
from tests.parsing.twins import rows_of


def read(data, format="json", **reading):
    return readers.read(data, Reading(format, **reading)).batch


@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"a":', b"}")])
def test_nesting(opening, closing):
    def nested(depth):
        return b'{"x":' + opening * depth + b"1" + closing * depth + b"}"

    assert read(nested(limits.NESTING)).x.values.tolist() == [1]
    for depth in (limits.NESTING + 1, 10**6):
        with pytest.raises(TooLarge, match="nested at most"):
            read(nested(depth))


@pytest.mark.parametrize(
    ("format", "start", "feature", "end"),
    [
        ("json", b'{"x": [', b"1,", b"1]}"),
        ("json", b'{"x": "', b"a ", b'"}'),
        ("libsvm", b"1 ", b"7:1 ", b"7:1"),
        ("vw", b"1 |a ", b"x ", b"x"),
    ],
)
def test_features_in_a_row(format, start, feature, end):
    assert len(read(start + feature * (limits.ROW_FEATURES - 1) + end, format)) == 1
    with pytest.raises(TooLarge, match="line 2: an example may have at most"):
        read(b"\n" + start + feature * limits.ROW_FEATURES + end, format)


def test_a_wide_row_in_any_order_is_sorted():
    order = np.random.default_rng(0).permutation(50_001)
    x = read(b" ".join(b"%d:%d" % (n, n) for n in order), "libsvm").x
    assert x.keys.tolist() == x.values.tolist() == list(range(50_001))


def test_labels_and_ids():
    longest = {"x": 1, "y": "😀" * limits.LABEL_CHARS, "id": "😀" * limits.ID_CHARS}
    batch = read(json.dumps(longest).encode())
    assert (batch.y[0], batch.ids) == (longest["y"], [longest["id"]])
    for key in ("y", "id"):
        with pytest.raises(BadInput, match="256 characters"):
            read(json.dumps(longest | {key: "a" * 257}).encode())


def test_a_body_of_many_pages_keeps_every_name_label_and_id():
    rows = [{"x": {f"n{n}": n}, "y": f"c{n % 20_000}", **({"id": str(n)} if n > 30_000 else {})} for n in range(40_000)]
    batch = read(json.dumps([*rows, {"id": "late", "y": True}]).encode())
    assert rows_of(batch)[:-1] == [(1, row["y"], 1, [("number", f"n{n}", n)]) for n, row in enumerate(rows)]
    assert batch.ids == [*(row.get("id") for row in rows), "late"] and np.flatnonzero(batch.bare).tolist() == [40_000]


def test_a_body_that_would_swell_is_refused():
    with pytest.raises(TooLarge, match="send fewer"):
        read(b"1\n" * 10**6, "libsvm", room=2**20)


@pytest.mark.parametrize(("format", "start"), [("libsvm", b"1 4:1\n1 "), ("json", b'{"x": 1}\n{"x": [')])
def test_an_endless_example_in_a_stream_is_given_up(monkeypatch, format, start):
    monkeypatch.setattr(limits, "BODY_BYTES", 2**21)
    file = io.BytesIO(start + b" " * 2**25)
    with pytest.raises(TooLarge, match="line 2: one example may take"):
        list(readers.stream(file, Reading(format)))
    assert file.tell() < 2**24


def test_only_the_first_reasons_are_kept():
    parsed = readers.read(b"oops\n" * 10**5 + b"1 | a\n", Reading("vw", skip=True))
    assert (len(parsed.batch), parsed.skipped, [reason.line for reason in parsed.reasons]) == (
        1,
        10**5,
        [*range(1, 11)],
    )
