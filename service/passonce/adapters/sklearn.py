"""scikit-learn estimators. Their parameters are the keys of a spec, with None for a default."""

import contextlib
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from passonce import readers
from passonce.adapters.models import is_multiclass, is_probabilistic, keys_of, model_of
from passonce.data.batch import Batch
from passonce.errors import BadInput, shown
from passonce.model import Model
from passonce.spec import Task
from passonce.state import Json
from passonce_kernels.arrays import Floats

__all__ = ["Classifier", "Dictionary", "Regressor"]

OWN = ("learner", "passes", "shuffle", "random_state")  # the parameters that are no keys of the spec


class _Estimator(BaseEstimator):
    task: ClassVar[Task | None] = None
    model_: Model

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from the start. With `shuffle`, each pass takes the rows in a new random order."""
        if not isinstance(self.passes, int | np.integer) or self.passes < 1:
            raise BadInput(f"passes is a whole number, 1 or more, not {shown(self.passes)}")
        for name in ("model_", "classes_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        model, random = self._model(), check_random_state(self.random_state)
        batch = self._batch(model, X, y, sample_weight)
        if not batch.weights.any():
            raise BadInput("there is nothing to learn: every sample weight is zero")
        if self.passes > 1 and model.learner.revisits:
            model.learner.keep_all()
        for made in range(self.passes):
            if made and model.learner.revisits:
                model.learner.revisit()
            else:
                rows = batch.take(random.permutation(len(batch))) if self.shuffle else batch
                (model.relearn if made else model.learn_batch)(rows)
        self.model_ = model
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Go on learning, with one pass over these rows in their order."""
        model = self._model()
        model.learn_batch(self._batch(model, X, y, sample_weight))
        self.model_ = model
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_") and self.model_.version > 0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = tags.input_tags.string = tags.input_tags.dict = self.task is not None
        return tags

    def _model(self) -> Model:
        """The one that has learned, or else a new one."""
        if hasattr(self, "model_"):
            return self.model_
        keys = {name: value for name, value in self.get_params().items() if name not in OWN}
        return model_of(self.learner, keys, self.task)

    def _batch(self, model: Model, X: Any, y: Any, weights: Any) -> Batch:
        rows = self._rows(X, first=not hasattr(self, "model_"))
        if self.task and y is None:
            raise BadInput(f"{type(self).__name__} requires y to be passed, but the target y is None")
        targets = self._targets(column_or_1d(y, warn=True)) if self.task else None
        if not np.isscalar(weights) and weights is not None:
            weights = check_array(weights, ensure_2d=False, input_name="sample_weight")
        check_consistent_length(rows, targets)
        return readers.from_python(rows, targets, weights, model.reading()).batch

    def _targets(self, y: Any) -> Any:
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")

    def _rows(self, X: Any, first: bool) -> Any:
        """Texts, dicts and frames as they are, so that features keep their names; anything else as a matrix."""
        if self.task and _are_examples(X):
            return list(X)
        is_named = all(isinstance(name, str) for name in getattr(X, "columns", [None]))
        if self.task and is_named and (first or hasattr(self, "feature_names_in_")):
            frame = validate_data(self, X, reset=first, skip_check_array=True)
            return frame.reset_index(drop=True) if hasattr(frame, "reset_index") else frame  # its index is no feature
        sparse, dtype = ("csr", None) if self.task else (False, np.float64)
        matrix = validate_data(self, X, reset=first, accept_sparse=sparse, dtype=dtype, ensure_all_finite="allow-nan")
        if self.task and hasattr(self, "feature_names_in_"):
            rows = matrix.toarray() if hasattr(matrix, "toarray") else matrix
            return [dict(zip(self.feature_names_in_, row)) for row in rows.tolist()]
        return matrix

    def _answers(self, X: Any) -> list[Json]:
        check_is_fitted(self)
        return self.model_.predict(self._rows(X, first=False))


