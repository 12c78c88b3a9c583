"""Going back: how far it overshoots, what it gives, and the disk that it takes."""

import random
import shutil
from itertools import pairwise

import pytest

from passonce import Model, limits
from passonce.store import events, recovery, snapshots, writer
from tests.examples import clicks, trained
from tests.store.stores import learn, opened, restore

ROWS = clicks(30_000)
SPEC = {"learner": "sgd"}


def teach(store, sizes):
    rng, at = random.Random(0), 0
    store.submit("m", events.Create(SPEC)).result()
    while at < len(ROWS):
        size = rng.choice(sizes)
        store.submit("m", learn(ROWS[at : at + size])).result()
        at += size


def past(store, point):
    return recovery.snapshot(store.writers["m"].folder, store.hosted("m"), point.id)


@pytest.mark.parametrize(("sizes", "segment"), [((1, 30, 700), 100_000), ((30_000,), 10**8), ((100, 9000), 300_000)])
def test_going_back_overshoots_by_at_most_a_quarter_through_a_kill(tmp_path, monkeypatch, sizes, segment):
    monkeypatch.setattr(writer, "SEGMENT_BYTES", segment)
    with opened(tmp_path / "live") as store:
        teach(store, sizes)
        shutil.copytree(tmp_path / "live", tmp_path / "killed")
    with opened(tmp_path / "killed") as store:
        store.hosted("m")
        points = store.writers["m"].folder.history.points
        assert points[0].version == 0 and len(points) < 120
        for earlier, later in pairwise([*(point.version for point in points), len(ROWS)]):
            assert later - earlier <= (len(ROWS) - later) / 4 + 1000
        for point in points[1::7]:
            assert past(store, point) == trained(ROWS[: point.version], **SPEC).to_bytes()
        assert past(store, points[0]) == Model(SPEC).to_bytes()


def test_a_budget_of_disk_makes_it_sparser(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_BYTES", 50_000)
    monkeypatch.setattr(limits, "HISTORY_BYTES", 5 * len(trained(ROWS, **SPEC).to_bytes()))
    with opened(tmp_path) as store:
        teach(store, (500,))
        assert (
            0 < sum(path.stat().st_size for path in (tmp_path / "models/m/history").iterdir()) <= limits.HISTORY_BYTES
        )
        for point in store.writers["m"].folder.history.points:
            assert Model.from_bytes(past(store, point)).version == point.version
        store.submit("m", events.Delete()).result()
    assert not list((tmp_path / "models/m/history").iterdir())


def test_the_snapshots_that_undo_restores_thin_out_and_those_asked_for_stay(tmp_path):
    with opened(tmp_path) as store:
        store.submit("m", learn(ROWS[:50])).result()
        asked = store.submit("m", events.Keep(snapshots.new_id(), "requested")).result().snapshot
        event, rollbacks = restore(trained(ROWS[:50])), []
        for _ in range(30):
            event.rollback = snapshots.new_id()
            rollbacks.append(store.submit("m", event).result())
        kept = store.writers["m"].folder.kept.list()
    assert kept[0] == asked and kept[-8:] == rollbacks[-8:] and len(kept) < 13
