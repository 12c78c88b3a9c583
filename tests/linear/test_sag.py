import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import Lasso

from passonce import Model
from passonce.errors import BadInput
from passonce.learners.linear import window
from passonce_kernels.arrays import KINDS
from passonce_kernels.random import below
from tests.learners import streams
from tests.linear import twins


def dense_sag(name, outputs, problem, size, x, y, weights):
    """SAGA over the latest `size` rows. Returns the scores just before each arrival, and the weights, bias last."""
    rows, w = np.column_stack([x, np.ones(len(x))]), np.zeros((x.shape[1] + 1, outputs))
    rates, decays = np.append(np.ones(x.shape[1]), problem.bias_rate), np.append(np.ones(x.shape[1]), 0)
    sizes, kept = weights * (rows**2 @ rates), np.zeros((len(x), outputs))
    served, curvature, draws = [], 0.0, 0
    for newest in range(len(x)):
        served.append(rows[newest] @ w)
        first = max(newest + 1 - size, 0)
        count, live = newest + 1 - first, slice(first, newest + 1)
        if first and first % size == 0:
            curvature = min(curvature, sizes[live].max())
        pace = min((KINDS + 1 + np.flatnonzero(x[: newest + 1].any(axis=0)).max()) * outputs / count, 1) ** 0.5
        pace = pace if name == "log" else min(pace, 1 / 3)
        for step, i in enumerate([newest, first + below(draws + 1, count), first + below(draws + 2, count)]):
            scores = rows[i] @ w
            g = twins.slopes(name, scores, y[i])
            curvature = max(curvature * (1 - 0.7 / count), problem.flattest, problem.l2)
            curvature = line_search(name, scores, y[i], g, sizes[i], curvature)
            change, kept[i] = weights[i] * g - kept[i], weights[i] * g
            gradient = rates[:, None] * (rows[live].T @ kept[live]) / count + problem.l2 * decays[:, None] * w
            gradient += bool(step) * (1 - 1 / count) * np.outer(rates * rows[i], change)
            w = w - pace / (curvature + problem.l2) * gradient
        draws += 2
    return np.array(served), w


def line_search(name, scores, y, g, size, curvature):
    bound = size * (1 if name != "log" else 0.5 if g.size > 1 else min(abs(g[0]), 0.25))
    while curvature < bound:
        fall = twins.loss(name, scores, y) - twins.loss(name, scores - g * size / curvature, y)
        if name != "squared" and fall >= g @ g * size / curvature / 2:
            break
        curvature = min(2 * curvature, bound)
    return curvature


def estimator(name, outputs, **keys):
    made = Model(learner="sag", loss=name, **keys).learner
    made = made.estimator_type(made.spec, made.tasks[0])
    while made.outputs < outputs:
        made.add_class()
    return made


@pytest.mark.parametrize(("name", "outputs"), twins.SMOOTH)
def test_lazy_updates_match_the_dense_equation(name, outputs):
    x, y, weights = twins.problem(name, outputs, 150)
    x[0, 0], sag = 1.0, estimator(name, outputs, l2=2.0, window=40)  # so strong that the scale has to fold
    served = sag.update(window.Examples(twins.rows_of(x), y, weights))
    expected, w = dense_sag(name, outputs, sag._problem(), 40, x, y, weights)
    np.testing.assert_allclose(served, expected, atol=1e-9)
    np.testing.assert_allclose(sag.coefficients(KINDS + 12)[KINDS:], w[:-1], atol=1e-9)


def fitted(x, y, weights=None, passes=60, **spec):
    model = Model(spec, task="regression" if spec.get("loss") in ("squared", "huber") else "classification")
    model.learner.keep_all()
    model.learn(x, y, weights)
    for _ in range(passes):
        model.learner.revisit()
    return model


def predictions(model, x):
    answers = model.predict(x)
    by_class = [answer.get("proba", answer.get("scores")) for answer in answers]
    return np.array([[a["y"]] if c is None else [c[key] for key in sorted(c)] for a, c in zip(answers, by_class)])


@pytest.mark.parametrize(("learner", "passes"), [("sag", 60), ("gd", 150), ("2gd", 10)])
@pytest.mark.parametrize(("name", "outputs"), twins.SMOOTH)
def test_passes_reach_the_stated_optimum(learner, passes, name, outputs):
    x, y, weights = twins.problem(name, outputs, 80, width=5, density=0.6)
    rows = np.column_stack([x, np.ones(80)])

    def cost(flat):
        w = flat.reshape(6, outputs)
        losses, slopes = zip(*((twins.loss(name, *row), twins.slopes(name, *row)) for row in zip(rows @ w, y)))
        w = w * (np.arange(6) < 5)[:, None]
        return weights @ losses / 80 + 0.025 * (w * w).sum(), (rows.T * weights @ slopes / 80 + 0.05 * w).ravel()

    scores = rows @ minimize(cost, np.zeros(6 * outputs), jac=True, tol=1e-7).x.reshape(6, outputs)
    if name == "log":
        scores = np.exp(scores * ([0, 1] if outputs == 1 else 1))
        scores /= scores.sum(axis=1, keepdims=True)
    model = fitted(x, y, weights, passes, learner=learner, loss=name, l2=0.05, window=10)
    np.testing.assert_allclose(predictions(model, x)[:, -outputs:], scores[:, -outputs:], atol=1e-4)
    restored = Model.from_bytes(model.to_bytes())
    assert restored.learner.estimator.count == 10
    np.testing.assert_allclose(predictions(restored, x), predictions(model, x), atol=1e-12)


