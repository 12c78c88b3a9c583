"""train, predict, test and inspect, as a user runs them."""

import bz2
import contextlib
import gzip
import json
import lzma
import os
import pty
import re
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from click.testing import CliRunner

from passonce import Model
from passonce.cli import main
from tests.processes import PASSONCE

ROWS = [(n, n * 37 % 50 + 18, ["Köln", "Le Puy", ""][n % 3]) for n in range(120)]
CSV = "id,age,town,bought\n" + "".join(f"{n},{a},{t},{'yes' if a + n % 4 * 9 > 55 else 'no'}\n" for n, a, t in ROWS)


def run(command, status=0):
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("people.csv").write_text(CSV, "utf-8")
    Path("sgd.json").write_text('{"learner": "sgd"}')
    run("train people.csv --label bought --ignore id --out model")


def test_a_model_remembers_how_its_file_was_read():
    Path("new.csv").write_text("town,age\nKöln,66\n,20\n", "utf-8")
    answers = [json.loads(line) for line in run("predict model new.csv").stdout.splitlines()]
    assert answers == Model.load("model").predict([{"age": 66, "town": "Köln"}, {"age": 20}])
    assert [answer["y"] for answer in answers] == ["yes", "no"]


def test_test_scores_what_predict_prints():
    answers = [json.loads(line)["y"] for line in run("predict model people.csv").stdout.splitlines()]
    right = sum(line.endswith(answer) for answer, line in zip(answers, CSV.splitlines()[1:]))
    report = json.loads(run("test model people.csv").stdout)
    assert (report["examples"], report["accuracy"]) == (120, pytest.approx(right / 120))


def test_test_names_labels_that_were_never_learned():
    Path("dotted.csv").write_text(CSV.replace("yes\n", "yes.\n"), "utf-8")
    assert "never seen in training: 'yes.'" in run("test model dotted.csv").stderr


def test_a_renamed_column_is_reported_and_a_foreign_table_refused():
    Path("renamed.csv").write_text(CSV.replace("age", "years"), "utf-8")
    Path("foreign.csv").write_text("a,b\n1,2\n")
    assert re.search("(?s)'years' was never learned.*'age'.* is missing", run("predict model renamed.csv").stderr)
    assert "count as missing: 'age'" in run("train people.csv renamed.csv --label bought --shuffle --out m").stderr
    assert "this table has 'a', 'b'" in run("predict model foreign.csv", 1).stderr


def test_train_warns_of_ids_mixed_columns_leaks_and_spellings():
    rows = "".join(f"u{n},{'few' if n == 70 else n % 7},{n % 3 == 0},{['Yes', 'no', 'NO'][n % 3]}\n" for n in range(99))
    Path("odd.csv").write_text("user,size,paid,y\n" + rows)
    said = run("train odd.csv --out odd").stderr
    assert {w["kind"] for w in Model.load("odd").warnings} == {"id_column", "mixed_column", "leak", "labels"}
    assert said.count("warning: ") == 4 and "--ignore" in said


def test_counts_that_start_at_zero_are_not_silently_classes():
    Path("counts.csv").write_text("a,y\n" + "".join(f"{n % 5},{n * 7 % 30}\n" for n in range(30)))
    assert "--task regression" in run("train counts.csv --out counts", 1).stderr
    assert "--task regression" not in run("train counts.csv --task classification --out counts").stderr


def test_sentences_get_the_learner_that_can_take_them():
    Path("few.conll").write_text("He B-NP\nran B-VP\n\nShe B-NP\n")
    run("train few.conll --out tagger")
    assert Model.load("tagger").spec.learner == "crf"


def test_labels_learn_equally_well_in_each_spelling():
    losses = set()
    for no, yes in [("0", "1"), ("-1", "+1"), ("FALSE", "true")]:
        Path("signs.csv").write_text(CSV.replace(",no\n", f",{no}\n").replace(",yes\n", f",{yes}\n"), "utf-8")
        run("train signs.csv --label bought --out signs")
        losses.add(Model.load("signs").metrics["log_loss"])
    assert len(losses) == 1


