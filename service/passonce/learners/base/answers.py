"""An estimator's guesses as the predictions that users get, and those predictions as guesses again."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from passonce.data.classes import Classes
from passonce.learners.base.protocol import Guess
from passonce.spec import Task
from passonce.state import Json
from passonce_kernels.arrays import Floats, Ints


class Guesser(Protocol):
    task: Task
    probabilistic: bool


def answers_of(estimator: Guesser, classes: Classes, guess: Guess, choices: Ints) -> list[Json]:
    """`choices` are the classes to give, and mean nothing in a regression."""
    answers: list[Json]
    labels, keys = classes.labels, classes.keys
    if estimator.task == "regression":
        answers = [{"y": value} for value in guess.values[:, 0].tolist()]
    else:
        rows = zip(choices.tolist(), guess.values.tolist())
        if estimator.probabilistic:
            answers = [{"y": labels[best], "proba": dict(zip(keys, row))} for best, row in rows]
        else:
            answers = [{"y": labels[best], "score": row[best], "scores": dict(zip(keys, row))} for best, row in rows]
    for name, column in (("std", guess.std), ("ask", guess.ask)):
        for answer, value in zip(answers, () if column is None else column.tolist()):
            answer[name] = value
    return answers


def values_of(estimator: Guesser, classes: Classes, served: Sequence[Json | None], fresh: Floats) -> Floats:
    """The values behind predictions served earlier, with NaN for whatever they did not know.

    A row keeps its `fresh` values if nothing was served for it, or if a model of another sort served it.
    """
    values, field = fresh.copy(), "proba" if estimator.probabilistic else "scores"
    for row, answer in enumerate(served):
        if answer is None:
            continue
        if answer.get("y") is None:
            values[row] = np.nan
        elif estimator.task == "classification":
            if field in answer:
                values[row] = [answer[field].get(key, np.nan) for key in classes.keys]
        elif isinstance(answer["y"], float):
            values[row] = answer["y"]
    return values
