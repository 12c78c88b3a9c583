"""What one pass is compared with: a tuned linear fit, and one pass of Vowpal Wabbit or River with their defaults.

Guesses are a table: a probability for each class number, or one column of quantities.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.sets import Data, Part

STRENGTHS = 10.0 ** np.arange(-3, 4.5, 0.5)  # scikit-learn's C, and 1 / alpha
SUREST = 1e-7  # a smaller probability counts as this
WORD = re.compile(r"\w+")

Features = dict[str, float]


class Online(NamedTuple):
    """A learner on one stream, whose rows it takes by their numbers."""

    learn: Callable[[range], object]
    predict: Callable[[range], np.ndarray]


class Peer(NamedTuple):
    """A learner that takes one row at a time, in the form that `rows` gives."""

    learn: Callable[[Any, Any], object]
    predict: Callable[[Any], Any]
    rows: Callable[[Part], Iterator[Any]]

    def one_pass(self, data: Data) -> np.ndarray:
        for x, y in zip(self.rows(data.train), data.train.y.tolist()):
            self.learn(x, y)
        return _table(np.array([self.predict(x) for x in self.rows(data.test)]))

    def on(self, stream: Part) -> Online:
        x, y = list(self.rows(stream)), stream.y.tolist()
        return Online(
            lambda rows: [self.learn(x[row], y[row]) for row in rows],
            lambda rows: _table(np.array([self.predict(x[row]) for row in rows])),
        )


def loss(guesses: np.ndarray, y: np.ndarray) -> float:
    """Mean log loss, or mean squared error."""
    if y.dtype.kind == "f":
        return float(np.mean((guesses[:, 0] - y) ** 2))
    return float(-np.log(np.maximum(guesses[np.arange(y.size), y], SUREST)).mean())


def batch_fit(data: Data) -> np.ndarray:
    """Logistic or ridge regression. The penalty is picked in half decades on a random fifth, then all is refitted."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    x, test = _prepared(data.train.x, data.test.x)
    y, (held, kept) = data.train.y, np.split(np.random.default_rng(0).permutation(x.shape[0]), [x.shape[0] // 5])
    small = x.shape[1] * (np.unique(y).size if data.kind == "multiclass" else 1) < 500
    logistic = LogisticRegression(solver="newton-cholesky" if small else "newton-cg", warm_start=True)

    def fitted(strength: float, x: Any, y: np.ndarray) -> Callable[[Any], np.ndarray]:
        if data.kind == "regression":
            return Ridge(1 / strength).fit(x, y[:, None]).predict
        return logistic.set_params(C=strength).fit(x, y).predict_proba

    losses: list[float] = []
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for strength in STRENGTHS:
            losses.append(loss(_table(fitted(strength, x[kept], y[kept])(x[held])), y[held]))
            if len(losses) > np.argmin(losses) + 2:  # well past the best
                break
        return _table(fitted(STRENGTHS[np.argmin(losses)], x, y)(test))


def vowpal_wabbit(data: Data) -> Peer:
    """Its default update on raw features, with log loss for classes."""
    from vowpalwabbit import Workspace

    options, label = {
        "binary": ("--loss_function logistic --link logistic", lambda y: 2 * y - 1),
        "multiclass": (f"--loss_function logistic --oaa {data.train.y.max() + 1} --probabilities", lambda y: y + 1),
        "regression": ("", lambda y: y),
    }[data.kind]
    workspace = Workspace(f"--quiet {options}")

    def line(x: Features) -> str:
        return "| " + " ".join([f"{name}:{value}" for name, value in x.items()])

    def predict(x: Features) -> Any:
        guess = workspace.predict(line(x))
        return [1 - guess, guess] if data.kind == "binary" else guess

    return Peer(lambda x, y: workspace.learn(f"{label(y)} {line(x)}"), predict, _features)


def river(data: Data) -> Peer:
    """Its linear models, behind its standard scaler for tables and its TF-IDF for text."""
    from river import feature_extraction, linear_model, preprocessing

    model = {
        "binary": linear_model.LogisticRegression,
        "multiclass": linear_model.SoftmaxRegression,
        "regression": linear_model.LinearRegression,
    }[data.kind]()
    text = _is_text(data.train.x)
    if not sparse.issparse(data.train.x):
        model = (feature_extraction.TFIDF() if text else preprocessing.StandardScaler()) | model
    return _river_peer(data, model, (lambda part: iter(part.x)) if text else _features)


def river_forest(data: Data) -> Peer:
    """Its adaptive random forest, of ten trees, which takes categories as they are."""
    from river import forest

    def rows(part: Part) -> Iterator[dict[Any, Any]]:
        named = (row.items() if isinstance(row, dict) else enumerate(row.tolist()) for row in part.x)
        return ({name: value for name, value in row if value is not None} for row in named)

    strings = {name for row in rows(data.train.take(range(1000))) for name in row if isinstance(row[name], str)}
    if data.kind != "regression":
        return _river_peer(data, forest.ARFClassifier(seed=0, nominal_attributes=list(strings)), rows)
    # Its leaves fit linear models, which take no strings and diverge on raw numbers.
    return _river_peer(
        data, forest.ARFRegressor(seed=0, nominal_attributes=list(strings), leaf_prediction="mean"), rows
    )


def _river_peer(data: Data, model: Any, rows: Callable[[Part], Iterator[Any]]) -> Peer:
    classes = range(int(data.train.y.max()) + 1)

    def predict(x: Any) -> Any:
        if data.kind == "regression":
            return model.predict_one(x)
        guess = model.predict_proba_one(x)
        return [guess.get(c, 0.0) for c in classes]

    return Peer(model.learn_one, predict, rows)


def _features(part: Part) -> Iterator[Features]:
    """Each row as named numbers: a category is a 1, and a text is its lower-cased words."""
    for start in range(0, part.rows, 1000):
        for example in Part(part.x[start : start + 1000], None).examples():
            x = example["x"]
            if isinstance(x, str):
                yield dict.fromkeys(WORD.findall(x.lower()), 1.0)
            elif isinstance(x, list):
                yield dict(zip(map(str, range(len(x))), x))
            else:
                named = ((f"{k}={v}", 1.0) if isinstance(v, str) else (k, v) for k, v in x.items())
                yield {name.replace(" ", "_"): value for name, value in named if value is not None}


def _prepared(train: Any, test: Any) -> tuple[Any, Any]:
    """Sublinear TF-IDF for text; for tables, standardised numbers with mean imputation, and one-hot categories."""
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import StandardScaler

    if sparse.issparse(train):
        return train, test
    if _is_text(train):
        words = TfidfVectorizer(sublinear_tf=True)
        return words.fit_transform(train), words.transform(test)
    if isinstance(train, np.ndarray):
        scaler = StandardScaler()
        return scaler.fit_transform(train), scaler.transform(test)
    fields = sorted({name for row in train for name, value in row.items() if isinstance(value, int | float)})
    strings = [
        [{name: str(value) for name, value in row.items() if name not in fields} for row in x] for x in (train, test)
    ]
    hot = DictVectorizer().fit(strings[0])
    if not fields:
        return hot.transform(strings[0]), hot.transform(strings[1])
    numbers = _prepared(*(np.array([[row.get(name) for name in fields] for row in x], float) for x in (train, test)))
    return tuple(sparse.hstack([np.nan_to_num(n), hot.transform(s)], "csr") for n, s in zip(numbers, strings))


def _is_text(x: Any) -> bool:
    return isinstance(x, list) and isinstance(x[0], str)


def _table(guesses: np.ndarray) -> np.ndarray:
    return guesses.reshape(len(guesses), -1)
