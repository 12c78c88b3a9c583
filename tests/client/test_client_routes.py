"""The client against a real server."""

import asyncio
import datetime
import inspect
import subprocess
import sys

import numpy as np
import pytest

import passonce
import passonce_client
from passonce_client import AsyncClient, BadInput, Client, Conflict, Forbidden, NotFound, Unauthorized, Unsupported

ROWS = [{"x": {"a": float(np.sin(n)), "town": "ab"[n % 2]}, "y": "up" if np.sin(n) > 0 else "down"} for n in range(250)]
PROBE = {"a": 0.5, "town": "a"}


@pytest.fixture
def client(service, name):
    with Client(service.url, name) as connected:
        yield connected


def learned_here(rows):
    model = passonce.Model()
    model.learn([row["x"] for row in rows], [row["y"] for row in rows])
    return model


def test_it_imports_neither_the_service_nor_numba():
    code = "import sys, passonce_client; print({'passonce', 'passonce_kernels', 'numba', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_singly_and_in_batches_it_gives_the_librarys_model(client):
    assert client.learn(**ROWS[0]) == {"learned": 1, "version": 1, "created": True}
    assert client.learn_many(iter(ROWS[1:]), batch=7) == {"learned": 249, "version": 250}
    wanted = learned_here(ROWS).predict(PROBE) | {"version": 250}
    assert client.predict(PROBE, min_version=250) == wanted
    assert client.predict_many([PROBE] * 5, batch=2) == [wanted] * 5
    assert "explanation" in client.predict(PROBE, explain=True)


def test_numpy_values_and_dates_mean_what_they_do_in_the_library(client):
    x = {
        "v": np.array([1.5, np.nan]),
        "n": np.int64(3),
        "gap": float("nan"),
        "day": datetime.date(2024, 2, 29),
        "at": np.datetime64("2024-03-01T10:00", "ns"),
        "tags": {"red", "blue"},
        "word": "NaN",
    }
    rows = [{"x": x, "y": np.bool_(True)}, {"x": {"n": 1}, "y": False}]
    client.learn_many(rows)
    assert client.weights(100) == learned_here(rows).weights(100)


@pytest.mark.parametrize("x", [{"a": float("inf")}, {"a": object()}, {("a", 1): 1}])
def test_what_json_cannot_hold_is_refused_with_its_place(client, x):
    with pytest.raises(BadInput) as refusal:
        client.learn_many([*ROWS[:5], {"x": x, "y": "up"}], batch=2)
    assert (refusal.value.line, refusal.value.sent, client.describe()["version"]) == (6, 4, 4)


def test_a_bad_example_is_named_by_its_place_in_the_whole(client):
    rows = [*ROWS[:24], {"x": PROBE, "y": "up", "weight": -1}, *ROWS[24:30]]
    with pytest.raises(BadInput, match="line 25: a weight") as refusal:
        client.learn_many(rows, batch=10)
    assert (refusal.value.status, refusal.value.sent, client.describe()["version"]) == (422, 20, 20)
    reply = client.learn_many(rows, batch=10, on_error="skip", key=refusal.value.key)
    assert (reply["version"], reply["skipped"], reply["reasons"][0]["line"]) == (30, 1, 25)


def test_one_example_is_not_taken_for_many(client):
    for call, one in [(client.learn_many, ROWS[0]), (client.predict_many, "some text")]:
        with pytest.raises(BadInput, match="a list or an iterator"):
            call(one)


def test_a_label_can_come_late(client):
    client.create()
    client.predict(ROWS[0]["x"], id="r0")
    client.predict_many([row["x"] for row in ROWS[1:9]], ids=range(1, 9))
    client.label("r0", ROWS[0]["y"])
    client.learn_many({"id": n, "y": ROWS[n]["y"]} for n in range(1, 9))
    assert client.predict(PROBE) == learned_here(ROWS[:9]).predict(PROBE) | {"version": 9}
    with pytest.raises(BadInput):
        client.label("r0", "up")


