"""The routes, as a user meets them."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from passonce import Model
from tests.examples import clicks, trained
from tests.processes import ok

ROWS = clicks(300)


def test_a_prediction_reflects_what_was_just_learned(service, name):
    service.create(name, {})
    assert service.predict(name, {"x": "a free prize"}) == {"y": None, "version": 0}
    body = '[{"x": "win a free prize", "y": "spam"}, {"x": "see you at lunch", "y": "ham"}]'
    as_curl = {"Content-Type": "application/x-www-form-urlencoded"}
    assert ok(service.http.post(f"/learn?model={name}", content=body, headers=as_curl)) == {"learned": 2, "version": 2}
    reply = ok(service.http.get("/predict", params={"model": name, "x": '"a free prize"'}))
    assert (reply["y"], reply["version"]) == ("spam", 2) and reply["proba"]["spam"] > 0.5
    assert [p["y"] for p in service.predict(name, [{"x": "prize"}, {"x": "lunch"}])["predictions"]] == ["spam", "ham"]


@pytest.mark.parametrize(
    ("options", "headers", "body"),
    [
        ({}, {}, b'[{"x": {"1": 0.5, "2": 3}, "y": 1}, {"x": {"1": 2, "2": 1}, "y": -1}]'),
        ({"format": "ndjson"}, {}, b'{"x": {"2": 3, "1": 0.5}, "y": 1.0}\n{"x": {"1": 2, "2": 1}, "y": -1}\n'),
        ({"format": "libsvm"}, {}, b"+1 1:0.5 2:3\n-1 1:2 2:1\n"),
        ({"format": "vw"}, {"Content-Encoding": "gzip"}, gzip.compress(b"1 | 1:0.5 2:3\n-1 | 1:2 2:1\n", mtime=0)),
    ],
    ids=["json", "ndjson", "libsvm", "vw"],
)
def test_every_format_gives_the_same_model(service, name, options, headers, body):
    ok(service.http.post("/learn", params={"model": name, **options}, headers=headers, content=body))
    wanted = trained([{"x": {"1": 0.5, "2": 3}, "y": 1}, {"x": {"1": 2, "2": 1}, "y": -1}])
    assert service.predict(name, [{"x": {"1": 1, "2": 2}}])["predictions"] == wanted.predict([{"1": 1, "2": 2}])


@pytest.mark.parametrize(
    "bad",
    ['{"x": {"a": NaN}, "y": true}', '{"x": {"a": 1}}', '{"x": {"a": 1}, "y": true, "weight": -1}', '{"x": '],
    ids=range(4),
)
def test_a_bad_row_is_named_and_nothing_is_learned_unless_it_may_be_skipped(service, name, bad):
    service.learn(name, ROWS[:10])
    body, options = "\n".join([json.dumps(ROWS[10]), bad, json.dumps(ROWS[11])]), {"model": name, "format": "ndjson"}
    refusal = service.http.post("/learn", params=options, content=body)
    assert (refusal.status_code, refusal.json()["line"]) == (422, 2)
    assert service.snapshot(name) == trained(ROWS[:10]).to_bytes()
    reply = ok(service.http.post("/learn", params=options | {"on_error": "skip"}, content=body))
    assert (reply["learned"], reply["skipped"], reply["reasons"]) == (2, 1, [refusal.json()])


def test_a_whole_number_needs_a_task_and_a_refusal_makes_no_model(service, name):
    refusal = service.http.post(f"/learn?model={name}", json={"x": {"a": 1}, "y": 7})
    assert refusal.status_code == 422 and "task=" in refusal.json()["detail"]
    assert service.http.get(f"/models/{name}").status_code == 404
    service.learn(name, {"x": {"a": 1}, "y": 7}, task="regression")
    assert "rmse" in service.describe(name)["metrics"]


def test_requests_that_come_together_each_get_their_own_answer(service, name):
    def send(n):
        body = '{"x": ' if n % 10 == 3 else json.dumps(ROWS[n])
        return service.http.post(f"/learn?model={name}", content=body, headers={"Idempotency-Key": str(n % 100)})

    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(send, [n // 2 for n in range(200)]))
        assert [reply.json() for reply in replies[::2]] == [reply.json() for reply in replies[1::2]]
        assert [reply.status_code for reply in replies[::2]] == [422 if n % 10 == 3 else 200 for n in range(100)]
        order = {reply.json()["version"]: ROWS[n] for n, reply in enumerate(replies[::2]) if reply.is_success}
        model = trained([order[version] for version in range(1, 91)])
        assert service.snapshot(name) == model.to_bytes()
        answers = pool.map(lambda row: service.predict(name, row), ROWS)
        assert list(answers) == [model.predict(row["x"]) | {"version": 90} for row in ROWS]


def test_a_spec_can_change_only_while_nothing_is_learned(service, name):
    def put(spec):
        return service.http.put(f"/models/{name}", json=spec).status_code

    assert [put({}), put({}), put({"learner": "sgd"}), put({"learner": "sgd", "l3": 1})] == [201, 200, 200, 422]
    service.learn(name, ROWS[:3])
    assert [put({"learner": "sgd"}), put({})] == [200, 409]
    ok(service.http.delete(f"/models/{name}"))
    assert service.http.post(f"/predict?model={name}", json=ROWS[0]).status_code == 404
    assert put({}) == 201


def test_a_roll_back_keeps_the_idempotency_keys(service, name):
    def send():
        return ok(service.http.post(f"/learn?model={name}", json=ROWS[100:], headers={"Idempotency-Key": "bad day"}))

    service.learn(name, ROWS[:100])
    taken = service.http.post(f"/models/{name}/snapshots")
    assert (taken.status_code, taken.json()["version"]) == (201, 100)
    first = send()
    assert ok(service.http.post(f"/models/{name}/restore", params={"snapshot": taken.json()["id"]}))["version"] == 100
    assert send() == first and service.snapshot(name) == trained(ROWS[:100]).to_bytes()


def test_snapshots_are_the_library_s_files(service, name):
    model = trained(ROWS, learner="sgd")
    assert ok(service.http.post(f"/models/{name}/restore", content=model.to_bytes()))["spec"] == {"learner": "sgd"}
    taken = ok(service.http.post(f"/models/{name}/snapshots"))
    route = f"/models/{name}/snapshots/{taken['id']}"
    assert taken in ok(service.http.get(f"/models/{name}/snapshots"))
    assert Model.from_bytes(service.http.get(route).content).weights() == ok(
        service.http.get(f"/models/{name}/weights")
    )
    ok(service.http.delete(route))
    assert service.http.get(route).status_code == 404


@pytest.mark.parametrize(
    ("method", "route", "status", "cause"),
    [
        ("GET", "/learn", 405, "POST"),
        ("POST", "/learn", 422, "empty"),
        ("POST", "/learn?modle=a", 422, "model"),
        ("GET", "/predict", 422, "nothing to predict"),
        ("GET", "/predict?x=hello", 422, "quotes"),
        ("GET", "/predict?x=%22%ff%22", 422, "UTF-8"),
        ("GET", "/predict?x=[1]&model=nothing", 404, "no model"),
        ("GET", "/predict?x=[1]&min_version=soon", 422, "min_version"),
        ("GET", "/models/default/weights?top=0", 422, "top"),
        ("POST", "/models/default/restore", 422, "snapshot"),
        ("POST", "/models/default/restore?snapshot=../../lock", 404, "no snapshot"),
        ("POST", "/models/default/promote", 409, "follows"),
        ("PUT", "/models/.hidden", 422, "cannot name"),
    ],
)
def test_a_mistake_is_told_its_cause(service, method, route, status, cause):
    reply = service.http.request(method, route)
    assert reply.status_code == status and cause in reply.json()["detail"]


def test_prometheus_has_the_counts_and_no_stranger_s_text(service, name):
    service.learn(name, ROWS)
    service.http.get("/predict", params={"model": 'x"} 1\nforged{a="', "x": "[1]"})
    text = service.http.get("/metrics").text
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    own = {s.name: s.value for s in samples if s.labels.get("model") == name}
    assert own["passonce_examples_total"] == 300 and own["passonce_request_seconds_count"] == 1
    assert "forged" not in text


def test_the_openapi_examples_work(service, name):
    paths = ok(service.http.get("/openapi.json"))["paths"]
    examples = paths["/learn"]["post"]["requestBody"]["content"]["application/json"]["examples"]
    assert service.learn(name, examples["text"]["value"])["learned"] == 2
    assert {"/predict", "/models/{name}", "/models/{name}/restore"} < set(paths)


def test_requests_that_come_together_each_get_their_own_warnings(service, name):
    def send(route, n):
        row = ROWS[n] | {"x": {"aeg": 31, "ad": "a1"}} if n == 20 else ROWS[n]
        return ok(service.http.post(route, params={"model": name}, json=row)).get("warnings")

    service.learn(name, ROWS)
    assert ok(service.http.get(f"/models/{name}/fields")) == trained(ROWS).fields()
    with ThreadPoolExecutor(16) as pool:
        for route in ("/predict", "/learn"):
            warnings = list(pool.map(send, [route] * 40, range(40)))
            assert [n for n, found in enumerate(warnings) if found] == [20] and "aeg" in str(warnings[20])
