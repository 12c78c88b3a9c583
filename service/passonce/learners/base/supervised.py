"""Makes an `Estimator` into a `Learner`: gives it columns and class numbers, and scores and words its guesses."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Faults, Notice
from passonce.data.classes import Classes, belies, faults_at, label_faults, quantities, task_of
from passonce.data.fields import Fields
from passonce.data.inputs.features import Features
from passonce.data.vocabulary import Vocabulary
from passonce.data.warmup import Examples
from passonce.errors import BadInput, shown
from passonce.learners.base.answers import answers_of, values_of
from passonce.learners.base.explanations import explanations
from passonce.learners.base.intervals import Intervals, level_key, with_coverage
from passonce.learners.base.protocol import NO_QUANTILES, Estimator, Guess, Learner, Scorer, Served
from passonce.learners.base.scorers import ClassScorer, QuantityScorer
from passonce.learners.base.weights import report_weights
from passonce.metrics.column_warnings import mixed_columns
from passonce.metrics.label_warnings import Order, Spellings, counts_as_classes, lists_as_classes
from passonce.metrics.leak_warnings import Opening
from passonce.metrics.losses import Losses, joined
from passonce.metrics.scores import LIKELIEST, ClassMetrics, QuantityMetrics, decision_for
from passonce.spec import Spec, Task
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.data.scaling import any_beyond
from passonce_kernels.metrics.monitoring import PREVIOUS
from passonce_kernels.metrics.scores import Decision

NO_THRESHOLD = "threshold is for two classes with probabilities, which this model does not give: leave it out"


class Supervised(Learner):
    supervised = True
    fields: Fields

    def __init__(self, spec: Spec, estimator_type: type[Estimator]) -> None:
        self.spec, self.estimator_type = spec, estimator_type
        self.revisits, self.keeps_all = estimator_type.revisits, False
        self.tasks = estimator_type.tasks(spec)
        if spec.task:
            self._require(spec.task)
        if spec.threshold is not None and (spec.task == "regression" or not estimator_type.probabilistic):
            raise BadInput(NO_THRESHOLD)
        self.estimator: Estimator | None = None  # until the first example
        self.scores: ClassMetrics | QuantityMetrics | None = None  # likewise
        self.intervals: Intervals | None = None  # of a regressor that knows its deviation
        self.guessed = False  # whether the first label chose its task
        self.vocabulary = Vocabulary(
            spec.exact_values, estimator_type.code_value(spec), estimator_type.sees_unknown_fields(spec)
        )
        self.fields, self.classes = Fields(self.vocabulary), Classes(spec.exact_labels)
        self.order, self.spellings, self.opening = Order(0), Spellings(), Opening()

    @property
    def task(self) -> Task | None:
        return self.estimator.task if self.estimator else self.spec.task

    def sample(self) -> list[Json]:
        labels = [0.5, 1.5] if (self.spec.task or self.tasks[0]) == "regression" else ["a", "b"]
        rows = range(self.estimator_type.sample_rows)
        xs = ({"n": n % 5 + 0.5, "i": 100 + n % 7, "c": f"c{n % 3}", "t": f"w{n % 2} x"} for n in rows)
        return [{"x": x, "y": labels[n % 2]} for n, x in enumerate(xs)]

    def check(self, batch: Batch, task: Task | None = None) -> Faults:
        task = self._task(batch, task)
        classes = len(self.classes)
        if classes and self.classes.known(batch.y) is not None:
            return self._refusals(batch, classes)
        faults = label_faults(batch.y, task)
        if task == "classification":
            rest = batch.without(list(faults))
            numbers, arrivals = self.classes.encode(rest.y)
            room, reason = self._room(rest, arrivals)
            classes += room
            if room < len(arrivals):
                rows = np.delete(np.arange(len(batch)), list(faults))
                faults |= {int(rows[row]): reason for row in faults_at(numbers >= classes, reason)}
        return self._refusals(batch, classes) | faults

    def learn(
        self, batch: Batch, served: Served | None = None, task: Task | None = None, delays: Ints | None = None
    ) -> Losses:
        if first := self.estimator is None:
            self.guessed = self._would_guess(task)
            self._start(self._task(batch, task))
        assert self.estimator and self.scores
        runs = []
        for place, (values, deviations, _), examples in self._learn(self.estimator, batch, delays, first=first):
            if served:
                values = values_of(self.estimator, self.classes, served[place], values)
            runs.append(self.score(values, examples.y, examples.weights))
            if self.intervals:
                self.intervals.learn(examples, Guess(values, deviations), served and served[place])
            self.opening.add(examples, self.vocabulary, not self.classes)
        return joined(runs)

    def score(self, values: Floats, y: Floats, weights: Floats) -> Losses:
        """Count the guesses for rows that were learned."""
        assert self.scores
        self.order.add(y)
        if isinstance(self.scores, ClassMetrics):
            return self.scores.add(values, y, weights, self._decision())
        return self.scores.add(values, y, weights)

    def use(self, spec: Spec) -> None:
        self.spec = spec
        self.vocabulary.use_exact(spec.exact_values)
        if self.estimator:
            self.estimator.spec = spec

    def patience(self) -> int:
        return self.estimator.patience() if self.estimator else super().patience()

    def report(self) -> Json:
        return self.estimator.report() if self.estimator else {}

    def relearn(self, batch: Batch) -> None:
        assert self.estimator
        for _ in self._learn(self.estimator, batch, again=True):
            if isinstance(self.scores, ClassMetrics):
                self.scores.make_room(len(self.classes))

    def predict_quantiles(self, batch: Batch, levels: Sequence[float], explain: bool = False) -> list[Json]:
        if self.task not in (None, "regression") or not self.estimator_type.deviates:
            raise BadInput(NO_QUANTILES)
        return self.predict(batch, explain, levels)

    def predict(self, batch: Batch, explain: bool = False, levels: Sequence[float] = ()) -> list[Json]:
        if self.estimator is None:
            return [{"y": None, "ask": True} if self.estimator_type.asks else {"y": None} for _ in range(len(batch))]
        guess, quantiles = self._guess(batch.x, levels)
        answers = answers_of(self.estimator, self.classes, guess, self.choices(guess.values))
        for answer, row in zip(answers, () if quantiles is None else quantiles.tolist()):
            answer["quantiles"] = dict(zip(map(level_key, levels), row))
        if explain:
            odds = self.estimator.probabilistic and len(self.classes) > 1
            explained = explanations(batch.x, self.vocabulary, self._values, self.choices, odds)
            for answer, explanation in zip(answers, explained):
                answer |= explanation
        return answers

    def doubts(self, batch: Batch, labelled: bool, task: Task | None) -> list[Notice]:
        notices, y, known = self.fields.doubts(batch.x, labelled, self.spec.columns), batch.y, self.classes.labels
        is_guess = self.guessed and self.classes if self.estimator else self._would_guess(task)
        if labelled and is_guess and any_beyond(y.numbers, 1.0):
            sent = [label for row in y.distinct()[0].tolist() if (label := y[row]) is not None]
            notices += [] if belies(known) else counts_as_classes(known + sent)
        return notices

    def describe_fields(self) -> list[Json]:
        return self.fields.describe(self.estimator_type.makes_codes or self.vocabulary.code_value > 0)

    def scorer(self) -> Scorer:
        if self.estimator is None:
            raise BadInput("this model has learned nothing, so there is nothing to test")
        if isinstance(self.scores, ClassMetrics):
            return ClassScorer(self._values, self.classes, self.scores, self.spec.threshold)
        return QuantityScorer(self._guess)

    def metrics(self) -> Json:
        found = self.scores.report(self.classes.keys) if self.scores else {}
        return with_coverage(found, self.intervals.tally) if self.intervals else found

    def reset_metrics(self) -> None:
        if self.scores:
            self.scores.reset()
        if self.intervals:
            self.intervals.reset_metrics()

    def thresholds(self) -> Json:
        if not isinstance(self.scores, ClassMetrics) or (positive := self.scores.positive(self.classes.keys)) is None:
            return {}
        return {"positive": self.classes.keys[positive], **self.scores.tables(positive)}

    def forget_examples(self) -> None:
        if self.estimator and self.scores:
            self.estimator.forget_examples()
            self.scores.tally.forget_rows()
            self.order.gauge[PREVIOUS] = 0
            self.opening.found, self.opening.kept = self.opening.notices(self.vocabulary, not self.classes), None
        if self.intervals:
            self.intervals.forget_examples()

    def weights(self, top: int) -> Json:
        if self.estimator is None:
            return {"weights": []}
        return report_weights(self.estimator, self.fields, self.classes.labels, top)

    def keep_all(self) -> None:
        self.keeps_all = True
        if self.estimator:
            self.estimator.keep_all()

    def revisit(self) -> None:
        if self.estimator:
            self.estimator.revisit()

    def size(self) -> dict[str, int]:
        size = self.vocabulary.size() | (self.estimator.size() if self.estimator else {})
        first_rows = self.opening.kept.y.size if self.opening.kept else 0
        return size | {"kept_examples": max(size.get("kept_examples", 0), first_rows)}

    def notices(self) -> list[Notice]:
        columns = self.opening.notices(self.vocabulary, not self.classes) + mixed_columns(self.vocabulary)
        columns += self.fields.notices()
        own = self.estimator.notices() if self.estimator else []
        if self.spec.threshold is not None and self.estimator and len(self.classes) != 1 and not self._is_thresholded():
            own = [*own, Notice("threshold", NO_THRESHOLD)]
        labels = self.order.notices() + self.spellings.notices() + counts_as_classes(self.classes.labels * self.guessed)
        return labels + lists_as_classes(self.classes.labels * self.guessed) + columns + own

    def state(self) -> State:
        if self.estimator is None or self.scores is None:
            return {}
        return {
            "task": self.estimator.task,
            "guessed": self.guessed,
            "classes": self.classes.labels,
            "vocabulary": self.vocabulary.state(),
            "estimator": self.estimator.state(self.vocabulary.width),
            "metrics": self.scores.state(),
            "intervals": self.intervals and self.intervals.state(self.vocabulary.width),
            "order": self.order.state(len(self.classes)),
            "spellings": self.spellings.state(),
            "opening": self.opening.state(),
        }

    def restore(self, stored: Stored) -> None:
        if "estimator" not in stored:
            return
        task, self.guessed = stored.value("task", Task), stored.value("guessed", bool)
        self.classes = Classes(self.spec.exact_labels, stored.value("classes", list[str | bool | int | float]))
        least, most = (1, self._most_classes()) if task == "classification" else (0, 0)
        stored.require(task in self.tasks and self.spec.task in (None, task), "task")
        stored.require(least <= len(self.classes) == len(self.classes.numbers) <= most, "classes")
        self.vocabulary.restore(stored.part("vocabulary"))
        self._start(task)
        assert self.estimator and self.scores
        self.estimator.classes = max(1, len(self.classes))
        self.estimator.restore(stored.part("estimator"), self.vocabulary.width)
        self.scores.restore(stored.part("metrics"), len(self.classes))
        if self.intervals:
            self.intervals.restore(stored.part("intervals"), self.vocabulary.width)
        self.order.restore(stored.part("order"), len(self.classes))
        self.spellings.restore(stored.part("spellings"))
        self.opening.restore(stored.part("opening"), self.vocabulary.width, len(self.classes) or None)

    def _start(self, task: Task) -> None:
        self.estimator = self._new_estimator(task)
        self.scores = QuantityMetrics() if task == "regression" else ClassMetrics(self.estimator.probabilistic)
        self.intervals = Intervals() if task == "regression" and self.estimator_type.deviates else None
        self.order = Order(0 if task == "regression" else self._most_classes())

    def _guess(self, x: Features, levels: Sequence[float]) -> tuple[Guess, Floats | None]:
        """With the quantiles at these levels, if it has any."""
        assert self.estimator
        guess = self.estimator.predict(rows := self.vocabulary.find(x))
        return guess, self.intervals.predict(rows, guess, levels) if self.intervals else None

    def _values(self, x: Features) -> Floats:
        assert self.estimator
        return np.ascontiguousarray(self.estimator.predict(self.vocabulary.find(x)).values, np.float64)

    def _is_thresholded(self) -> bool:
        assert self.estimator
        return self.spec.threshold is not None and len(self.classes) == 2 and self.estimator.probabilistic

    def _decision(self) -> Decision:
        return decision_for(self.classes.keys, self.spec.threshold) if self._is_thresholded() else LIKELIEST

    def choices(self, values: Floats) -> Ints:
        """The class that each row is given."""
        if not self._is_thresholded():
            return values.argmax(axis=1)
        assert isinstance(self.scores, ClassMetrics) and self.spec.threshold is not None
        positive = self.scores.positive(self.classes.keys)
        return ((values[:, positive] >= self.spec.threshold) == positive).astype(np.int64)

    def _task(self, batch: Batch, asked: Task | None) -> Task:
        """The task that the model has, or would have after this batch."""
        if settled := self.task:
            if asked not in (None, settled):
                raise BadInput(f"task={asked} was asked for, but this model does {settled}: use another model")
            return settled
        if asked:
            return self._require(asked)
        first = int(batch.y.absent().argmin())
        meant = task_of(batch.y[first])
        if len(self.tasks) == 1:
            return self._require(meant, int(batch.lines[first])) if meant == "regression" else self.tasks[0]
        if meant is None:
            choose = "add task=classification or task=regression"
            raise batch.fault(first, f"the label {shown(batch.y[first])} could be a class or a quantity: {choose}")
        return self._require(meant, int(batch.lines[first]))

    def _would_guess(self, asked: Task | None) -> bool:
        return not (asked or self.spec.task) and len(self.tasks) > 1

    def _new_estimator(self, task: Task) -> Estimator:
        estimator = self.estimator_type(self.spec, task)
        estimator.name_of, estimator.fields = self.vocabulary.name, self.fields
        if self.keeps_all:
            estimator.keep_all()
        return estimator

    def _require(self, task: Task, line: int | None = None) -> Task:
        if task not in self.tasks:
            raise BadInput(f"this {self.spec.learner} model cannot do {task}: use the learner auto", line)
        return task

    def _refusals(self, batch: Batch, classes: int) -> Faults:
        """The rows that the estimator cannot take, once it has this many classes."""
        faults = self.estimator_type.check(self.spec, batch, classes)
        if limit := self.estimator_type.most_features(self.spec, classes):
            return faults_at(self.vocabulary.overflowing(batch.x, limit[0]), limit[1]) | faults
        return faults

    def _most_classes(self) -> int:
        return self.estimator_type.most_classes(self.spec) or limits.CLASSES

    def outputs(self, classes: int) -> int:
        """The weights that a feature may take."""
        return min(max(classes, 1), self.estimator_type.most_outputs)

    def budget(self, classes: int) -> int:
        """The features that get columns of their own."""
        return min(self.spec.max_features, limits.WEIGHTS // self.outputs(classes))

    def _room(self, batch: Batch, arrivals: list[int]) -> tuple[int, str]:
        """How many of the new classes that arrive at these rows can be taken, and why no more."""
        most = self._most_classes()
        width, counted = self.vocabulary.width, 0
        for new, row in enumerate(arrivals):
            classes, sent = len(self.classes) + new, int(batch.x.indptr[row])
            if classes == most:
                advice = self.estimator_type.class_limit_advice
                return new, f"this label would be class {most + 1}, and the limit is {most}: {advice}"
            if (
                self.outputs(classes + 1) * (width + sent - counted) > 2 * limits.WEIGHTS
            ):  # only then is it worth counting
                unknown = np.setdiff1d(batch.x.keys[counted:sent], self.vocabulary.keys).size
                width, counted = max(width, min(width + unknown, self.budget(classes))), sent
                if self.outputs(classes + 1) * width > 2 * limits.WEIGHTS:
                    return new, f"class {classes + 1} does not fit beside {width:,} features: lower max_features"
        return len(arrivals), ""

    def _learn(
        self, estimator: Estimator, batch: Batch, delays: Ints | None = None, again: bool = False, first: bool = False
    ) -> Iterator[tuple[slice, Guess, Examples]]:
        """Learn each run of rows, and yield its place, its guesses and the run. One starts where a class first appears,
        or where sparse rows meet dense ones.

        What could not have been predicted is NaN: a class in its own first row, and a regressor's first target.
        """
        y = quantities(batch.y) if estimator.task == "regression" else self.classes.known(batch.y)
        arrivals: list[int] = []
        if y is None:
            y, arrivals = self.classes.encode(batch.y)
            self.spellings.add(batch.y, self.classes)
        for start, stop in pairwise(sorted({0, *arrivals, *batch.x.changes(), len(batch)})):
            if start in arrivals:
                if self.classes:
                    estimator.add_class()
                self.classes.add(batch.y[start])
            run = batch.slice(start, stop)
            examples = Examples(
                self.vocabulary.learn(run.x, self.budget(len(self.classes))), y[start:stop], run.weights
            )
            learn = estimator.relearn if again else estimator.learn
            guess = learn(*examples) if delays is None else estimator.learn_late(*examples, delays[start:stop])
            values = np.ascontiguousarray(guess.values, np.float64)
            if start in arrivals or first and not start:
                values = values.copy()
                values[0, -1] = np.nan
            yield slice(start, stop), Guess(values, guess.std), examples