def test_a_body_in_another_format_takes_options(client):
    table = 'id,"a, b",c,sold\n1,2,3,yes\n2,1,5,no\n'
    assert client.learn_body(table, "csv", label="sold", ignore=["id", "a, b"])["learned"] == 2
    assert "a, b" not in str(client.weights())
    with pytest.raises(Unsupported):
        client.learn_body(table, "xml")


def test_a_live_model_is_changed_copied_exported_and_taken_back(client, name):
    client.learn_many(ROWS[:200])
    then = datetime.datetime.now() + datetime.timedelta(milliseconds=2)
    assert client.change(pending={"seconds": 9})["spec"]["pending"] == {"seconds": 9}
    assert client.using(f"{name}.2").copy_of(name, pending=None)["spec"] == {"learner": "auto", "follows": name}
    assert [model["name"] for model in client.models(search=name, offset=1, limit=5)] == [f"{name}.2"]
    (plain := client.using(f"{name}.3")).create(learner="sgd")
    assert passonce.Model.from_bytes(plain.export()).spec.learner == "sgd"
    assert client.fields() == learned_here(ROWS[:200]).fields()
    assert client.thresholds()["thresholds"] and not client.reset_metrics()["metrics"]
    client.learn_many(ROWS[200:])
    assert client.restore(before=then)["version"] == client.restore(before=210)["version"] == 200


def test_models_and_snapshots(client, name):
    with pytest.raises(NotFound):
        client.describe()
    assert client.create(learner="sgd")["spec"] == {"learner": "sgd"}
    client.learn_many(ROWS[:100])
    with pytest.raises(Conflict):
        client.create({"learner": "auto"})
    assert name in [model["name"] for model in client.models()]
    assert client.ready() and client.curve()

    taken = client.snapshot()["id"]
    client.learn_many(ROWS[100:])
    assert client.restore(taken)["version"] == 100
    copy = client.using(f"{name}-copy")
    copy.restore(client.download(taken))
    assert copy.predict(PROBE) == client.predict(PROBE)
    client.delete_snapshot(taken)
    assert taken not in [snapshot["id"] for snapshot in client.snapshots()]
    copy.delete()
    with pytest.raises(NotFound):
        copy.predict(PROBE)


def test_a_challenger_is_promoted_and_rolled_back(client, name):
    client.create()
    challenger = client.using(f"{name}-next")
    challenger.create(learner="sgd", follows=name)
    client.learn_many(ROWS)
    promoted = challenger.promote()
    assert client.describe()["spec"]["learner"] == "sgd"
    assert client.restore(promoted["rollback"]["id"])["spec"]["learner"] == "auto"


def test_a_name_cannot_reach_another_route(client):
    client.create()
    for call in (client.delete_snapshot, client.using):
        with pytest.raises(BadInput):
            call("..")
    assert client.describe()["version"] == 0


def test_tokens(serve):
    service = serve("--token", "sesame", "--predict-token", "look")
    with Client(service.url) as nobody, Client(service.url, token="look") as reader:
        with pytest.raises(Unauthorized):
            nobody.predict(PROBE)
        with pytest.raises(Forbidden):
            reader.learn(PROBE, "up")
    with Client(service.url, token="sesame") as owner:
        assert owner.learn(PROBE, "up")["version"] == 1


def test_the_asyncio_twin_does_the_same(service, name):
    async def work():
        async with AsyncClient(service.url, name) as client:
            await client.learn_many(ROWS, batch=50)
            with pytest.raises(NotFound):
                await client.using(f"{name}-none").describe()
            return await asyncio.gather(*(client.predict(PROBE) for _ in range(20)))

    assert asyncio.run(work()) == [learned_here(ROWS).predict(PROBE) | {"version": 250}] * 20


def test_methods_show_their_own_signatures_and_errors_are_exported(client):
    assert list(inspect.signature(client.learn).parameters)[:3] == ["x", "y", "weight"]
    assert all(getattr(passonce_client, kind.__name__) is kind for kind in passonce_client.errors.BY_STATUS.values())
