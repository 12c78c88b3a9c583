"""A value means one thing, whatever its type or spelling."""

import datetime
import enum
import io
import json
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from passonce import BadInput, Model, readers
from passonce_client import bodies
from tests.tables.reading import meaning, rows_of
from tests.tables.test_frames import parquet

RENTS = "age,town,y\n" + "".join(
    f"{18 + n % 60},{('Lyon', 'Paris')[n // 7 % 2]},{(18 + n % 60) * 10 + 300 * (n // 7 % 2 == 0)}\n"
    for n in range(600)
)
LEARNERS = ["auto", "sgd", "sag", "gd", "lasvm"]

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def batch_of(model, data, format, labelled=True, **options):
    data = data.encode() if isinstance(data, str) else data
    return readers.read(data, model.reading({"format": format, **options}, labelled)).batch


def learned(data, format="csv", spec=None, **options):
    model = Model(spec)
    model.learn_batch(batch_of(model, data, format, **options))
    return model


def fitted(x, y, **spec):
    model = Model(spec)
    model.learn(x, y)
    return model


def answers(model, data, format):
    return model.learner.predict(batch_of(model, data, format, labelled=False))


def kinds(model):
    return {field["name"]: field["kind"] for field in model.fields()["fields"]}


@pytest.fixture(scope="module")
def rents():
    return learned(RENTS, spec={"task": "regression"})


@pytest.mark.parametrize(
    "x",
    [
        {"age": "31", "town": "Lyon"},
        {"age": " 31.0", "town": "Lyon "},
        {"age": 31, "town": "LYON"},
        {"Age": 31, "Town": "lyon"},
        {"AGE ": "３１", "town": "Lyon\u00a0"},
    ],
)
def test_another_type_or_spelling_gives_the_same_answer(rents, x):
    assert rents.predict(x) == rents.predict({"age": 31, "town": "Lyon"})
    assert rents.predict(x)["y"] == pytest.approx(610, abs=3)


@pytest.mark.parametrize(
    "cells", [("12%", "80%"), ("$5.00", "$9.00"), ("1,234.5", "9,876.5"), ("3/31/2024", "7/15/2024")]
)
def test_a_dressed_cell_is_read_alike_through_pandas_parquet_and_json(cells):
    text = pd.DataFrame({"c": cells * 100, "y": [0.5, 100.5] * 100}).to_csv(index=False)
    model, frame = learned(text, label="y", spec={"label": "y"}), pd.read_csv(io.StringIO(text))
    wanted = answers(model, text, "csv")
    assert [answer["y"] for answer in wanted[:2]] == pytest.approx([0.5, 100.5], abs=3)
    assert model.predict(frame) == answers(model, parquet(pa.table(frame)), "parquet") == wanted
    assert answers(model, frame.to_json(orient="records"), "json") == wanted


def test_text_that_looks_the_same_is_the_same():
    composed = {"größe": "Köln", "note": "un café crème, s'il vous plaît ﬁn"}
    apart = json.loads(unicodedata.normalize("NFKD", json.dumps(composed, ensure_ascii=False)))
    assert meaning({"x": composed}) == meaning({"x": apart}) != meaning({"x": composed}, spec={"exact_values": True})


@pytest.mark.parametrize(
    ("one", "other", "are_one"),
    [
        ("Le Puy", "LE PUY", True),
        ("Saint-Étienne", "saint-étienne", True),
        ("Οδός", "ΟΔΌΣ", True),
        ("aB3x", "ab3x", False),
        ("AB3X", "ab3x", False),
        ("aBcD", "abcd", False),
        ("ABcd", "abcd", False),
    ],
)
def test_case_is_folded_only_in_words_as_people_type_them(one, other, are_one):
    model = fitted([{"c": one}, {"c": other}], [0, 1])
    assert (model.predict({"c": one}) == model.predict({"c": other})) == are_one
    assert [f"'c={other}' as 'c={one}'" in warning["detail"] for warning in model.warnings] == [True] * are_one
    exact = fitted([{"c": one}, {"c": other}], [0, 1], exact_values=True)
    assert exact.predict({"c": one}) != exact.predict({"c": other}) and not exact.warnings


def test_spellings_in_any_mix_learn_the_clean_rows_model_however_they_are_cut():
    random = np.random.default_rng(0)
    clean = [
        {"town": str(town), "tags": ["new", "new"], "age": n % 9 + 0.5}
        for n, town in enumerate(random.choice(["lyon", "nice"], 90))
    ]
    cases, y = [str.lower, str.upper, str.title], [row["age"] for row in clean]
    mixed = [
        {
            cases[n % 3](key): value
            for key, value in (row | {"town": cases[n % 2](row["town"]), "tags": ["new", "New"]}).items()
        }
        for n, row in enumerate(clean)
    ]
    whole, cut = fitted(mixed, y), Model()
    for row, label in zip(mixed, y):
        cut.learn(row, label)
        cut = Model.from_bytes(cut.to_bytes())
    assert whole.to_bytes() == cut.to_bytes()
    assert whole.predict(mixed) == fitted(clean, y).predict(clean)


