"""A hosted model with its sample in hand, to be questioned without holding up its learning."""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from passonce import readers
from passonce.data.fields import MOST_LISTED
from passonce.data.inputs.features import Features
from passonce.data.vocabulary import Vocabulary
from passonce.learners.base.supervised import Supervised
from passonce.server.profiles.records import Paths, Record, records_of, value_of
from passonce.state import Json
from passonce.store.hosted.model import HostedModel
from passonce_kernels.arrays import CATEGORY, Floats

LISTED = 200  # of a field's categories or words
WORDS = 12  # in a made-up text
CELLS = 2**17  # values in and out, in all the predictions for one question


class Subject:
    def __init__(self, hosted: HostedModel) -> None:
        self.hosted = hosted
        with hosted.lock:
            self.model = model = hosted.require_model()
            self.fields: dict[str, Json] = {field["name"]: field for field in model.fields()["fields"]}
            vocabulary = model.learner.fields and model.learner.fields.vocabulary
            keys = set(vocabulary.tables.fields["key"][: vocabulary.count].tolist()) if vocabulary else set()
        if "" in self.fields and "1" not in self.fields:
            self.fields.pop("0", None)  # a lone cell that holds a number, among texts, is read as a vector of one
        self.sample = hosted.sample.batch()
        rows = self.sample and getattr(self.sample.x, "rows", self.sample.x)
        if isinstance(rows, Features) and keys and keys.isdisjoint([*rows.names.fields.tolist(), *rows.keys.tolist()]):
            self.sample = rows = None  # it is of a model that this one has replaced
        self.records: list[Record] = records_of(rows) if isinstance(rows, Features) else []
        keys |= set(rows.names.fields.tolist()) if isinstance(rows, Features) else set()
        names = [*self.fields, *(name for record in self.records for name in record)]
        self.paths = Paths(names, keys, model.spec.exact_values)

    def values(self, name: str) -> list[Any]:
        """Those of a field in the sample."""
        return [record[name] for record in self.records if record.get(name) is not None]

    def categories(self, name: str) -> list[str]:
        """The first that the model met in a field."""
        found = (suffix for kind, suffix, _ in self._features(name) if kind == CATEGORY and suffix.startswith("="))
        return [suffix[1:] for suffix in found]

    def usual(self, name: str) -> Any:
        """A field's value by what the model itself holds, for want of a sample: a centre, or the first that came."""
        features, is_text = self._features(name), self.fields[name]["kind"] == "text"
        wanted = [each for each in features if (each[0] > CATEGORY) == is_text]
        return value_of(name, wanted[:WORDS] if is_text else wanted[:1])

    def rows(self, copies: int, most: int) -> list[Record]:
        """Some of the sample, few enough to be predicted in so many copies each."""
        records = self.records or [{name: self.usual(name) for name in list(self.fields)[:LISTED]}]
        cells = max(map(len, records)) + len(getattr(self.model.learner, "classes", ())) + 1
        count = max(min(most, CELLS // (copies * cells)), 1)
        return records[:: -(-len(records) // count)]

    def predict(self, records: list[Record]) -> tuple[list[str], Floats]:
        """The classes, and each row's probabilities or scores; for a regression, "" and the quantities."""
        body = msgspec.json.encode([{"x": self.paths.x(record)} for record in records])
        batch, answers = readers.read(body, self.model.reading(labelled=False)).batch, []
        for start, stop in self.hosted.predicting.slices(len(batch)):
            with self.hosted.lock:
                answers += self.model.predict_batch(batch.slice(start, stop))
        key = next((key for key in ("proba", "scores") if key in answers[0]), None)
        outputs = [answer[key] if key else {"": answer["y"]} for answer in answers]
        return list(outputs[0]), np.array([[output[name] for name in outputs[0]] for output in outputs], float)

    def _features(self, name: str) -> list[tuple[int, str, float]]:
        """A field's first columns, as `value_of` takes them, with each number at its centre."""
        vocabulary, numbers, centres = self._columns
        with self.hosted.lock:
            columns = np.flatnonzero(vocabulary.tables.owners[: centres.size] == numbers.get(name))[:LISTED].tolist()
            return [(int(vocabulary.kinds[c]), vocabulary.name(c)[len(name) :], float(centres[c])) for c in columns]

    @cached_property
    def _columns(self) -> tuple[Vocabulary, dict[str, int], Floats]:
        """The vocabulary, its first fields' numbers by name, and each column's centre or NaN."""
        learner = self.model.learner
        assert learner.fields
        with self.hosted.lock:
            vocabulary, estimator = learner.fields.vocabulary, isinstance(learner, Supervised) and learner.estimator
            numbers = {vocabulary.field_name(field): field for field in range(min(vocabulary.count, MOST_LISTED))}
            centres = estimator.standard_units(vocabulary.width)[0] if estimator else np.full(vocabulary.width, np.nan)
            return vocabulary, numbers, centres.copy()
