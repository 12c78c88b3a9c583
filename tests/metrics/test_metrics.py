"""The metrics against scikit-learn's, on guesses made up here."""

import json

import numpy as np
import pytest
from sklearn import metrics as reference

from passonce.errors import BadSnapshot
from passonce.metrics.scores import ClassMetrics, QuantityMetrics
from passonce.metrics.tally import RECENT, Tally
from passonce.packing import pack
from passonce.state import Stored

WINDOWS = [("overall", slice(None)), ("recent", slice(-RECENT, None))]


def guesses(classes, rows=3000, lean=0.0):
    rng = np.random.default_rng(classes)
    odds = np.exp(1.5 * rng.normal(size=(rows, classes)) + lean * np.arange(classes))
    proba = odds / odds.sum(axis=1, keepdims=True)
    return proba, (rng.random((rows, 1)) > proba.cumsum(axis=1)).sum(axis=1).astype(float)


def report_of(metrics, values, y, keys=(), window="overall", weights=None):
    metrics.add(values, y, np.ones(y.size) if weights is None else weights)
    report = metrics.report(keys)
    return report.get(window, report)


@pytest.mark.parametrize(("window", "rows"), WINDOWS)
@pytest.mark.parametrize("lean", [0, -6])
def test_two_classes(window, rows, lean):
    proba, y = guesses(2, lean=lean)
    found = report_of(ClassMetrics(True), proba, y, ["0", "1"], window)
    p, y = proba[rows, 1], y[rows]
    gaps = np.bincount((10 * p).astype(int), y - p)
    assert found["examples"] == y.size
    assert found["accuracy"] == pytest.approx(reference.accuracy_score(y, p > 0.5))
    assert found["log_loss"] == pytest.approx(reference.log_loss(y, p))
    assert found["auc"] == pytest.approx(reference.roc_auc_score(y, p), abs=0.002)
    assert found["precision"] == pytest.approx(reference.precision_score(y, p > 0.5, zero_division=0))
    assert found["recall"] == pytest.approx(reference.recall_score(y, p > 0.5))
    assert found["calibration_error"] == pytest.approx(np.abs(gaps).sum() / y.size)
    assert found["baseline"]["accuracy"] == pytest.approx(max(y.mean(), 1 - y.mean()))
    assert found["baseline"]["log_loss"] == pytest.approx(reference.log_loss(y, np.full(y.size, y.mean())))
    assert found["baseline"]["precision"] == pytest.approx(y.mean())


@pytest.mark.parametrize(("window", "rows"), WINDOWS)
def test_many_classes_are_averaged_alike(window, rows):
    proba, y = guesses(5, lean=0.5)
    found = report_of(ClassMetrics(True), proba, y, list("abcde"), window)
    precision, recall, *_ = reference.precision_recall_fscore_support(y[rows], proba[rows].argmax(1), average="macro")
    assert (found["precision"], found["recall"]) == pytest.approx((precision, recall))
    assert found["log_loss"] == pytest.approx(reference.log_loss(y[rows], proba[rows]))
    assert "auc" not in found and "positive" not in found


@pytest.mark.parametrize("scale", [0.01, 1, 300])
def test_margins_have_an_auc_and_no_log_loss(scale):
    proba, y = guesses(2)
    margin = scale * np.log(proba[:, 1] / proba[:, 0])
    found = report_of(ClassMetrics(False), np.column_stack([-margin, margin]), y, ["0", "1"])
    assert found["auc"] == pytest.approx(reference.roc_auc_score(y, margin), abs=0.001)
    assert "log_loss" not in found and "calibration_error" not in found


@pytest.mark.parametrize(
    ("keys", "lean", "positive"),
    [
        (["1", "-1"], -3, "1"),
        (["false", "true"], 3, "true"),
        (["Yes", "No"], 0, "Yes"),
        (["click", "no"], -3, "click"),
        (["fraud", "ok"], 3, "fraud"),
        (["dog", "cat"], 0, "dog"),
    ],
)
def test_the_positive_class(keys, lean, positive):
    assert report_of(ClassMetrics(True), *guesses(2, lean=lean), keys)["positive"] == positive


