"""Models are put away, loaded on demand, and kept within their memory."""

import shutil
import time

import pytest

from passonce import store as stores
from passonce.errors import TooLarge, Unavailable
from passonce.store import events
from tests.examples import batch_of, clicks, trained
from tests.processes import until
from tests.store.stores import bits, learn, opened

ROWS = clicks(60)


def loaded(store):
    store.tidy()
    return [name for name, writer in store.writers.items() if writer.hosted]


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    for name, value in {"IDLE_SECONDS": 0, "BYTES_A_SECOND": 1e12, "RECENT": 1}.items():
        monkeypatch.setattr(stores, name, value)


def test_an_idle_model_is_put_away_and_comes_back_whole(tmp_path):
    with opened(tmp_path / "live") as store:
        store.submit("rival", events.Create({"follows": "m"})).result()
        store.submit("m", learn(ROWS[:30], "key")).result()
        store.submit("m", events.Remember(batch_of([{"id": "r", "x": {}}], False), [{"y": None}], 5.0)).result()
        described = bytes(store.writers["m"].describe())
        time.sleep(0.1)
        store.submit("other", learn(ROWS)).result()
        until(lambda: len(loaded(store)) == 1 and not store.writers["m"].hosted)
        shutil.copytree(tmp_path / "live", tmp_path / "killed")
    with opened(tmp_path / "killed") as store:
        idle = store.writers["m"]
        assert (bytes(idle.describe()), idle.summary.expires, idle.hosted) == (described, 3605, None)
        for rows, key in ((ROWS[:30], "key"), (ROWS[30:], "another")):
            store.submit("m", learn(rows, key)).result()
        assert bits(store) == trained(ROWS).to_bytes() and len(store.hosted("m").waiting) == 1
        until(lambda: store.writers["rival"].summary.followed == 60)
        assert store.hosted("rival").describe()["comparison"]["examples"] == 60


def test_a_summary_from_before_the_last_write_is_not_believed(tmp_path):
    with opened(tmp_path / "live") as store:
        store.submit("m", learn(ROWS[:30])).result()
        until(lambda: loaded(store) and (tmp_path / "live/models/m/summary.json").exists())
        store.submit("m", learn(ROWS[30:])).result()
        shutil.copytree(tmp_path / "live", tmp_path / "killed")
    with opened(tmp_path / "killed") as store:
        assert b'"version":60' in bytes(store.writers["m"].describe())


def test_others_make_way_for_a_model_that_grows_unless_it_could_never_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(stores, "RECENT", 10)
    with opened(tmp_path) as store:
        store.memory = 100 * 2**20
        for name in "abc":
            store.submit(name, learn(ROWS)).result()
        until(lambda: loaded(store) and all(writer.summary.bytes for writer in store.writers.values()))
        for name in "ab":
            store.make_room(name, 0, 40 * 2**20)
        with pytest.raises(TooLarge, match="room for 50 MB"):
            store.make_room("c", 0, 60 * 2**20)
        with pytest.raises(Unavailable):
            store.make_room("c", 0, 40 * 2**20)
        until(lambda: "a" not in loaded(store))
        store.make_room("c", 0, 40 * 2**20)
        assert bits(store, "a") == trained(ROWS).to_bytes()
