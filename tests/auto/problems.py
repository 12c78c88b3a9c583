"""Made-up problems, and the measures that the tests of `auto` and `2sgd` share."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from passonce import Model, readers


def logistic(random, odds):
    return (random.logistic(odds) > 0).astype(int)


def topics(random, count, classes=2, words=2000):
    """Sets of about 25 words, whose frequencies lean a little with the class."""
    y = random.integers(classes, size=count)
    shares = np.cumsum(random.lognormal(0, 0.5, (classes, words)) / np.arange(20, 20 + words), axis=1)
    drawn = np.array([np.searchsorted(shares[label], random.random(25) * shares[label, -1]) for label in y])
    x = sparse.csr_matrix((np.ones(drawn.size), drawn.ravel(), np.arange(count + 1) * 25), (count, words))
    x.sum_duplicates()
    return x.sign(), y


def batch_of(x, y):
    return readers.from_python(x, y, None, readers.Reading()).batch


def learned(x, y, **spec):
    model = Model(spec, task="regression" if y.dtype.kind == "f" else "classification")
    model.learn(x, y)
    return model


def loss(model, x, y):
    """Log loss, or squared error."""
    answers = zip(model.predict(x), y.tolist(), strict=True)
    return np.mean([-np.log(a["proba"][str(label)]) if "proba" in a else (a["y"] - label) ** 2 for a, label in answers])


def excess(model, x, y, train, units=1.0):
    """The share by which its test loss exceeds that of logistic regression by Newton's method on the first rows."""
    rows, w = np.column_stack([x, np.ones(len(x))]), np.zeros(x.shape[1] + 1)
    z = rows[:train]
    for _ in range(12):
        p = expit(z @ w)
        w += np.linalg.solve(z.T * (p * (1 - p)) @ z + np.eye(w.size), z.T @ (y[:train] - p) - w)
    best = np.logaddexp(0, (1 - 2 * y[train:]) * (rows[train:] @ w)).mean()
    return loss(model, x[train:] * units, y[train:]) / best - 1
