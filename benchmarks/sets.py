"""The public data sets of docs/benchmarks/data.md, with fixed splits, and made-up stand-ins for when they are absent.

`model.learn(*load(name, folder).train)` works for every set. `Part.x` is a float array, a CSR matrix (whose columns
count from 0), or a list of texts, of dicts, or of sentences. `Part.y` is an array of 0 and 1, of class numbers or of
floats, a list of lists of tags, or None. Class numbers above 1 need `task=data.task`.
"""

import csv
import gzip
import json
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

Kind = Literal["binary", "multiclass", "regression", "sequence", "dictionary"]

RCV1_WIDTH = 47_236
ADULT_FIELDS = (
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation", "relationship"),
    *("race", "sex", "capital_gain", "capital_loss", "hours_per_week", "native_country", "income"),
)
MISSING = ("", "?", "unknown")


class Part(NamedTuple):
    x: Any
    y: Any

    @property
    def rows(self) -> int:
        return len(self.x) if isinstance(self.x, list) else self.x.shape[0]

    def take(self, rows: Sequence[int] | np.ndarray) -> "Part":
        """These rows, in this order."""

        def pick(column: Any) -> Any:
            return [column[row] for row in rows] if isinstance(column, list) else column[np.asarray(rows)]

        return Part(pick(self.x), None if self.y is None else pick(self.y))

    def split(self, at: int) -> tuple["Part", "Part"]:
        return self.take(range(at)), self.take(range(at, self.rows))

    def examples(self) -> list[dict[str, Any]]:
        """The rows as JSON examples. Sparse columns count from 1, as in a LIBSVM file."""
        xs = self.x.tolist() if isinstance(self.x, np.ndarray) else self.x
        if sparse.issparse(xs):
            names, values, ends = (xs.indices + 1).astype(str).tolist(), xs.data.tolist(), xs.indptr.tolist()
            xs = [dict(zip(names[a:b], values[a:b])) for a, b in zip(ends, ends[1:])]
        if self.y is None:
            return [{"x": x} for x in xs]
        return [{"x": x, "y": y} for x, y in zip(xs, self.y if isinstance(self.y, list) else self.y.tolist())]


class Data(NamedTuple):
    kind: Kind
    train: Part  # in the order that a one-pass learner sees it
    test: Part | None  # None for a stream, which is scored test-then-train

    @property
    def task(self) -> str | None:
        return {"binary": "classification", "multiclass": "classification", "regression": "regression"}.get(self.kind)


def load(name: str, folder: str | Path) -> Data:
    """A set of `SETS`, from a folder laid out as docs/benchmarks/data.md says."""
    kind, source, read = SETS[name]
    if not (path := Path(folder, source)).exists():
        raise SystemExit(f"{path} is missing: docs/benchmarks/data.md says where to get {name}")
    label_type = {"binary": np.int64, "multiclass": np.int64, "regression": np.float64}.get(kind)
    train, test = (
        part._replace(y=np.asarray(part.y, label_type)) if part and label_type else part for part in read(path)
    )
    return Data(kind, train, test)


def clicks(n: int, seed: int = 0) -> Part:
    """Made-up ad impressions, as dicts: 5 numbers and 15 long-tailed categories, with logistic labels."""
    random = np.random.default_rng(seed)
    numbers, codes = random.standard_normal((n, 5)).round(3), random.zipf(1.3, (n, 15)) % 5000
    odds = numbers[:, 0] + (codes[:, 0] == 1) - 1
    fields = [f"n{k}" for k in range(5)] + [f"c{k}" for k in range(15)]
    rows = ([*row, *(f"v{code}" for code in coded)] for row, coded in zip(numbers.tolist(), codes.tolist()))
    return Part([dict(zip(fields, row)) for row in rows], (random.logistic(odds) > 0).astype(np.int64))


def rcv1_like(n: int, seed: int = 0) -> Part:
    """Made-up documents shaped like RCV1's: unit-length log TF-IDF rows of about 77 out of 47,236 Zipfian words.

    Labels come from one noisy linear rule, the same for every seed, so two seeds make a training and a test set.
    """
    language, random = np.random.default_rng(1_000_003), np.random.default_rng(seed)
    frequency = (np.arange(RCV1_WIDTH) + 20.0) ** -1.35
    frequency /= frequency.sum()
    column_of, rule = language.permutation(RCV1_WIDTH), language.standard_normal(RCV1_WIDTH)
    rarity = -np.log(-np.expm1(-100 * frequency))  # of a word among documents of 100 words
    rule -= np.average(rule, weights=frequency * rarity)  # balances the classes
    ends = np.concatenate([[0], np.cumsum(random.lognormal(4.3, 0.7, n).astype(np.int64) + 3)])
    words = random.choice(RCV1_WIDTH, ends[-1], p=frequency)
    x = sparse.csr_matrix((np.ones(words.size), column_of[words], ends), (n, RCV1_WIDTH))
    x.sum_duplicates()
    word_of = np.argsort(column_of)
    x.data = (1 + np.log(x.data)) * rarity[word_of[x.indices]]
    x.data /= np.repeat(np.sqrt(np.add.reduceat(x.data**2, x.indptr[:-1])), np.diff(x.indptr))
    return Part(x, (random.logistic(12 * (x @ rule[word_of])) > 0).astype(np.int64))


