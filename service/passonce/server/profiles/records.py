"""Examples that have been read, as values by field again, and those as the `x` that a user would send."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import pairwise
from typing import Any

import msgspec
from PIL import Image

from passonce import readers
from passonce.data.inputs.features import Features
from passonce.data.inputs.images import Images
from passonce.data.inputs.tokens import Tokens
from passonce.training.inspection import moment
from passonce_client.values import plain
from passonce_kernels.arrays import CATEGORY, KIND_SHIFT, WORD

Record = dict[str, Any]  # by the field's name; "" is x itself


def records_of(x: Features) -> list[Record]:
    """A long text comes back as its words, once each and perhaps in another order."""
    places = {key: n for n, key in enumerate(x.names.keys.tolist())}
    names = {key: (x.names.field_name(n), x.names.name(n)) for key, n in places.items()}
    keys, values, records = x.keys.tolist(), x.values.tolist(), []
    for start, stop in pairwise(x.indptr.tolist()):
        features = defaultdict(list)
        for key, value in sorted(zip(keys[start:stop], values[start:stop]), key=lambda pair: places.get(pair[0], -1)):
            field, name = names.get(key, (str(key), str(key)))
            features[field].append((key >> KIND_SHIFT, name[len(field) :], value))
        records.append({field: value_of(field, own) for field, own in sorted(features.items())})
    return records


def value_of(field: str, features: list[tuple[int, str, float]]) -> Any:
    """From the features that it gave: each one's kind, what its name adds to the field's, and its number."""
    numbers = {suffix: value for kind, suffix, value in features if kind < CATEGORY and value == value}
    if categories := [suffix[1:] for kind, suffix, _ in features if kind == CATEGORY and suffix.startswith("=")]:
        return categories[0] if len(categories) == 1 else categories
    if words := [suffix[bool(field) :] for kind, suffix, _ in features if kind == WORD]:
        return " ".join(words)
    if "@years" in numbers or "@hours" in numbers:
        return moment(numbers.get("@years", numbers.get("@hours", 0)), "@hours" in numbers)
    number = numbers.get("")
    return int(number) if number is not None and number.is_integer() and abs(number) < 2**53 else number


def sentences_of(x: Tokens) -> list[list[Any]]:
    """A token is a string, or a list of them if it has several columns."""
    text = x.text.tobytes()
    cells = [text[start:stop].decode(errors="ignore") for start, stop in pairwise(x.ends.tolist())]
    tokens = [cells[start] if stop == start + 1 else cells[start:stop] for start, stop in pairwise(x.cells.tolist())]
    return [tokens[start:stop] for start, stop in pairwise(x.indptr.tolist())]


def data_urls_of(x: Images) -> list[str]:
    return [plain(Image.fromarray(image[:, :, 0] if image.shape[2] == 1 else image)) for image in x]


class Paths:
    """`a.b` names both {"a.b": 1} and {"a": {"b": 1}}. Only the keys that were learned tell which was sent."""

    def __init__(self, names: Iterable[str], keys: Collection[int], exact: bool) -> None:
        tried = [(name, path) for name in set(names) if "." in name for path in _splits(name)]
        body = msgspec.json.encode([{"x": _nested([(path, 1)])} for _, path in tried])
        x = readers.read(body, readers.Reading(labelled=False, exact=exact)).batch.x
        found = zip(tried, pairwise(x.indptr.tolist()))
        self.known = {name: path for (name, path), (a, b) in found if a < b and int(x.keys[a]) in keys}
        self.nested = {name for name, path in self.known.items() if len(path) > 1}

    def of(self, name: str) -> list[str]:
        return self.known.get(name, [name] if name else [])

    def x(self, record: Record) -> Any:
        if "" in record:
            return record[""]
        if self.nested.isdisjoint(record):
            return _with_lists(record) if "0" in record else record
        return _with_lists(_nested((self.of(name), value) for name, value in record.items()))


def _splits(name: str) -> list[list[str]]:
    return [[name], name.split(".", 1), name.rsplit(".", 1), name.split(".", 8)]


def _nested(values: Iterable[tuple[list[str], Any]]) -> Record:
    x: Record = {}
    for (*parents, last), value in values:
        place = x
        for parent in parents:
            place = inner if isinstance(inner := place.setdefault(parent, {}), dict) else {}
        place[last] = value
    return x


def _with_lists(value: Any) -> Any:
    """Numbers under all the names from 0 are a vector."""
    if not isinstance(value, dict):
        return value
    items = [value.get(str(n), "") for n in range(len(value))]
    is_vector = items and all(isinstance(item, int | float | None) for item in items)
    return items if is_vector else {name: _with_lists(inner) for name, inner in value.items()}
