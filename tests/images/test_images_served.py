"""Images by HTTP, Redis and Kafka; their late labels and their challengers."""

import json
import shutil

import numpy as np
from PIL import Image

import passonce_client
from passonce import Model, readers
from passonce.errors import Unavailable
from passonce.ingest import bodies
from passonce.ingest.budget import Budget
from passonce.ingest.consumer import Consumer
from passonce.ingest.redis.source import RedisSource
from passonce.store import events
from tests.images.made_up import bars, saved, url
from tests.kafka.brokers import Kafka
from tests.processes import ok, until
from tests.store.stores import bits, opened, restore

X, Y = bars(30, side=40)
EXAMPLES = [{"x": url(x), "y": int(y)} for x, y in zip(X, Y)]
SPEC = {"learner": "lasvm"}


def test_every_road_gives_the_same_bits(serve, broker):
    (expected := Model(SPEC)).learn(X, Y)
    with Kafka() as kafka:
        service = serve("--redis", broker.url, "--kafka", kafka.address)
        kafka.produce("passonce.learn.kafka", EXAMPLES, 0)
        for name in (names := ("http", "redis", "kafka")):
            service.create(name, SPEC)
        with passonce_client.Client(service.url, "http") as client:
            client.learn(Image.fromarray(X[0]), Y[0])
            client.learn_many({"x": x, "y": y} for x, y in zip(X[1:], Y[1:]))
        for example in EXAMPLES:
            broker.client.xadd("passonce:learn:redis", {"data": json.dumps(example)})
        for name in names:
            service.reach(name, len(X))
        assert [service.snapshot(name) for name in names] == [expected.to_bytes()] * 3
    assert ok(service.http.post("/predict?model=http", content=saved(X[1])))["y"] == Y[1]


def test_images_are_journalled_as_bytes_and_learned_again_after_a_crash(tmp_path):
    with opened(tmp_path / "live") as store:
        store.writer("m").submit(restore(Model(SPEC))).result()
        batch = readers.from_python(X, Y, None, Model().reading()).batch
        store.writer("m").submit(events.Learn(batch, [events.Part(len(X))])).result()
        expected, crashed = bits(store), shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    assert X.size < sum(path.stat().st_size for path in crashed.glob("models/m/journal-*")) < 1.2 * X.size
    with opened(crashed) as store:
        assert bits(store) == expected and store.hosted("m").model.version == len(X)


def test_a_new_model_and_its_challenger_learn_images_from_late_labels(service, name):
    service.create(name, SPEC)
    service.create(rival := f"{name}2", SPEC | {"follows": name, "gamma": 1})
    service.predict(name, {"x": {"age": 3}, "id": "before it knew"})
    service.predict(name, [{"x": example["x"], "id": n} for n, example in enumerate(EXAMPLES)])
    service.snapshot(name)
    assert service.learn(name, [{"id": n, "y": int(y)} for n, y in enumerate(Y)])["learned"] == len(X)
    until(lambda: service.describe(rival)["version"] == len(X))
    for each in (name, rival):
        assert ok(service.http.get(f"/models/{each}/fields"))["fields"][0]["kind"] == "image"
        assert [answer["y"] for answer in service.predict(each, EXAMPLES)["predictions"]] == Y.tolist()


def test_a_request_cannot_have_a_file_opened(service, name, tmp_path):
    (path := tmp_path / "bar.png").write_bytes(saved(X[0]))
    service.create(name, SPEC)
    service.learn(name, EXAMPLES[0])
    sent = [("json", json.dumps({"x": str(path), "y": 1}), 422), ("csv", f"x,y\n{path},1\n", 415)]
    for format, body, status in [*sent, ("folder", str(tmp_path), 415), ("image", str(path), 415)]:
        assert service.http.post("/learn", params={"model": name, "format": format}, content=body).status_code == status
    assert service.describe(name)["version"] == 1


def test_small_requests_that_come_together_share_one_room():
    group = [bodies.Body(json.dumps(example).encode()) for example in EXAMPLES]
    room = bodies.Room(9 * X[0].size, lambda _: None)
    event, errors = bodies.read(group, readers.Reading(input="images"), None, room)
    assert len(event.batch) == 9 and len(errors) == 21 and all(type(e) is Unavailable for e in errors.values())


def test_a_backlog_of_small_entries_that_decode_large_is_read_a_few_at_a_time(tmp_path, broker):
    pictures = [np.full((256, 256, 3), [n, 0, 255 - n], np.uint8) for n in range(0, 250, 5)]
    examples, budget = [{"x": url(x), "y": n % 2} for n, x in enumerate(pictures)], Budget(2**24, 2**20)
    for example in examples:
        broker.client.xadd("passonce:learn:m", {"data": json.dumps(example)})
    with opened(tmp_path / "live") as store:
        store.submit("m", events.Create(SPEC)).result()
        consumer, versions = Consumer(RedisSource(broker.url, 2**20), store, "m", budget), [0]
        while consumer.step():
            consumer.rewind()
            versions.append(store.hosted("m").model.version)
        (expected := Model(SPEC)).learn([example["x"] for example in examples], [example["y"] for example in examples])
        assert bits(store) == expected.to_bytes()
    assert max(np.diff(versions)) * pictures[0].size <= budget.room