def test_two_spellings_in_one_row_are_two_fields():
    x = np.random.default_rng(0).normal(size=(500, 2))
    model = fitted([{"T": a, "t": b} for a, b in x.tolist()], x @ [10, 1], learner="gd")
    assert set(kinds(model)) == {"T", "t"}
    with pytest.warns(UserWarning, match="is missing"):
        slopes = [model.predict({name: 1})["y"] - model.predict({name: 0})["y"] for name in "Tt"]
    assert slopes == pytest.approx([10, 1], abs=0.1)


def test_a_feature_may_be_the_label_in_another_case():
    rows = [{"t": n % 2 + 0.5, "T": 10 * (n % 2) + 0.5} for n in range(100)]
    for model in (fitted(rows, None, label="T"), learned(pd.DataFrame(rows).to_csv(index=False), spec={"label": "T"})):
        assert model.predict({"t": 1.5}) == answers(model, "t\n1.5\n", "csv")[0]
        assert model.predict({"t": 1.5})["y"] == pytest.approx(10.5, abs=0.5)


def test_a_dot_in_a_name_is_no_step_into_an_object():
    assert len(fitted([{"a.b": 1, "a": {"b": 2}}], [1]).fields()["fields"]) == 2


def test_tokens_keep_their_case():
    model = fitted([["Bill"], ["bill"]] * 20, [["NAME"], ["NOUN"]] * 20, learner="crf")
    assert [model.predict([word])["y"] for word in ("Bill", "bill")] == [["NAME"], ["NOUN"]]


@pytest.mark.parametrize("learner", ["auto", "2sgd", "sgd", "sag", "2gd"])
@pytest.mark.parametrize("spelled", [int, str])
def test_whole_numbers_are_learned_as_well_as_under_their_better_reading(learner, spelled):
    random = np.random.default_rng(0)
    users, pay = random.integers(100, size=6000), random.integers(10**5, size=6000)
    y = random.normal(size=100)[users] + pay / 30_000 + random.normal(0, 0.3, 6000)
    rows = [{"user": spelled(user), "pay": spelled(paid)} for user, paid in zip(users.tolist(), pay.tolist())]

    def error(**spec):
        model = fitted(rows[:5000], y[:5000], learner=learner, **spec)
        return np.std([answer["y"] for answer in model.predict(rows[5000:])] - y[5000:])

    assert error() < 1.15 * error(columns={"user": "category"}) < 0.6


def test_a_kernel_machine_learns_whole_numbers_as_ids_too():
    random = np.random.default_rng(0)
    users = random.integers(40, size=800)
    rows, y = [{"user": user} for user in users.tolist()], (random.random(40) < 0.5)[users]
    assert [answer["y"] for answer in fitted(rows, y, learner="lasvm").predict(rows)] == y.tolist()


def test_ids_too_long_for_a_float_stay_apart():
    ids = [1800000000000000001, 1800000000000000002]
    model = fitted([{"user": ids[n % 2]} for n in range(100)], ["a", "b"] * 50)
    assert [model.predict({"user": str(user)})["y"] for user in ids] == ["a", "b"]
    assert model.predict(pd.DataFrame({"user": ids})) == answers(model, f"user\n{ids[0]}\n{ids[1]}", "csv")


@pytest.mark.parametrize("road", ["frame", "parquet", "option"])
def test_a_field_that_came_as_a_category_stays_one(road):
    frame = pd.DataFrame({"zip": pd.Categorical([75001, 10115, 69001] * 40), "y": [0.5, 9.5, 3.5] * 40})
    if road == "frame":
        model = fitted(frame[["zip"]], frame.y)
    else:
        model = (
            learned(parquet(pa.table(frame)), road) if road == "parquet" else learned(frame.to_csv(), category="zip")
        )
    model = Model.from_bytes(model.to_bytes())
    assert kinds(model) == {"zip": "category"}
    assert model.predict({"zip": 10115}) == model.predict({"Zip": "10115"}) == answers(model, "zip\n10115.0", "csv")[0]
    assert model.predict({"zip": 10115})["y"] == pytest.approx(9.5, abs=0.3)


def test_a_field_learned_as_a_number_is_read_as_one_from_a_frames_category(rents):
    frame = pd.DataFrame({"age": [31], "town": ["Lyon"]})
    assert rents.predict(frame.astype("category")) == rents.predict(frame)


@pytest.mark.parametrize("spec", [{"learner": "sgd", "l2": 1e-3}, {"learner": "lasvm", "gamma": 0.5}])
def test_a_learner_given_its_constants_uses_numbers_as_sent(spec):
    model = fitted([{"a": n % 7} for n in range(70)], [n % 7 > 3 for n in range(70)], **spec)
    assert (kinds(model), model.describe()["size"]["features"]) == ({"a": "number"}, 1)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_sparse_matrix_is_its_dense_one(learner):
    x = np.random.default_rng(0).integers(0, 4, (300, 3)) * 1.0
    model = fitted(x, x @ [3, 2, 1] > 9, learner=learner)
    assert model.predict(sparse.csr_matrix(x), explain=False) == model.predict(x)


