"""Dies at each write and sync of a seeded script of events, drops what was not synced, and compares with a calm run."""

import functools
import os
import random
import shutil
from collections import Counter
from itertools import count

import pytest

from passonce import Model, files
from passonce.store import events, history, recovery
from tests.examples import batch_of, clicks, trained
from tests.store.disk import Disk, lay_out
from tests.store.stores import learn, opened, restore


@functools.cache
def script(seed):
    """Every kind of write, in an order of the seed's."""
    rng, rows, numbers = random.Random(seed), iter(clicks(400, seed)), count(1)
    spec = {"learner": rng.choice(["sgd"] * 6 + ["2sgd", "auto"])}

    def some():
        return [next(rows) for _ in range(rng.randint(1, 20))]

    def new_id():
        return f"20200101T000000-{next(numbers):08}"

    asked, kept = batch_of([{"id": "r1", "x": next(rows)["x"]}], labelled=False), new_id()
    restored = restore(trained(some(), **spec))
    restored.rollback = new_id()
    threads = [
        [events.Keep(kept, "requested"), events.Discard(kept), events.Keep(new_id(), "requested")],
        [events.Remember(asked, [{"y": None}], 1000.0), learn([{"id": "r1", "y": True}], "late")],
        [events.Streamed("redis", {"entry": f"{n}-0"}, [learn(some())]) for n in (1, 2)],
        [learn(some(), key) for key in "ab"],
        [events.Checkpoint()] * 3,
        [restored, events.Patch({"pending": {"seconds": 60}})],
    ]
    turns = [thread for thread in threads for _ in thread]
    rng.shuffle(turns)
    return [events.Create(spec), *(thread.pop(0) for thread in turns), events.Delete(), learn(some(), "c")]


def all_of(store):
    """Everything that a user could see."""
    if "m" not in store.writers:
        return None, {}, {}, [], {}
    hosted, folder = store.writers["m"].loaded(), store.writers["m"].folder
    kept = {each["id"]: folder.kept.path(each["id"]).read_bytes() for each in folder.kept.list()}
    return (
        hosted.model and hosted.model.to_bytes(),
        hosted.cursors,
        dict(hosted.replies),
        list(hosted.waiting.entries),
        kept,
    )


def crash(seed, scratch, most=None):
    """Counts the crashes by whether the event under way outlived them."""
    root, crashes, states = scratch / f"calm{seed}", {}, []
    root.mkdir()

    def note(disk):
        for image in disk.images():
            crashes.setdefault((len(states) - 1, tuple(sorted(image.items()))))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(history, "STEP", 10)
        patch.setattr(history, "SLACK", 20)
        disk = Disk(root, patch, lambda disk: states and note(disk))
        with opened(root) as store:
            states.append(all_of(store))
            for n, event in enumerate(script(seed)):
                store.submit("m", event).result()
                if n % 4 == 3:
                    writer = store.writers["m"]
                    writer.submit(lambda writer=writer: writer.rest(put_away=True)).result()
                states.append(all_of(store))
                note(disk)
        disk.close()

    outcomes = Counter()
    with pytest.MonkeyPatch.context() as patch:  # nothing crashes from here on
        patch.setattr(files, "sync", lambda _: None)
        patch.setattr(os, "fsync", lambda _: None)
        for acknowledged, image in random.Random(seed).sample(list(crashes), min(most or len(crashes), len(crashes))):
            lay_out(dict(image), root, scratch / "crashed")
            outcomes[_go_on(seed, scratch / "crashed", states, acknowledged)] += 1
            shutil.rmtree(scratch / "crashed")
    return outcomes


def _go_on(seed, folder, states, acknowledged):
    with opened(folder) as store:
        found = all_of(store)
        assert found in states[acknowledged : acknowledged + 2], f"seed {seed}, after {acknowledged} events"
        if found[0]:
            writer = store.writers["m"]
            assert not any(warning["kind"] == "damage" for warning in writer.hosted.model.warnings)
            for point in writer.folder.history.points:
                past = recovery.snapshot(writer.folder, writer.hosted, point.id)
                assert Model.from_bytes(past).version == point.version
        done = acknowledged + (found != states[acknowledged])
        for event in script(seed)[done:]:
            store.submit("m", event).result()
        assert all_of(store) == states[-1], f"seed {seed}, going on after {done} events"
    return done > acknowledged
