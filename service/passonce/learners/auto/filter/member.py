"""The filter as a member: its stages in order, and the review that changes their shapes."""

from collections.abc import Iterator, Sequence

import numpy as np

from passonce.data.warmup import Examples
from passonce.learners.auto.filter import coefficients
from passonce.learners.auto.filter.encoder import Encoder
from passonce.learners.auto.filter.projection import Projection, strong_directions
from passonce.learners.auto.filter.race import Race
from passonce.learners.auto.filter.runner import Fork, Shape
from passonce.learners.auto.filter.shifts import PERIOD, Shifts
from passonce.learners.auto.filter.words import Words
from passonce.learners.base.member import Member, Prior, Problem, Run, Standing
from passonce.learners.base.protocol import Part, Weight
from passonce.state import State, Stored
from passonce_kernels.arrays import Bytes, Floats, Ints, Rows, Singles
from passonce_kernels.auto.filter.design import BIAS, MOST_EVIDENCE, UNKNOWN
from passonce_kernels.auto.filter.encoding import TEXT
from passonce_kernels.auto.filter.margins import LARGEST, margins_under, moderated

SHORTEST_EPOCH = 32  # over fewer examples the weights move too little to be worth a copy
COPIED, MOST_COPIED = 256, 2**22  # weights that may be copied for each example; and in all


