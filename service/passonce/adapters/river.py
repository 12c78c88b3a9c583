"""River estimators. Each takes the keys of a spec as its parameters, and keeps its `Model` in `model`."""

from collections.abc import Mapping
from typing import Any, ClassVar

from river import base

from passonce.adapters.models import is_multiclass, is_probabilistic, keys_of, model_of
from passonce.data.classes import key_of
from passonce.spec import Task

__all__ = ["Classifier", "Regressor"]


class _Estimator:
    task: ClassVar[Task]

    def __init__(self, learner: str = "auto", **keys: Any) -> None:
        self.learner, self.keys = learner, keys
        self.model = model_of(learner, {"horizon": 1} | keys, self.task)  # River predicts the very next row

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        self.model.learn(_named(x), y, w)


class Classifier(_Estimator, base.Classifier):
    """Gives probabilities if its learner does. Classes may appear at any time."""

    task = "classification"

    def __init__(self, learner: str = "auto", **keys: Any) -> None:
        super().__init__(learner, **keys)
        self._probabilistic = is_probabilistic(self.model)
        self._classes: dict[str, Any] = {}  # as they were given, by their names in a prediction

    @property
    def _multiclass(self) -> bool:
        return is_multiclass(self.model)

    def learn_one(self, x: Any, y: Any, w: float = 1.0) -> None:
        super().learn_one(x, y, w)
        if w and y not in self._classes.values():
            self._classes[keys_of([y])[0]] = y

    def predict_one(self, x: Any) -> Any:
        label = self.model.predict(_named(x))["y"]
        return None if label is None else self._classes.get(key_of(label), label)

    def predict_proba_one(self, x: Any) -> dict[Any, float]:
        if not self._probabilistic:
            raise NotImplementedError(f"this {self.learner} model gives margins, and no probabilities")
        chances = self.model.predict(_named(x)).get("proba", {})
        return {self._classes.get(key, key): chance for key, chance in chances.items()}


class Regressor(_Estimator, base.Regressor):
    """Needs no scaling of its features or targets."""

    task = "regression"

    def predict_one(self, x: Any) -> float:
        """0 until something has been learned, as River's own regressors have it."""
        return self.model.predict(_named(x))["y"] or 0.0


def _named(x: Any) -> Any:
    """River lets anything name a feature."""
    return {str(name): value for name, value in x.items()} if isinstance(x, Mapping) else x
