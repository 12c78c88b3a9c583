"""LightGBM, as the nightly batch job that one pass is to replace."""

from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from benchmarks import rivals
from benchmarks.sets import Data

LEAVES, RATES = (8, 31, 127), (0.1, 0.03)
SHARED = {"feature_fraction": 0.7, "lambda_l2": 1, "min_data_in_leaf": 10}
MOST_ROUNDS, PATIENCE = 1000, 50

Settings = dict[str, Any]


def frame(data: Data) -> pd.DataFrame:
    """The training rows and then any test rows, with strings as categories."""
    whole = pd.concat([pd.DataFrame(part.x) for part in (data.train, data.test) if part], ignore_index=True)
    return whole.astype(dict.fromkeys(whole.select_dtypes(exclude="number"), "category")).rename(columns=str)


def fit(data: Data, x: pd.DataFrame, y: np.ndarray, settings: Settings, **options: Any) -> lightgbm.Booster:
    classes = {"num_class": int(data.train.y.max()) + 1} if data.kind == "multiclass" else {}
    return lightgbm.train(
        {"objective": data.kind, "verbose": -1} | classes | settings, lightgbm.Dataset(x, y), **options
    )


def guesses(data: Data, booster: lightgbm.Booster, x: pd.DataFrame) -> np.ndarray:
    found = booster.predict(x).reshape(len(x), -1)
    return np.hstack([1 - found, found]) if data.kind == "binary" else found


def tuned_settings(data: Data) -> Settings:
    """The best on the last fifth of the training rows, each with early stopping, of a small grid and the defaults."""
    x, y, cut = frame(data)[: data.train.rows], data.train.y, data.train.rows * 4 // 5
    trials = []
    for settings in [{}, *(SHARED | {"num_leaves": n, "learning_rate": rate} for n in LEAVES for rate in RATES)]:
        stop = {"valid_sets": [lightgbm.Dataset(x[cut:], y[cut:])], "num_boost_round": MOST_ROUNDS}
        booster = fit(data, x[:cut], y[:cut], settings | {"early_stopping_round": PATIENCE}, **stop)
        loss = rivals.loss(guesses(data, booster, x[cut:]), y[cut:])
        trials.append((loss, settings | {"num_iterations": booster.best_iteration}))
    return min(trials, key=lambda trial: trial[0])[1]


def test_loss(data: Data, settings: Settings) -> float:
    x, rows = frame(data), data.train.rows
    return rivals.loss(guesses(data, fit(data, x[:rows], data.train.y, settings), x[rows:]), data.test.y)


def refitted(data: Data, every: int) -> rivals.Online:
    """Its defaults, fitted anew to all the labels that have come whenever `every` of them are new."""
    x, ahead, known, fitted = frame(data), np.zeros(0), 0, 0

    def learn(rows: range) -> None:
        nonlocal known
        known = rows.stop

    def predict(rows: range) -> np.ndarray:
        nonlocal ahead, fitted
        if not fitted or known - fitted >= every:
            ahead, fitted = guesses(data, fit(data, x[:known], data.train.y[:known], {}), x[known:]), known
        return ahead[rows.start - fitted : rows.stop - fitted]

    return rivals.Online(learn, predict)