@pytest.mark.parametrize("learner", LEARNERS[:4])
@pytest.mark.parametrize(
    ("format", "line", "names"), [("libsvm", "{} 0:{} 1:{}", "01"), ("vw", "{} | a:{} b:{}", "ab")]
)
def test_what_is_absent_from_a_sparse_field_is_zero_by_any_road(learner, format, line, names):
    counts = np.random.default_rng(0).integers(1, 10, (2000, 2)).tolist()
    text = "\n".join(line.format(10 * u + v, u, v) for u, v in counts)
    model = learned(text, format, {"learner": learner, "task": "regression"})
    written, left_out = answers(model, line.format(0, 0, 1) + f"\n0 {'| ' * (format == 'vw')}{names[1]}:1", format)
    assert written == left_out == model.predict({names[1]: 1}) == model.predict({names[0]: 0, names[1]: 1})
    assert written["y"] == pytest.approx(1, abs=2)
    assert {field["absent"] for field in model.fields()["fields"]} == {"zero"}


def test_sparse_data_learned_as_json_is_read_alike_as_libsvm():
    rows = [{str(at): 1 for at in np.flatnonzero(row)} for row in np.random.default_rng(0).random((300, 4)) < 0.7]
    model = fitted(rows, ["0" in row for row in rows])
    assert answers(model, "1:1 3:1", "libsvm") == [model.predict({"1": 1, "3": 1})]


def test_a_series_is_one_row_by_name_and_a_column_of_texts_is_many(rents):
    frame = pd.DataFrame({"town": ["Lyon"], "age": [31]})
    assert rents.predict(frame.iloc[0]) == rents.predict(frame)[0]
    assert json.loads(bodies.encode(frame.iloc[0])) == {"town": "Lyon", "age": 31}
    texts = pd.Series(["win a prize", "see you"], index=["m1", "m2"])
    assert [answer["y"] for answer in fitted(texts, ["spam", "ham"]).predict(texts)] == ["spam", "ham"]


class Colour(enum.Enum):
    RED = "red"


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        (datetime.timedelta(hours=1), 3600),
        (np.timedelta64(90, "s"), 90),
        (pd.Timedelta(days=1), 86400),
        (pd.Timestamp("2024-03-31 14:30", tz="Europe/Paris"), "2024-03-31T14:30+02:00"),
        (Colour.RED, "red"),
        (b"red", "red"),
        (pd.NaT, None),
        ({np.int64(7): [np.float32(0.5)]}, {"7": [0.5]}),
    ],
    ids=repr,
)
def test_a_python_value_means_one_thing_in_a_dict_a_frame_and_the_client(value, meant):
    def rows(x):
        return rows_of(readers.from_python(x, None, None, readers.Reading()).batch)

    sent = json.loads(bodies.encode({"x": {"a": value}}))
    assert rows({"a": value}) == rows(pd.DataFrame({"a": [value]})) == meaning(sent) == meaning({"x": {"a": meant}})


def test_a_map_is_read_by_key_wherever_it_is():
    pairs = [[("a", 1.0), ("b", 2.0)], [("b", 3.0), ("a", 4.0)]]
    kind = pa.map_(pa.string(), pa.float64())
    table = pa.table({"m": pa.array(pairs, kind), "c": pa.array([{"m": p} for p in pairs], pa.struct([("m", kind)]))})
    wanted = meaning(*({"x": {"m": dict(p), "c": {"m": dict(p)}}} for p in pairs))
    assert rows_of(batch_of(Model(), parquet(table), "parquet")) == wanted
    assert rows_of(readers.from_python(table.to_pandas(), None, None, readers.Reading()).batch) == wanted


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(5, 7, name="day"), pd.Index([5, 6], name="day")], ids=["range", "listed"]
)
def test_a_named_index_is_a_column_by_every_road(index):
    frame, wanted = pd.DataFrame({"a": [1, 2]}, index), meaning({"x": {"a": 1, "day": 5}}, {"x": {"a": 2, "day": 6}})
    for table in (frame, pa.table(frame)):
        assert rows_of(readers.from_python(table, None, None, readers.Reading()).batch) == wanted
    for data, format in ((parquet(pa.table(frame)), "parquet"), (frame.to_csv(), "csv")):
        assert rows_of(batch_of(Model(), data, format)) == wanted


@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("ms")], ids=str)
def test_a_date_past_the_calendar_costs_its_own_row(kind):
    data = parquet(pa.table({"day": pa.array([0, 3_000_000, 1], pa.date32()).cast(kind)}))
    with pytest.raises(BadInput, match="line 2: in the column 'day', .*9999"):
        batch_of(Model(), data, "parquet")
    assert batch_of(Model(), data, "parquet", on_error="skip").lines.tolist() == [1, 3]
