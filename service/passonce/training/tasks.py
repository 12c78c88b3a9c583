"""A stream's first label must settle its task. A file's need not, since nothing is written until all is read."""

from collections.abc import Iterator

import msgspec

from passonce.data.batch import Batch
from passonce.data.classes import belies
from passonce.errors import BadInput, listed
from passonce.learners.base.supervised import Supervised
from passonce.model import Model
from passonce_kernels.arrays import Floats

FEW_CLASSES = 3  # whole numbers that begin as flags do, and may be taken for classes with only a warning


def with_task(model: Model, batches: Iterator[Batch]) -> Iterator[Batch]:
    """Fractions among the first whole numbers make a regression."""
    for number, batch in enumerate(batches):
        is_open = isinstance(model.learner, Supervised) and not model.task and "regression" in model.learner.tasks
        if is_open and not number and not batch.y.table and _turn_to_fractions(batch.y.numbers):
            model.spec = msgspec.structs.replace(model.spec, task="regression")
        yield batch
        require_task(model)


def _turn_to_fractions(numbers: Floats) -> bool:
    return not numbers[0] % 1 > 0 and bool((numbers % 1 > 0).any())


def require_task(model: Model) -> None:
    if isinstance(learner := model.learner, Supervised) and learner.guessed:
        labels = learner.classes.labels
        if len(labels) > FEW_CLASSES and belies(labels) is not None:
            choose = "add task=classification or task=regression"
            raise BadInput(f"the labels {listed(labels)} could be classes or quantities: {choose}")
