"""The table of fields, and what a model says of fields and labels that it does not expect."""

import json

import numpy as np
import pandas as pd
import pytest

from passonce import BadInput, Model, training
from passonce.training.inspection import inspect
from tests.fields.test_values import LEARNERS, RENTS, answers, batch_of, fitted, kinds, learned

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def doubts(model, x):
    with pytest.warns(UserWarning) as caught:
        model.predict(x)
    return " ".join(str(warning.message) for warning in caught)


def trained(tmp_path, text, name="a.csv", **options):
    (tmp_path / name).write_text(text)
    return training.train(Model(), training.Files([str(tmp_path / name)], options), training.Plan()).model


def test_the_table_of_fields_and_inspect_agree(tmp_path):
    rows = [
        {
            "pay": n + 0.5,
            "user": n % 7,
            "town": ["Le Puy", "Lyon"][n % 2],
            "note": f"call back at {n}",
            "day": "2024-03-31",
        }
        | {"v": [0.5, 2], "rare": 1.5 if n % 4 == 0 else None, "y": n % 2}
        for n in range(40)
    ]
    model = trained(tmp_path, "\n".join(map(json.dumps, rows)), "a.jsonl", label="y")
    wanted = {"pay": "number", "town": "category", "note": "text", "day": "date", "v": "vector", "rare": "number"}
    assert kinds(model) == wanted | {"user": "code"}
    assert {field["name"]: field["seen"] for field in model.fields()["fields"]} == dict.fromkeys(kinds(model), 40) | {
        "rare": 10
    }
    assert {each.name: each.kind for each in inspect(str(tmp_path / "a.jsonl"), {"label": "y"}).summaries()} == kinds(
        model
    )


def test_an_unknown_field_and_the_missing_one_are_named():
    model = learned(RENTS, spec={"task": "regression"})
    assert doubts(model, {"aeg": 31, "town": "Lyon"}).count("'a") == 2
    assert "'age' has a kind of value" in doubts(model, {"age": "old", "town": "Lyon"})
    assert "'0', '1' was never learned" in doubts(model, np.ones((3, 2)))
    with pytest.warns(UserWarning) as caught:
        model.learn({"aeg": 31, "town": "Lyon"}, 610)
    assert ["'aeg' is new" in str(each.message) for each in caught] == [True, False]


def test_a_vector_of_another_length_is_named():
    model = fitted(np.random.default_rng(0).normal(size=(50, 3)), [0, 1] * 25)
    assert "'2' is missing" in doubts(model, [1, 2]) and "'3' was never learned" in doubts(model, [1, 2, 3, 4])


def test_features_that_come_and_go_raise_no_doubt():
    random = np.random.default_rng(0)
    bags = [{"n": 1.5} | {f"tag{tag}": 1 for tag in random.integers(200, size=3)} for _ in range(500)]
    tables = [{"n": 1.5, "user": f"u{n}", "note": f"word{n} here", "extra": n % 3 or None} for n in range(500)]
    for rows, probe in ((bags, {"n": 2, "tag999": 1}), (tables, {"n": 2, "user": "new", "note": "never seen"})):
        model = fitted(rows, [0, 1] * 250)
        assert model.predict(probe)["y"] in (0, 1) and model.learn(probe, 1) == 501
    model = learned("1 1:1 2:1\n0 2:1 3:1\n" * 20, "libsvm")
    assert model.doubts(batch_of(model, "1:1 99:1\n98:1", "libsvm", labelled=False)) == []


@pytest.mark.parametrize("learner", LEARNERS)
def test_fields_that_were_never_learned_move_no_answer(learner):
    a = np.random.default_rng(0).normal(size=300)
    model = fitted([{"a": value} for value in a.tolist()], a > 0, learner=learner)
    with pytest.warns(UserWarning, match="trace"):
        assert model.predict({"a": 1} | {f"trace{n}": ["v", n][n % 2] for n in range(20)}) == model.predict({"a": 1})


def test_a_flat_records_id_is_for_its_late_label():
    model = Model(label="late")
    asked, told = (
        batch_of(model, '{"id": "t1", "km": 8}', "json", False),
        batch_of(model, '{"id": "t1", "late": 1}', "json"),
    )
    assert (asked.ids, asked.x.keys.size, asked.bare) == (["t1"], 1, None)
    assert (told.ids, told.bare.tolist(), told.y[0]) == (["t1"], [True], 1)


