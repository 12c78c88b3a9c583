"""Starting a model from a file that is sent in parts."""

import io

import numpy as np
import openpyxl
import pytest

from passonce import Model, training
from tests.processes import ok, until


def flowers(count=300):
    """Sorted by the label, with an id and a bad row."""
    random = np.random.default_rng(0)
    rows = [f"{n},{random.normal(3 * (2 * n // count)):.2f},{['iris', 'rose'][2 * n // count]}" for n in range(count)]
    return "\n".join(["id,petal,kind", *rows[:100], "1,2", *rows[100:]]).encode()


def send(service, name, data, part=10**6):
    path = "/uploads/" + ok(service.http.post("/uploads", params={"name": name, "size": len(data)}))["id"]
    for offset in range(0, len(data), part):
        ok(service.http.put(path, params={"offset": offset}, content=data[offset : offset + part]))
    return path


def outcome(service, path, **options):
    ok(service.http.post(f"{path}/learn", params=options))
    return until(lambda: (job := ok(service.http.get(f"{path}/learn")))["state"] != "learning" and job)


def test_it_gives_the_model_that_train_does(service, name, tmp_path):
    path, options = send(service, "f.csv", flowers(), part=1000), {"label": "kind", "ignore": "id", "on_error": "skip"}
    found = ok(service.http.get(path))
    assert (found["label"], found["task"], found["rows"], found["skipped"]) == ("kind", "classification", 300, 1)
    assert [column["kind"] for column in found["columns"]] == ["code", "number", "label"]
    assert {"id_column", "leak"} <= {warning["kind"] for warning in found["warnings"]}

    job = outcome(service, path, model=name, **options)
    assert (job["state"], job["examples"], job["shuffled"], job["skipped"]) == ("done", 300, True, 1)
    assert job["reasons"][0].startswith("the file, line 102")
    (file := tmp_path / "f.csv").write_bytes(flowers())
    assert (
        service.snapshot(name)
        == training.train(Model(), training.Files([str(file)], options), training.Plan())[0].to_bytes()
    )
    assert ok(service.http.get(f"/models/{name}/profile"))["sampled"] == 200
    assert service.http.post(f"{path}/learn", params={"model": name, **options}).status_code == 409
    ok(service.http.delete(path))
    assert not (service.data / path[1:]).exists()


def test_a_failure_names_its_line_and_leaves_no_model(service, name):
    job = outcome(service, send(service, "f.csv", flowers()), model=name, label="kind")
    assert job["state"] == "failed" and job["detail"].startswith("line 102")
    assert service.http.get(f"/models/{name}").status_code == 404


def test_a_workbook_is_learned_under_the_spec_of_an_empty_model(service, name):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("rooms", "rent"), *((n % 5, 100.5 * (n % 5)) for n in range(60))]:
        book.active.append(row)
    book.save(file)
    service.create(name, {"learner": "sgd"})
    path = send(service, "Rents.XLSX", file.getvalue())
    assert ok(service.http.get(path))["task"] == "regression"
    assert outcome(service, path, model=name, label="rent", task="regression")["state"] == "done"
    assert service.describe(name)["spec"] == {"learner": "sgd", "task": "regression", "label": "rent"}


@pytest.mark.parametrize(
    ("head", "row", "label", "task"),
    [
        ("a,stars", lambda n: f"{n / 7},{n % 5 + 1}", "stars", "classification"),
        ("a,sold", lambda n: f"{n / 7},{n * 7 % 90}", "sold", "regression"),
        ("a,price", lambda n: f"{n / 7},{n * 1.5 if n else 'ask'}", "price", "regression"),
        ("Class,a", lambda n: f"{n % 2},{n / 7}", "Class", "classification"),
        ("letter," + ",".join("abcdefghi"), lambda n: "abc"[n % 3] + f",{n % 7}" * 9, "letter", "classification"),
        ("town,bought", lambda n: f"t{n % 7},{'yn'[n % 2]}", "bought", "classification"),
        ("spam,win now", lambda n: f"{['ham', 'spam'][n % 2]},message number {n}", "1", "classification"),
    ],
)
def test_the_label_and_the_task_are_guessed(service, head, row, label, task):
    found = ok(service.http.get(send(service, "f.csv", "\n".join([head, *map(row, range(120))]).encode())))
    assert (found["label"], found["task"]) == (label, task)


def test_a_number_among_lone_texts_makes_no_column_or_field_of_its_own(service, name):
    path = send(service, "f.tsv", b"ham\tsee you at lunch\nspam\twin a prize\n" * 20 + b"ham\t645\n")
    assert [column["name"] for column in ok(service.http.get(path))["columns"]] == ["1", "2"]
    outcome(service, path, model=name, label="1")
    assert [field["name"] for field in ok(service.http.get(f"/models/{name}/profile"))["fields"]] == [""]


def test_warnings_about_a_table_with_no_header_name_the_positions_that_options_take(service, name):
    rows = (f"{'ab'[n % 2]},k{n},{n % 2 + n / 999},{n % 3 or 'B7'}\n" for n in range(300))
    path = send(service, "f.csv", "".join(rows).encode())
    for reply in (ok(service.http.get(path, params={"label": "1"})), outcome(service, path, model=name, label="1")):
        named = {warning["kind"]: warning["detail"].split()[2] for warning in reply["warnings"]}
        assert named == {"id_column": "'2'", "leak": "'3'", "mixed_column": "'4'"}


def test_a_label_on_a_later_sheet_is_missed_with_the_cause(service):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    book.create_sheet("Data").append(["rooms", "rent"])
    book.save(file)
    reply = service.http.get(send(service, "f.xlsx", file.getvalue()), params={"label": "rent"})
    assert "first sheet, 'Sheet', was read: for another, move it to the front" in reply.json()["detail"]


def test_what_cannot_be_taken_is_refused_at_once(service):
    for name, size, status in (("a.pdf", 9, 415), ("a.csv", 0, 422), ("a.csv", 2**40, 413)):
        assert service.http.post("/uploads", params={"name": name, "size": size}).status_code == status
    path = "/uploads/" + ok(service.http.post("/uploads", params={"name": "../a.csv", "size": 8}))["id"]
    assert service.http.put(path, params={"offset": 4}, content=b"1,2\n").status_code == 409
    assert [ok(service.http.put(path, content=b"a,y\n"))["received"] for _ in range(2)] == [4, 4]
    assert service.http.get(path).status_code == 409
    ok(service.http.put(path, params={"offset": 4}, content=b"1,2\n"))
    for options in ({"model": "a/b"}, {"model": "m", "lable": "y"}, {"model": "m", "task": "guess"}):
        assert service.http.post(f"{path}/learn", params=options).status_code == 422
    for _ in range(8):
        send(service, "a.csv", b"a,y\n")
    assert service.http.get(path).status_code == 404


def test_a_deleted_upload_makes_no_model(service, name):
    path = send(service, "f.csv", b"a,y\n" + b"1.5,yes\n2.5,no\n" * 100_000)
    ok(service.http.post(f"{path}/learn", params={"model": name}))
    ok(service.http.delete(path))
    assert outcome(service, send(service, "f.csv", b"a,y\n1.5,yes\n2.5,no\n"), model=name)["state"] == "done"
    assert service.describe(name)["version"] == 2
