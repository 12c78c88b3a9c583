"""The `crf` learner."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from passonce import limits
from passonce.data.batch import Batch, Faults, Notice
from passonce.errors import BadInput, shown
from passonce.learners.base.protocol import Learner, Scorer, Served
from passonce.learners.crf import checks
from passonce.learners.crf.answers import answers_of, largest_weights
from passonce.learners.crf.defaults import default_templates
from passonce.learners.crf.hinge import StructuredSvm
from passonce.learners.crf.lexicon import Lexicon
from passonce.learners.crf.likelihood import Likelihood
from passonce.learners.crf.metrics import TagMetrics
from passonce.learners.crf.tags import NO_TAG, TagSet
from passonce.learners.crf.templates import Templates
from passonce.learners.crf.trainer import HEAVIEST, Trainer
from passonce.metrics.losses import Losses
from passonce.spec import Spec, Task
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Indices, Ints
from passonce_kernels.crf.chain import Sentences, tag

RUN = 4096  # tokens, about, whose features are held at once


class CrfSpec(Spec, frozen=True, kw_only=True, omit_defaults=True):
    # `log` for a conditional random field, or `hinge` for a structured SVM.
    loss: Literal["log", "hinge"] = "log"
    # CRF++ [templates](../learners/sequences.md#templates), as a list or as one text.
    templates: str | list[str] | None = None
    # For `hinge`: the C of ½‖w‖² + C·Σ loss. By default 5 over the number of templates.
    C: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    # The sentences kept: 10,000 for `hinge` to revisit, or at most 512 for `log` to pick its rate.
    window: Annotated[int, Meta(ge=1, le=10**6)] | None = None


class Crf(Learner):
    spec_type = CrfSpec
    input = "tokens"

    def __init__(self, spec: CrfSpec) -> None:
        _refuse_regression(spec.task)
        if spec.loss == "log" and spec.C:
            raise BadInput('C belongs to "loss": "hinge"; the log loss has no constant to set')
        if spec.threshold is not None:
            raise BadInput("a crf model gives the best tags, so it has no threshold: leave that key out")
        if spec.pending and spec.pending.default is not None:
            raise BadInput("a sentence has no default label: leave default out of pending")
        self.spec, self.revisits, self.keeps_all = spec, spec.loss == "hinge", False
        self.tags, self.scores = TagSet(), TagMetrics()
        self._use(Templates(default_templates(1) if spec.templates is None else spec.templates))

    @property
    def token_columns(self) -> int:
        return self.lexicon.templates.columns

    def sample(self) -> list[Json]:
        tokens = [[word] * self.token_columns for word in ("Ada", "left")]
        return [{"x": tokens, "y": ["B-PER", "O"]}] * 2

    def check(self, batch: Batch, task: Task | None = None) -> Faults:
        _refuse_regression(task)
        faults, columns = checks.tag_faults(batch), self.token_columns
        if self._is_open and len(faults) < len(batch):
            columns = checks.columns_of(batch.x, next(row for row in range(len(batch)) if row not in faults))
        faults = checks.token_faults(batch.x, columns, exactly=self.spec.templates is None) | faults
        return faults | checks.surplus_tags(batch, self.tags, faults)

    def learn(
        self, batch: Batch, served: Served | None = None, task: Task | None = None, delays: Ints | None = None
    ) -> Losses:
        errors, done = [], 0
        for run, truth, guesses in self._learn(batch, again=False):
            indptr = run.x.indptr
            for answer, start, stop in zip(served[done : done + len(run)] if served else (), indptr, indptr[1:]):
                if answer is not None:
                    guesses[start:stop] = self._served(answer, stop - start)
            errors.append(self.scores.add(self.tags, indptr, truth, guesses, run.weights))
            done += len(run)
        return {"error": np.concatenate(errors)}

    def relearn(self, batch: Batch) -> None:
        for _ in self._learn(batch, again=True):
            self.scores.make_room(len(self.tags))

    def keep_all(self) -> None:
        self.keeps_all = self.trainer.keeps_all = True

    def revisit(self) -> None:
        assert isinstance(self.trainer, StructuredSvm)
        self.trainer.revisit()

    def predict(self, batch: Batch, explain: bool = False) -> list[Json]:
        if not self.tags:
            return [{"y": None} for _ in range(len(batch))]
        _refuse(batch, checks.token_faults(batch.x, self.token_columns, exactly=False))
        runs = (answers_of(run.x, self.lexicon, self.trainer.chain, self.tags, explain) for run in _runs(batch))
        return [answer for answers in runs for answer in answers]

    def best_paths(self, batch: Batch) -> Indices:
        return tag(self.trainer.chain, batch.x.indptr, self.lexicon.find(batch.x))[0]

    def scorer(self) -> Scorer:
        if not self.tags:
            raise BadInput("this model has learned nothing, so there is nothing to test")
        return TagScorer(self)

    def metrics(self) -> Json:
        return self.scores.report(self.tags)

    def reset_metrics(self) -> None:
        self.scores = TagMetrics()
        self.scores.make_room(len(self.tags))

    def forget_examples(self) -> None:
        self.trainer.forget_examples()

    def weights(self, top: int) -> Json:
        return {"weights": largest_weights(self.lexicon, self.trainer.chain, self.tags, top) if self.tags else []}

    def size(self) -> dict[str, int]:
        shared = {"shared_slots": self.lexicon.slots} if self.lexicon.slots else {}
        return {"features": self.lexicon.exact, "tags": len(self.tags), "kept_examples": self.trainer.held} | shared

    def state(self) -> State:
        if not self.tags:
            return {}
        return {
            "tags": self.tags.names,
            "templates": self.lexicon.templates.lines,  # so that a later release may have other defaults
            "lexicon": self.lexicon.state(),
            "method": self.trainer.state(self.lexicon.width),
            "metrics": self.scores.state(),
        }

    def restore(self, stored: Stored) -> None:
        if "method" not in stored:
            return
        self.tags = TagSet(stored.value("tags", Annotated[list[str], Meta(min_length=1, max_length=limits.TAGS)]))
        lines = stored.value("templates", list[str])
        try:
            self._use(Templates(lines))
        except BadInput as error:
            raise stored.fault("templates", f"are refused: {error}") from None
        self.lexicon.restore(stored.part("lexicon"))
        self.trainer.restore(stored.part("method"), self.lexicon.width, len(self.tags))
        self.scores.restore(stored.part("metrics"), len(self.tags))

    @property
    def _is_open(self) -> bool:
        """Whether the templates wait for a first sentence, to fit its columns."""
        return self.spec.templates is None and not self.tags

    def _use(self, templates: Templates) -> None:
        self.lexicon = Lexicon(templates)
        trainer = StructuredSvm if self.spec.loss == "hinge" else Likelihood
        self.trainer: Trainer = trainer(self.spec, len(templates), templates.linked)
        self.trainer.keeps_all = self.keeps_all

    def _learn(self, batch: Batch, again: bool) -> Iterator[tuple[Batch, Indices, Indices]]:
        """Learn each run of sentences, and yield it with its tags and the guesses made just before."""
        if self._is_open:
            self._use(Templates(default_templates(checks.columns_of(batch.x, 0))))
        for run in _runs(batch, self._arrivals(batch)):
            tags, unaware = _tags_of(run), None
            if not self.tags.numbers.keys() >= set(tags[0]):  # a tag cannot be guessed before it has been seen
                unaware = self.best_paths(run.slice(0, 1)) if self.tags else NO_TAG
                self._add_tags(tags[0])
            columns, truth = self.lexicon.learn(run.x, self._budget()), self.tags.encode(tags)
            self.trainer.make_room(self.lexicon.width, len(self.tags))
            weights = np.minimum(run.weights, HEAVIEST)
            guesses = self.trainer.learn(Sentences(run.x.indptr, columns, truth, weights), again)
            if unaware is not None:
                guesses[: len(tags[0])] = unaware
            yield run, truth, guesses

    def _arrivals(self, batch: Batch) -> Iterator[int]:
        """The sentences that bring a new tag."""
        seen = set(self.tags.names)
        for row, tags in enumerate(_tags_of(batch)):
            if not seen.issuperset(tags):
                seen.update(tags)
                yield row

    def _add_tags(self, tags: list[str]) -> None:
        self.tags.add(tags)
        if self.lexicon.width * len(self.tags) > 2 * limits.WEIGHTS:
            self.lexicon.shrink(self._budget())
            self.trainer.shrink(self.lexicon.width)

    def _budget(self) -> int:
        return min(self.spec.max_features, limits.WEIGHTS // len(self.tags))

    def _served(self, answer: Json, tokens: int) -> Indices | int:
        tags = answer.get("y")
        return self.tags.encode([tags]) if isinstance(tags, list) and len(tags) == tokens else NO_TAG


class TagScorer(Scorer):
    def __init__(self, crf: Crf) -> None:
        self.crf, self.scores = crf, TagMetrics()
        self.tags = TagSet(crf.tags.names)  # a copy, which takes in the tags never learned

    def add(self, batch: Batch) -> None:
        batch = batch.without(np.flatnonzero(batch.weights == 0).tolist())
        exactly = self.crf.spec.templates is None
        _refuse(batch, checks.token_faults(batch.x, self.crf.token_columns, exactly) | checks.tag_faults(batch))
        for run in _runs(batch):
            tags = _tags_of(run)
            new = dict.fromkeys(name for names in tags for name in names if name not in self.tags.numbers)
            self.tags.add(list(new)[: 2 * limits.TAGS - len(self.tags)])
            self.scores.add(self.tags, run.x.indptr, self.tags.encode(tags), self.crf.best_paths(run), run.weights)

    def report(self) -> Json:
        warnings, known = [], len(self.crf.tags)
        if unseen := self.tags.names[known:]:
            listed = ", ".join(map(shown, unseen[:5])) + " and others" * (len(unseen) > 5)
            tokens = self.scores.by_tag[known:, 0].sum()
            detail = f"{tokens:,.0f} tokens count as errors because their tags were never seen in training: {listed}"
            warnings.append(Notice("unseen_labels", detail)._asdict())
        return self.scores.overall(self.tags) | {"warnings": warnings}


def _runs(batch: Batch, starts: Iterator[int] | None = None) -> Iterator[Batch]:
    """The batch in runs of a few thousand tokens, cut also at these sentences."""
    cuts = np.flatnonzero(np.diff(batch.x.indptr // RUN)) + 1
    return (batch.slice(*rows) for rows in pairwise(sorted({0, *cuts.tolist(), *(starts or ()), len(batch)})))


def _tags_of(batch: Batch) -> list[Any]:
    return [batch.y.table[code] for code in batch.y.codes.tolist()]


def _refuse(batch: Batch, faults: Faults) -> None:
    if faults:
        raise batch.first_fault(faults)


def _refuse_regression(task: Task | None) -> None:
    if task == "regression":
        raise BadInput("a crf model gives tokens tags, and cannot do regression")
