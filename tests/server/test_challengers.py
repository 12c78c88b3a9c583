import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from passonce import Model, limits
from passonce.store import events
from tests.examples import clicks, trained
from tests.processes import ok, until
from tests.store.stores import bits, learn, opened

ROWS = clicks(600)


def test_a_challenger_is_compared_promoted_and_undone(service, name):
    service.learn(name, ROWS[:200])
    service.create(rival := f"{name}.2", {"learner": "sgd", "loss": "log", "follows": name})
    service.learn(name, ROWS[200:])
    service.reach(rival, 400)
    comparison, own = service.describe(rival)["comparison"], trained(ROWS[200:], learner="sgd", loss="log")
    live = (600 * trained(ROWS).metrics["log_loss"] - 200 * trained(ROWS[:200]).metrics["log_loss"]) / 400
    assert (comparison["with"], comparison["examples"], comparison["missed"]) == (name, 400, 0)
    assert comparison["live"]["log_loss"] == pytest.approx(live)
    assert comparison["challenger"]["log_loss"] == pytest.approx(own.metrics["log_loss"])

    promoted = ok(service.http.post(f"/models/{rival}/promote"))
    assert service.snapshot(name) == own.to_bytes()
    ok(service.http.post(f"/models/{name}/restore", params={"snapshot": promoted["rollback"]["id"]}))
    assert service.snapshot(name) == trained(ROWS).to_bytes()


def test_a_promotion_under_load_loses_no_example(service, name):
    service.create(name, {})
    service.create(rival := f"{name}.2", {"learner": "sgd", "task": "classification", "follows": name})
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(lambda: [service.learn(name, ROWS[at : at + 2]) for at in range(0, len(ROWS), 2)])
        service.reach(name, 50)
        ok(service.http.post(f"/models/{rival}/promote"))
        sending.result()
    assert service.snapshot(name) == trained(ROWS, learner="sgd", task="classification").to_bytes()


def test_a_cycle_or_an_unknown_leader_is_refused(service, name):
    service.create(name, {})
    service.create(f"{name}.2", {"follows": name})
    for leader in (name, f"{name}.2", "nothing"):
        assert service.http.put(f"/models/{name}", json={"follows": leader}).status_code == 422


def test_a_challenger_that_refuses_the_examples_says_so(service, name):
    service.create(name, {})
    service.create(rival := f"{name}.2", {"task": "regression", "follows": name})
    assert service.learn(name, [{"x": [1], "y": "red"}, {"x": [2], "y": "blue"}])["learned"] == 2
    assert until(lambda: service.describe(rival)["warnings"])[0]["kind"] == "challenger"
    assert service.describe(rival)["comparison"]["refused"] == 2


def test_a_stuck_or_failing_challenger_does_not_hold_up_the_live_model(tmp_path, monkeypatch):
    real, release = Model.learn_checked, threading.Event()
    poison = ROWS[4] | {"weight": 2}

    def troubled(self, batch, *rest, **options):
        if self.spec.follows:
            release.wait()
            assert 2 not in batch.weights
        return real(self, batch, *rest, **options)

    monkeypatch.setattr(Model, "learn_checked", troubled)
    monkeypatch.setattr(limits, "BACKLOG_BYTES", 10_000)
    with opened(tmp_path) as store:
        store.submit("rival", events.Create({"follows": "m"})).result()
        try:
            for rows in [ROWS[:4], [poison], *(ROWS[at : at + 20] for at in range(5, 585, 20))]:
                store.submit("m", learn(rows)).result()
        finally:
            release.set()
        until(lambda: not store.writers["rival"].backlog)
        store.submit("m", learn(ROWS[585:])).result()
        assert bits(store) == trained([*ROWS[:4], poison, *ROWS[5:]]).to_bytes()
        until(lambda: not store.writers["rival"].backlog)
        rival = store.hosted("rival").describe()
        assert 0 < rival["comparison"]["missed"] == len(ROWS) - rival["version"]


def test_with_late_labels_both_are_scored_on_what_they_would_have_served(service, name):
    rows = [row | {"id": f"r{n}", "weight": 1 + n % 3} for n, row in enumerate(ROWS)]
    service.create(name, {})
    service.predict(name, rows[0])  # before the twin is there, so this one is not compared
    service.create(twin := f"{name}.2", {"follows": name})
    for at in range(0, 700, 50):
        if at < 600:
            service.predict(name, rows[max(at, 1) : at + 50])
        if at >= 100:
            service.learn(name, [{k: row[k] for k in ("id", "y", "weight")} for row in rows[at - 100 : at - 50]])
    service.reach(twin, 600)
    comparison = until(lambda: (found := service.describe(twin)["comparison"])["examples"] == 599 and found)
    assert comparison["challenger"] == pytest.approx(comparison["live"])
    assert comparison["live"]["log_loss"] == pytest.approx(service.describe(name)["metrics"]["log_loss"], rel=0.01)
    assert service.predict(twin, ROWS[:20]) == service.predict(name, ROWS[:20])


def test_a_challenger_that_is_far_behind_is_deleted_at_once(tmp_path, monkeypatch):
    real, learned = Model.learn_checked, []

    def slow(self, batch, *rest):
        if self.spec.follows:
            learned.append(len(batch))
            time.sleep(0.02 * len(batch))
        return real(self, batch, *rest)

    monkeypatch.setattr(Model, "learn_checked", slow)
    with opened(tmp_path) as store:
        store.submit("rival", events.Create({"follows": "m"})).result()
        for _ in range(3):
            store.submit("m", learn(ROWS)).result()
        store.submit("rival", events.Delete()).result()
        assert store.names() == ["m"] and 0 < sum(learned) < len(ROWS)
