"""What any release stored opens whole, and goes on learning."""

import json
import shutil

import pytest

from passonce import Model
from passonce.ingest.kafka.reader import place_in
from passonce.learners import LEARNERS
from passonce.store import events
from tests.compatibility.keep import KAFKA_POSITION, STORED, outcome, teach
from tests.store.stores import learn, opened

SNAPSHOTS = sorted(STORED.glob("*/*.passonce"))


def close_to(value):
    """Another release or CPU may round otherwise."""
    if isinstance(value, dict):
        return {key: close_to(part) for key, part in value.items()}
    if isinstance(value, list):
        return [close_to(part) for part in value]
    return pytest.approx(value, rel=1e-4, abs=1e-6) if isinstance(value, float) else value


def assert_whole(store, path):
    for name, expected in json.loads(path.with_suffix(".json").read_text()).items():
        assert outcome(store.hosted(name).model, expected["probes"]) == close_to(expected)
        assert "damage" not in [warning["kind"] for warning in store.hosted(name).model.warnings]


def test_every_learner_has_a_snapshot():
    assert {path.name.partition("-")[0] for path in SNAPSHOTS} >= set(LEARNERS)


@pytest.mark.parametrize("path", SNAPSHOTS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_snapshot_predicts_as_it_did(path):
    model, expected = Model.load(path), json.loads(path.with_suffix(".json").read_text())
    assert outcome(model, expected["probes"]) == close_to(expected)
    assert teach(model, expected["probes"]).version == expected["version"] + 3


@pytest.mark.parametrize("path", sorted(STORED.glob("*/data")), ids=lambda path: path.parent.name)
def test_a_data_folder_is_recovered(path, tmp_path):
    with opened(shutil.copytree(path, tmp_path / "data")) as store:
        assert_whole(store, path)
        assert store.submit("rival", events.Create({"learner": "sgd", "follows": "Live"})).result() is False
        live = store.hosted("Live")
        assert live.cursors["redis"].position == {"entry": "9-0", "count": 9, "origin": "1-0 0"}
        assert list(live.replies) == ["first", "second"]
        assert [kept["reason"] for kept in live.snapshots.list()] == ["requested"]
        assert store.hosted("rival").comparison.compared == 17
        assert store.submit("Live", learn([{"id": "r3", "y": True}])).result() == [{"learned": 1, "version": 16}]


@pytest.mark.parametrize("path", sorted(STORED.glob("*/images")), ids=lambda path: path.parent.name)
def test_a_data_folder_of_images_from_kafka_is_recovered(path, tmp_path):
    with opened(shutil.copytree(path, tmp_path / "data")) as store:
        assert_whole(store, path)
        digits = store.hosted("digits")
        assert (position := digits.cursors["kafka"].position) == KAFKA_POSITION
        assert place_in(position, "t").offsets == {0: 5}
        assert len(digits.waiting) == 1 and len(digits.sample.batch()) > 3
        assert store.hosted("rival").comparison.compared == 0
