"""Gives the estimator of several labels its columns and its labels' numbers, and scores and words its guesses."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Faults, Notice
from passonce.data.classes import Classes
from passonce.data.fields import Fields
from passonce.data.inputs.features import Features
from passonce.data.label_sets import Sets
from passonce.data.vocabulary import Vocabulary
from passonce.errors import BadInput, listed
from passonce.learners.base.explanations import explanations
from passonce.learners.base.protocol import Estimator, Learner, Scorer, Served
from passonce.learners.multilabel.estimator import LabelsEstimator
from passonce.learners.pairs.member import MANY
from passonce.metrics.column_warnings import mixed_columns
from passonce.metrics.label_sets import SetMetrics
from passonce.metrics.losses import Losses, joined
from passonce.spec import Spec, Task
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import KINDS, Flags, Floats, Ints

RUN_CELLS = 2**20  # rows times labels, learned at once


class Multilabel(Learner):
    fields: Fields

    def __init__(self, spec: Spec, estimator_type: type[Estimator]) -> None:
        self.spec, self.vocabulary = spec, Vocabulary(spec.exact_values)
        self.fields, self.classes = Fields(self.vocabulary), Classes(spec.exact_labels)
        self.estimator, self.scores = LabelsEstimator(spec, estimator_type, self.fields), SetMetrics()

    @property
    def task(self) -> Task:
        return "multilabel"

    @property
    def threshold(self) -> float:
        return 0.5 if self.spec.threshold is None else float(self.spec.threshold)

    @property
    def has_learned(self) -> bool:
        return bool(self.scores.seen[-1])

    def sample(self) -> list[Json]:
        rows = range(self.estimator.estimator_type.sample_rows)
        return [{"x": {"n": n % 5 + 0.5, "t": f"w{n % 3} x"}, "y": ["a", "b"][: n % 3]} for n in rows]

    def check(self, batch: Batch, task: Task | None = None) -> Faults:
        if task not in (None, self.task):
            raise BadInput(f"task={task} was asked for, but this model does {self.task}: use another model")
        return Sets(batch.y).faults(self.classes, limits.CLASSES)

    def learn(
        self, batch: Batch, served: Served | None = None, task: Task | None = None, delays: Ints | None = None
    ) -> Losses:
        runs = []
        for place, chances, y in self._learn(batch, delays, again=False):
            for row, answer in enumerate(served[place] if served else ()):
                if answer is not None and (answer.get("y") is None or isinstance(answer["y"], list)):
                    chances[row] = [answer.get("proba", {}).get(key, np.nan) for key in self.classes.keys]
            runs.append(self.scores.add(chances, y, batch.weights[place], self.threshold))
        return joined(runs)

    def relearn(self, batch: Batch) -> None:
        for _ in self._learn(batch, None, again=True):
            self.scores.make_room(len(self.classes))

    def use(self, spec: Spec) -> None:
        self.spec = spec
        self.vocabulary.use_exact(spec.exact_values)
        self.estimator.use(spec)

    def patience(self) -> int:
        return self.estimator.patience()

    def report(self) -> Json:
        return {"task": self.task}

    def predict(self, batch: Batch, explain: bool = False) -> list[Json]:
        if not self.has_learned:
            return [{"y": None} for _ in range(len(batch))]
        labels, keys, threshold, answers = self.classes.labels, self.classes.keys, self.threshold, []
        for row in self.chances(batch.x).tolist():
            given = sorted((c for c, chance in enumerate(row) if chance >= threshold), key=lambda c: -row[c])
            answers.append({"y": [labels[c] for c in given], "proba": dict(zip(keys, row))})
        if explain and labels:
            explained = explanations(batch.x, self.vocabulary, self._odds, _likeliest, False)
            for answer, explanation in zip(answers, explained):
                answer |= explanation
        return answers

    def chances(self, x: Features) -> Floats:
        return self.estimator.predict(self.vocabulary.find(x))

    def doubts(self, batch: Batch, labelled: bool, task: Task | None) -> list[Notice]:
        return self.fields.doubts(batch.x, labelled, self.spec.columns)

    def describe_fields(self) -> list[Json]:
        return self.fields.describe(bool(self.estimator.tabular))

    def scorer(self) -> Scorer:
        if not self.has_learned:
            raise BadInput("this model has learned nothing, so there is nothing to test")
        return SetScorer(self)

    def metrics(self) -> Json:
        return self.scores.report()

    def reset_metrics(self) -> None:
        self.scores.reset()

    def forget_examples(self) -> None:
        self.estimator.forget_examples()
        self.scores.tally.forget_rows()

    def weights(self, top: int) -> Json:
        found = [
            {
                "feature": self.vocabulary.name(column) + suffix,
                "weight": float(values[0]),
                "class": self.classes.labels[c],
            }
            for c, (column, suffix, values) in self.estimator.weights(self.vocabulary.width, top)
            if column >= KINDS and values[0]
        ]
        return {"weights": sorted(found, key=lambda each: -abs(each["weight"]))[:top]}

    def size(self) -> dict[str, int]:
        return self.vocabulary.size() | self.estimator.size()

    def notices(self) -> list[Notice]:
        return mixed_columns(self.vocabulary) + self.fields.notices()

    def state(self) -> State:
        if not self.has_learned:
            return {}
        parts = {"vocabulary": self.vocabulary.state(), "estimator": self.estimator.state(self.vocabulary.width)}
        return {"task": self.task, "classes": self.classes.labels, **parts, "metrics": self.scores.state()}

    def restore(self, stored: Stored) -> None:
        if "estimator" not in stored:
            return
        self.classes = Classes(self.spec.exact_labels, stored.value("classes", list[str | bool | int]))
        stored.require(len(self.classes) == len(self.classes.numbers) <= limits.CLASSES, "classes")
        self.vocabulary.restore(stored.part("vocabulary"))
        self.estimator.restore(stored.part("estimator"), self.vocabulary.width, len(self.classes))
        self.scores.restore(stored.part("metrics"), len(self.classes))

    def _odds(self, x: Features) -> Floats:
        chances = self.chances(x)
        return np.log(chances) - np.log1p(-chances)

    def _learn(self, batch: Batch, delays: Ints | None, again: bool) -> Iterator[tuple[slice, Floats, Flags]]:
        """Learn each run of rows, and yield its place, its guesses and its labels. One starts where a label first
        appears, and has NaN for it there; or where sparse rows meet dense ones."""
        sets = Sets(batch.y)
        numbers, arrivals = sets.encode(self.classes)
        steps = range(0, len(batch), RUN_CELLS // (len(self.classes) + sum(map(len, arrivals.values())) + 1))
        for start, stop in pairwise(sorted({*steps, *arrivals, *batch.x.changes(), len(batch)})):
            known, place, run = len(self.classes), slice(start, stop), batch.slice(start, stop)
            for label in arrivals.get(start, ()):
                self.classes.add(label)
                self.estimator.add_label()
            budget = min(self.spec.max_features, limits.WEIGHTS // min(max(len(self.classes), 1), MANY))
            rows, y = self.vocabulary.learn(run.x, budget), sets.flags(numbers, place, len(self.classes))
            chances = self.estimator.learn(rows, y, run.weights, None if delays is None else delays[place], again)
            chances[0, known:] = np.nan
            yield place, chances, y


def _likeliest(odds: Floats) -> Ints:
    return odds.argmax(axis=1)


class SetScorer(Scorer):
    def __init__(self, learner: Multilabel) -> None:
        self.learner, self.metrics = learner, SetMetrics()
        self.classes = Classes(learner.classes.exact, learner.classes.labels)  # a copy, which takes in unlearned ones

    def add(self, batch: Batch) -> None:
        if not len(batch := batch.counted()):
            return
        sets, known = Sets(batch.y), len(self.learner.classes)
        if faults := sets.faults(self.classes, known + limits.CLASSES):
            raise batch.first_fault(faults)
        numbers, arrivals = sets.encode(self.classes)
        for label in (label for labels in arrivals.values() for label in labels):
            self.classes.add(label)
        chances = np.full((len(batch), len(self.classes)), np.nan)
        chances[:, :known] = self.learner.chances(batch.x)
        y = sets.flags(numbers, slice(None), len(self.classes))
        self.metrics.add(chances, y, batch.weights, self.learner.threshold)

    def report(self) -> Json:
        unseen = self.classes.labels[len(self.learner.classes) :]
        notice = Notice("unseen_labels", f"labels that were never seen in training count as missed: {listed(unseen)}")
        return self.metrics.overall() | {"warnings": [notice._asdict()] if unseen else []}
