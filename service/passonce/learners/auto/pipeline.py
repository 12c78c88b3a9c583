"""The stages in order, set up from a sample, and the review that changes their shapes every few hundred examples."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from passonce.data.warmup import Examples
from passonce.learners.auto.encoder import Encoder
from passonce.learners.auto.method import Method
from passonce.learners.auto.projection import Projection, strong_directions
from passonce.learners.auto.race import Race
from passonce.learners.auto.runner import Fork, Runner, Shape
from passonce.learners.auto.survey import survey_labels, unit_weight
from passonce.learners.auto.trackers import Trackers
from passonce.learners.auto.words import Words
from passonce.learners.base.protocol import Guess, Part
from passonce.state import State, Stored
from passonce_kernels.arrays import Bytes, Floats, Rows
from passonce_kernels.auto.design import MOST_EVIDENCE, UNKNOWN, Design, Records, label
from passonce_kernels.auto.encoding import TEXT
from passonce_kernels.auto.links import probabilities, quantities

REVIEW, LATE_REVIEW, LATE = 256, 1024, 16_384  # examples between reviews, early and late; and when it is late
RUN_ENTRIES = 2**17  # a run of long rows is cut shorter, so that its design stays in cache


class Pipeline:
    @np.errstate(over="ignore")
    def __init__(self, method: Method, runner_type: type[Runner], classes: int | None, sample: Examples) -> None:
        """`classes` is None for regression. The sample is looked at, but not learned."""
        self.classes, self.regression = classes or 1, classes is None
        self.t, self.repeats, self.forked = 0, 0, False  # `repeats` of the t examples came in later passes
        self.centre, self.scale = survey_labels(sample.y) if self.regression else (0.0, 1.0)
        self.unit_weight, self.ties = unit_weight(sample.weights), 0
        self.encoder = Encoder(method)
        wide = self.encoder.fit(sample, self.regression)
        self.projection = Projection(strong_directions(wide, self.encoder.rank_for(len(wide)))) if wide.size else None
        counted = max(self.classes, 2) if method.naive_bayes and not self.regression else 0
        if counted and (self.encoder.layout.columns["role"] >= TEXT).any():
            self.encoder.add_evidence(min(self.outputs, MOST_EVIDENCE))
        self.encoder.seat()
        self.words = Words(counted, self.evidence, method.centring)
        self.race = Race(method, runner_type, self.regression, self.shape)
        self.race.start(self.shape, self._totals(), self.encoder.code_slots())
        self.trackers = Trackers(method, self.regression, self.shape)

    @property
    def outputs(self) -> int:
        return self.classes if self.classes > 2 else 1

    @property
    def evidence(self) -> int:
        return int(self.encoder.tally["evidence"])

    @property
    def shape(self) -> Shape:
        return Shape(self.outputs, self.encoder.seated, self.encoder.slots)

    def learn(self, examples: Examples, guess: Guess) -> None:
        """Fill `guess` with what was expected of each example just before it was learned."""
        for run, rows in _runs(examples.rows, self.t, _until_review):
            design, slots = self._labelled_design(rows, examples.y[run], examples.weights[run], again=False)
            margins, beliefs = self.race.learn(design, slots, self.t)
            self.trackers.correct(design, margins, beliefs, self.t, True)
            self._answer(margins, beliefs, guess, run)
            self.t += beliefs.size
            if _until_review(self.t - 1) == 1 and not self.forked:
                self._review()

    def relearn(self, examples: Examples, guess: Guess) -> None:
        """A later pass. Its losses flatter whatever overfits, so they choose nothing: the leader alone learns."""
        self.race.retire()
        once = self.t - self.repeats
        for run, rows in _runs(examples.rows, self.repeats, lambda t: once - t % once):
            if self.repeats % once == 0:
                self.race.leader.repeat_prior(self._totals())
            design, slots = self._labelled_design(rows, examples.y[run], examples.weights[run], again=True)
            margins, beliefs = self.race.run_leader(design, slots, self.t, True)
            self._answer(margins, beliefs, guess, run)
            self.t, self.repeats = self.t + beliefs.size, self.repeats + beliefs.size

    def predict(self, rows: Rows, guess: Guess) -> None:
        slots = self.encoder.slots
        for run, some in _runs(rows, 0, lambda _: LATE_REVIEW):
            design, words = self._design(some, False)
            if words:
                self.words.weigh(design, slots, False)
            margins, beliefs = self.race.run_leader(design, slots, 0, False)
            self.trackers.correct(design, margins, beliefs, 0, False)
            self._answer(margins, beliefs, guess, run)

    def add_class(self) -> None:
        self.classes += 1
        if self.classes > 2:
            self.race.add_output(self._totals())
            self.trackers.add_output()
            if self.evidence and not self.forked:
                self.encoder.add_evidence(min(self.classes, MOST_EVIDENCE))
                self._seat()
            self.words.add_class(self.evidence)

    def coefficients(self, width: int) -> Floats:
        """Each column's weight in standard units. A number that never varies counts by its presence."""
        encoder = self.encoder
        weights = self.race.leader.weights(encoder.layout.seats[: encoder.seated], self._totals())
        if self.projection:
            self.projection.fold(weights)
        values, flags = encoder.slots_of(width)
        worded = encoder.layout.columns["role"][:width] >= TEXT
        weights[values[worded]] *= self.words.boosts(encoder.slots)[values[worded], None]
        numbers = encoder.layout.numbers[: encoder.tally["numbers"]]
        weights[numbers["flag"][~numbers["flags_presence"]]] *= -1
        weights[numbers["flag"][numbers["scale"] > 0]] = weights[UNKNOWN] = 0
        return (weights[values] + weights[flags]).clip(-1e308 / self.scale, 1e308 / self.scale) * self.scale

    def fork(self) -> None:
        """Until the merge, no scale, seat, word statistic or runner changes."""
        self.forked = True
        self.encoder.fork()

    def merge(self, parts: Sequence[Part], pipelines: Sequence["Pipeline"], kinds: Bytes) -> None:
        maps = self.encoder.absorb([(p.encoder, part.columns) for p, part in zip(pipelines, parts)], kinds)
        outputs = [part.classes.astype(np.int64) if self.outputs > 1 else np.zeros(1, np.int64) for part in parts]
        forks = [Fork(None, slots, own, part.examples) for slots, own, part in zip(maps, outputs, parts)]
        self.race.merge([pipeline.race for pipeline in pipelines], forks, self._totals())
        self.trackers.forget()
        self.t += sum(part.examples for part in parts)
        self.forked = False

    def state(self, width: int) -> State:
        return {
            "examples": self.t,
            "repeats": self.repeats,
            "ties": self.ties,
            "forked": self.forked,
            "units": {"centre": self.centre, "scale": self.scale, "weight": self.unit_weight},
            "encoder": self.encoder.state(width),
            "projection": self.projection and self.projection.state(),
            "words": self.words.state(self.encoder.slots),
            "race": self.race.state(self.encoder.slots),
            "trackers": self.trackers.state(),
        }

    def restore(self, stored: Stored, width: int) -> None:
        self.t, self.forked, units = stored.count("examples"), stored.value("forked", bool), stored.part("units")
        self.repeats, self.ties = stored.count("repeats", max(self.t - 1, 0)), stored.count("ties", self.t)
        self.centre, self.scale, self.unit_weight = (units.value(name, float) for name in ("centre", "scale", "weight"))
        stored.require(self.scale > 0 and self.unit_weight > 0, "units")
        stored.require(self.regression or (self.centre, self.scale) == (0, 1), "units")  # a class number is an index
        self.encoder.restore(stored.part("encoder"), width)
        if "projection" in stored:
            self.projection = Projection.restored(stored.part("projection"), self.encoder.seated, self.encoder.slots)
        stored.require(self.evidence <= self.outputs * bool(self.words.lexicon.masses.size), "words")
        self.words.restore(stored.part("words"), self.encoder.slots, self.evidence)
        self.race.restore(stored.part("race"), self.shape)
        self.trackers.restore(stored.part("trackers"), self.shape)

    def _design(self, rows: Rows, learning: bool) -> tuple[Design, bool]:
        design, words = self.encoder.encode(rows, learning)
        return self.projection.apply(design) if self.projection else design, words

    def _labelled_design(self, rows: Rows, y: Floats, weights: Floats, again: bool) -> tuple[Design, int]:
        """The design of examples to be learned, and the slots in use once they have been admitted."""
        design, words = self._design(rows, True)
        self.ties = label(design.examples, y, weights, self.centre, self.scale, self.unit_weight, self.ties)
        slots = self.encoder.slots
        if words:
            self.words.weigh(design, slots, not self.forked, again)
        return design, slots

    def _answer(self, margins: Floats, beliefs: Records, guess: Guess, run: slice) -> None:
        if guess.std is None:
            probabilities(margins, beliefs, guess.values[run])
        else:
            quantities(margins, beliefs, self.centre, self.scale, guess.values[run], guess.std[run])

    def _review(self) -> None:
        self._seat()
        for slot, seat, factor in self.encoder.widen_scales():
            factor = min([runner.rescale(slot, seat, factor) for runner in self.race.runners])
            if seat >= 0:
                self.trackers.rescale(seat, factor)
        if self.race.has_jumped():
            self.race.retire()
            self.race.start(self.shape, self._totals(), self.encoder.code_slots())
        elif self.race.is_over(self.shape):
            self.race.retire()

    def _seat(self) -> None:
        if self.encoder.tally["called"] > self.encoder.seated:
            slots = self.encoder.seat()
            for runner in self.race.runners:
                runner.seat(slots)
            self.trackers.seat(slots.size)

    def _totals(self) -> Floats:
        return self.words.totals(self.encoder.slots)


def _until_review(t: int) -> int:
    period = REVIEW if t < LATE else LATE_REVIEW
    return period - t % period


def _runs(rows: Rows, t: int, longest: Callable[[int], int]) -> Iterator[tuple[slice, Rows]]:
    """The rows in runs. `t` examples came before, and a run that starts after n has at most `longest(n)`."""
    indptr, columns, values, kinds = rows
    start, count = 0, indptr.size - 1
    while start < count:
        stop = min(count, start + LATE_REVIEW, start + longest(t + start))
        if stop > start + 1 and indptr[stop] - indptr[start] > RUN_ENTRIES:
            stop = min(stop, int(np.searchsorted(indptr, indptr[start] + RUN_ENTRIES)))
        yield (
            slice(start, stop),
            rows if stop - start == count else Rows(indptr[start : stop + 1], columns, values, kinds),
        )
        start = stop