def test_a_table_carries_ids_only_by_their_role_and_a_role_always_wins():
    assert batch_of(Model(label="late"), "id,km,late\nt1,8,1", "csv").ids is None
    model = Model(label="late", columns={"order": "id"})
    assert (
        batch_of(model, "order,km\n17,8", "csv", False).ids
        == batch_of(model, '{"order": 17}', "json", False).ids
        == ["17"]
    )
    assert batch_of(model, "order,late\n17,1", "csv").bare.tolist() == [True]
    batch = batch_of(Model(label="late", columns={"id": "category"}), '{"id": 7, "late": 1}', "json")
    assert (batch.ids, list(batch.x.names.as_dict().values())) == (None, ["id=7"])


@pytest.mark.parametrize("road", [list, pd.DataFrame])
def test_a_nested_field_takes_a_role_and_a_column_that_never_turns_up_is_named(road):
    rows = [{"user": {"id": "ab"[n % 2], "zip": 75001, "age": 30}} for n in range(10)]
    model = fitted(road(rows), [0, 1] * 5, columns={"user.id": "ignore", "User.Zip": "category", "usr": "ignore"})
    assert kinds(model).keys() == {"user.age", "user.zip"} and kinds(model)["user.zip"] == "category"
    assert [warning["detail"][:15] for warning in Model.from_bytes(model.to_bytes()).warnings] == ["the field 'usr'"]


def test_a_requests_misspelt_column_is_named():
    (notice,) = batch_of(Model(), '{"x": {"user": 1}, "y": 1}', "json", ignore="usr,user").notices
    assert "'usr' was given a role" in notice.detail


def test_train_does_not_take_counts_for_classes(tmp_path):
    counts = "a,y\n" + "".join(f"{n},{min(n // 50, 10) or n % 2}\n" for n in range(600))
    with pytest.raises(BadInput, match="could be classes or quantities"):
        trained(tmp_path, counts)
    assert trained(tmp_path, "a,y\n1,0\n2,1\n3,2.5\n").task == "regression"
    assert trained(tmp_path, "a,y\n1,0\n2,1\n3,1\n").task == "classification"


def test_a_stream_is_told_at_the_first_label_that_belies_its_task():
    model, told = fitted([{"a": 1}] * 2, [0, 1]), Model()
    with pytest.warns(UserWarning, match="2 is learned as one more class.*task=regression"):
        model.learn({"a": 1}, 2)
    model.learn({"a": 1}, 3)
    told.learn([{"a": 1}] * 3, [0, 1, 2], task="classification")
    assert ([warning["kind"] for warning in model.warnings], told.warnings) == (["task"], [])


def test_long_labels_are_two_classes_by_every_road():
    one, other = ids = [1800000000000000001, 1800000000000000002]
    spec = {"task": "classification"}
    for model in (
        fitted([[0], [1]] * 9, np.array(ids * 9), **spec),
        fitted(pd.DataFrame({0: [0, 1] * 9, "y": ids * 9}), None, label="y", **spec),
        learned("0,y\n" + f"0,{one}\n1,{other}\n" * 9, spec=spec, label="y"),
        learned(f"{one} 0:0\n{other} 0:1\n" * 9, "libsvm", spec),
        learned(f'{{"x": [0], "y": {one}}} {{"x": [1], "y": {other}}}' * 9, "json", spec),
    ):
        assert [answer["y"] for answer in Model.from_bytes(model.to_bytes()).predict([[0], [1]])] == ids


def test_a_quantity_may_come_as_a_string():
    x = [{"a": n} for n in range(5)]
    assert fitted(x, [f"${n}.50" for n in range(5)]).predict(x) == fitted(x, [n + 0.5 for n in range(5)]).predict(x)


def test_the_label_na_is_a_class_if_it_is_said_to_be(tmp_path):
    table = "a,region\n1,EU\n2,NA\n"
    with pytest.raises(BadInput, match="line 3: the label 'NA' means a missing value.*category="):
        trained(tmp_path, table, label="region")
    model = trained(tmp_path, table, label="region", category="region")
    assert set(answers(model, table, "csv")[0]["proba"]) == {"EU", "NA"}
    assert (batch_of(model, table, "csv").y[1], model.warnings) == ("NA", [])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spec", [{}, {"columns": {"": "text"}}])
def test_a_text_that_is_only_a_number_is_predicted_by_that_word(spec):
    model = Model(spec)
    model.learn(["call 87121 now", "text 87121 to win", "back at 645", "lunch at 645 then"] * 5, [1, 1, 0, 0] * 5)
    assert [model.predict(text)["y"] for text in ("87121", "645")] == [1, 0]
    if spec:
        model.learn("645", 0)
    assert [field["kind"] for field in model.fields()["fields"]] == ["text"]
