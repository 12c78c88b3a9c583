"""Adds files of this format to those that every later release must open. What is there is never rewritten."""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

from passonce import Model, readers
from passonce.learners import LEARNERS
from passonce.migrations import FORMAT
from passonce.store import events
from passonce.store.hosted.choices import decided
from tests.choosing.games import log
from tests.examples import batch_of, clicks, trained
from tests.images.made_up import bars, url
from tests.learners import streams
from tests.store.stores import learn, opened, restore

STORED = Path(__file__).with_name("stored")
SMALL = {"budget": 20, "window": 20, "max_features": 16}
SPECS = {name: {"learner": name} for name in LEARNERS} | {
    "auto-regression": {"task": "regression"},
    "auto-multilabel": {"task": "multilabel"},
    "auto-many_classes": {"task": "classification"},
    "auto-choice": {"task": "choice"},
    "2sgd-lbfgs": {"learner": "2sgd", "hessian": "lbfgs"},
    "sag-penalty": {"learner": "sag", "penalty": "group"},
    "crf-hinge": {"learner": "crf", "loss": "hinge"},
    "lasvm-images": {"learner": "lasvm", "C": 10},
}
OWN_STREAMS = {"crf": streams.sentences, "dictionary": streams.signals, "convnet": streams.pictures}
OWN_STREAMS |= {"reader": streams.strings}
LARGE = ("convnet", "reader")  # megabytes, with the same parts at every stage: so one of each is kept

KAFKA_POSITION = {"t": {"id": "AAAAAAAAAAAAAAAAAAAAAQ", "offsets": {"0": 5}, "last": {"0": [4, "0123456789abcdef"]}}}


def teach(model, examples):
    model.learn_batch(readers.read(json.dumps(examples).encode(), model.reading()).batch)
    return model


def stream_for(spec, count):
    if spec == SPECS["lasvm-images"]:
        return [{"x": url(x), "y": int(y)} for x, y in zip(*bars(count))]
    if spec.get("task") == "choice":
        return log(count)
    if other := OWN_STREAMS.get(spec.get("learner")):
        return other(count)
    if other := {"multilabel": streams.tagged, "classification": streams.products}.get(spec.get("task")):
        return other(count)
    return streams.records(count, classes=0 if "task" in spec else 2 if spec.get("learner") == "huller" else 3)


def outcome(model, probes):
    if model.task == "choice":
        answers = [model.choose(probe["x"], probe["candidates"]) for probe in probes]
        return {"version": model.version, "probes": probes, "answers": answers}
    return {"version": model.version, "probes": probes, "answers": [model.predict([p["x"]])[0] for p in probes]}


def keep_snapshot(path, spec, count):
    known = Model(spec).spec.__struct_fields__
    examples = stream_for(spec, count + 3)
    model = teach(Model({key: value for key, value in SMALL.items() if key in known} | spec), examples[:count])
    model.save(path)
    path.with_suffix(".json").write_text(json.dumps(outcome(model, examples[count:])) + "\n")


def keep_data_folder(path):
    """As a kill leaves it: a checkpoint with every part of a hosted model, and a journal with every kind of event."""
    rows, id_ = clicks(30), "20260101T000000-0000000"

    def remember(*ids):
        batch = batch_of([{"id": id_, "x": rows[0]["x"]} for id_ in ids], labelled=False)
        return events.Remember(batch, [{"y": True, "proba": {"true": 0.6, "false": 0.4}}] * len(ids), 4e9)

    with tempfile.TemporaryDirectory() as folder, opened(Path(folder)) as store:
        store.submit("rival", events.Create({"learner": "sgd", "follows": "Live"})).result()
        for event in [
            events.Create({"pending": {"seconds": 1, "default": False}}),
            learn(rows[:5], "first"),
            remember("r1", "r2"),
            events.Checkpoint(),
            learn([{"id": "r1", "y": True}], "second"),
            events.Expire(5e9),
            restore(trained(rows[5:10])),
            events.Keep(f"{id_}1", "promotion", hold=True),
            events.Streamed("redis", {"entry": "9-0", "count": 9, "origin": "1-0 0"}, [learn(rows[10:20])]),
            events.Promote(np.frombuffer(trained(rows[:5], learner="sgd").to_bytes(), np.uint8), 7),
            events.Keep(f"{id_}2", "requested"),
            events.Discard(f"{id_}1"),
            remember("r3"),
            events.Patch({"pending": {"seconds": 2}}),
            events.ResetMetrics(),
        ]:
            store.submit("Live", event).result()
        store.submit("rival", events.Expire(0)).result()
        offered = [{"id": f"r{n}", "x": each["x"], "candidates": each["candidates"]} for n, each in enumerate(log(3))]
        chooser = Model(task="choice")
        offers = readers.read(json.dumps(offered).encode(), chooser.reading(labelled=False)).batch
        first, second = (decided(b, chooser.learner.choose(b, 0), 4e9, 0) for b in map(offers.slice, (0, 1), (1, 3)))
        for event in events.Create({"task": "choice"}), first, events.Checkpoint(), second:
            store.submit("offers", event).result()
        shutil.copytree(folder, path, ignore=shutil.ignore_patterns("lock"))
        probes = {"offers": offered}
        expected = {name: outcome(store.hosted(name).model, probes.get(name, rows[-3:])) for name in store.names()}
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


def keep_images_folder(path):
    """The same for images from Kafka, with a challenger, and a sample."""
    rows = stream_for(spec := SPECS["lasvm-images"], 12)
    batch = readers.read(json.dumps(rows[:9]).encode(), Model(spec).reading()).batch
    asked = readers.read(json.dumps({"id": "r1", "x": rows[9]["x"]}).encode(), teach(Model(spec), rows).reading()).batch
    with tempfile.TemporaryDirectory() as folder, opened(Path(folder)) as store:
        store.submit("rival", events.Create(spec | {"follows": "digits"})).result()
        for event in [
            events.Create(spec),
            events.Sampled(batch.slice(0, 2)),
            events.Streamed(
                "kafka", KAFKA_POSITION, [events.Learn(batch.slice(0, 5), [events.Part(5, entry="t:0:4")])]
            ),
            events.Remember(asked, [{"y": None}], 4e9),
            events.Checkpoint(),
            events.Sampled(batch.slice(2, 5)),
            events.Learn(batch.slice(5, 9), [events.Part(4)]),
        ]:
            store.submit("digits", event).result()
        store.submit("rival", events.ResetComparison()).result()
        shutil.copytree(folder, path, ignore=shutil.ignore_patterns("lock"))
        expected = {name: outcome(store.hosted(name).model, rows[9:]) for name in store.names()}
    path.with_suffix(".json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    (release := STORED / f"format-{FORMAT}").mkdir(parents=True, exist_ok=True)
    for name, spec in SPECS.items():
        for stage, count in [("warming", 10), ("settled", 2100)][: 1 if name in LARGE else 2]:
            if not (path := release / f"{name}-{stage}.passonce").exists():
                keep_snapshot(path, spec, count)
    for name, keep in ("data", keep_data_folder), ("images", keep_images_folder):
        if not (release / name).exists():
            keep(release / name)