@pytest.mark.parametrize(("window", "rows"), WINDOWS)
def test_quantities_far_from_zero(window, rows):
    rng = np.random.default_rng(0)
    y = 1e9 + rng.normal(size=3000)
    guess = y + 0.5 * rng.normal(size=3000)
    found = report_of(QuantityMetrics(), guess, y, window=window)
    assert found["rmse"] == pytest.approx(reference.root_mean_squared_error(y[rows], guess[rows]))
    assert found["mae"] == pytest.approx(reference.mean_absolute_error(y[rows], guess[rows]))
    assert found["r2"] == pytest.approx(reference.r2_score(y[rows], guess[rows]))
    assert found["baseline"]["rmse"] == pytest.approx(y[rows].std())
    assert found["baseline"]["mae"] == pytest.approx(np.abs(y[rows] - y[rows].mean()).mean(), rel=0.01)


@pytest.mark.parametrize("targets", [[1e308, -1e308, 0], [1e-160, 0, 1e-160], [5, 5, 5]])
def test_any_finite_targets_give_finite_metrics(targets):
    metrics = QuantityMetrics()
    json.dumps(report_of(metrics, np.array([-1e308, np.inf, np.nan]), np.array(targets, float)), allow_nan=False)
    QuantityMetrics().restore(Stored(metrics.state()))


@pytest.mark.parametrize("regression", [False, True])
def test_the_same_bits_however_the_rows_are_cut_and_restored(regression):
    values, y = guesses(2)
    values, fresh = (values[:, :1].copy(), QuantityMetrics) if regression else (values, lambda: ClassMetrics(True))
    values[[0, 7, 1500], -1] = np.nan
    whole, cut = fresh(), fresh()
    weights = np.random.default_rng(0).lognormal(size=y.size)
    whole.add(values, y, weights)
    for rows in np.split(np.arange(y.size), [1, 2, 999, 1001, 2500]):
        cut.add(values[rows], y[rows], weights[rows])
        state, cut = cut.state(), fresh()
        cut.restore(Stored(state), 2)
    assert b"".join(pack(cut.state(), "", 1)) == b"".join(pack(whole.state(), "", 1))
    assert cut.report(["0", "1"]) == whole.report(["0", "1"])


@pytest.mark.parametrize(("column", "value"), [(2, 2), (2, -1), (3, 2), (5, -0.5)])
def test_a_saved_row_that_would_index_out_of_bounds_is_refused(column, value):
    metrics = ClassMetrics(True)
    metrics.add(*guesses(2), np.ones(3000))
    state = metrics.state()
    state["tally"]["latest"][column, 5] = value
    with pytest.raises(BadSnapshot):
        ClassMetrics(True).restore(Stored(state), 2)


def test_a_tally_reports_all_rows_and_the_latest():
    tally, numbers = Tally("n"), np.arange(2500.0)
    assert tally.report(dict) == {}
    for part in np.split(numbers, [10, 1700]):
        tally.add([part], np.full(part.size, 2.0))
    recent = {"examples": RECENT, "n": 2 * numbers[-RECENT:].sum(), "weight": 2 * RECENT}
    assert tally.report(dict) == {"examples": 2500, "n": 2 * numbers.sum(), "weight": 5000, "recent": recent}


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("classes", [None, 2, 5])
def test_a_weight_counts_as_so_many_copies(classes, unit):
    (values, y), keys = guesses(classes or 2, rows=250), list("abcde"[:classes])
    values, fresh = (values, lambda: ClassMetrics(True)) if classes else (values[:, :1].copy(), QuantityMetrics)
    times = np.where(y == 0, 3, 1)
    copies = report_of(fresh(), values.repeat(times, axis=0), y.repeat(times), keys, "recent")
    for window in ("overall", "recent"):
        found = report_of(fresh(), values, y, keys, window, unit * times.astype(float))
        assert found["examples"] == 250 and found["baseline"] == pytest.approx(copies["baseline"], rel=0.01)
        for name in copies["baseline"]:
            assert found[name] == pytest.approx(copies[name])
