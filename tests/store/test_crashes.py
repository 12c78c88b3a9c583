"""A crash at every step of every kind of write, compared with a run that never crashed."""

import shutil

import pytest

from passonce.store import events
from tests.examples import batch_of, clicks, trained
from tests.store.disk import Disk, lay_out
from tests.store.stores import learn, opened, restore

ROWS = clicks(60)
KEPT = "20200101T000000-00000001"


def script():
    waiting = batch_of([{"id": "r1", "x": ROWS[50]["x"]}], labelled=False)
    return [
        events.Create({"learner": "sgd"}),
        learn(ROWS[:10], "a"),
        events.Keep(KEPT, "requested"),
        events.Remember(waiting, [{"y": True, "proba": {"true": 0.6, "false": 0.4}}], 1000.0),
        events.Checkpoint(),
        learn([{"id": "r1", "y": True}], "b"),
        events.Streamed("redis", {"entry": "5-0", "count": 5, "origin": "1-0 x"}, [learn(ROWS[10:15])]),
        events.Checkpoint(),
        restore(trained(ROWS[20:30])),
        learn(ROWS[30:40], "c"),
        events.Discard(KEPT),
        events.Keep(KEPT.replace("1T", "2T"), "requested"),
        events.Delete(),
        learn(ROWS[40:50], "d"),
    ]


def all_of(store):
    """Everything that a user could see."""
    if "m" not in store.writers:
        return None, {}, {}, [], {}
    hosted, folder = store.writers["m"].hosted, store.writers["m"].folder
    kept = {each["id"]: folder.snapshot(each["id"]) for each in folder.kept.list()}
    return (
        hosted.model and hosted.model.to_bytes(),
        hosted.cursors,
        dict(hosted.replies),
        list(hosted.waiting.entries),
        kept,
    )


def test_a_crash_at_any_step_loses_nothing_that_was_acknowledged(tmp_path, monkeypatch):
    root, crashes, states = tmp_path / "calm", {}, []
    root.mkdir()

    def note(disk):
        for image in disk.images():
            crashes.setdefault((len(states) - 1, tuple(sorted(image.items()))))

    with pytest.MonkeyPatch.context() as patch:
        disk = Disk(root, patch, lambda disk: states and note(disk))
        with opened(root) as store:
            states.append(all_of(store))
            for event in script():
                store.submit("m", event).result()
                states.append(all_of(store))
                note(disk)
        disk.close()

    outcomes = set()
    for acknowledged, image in crashes:
        lay_out(dict(image), root, folder := tmp_path / "crashed")
        with opened(folder) as store:
            found = all_of(store)
            assert found in states[acknowledged : acknowledged + 2], f"after {acknowledged} events"
            done = acknowledged + (found != states[acknowledged])
            outcomes.add(done - acknowledged)
            assert not (found[0] and any(w["kind"] == "damage" for w in store.hosted("m").model.warnings))
            for event in script()[done:]:
                store.submit("m", event).result()
            assert all_of(store) == states[-1]
        shutil.rmtree(folder)
    assert len(crashes) > 60 and outcomes == {0, 1}, "the crashes must fall on both sides of each write"
