"""Members and their blend, set up from a sample. It cuts the stream into runs, at counts that are its own."""

import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from passonce.data.warmup import Examples
from passonce.learners.auto.base_rate import NO_LABELS, BaseRate
from passonce.learners.auto.blend import Blend, Share
from passonce.learners.auto.filter.member import Filter
from passonce.learners.auto.filter.survey import is_sparse
from passonce.learners.base.member import Call, Member, Problem, Run
from passonce.learners.base.protocol import Guess, Part, Weight
from passonce.learners.pairs.member import DENSE, MANY, MANY_IN_TEXT, ManyClasses
from passonce.state import State, Stored
from passonce_kernels.arrays import WORD, Bytes, Floats, Rows
from passonce_kernels.auto.blend import in_units

REVIEW, LATE_REVIEW, LATE = 256, 1024, 16_384  # examples between reviews, early and late; and when it is late
RUN_ENTRIES = 2**17  # a run of long rows is cut shorter, so that its features stay in cache
RUN_MARGINS = 2**16  # likewise for rows times classes, where those are many
MOST_DENSE = 2**23  # weights of the filter, past which it leaves the words of many classes to the pairs
NO_SPREADS = np.zeros(0)


class Ensemble:
    def __init__(self, problem: Problem, others: Sequence[type[Member]], sample: Examples) -> None:
        """`others` join the base rate and the filter. The sample is looked at, but not learned."""
        self.many: ManyClasses | None = None
        if sample.y.size and (self._are_many(problem) or self._are_many(problem, MANY_IN_TEXT) and _is_text(sample)):
            self.many = many = ManyClasses(problem, sample)
            many.alone, many.sparse = True, is_sparse(sample)
            sample = sample._replace(rows=many.common(sample.rows))
        self.problem, self.base_rate, self.filter = problem, BaseRate(problem, sample), Filter(problem, sample)
        members = [self.base_rate, self.filter, *(member(problem, sample) for member in others)]
        members += [self.many] if self.many else []
        ends = accumulate((len(member.priors) for member in members), initial=0)
        self.members = dict(zip(members, (slice(*span) for span in pairwise(ends))))  # each one's margins
        self.blend = Blend(problem, [prior for member in members for prior in member.priors.values()])
        self.t = self.epoch = self.epoch_end = self.horizon = 0

    def learn(self, examples: Examples, guess: Guess, call: Call = operator.call, replays: int = 0) -> Run:
        """Fill `guess` with what would have been served for each example, a horizon before it was learned.

        Returns the last run. `call` and `replays` are as for that.
        """
        run = Run(examples.rows, NO_LABELS)
        for span, rows in _runs(examples.rows, lambda start: self._longest_run(examples.rows, start)):
            run = Run(rows, NO_LABELS, self.t, self.epoch, self.horizon > 1, call, replays)
            self.base_rate.label(run, examples.y[span], examples.weights[span])
            margins = self._begin(run)
            for member, own in self.members.items():
                member.learn(run, margins[own])
            self._answer(run, margins, guess, span)
            self.t += run.labels.size
            if _until_review(self.t - 1) == 1:
                self._review()
        return run

    def relearn(self, examples: Examples) -> None:
        """A later pass. Its losses flatter whatever overfits, so the blend does not see them."""
        for span, rows in _runs(examples.rows, lambda _: min(self.t - self.filter.repeats % self.t, self._most_rows())):
            run = Run(rows, NO_LABELS, self.t + self.filter.repeats, self.epoch)
            self.base_rate.label(run, examples.y[span], examples.weights[span])
            margins = self._begin(run)
            for member, own in self.members.items():
                member.relearn(run, margins[own])

    def predict(self, rows: Rows, guess: Guess, call: Call = operator.call, replays: int = 0) -> None:
        weights = self.blend.weights
        listed = weights.tolist()
        for span, some in _runs(rows, lambda _: self._most_rows()):
            margins = self._begin(run := Run(some, NO_LABELS, call=call, replays=replays))
            for member, own in self.members.items():
                if own.start < 2 or replays or any(listed[own]):
                    member.predict(run, margins[own], weights[own])
            self._answer(run, margins, guess, span)

    def can_replay(self, width: int) -> bool:
        return not self.many and self.filter.can_replay(width)

    def steady_for(self) -> int:
        """How many examples can follow the last before anything changes shape, if they bring no new column."""
        return min(self.epoch_end - self.t, _until_review(self.t) - 1) if _until_review(self.t - 1) > 1 else 0

    def add_class(self) -> None:
        for member in self.members:
            member.add_class()
        self._make_room_for_classes()

    def coefficients(self, width: int) -> tuple[Floats, list[Weight], Floats]:
        """The weights of the columns and of the filter's other features, and the margins of a usual row."""
        weights, width = self.blend.weights, min(width, DENSE) if self.many and self.many.alone else width
        offsets = [found for m, own in self.members.items() if (found := m.block_offsets(weights[own])) is not None]
        by_column, others, bias = self.filter.coefficients(width, weights[1], offsets)
        bias += (weights[0] - weights[1]) * self.base_rate.margins()
        others = [other._replace(values=self.in_units(other.values)) for other in others]
        return self.in_units(by_column), others, self.base_rate.centre + self.in_units(bias)

    def in_units(self, margins: Floats) -> Floats:
        most = 1e307 / self.base_rate.scale
        return margins.clip(-most, most) * self.base_rate.scale

    def merge(self, parts: Sequence[Part], kinds: Bytes) -> None:
        forks: list[Ensemble] = [part.estimator.ensemble for part in parts]
        self.blend.merge([fork.blend for fork in forks], [part.examples for part in parts])
        for member, *copies in zip(self.members, *(fork.members for fork in forks)):
            member.merge(copies, parts, kinds, self.base_rate.margins())
        self.t = self.epoch_end = self.t + sum(part.examples for part in parts)
        self.epoch = max(fork.epoch for fork in forks)

    def state(self, width: int) -> State:
        clock = {"examples": self.t, "epoch": self.epoch, "epoch_end": self.epoch_end, "horizon": self.horizon}
        return clock | {"blend": self.blend.state()} | {member.name: member.state(width) for member in self.members}

    def restore(self, stored: Stored, width: int) -> None:
        self.t, self.epoch, self.epoch_end = (
            stored.count("examples"),
            stored.count("epoch", 2**31 - 1),
            stored.count("epoch_end"),
        )
        self.horizon = stored.count("horizon")
        stored.require(0 < self.t <= self.epoch_end and self.horizon, "epoch_end")
        if ManyClasses.name in stored:
            stored.require(self._are_many(self.problem, MANY_IN_TEXT), ManyClasses.name)
            self._join()
        self.blend.restore(stored.part("blend"))
        for member in self.members:
            member.restore(stored.part(member.name), width)

    def _longest_run(self, rows: Rows, start: int) -> int:
        """The examples up to the next review or epoch. Begins an epoch, if one is due."""
        if self.t == self.epoch_end:
            length, self.horizon = self.problem.horizon.epoch(self.t), self.problem.horizon.rows
            self.epoch, self.epoch_end = (self.epoch + 1) % 2**31, self.t + (length or _until_review(self.t))
            self.blend.begin_epoch(length)
            for member in self.members:
                member.begin_epoch(self.t, length)
        count = min(self.epoch_end - self.t, _until_review(self.t))
        if self.many:
            count = min(count, self._most_rows())
            rows, start = self.many.common(rows._replace(indptr=rows.indptr[start : start + count + 1])), 0
        return self.filter.make_room(rows, start, count)

    def _most_rows(self) -> int:
        return RUN_MARGINS // self.problem.outputs if self.many else LATE_REVIEW

    def _begin(self, run: Run) -> Floats:
        """Returns its margins, zeroed."""
        if self.many:
            run.whole, run.rows = run.rows, self.many.common(run.rows)
        margins = np.empty((self.blend.weights.size, run.rows.indptr.size - 1, self.problem.outputs))
        run.call(margins.fill, 0.0)
        return margins

    @staticmethod
    def _are_many(problem: Problem, most: int = MANY) -> bool:
        return problem.classes > most and not problem.options.plain

    def _join(self) -> ManyClasses:
        self.many, size = ManyClasses(self.problem, Examples.none()), self.blend.weights.size
        self.members[self.many] = slice(size, size + len(self.many.priors))
        self.blend = self.blend.extended([*self.many.priors.values()])
        return self.many

    def _make_room_for_classes(self) -> None:
        """Classes that become many after the warm-up keep their filter for as long as it is small."""
        if not self._are_many(self.problem):
            return
        many, old = self.many or self._join(), self.filter
        if many.alone or old.forked:
            return
        tally = old.encoder.tally
        many.sparse = bool(tally["sparse"])
        if tally["slots"] * self.problem.outputs > MOST_DENSE and tally["columns"] - tally["numbers"] > DENSE:
            many.alone = True
            many.pairs.recount(*old.word_counts())
            self.filter = Filter(self.problem, Examples.none())
            self.members = {self.filter if member is old else member: own for member, own in self.members.items()}
            self._restart(0)

    def _review(self) -> None:
        found = [member.review(self.t, Share(self.blend.quadratic, own)) for member, own in self.members.items()]
        if kept := max(found):
            self._restart(kept)
        self._make_room_for_classes()

    def _restart(self, kept: int) -> None:
        self.blend.restart()
        for member in self.members:
            member.restart(self.t, kept)

    def _answer(self, run: Run, margins: Floats, guess: Guess, span: slice) -> None:
        values, spreads = guess.values[span], NO_SPREADS if guess.std is None else guess.std[span]
        self.blend.answer(run, margins, values, spreads, self.horizon)
        if spreads.size:
            run.call(in_units, self.base_rate.summary, values, spreads)


def _is_text(sample: Examples) -> bool:
    """Whether most of its entries are words. Trees would find little in it."""
    return bool(2 * np.count_nonzero(sample.rows.kinds[sample.rows.columns] == WORD) > sample.rows.columns.size)


def _until_review(t: int) -> int:
    period = REVIEW if t < LATE else LATE_REVIEW
    return period - t % period


def _runs(rows: Rows, longest: Callable[[int], int]) -> Iterator[tuple[slice, Rows]]:
    """The rows in runs. Before each, `longest` is told where it starts."""
    indptr, columns, values, kinds = rows
    start, count = 0, indptr.size - 1
    while start < count:
        stop = min(count, start + longest(start))
        if stop > start + 1 and indptr[stop] - indptr[start] > RUN_ENTRIES:
            stop = min(stop, int(np.searchsorted(indptr, indptr[start] + RUN_ENTRIES)))
        whole = stop - start == count
        yield slice(start, stop), rows if whole else Rows(indptr[start : stop + 1], columns, values, kinds)
        start = stop
