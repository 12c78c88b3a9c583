"""The speed of `auto` on a table where trees help: beside LightGBM and River's forest, and at ten times the size."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import boosting, quality, report, rivals, sets
from benchmarks.service import files
from benchmarks.sets import Data, Part
from passonce import Model

FOREST_ROWS = 10_000  # that River's forest learns. It slows as it grows, so this favours its rate.
SIZES = (300_000, 3_000_000)


def train(rows: Part, folder: str) -> files.Run:
    """The whole command, on a Parquet file."""
    pd.DataFrame(rows.x).add_prefix("f").assign(y=rows.y).to_parquet(path := Path(folder, "rows.parquet"))
    return files.train(path, {})


def beside_peers(data: Data, folder: str) -> Iterator[list[object]]:
    rows, (x, y), own = data.train.rows, data.train, train(data.train, folder).seconds
    test = pd.DataFrame(data.test.x).add_prefix("f")
    loss = rivals.loss(quality.guesses(Model.load(Path(folder, "model")), test), data.test.y)
    yield ["`passonce train`", own, rows / own, None, loss]
    settings = quality.tuned_settings("covtype", data)
    peer = report.best_of(1, lambda: boosting.fit(data, x, y, settings)).seconds
    yield ["LightGBM's final fit", peer, rows / peer, report.ratio(peer / own), quality.tuned_loss("covtype", data)]
    few = data._replace(train=data.train.take(range(FOREST_ROWS)), test=data.test.take(range(FOREST_ROWS)))
    forest = rivals.river_forest(few)
    online = forest.on(few.train)
    rate = FOREST_ROWS / report.best_of(1, lambda: online.learn(range(FOREST_ROWS))).seconds
    loss = rivals.loss(forest.on(few.test).predict(range(FOREST_ROWS)), few.test.y)
    yield [f"River's forest, on {FOREST_ROWS:,} rows", None, rate, report.ratio(rows / own / rate), loss]
    yield ["`auto`, on the same rows", None, None, None, quality.one_pass(few)]


def made_up(rows: int) -> Part:
    """Twenty numbers, whose products and bumps decide a noisy label."""
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (rows, 20)).round(4)
    odds = 3 * np.sin(5 * x[:, 0] * x[:, 1]) + 4 * x[:, 2] * x[:, 3] + 2 * np.cos(6 * x[:, 4])
    return Part(x, (random.logistic(odds) > 0).astype(np.int64))


def tables(data: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        train(made_up(5000), folder)  # compiles
        if data:
            header = ["learner", "seconds", "examples/s", "ours is faster by", "test log loss"]
            report.table("covtype, on every core", header, beside_peers(sets.load("covtype", data), folder))
        runs = ((rows, train(made_up(rows), folder)) for rows in SIZES)
        costs = ([rows, 1e6 * run.seconds / rows, run.megabytes] for rows, run in runs)
        report.table("A made-up table, and ten times as much", ["rows", "µs an example", "MB"], costs)


if __name__ == "__main__":
    tables(report.parser(__doc__).parse_args().data)
