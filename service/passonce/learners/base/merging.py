"""Merges copies of one seed that have each learned a shard: their classes, features, weights and metrics."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from passonce import limits
from passonce.data.classes import Classes
from passonce.errors import BadInput
from passonce.learners.base.protocol import Learner, Part
from passonce.learners.base.supervised import Supervised
from passonce.metrics.curve import DRIFTS, POINTS, Curve
from passonce.metrics.scores import ClassMetrics, QuantityMetrics
from passonce.metrics.tally import Tally
from passonce_kernels.arrays import KINDS, Floats, Indices
from passonce_kernels.metrics.scores import COUNT, GUESS, LABEL, MEAN, SPREAD


def settles_after(learner: Learner, name: str) -> int:
    """The examples that a seed should learn before it is forked."""
    if not isinstance(learner, Supervised) or learner.estimator_type.settles_after is None:
        raise BadInput(f"{name} models cannot be merged, so they cannot be learned in shards: use auto, 2sgd or sgd")
    return learner.estimator_type.settles_after


def fork(seed: Learner) -> None:
    assert isinstance(seed, Supervised) and seed.estimator
    seed.estimator.fork()


def merge(seed: Learner, copies: Sequence[Learner]) -> None:
    """Add to the seed what its copies learned, in their order. They are of no use afterwards."""
    assert isinstance(seed, Supervised) and seed.estimator and seed.scores
    forks = [copy for copy in copies if isinstance(copy, Supervised)]
    orders = _unite([seed.classes, *(fork.classes for fork in forks)])[1:]
    classes, before, parts = len(seed.classes), seed.scores.tally.count, []
    if classes > (most := seed.estimator_type.most_classes(seed.spec) or limits.CLASSES):
        raise BadInput(f"the shards have {classes:,} classes in all, and the limit is {most:,}: is it the right label?")
    for learner in (seed, *forks):
        while learner.estimator and learner.estimator.classes < classes:
            learner.estimator.add_class()
    for fork, order in zip(forks, orders):
        assert fork.scores
        columns = seed.vocabulary.absorb(fork.vocabulary, min(seed.spec.max_features, limits.WEIGHTS // order.size))
        parts.append(Part(fork.estimator, columns, order, fork.scores.tally.count - before))
    limit = seed.estimator_type.most_features(seed.spec, classes)
    if limit and seed.vocabulary.width - KINDS > limit[0]:
        raise BadInput(limit[1])
    seed.estimator.merge(parts, seed.vocabulary.kinds[: seed.vocabulary.width])
    if isinstance(seed.scores, ClassMetrics):
        _join_classes(seed.scores, [fork.scores for fork in forks if isinstance(fork.scores, ClassMetrics)], orders)
    else:
        _join_quantities(seed.scores, [fork.scores for fork in forks if isinstance(fork.scores, QuantityMetrics)])


def join_curves(seed: Curve, forks: Sequence[Curve]) -> None:
    """The seed's learning curve, and then each shard's, at the resolution of the whole."""
    before, counts, totals = seed.count, [np.zeros(1)], [np.zeros((len(seed.names), 1))]
    for curve in (seed, *forks):
        start = 0 if curve is seed else before
        ends = np.maximum(np.minimum(np.arange(POINTS + 1) * curve.span, curve.count), start)
        sums = np.pad(curve.sums.cumsum(axis=1), ((0, 0), (1, 0)))
        own = sums[:, ends > start] - (0 if curve is seed else seed.sums.sum(axis=1, keepdims=True))
        shift = int(counts[-1][-1]) - start
        seed.drifts = (seed.drifts + [at + shift for at in curve.drifts if at > before])[-DRIFTS:]
        counts.append(ends[ends > start] + shift)
        totals.append(own + totals[-1][:, -1:])
    seed.count = int(counts[-1][-1])
    ends = np.arange(POINTS + 1) * seed.span
    seed.sums = np.diff([np.interp(ends, np.concatenate(counts), total) for total in np.hstack(totals)])


def _unite(all_classes: Sequence[Classes]) -> list[Indices]:
    """Give the first every class. Returns, for each, the first's numbers of its classes and then of those it lacks."""
    united, known = all_classes[0], []
    for classes in all_classes:
        for label in classes.labels:
            if united.identity(label) not in united.numbers:
                united.add(label)
        known.append([united.numbers[united.identity(label)] for label in classes.labels])
    return [np.array(own + sorted(set(range(len(united) or 1)) - set(own)), np.int32) for own in known]


def _join_tallies(seed: Tally, forks: Sequence[Tally], latest: Sequence[Floats]) -> None:
    before, totals = seed.count, seed.totals + sum(fork.totals - seed.totals for fork in forks)
    for fork, rows in zip(forks, latest):
        own = rows[:, before - fork.count :]
        seed.count += fork.count - before - own.shape[1]
        seed.add(own)
    seed.totals = totals


def _join_classes(seed: ClassMetrics, forks: Sequence[ClassMetrics], orders: Sequence[Indices]) -> None:
    seed.make_room(orders[0].size)
    counts, latest = deepcopy(seed.counts), []
    for fork, order in zip(forks, orders):
        fork.make_room(order.size)
        renumbered = fork.counts._replace(classes=fork.counts.classes[order.argsort()])
        for total, own, shared in zip(counts, renumbered, seed.counts):
            np.add(total, own - shared, out=total)
        latest.append(rows := fork.tally.latest())
        rows[[LABEL, GUESS]] = np.append(order, -1)[rows[[LABEL, GUESS]].astype(int)]  # a guess of -1 is none
    seed.counts = counts
    _join_tallies(seed.tally, [fork.tally for fork in forks], latest)


def _join_quantities(seed: QuantityMetrics, forks: Sequence[QuantityMetrics]) -> None:
    """Every fork's sums include the seed's, so the seed counts 1 - len(forks) times."""
    table, times = np.array([seed.sums, *(fork.sums for fork in forks)]), np.array([1 - len(forks)] + [1] * len(forks))
    sums, counts = (times[:, None] * table).sum(axis=0), times * table[:, COUNT]
    mean = (counts * table[:, MEAN]).sum() / sums[COUNT]
    sums[SPREAD] += (counts * (table[:, MEAN] - mean) ** 2).sum()
    seed.sums = np.maximum(sums, 0)
    seed.sums[MEAN] = mean
    _join_tallies(seed.tally, [fork.tally for fork in forks], [fork.tally.latest() for fork in forks])
