"""The learner of the task `choice`."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Faults, Notice
from passonce.data.classes import faults_at
from passonce.data.fields import Fields
from passonce.data.inputs.decisions import FIRST_ACTIONS, ONLY_CHOSEN, Decisions
from passonce.data.vocabulary import Vocabulary
from passonce.errors import BadInput, TooLarge
from passonce.learners import CHOOSERS
from passonce.learners.base.protocol import Learner, Scorer, Served
from passonce.learners.choosing import exploration
from passonce.learners.choosing.actions import Actions
from passonce.learners.choosing.crosses import Crosses
from passonce.learners.choosing.metrics import ChoiceMetrics, ChoiceScorer
from passonce.learners.choosing.trees import BLOCK, Trees
from passonce.metrics.losses import Losses
from passonce.metrics.value import judged
from passonce.spec import Spec, Task
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Floats, Ints, Rows
from passonce_kernels.choosing.crosses import MARGIN, REWARD, Offers

LARGEST_REWARD = 1e30
ROWS_AT_ONCE = 2**15
TOO_MANY = f"a decision may have {limits.CROSSES:,} crosses of its context's features with its candidates': send fewer"


class Chooser(Learner):
    input = "decisions"
    fields: Fields

    def __init__(self, spec: Spec) -> None:
        if spec.learner not in CHOOSERS:
            raise BadInput(f"a {spec.learner} model cannot choose: use the learner {' or '.join(CHOOSERS)}")
        if spec.threshold is not None:
            raise BadInput("a model that chooses has no threshold: leave that key out")
        if spec.pending and isinstance(spec.pending.default, str):
            raise BadInput("the default of a model that chooses is a reward, such as 0")
        self.spec, self.vocabulary = spec, Vocabulary(spec.exact_values, code_value=1)
        self.fields, self.actions, self.scores = Fields(self.vocabulary), Actions(), ChoiceMetrics()
        self.crosses, self.trees = Crosses(spec.max_features), Trees(self.fields) if spec.learner == "auto" else None

    @property
    def task(self) -> Task:
        return "choice"

    def sample(self) -> list[Json]:
        xs = ({"n": n % 5 + 0.5, "i": 100 + n % 7, "c": f"c{n % 3}"} for n in range(3 * BLOCK))
        made = {"candidates": ["a", "b"], "probability": 0.5}
        return [{"x": x, "choice": n % 2, "y": n % 4 < 1, **made} for n, x in enumerate(xs)]

    def check(self, batch: Batch, task: Task | None = None) -> Faults:
        if task not in (None, "choice"):
            raise BadInput(f"task={task} was asked for, but this model chooses among candidates: use another model")
        rewards = f"a reward is a number between -{LARGEST_REWARD:g} and {LARGEST_REWARD:g}"
        faults = faults_at(~(np.abs(_rewards(batch)) <= LARGEST_REWARD), rewards)
        return faults | faults_at(batch.x.choices < 0, "nothing was chosen here") | _oversized(batch.x)

    def learn(
        self, batch: Batch, served: Served | None = None, task: Task | None = None, delays: Ints | None = None
    ) -> Losses:
        expected, is_whole = np.hstack(list(self._learn(batch))), batch.x.scopes != ONLY_CHOSEN
        for row, answer in enumerate(served or ()):
            if answer and "expected" in answer and not is_whole[row]:
                expected[:, row], is_whole[row] = answer["expected"], True
        expected[2, ~is_whole] = batch.x.probabilities[~is_whole]  # its value is then the reward
        terms = judged(expected, batch.x.probabilities, _rewards(batch))
        self.scores.add(terms, batch.weights, is_whole.astype(np.float64))
        return terms

    def relearn(self, batch: Batch) -> None:
        for _ in self._learn(batch):
            pass

    def use(self, spec: Spec) -> None:
        self.spec = spec
        self.vocabulary.use_exact(spec.exact_values)

    def patience(self) -> int:
        return self.trees.room if self.trees else super().patience()

    def predict(self, batch: Batch, explain: bool = False) -> list[Json]:
        """The best candidates."""
        if explain:
            raise BadInput("a choice has no explanation: the model's weights list its largest crosses")
        return self.choose(batch, None)

    def choose(self, batch: Batch, version: int | None) -> list[Json]:
        """With the model's `version`, the decisions that have an id explore."""
        answers, ids = [], iter(batch.ids or () if version is not None else ())
        for x, found in self._scored(batch):
            for first, end in pairwise(x.ends.tolist()):
                rewards, margins, doubts = found[:, first + 1 : end]
                ranking = np.argsort(-rewards, kind="stable").tolist()
                choice, probability = ranking[0], 1.0
                if (id_ := next(ids, None)) is not None and len(ranking) > 1:
                    chances = exploration.probabilities(
                        margins, doubts, choice, 1 - float(self._shares(rewards[choice]))
                    )
                    probability = float(chances[choice := exploration.draw(chances, id_, version or 0)])
                scores = rewards.tolist()
                answers.append({"choice": choice, "probability": probability, "ranking": ranking, "scores": scores})
        return answers

    def foresee(self, batch: Batch) -> list[Json]:
        """What it expects of decisions that another model has made, by which it is judged once their rewards come."""
        expected = np.hstack([_expected(x, found[REWARD]) for x, found in self._scored(batch)])
        return [{"expected": each} for each in expected.T.tolist()]

    def doubts(self, batch: Batch, labelled: bool, task: Task | None) -> list[Notice]:
        """A context lacks its candidates' fields, so no field is missed."""
        return [notice for notice in self.fields.doubts(batch.x.rows, labelled, None) if notice.kind != "missing_field"]

    def describe_fields(self) -> list[Json]:
        return self.fields.describe(coded=True)

    def scorer(self) -> Scorer:
        if not self.vocabulary.count:
            raise BadInput("this model has learned nothing, so there is nothing to test")
        return ChoiceScorer(self._judge)

    def metrics(self) -> Json:
        return self.scores.report()

    def reset_metrics(self) -> None:
        self.scores = ChoiceMetrics()

    def forget_examples(self) -> None:
        self.scores.tally.forget_rows()
        if self.trees:
            self.trees.forget_examples()

    def weights(self, top: int) -> Json:
        return {"weights": self.crosses.largest(self.vocabulary, top)}

    def size(self) -> dict[str, int]:
        held = self.trees.held() if self.trees else 0
        return self.vocabulary.size() | {"crosses": len(self.crosses), "kept_examples": held}

    def notices(self) -> list[Notice]:
        return self.fields.notices() + self.scores.notices()

    def state(self) -> State:
        return {
            "task": self.task,
            "vocabulary": self.vocabulary.state(),
            "actions": self.actions.state(),
            "crosses": self.crosses.state(self.vocabulary.width),
            "trees": self.trees and self.trees.state(),
            "metrics": self.scores.state(),
        }

    def restore(self, stored: Stored) -> None:
        self.vocabulary.restore(stored.part("vocabulary"))
        self.actions.restore(stored.part("actions"))
        self.crosses.restore(stored.part("crosses"), self.vocabulary.width)
        self.scores.restore(stored.part("metrics"))
        if self.trees:
            self.trees.restore(stored.part("trees"), self.vocabulary.width)

    def _learn(self, batch: Batch) -> Iterator[Floats]:
        """Learn each run of decisions, and yield what was `_expected` of them just before."""
        y, start = _rewards(batch), 0
        while start < len(batch):
            stop = min(self._run_end(batch.x, start), start + self.patience())
            x, run = self.actions.complete(batch.x.slice(start, stop), learning=True), slice(start, stop)
            offers = _offers(x, self.vocabulary.learn(x.rows, self.spec.max_features))
            rewards = self.crosses.learn(offers, x.choices, y[run], batch.weights[run])
            if self.trees:
                residuals, corrections = (
                    y[run] - rewards[x.chosen],
                    self.trees.corrections(offers.rows, x.ends, rewards),
                )
                self.trees.learn(offers.rows, x.ends[:-1], x.chosen, residuals, batch.weights[run])
                rewards = rewards if corrections is None else rewards + corrections
            yield _expected(x, rewards)
            start = stop

    def _run_end(self, x: Decisions, start: int) -> int:
        """A run has a bounded number of rows, which are all sparse or all dense."""
        stop = max(int(x.ends.searchsorted(x.ends[start] + ROWS_AT_ONCE, "right")) - 1, start + 1)
        if (x.scopes[start:stop] == FIRST_ACTIONS).any():
            stop = min(stop, start + max(ROWS_AT_ONCE // max(len(self.actions), BLOCK), 1))
        if x.rows.sparse is None:
            return stop
        sparse = x.rows.sparse[x.ends[start:stop]]
        return start + int(np.argmax(sparse != sparse[0])) if sparse.any() and not sparse.all() else stop

    def _scored(self, batch: Batch) -> Iterator[tuple[Decisions, Floats]]:
        """Each run of decisions, with its rows' expected rewards, margins and doubts."""
        if faults := _oversized(batch.x):
            raise TooLarge(TOO_MANY, int(batch.lines[min(faults)]))
        start = 0
        while start < len(batch):
            x = self.actions.complete(batch.x.slice(start, stop := self._run_end(batch.x, start)))
            if not x.counts.all():
                raise batch.fault(start + int(x.counts.argmin()), "this line lists no actions, and none was learned")
            offers = _offers(x, self.vocabulary.find(x.rows))
            found = self.crosses.score(offers)
            if self.trees and (corrections := self.trees.corrections(offers.rows, x.ends, found[REWARD])) is not None:
                before = self._log_odds(found[REWARD])
                found[REWARD] += corrections
                found[MARGIN] += self._log_odds(found[REWARD]) - before
            yield x, found
            start = stop

    def _shares(self, rewards: Floats) -> Floats:
        """Of the rewards' range."""
        low, high = self.crosses.range
        return np.minimum(np.maximum((rewards - low) / (high - low or 1), 1e-4), 1 - 1e-4)

    def _log_odds(self, rewards: Floats) -> Floats:
        return np.log((shares := self._shares(rewards)) / (1 - shares))

    def _judge(self, batch: Batch) -> Losses:
        if faults := self.check(batch):
            raise batch.first_fault(faults)
        expected = np.hstack([_expected(x, found[REWARD]) for x, found in self._scored(batch)])
        return judged(expected, batch.x.probabilities, _rewards(batch))


def _offers(x: Decisions, rows: Rows) -> Offers:
    return Offers(rows, np.zeros(x.ends[-1], bool) if x.rows.sparse is None else x.rows.sparse, x.ends)


def _rewards(batch: Batch) -> Floats:
    """NaN where there is none. The default of `pending` may be a boolean."""
    table = [float(label) if isinstance(label, int) else np.nan for label in batch.y.table]
    return np.where(batch.y.codes < 0, batch.y.numbers, np.array([*table, np.nan])[batch.y.codes])


def _expected(x: Decisions, rewards: Floats) -> Floats:
    """(3, decisions): the reward expected of the best candidate and of the chosen one, and 1 where they are one."""
    rewards = rewards.copy()
    rewards[x.ends[:-1]] = -np.inf
    best = np.maximum.reduceat(rewards, x.ends[:-1])
    tops = np.flatnonzero(rewards == np.repeat(best, x.counts + 1))
    return np.array([best, rewards[x.chosen], tops[tops.searchsorted(x.ends[:-1])] == x.chosen])


def _oversized(x: Decisions) -> Faults:
    starts, firsts = x.rows.indptr, x.ends[:-1]
    crosses = (starts[firsts + 1] - starts[firsts] + 1) * (starts[x.ends[1:]] - starts[firsts + 1])
    return faults_at(crosses > limits.CROSSES, TOO_MANY)
