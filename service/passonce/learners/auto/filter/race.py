"""Runners with different priors learn side by side, until one is kept. A jump in the loss starts a new race."""

import operator
from collections.abc import Callable, Sequence

import numpy as np

from passonce.learners.auto.filter.kalman import Kalman
from passonce.learners.auto.filter.lbfgs import Lbfgs
from passonce.learners.auto.filter.runner import Fork, Runner, Shape
from passonce.learners.base.member import Problem, Run
from passonce.learners.base.structured import fields_of, filled, restored, widened, within
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.auto.filter.design import BELIEF
from passonce_kernels.auto.filter.race import MEMORY, STANDING, judge
from passonce_kernels.structured import Records

PRIORS = (1.0, 0.1, 0.01, 10.0)  # variances of a weight
PRECISE_PRIORS = (100.0, 1e4)  # more for a regression, whose prior is in units of a noise that may be tiny
LENGTH = 8192  # examples before the losers retire
MINORITY = 512  # examples outside the commonest class, before a classifier's race may end
CALM = 2048  # examples of a race in which its loss cannot jump
JUMP, MARGIN = 1.25, 30.0
INCUMBENT = 0.75  # a newcomer must beat this share of the last winner's loss, to be worth the loss of its history
MOST_WEIGHTS = 2**24  # of all runners, at 16 bytes each; past it, only one runs


class Race:
    def __init__(self, problem: Problem, shape: Shape) -> None:
        self.problem, self.priors = problem, PRIORS + PRECISE_PRIORS * problem.regression
        self.runners: list[Runner] = []
        self.scores, self.standing = np.zeros(0), filled(1, STANDING, incumbent=1.0)
        self.counts = np.zeros(max(shape.outputs, 2), np.int64)  # the race's examples, by class
        self.q = np.zeros(shape.outputs)

    @property
    def leader(self) -> Runner:
        return self.runners[self.standing["leader"][0]]

    def start(self, shape: Shape, totals: Floats, codes: Ints) -> None:
        """Enter a fresh runner for each prior, beside any that there is; and another that ignores the codes."""
        entries = [(prior, muted) for muted in (False, True)[: 2 if codes.size else 1] for prior in self.priors]
        for prior, muted in entries[:1] if _is_large(shape, len(entries)) else entries:
            self.runners.append(runner := self._runner(prior, shape, totals))
            if muted:
                runner.mute(codes)
            runner.noise[:] = self.runners[0].noise
        self.scores = np.zeros(len(self.runners))
        self.standing["age"] = self.counts[:] = 0

    def learn(self, run: Run, slots: int) -> tuple[Floats, Records]:
        """The leader's margins and beliefs, for each example before it was learned."""
        shape = len(self.runners), run.labels.size
        margins, beliefs = np.empty((*shape, self.q.size)), np.empty(shape, BELIEF)
        for n, runner in enumerate(self.runners):
            runner.run(run.design, run.labels, margins[n], beliefs[n], slots, run.call)
        known = self.standing, self.scores, self.counts, run.labels
        run.call(judge, *known, margins, beliefs, self.q, self.problem.regression)
        return margins[0], beliefs[0]

    def run_leader(self, run: Run, slots: int) -> tuple[Floats, Records]:
        count = run.design.examples.size
        margins, beliefs = np.empty((count, self.q.size)), np.empty(count, BELIEF)
        if len(self.runners) == 1:
            self.leader.run(run.design, run.labels, margins, beliefs, slots, run.call)
        else:  # the lead may change with any example
            run.call(lambda: self.leader.run(run.design, run.labels, margins, beliefs, slots, operator.call))
        return margins, beliefs

    def review(self, shape: Shape, totals: Callable[[], Floats], codes: Callable[[], Ints]) -> int:
        """End a race, or start one. Returns its age if a newcomer has just ousted the last winner, and else 0."""
        age, leader, recent, _, incumbent = self.standing[0].tolist()
        if incumbent < 1 and leader:
            self.runners, self.scores = self.runners[1:], self.scores[1:].copy()
            self.standing["leader"], self.standing["incumbent"] = leader - 1, 1.0
            return age
        usual = 2 * float(self.scores[leader]) / (age + 1)
        if age >= CALM and recent > JUMP * MEMORY * usual + MARGIN and not self.problem.options.plain:
            self.retire()
            self.start(shape, totals(), codes())
            # A change that ends within the horizon is over before anybody can use it.
            self.standing["probation"], self.standing["incumbent"] = min(2 * self.problem.horizon.rows, CALM), INCUMBENT
        elif len(self.runners) > 1:
            informed = self.problem.regression or age - self.counts.max() >= MINORITY
            if (age >= LENGTH and informed) or _is_large(shape, len(self.runners)):
                self.retire()
        return 0

    def most_columns(self) -> float:
        """Past this width the runners would be too large, at two slots a column."""
        return MOST_WEIGHTS // (2 * len(self.runners) * self.q.size) if len(self.runners) > 1 else np.inf

    def retire(self) -> None:
        """Keep only the leader."""
        self.runners, self.scores = [self.leader], self.scores[self.standing["leader"]]
        self.standing["leader"], self.standing["incumbent"] = 0, 1.0

    def add_output(self, totals: Floats) -> None:
        for runner in self.runners:
            runner.add_output(totals)
        self.counts = widened(self.counts, 0, 1)
        self.q = np.zeros(self.counts.size)

    def merge(self, races: Sequence["Race"], forks: Sequence[Fork], totals: Floats) -> None:
        """Merge each runner with its copies. `forks` says how each race's slots and outputs map to this one's."""
        shares = [fork.examples for fork in forks]
        for n, runner in enumerate(self.runners):
            runner.merge([fork._replace(runner=race.runners[n]) for race, fork in zip(races, forks)], totals)
            runner.noise[:] = np.average([race.runners[n].noise for race in races], 0, shares)
        self.scores = np.average([race.scores for race in races], 0, shares)
        for name in ("age", "recent"):
            self.standing[name] = np.average([race.standing[name] for race in races], 0, shares)
        self.standing["leader"], self.standing["incumbent"] = np.argmin(self.scores), 1.0

    def state(self, slots: int) -> State:
        return {
            "priors": [runner.prior for runner in self.runners],
            "runners": {str(n): runner.state(slots) for n, runner in enumerate(self.runners)},
            "scores": self.scores,
            "standing": fields_of(self.standing),
            "counts": self.counts,
        }

    def restore(self, stored: Stored, shape: Shape) -> None:
        priors = stored.value("priors", list[float])
        stored.require(
            len(priors) <= 2 * len(PRIORS + PRECISE_PRIORS) + 1 and within(np.array(priors), 1e-9, 1e9), "priors"
        )
        self.scores = stored.array("scores", np.float64, len(priors))
        self.standing = restored(stored.part("standing"), STANDING, 1)
        age, leader, *_ = self.standing[0].tolist()
        stored.require(0 <= leader < len(priors) and 0 <= age < 2**62, "standing")
        self.counts = stored.array("counts", np.int64, self.counts.size)
        self.runners = [self._runner(prior, Shape(1, 1, 1), np.zeros(0)) for prior in priors]
        for n, runner in enumerate(self.runners):
            runner.restore(stored.part("runners").part(str(n)), shape)

    def _runner(self, prior: float, shape: Shape, totals: Floats) -> Runner:
        if pairs := self.problem.options.pairs:
            return Lbfgs(prior, self.problem.regression, shape, pairs)
        return Kalman(prior, self.problem.regression, shape, totals)


def _is_large(shape: Shape, runners: int) -> bool:
    return runners * shape.slots * shape.outputs > MOST_WEIGHTS