class _Predictor(_Estimator):
    def __init__(
        self,
        learner: str = "auto",
        *,
        loss: str | None = None,
        l2: float | None = None,
        penalty: Any = None,
        average: bool | None = None,
        window: int | None = None,
        hessian: str | None = None,
        rank: int | None = None,
        kernel: str | None = None,
        degree: int | None = None,
        gamma: float | None = None,
        C: float | None = None,
        budget: int | None = None,
        cache_bytes: int | None = None,
        max_features: int | None = None,
        columns: dict[str, str] | None = None,
        passes: int = 1,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.learner, self.loss, self.l2, self.penalty, self.average = learner, loss, l2, penalty, average
        self.window, self.hessian, self.rank = window, hessian, rank
        self.kernel, self.degree, self.gamma, self.C = kernel, degree, gamma, C
        self.budget, self.cache_bytes, self.max_features, self.columns = budget, cache_bytes, max_features, columns
        self.passes, self.shuffle, self.random_state = passes, shuffle, random_state


class Classifier(ClassifierMixin, _Predictor):
    """Has `predict_proba` if its learner gives probabilities, and `decision_function` if it gives margins."""

    task = "classification"
    classes_: Any

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:  # type: ignore[override]
        """Classes may appear at any time, so `classes` only reserves columns for those yet to come."""
        super().partial_fit(X, y, sample_weight)
        if classes is not None:
            self.classes_ = unique_labels(self.classes_, classes)
        return self

    def predict(self, X: Any) -> Any:
        best = self._table(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(lambda self: is_probabilistic(self._model()))
    def predict_proba(self, X: Any) -> Floats:
        return self._table(X).clip(0)

    @available_if(lambda self: not is_probabilistic(self._model()))
    def decision_function(self, X: Any) -> Floats:
        table = self._table(X)
        return (table[:, 1] - table[:, 0]) / 2 if table.shape[1] == 2 else table

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with contextlib.suppress(BadInput):  # a bad spec is for `fit` to report
            tags.classifier_tags.multi_class = is_multiclass(self._model())
        return tags

    def _targets(self, y: Any) -> Any:
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        classes = unique_labels(self.classes_, y) if hasattr(self, "model_") else np.unique(y)
        if len(classes) > 2 and not self.__sklearn_tags__().classifier_tags.multi_class:
            raise BadInput(f"Only binary classification is supported by {self.learner}")
        self.classes_ = classes
        return y

    def _table(self, X: Any) -> Floats:
        """Probabilities or margins, in the order of `classes_`. A class not yet learned comes last of all."""
        answers = self._answers(X)
        keys, field = keys_of(self.classes_), "proba" if "proba" in answers[0] else "scores"
        table = np.array([[answer[field].get(key, np.nan) for key in keys] for answer in answers])
        return np.where(np.isnan(table), np.nanmin(table, axis=1, keepdims=True) - 2, table)


class Regressor(RegressorMixin, _Predictor):
    task = "regression"

    def predict(self, X: Any, return_std: bool = False) -> Any:
        answers = self._answers(X)
        means = np.array([answer["y"] for answer in answers], np.float64)
        if return_std and "std" not in answers[0]:
            raise BadInput(f"the learner {self.learner} knows no standard deviation: use auto")
        return (means, np.array([answer["std"] for answer in answers])) if return_std else means


class Dictionary(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
    """Transforms rows of numbers into their sparse codes."""

    learner = "dictionary"

    def __init__(
        self,
        atoms: int | None = None,
        *,
        l1: float | None = None,
        penalty: Any = None,
        half_life: float | None = None,
        grid: Any = None,
        passes: int = 1,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.atoms, self.l1, self.penalty, self.half_life, self.grid = atoms, l1, penalty, half_life, grid
        self.passes, self.shuffle, self.random_state = passes, shuffle, random_state

    @property
    def components_(self) -> Floats:
        """The atoms, one a row."""
        check_is_fitted(self)
        return np.array(self.model_.weights()["atoms"])

    def transform(self, X: Any) -> Floats:
        return np.array([answer["code"] for answer in self._answers(X)], np.float64)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)


def _are_examples(X: Any) -> bool:
    is_flat = isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1
    return is_flat and isinstance(next(iter(X), None), str | Mapping)