def _lines(path: Path) -> list[str]:
    return gzip.decompress(path.read_bytes()).decode().replace("\r\n", "\n").removesuffix("\n").split("\n")


def _libsvm(path: Path, width: int) -> Part:
    from sklearn.datasets import load_svmlight_file

    x, y = load_svmlight_file(str(path), n_features=width, zero_based=False)
    x.eliminate_zeros()
    x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)  # as LIBLINEAR wants them
    return Part(x, y > 0)


def _numbers(path: Path, label: int = -1, **options: Any) -> Part:
    table = np.loadtxt(path, delimiter=",", **options)
    return Part(np.delete(table, label, axis=1), table[:, label])


def _texts(path: Path, positive: str) -> Part:
    labels, _, texts = zip(*(line.partition("\t") for line in _lines(path)))
    return Part(list(texts), [label == positive for label in labels])


def _records(path: Path, label: str, drop: Sequence[str] = (), keep_text: Sequence[str] = (), **dialect: Any) -> Part:
    def value(field: str, cell: str) -> float | str | None:
        if cell in MISSING:
            return None
        try:
            return cell if field in keep_text else float(cell)
        except ValueError:
            return cell

    records = list(csv.DictReader(_lines(path), skipinitialspace=True, **dialect))
    labels = np.array([record.pop(label) for record in records])
    return Part([{k: value(k, cell) for k, cell in record.items() if k not in drop} for record in records], labels)


def _sentences(path: Path) -> Part:
    sentences = [[line.split() for line in lines] for filled, lines in groupby(_lines(path), bool) if filled]
    return Part([[token[:-1] for token in s] for s in sentences], [[token[-1] for token in s] for s in sentences])


def _reuters(path: Path) -> Part:
    stories = [json.loads(line) for line in _lines(path)]
    return Part([story["text"] for story in stories], ["earn" in story["topics"] for story in stories])


def _adult(path: Path) -> Part:
    x, y = _records(path, "income", fieldnames=ADULT_FIELDS)
    return Part(x, np.char.startswith(y, ">"))


def _bank(path: Path) -> tuple[Part, Part]:
    x, y = _records(path, "y", drop=["duration"], delimiter=";")
    return _shuffled(Part(x, y == "yes"))


def _bikes(path: Path, keep_text: Sequence[str] = ()) -> tuple[Part, None]:
    return _records(path, "cnt", ["instant", "dteday", "casual", "registered"], keep_text), None


def _table(folder: Path, label: str, codes: Sequence[str] = ()) -> Part:
    x, y = _records(folder / "data.csv.gz", label, keep_text=codes)
    return Part(x, y.astype(np.float64))


def _flights(folder: Path) -> Part:
    return _table(folder, "late", ["flight"])


def _amazon(folder: Path) -> Part:
    return _table(folder, "ACTION", _lines(folder / "data.csv.gz")[0].split(","))


def _banana(path: Path) -> tuple[Part, Part]:
    x, y = _libsvm(path, 2)
    return Part(x.toarray(), y).split(4000)


def _letter(path: Path) -> tuple[Part, Part]:
    return _numbers(path, 0, skiprows=1, converters={0: lambda letter: ord(letter) - ord("A")}).split(16_000)


def _covtype(path: Path) -> tuple[Part, Part]:
    with np.load(path) as arrays:
        return _shuffled(Part(arrays["X"].astype(np.float64, order="C"), arrays["y"] == 2), 0.5)


def _protein(path: Path) -> tuple[Part, Part]:
    table = np.loadtxt(path)
    return _shuffled(Part(table[:, 3:], table[:, 2]), 0.5)


def _mnist(folder: Path) -> tuple[Part, Part]:
    pixels, digits = (
        np.frombuffer(gzip.decompress((folder / f"t10k-{name}-ubyte.gz").read_bytes())[header:], np.uint8)
        for name, header in (("images-idx3", 16), ("labels-idx1", 8))
    )
    x, y = _numbers(folder / "train5k.csv.gz")
    return Part(x / 255, y), Part(pixels.reshape(-1, 784) / 255, digits)


