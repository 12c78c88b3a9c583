"""The scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from passonce import BadInput, Model
from passonce.adapters.sklearn import Classifier, Dictionary, Regressor
from passonce.learners import LEARNERS
from passonce.spec import Spec

NOT_REPETITION = "a row of weight 2 is one larger step, which differs from two steps at other places in the stream"
EXCEPTIONS = {f"check_sample_weight_equivalence_on_{kind}_data": NOT_REPETITION for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [Classifier(), Regressor(), Classifier("huller"), Dictionary(atoms=4)],
    ids=repr,
)
def test_it_passes_scikit_learn_s_checks(estimator):
    results = check_estimator(estimator, expected_failed_checks=EXCEPTIONS, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 40


def test_fit_shuffles_sorted_rows_and_partial_fit_is_the_model_s_own_pass():
    x, y = load_iris(return_X_y=True)
    assert cross_val_score(Classifier(), x, y, cv=3).mean() > 0.9
    model, pieces = Model(task="classification", exact_labels=True), Classifier()
    model.learn(x, y)
    for at in range(0, 150, 40):
        pieces = pickle.loads(pickle.dumps(pieces.partial_fit(x[at : at + 40], y[at : at + 40])))
    assert pieces.model_.to_bytes() == Classifier(shuffle=False).fit(x, y).model_.to_bytes() == model.to_bytes()


def test_a_search_may_set_any_key_of_the_spec():
    grid = {"regressor__l2": np.array([1e-2, 1e2], np.float32)}
    search = GridSearchCV(make_pipeline(StandardScaler(), Regressor("sag", passes=3)), grid, cv=2)
    assert search.fit(*load_diabetes(return_X_y=True)).best_estimator_[-1].model_.spec.l2 == pytest.approx(1e-2)
    assert search.best_score_ > 0.4
    with pytest.raises(BadInput, match="auto has no key 'gamma'"):
        clone(Regressor(gamma=1)).fit([[1.0]], [1.0])


@pytest.mark.parametrize("learner", sorted(LEARNERS.keys() - {"crf", "dictionary", "reader"}))
def test_every_key_of_a_learner_is_a_parameter(learner):
    keys = set(Model(learner=learner).spec.__struct_fields__) - set(Spec.__struct_fields__)
    assert keys <= Classifier().get_params().keys()


def test_frames_texts_and_dicts_need_no_encoder():
    frame = pd.DataFrame({"town": ["Oslo", "Lima"] * 30, "age": [31, None, 45] * 20})
    labels = np.array(["a", "A"] * 30)
    for x in (frame, frame["town"], frame.to_dict("records"), frame.to_numpy()):
        assert Classifier().fit(x, labels).predict(x).tolist() == labels.tolist()
    named = Classifier().fit(frame, labels)
    assert named.model_.weights(1)["weights"][0]["feature"].startswith("town=")
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(named.predict_proba(frame.to_numpy()), named.predict_proba(frame))


def test_a_class_announced_and_not_yet_seen_has_no_chance():
    estimator = Classifier().partial_fit([[0.0], [1.0]], [5, 9], classes=[5, 7, 9])
    chances = estimator.predict_proba([[0.5]])
    assert (estimator.classes_.tolist(), chances[0, 1], chances.sum()) == ([5, 7, 9], 0, pytest.approx(1))


def test_a_regressor_gives_its_standard_deviation():
    x, y = load_diabetes(return_X_y=True)
    means, deviations = Regressor().fit(x[:300], y[:300]).predict(x[300:], return_std=True)
    assert np.mean(np.abs(means - y[300:]) < 2 * deviations) > 0.85
