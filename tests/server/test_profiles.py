"""What a model's data is like, and how its answer moves with a field."""

import numpy as np
import pytest

from passonce import Model
from passonce.store import events
from passonce.store.hosted.sample import ROWS, Sample
from tests.examples import batch_of, clicks, trained
from tests.processes import ok
from tests.store.stores import learn, opened


def rents(count):
    random = np.random.default_rng(0)
    sizes, towns = random.uniform(20, 120, count).round(1).tolist(), random.choice(["Lyon", "Lyon", "Paris"], count)
    return [
        {
            "x": {"flat": {"m2": m2}, "a.b": n % 3 + 0.5, "town": town, "day": f"2024-03-{n % 28 + 1:02}"}
            | ({"note": "sunny"} if n % 4 == 0 else {}),
            "y": 10 * m2 + 300 * (town == "Paris") + 0.25,
        }
        for n, (m2, town) in enumerate(zip(sizes, towns.tolist()))
    ]


def ask(service, name, route, **params):
    return ok(service.http.get(f"/models/{name}/{route}", params=params))


def by_name(profile):
    return {field["name"]: field for field in profile["fields"]}


def numbered(count):
    return batch_of([{"x": {"n": n}, "y": 1} for n in range(count)])


def test_the_sample_is_spread_over_the_stream_however_that_is_cut():
    batch, whole, cut = numbered(20_000), Sample(), Sample()
    whole.add(batch)
    for start in range(0, len(batch), 777):
        cut.add(batch.slice(start, start + 777))
    drawn = whole.batch().x.values
    assert drawn.tolist() == cut.batch().x.values.tolist() and len(set(drawn)) == ROWS
    assert np.histogram(drawn, 4, (0, 20_000))[0] == pytest.approx(ROWS / 4, rel=0.5)
    assert cut.batch().x.names.keys.size == 1


def test_long_rows_make_a_smaller_sample():
    (sample := Sample()).add(batch_of([{"x": [1.0] * 4000, "y": 1}] * ROWS))
    assert 0 < len(sample.batch()) < 10


def test_the_sample_outlives_a_restart_and_not_a_delete(tmp_path):
    with opened(tmp_path) as store:
        store.submit("default", learn(clicks(300))).result()
        before = store.hosted("default").sample.batch().x.values.tolist()
    with opened(tmp_path) as store:
        assert store.hosted("default").sample.batch().x.values.tolist() == before
        store.submit("default", events.Delete()).result()
        assert store.hosted("default").sample.batch() is None


@pytest.mark.parametrize("learner", ["auto", "sgd"])
def test_fields_have_typical_values_importances_and_effects(service, name, learner):
    service.create(name, {"learner": learner})
    service.learn(name, rows := rents(600))
    fields = by_name(profile := ask(service, name, "profile"))
    assert (fields["flat.m2"]["path"], fields["a.b"]["path"]) == (["flat", "m2"], ["a.b"])
    assert fields["flat.m2"]["typical"] == pytest.approx(70, abs=10) and fields["town"]["typical"] == "Lyon"
    assert fields["day"]["typical"].startswith("2024-03-1")
    assert (fields["note"]["missing"], fields["note"]["typical"]) == (0.75, None)
    assert fields["flat.m2"]["importance"] > fields["town"]["importance"] > 10 * fields["a.b"]["importance"]
    assert len(profile["examples"]) > 10 and all(example in rows for example in profile["examples"])

    size, town = (ask(service, name, "effect", field=field) for field in ("flat.m2", "town"))
    assert np.polyfit(size["values"], size["lines"][0]["answers"], 1)[0] == pytest.approx(10, rel=0.1)
    assert town["values"] == ["Lyon", "Paris"] and np.ptp(town["lines"][0]["answers"]) == pytest.approx(300, rel=0.15)
    weight = next(each for each in ask(service, name, "weights")["weights"] if each["feature"] == "flat.m2")
    assert weight["weight"] / weight["per"] == pytest.approx(10, rel=0.1)
    assert service.http.get(f"/models/{name}/effect?field=size").status_code == 404


def test_the_effect_of_an_hour_skips_none(service, name):
    service.learn(name, [{"x": {"hour": n % 24}, "y": 0.5 + (n % 24 == 17)} for n in range(192)])
    assert ask(service, name, "effect", field="hour")["values"] == list(range(24))


def test_an_uploaded_model_has_typical_values_of_its_own_and_not_those_of_the_one_it_replaced(service, name):
    service.learn(name, clicks(50))
    ok(service.http.post(f"/models/{name}/restore", content=trained(rents(600)).to_bytes()))
    fields = by_name(profile := ask(service, name, "profile"))
    assert profile["examples"] == [] and fields["flat.m2"]["typical"] == pytest.approx(70, abs=10)
    assert sorted(fields["town"]["values"]) == ["Lyon", "Paris"]
    assert np.ptp(ask(service, name, "effect", field="town")["lines"][0]["answers"]) == pytest.approx(300, rel=0.15)
    assert ask(service, name, "effect", field="flat.m2")["values"] == []


@pytest.mark.parametrize("learner", ["auto", "sgd"])
def test_after_one_example_its_features_favour_its_class(learner):
    (model := Model(learner=learner)).learn({"town": "Lyon"}, "yes")
    assert all(each["class"] == "yes" and each["weight"] > 0 for each in model.weights()["weights"])
