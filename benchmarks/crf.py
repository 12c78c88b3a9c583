"""Chunking on CoNLL-2000: `crf` against CRFsuite, in F1 and in time.

Every time includes making the features from lists of tokens, and leaves out compiling and scoring. CRFsuite has
Bottou's 19 templates. Its L-BFGS is run once in full, and again to earlier stops for the curve.
"""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pycrfsuite

from benchmarks import report, sets
from passonce import Model, readers
from passonce.precompile import compile_for

# Each is a column (0 for the word, 1 for its part of speech), a first offset and a length.
WINDOWS = [
    *((0, at, 1) for at in range(-2, 3)),
    *((0, at, 2) for at in (-1, 0)),
    *((1, at, length) for length in (1, 2, 3) for at in range(-2, 4 - length)),
]
BOTTOU = [f"U{n}:" + "/".join(f"%x[{at + k},{c}]" for k in range(length)) for n, (c, at, length) in enumerate(WINDOWS)]
OURS = {
    "crf": {},
    "crf, Bottou's templates": {"templates": [*BOTTOU, "B"]},
    "crf, hinge loss": {"loss": "hinge"},
}
THEIRS = {  # the algorithm, its options, and the passes after which it is scored
    "CRFsuite, L-BFGS": ("lbfgs", {"c2": 0.5}, (20, 40, 100)),
    "CRFsuite, SGD": ("l2sgd", {"c2": 0.5}, (1, 10)),
    "CRFsuite, averaged perceptron": ("ap", {}, (1, 10)),
}
PASSES = 10

Tags = Sequence[Sequence[str]]


class Point(NamedTuple):
    passes: int
    seconds: float
    f1: float
    tagging: float  # seconds for the test set


def f1(guessed: Tags, true: Tags) -> float:
    """Of whole chunks, in percent. Both programs are scored here, by conlleval's rules."""
    found, wanted = chunks(guessed), chunks(true)
    return 200 * len(found & wanted) / (len(found) + len(wanted))


def chunks(sentences: Tags) -> set[tuple[int, int, int, str]]:
    found = set()
    for n, tags in enumerate(sentences):
        starts = [at for at, tag in enumerate(tags) if not at or tag != "I" + tags[at - 1][1:]]
        found |= {(n, a, b, tags[a][2:]) for a, b in zip(starts, [*starts[1:], len(tags)]) if tags[a] != "O"}
    return found


def attributes(sentence: list[list[str]]) -> list[tuple[str, ...]]:
    padded, length = [("<2", "<1", *column, ">1", ">2") for column in zip(*sentence)], len(sentence)
    by_template = [
        map(f"{n}={'{}/' * size}".format, *(padded[c][2 + at + k : 2 + at + k + length] for k in range(size)))
        for n, (c, at, size) in enumerate(WINDOWS)
    ]
    return list(zip(*by_template))


def ours(keys: dict[str, Any], train: sets.Part, test: sets.Part, clock: Callable[[], float]) -> Iterator[Point]:
    model = Model(learner="crf", **keys)
    compile_for({"learner": "crf", **keys})
    start = clock()
    batch = readers.from_python(*train, None, model.reading()).batch
    model.learn_batch(batch)
    for passes in range(1, PASSES + 1):
        if passes > 1:
            model.learner.revisit() if model.learner.revisits else model.relearn(batch)
        seconds = clock() - start
        tagging, answers = report.best_of(1, lambda: model.predict(test.x), clock)
        yield Point(passes, seconds, f1([answer["y"] for answer in answers], test.y), tagging)
        start = clock() - seconds


def theirs(name: str, train: sets.Part, test: sets.Part, clock: Callable[[], float]) -> Iterator[Point]:
    algorithm, options, stops = THEIRS[name]
    start, trainer, tagger = clock(), pycrfsuite.Trainer(algorithm, options, verbose=False), pycrfsuite.Tagger()
    for sentence, tags in zip(*train):
        trainer.append(attributes(sentence), tags)
    extracting = clock() - start
    with tempfile.TemporaryDirectory() as folder:
        for passes in stops:
            trainer.set("max_iterations", passes)
            start = clock()
            trainer.train(path := str(Path(folder, "model")))
            seconds = extracting + clock() - start
            with tagger.open(path):
                tagging, guessed = report.best_of(1, lambda: [tagger.tag(attributes(s)) for s in test.x], clock)
            yield Point(passes, seconds, f1(guessed, test.y), tagging)


def main() -> None:
    parser = report.parser(__doc__, needs_data=True)
    parser.add_argument("--sentences", type=int, help="learn only the first so many, for a quick look")
    arguments, clock = parser.parse_args(), time.process_time
    _, train, test = sets.load("conll2000", arguments.data)
    assert test
    train = train.take(range(train.rows)[: arguments.sentences])
    curves = {name: list(ours(keys, train, test, clock)) for name, keys in OURS.items()}
    curves |= {name: list(theirs(name, train, test, clock)) for name in THEIRS}

    rows = [
        (name, point.passes, f"{point.f1:.2f}", point.seconds, point.tagging)
        for name, curve in curves.items()
        for point in curve
        if point.passes == 1 or point is curve[-1]
    ]
    header = ("", "passes", "test F1", "CPU seconds to learn", "to tag")
    report.table(f"CoNLL-2000: {train.rows:,} sentences learned, {test.rows:,} tagged", header, rows)
    once, last, peers = curves["crf"][0], curves["crf"][-1], [point for name in THEIRS for point in curves[name]]
    speeds = {
        "one pass, against its fastest": min(point.seconds for point in peers) / once.seconds,
        f"{PASSES} passes, against its L-BFGS": curves["CRFsuite, L-BFGS"][-1].seconds / last.seconds,
        "tagging": min(point.tagging for point in peers) / min(point.tagging for point in curves["crf"]),
    }
    report.table("The speed of crf over CRFsuite's", ("", "ratio"), ((k, report.ratio(v)) for k, v in speeds.items()))

    with report.plot("crf", figsize=(7, 3.8)) as axes:
        for name, curve in curves.items():
            style = "o-" if name in OURS else "s--"
            axes.plot([point.seconds for point in curve], [point.f1 for point in curve], style, label=name)
        axes.set(xscale="log", xlabel="CPU seconds of learning", ylabel="test F1", title="Chunking on CoNLL-2000")
        axes.set_ylim(bottom=min(point.f1 for curve in curves.values() for point in curve if point.passes <= 10) - 1)


if __name__ == "__main__":
    main()
