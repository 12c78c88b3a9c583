"""Folders, IDX files and tables of paths, as a user gives them to the commands."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from passonce import Model, training
from passonce.data.inputs.distortions import distorted
from passonce.data.inputs.images import Images
from passonce.errors import Unsupported
from tests.cli.test_commands import run
from tests.images.made_up import bars, idx, saved, url

X, Y = bars(45)
NAMES = [f"{y}/{n:02}.{['png', 'PGM', 'bmp', 'tif'][n % 4]}" for n, y in enumerate(Y)]
TRAIN = "train --spec lasvm.json --out model "


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {f"set/bars/{name}": saved(X[n], ["PNG", "PPM", "BMP", "TIFF"][n % 4]) for n, name in enumerate(NAMES)}
    files |= {f"set/bars/{name}": b"?" for name in (".DS_Store", "0/._00.png", "0/Thumbs.db", "__MACOSX/a.png")}
    files |= {"a-images-idx3-ubyte.gz": gzip.compress(idx(X)), "a-labels-idx1-ubyte.gz": gzip.compress(idx(Y))}
    files |= {"x.bin": idx(X), "y.bin": idx(Y), "lasvm.json": b'{"learner": "lasvm"}'}
    files["set/list.csv"] = ("file;kind\n" + "".join(f"bars/{name};{y}\n" for name, y in zip(NAMES, Y))).encode()
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)


def answers(command):
    return [json.loads(line) for line in run(command).stdout.splitlines()]


def test_every_kind_of_file_gives_the_model_that_the_library_does():
    (expected := Model(learner="lasvm")).learn(X, Y)
    Path("set/windows.csv").write_text(Path("set/list.csv").read_text().replace("/", "\\"))
    Path("urls.csv").write_text("image,y\n" + "".join(f'"{url(x)}",{y}\n' for x, y in zip(X, Y)))
    Path("urls.jsonl").write_text("".join(json.dumps({"x": url(x), "y": int(y)}) + "\n" for x, y in zip(X, Y)))
    tables = ["set/list.csv --label kind", "set/windows.csv --label last", "urls.csv"]
    for given in ["a-images-idx3-ubyte.gz", "x.bin --labels y.bin", "urls.jsonl", *tables]:
        run(TRAIN + given)
        assert Model.load("model").predict(X) == expected.predict(X), given


def test_a_folder_is_learned_shuffled_and_predicted_by_name():
    Path("set/bars/README").write_text("Bars")
    said = run(TRAIN + "set/bars").stderr
    assert "learned 45 examples" in said and "were left out: 'README'\n" in said
    assert Model.load("model").warnings[1:] == []
    assert json.loads(run("test model set/bars").stdout)["accuracy"] == 1
    assert [(a["id"], a["y"]) for a in answers("predict model set/bars")] == sorted(zip(NAMES, Y))
    assert [(a["id"], a["y"]) for a in answers("predict model set/bars/1/01.PGM")] == [("set/bars/1/01.PGM", 1)]
    assert [a["y"] for a in answers("predict model x.bin --format idx")] == Y.tolist()
    assert [a["id"] for a in answers("predict model set/list.csv")] == [f"bars/{name}" for name in NAMES]


def test_a_table_with_other_columns_says_what_is_learned():
    Path("set/wide.csv").write_text("size,file,y\n" + "".join(f"12,bars/{name},c{name[0]}\n" for name in NAMES))
    assert "the column 'file' is learned as text" in run(TRAIN + "set/wide.csv").stderr
    assert "columns are left out: 'size'" not in run(TRAIN + "set/wide.csv --ignore size").stderr
    assert json.loads(run("test model set/wide.csv").stdout)["accuracy"] == 1


def test_only_the_command_line_opens_the_paths_in_a_table():
    files = training.Files(["set/list.csv"], {"label": "kind"})  # as a server reads an upload
    assert next(files.batches(Model())).input == "features"
    with pytest.raises(Unsupported):
        next(files.batches(Model(learner="convnet")))


def test_sorted_images_are_shuffled():
    Path("x.bin").write_bytes(idx(X[np.argsort(Y)]))
    Path("y.bin").write_bytes(idx(np.sort(Y)))
    assert "sorted by label" in run(TRAIN + "x.bin --labels y.bin").stderr


@pytest.mark.parametrize("total", [20, 100])
def test_distort_goes_round_the_file(total):
    rows, expected = np.arange(total) % len(X), Model(learner="lasvm")
    expected.learn(list(distorted(Images.of(X[rows]), 0)), Y[rows])
    run(TRAIN + f"x.bin --labels y.bin --distort {total}")
    assert Path("model").read_bytes() == expected.to_bytes()


def test_inspect_tells_of_sizes_labels_and_damage():
    Path("set/bars/0/00.png").write_bytes(saved(X[0])[:70])
    Path("set/bars/1/red.jpg").write_bytes(saved(np.dstack([X[0], X[1], X[2]])[:8], "JPEG"))
    said = run("inspect set/bars").stdout
    assert "45 examples" in said and "12×12 grey, 12×8 colour" in said and "1 (16)" in said
    assert "'0/00.png': the image is damaged" in said


@pytest.mark.parametrize(
    ("changes", "given", "why"),
    [
        ({"set/bars/0/00.png": b"?"}, "set/bars", "set/bars, '0/00.png': the image is damaged"),
        ({"set/bars/0/00.png": b""}, "set/list.csv --label kind", "line 2: 'bars/0/00.png': the image is damaged"),
        ({"t.csv": b"x,y\nset/bars/0/00.png,a\nno.png,b\n"}, "t.csv", "line 3: 'no.png': the image cannot be read"),
        ({}, "set/bars/0", "no image here has a label"),
        ({}, "set/bars/0/00.png", "a lone image has no label"),
        ({}, "x.bin --format idx", "name their file with --labels"),
        ({}, "y.bin --labels x.bin", "are they its labels"),
        ({}, "lasvm.json --labels y.bin", "one IDX file"),
        ({"y.bin": idx(Y[:9])}, "x.bin --labels y.bin", "there are 45 images"),
        ({"y.bin": b"1\n2\n3\n"}, "x.bin --labels y.bin", "that of the labels is no IDX file"),
        ({"x.bin": idx(X)[:-1]}, "x.bin --labels y.bin", "line 45: the file of images is cut short"),
        ({"x.bin": idx(X)[:8] + b"\xff" * 8}, "x.bin --labels y.bin", "at most 64 MB"),
        ({"t.csv": b"x,y\n1,a\n"}, "t.csv --distort 9", "--distort is for images"),
        ({}, "set/bars --ray local", "cannot be merged"),
    ],
)
def test_mistakes_are_named(changes, given, why):
    for name, data in changes.items():
        Path(name).write_bytes(data)
    assert why in run(TRAIN + given, 1).stderr


@pytest.mark.parametrize("given", ["set/bars", "set/list.csv --label kind", "x.bin --labels y.bin"])
def test_send_gives_the_model_that_train_does(service, name, given):
    Path("set/bars/0/00.png").write_bytes(saved(X[0])[:70])
    Path("set/bars/1/01.PGM").write_bytes(b"?")
    service.create(name, {"learner": "lasvm"})
    trained = run(f"{TRAIN}{given} --on-error skip").stderr
    sent = run(f"send {given} --on-error skip --url {service.url} --model {name}").stderr
    assert {line for line in trained.splitlines() if "damaged" in line} <= {*sent.splitlines()}
    assert Model.from_bytes(service.snapshot(name)).predict(X) == Model.load("model").predict(X)