class Filter(Member):
    name, priors = "filter", {"filter": Prior(1.0, 30.0)}

    @np.errstate(over="ignore")
    def __init__(self, problem: Problem, sample: Examples) -> None:
        super().__init__(problem, sample)
        self.repeats, self.forked = 0, False  # the examples that came again, in later passes
        self.encoder, self.shifts = Encoder(problem), Shifts()
        wide = self.encoder.fit(sample)
        self.projection = Projection(strong_directions(wide, self.encoder.rank_for(len(wide)))) if wide.size else None
        counted = 0 if problem.options.plain or problem.regression else max(problem.classes, 2)
        if counted and (self.encoder.layout.columns["role"] >= TEXT).any():
            self.encoder.add_evidence(min(problem.outputs, MOST_EVIDENCE))
        self.encoder.promote()
        self.words = Words(counted, self.evidence)
        self.race = Race(problem, self.shape)
        self.race.start(self.shape, self.totals(), self.encoder.code_slots())
        self.past: list[Singles] = []  # the leader's weights by slot, when the last two epochs began
        self.copied_at = 0

    @property
    def evidence(self) -> int:
        return int(self.encoder.tally["evidence"])

    @property
    def shape(self) -> Shape:
        return Shape(self.problem.outputs, self.encoder.block_size, self.encoder.slots)

    def learn(self, run: Run, out: Floats) -> None:
        self._encode(run, learning=True)
        run.margins, run.beliefs = self.race.learn(run, self.encoder.slots)
        run.past_margins = run.margins
        if self.past:
            run.past_margins = np.empty_like(run.margins)
            run.call(margins_under, self.past[0], self.encoder.layout.positions, run.design, run.past_margins)
        run.call(moderated, run.past_margins, run.beliefs, self.problem.regression, out[0])
        run.call(self.shifts.watch, run)

    def predict(self, run: Run, out: Floats, weights: Floats) -> None:
        self._encode(run, learning=False)
        run.margins, run.beliefs = self.race.run_leader(run, self.encoder.slots)
        if self.problem.regression:
            run.call(self._extrapolate, run)
        run.call(moderated, run.margins, run.beliefs, self.problem.regression, out[0])

    def relearn(self, run: Run, out: Floats) -> None:
        """The leader alone learns, and counts its prior once for each pass."""
        self.race.retire()
        if run.t % (run.t - self.repeats) == 0:
            self.race.leader.repeat_prior(self.totals())
        self._encode(run, learning=True, again=True)
        run.margins, run.beliefs = self.race.run_leader(run, self.encoder.slots)
        self.repeats += run.labels.size

    def can_replay(self, width: int) -> bool:
        """Whether its arrays, and so those that the later members are handed, stay the same from row to row."""
        return not self.projection and width <= self.race.most_columns()

    def make_room(self, rows: Rows, start: int, count: int) -> int:
        """How many of these rows the race has memory for. If that is none, it ends here, and the leader takes all."""
        if rows.kinds.size > (most := self.race.most_columns()):
            indptr = rows.indptr[start : start + count + 1]
            if (beyond := np.flatnonzero(rows.columns[indptr[0] : indptr[-1]] >= most)).size:
                if fitting := int(np.searchsorted(indptr, indptr[0] + beyond[0], "right")) - 1:
                    return fitting
                self.race.retire()
        return count

    def begin_epoch(self, t: int, length: int) -> None:
        size = self.encoder.slots * self.problem.outputs
        if length < SHORTEST_EPOCH or size > MOST_COPIED:
            self.past = []
        elif size <= COPIED * (t - self.copied_at):  # so a large model's answers are older than they need be
            weights = self.race.leader.copy(self.encoder.block_slots(), self.words.lexicon.words, self.encoder.slots)
            weights[UNKNOWN] = self._centring().clip(-LARGEST, LARGEST)
            self.past, self.copied_at = [*self.past[-1:], weights], t

    def review(self, t: int, standing: Standing) -> int:
        if self.forked:
            return 0
        self._promote()
        for slot, position, factor in self.encoder.widen_scales():
            factor = min([runner.rescale(slot, position, factor) for runner in self.race.runners])
            for weights in self.past:
                weights[slot : slot + 1] = (factor * weights[slot : slot + 1].astype(float)).clip(-LARGEST, LARGEST)
        if t % PERIOD == 0:
            for slot, position in self.encoder.refit(*self.shifts.review(t, *self.encoder.scales())):
                for runner in self.race.runners:
                    runner.reset(slot, position)
        return self.race.review(self.shape, self.totals, self.encoder.code_slots)

    def restart(self, t: int, kept: int) -> None:
        self.past = []

    def add_class(self) -> None:
        self.past = []
        self.race.add_output(self.totals())
        if self.evidence and not self.forked:
            self.encoder.add_evidence(min(self.problem.classes, MOST_EVIDENCE))
            self._promote()
        self.words.add_class(self.evidence)

    def totals(self) -> Floats:
        return self.words.totals(self.encoder.slots)

    def word_counts(self) -> tuple[Ints, Floats, float]:
        """The columns that are words; their sums by class; and how many rows were counted."""
        known = self.encoder.layout.columns
        columns = np.flatnonzero(known["role"] >= TEXT)
        return columns, self.words.counts(self.encoder.slots)[known["index"][columns]], self.words.lexicon.rows[0]

    def weights(self) -> Floats:
        """The leader's, (slots, outputs)."""
        return self.race.leader.weights(self.encoder.block_slots(), self.totals())

    def coefficients(self, width: int, share: float, offsets: Sequence[Floats]) -> tuple[Floats, list[Weight], Floats]:
        """`share` of its weights, plus offsets to its block: by column, for its other features, and the bias."""
        weights = share * self.weights()
        weights[BIAS] += share * self._centring()
        for more in offsets:
            weights[self.encoder.block_slots()[: len(more)]] += more[: self.encoder.block_size]
        if self.projection:
            self.projection.fold(weights)
        return coefficients.by_column(self.encoder, self.words, weights, width)

    def importances(self, weights: Floats, curvature: float) -> Iterator[tuple[int, float]]:
        by_slot = weights[0] * self.weights()
        variances = self.race.leader.variances(self.encoder.block_slots(), self.encoder.slots)
        if self.projection:
            self.projection.fold(by_slot)
            variances[self.projection.slots] = 1.0
        return coefficients.importances(self.encoder, by_slot, variances)

    def forget_examples(self) -> None:
        self.encoder.settle()
        self.encoder.layout.samples[:] = 0
        self.shifts.forget_examples()

    def fork(self) -> None:
        """Until the merge, no scale, block, word statistic or runner changes."""
        self.forked = True
        self.encoder.settle()

    def merge(self, forks: Sequence["Filter"], parts: Sequence[Part], kinds: Bytes, base: Floats) -> None:
        maps = self.encoder.absorb([(fork.encoder, part.columns) for fork, part in zip(forks, parts)], kinds)
        outputs = [part.classes if self.problem.outputs > 1 else np.zeros(1, np.int32) for part in parts]
        places = [Fork(None, slots, own, part.examples) for slots, own, part in zip(maps, outputs, parts)]
        self.race.merge([fork.race for fork in forks], places, self.totals())
        self.forked, self.past = False, []

    def state(self, width: int) -> State:
        return {
            "repeats": self.repeats,
            "forked": self.forked,
            "encoder": self.encoder.state(width),
            "shifts": self.shifts.state(),
            "projection": self.projection and self.projection.state(),
            "words": self.words.state(self.encoder.slots),
            "race": self.race.state(self.encoder.slots),
            "past": {"copied_at": self.copied_at} | {str(n): weights for n, weights in enumerate(self.past)},
        }

    def restore(self, stored: Stored, width: int) -> None:
        self.repeats, self.forked, encoder = stored.count("repeats"), stored.value("forked", bool), self.encoder
        encoder.restore(stored.part("encoder"), width)
        self.shifts.restore(stored.part("shifts"), encoder.scales()[0], width)
        if "projection" in stored:
            self.projection = Projection.restored(stored.part("projection"), encoder.block_size, encoder.slots)
        stored.require(self.evidence <= self.problem.outputs * bool(self.words.lexicon.masses.size), "words")
        self.words.restore(stored.part("words"), encoder.slots, self.evidence)
        self.race.restore(stored.part("race"), self.shape)
        past = stored.part("past")
        self.copied_at = past.count("copied_at")
        self.past = [past.array(n, np.float32, None, self.problem.outputs) for n in "01" if n in past]
        stored.require(all(map(len, self.past)), "past")

    def _centring(self) -> Floats:
        """What centring adds to the margins of a text."""
        return -self.race.leader.centring() / (self.words.lexicon.rows[0] + 1)

    def _extrapolate(self, run: Run) -> None:
        if np.count_nonzero(run.design.examples["beyond"]):
            self.race.leader.extrapolate(run, self.encoder.layout)

    def _encode(self, run: Run, learning: bool, again: bool = False) -> None:
        design, words = self.encoder.encode(run, learning)
        run.design = self.projection.apply(design) if self.projection else design
        run.layout, run.block_size = self.encoder.layout, self.encoder.block_size
        if words or run.replays:
            self.words.weigh(run, self.encoder.slots, learning and not self.forked, again)

    def _promote(self) -> None:
        if self.encoder.tally["nominated"] > self.encoder.block_size:
            slots = self.encoder.promote()
            for runner in self.race.runners:
                runner.promote(slots)
