"""Undoing, changing and copying a live model, and finding one among many."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from passonce import Model
from tests.examples import clicks, trained
from tests.processes import ok

ROWS = clicks(3000)
PROBES = [{"x": row["x"]} for row in ROWS[:20]]


def test_bad_rows_are_undone_by_version_or_by_time_and_so_is_that(service, name):
    def restore(**options):
        return ok(service.http.post(f"/models/{name}/restore", params=options))

    service.learn(name, ROWS[:1500])
    time.sleep(0.01)
    noticed = datetime.now(UTC).astimezone().isoformat()
    time.sleep(0.01)
    service.learn(name, [row | {"y": "poison"} for row in ROWS[:200]] + ROWS[1500:])
    spoilt, back = service.snapshot(name), restore(before=noticed)
    assert (back["version"], back["rollback"]["version"], back["rollback"]["automatic"]) == (1500, 3200, True)
    assert service.snapshot(name) == trained(ROWS[:1500]).to_bytes()
    restore(snapshot=back["rollback"]["id"])
    assert service.snapshot(name) == spoilt
    listed = ok(service.http.get(f"/models/{name}/snapshots"))
    version = restore(before=1400)["version"]
    assert 0 < version == max(each["version"] for each in listed if each["version"] <= 1400)
    assert service.snapshot(name) == trained(ROWS[:version]).to_bytes()
    for before, status in (("2001-01-01", 404), ("2001-01-01T10:00:00 02:00", 404), ("yesterday", 422), ("-1", 422)):
        assert service.http.post(f"/models/{name}/restore", params={"before": before}).status_code == status


def test_a_patch_changes_the_spec_and_keeps_what_was_learned(serve):
    def patch(keys):
        return service.http.patch("/models/default", json=keys)

    service = serve()
    service.learn("default", ROWS[:300])
    before = service.predict("default", PROBES)
    ok(patch({"pending": {"default": False}, "columns": {"a": "ignore", "b": "ignore"}, "learner": "auto"}))
    ok(patch({"pending": {"seconds": 9}, "columns": {"b": None}}))
    refused = [{"learner": "sgd"}, {"task": "regression"}, {"l2": 1}, {"horizon": 0}, {"follows": "default"}, []]
    assert [patch(keys).status_code for keys in refused] == [409, 409, 409, 422, 422, 422]
    service.restart()
    spec = {"learner": "auto", "pending": {"seconds": 9, "default": False}, "columns": {"a": "ignore"}}
    assert service.describe("default")["spec"] == spec and service.predict("default", PROBES) == before
    ok(patch({"threshold": 0}))
    assert {answer["y"] for answer in service.predict("default", PROBES)["predictions"]} == {True}
    assert service.http.patch("/models/nothing", json={}).status_code == 404


def test_metrics_start_afresh_and_no_prediction_changes(service, name):
    service.learn(name, ROWS[:300])
    before = service.predict(name, PROBES)
    assert ok(service.http.get(f"/models/{name}/thresholds")) == trained(ROWS[:300]).thresholds()
    ok(service.http.delete(f"/models/{name}/metrics"))
    assert service.predict(name, PROBES) == before
    service.learn(name, ROWS[300:350])
    assert service.describe(name)["metrics"]["examples"] == 50


def test_a_challenger_starts_from_a_copy_and_misses_nothing_under_load(service, name):
    service.create(name, {"learner": "sgd"})
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(lambda: [service.learn(name, ROWS[at : at + 10]) for at in range(0, len(ROWS), 10)])
        service.reach(name, 200)
        copy = ok(service.http.put(f"/models/{name}.2?copy_of={name}", json={"pending": {"seconds": 5}}))
        sending.result()
    assert copy["spec"] == {"learner": "sgd", "pending": {"seconds": 5}, "follows": name} and copy["version"] >= 200
    service.reach(f"{name}.2", len(ROWS))
    assert service.predict(f"{name}.2", PROBES) == service.predict(name, PROBES)
    comparison = service.describe(f"{name}.2")["comparison"]
    assert comparison["challenger"] == pytest.approx(comparison["live"]) and not comparison["missed"]
    for copy, leader, status in ((f"{name}.2", name, 409), (f"{name}.3", "nothing", 404)):
        assert service.http.put(f"/models/{copy}?copy_of={leader}").status_code == status


def test_an_export_predicts_the_same_and_a_kernel_machine_has_none(service, name):
    service.create(name, {"learner": "sgd"})
    service.learn(name, ROWS[:300])
    exported = service.http.get(f"/models/{name}/export").content
    assert exported == trained(ROWS[:300], learner="sgd").exported().to_bytes()
    assert Model.from_bytes(exported).predict([p["x"] for p in PROBES]) == service.predict(name, PROBES)["predictions"]
    reply = ok(service.http.post(f"/models/{name}.2/restore", content=trained(ROWS[:20], learner="lasvm").to_bytes()))
    assert (reply["created"], reply["rollback"]) == (True, None)
    assert service.http.get(f"/models/{name}.2/export").status_code == 422


def test_snapshots_can_be_taken_and_deleted_by_several_while_the_model_goes(service, name):
    def take_and_delete(n):
        if n == 100:
            ok(service.http.delete(f"/models/{name}"))
        taken = service.http.post(f"/models/{name}/snapshots")
        deleted = service.http.delete(f"/models/{name}/snapshots/{taken.json().get('id')}")
        return taken.status_code, deleted.status_code, service.http.get(f"/models/{name}/snapshots").status_code

    service.learn(name, ROWS[:10])
    with ThreadPoolExecutor(3) as pool:
        statuses = list(pool.map(take_and_delete, range(120)))
    assert set(statuses[:90]) == {(201, 200, 200)} and {each for row in statuses for each in row} == {200, 201, 404}
    assert not list((service.data / "models" / name).glob("snapshots/*"))


def test_a_creation_is_announced_and_a_name_in_another_case_is_refused(service):
    assert [service.learn("adverts", ROWS[0]).get("created") for _ in range(2)] == [True, None]
    assert "adverts: created" in service.log
    for refusal in (service.http.post("/learn?model=Adverts", json=ROWS[0]), service.http.put("/models/ADVERTS")):
        assert refusal.status_code == 409 and "'adverts'" in refusal.json()["detail"]
    ok(service.http.delete("/models/adverts"))
    assert service.create("Adverts", {})["created"]


def test_the_listing_is_paged_and_searched(service):
    for n in range(5):
        service.create(f"shop-{n}", {})
    page = service.http.get("/models", params={"search": "SHOP-", "offset": 1, "limit": 2})
    assert [model["name"] for model in ok(page)] == ["shop-1", "shop-2"] and page.headers["X-Total-Count"] == "5"
    assert service.describe("shop-3") in ok(service.http.get("/models"))
    assert service.http.get("/models?limit=-1").status_code == 422