def _patches(path: Path, n: int, seed: int) -> Part:
    """n random 8 x 8 patches, centred and of unit length. Nearly flat ones are left out."""
    from PIL import Image

    grey = np.asarray(Image.open(path)) / 255
    top, left = np.random.default_rng(seed).integers(0, np.subtract(grey.shape, 7), (2 * n, 2)).T
    down, across = np.divmod(np.arange(64), 8)
    patches = grey[top[:, None] + down, left[:, None] + across]
    patches -= patches.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(patches, axis=1, keepdims=True)
    kept = np.flatnonzero(lengths >= 0.05)[:n]
    return Part(patches[kept] / lengths[kept], None)


def _shuffled(whole: Part, share: float = 0.75) -> tuple[Part, Part]:
    return whole.take(np.random.default_rng(0).permutation(whole.rows)).split(int(share * whole.rows))


def _two_files(suffix: str, read: Callable[..., Part], **options: Any) -> Callable[[Path], tuple[Part, Part]]:
    return lambda folder: (
        read(folder / f"train.{suffix}.gz", **options),
        read(folder / f"test.{suffix}.gz", **options),
    )


# Each set's kind, its file or folder, and what reads that into a training and a test part.
SETS: dict[str, tuple[Kind, str, Callable[[Path], tuple[Part, Part | None]]]] = {
    "rcv1": ("binary", "rcv1", _two_files("svm", _libsvm, width=RCV1_WIDTH)),
    "reuters21578": ("binary", "reuters21578", _two_files("jsonl", _reuters)),
    "sms_spam": ("binary", "sms_spam/sms.tsv.gz", lambda path: _shuffled(_texts(path, "spam"))),
    "movie_polarity_text": ("binary", "movie_polarity", _two_files("tsv", _texts, positive="pos")),
    "movie_polarity_svm": ("binary", "movie_polarity", _two_files("svm", _libsvm, width=21_777)),
    "a9a": ("binary", "a9a", _two_files("svm", _libsvm, width=123)),
    "adult_raw": ("binary", "adult_raw", _two_files("csv", _adult)),
    "bank_marketing": ("binary", "bank_marketing/bank-additional.csv.gz", _bank),
    "covtype": ("binary", "covtype/covtype.npz", _covtype),
    "protein": ("binary", "protein/bio_train.tsv.gz", _protein),
    "banana": ("binary", "banana/banana.svm.gz", _banana),
    "elec2": ("binary", "elec2/elec.csv.gz", lambda path: (_numbers(path, skiprows=1), None)),
    "usps": ("multiclass", "usps", _two_files("csv", _numbers, label=0)),
    "letter": ("multiclass", "letter/letter.csv.gz", _letter),
    "waveform": ("multiclass", "waveform/waveform.csv.gz", lambda path: _numbers(path).split(4000)),
    "mnist": ("multiclass", "mnist", _mnist),
    "california_housing": (
        "regression",
        "california_housing/housing.csv.gz",
        lambda path: _shuffled(_records(path, "median_house_value")),
    ),
    "bike_sharing": ("regression", "bike_sharing/hour.csv.gz", _bikes),
    "bike_sharing_categories": (
        "regression",
        "bike_sharing/hour.csv.gz",
        partial(_bikes, keep_text=["season", "mnth", "hr", "weekday", "weathersit"]),
    ),
    "bikes": ("regression", "bike_sharing/hour.csv.gz", lambda path: _shuffled(_bikes(path)[0])),
    "casp": ("regression", "casp", lambda path: _shuffled(_table(path, "RMSD"))),
    "credit_default": ("binary", "credit_default", lambda path: _shuffled(_table(path, "default"))),
    "amazon_access": ("binary", "amazon_access", lambda path: _shuffled(_amazon(path))),
    "insteval": ("binary", "insteval", lambda path: _shuffled(_table(path, "good", ["s", "d", "dept"]))),
    "traffic": ("regression", "metro_traffic", lambda path: _shuffled(_table(path, "traffic_volume"))),
    "traffic_stream": ("regression", "metro_traffic", lambda path: (_table(path, "traffic_volume"), None)),
    "flights": ("binary", "nycflights13", lambda path: _shuffled(_flights(path))),
    "flights_stream": ("binary", "nycflights13", lambda path: (_flights(path), None)),
    "noaa_weather": ("binary", "noaa_weather", lambda path: (_table(path, "target"), None)),
    "conll2000": ("sequence", "conll2000", _two_files("txt", _sentences)),
    "camera_patches": (
        "dictionary",
        "images/camera.png",
        lambda path: (_patches(path, 50_000, seed=0), _patches(path, 5000, seed=1)),
    ),
}
