"""Runners with different priors learn side by side, until one is kept. A jump in the loss starts a new race."""

from collections.abc import Sequence

import numpy as np

from passonce.learners.auto.method import Method
from passonce.learners.auto.records import fields_of, filled, restored, widened, within
from passonce.learners.auto.runner import Fork, Runner, Shape
from passonce.state import State, Stored
from passonce_kernels.arrays import Floats, Ints
from passonce_kernels.auto.design import BELIEF, Design, Records
from passonce_kernels.auto.race import MEMORY, RUNNER, STANDING, judge

MINORITY = 512  # examples outside the commonest class, before a classifier's race may end
CALM = 2048  # examples of a race in which its loss cannot jump
JUMP, MARGIN = 1.25, 30.0
INCUMBENT = -0.5  # the handicap of the last race's winner, whose long history should not be lost to luck
MOST_WEIGHTS = 2**25  # of all runners, at 16 bytes each; past it, only one runs


class Race:
    def __init__(self, method: Method, runner_type: type[Runner], regression: bool, shape: Shape) -> None:
        self.method, self.runner_type, self.regression = method, runner_type, regression
        self.priors = list(zip(method.priors, method.handicaps))
        if regression and method.precise_prior:
            self.priors.append((method.precise_prior, max(method.handicaps)))
        self.runners: list[Runner] = []
        self.scores, self.standing = filled(0, RUNNER), filled(1, STANDING, usual_weight=1.0)
        self.labels = np.zeros(max(shape.outputs, 2), np.int64)  # the race's examples, by class
        self.q = np.zeros(shape.outputs)

    @property
    def leader(self) -> Runner:
        return self.runners[self.standing["leader"][0]]

    def start(self, shape: Shape, totals: Floats, codes: Ints) -> None:
        """Enter a fresh runner for each prior, beside any that there are; and another that ignores the codes."""
        self.scores["handicap"] = INCUMBENT
        entries = [(*prior, muted) for muted in (False, True)[: 2 if codes.size else 1] for prior in self.priors]
        for prior, handicap, muted in entries[:1] if _is_large(shape, len(entries)) else entries:
            runner = self.runner_type(self.method, prior, self.regression, shape, totals)
            if muted:
                runner.mute(codes)
            self.runners.append(runner)
            runner.noise[:] = self.runners[0].noise
            self.scores = np.append(self.scores, filled(1, RUNNER, handicap=handicap, temperature=1.0))
        self.scores["score"] = self.standing["age"] = self.labels[:] = 0

    def learn(self, design: Design, slots: int, t: int) -> tuple[Floats, Records]:
        """The leader's margins and beliefs, for each example before it was learned."""
        shape = len(self.runners), design.examples.size
        margins, beliefs = np.empty((*shape, self.q.size)), np.empty(shape, BELIEF)
        for n, runner in enumerate(self.runners):
            runner.run(design, margins[n], beliefs[n], slots, t, True)
        examples, hottest = design.examples, self.method.temperature
        judge(self.standing, self.scores, self.labels, examples, margins, beliefs, self.q, hottest, self.regression)
        return margins[0], beliefs[0]

    def run_leader(self, design: Design, slots: int, t: int, learning: bool) -> tuple[Floats, Records]:
        count, leader = design.examples.size, self.standing["leader"][0]
        margins, beliefs = np.empty((count, self.q.size)), np.empty(count, BELIEF)
        self.runners[leader].run(design, margins, beliefs, slots, t, learning)
        beliefs["temperature"] = self.scores["temperature"][leader]
        return margins, beliefs

    def has_jumped(self) -> bool:
        """Whether the recent loss is well above the leader's mean over the race."""
        age, leader, recent, _ = self.standing[0].tolist()
        usual = 2 * float(self.scores["score"][leader]) / (age + 1)
        return self.method.restarts and age >= CALM and recent > JUMP * MEMORY * usual + MARGIN

    def is_over(self, shape: Shape) -> bool:
        if len(self.runners) == 1:
            return False
        age = self.standing["age"][0]
        informed = self.regression or age - self.labels.max() >= MINORITY
        return (age >= self.method.race and informed) or _is_large(shape, len(self.runners))

    def retire(self) -> None:
        """Keep only the leader."""
        self.runners, self.scores = [self.leader], self.scores[self.standing["leader"]]
        self.standing["leader"] = 0

    def add_output(self, totals: Floats) -> None:
        for runner in self.runners:
            runner.add_output(totals)
        self.labels = widened(self.labels, 0, 1)
        self.q = np.zeros(self.labels.size)

    def merge(self, races: Sequence["Race"], forks: Sequence[Fork], totals: Floats) -> None:
        """Merge each runner with its copies. `forks` says how each race's slots and outputs map to this one's."""
        shares = [fork.examples for fork in forks]
        for n, runner in enumerate(self.runners):
            runner.merge([fork._replace(runner=race.runners[n]) for race, fork in zip(races, forks)], totals)
            runner.noise[:] = np.average([race.runners[n].noise for race in races], 0, shares)
        for name in ("score", "temperature"):
            self.scores[name] = np.average([race.scores[name] for race in races], 0, shares)
        for name in ("age", "recent"):
            self.standing[name] = np.average([race.standing[name] for race in races], 0, shares)
        self.standing["leader"] = np.argmin(
            self.scores["score"] + self.scores["handicap"] * self.scores["score"] ** 0.5
        )

    def state(self, slots: int) -> State:
        return {
            "priors": [runner.prior for runner in self.runners],
            "runners": {str(n): runner.state(slots) for n, runner in enumerate(self.runners)},
            "scores": fields_of(self.scores),
            "standing": fields_of(self.standing),
            "labels": self.labels,
        }

    def restore(self, stored: Stored, shape: Shape) -> None:
        priors = stored.value("priors", list[float])
        stored.require(len(priors) <= 2 * len(self.priors) + 1 and within(np.array(priors), 1e-9, 1e9), "priors")
        self.scores = restored(stored.part("scores"), RUNNER, len(priors))
        self.standing = restored(stored.part("standing"), STANDING, 1)
        age, leader, _, usual_weight = self.standing[0].tolist()
        stored.require(0 <= leader < len(priors) and 0 <= age < 2**62 and usual_weight > 0, "standing")
        self.labels = stored.array("labels", np.int64, self.labels.size)
        blank = Shape(1, 1, 1)
        self.runners = [self.runner_type(self.method, prior, self.regression, blank, np.zeros(0)) for prior in priors]
        for n, runner in enumerate(self.runners):
            runner.restore(stored.part("runners").part(str(n)), shape)


def _is_large(shape: Shape, runners: int) -> bool:
    return runners * shape.slots * shape.outputs > MOST_WEIGHTS
