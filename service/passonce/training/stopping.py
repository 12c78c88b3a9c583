"""Bottou's two rules for when to stop making passes.

One: stop when the loss on a validation set stops falling. Two: with no such set, apply rule one to two small disjoint
samples, learning one and validating on the other. More data needs no more passes than that.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from passonce.data.batch import Batch
from passonce.model import Model
from passonce.state import Json
from passonce.training.sources import slices
from passonce.training.spill import Spill

MOST_PASSES = 50
PATIENCE = 2  # passes in a row that may gain nothing, for the loss is noisy
LEAST_GAIN = 1e-3  # of the loss
SAMPLE_ROWS, SAMPLE_BYTES = 5000, 2**24  # each of the two, at most
LOSSES, MERITS = ("log_loss", "loss", "rmse", "objective"), ("f1", "accuracy")


class BestPass(NamedTuple):
    passes: int
    loss: float
    snapshot: bytes


def best_pass(model: Model, another_pass: Callable[[], None], validation: Iterable[Batch]) -> BestPass:
    """Go on from a model that has made one pass, for as long as it pays."""
    best = BestPass(1, _loss(model, validation), model.to_bytes())
    for passes in range(2, MOST_PASSES + 1):
        another_pass()
        if (loss := _loss(model, validation)) < best.loss * (1 - LEAST_GAIN):
            best = BestPass(passes, loss, model.to_bytes())
        elif passes - best.passes >= PATIENCE:
            break
    return best


def two_samples(rows: Spill, random: np.random.Generator, first: Spill, second: Spill) -> None:
    """Deal some of the rows at random to each, in order."""
    share = min(0.5, SAMPLE_ROWS / rows.rows, SAMPLE_BYTES / rows.bytes)
    for batch, ranks in rows.ranked(random):
        for sample, chosen in ((first, ranks < share), (second, ranks >= 1 - share)):
            if chosen.any():
                sample.add(batch.take(np.flatnonzero(chosen)))


def _loss(model: Model, batches: Iterable[Batch]) -> float:
    scorer = model.learner.scorer()
    for batch in slices(batches):
        scorer.add(batch)
    return _loss_in(scorer.report())


def _loss_in(metrics: Json) -> float:
    losses = [metrics[name] for name in LOSSES if metrics.get(name) is not None]
    losses += [1 - metrics[name] for name in MERITS if metrics.get(name) is not None]
    return losses[0] if losses else 0.0
