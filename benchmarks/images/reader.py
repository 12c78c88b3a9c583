"""The reader on strings of touching digits, and on made-up checks before and after global training."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.images.checks import AMOUNT, Hand, cut_outs
from benchmarks.images.digits import mnist
from passonce import Model

TESTS, BLOCK, CUT_LINES = 2000, 1000, 3000
HEADER = ("wrong %", "of the confident half %", "read at 1% error %")

Pairs = Iterable[tuple[np.ndarray, str]]


def learn(model: Model, pairs: Pairs) -> float:
    """Returns the CPU seconds."""
    images, texts = map(list, zip(*pairs))
    start = time.process_time()
    model.learn(images, texts)
    return time.process_time() - start


def scores(model: Model, pairs: Pairs) -> tuple[float, float, float]:
    images, texts = map(list, zip(*pairs))
    answers = model.predict(images)
    order = np.argsort([-answer["confidence"] for answer in answers], kind="stable")
    wrong = np.array([answer["y"] != text for answer, text in zip(answers, texts)])[order]
    counts = np.arange(1, wrong.size + 1)
    read = counts[wrong.cumsum() <= 0.01 * counts].max(initial=0)
    return 100 * wrong.mean(), 100 * wrong[: wrong.size // 2].mean(), 100 * read / wrong.size


def strings(hand: Hand, count: int, least: int = 2, most: int = 5) -> Pairs:
    return ((255 - line.ink, line.text) for line in (hand.write(hand.digits(least, most)) for _ in range(count)))


def checks(hand: Hand, count: int) -> Pairs:
    return ((check.image, check.amount.text) for check in (hand.check() for _ in range(count)))


def on_strings(writer: Hand, tester: Hand, count: int) -> Iterator[tuple]:
    model = Model(learner="reader", pattern="[0-9]+")
    seconds = sum(learn(model, strings(writer, BLOCK)) for _ in range(count // BLOCK))
    yield "2 to 5 digits", *scores(model, strings(tester, TESTS)), seconds
    yield "8 to 10, light on dark", *scores(model, ((255 - x, y) for x, y in strings(tester, TESTS, 8, 10))), None


def on_checks(writer: Hand, tester: Hand, count: int) -> Iterator[tuple]:
    tests, convnet = [tester.check() for _ in range(TESTS)], Model(learner="convnet")
    whole = [(check.image, check.amount.text) for check in tests]
    squares = [square for _ in range(CUT_LINES) for square in cut_outs(writer.amount())]
    seconds = learn(convnet, (squares[n] for n in writer.random.permutation(len(squares))))
    pretrained, fresh = Model(learner="reader", pattern=AMOUNT), Model(learner="reader", pattern=AMOUNT)
    pretrained.start_from(convnet)
    yield "pretrained only, on the amount alone", *scores(pretrained, (check.amount[:2] for check in tests)), seconds
    yield "pretrained only", *scores(pretrained, whole), None
    for name, model in ("pretrained, then global", pretrained), ("global only", fresh):
        seconds = sum(learn(model, checks(writer, BLOCK)) for _ in range(count // BLOCK))
        yield name, *scores(model, whole), seconds


def main() -> None:
    parser = report.parser(__doc__, needs_data=True)
    parser.add_argument("--strings", type=int, metavar="N", default=40_000, help="to learn; 0 leaves them out")
    parser.add_argument("--checks", type=int, metavar="N", default=10_000, help="likewise")
    given = parser.parse_args()
    folder: Path = given.data
    for title, run, count in ("Strings", on_strings, given.strings), ("Made-up checks", on_checks, given.checks):
        if count:
            rows = run(Hand(*mnist(folder, "train")), Hand(*mnist(folder, "t10k"), seed=1), count)
            report.table(f"{title}: one pass over {count:,}", ("", *HEADER, "CPU seconds"), rows)


if __name__ == "__main__":
    main()