def test_a_stream_whose_neighbours_err_alike_does_not_make_it_swing():
    random = np.random.default_rng(0)
    days, moods = np.arange(40_000) // 400, random.normal(size=100)
    x = [{"day": f"d{day % 30}", "plane": f"p{random.integers(3000)}"} for day in days]
    (model := Model(learner="sag")).learn(x, random.logistic(moods[days] - 1) > 0)
    assert model.metrics["log_loss"] < 1


def test_a_short_window_does_not_diverge():
    random = np.random.default_rng(0)
    x = random.choice([-1.0, 1.0], (5000, 10))
    (model := Model(learner="sag", window=10, l2=0)).learn(x, x[:, 0] + random.normal(size=5000))
    assert model.metrics["rmse"] < 2


def test_the_second_pass_loses_no_ground():
    gaps = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        x = random.normal(size=(20_000, 8))
        y = x[:, 0] + random.normal(size=20_000)
        models = (fitted(x, y, passes=passes, learner="sag", loss="squared", l2=0) for passes in (0, 1))
        exact = np.linalg.lstsq(np.column_stack([x, np.ones(len(x))]), y)[0][:-1]
        gaps.append([np.sum((m.learner.estimator.coefficients(KINDS + 8)[KINDS:, 0] - exact) ** 2) for m in models])
    first, second = np.mean(gaps, axis=0)
    assert second < first


@pytest.mark.parametrize(("width", "density"), [(12, 1), (300, 0.03)], ids=["a prox a step", "a prox in several"])
def test_saga_reaches_the_lasso(width, density):
    x, y, _ = twins.problem("squared", 1, 400, width, density)
    strength = 0.1 * density**0.5
    model = fitted(x, y, passes=150, learner="sag", loss="squared", l2=0, penalty={"kind": "l1", "strength": strength})
    exact = Lasso(strength, tol=1e-12).fit(x, y).coef_
    found = {int(weight["feature"]): weight["weight"] for weight in model.weights(width)["weights"]}
    assert 0 < len(found) < width
    assert found == pytest.approx({j: exact[j] for j in np.flatnonzero(exact)}, abs=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_group_penalty_drops_whole_fields(classes):
    random = np.random.default_rng(0)
    y, (a, b) = random.integers(classes, size=2000), random.normal(size=(2, 2000))
    x = [
        {"town": f"t{y[n] if n % 3 else n % 5}", "pet": f"p{n % 7}", "note": f"w{n % 4} w{n % 9}", "age": a[n]}
        | {"box": {"size": y[n] + b[n], "tint": b[n - 1]}}
        for n in range(2000)
    ]

    def fields(passes, **keys):
        model = fitted(x, y, passes=passes, learner="sag", penalty={"kind": "group", "strength": 0.04, **keys})
        return {weight["feature"].partition("=")[0] for weight in model.weights(200)["weights"]}

    assert fields(0) == fields(20) == {"town", "box.size"}
    assert fields(20, groups=["box", ["town", "age"]]) == {"town", "age", "box.size", "box.tint"}


@pytest.mark.parametrize("kind", ["l1", "elastic_net", "group", "tree", "sorted_l1", "total_variation"])
def test_every_penalty_learns_with_its_default_strength(kind):
    examples, model = streams.records(1500), Model(learner="sag", penalty=kind)
    model.learn([example["x"] for example in examples], [example["y"] for example in examples])
    assert model.metrics["recent"]["accuracy"] > 0.85


@pytest.mark.parametrize("learner", ["sag", "gd", "2gd"])
def test_the_window_forgets(learner):
    x, y, _ = twins.problem("squared", 1, 3000, density=1)
    model = Model(learner=learner, task="regression", window=400)
    model.learn(x, np.where(np.arange(3000) < 1500, -y, y))
    assert np.mean((predictions(model, x)[:, 0] - y) ** 2) < 1.2
    assert model.describe()["size"]["kept_examples"] == 400


def test_long_rows_shorten_the_window(monkeypatch):
    monkeypatch.setattr(window, "ENTRIES", 1200)
    model = Model(learner="sag", l2=0.1)
    model.learn(*twins.problem("log", 1, 500, density=1))
    assert model.learner.estimator.count == 100


def test_the_hinge_is_refused():
    with pytest.raises(BadInput, match="sag needs a smooth loss"):
        Model(learner="sag", loss="hinge")
