"""The JSON reader against `json`, `float` and `datetime`."""

import datetime
import io
import json
import math
from decimal import Decimal, localcontext
from random import Random

import pytest

from passonce import readers
from passonce.errors import BadInput
from passonce.readers import Reading, streaming
from tests.parsing import samples
from tests.parsing.fuzzing import mutated
from tests.parsing.twins import json_features, rows_of


def read(text, format="json", **reading):
    return readers.read(text if isinstance(text, bytes) else text.encode(), Reading(format, **reading))


def features(x, **reading):
    return rows_of(read(json.dumps({"x": x}), **reading).batch)[0][3]


def names(x, **reading):
    return {name for _, name, _ in features(x, **reading)}


@pytest.mark.parametrize("format", ["json", "ndjson"])
def test_examples_mean_what_json_reads(format):
    random = Random(0)
    for _ in range(60):
        examples = [samples.example(random) for _ in range(8)]
        batch = read(samples.json_text(random, examples, format), format).batch
        wanted = [(each["y"], each.get("weight", 1), json_features(each["x"])) for each in examples]
        assert [row[1:] for row in rows_of(batch)] == wanted
        assert [type(batch.y[row]) for row in range(8)] == [type(each["y"]) for each in examples]
        assert (batch.ids or [None] * 8) == [str(each["id"]) if "id" in each else None for each in examples]


@pytest.mark.parametrize("label", [None, "y"], ids=["wrapped", "flat"])
def test_the_short_cut_for_plain_fields_changes_nothing(label):
    """A column with a role turns it off."""
    random = Random(3)
    texts = [
        "",
        "a",
        "7",
        "007",
        "y",
        "a b",
        "é",
        'a"b',
        "a\\b",
        "10:30",
        "2024-02-29",
        *("k" * n for n in range(30, 35)),
    ]

    def outcome(data, columns):
        parsed = read(data, "ndjson", label=label, skip=True, columns=columns)
        return rows_of(parsed.batch), [str(reason) for reason in parsed.reasons]

    for _ in range(300):
        values = [*texts, 0, -1.5, 1e21, True, None, [1], {"a": 2}]
        x = {random.choice(texts): random.choice(values) for _ in range(12)}
        line = json.dumps({**x, "y": 1} if label else {"x": x, "y": 1}, separators=random.choice([None, (",", ":")]))
        data = mutated(random, line.encode() + b"\n") + line.encode()
        assert outcome(data, ()) == outcome(data, (("absent", "ignore"),))


def halfway_points(random):
    """The hardest to round: on, just below and just above the middle of two floats."""
    with localcontext(prec=1200):
        for _ in range(500):
            low = math.ldexp(random.random(), random.choice([random.randint(-1074, 1023), random.randint(40, 70)]))
            middle = (Decimal(low) + Decimal(math.nextafter(low, math.inf))) / 2
            yield from (f"{n:e}" for n in (middle, middle.next_minus(), middle.next_plus()))
            yield from (f"{middle:.{digits}e}" for digits in (15, 16, 17, 18, 19))


@pytest.mark.parametrize("format", ["json", "libsvm"])
def test_floats_have_pythons_bits(format):
    random = Random(1)
    texts = [*(samples.number(random) for _ in range(20_000)), *halfway_points(random)]
    texts += [
        "-0.0",
        "5e-324",
        "2e-324",
        "1.7976931348623157e308",
        "0e999999999999999999999",
        "1e-99999999999999999999",
    ]
    texts += ["9007199254740993", "1e23", "0." + "0" * 2000 + "1e2001", "1" + "0" * 2000 + "e-2000"]
    body = '{"x": [%s]}' % ",".join(texts) if format == "json" else " ".join(f"{n}:{t}" for n, t in enumerate(texts))  # noqa: UP031
    assert [value.hex() for value in read(body, format).batch.x.values.tolist()] == [float(t).hex() for t in texts]


