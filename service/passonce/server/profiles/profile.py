"""GET /models/NAME/profile: each field's usual values and importance, and examples like those that were learned."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from passonce.data.inputs.decisions import Decisions
from passonce.data.names import natural
from passonce.readers.decisions.collector import NAME
from passonce.server.profiles import effects
from passonce.server.profiles.records import Record, data_urls_of, sentences_of
from passonce.server.profiles.subject import LISTED, Subject
from passonce.state import Json
from passonce_kernels.data.tables import ROWS

MOST_FIELDS = 200
EXAMPLES, EXAMPLES_BYTES = 40, 2**18


def profile(subject: Subject) -> Json:
    model, shares = subject.model, effects.importances(subject)
    names = sorted(subject.fields, key=lambda name: -shares.get(name, 0))[:MOST_FIELDS]
    fields = [_field(subject, name, shares) for name in sorted(names, key=lambda name: natural(name.casefold()))]
    found: Json = {"task": model.task, "input": model.learner.input, "sampled": len(subject.sample or ())}
    found |= {"fields": fields, "more_fields": len(subject.fields) - len(fields), "examples": _examples(subject)}
    return found | ({"choices": _choices(subject)} if model.task == "choice" else {})


def _field(subject: Subject, name: str, shares: dict[str, float]) -> Json:
    model = subject.model
    field: Json = subject.fields[name] | {"path": subject.paths.of(name)}
    if shares:
        field["importance"] = shares.get(name, 0.0)
    if model.learner.input != "features" or not model.learner.fields:
        return field
    if field["absent"] == "missing":
        field["missing"] = max(1 - field["seen"] / max(int(model.learner.fields.vocabulary.tables.counts[ROWS]), 1), 0)
    if field["kind"] == "vector":
        return field
    values = effects.of_kind(subject.values(name), field["kind"])
    if field["kind"] == "category":
        field["values"] = effects.categories(subject, name)[:LISTED]
    elif values and field["kind"] != "text":
        field["range"] = [min(values), max(values)]
    if 2 * len(subject.values(name)) < len(subject.records):
        return field | {"typical": None}  # it is usually missing
    return field | {"typical": _middle(values, field["kind"]) if values else subject.usual(name)}


def _middle(values: list[Any], kind: str) -> Any:
    if kind == "category":
        return Counter(values).most_common(1)[0][0]
    return sorted(values, key=len if kind == "text" else None)[len(values) // 2]


def _examples(subject: Subject) -> list[Json]:
    if not (sample := subject.sample):
        return []
    if sample.input == "decisions":
        examples = [
            {"x": subject.paths.x(context), "candidates": [_candidate(subject, each) for each in candidates]}
            for context, *candidates in _decisions(subject, sample.x)
        ]
    else:
        decode: Any = {"tokens": sentences_of, "images": data_urls_of}.get(sample.input)
        xs = decode(sample.x) if decode else map(subject.paths.x, subject.records)
        examples = [{"x": x, "y": sample.y[row]} for row, x in enumerate(xs)]
    examples = examples[:: -(-len(examples) // EXAMPLES)]
    sizes = np.cumsum([len(msgspec.json.encode(example)) for example in examples])
    return examples[: max(int(sizes.searchsorted(EXAMPLES_BYTES)), 1)]


def _decisions(subject: Subject, x: Decisions) -> list[list[Record]]:
    """Each one's context, and then its candidates."""
    return [subject.records[start:stop] for start, stop in pairwise(x.ends.tolist())]


def _candidate(subject: Subject, record: Record) -> Any:
    return record[NAME] if list(record) == [NAME] else subject.paths.x(record)


def _choices(subject: Subject) -> list[Json]:
    """The candidates that were chosen, commonest first. One is known by its categories, since its price may vary."""
    if not (sample := subject.sample):
        return []
    groups = defaultdict(list)
    for row, chosen in enumerate(sample.x.chosen.tolist()):
        record = subject.records[chosen]
        named = {field: value for field, value in record.items() if not isinstance(value, int | float)} or record
        parts = (f"{value}" if field == NAME else f"{field}={value}" for field, value in named.items())
        groups[", ".join(parts)].append(row)
    rewards = np.array([sample.y[row] for row in range(len(sample))], float)
    return [
        {"name": name, "x": _candidate(subject, subject.records[sample.x.chosen[rows[0]]])}
        | {"share": len(rows) / len(sample), "reward": float(rewards[rows].mean())}
        for name, rows in sorted(groups.items(), key=lambda group: -len(group[1]))
    ]
