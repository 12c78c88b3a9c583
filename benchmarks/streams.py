"""The loss that is served on streams that drift: at once, with late labels, and with learning stopped."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import boosting, report, rivals, sets
from benchmarks.quality import guesses, shown
from benchmarks.rivals import Online
from benchmarks.sets import Data
from passonce import Model

STREAMS = ("flights_stream", "elec2", "noaa_weather", "traffic_stream", "bike_sharing")
MOST_ROWS, START, REFIT = 100_000, 5000, 5000


class Use(NamedTuple):
    """From row `start` on, each `block` of rows is predicted once all labels but the last `lag` have come."""

    start: int
    block: int
    lag: int = 0
    refit: int = REFIT  # for a batch model

    def loss(self, data: Data, learner: Online) -> float:
        served, learned, rows = [], 0, data.train.rows
        for at in range(self.start, rows, self.block):
            learner.learn(range(learned, learned := at - self.lag))
            served.append(learner.predict(range(at, min(at + self.block, rows))))
        return rivals.loss(np.concatenate(served), data.train.y[self.start :])


def uses(rows: int) -> dict[str, Use]:
    """A frozen model is stopped at six points, and scored on the next tenth of the stream."""
    tenth = rows // 10
    frozen = Use(rows - 6 * tenth, tenth, refit=1)
    return {"next row": Use(START, 1), "1,000 rows late": Use(START, 100, 1000), "frozen": frozen}


def ours(name: str, data: Data, use: Use) -> Online:
    """Only a caller who predicts the very next row has anything to say in the spec."""
    model, (x, y) = Model(learner=name, task=data.task, horizon=1 if use.block == 1 else None), data.train
    return Online(
        lambda rows: model.learn(x[rows.start : rows.stop], y[rows.start : rows.stop]),
        lambda rows: guesses(model, x[rows.start : rows.stop]),
    )


def constant(data: Data, use: Use) -> Online:
    means, known = data.train.y.cumsum() / np.arange(1, data.train.rows + 1), []

    def predict(rows: range) -> np.ndarray:
        mean = means[known[-1] - 1]
        return np.tile([1 - mean, mean] if data.kind == "binary" else [mean], (len(rows), 1))

    return Online(lambda rows: known.append(rows.stop), predict)


PEERS: dict[str, tuple[str, Callable[[Data, Use], Online]]] = {  # each with its package
    "LightGBM, refitted": ("lightgbm", lambda data, use: boosting.refitted(data, use.refit)),
    "Vowpal Wabbit": ("vowpalwabbit", lambda data, _: rivals.vowpal_wabbit(data).on(data.train)),
    "River": ("river", lambda data, _: rivals.river(data).on(data.train)),
    "the mean so far": ("numpy", constant),
}


def load(name: str, folder: Path) -> Data:
    data = sets.load(name, folder)
    return data._replace(train=data.train.take(range(min(data.train.rows, MOST_ROWS))))


def losses(name: str, data: Data, use: Use, learners: list[str]) -> dict[str, float]:
    """Of these learners of ours, and then of the peers."""

    def loss(start: Callable[[Data, Use], Online]) -> float:
        return use.loss(data, start(data, use))

    peers = {peer: report.kept(f"{name} {peer} {use}", of, partial(loss, start)) for peer, (of, start) in PEERS.items()}
    return {learner: loss(partial(ours, learner)) for learner in learners} | peers


def rows_of(name: str, folder: Path, learners: list[str]) -> Iterator[list[object]]:
    data = load(name, folder)
    for title, use in uses(data.train.rows).items():
        yield [name, title, *(shown(each, data) for each in losses(name, data, use, learners).values())]


def main() -> None:
    arguments = report.comparing(report.parser(__doc__, needs_data=True)).parse_args()
    names, learners = arguments.sets or STREAMS, arguments.learners
    rows = (row for name in names for row in rows_of(name, arguments.data, learners))
    report.table("Served log loss or RMSE", ["stream", "use", *learners, *PEERS], rows)


if __name__ == "__main__":
    main()