def test_dates_and_times_are_read_as_datetime_reads_them():
    random = Random(2)
    for _ in range(1000):
        moment = datetime.datetime(1, 1, 2) + datetime.timedelta(
            days=random.randrange(3_652_000), seconds=random.randrange(86_400)
        )
        clock = moment.time().isoformat(random.choice(["minutes", "seconds"])) + random.choice(
            ["", "Z", "+02", "-0330", "+05:45"]
        )
        text = random.choice([f"{moment.date()}", f"{moment.date()}T{clock}", f"{moment.date()} {clock}", clock])
        assert features({"t": text}) == json_features({"t": text}) and names({"t": text}) & {"t@years", "t@hours"}


def test_a_date_is_a_trend_and_its_seasons():
    assert features({"t": "2024-02-29T13:30:00.5+01:00"}) == [
        ("category", "t@hour=13", 1),
        ("category", "t@month=2", 1),
        ("category", "t@weekday=4", 1),
        ("number", "t@years", pytest.approx(24.16346, abs=1e-5)),
    ]
    assert features({"t": "2024-02-29T00:00:00"}) == features({"t": "2024-02-29"})
    for text in (
        "2023-02-29",
        "2024-13-01",
        "2024-00-10",
        "0000-01-01",
        "25:00",
        "2024-01-01T",
        "2024-01-01x",
        "1234-5678",
    ):
        assert names({"t": text}) == {f"t={text}"}


def test_words_in_any_script():
    assert names("ΟΔΟΣ οδος, İyi") == {"=ΟΔΟΣ οδος, İyi", "οδοσ", "iyi"}
    assert names({"t": "हिन्दी भाषा"}) == {"t=हिन्दी भाषा", "t:हिन्दी", "t:भाषा"}
    assert names({"t": "東京都ab"}) == {"t=東京都ab", "t:東", "t:京", "t:都", "t:東京", "t:京都", "t:ab"}


def test_no_two_features_become_one():
    xs = [{"a.b": 1}, {"a": {"b": 1}}, {"a=b": 1}, {"a": "b"}, {"ab": 1}, {"a": {"": {"b": 1}}}, {"a\0": 1}, {"a": 1}]
    xs += [{"7": 1}, {"07": 1}, {"n" * 200 + "1": 1}, {"n" * 200 + "2": 1}, {"a": "b.c"}, {"a": {"b": "c"}}, {"": 1}]
    assert len(set(read(json.dumps([{"x": x} for x in xs])).batch.x.keys.tolist())) == len(xs)


def test_keys_never_change_for_snapshots_hold_them():
    text = '{"x": {"17": 1, "user": {"age": 3}, "town": "Köln", "note": "Hi !", "t": "10:30"}}'
    exact, folded, small = (
        [f"{key:x}" for key in read(body, exact=exact).batch.x.keys.tolist()]
        for body, exact in ((text, True), (text, False), (text.lower(), True))
    )
    wanted = "11 2a80f2acabd0d799 3b1d3474d0e18424 4ac592c4092dd0ba 5995109d3441441f 5deae774d57a753d 66d391de2910ceb5"
    assert exact == wanted.split()
    assert [int(one, 16) ^ int(other, 16) for one, other in zip(folded, small)].count(1) == 2  # a capital each


def test_repeats_are_summed_in_one_order():
    orders = ['{"x": {"a": 1e16, "a": 1, "a": -1e16}}', '{"x": {"a": -1e16, "a": 1e16, "a": 1}}']
    assert read(orders[0]).batch.x.values.tolist() == read(orders[1]).batch.x.values.tolist()
    assert features({"tags": ["a", "b", "a"]}) == [("category", "tags=a", 2), ("category", "tags=b", 1)]


def test_flat_records_and_roles():
    roles = (("id", "ignore"), ("note", "text"), ("w", "weight"), ("zip", "category"))
    record = '{"id": [9], "zip": 75001.0, "note": "Good", "w": 2, "age": 3, "sold": true}'
    wanted = [("category", "zip=75001", 1), ("number", "age", 3), ("word", "note:good", 1)]
    assert rows_of(read(record, label="sold", columns=roles).batch) == [(1, True, 2, wanted)]
    assert rows_of(read(record, label="sold", columns=roles, labelled=False).batch) == [(1, None, 1, wanted)]
    either = read('{"x": {"a": 1}, "y": 1}\n{"a": 1, "sold": 1}', label="sold", remembered=True).batch
    assert [row[1:] for row in rows_of(either)] == [(1, 1, [("number", "a", 1)])] * 2


