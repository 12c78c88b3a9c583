"""The LIBSVM and Vowpal Wabbit readers against their twins, and against what those tools do."""

import io
import os
from collections import Counter
from random import Random

import pytest

from passonce import readers
from passonce.errors import BadInput
from passonce.readers import Reading, streaming
from tests.parsing import samples
from tests.parsing.twins import read_lines, rows_of


def bits(text, format):
    batch = readers.read(text.encode(), Reading(format)).batch
    return batch.x.keys.tolist(), batch.x.values.tolist(), batch.y[0], batch.weights.tolist()


@pytest.mark.parametrize("format", ["libsvm", "vw"])
def test_lines_mean_what_the_twin_reads(format):
    random = Random(0)
    for _ in range(30):
        data = samples.text(random, format, 10)
        assert (rows_of(readers.read(data, Reading(format)).batch), []) == read_lines(data, format)


@pytest.mark.parametrize(("format", "head"), [("libsvm", "1"), ("vw", "1 |")])
def test_a_pair_of_any_length_is_read_wherever_it_falls_in_a_line(format, head):
    random = Random(0)

    def pair():
        decimals = random.choice([random.randrange(10), random.randrange(10), random.randrange(150)])
        gap = random.choice([" "] * 20 + ["  ", "\t", " " * 70])
        return f"{gap}{random.randrange(10 ** random.randint(1, 9))}:{random.uniform(-99, 99):.{decimals}f}"

    lines = (head + "".join(pair() for _ in range(random.randrange(60))) for _ in range(200))
    data = "".join(line + random.choice(["\n", " \n", "\r\n"]) for line in lines).encode()
    assert (rows_of(readers.read(data, Reading(format)).batch), []) == read_lines(data, format)


@pytest.mark.parametrize(
    ("format", "line", "json"),
    [
        ("libsvm", "+1 qid:3 17:0.5 0:2 017:1\t4:0 # 5:1", '{"x": {"0": 2, "4": 0, "17": 1.5}, "y": 1}'),
        ("libsvm", "-1 123456789012345678901234:1", '{"x": {"123456789012345678901234": 1}, "y": -1}'),
        ("libsvm", "2.5", '{"x": {}, "y": 2.5}'),
        ("libsvm", "0:3 1:4", '{"x": [3, 4]}'),
        ("vw", "1 |user age:3", '{"x": {"user": {"age": 3}}, "y": 1}'),
        (
            "vw",
            "1 2 'tag |a:2 x:3 y c:red | x",
            '{"x": {"a": {"x": 6, "y": 2, "c": "red"}, "x": 1}, "y": 1, "weight": 2}',
        ),
        ("vw", "1 2|a x x|a x||b", '{"x": {"a": {"x": 3}}, "y": 1}'),
        ("vw", "tag| :2 :3 05 | :1", '{"x": {"0": 3, "1": 3, "5": 1}}'),
        ("vw", '1 | # "q" x=red a:b:2', '{"x": {"#": 1, "\\"q\\"": 1, "x=red": 1, "a": "b:2"}, "y": 1}'),
    ],
)
def test_a_feature_is_the_same_in_every_format(format, line, json):
    assert bits(line, format) == bits(json, "json")


@pytest.mark.parametrize(
    ("format", "line", "complaint"),
    [
        ("libsvm", "spam 4:1", "the label 'spam'"),
        ("libsvm", "1,,2 4:1", "the label '1,,2'"),
        ("libsvm", "1 4", "index:value"),
        ("libsvm", "1 -4:1", "index:value"),
        ("libsvm", "1 4:nan", "index:value"),
        ("libsvm", "1 4:1,5", "index:value"),
        ("libsvm", "1 4:1\x0b5:1", "index:value"),
        ("libsvm", "1 4:1 qid:3", "index:value"),
        ("libsvm", "1 4:1e400", "too large"),
        ("libsvm", "1 | a", "format=vw"),
        ("vw", "1 a:1", "there is no |"),
        ("vw", "1|a x", "touches the bar"),
        ("vw", "1 t |a x", "cannot read 't'"),
        ("vw", "1\t|a x", "with spaces between"),
        ("vw", "1 1 0 4 |a x", "before the bar"),
        ("vw", "1 1 0.5 |a x", "base prediction"),
        ("vw", "1 -2.5 | x", "a weight must be"),
        *(("vw", f"{label} | x", "the label") for label in ("1abc", "1,2.5", "1:2", "nan", "inf")),
        *(
            ("vw", f"1 | x:{value} y", "the feature")
            for value in ("12:30", "1,5", "1abc", "info", "nano", "nan", "inf")
        ),
        ("vw", "1 |a:b x", "namespace:number"),
        ("vw", "1 |a:1e200 x:1e200", "too large"),
    ],
)
def test_what_those_tools_repair_or_cut_short_is_refused(format, line, complaint):
    good = "1 4:1\r\n" if format == "libsvm" else "1 | 4:1\r\n"
    data = f"{good}\n{line}\n{good * 20}".encode()
    with pytest.raises(BadInput) as refusal:
        readers.read(data, Reading(format))
    assert refusal.value.line == 3 and complaint in refusal.value.detail
    assert len(readers.read(data, Reading(format, skip=True)).batch) == 21


@pytest.mark.parametrize(("format", "line"), [("libsvm", b"? 4:1"), ("vw", b"? | 4:1")])
def test_a_prediction_ignores_the_label(format, line):
    assert rows_of(readers.read(line, Reading(format, labelled=False)).batch) == [(1, None, 1, [("number", "4", 1)])]


def test_keys_that_differ_only_in_their_last_bits_are_sorted_and_summed():
    random = Random(1)
    for _ in range(50):
        indices = random.choices(
            [3, 2**28 - 1, 2**28, 2**28 + 1, 2**33, 2**40, 2**40 + 1, 10**17], k=random.randint(2, 70)
        )
        x = readers.read(" ".join(["1", *(f"{index}:1" for index in indices)]).encode(), Reading("libsvm")).batch.x
        assert list(zip(x.keys.tolist(), x.values.tolist())) == sorted(Counter(indices).items())


def test_a_stream_keeps_its_order_and_its_line_numbers(monkeypatch):
    monkeypatch.setattr(streaming, "BLOCK", 1000)
    data = b"".join(b"%d 1:1\n" % n for n in range(1, 5000)) + b"oops\n"
    labels = []
    with pytest.raises(BadInput, match="line 5000"):
        for parsed in readers.stream(io.BytesIO(data), Reading("libsvm")):
            assert parsed.batch.lines.tolist() == parsed.batch.y.numbers.tolist()
            labels += parsed.batch.lines.tolist()
    assert labels == list(range(1, len(labels) + 1)) and len(labels) > 4800


@pytest.mark.parametrize(("format", "row"), [("libsvm", b"1 4:1\n"), ("json", b'{"x": 1}\n')])
def test_a_pipe_gives_its_rows_before_it_ends(format, row):
    out, in_ = os.pipe()
    with open(out, "rb") as source, open(in_, "wb", buffering=0) as sink:
        batches = readers.stream(source, Reading(format))
        for count in (2, 3):
            sink.write(row * count)
            assert len(next(batches).batch) == count
        batches.close()
