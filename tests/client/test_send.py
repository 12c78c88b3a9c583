"""A file sent gives the model of the file trained, whatever the cuts."""

import functools
import gzip
import json
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner

from passonce import Model
from passonce.cli import main
from passonce.readers import requests
from passonce.readers.tables import delimited
from tests.processes import PASSONCE, free_port, until

RANDOM = np.random.default_rng(0)
PEOPLE = [
    (int(age), round(float(pay), 1), str(town), "yes" if age + noise > 44 else "no")
    for age, pay, town, noise in zip(
        RANDOM.integers(18, 70, 120),
        RANDOM.uniform(9, 90, 120),
        RANDOM.choice(["Köln", "Le Puy", "nanjing"], 120),
        RANDOM.normal(0, 8, 120),
    )
]
RECORDS = [{"x": {"age": age, "pay": pay, "town": town + '},\n{"'}, "y": y} for age, pay, town, y in PEOPLE]


def lines(template, head=""):
    rows = (
        template.format(
            age=age, pay=pay, town=town, y=y, sign=1 if y == "yes" else -1, comma=str(pay).replace(".", ",")
        )
        for age, pay, town, y in PEOPLE
    )
    return head + "".join(f"{row}\n" for row in rows)


CSV = lines("{age},{pay},{town},{y}", "age,pay,town,bought\n")
LIBSVM = lines("{sign} 1:{age} 4:{pay}")
CONLL = lines("{town[0]}x NN B-NP\nis VBZ O\n{age} CD {y}\n")
SENTENCES = [{"x": [town, "is", str(age)], "y": ["B-NP", "O", y]} for age, _, town, y in PEOPLE]
LABEL, CRF = ["--label", "bought"], {"learner": "crf"}
FILES = {
    "array.json": (json.dumps(RECORDS).encode(), [], {}),
    "indented.json": (json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-16"), [], {}),
    "flat.jsonl": (lines('{{"age": {age}, "town": "{town}", "bought": "{y}"}}').encode(), LABEL, {}),
    "rows.svm.gz": (gzip.compress(LIBSVM.encode()), [], {"learner": "sgd"}),
    "rows.vw": (lines("{sign} 2 |p age:{age} {town}").replace("\n", "\r").encode(), [], {}),
    "counts.svm": (lines("{age} 4:{pay}").encode(), ["--task", "regression"], {}),
    "excel.csv": (lines("{age};{comma};{town};{y}", "Sales\n\nage;pay;town;Bought\n").encode("cp1252"), LABEL, {}),
    "wide.tsv": (CSV.replace(",", "\t").encode("utf-16"), LABEL, {}),
    "roles.csv": (
        lines('{age},{pay},"{town},\nnew",{y}', '"age, years",pay,town,bought\n').encode(),
        [*LABEL, "--category", '"age, years"', "--text", "town", "--weight", "pay"],
        {},
    ),
    "bare.csv": (
        lines("{y},7,{pay},{age},{town}").encode(),
        ["--label", "1", "--ignore", "2", "--category", "4"],
        {},
    ),
    "texts.tsv": (lines("{y}\t{town} at {age}").encode(), ["--label", "1", "--text", "2"], {}),
    "tags.conll": (CONLL.replace("\n", "\r\n").encode(), [], CRF),
    "tags.json": (json.dumps(SENTENCES).encode(), [], CRF),
}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(requests, "cut", functools.partial(requests.cut, size=701))
    monkeypatch.setattr(delimited, "BLOCK", 45)


@pytest.fixture(params=["url", "redis"])
def door(request, streamed):
    broker, service = streamed
    return ["--url", service.url] if request.param == "url" else ["--redis", broker.url]


def run(*arguments, succeeds=True):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert (result.exit_code == 0) == succeeds, result.output
    return result.output


def learned(model):
    """Its bits, apart from how it reads and what its reader noticed."""
    model.spec, model.notices, model.met = Model().spec, [], set()
    return model.to_bytes()


def trained(path, flags, spec):
    run("train", path, "--out", path.with_name("model"), "--spec", json.dumps(spec), *flags)
    return Model.load(path.with_name("model"))


@pytest.mark.parametrize("file", FILES)
def test_sent_is_trained(streamed, door, name, tmp_path, file):
    service, (data, flags, spec) = streamed[1], FILES[file]
    (path := tmp_path / file).write_bytes(data)
    service.create(name, spec)
    assert "120 examples" in run("send", path, *door, "--model", name, *flags)
    service.reach(name, 120)
    sent, wanted = Model.from_bytes(service.snapshot(name)), trained(path, flags, spec)
    if door[0] == "--url" and "--task" not in flags:
        assert sent.spec == wanted.spec
    assert learned(sent) == learned(wanted)


def test_a_second_file_is_read_as_the_first_was(streamed, name, tmp_path):
    service, (data, flags, _) = streamed[1], FILES["bare.csv"]
    (path := tmp_path / "bare.csv").write_bytes(data)
    run("send", path, "--url", service.url, "--model", name, *flags)
    assert "is at version 240" in run("send", path, "--url", service.url, "--model", name)
    assert learned(Model.from_bytes(service.snapshot(name))) == learned(trained(path, [path, *flags], {}))


def test_a_file_with_other_columns_is_refused(streamed, name, tmp_path):
    (tmp_path / "a.csv").write_text(CSV)
    (tmp_path / "b.csv").write_text("p,q,bought\n1,2,yes\n")
    paths = tmp_path / "a.csv", tmp_path / "b.csv"
    assert "has 'p', 'q'" in run("send", *paths, "--url", streamed[1].url, "--model", name, *LABEL, succeeds=False)


def spoiled(text, line, by):
    rows = text.split("\n")
    return "\n".join([*rows[: line - 1], by, *rows[line - 1 :]])


SPOILED = {
    "a.svm": (spoiled(LIBSVM, 100, "1 4:x"), [], "line 100: expected index:value"),
    "b.csv": (spoiled(CSV, 100, "1,2"), LABEL, "line 100: the table has 4 columns"),
    "c.csv": (spoiled(CSV, 100, "1,2,x," + "y" * 300), LABEL, "line 100: a label must be"),
    "d.json": (json.dumps([*RECORDS[:99], {"z": 1}, *RECORDS[99:]]), [], "line 1: at example 100 of the array"),
    "e.json": (spoiled("\n".join(map(json.dumps, RECORDS)), 100, '{"x": oops' + ", {}" * 500), [], "line 100: this is"),
}


@pytest.mark.parametrize("file", SPOILED)
def test_a_bad_row_is_named_by_its_line_in_the_file_or_skipped(streamed, door, name, tmp_path, file):
    service, (text, flags, complaint) = streamed[1], SPOILED[file]
    (path := tmp_path / file).write_text(text)
    said = run("send", path, *door, "--model", f"{name}-cut", *flags, succeeds=False)
    assert f"{path}, {complaint}" in said and "having sent up to line" in said

    service.create(name, {})
    flags = [*flags, "--on-error", "skip"]
    said = run("send", path, *door, "--model", name, *flags)
    assert "skipped 1 bad row" in said and f"{path}, {complaint}" in said
    service.reach(name, 120)
    assert learned(Model.from_bytes(service.snapshot(name))) == learned(trained(path, flags, {}))


def test_what_only_the_model_can_refuse_has_its_line_too(streamed, name, tmp_path):
    (path := tmp_path / "a.svm").write_text(spoiled(LIBSVM, 100, "0.37 4:1"))
    assert "line 100: " in run("send", path, "--url", streamed[1].url, "--model", name, succeeds=False)


def test_rows_with_no_label_are_pointed_out_before_they_reach_the_dead_letters(streamed, name, tmp_path):
    (path := tmp_path / "a.csv").write_text(CSV)
    assert "is --label missing?" in run("send", path, "--redis", streamed[0].url, "--model", name)


def test_mistakes_get_one_line(streamed, tmp_path, monkeypatch):
    monkeypatch.setattr("passonce_client.drivers.sleep", lambda _: None)
    (path := tmp_path / "a.svm").write_text("\n")
    url = streamed[1].url
    for arguments, complaint in [
        ([path], "either --url or --redis"),
        ([path, "--url", url], "no examples"),
        ([path, "--url", f"{url}/learn"], "passonce server"),
        ([path, "--url", url, "--model", "a/b"], "a name is made of"),
        ([path, "--url", f"127.0.0.1:{free_port()}"], "no reply from"),
        ([path, "--redis", url], "redis://"),
        ([tmp_path / "none.svm", "--url", url], "No such file"),
    ]:
        assert complaint in run("send", *arguments, succeeds=False)


def test_a_pipe_is_sent_as_it_comes_and_a_large_file_fits_a_small_limit(streamed, name):
    service = streamed[1]
    command = [PASSONCE, "send", "-", "--format", "libsvm", "--url", service.url, "--model", name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as send:
        send.stdin.write(LIBSVM)
        send.stdin.flush()
        until(lambda: service.http.get(f"/models/{name}").json().get("version") == 120)
        send.communicate(LIBSVM * 1000)
    assert (send.returncode, service.describe(name)["version"]) == (0, 120_120)