def test_one_example_is_told_from_a_collection_of_one():
    assert [read(text).single for text in ('{"x": 1}\n', '[{"x": 1}]', '{"x": 1} {"x": 1}')] == [True, False, False]
    assert read('{"id": "r", "y": 1}').batch.bare.tolist() == [True]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('{"x": {"a": 1e999}}', "'1e999' is too large"),
        ('{"x": {"a": 1e308, "a": 1e308}}', "add up to more"),
        ('{"x": {"a": NaN}}', "a missing one is null"),
        ('{"x": {"a": 01}}', "expected a value"),
        ("{'x': 1}", "name in double quotes"),
        ('{"x": [1,]}', "a comma too many"),
        ('{"x" 1}', "expected a colon"),
        ('{"x": "C:\\data"}', "there is no escape"),
        ('{"x": "a\tb"}', "line break or tab"),
        (b'{"x": "K\xf6ln"}', "not UTF-8"),
        ('{"x": 1, "y": 1', "cut off"),
        ('{"x": 1, "wieght": 2}', "unknown key 'wieght'"),
        ('{"x": 1, "y": 1, "y": 2}', "'y' appears twice"),
        ('{"y": 1}', 'there is no "x"'),
        ('{"x": 1, "y": {"a": 1}}', "a label must be"),
        ('{"x": 1, "y": [[1]]}', "a list of labels holds"),
        ('{"x": 1, "y": "\\ud800"}', "a label must be"),
        ('{"x": 1, "weight": -1}', "a weight must be"),
        ('{"x": 1, "id": 1.5}', "an id is"),
        ("7", "expected an object"),
    ],
)
def test_a_bad_line_is_named_or_skipped(line, complaint):
    body = b'{"x": 1}\n\n%s\n{"x": 2}\n' % (line if isinstance(line, bytes) else line.encode())
    with pytest.raises(BadInput, match=f"^line 3: .*{complaint}"):
        read(body, "ndjson")
    for format in ("json", "ndjson"):
        parsed = read(body, format, skip=True)
        assert (parsed.batch.lines.tolist(), parsed.skipped, parsed.reasons[0].line) == ([1, 4], 1, 3)


def test_a_fault_in_an_array_has_its_place():
    with pytest.raises(BadInput, match="line 1: at example 2 of the array: unknown key"):
        read('[{"x": 1}, {"z": 1}]')
    with pytest.raises(BadInput, match="closing bracket is missing"):
        read('[{"x": 1}, {"x": 1}', skip=True)


def test_many_bodies_are_read_as_each_alone():
    random = Random(3)
    bodies = [samples.text(random, "json", random.randrange(3)) for _ in range(60)]
    alone = [read(body) for body in bodies]
    batch, counts, singles = readers.read_many(bodies, Reading())
    assert rows_of(batch) == [row for parsed in alone for row in rows_of(parsed.batch)]
    assert (counts, singles) == ([len(parsed.batch) for parsed in alone], [parsed.single for parsed in alone])


@pytest.mark.parametrize("halves", [(b'{"x": {"a"', b": 1}}"), (b'[{"x": 1},', b'{"x": 1}]'), (b'{"x": "a', b'"}')])
def test_a_body_cannot_run_into_the_next(halves):
    with pytest.raises(BadInput):
        readers.read_many(halves, Reading())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stream_is_the_whole_however_it_is_cut(monkeypatch, encoding):
    random = Random(4)
    data = json.dumps([samples.example(random) for _ in range(20)], indent=1).replace("\\u00e9", "é").encode(encoding)
    monkeypatch.setattr(streaming, "BLOCK", 37)
    streamed = [row for parsed in readers.stream(io.BytesIO(data), Reading()) for row in rows_of(parsed.batch)]
    assert streamed == rows_of(read(data).batch) and len(streamed) == 20
