"""What both adapters need to know of a model."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from passonce.data.classes import key_of
from passonce.errors import BadInput
from passonce.learners.base.supervised import Supervised
from passonce.model import Model
from passonce.readers.objects import labels_of
from passonce.spec import Task


def model_of(learner: str, keys: Mapping[str, Any], task: Task | None) -> Model:
    """A key that is None takes its default. Both libraries tell "a" from "A", so labels are exact."""
    plain = {key: value.item() if isinstance(value, np.generic) else value for key, value in keys.items()}
    given = {key: value for key, value in plain.items() if value is not None}
    model = Model(given | {"learner": learner} | ({"task": task, "exact_labels": True} if task else {}))
    if task and not isinstance(model.learner, Supervised):
        raise BadInput(f"the learner {learner} does not do {task} of single examples")
    return model


def is_probabilistic(classifier: Model) -> bool:
    assert isinstance(classifier.learner, Supervised)
    return classifier.learner.estimator_type(classifier.spec, "classification").probabilistic


def is_multiclass(classifier: Model) -> bool:
    assert isinstance(classifier.learner, Supervised)
    return classifier.learner.estimator_type.most_classes(classifier.spec) != 2


def keys_of(classes: Iterable[Any]) -> list[str]:
    """What a prediction calls these classes in its `proba` or `scores`."""
    listed = list(classes)
    labels = labels_of(listed, len(listed), single=False)
    return [key_of(labels[row]) for row in range(len(listed))]
