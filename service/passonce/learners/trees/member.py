"""Two forests as a member: when they are tried, and when they rest because they do not help."""

from collections.abc import Iterator, Sequence

import numpy as np

from passonce.data.scaling import fit_target
from passonce.data.warmup import Examples
from passonce.learners.base.member import Member, Prior, Problem, Run, Standing
from passonce.learners.base.protocol import NEVER, Part
from passonce.learners.trees.booster import LEAST_SAMPLE, Booster
from passonce.learners.trees.inputs import Inputs
from passonce.state import State, Stored
from passonce_kernels.arrays import Bytes, Floats

MOST_OUTPUTS = 64
USEFUL, USELESS = 0.002, 0.0005  # shares of the loss that the forests must save: to pass a trial, and to go on
TRIAL, TRIAL_SHARE, MOST_TRIAL, MOST_REST = 8192, 1 / 32, 2**17, 2**24  # examples


class Forests(Member):
    """The shallow forest goes on trial alone. If it helps, the deep one starts as a copy of it; if not, it rests."""

    name, priors = "forests", dict.fromkeys(("shallow trees", "deep trees"), Prior(0.0, 1.0, hurdle=1.0))

    def __init__(self, problem: Problem, sample: Examples) -> None:
        super().__init__(problem, sample)
        self.booster: Booster | None = None  # while they rest
        self.due, self.forked = LEAST_SAMPLE, False  # when the rest or the trial ends
        if sample.y.size >= LEAST_SAMPLE and problem.outputs <= MOST_OUTPUTS:
            centre, scale = fit_target(sample.y) if problem.regression else (0.0, 1.0)
            with np.errstate(over="ignore"):
                (inputs := Inputs(problem)).fit(sample, (sample.y - centre) / scale)
            self._wake(0, inputs)

    def learn(self, run: Run, out: Floats) -> None:
        if self.booster:
            run.call(self.booster.count_only if self.forked else self.booster.learn, run, out)

    def predict(self, run: Run, out: Floats, weights: Floats) -> None:
        if self.booster:
            run.call(self.booster.predict, run.rows, out, weights)

    def relearn(self, run: Run, out: Floats) -> None:
        """The window has these rows already, so the forests only go on growing."""
        if self.booster:
            self.booster.grow_on(run.labels.size, run.base[0].copy())

    def begin_epoch(self, t: int, length: int) -> None:
        if self.booster:
            self.booster.past = self.booster.past[1], self.booster.grown

    def review(self, t: int, standing: Standing) -> int:
        if self.booster:
            self.booster.inputs.table.prune()
        if self.forked or self.problem.outputs > MOST_OUTPUTS:
            return 0
        if self.booster is None:
            if t >= self.due:
                self._wake(t, Inputs(self.problem))
        elif len(self.booster.forests) == 2:
            self.booster.tune(*standing.weights.tolist())
            if t >= self.due and standing.saving() < USELESS:  # they did help, so their rows may be out of date
                standing.withdraw()
                self._wake(t, Inputs(self.problem))
        elif standing.saving() > USEFUL:
            self.booster.deepen()
            self.due = max(self.due, t + TRIAL)
        elif t >= self.due:
            standing.withdraw()
            self.booster, self.due = None, t + min(7 * t, MOST_REST)
        return 0

    def restart(self, t: int, kept: int) -> None:
        self.due = t + TRIAL if self.booster else t
        if self.booster:
            self.booster.restart(kept)

    def patience(self) -> int:
        return self.booster.patience() if self.booster else NEVER

    def add_class(self) -> None:
        if self.problem.outputs > MOST_OUTPUTS:
            self.booster = None
        if self.booster:
            self.booster.add_class()

    def importances(self, weights: Floats, curvature: float) -> Iterator[tuple[int, float]]:
        return self.booster.importances(weights) if self.booster else iter(())

    def size(self) -> dict[str, int]:
        if self.booster is None:
            return {"trees": 0}
        return {"trees": sum(f.count for f in self.booster.forests), "kept_examples": len(self.booster.window)}

    def forget_examples(self) -> None:
        if self.booster:
            self.booster.forget_examples()

    def fork(self) -> None:
        self.forked = True

    def held_back(self) -> int:
        """Averaged forests lose much, so shards grow none. Forests that help grow on a window's worth of rows."""
        return self.booster.window.most if self.booster and len(self.booster.forests) == 2 else 0

    def merge(self, forks: Sequence["Forests"], parts: Sequence[Part], kinds: Bytes, base: Floats) -> None:
        self.forked = False
        if self.booster:
            self.booster.inputs.merge([fork.booster.inputs for fork in forks if fork.booster])

    def state(self, width: int) -> State:
        return {"forked": self.forked, "due": self.due, "booster": self.booster and self.booster.state(width)}

    def restore(self, stored: Stored, width: int) -> None:
        self.forked, self.due = stored.value("forked", bool), stored.count("due")
        if "booster" in stored:
            self.booster = Booster(self.problem, Inputs(self.problem))
            self.booster.restore(stored.part("booster"), width)

    def _wake(self, t: int, inputs: Inputs) -> None:
        self.booster, self.due = Booster(self.problem, inputs), t + int(min(max(TRIAL_SHARE * t, TRIAL), MOST_TRIAL))