@pytest.mark.parametrize(("ending", "packer"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_whole_and_cut_short(ending, packer):
    (path := Path(f"people.csv.{ending}")).write_bytes(packer.compress(CSV.encode()))
    run(f"train {path} --label bought --ignore id --out packed")
    assert Path("packed").read_bytes() == Path("model").read_bytes()
    path.write_bytes(path.read_bytes()[:-20])
    assert "cannot be unpacked" in run(f"train {path} --label bought --out packed", 1).stderr


def test_bad_rows_stop_the_run_or_are_counted():
    Path("bad.csv").write_text(CSV + "1,2\n3,40,Köln,\n", "utf-8")
    before = Path("model").read_bytes()
    assert "bad.csv, line 122: " in run("train bad.csv --label bought --out model", 1).stderr
    assert Path("model").read_bytes() == before
    said = run("train bad.csv --label bought --ignore id --on-error skip --out skipped").stderr
    assert "skipped 2 bad rows" in said and "line 123: there is no label" in said
    assert Path("skipped").read_bytes() == before
    assert json.loads(run("test model bad.csv --on-error skip").stdout)["examples"] == 120
    assert json.loads(run("predict model bad.csv --on-error skip").stdout.splitlines()[-1])["line"] == 123


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train gone.csv --out m", "gone.csv: No such file"),
        ("train . --out m", "this is a folder, and there are no images here"),
        ("train model --out m", "add --format"),
        ("train people.csv --out m", "--label"),
        ("train people.csv --label age --out m", "--task regression"),
        ("train people.csv --label bought --out people.csv", "one of the files to be read"),
        ("train people.csv --label bought --out no/m", "cannot write"),
        ("train people.csv --out m --spec {oops", "give JSON"),
        ("""train people.csv --out m --spec '{"lerner": 1}'""", "no key 'lerner'"),
        ("train people.csv --out m --passes 0", "a number from 1"),
        (f"train {os.devnull} --format csv --out m", "no examples"),
        ("predict people.csv people.csv", "people.csv, "),
        ("test gone people.csv", "gone: No such file"),
        ("inspect gone.csv", "gone.csv: No such file"),
    ],
)
def test_a_mistake_gets_its_cause_and_no_traceback(command, cause):
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code and cause in result.stderr and not Path("m").exists()


def test_inspect_shows_columns_labels_and_bad_rows():
    Path("few.csv").write_text("Title\nid;pay;day;\x1b[2J;y\n1;1,5;31.3.2024;a b;no\n2;NA;;7;No\n3;4\n")
    assert run("inspect few.csv --label y --ignore id").stdout.splitlines() == [
        "csv, UTF-8, ';' between cells, the header on line 2, 2 examples",
        "",
        "column   read as         missing  distinct  such as",
        "id       ignored",
        "pay      number                1         1  1.5",
        "day      date                  1         1  2024-03-31",
        r"\x1b[2J  code, category        0         1  7",
        "y        label                 0         1  no",
        "",
        "labels: 'no' (2)",
        "task: classification",
        "",
        r"warning: the column '\x1b[2J' holds both numbers and text, such as 'a b', which are learned apart: "
        "correct the text, or if all are codes, name it in --category",
        "1 bad row, which --on-error skip leaves out:",
        "  line 5: the table has 5 columns, and this row has 2: is it cut short?",
    ]


def test_a_warning_names_a_column_with_no_header_as_ignore_does():
    Path("bare.csv").write_text("".join(f"{'ab'[n % 2]},k{n},{n % 7}\n" for n in range(300)))
    assert "the column '2' has a different value" in run("train bare.csv --label first --out bare").stderr
    assert "different value" not in run("train bare.csv --label first --ignore 2 --out bare").stderr


def test_inspect_groups_other_formats_by_field():
    Path("few.jsonl").write_text('{"x": {"u": {"a": 1, "b": 2}, "c": "red"}, "y": 1.5}\n{"x": {"u": {"a": 3}}, "y": 4}')
    lines = [line.split()[:4] for line in run("inspect few.jsonl").stdout.splitlines()]
    assert ["u.a", "code", "0", "2"] in lines and ["c", "category", "1", "1"] in lines
    assert ["task:", "regression"] in lines


def test_a_pipe_takes_several_passes_and_only_a_terminal_gets_a_bar():
    flags = "--format csv --label bought --passes 2"
    assert "\r" not in run(f"train people.csv {flags} --out twice").stderr
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [PASSONCE, "train", "-", *flags.split(), "--out", "piped"]
    subprocess.run(command, input=CSV.encode(), stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as file, contextlib.suppress(OSError):  # which is how a terminal ends
        while piece := file.read(4096):
            shown += piece
    assert b"\rpass 2: " in shown
    assert Path("piped").read_bytes() == Path("twice").read_bytes()


def test_help_imports_nothing_heavy():
    script = "import sys; from passonce.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "inspect" in words and not {"numpy", "numba", "fastapi"} & set(words)


def test_train_says_what_its_file_holds_and_export_leaves_that_out():
    assert "m holds 120 of the examples" in run("train people.csv --label bought -o m --spec sgd.json").stderr
    assert "without the 120 examples" in run("export m --out light").stderr
    assert run("predict light people.csv").stdout == run("predict m people.csv").stdout
    assert "one of the files" in run("export m --out m", 2).stderr


def test_train_shuffles_a_sorted_pipe_and_says_so():
    rows = "".join(f"{int(n >= 50)} 1:{n}\n" for n in range(100))
    command = [PASSONCE, "train", "-", "--format", "libsvm", "--spec", "sgd.json", "-o", "m"]
    assert "learned shuffled" in subprocess.run(command, input=rows, capture_output=True, text=True, check=True).stderr
    Path("sorted.svm").write_text(rows)
    assert "learned shuffled" not in run("train sorted.svm --spec sgd.json -o m --no-shuffle").stderr


def test_test_prints_the_thresholds_a_row_a_line():
    printed = run("test model people.csv").stdout
    rows = [json.loads(line.rstrip(",")) for line in printed.splitlines() if '"threshold"' in line]
    assert rows == json.loads(printed)["thresholds"] and rows[0]["recall"] == 1
