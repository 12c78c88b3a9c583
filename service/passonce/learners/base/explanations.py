"""Why this answer: how far each feature moved a prediction, found by predicting again without it."""

from collections.abc import Callable

import numpy as np

from passonce.data.inputs.features import Features
from passonce.data.vocabulary import Vocabulary
from passonce.state import Json
from passonce_kernels.arrays import Flags, Floats, Ints

LISTED = 10
SINGLY = 256  # features. Of more, groups are left out first, so that the work grows with a row and not with its square
GROUPS, GROUPS_KEPT = 64, 16
ENTRIES = 2**20  # predicted at once
LEAST_CHANCE, LARGEST = 1e-300, 1e300

Predict = Callable[[Features], Floats]
Choose = Callable[[Floats], Ints]


def explanations(x: Features, vocabulary: Vocabulary, predict: Predict, choose: Choose, odds: bool) -> list[Json]:
    """For each row, the learned features of largest effect on its chosen value; with `odds`, on its log odds.

    Its `base` is what that value would be with no features at all.
    """
    each = (x.slice(row, row + 1) for row in range(x.indptr.size - 1))
    rows = [_explain(row, vocabulary.knows(row), predict, choose, odds) for row in each]
    names = x.names.only(np.array([key for _, row in rows for key, _, _ in row], np.uint64)).as_dict()
    return [
        {"base": base, "explanation": [{"feature": names.get(k, str(k)), "value": v, "effect": e} for k, v, e in row]}
        for base, row in rows
    ]


def _explain(
    row: Features, known: Flags, predict: Predict, choose: Choose, odds: bool
) -> tuple[float, list[tuple[int, float, float]]]:
    whole = predict(row)
    best = int(choose(whole)[0])

    def effects_of(groups: list[Ints]) -> Floats:
        step = max(ENTRIES // row.keys.size, 1)
        values = [predict(_without(row, groups[at : at + step])) for at in range(0, len(groups), step)]
        return _support(whole, best, odds) - _support(np.concatenate(values), best, odds)

    given = ~np.isnan(row.values)
    base = float(_support(predict(_without(row, [np.flatnonzero(given)])), best, odds)[0])
    suspects = np.flatnonzero(given & known)
    if not suspects.size:
        return base, []
    while suspects.size > SINGLY:
        groups = np.array_split(suspects, GROUPS)
        suspects = np.concatenate([groups[n] for n in _largest(effects_of(groups), GROUPS_KEPT)])
    effects = effects_of(list(suspects[:, None]))
    listed = [n for n in _largest(effects, LISTED) if effects[n]]
    return base, list(
        zip(row.keys[suspects[listed]].tolist(), row.values[suspects[listed]].tolist(), effects[listed].tolist())
    )


def _without(row: Features, groups: list[Ints]) -> Features:
    """A copy of the row for each group, which lacks that group's features."""
    kept, sizes = np.ones((len(groups), row.keys.size), bool), [group.size for group in groups]
    kept[np.repeat(np.arange(len(groups)), sizes), np.concatenate(groups)] = False
    at = kept.nonzero()[1]
    sparse = None if row.sparse is None else row.sparse.repeat(len(groups))
    return Features(np.append(0, kept.sum(axis=1).cumsum()), row.keys[at], row.values[at], row.names, sparse)


def _support(values: Floats, best: int, odds: bool) -> Floats:
    if not odds:
        return values[:, best].clip(-LARGEST, LARGEST)
    others = np.delete(values, best, axis=1).sum(axis=1)  # 1 - p would lose a small chance to rounding
    return np.log(np.maximum(values[:, best], LEAST_CHANCE)) - np.log(np.maximum(others, LEAST_CHANCE))


def _largest(effects: Floats, count: int) -> list[int]:
    return np.argsort(-np.abs(effects), kind="stable")[:count].tolist()
