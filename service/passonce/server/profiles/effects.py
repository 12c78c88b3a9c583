"""How a model's answer moves with one field, found by predicting the sample again with that field changed."""

from collections import Counter
from typing import Any

import numpy as np

from passonce.errors import BadInput, NotFound, shown
from passonce.server.profiles.records import Record
from passonce.server.profiles.subject import LISTED, Subject
from passonce.state import Json

POINTS, BARS, CLASSES = 32, 12, 4  # at most: values of a number or a date; categories or words; classes
ROWS = 40
FEWEST_SHUFFLED = 20  # rows


def effect(subject: Subject, name: str) -> Json:
    """The partial dependence: the sample's mean answer with the field set to each value, or with each word added."""
    if name not in subject.fields:
        raise NotFound(f"this model has no field {shown(name)}")
    kind, model = subject.fields[name]["kind"], subject.model
    if not _answers_rows(subject):
        raise BadInput("only a classifier or a regression of named fields has effects to show")
    values = _words(subject, name) if kind == "text" else categories(subject, name)[:BARS] if kind == "category" else []
    values = values or _quantiles(of_kind(subject.values(name), kind))
    rows = subject.rows(len(values) + 1, ROWS)
    changed = [row | {name: f"{row.get(name) or ''} {v}" if kind == "text" else v} for v in values for row in rows]
    classes, answers = subject.predict(rows + changed)
    means = (answers / len(rows)).reshape(len(values) + 1, len(rows), len(classes)).sum(axis=1)
    shown_classes = np.argsort(-np.ptp(means, axis=0), kind="stable")[:CLASSES].tolist()
    if (positive := model.metrics.get("positive")) in classes:
        shown_classes = [classes.index(positive)]
    lines = [
        {"class": classes[c] if model.task != "regression" else None, "usual": usual, "answers": rest}
        for c, (usual, *rest) in zip(shown_classes, means.T[shown_classes].tolist())
    ]
    has_chances = model.task == "multilabel" or "log_loss" in model.history.names
    unit = "quantity" if model.task == "regression" else "probability" if has_chances else "score"
    return {"field": name, "kind": kind, "values": values, "unit": unit, "lines": lines, "examples": len(rows)}


def importances(subject: Subject) -> dict[str, float]:
    """Each field's share of the variance of the answer, by shuffling it in the sample, or else by the learner."""
    if not _answers_rows(subject):
        return {}
    rows = subject.rows(len(subject.fields) + 1, len(subject.records))
    if len(rows) >= FEWEST_SHUFFLED:
        return _by_shuffling(subject, rows)
    with subject.hosted.lock:
        own = subject.model.weights(5 * LISTED).get("importance")
    shares: Counter[str] = Counter()
    for each in own or ():
        shares[_owner(subject, each["field"])] += each["share"]
    return dict(shares)


def categories(subject: Subject, name: str) -> list[str]:
    """The commonest in the sample first."""
    sampled = Counter(of_kind(subject.values(name), "category"))
    return list(dict.fromkeys([*(value for value, _ in sampled.most_common()), *subject.categories(name)]))


def of_kind(values: list[Any], kind: str) -> list[Any]:
    """Without the strays of a field that holds several kinds. Each of a set's categories counts."""
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [item for item in items if isinstance(item, str) != (kind in ("number", "code", "vector"))]


def _answers_rows(subject: Subject) -> bool:
    model = subject.model
    return bool(model.version and model.learner.input == "features" and model.task)


def _quantiles(values: list[Any]) -> list[Any]:
    """All, if they are few. Else the tails are left out, lest one wild value take up the plot."""
    values = sorted(values)
    if len(set(values)) > POINTS:
        values = [values[round(share * (len(values) - 1))] for share in np.linspace(0.02, 0.98, POINTS)]
    return list(dict.fromkeys(values))


def _words(subject: Subject, name: str) -> list[str]:
    """Those that weigh most."""
    with subject.hosted.lock:
        features = [each["feature"] for each in subject.model.weights(LISTED)["weights"]]
    start = f"{name}:" if name else ""
    words = (feature.removeprefix(start) for feature in features if feature.startswith(start))
    return list(dict.fromkeys(word for word in words if word.isalnum()))[:BARS]


def _by_shuffling(subject: Subject, rows: list[Record]) -> dict[str, float]:
    names = list(subject.fields)
    others, changed = [rows[at] for at in np.random.default_rng(0).permutation(len(rows))], []
    owners = {field: _owner(subject, field) for row in rows for field in row}
    for name in names:
        for row, other in zip(rows, others):
            kept = {field: value for field, value in row.items() if owners[field] != name}
            changed.append(kept | {field: value for field, value in other.items() if owners[field] == name})
    answers = subject.predict(rows + changed)[1].reshape(len(names) + 1, -1)
    moves = (answers[1:] - answers[0]) / (np.abs(answers).max(initial=0) or 1)
    variances = (moves**2).sum(axis=1)
    return dict(zip(names, (variances / (variances.sum() or 1)).tolist()))


def _owner(subject: Subject, field: str) -> str:
    """The field itself, or the vector of which it is a position."""
    return field if field in subject.fields else field.rpartition(".")[0]
