"""Merges copies of one seed that have each learned a shard: their classes, features, weights and metrics."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from passonce import limits
from passonce.data.classes import Classes
from passonce.data.union import absorb
from passonce.errors import BadInput
from passonce.learners.base.protocol import Learner, Part
from passonce.learners.base.supervised import Supervised
from passonce.metrics.scores import ClassMetrics, QuantityMetrics
from passonce_kernels.arrays import KINDS, Indices

UNMERGEABLE = {"multilabel": "models of several labels", "choice": "models that choose"}


def settles_after(learner: Learner, name: str) -> int:
    """The examples that a seed should learn before it is forked."""
    if which := UNMERGEABLE.get(learner.task or ""):
        raise BadInput(f"{which} cannot be merged, so they cannot be learned in shards: leave out --ray")
    if not isinstance(learner, Supervised) or learner.estimator_type.settles_after is None:
        raise BadInput(f"{name} models cannot be merged, so they cannot be learned in shards: use auto, 2sgd or sgd")
    return learner.estimator_type.settles_after


def fork(seed: Learner) -> None:
    assert isinstance(seed, Supervised) and seed.estimator
    seed.estimator.fork()


def held_back(seed: Learner) -> int:
    assert isinstance(seed, Supervised) and seed.estimator
    return seed.estimator.held_back()


def merge(seed: Learner, copies: Sequence[Learner]) -> None:
    """Add to the seed what its copies learned since their metrics were reset, in their order.

    They are of no use afterwards.
    """
    assert isinstance(seed, Supervised) and seed.estimator and seed.scores
    forks = [copy for copy in copies if isinstance(copy, Supervised)]
    orders = _unite([seed.classes, *(fork.classes for fork in forks)])[1:]
    classes, parts = len(seed.classes), []
    if classes > (most := seed.estimator_type.most_classes(seed.spec) or limits.CLASSES):
        raise BadInput(f"the shards have {classes:,} classes in all, and the limit is {most:,}: is it the right label?")
    for learner in (seed, *forks):
        while learner.estimator and learner.estimator.classes < classes:
            learner.estimator.add_class()
    base = deepcopy(seed.vocabulary.tables)
    for fork, order in zip(forks, orders):
        assert fork.scores
        columns = absorb(seed.vocabulary, fork.vocabulary, base, seed.budget(order.size))
        parts.append(Part(fork.estimator, columns, order, fork.scores.tally.count))
    limit = seed.estimator_type.most_features(seed.spec, classes)
    if limit and seed.vocabulary.width - KINDS > limit[0]:
        raise BadInput(limit[1])
    seed.estimator.merge(parts, seed.vocabulary.kinds[: seed.vocabulary.width])
    if seed.intervals:
        seed.intervals.merge([fork.intervals for fork in forks if fork.intervals])
    for fork, order in zip(forks, orders):
        if isinstance(seed.scores, ClassMetrics) and isinstance(fork.scores, ClassMetrics):
            seed.scores.absorb(fork.scores, order)
        elif isinstance(seed.scores, QuantityMetrics) and isinstance(fork.scores, QuantityMetrics):
            seed.scores.absorb(fork.scores)


def _unite(all_classes: Sequence[Classes]) -> list[Indices]:
    """Give the first every class. Returns, for each, the first's numbers of its classes and then of those it lacks."""
    united, known = all_classes[0], []
    for classes in all_classes:
        for label in classes.labels:
            if united.identity(label) not in united.numbers:
                united.add(label)
        known.append([united.numbers[united.identity(label)] for label in classes.labels])
    return [np.array(own + sorted(set(range(len(united) or 1)) - set(own)), np.int32) for own in known]
