"""Damaged files, a full disk and a learner that raises, each with its stated outcome."""

import errno
import fcntl
import os
import shutil
import subprocess
import sys

import pytest

from passonce import Model, limits, packing
from passonce import files as durable
from passonce.errors import BadInput, Conflict, DiskFull, Unavailable
from passonce.store import Store, events, journal, writer
from tests.examples import batch_of, clicks, trained
from tests.store.stores import bits, learn, opened, restore

ROWS = clicks(50)


@pytest.fixture
def killed(tmp_path):
    """A data folder as a kill leaves it. Each of two models has two checkpoints, and 30 examples after the second."""
    with opened(tmp_path / "live") as store:
        for name in ("m", "other"):
            for at in range(0, 50, 10):
                store.submit(name, learn(ROWS[at : at + 10])).result()
                if at < 20:
                    store.submit(name, events.Checkpoint()).result()
        return shutil.copytree(tmp_path / "live", tmp_path / "killed")


@pytest.fixture(autouse=True)
def no_checkpoints_by_the_clock(monkeypatch):
    monkeypatch.setattr(writer, "REPLAY_SECONDS", 1e9)


def files(folder, pattern):
    return sorted((folder / "models/m").glob(pattern))


def flip(path, share):
    data = bytearray(path.read_bytes())
    data[int(len(data) * share)] ^= 1
    path.write_bytes(data)


def damage(store):
    return [warning["detail"] for warning in store.hosted("m").model.warnings if warning["kind"] == "damage"]


def answers(model):
    return model.predict([row["x"] for row in ROWS])


@pytest.mark.parametrize("missing", [1, 100, 1000])
def test_a_torn_tail_is_dropped_and_logged(killed, caplog, missing):
    path = files(killed, "journal-*")[-1]
    os.truncate(path, path.stat().st_size - missing)
    with opened(killed) as store:
        assert bits(store) == trained(ROWS[:40]).to_bytes()
        store.submit("m", learn(ROWS[40:])).result()
    assert "torn journal tail" in caplog.text
    with opened(killed) as store:
        assert bits(store) == trained(ROWS).to_bytes()


def test_damage_in_the_middle_costs_one_record_and_says_so(killed):
    flip(files(killed, "journal-*")[-1], 0.5)
    for _ in range(2):
        with opened(killed) as store:
            assert answers(store.hosted("m").model) == answers(trained(ROWS[:30] + ROWS[40:]))
            assert len(damage(store)) == 1 and "10 examples were lost" in damage(store)[0]
    assert files(killed, "journal-*.damaged")


def test_a_whole_last_record_that_is_damaged_is_not_taken_for_a_torn_one(killed):
    flip(files(killed, "journal-*")[-1], 0.95)
    with opened(killed) as store:
        assert store.hosted("m").model.version == 40 and "the journal's last write" in damage(store)[0]


def test_a_bad_newest_checkpoint_loses_nothing(killed):
    flip(files(killed, "checkpoint-*")[-1], 0.5)
    with opened(killed) as store:
        assert answers(store.hosted("m").model) == answers(trained(ROWS))
        assert "0 examples were lost" in damage(store)[0]


def test_a_model_past_recovery_says_so_and_the_others_serve(killed):
    for path in files(killed, "checkpoint-*"):
        flip(path, 0.5)
    with opened(killed) as store:
        assert bits(store, "other") == trained(ROWS).to_bytes()
        with pytest.raises(Unavailable, match="could not be recovered"):
            store.submit("m", learn(ROWS)).result()
        store.submit("m", restore(trained(ROWS))).result()
    with opened(killed) as store:
        assert bits(store) == trained(ROWS).to_bytes()
    assert len(files(killed, "checkpoint-*.damaged")) == 2


def test_a_later_release_s_journal_is_refused_and_left_as_it_is(killed):
    path = files(killed, "journal-*")[-1]
    record = b"".join(packing.pack({}, journal.RECORD, journal.RECORD_VERSION + 1))
    path.write_bytes(data := journal.HEAD.pack(journal.MAGIC, 0, len(record)) + record)
    with opened(killed) as store, pytest.raises(Unavailable, match="upgrade"):
        store.hosted("m")
    assert path.read_bytes() == data


@pytest.mark.parametrize("failing", [(os, "pwrite"), (durable, "sync")])
def test_a_full_disk_learns_nothing_and_heals(tmp_path, failing):
    real = getattr(*failing)

    def full(*arguments):
        patch.undo()
        real(*arguments)
        raise OSError(errno.ENOSPC, "No space left on device")

    with opened(tmp_path / "live") as store:
        store.submit("rival", events.Create({"follows": "m"})).result()
        store.submit("m", learn(ROWS[:10])).result()
        store.submit("rival", events.Expire(0)).result()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(*failing, full)
            assert isinstance(store.submit("m", learn(ROWS[10:40], "key")).exception(), DiskFull)
        store.submit("rival", events.Expire(0)).result()
        assert store.hosted("rival").model.version == 10
        shutil.copytree(tmp_path / "live", tmp_path / "full")
        assert bits(store) == trained(ROWS[:10]).to_bytes()
        store.submit("m", learn(ROWS[10:20], "key")).result()
        store.submit("rival", events.Expire(0)).result()
        assert store.hosted("rival").model.version == 20
        shutil.copytree(tmp_path / "live", tmp_path / "healed")
    for folder, count in (("full", 10), ("healed", 20)):
        with opened(tmp_path / folder) as store:
            assert bits(store) == trained(ROWS[:count]).to_bytes()


def test_an_example_that_makes_the_learner_raise_is_refused_alone(tmp_path, monkeypatch):
    real = Model.learn_checked

    def brittle(self, batch, *rest, **options):
        losses = real(self, batch, *rest, **options)
        assert 13 not in batch.weights
        return losses

    rows = [*ROWS[:19], ROWS[19] | {"weight": 13}, *ROWS[20:30]]
    wanted = trained(ROWS[:10] * 2 + ROWS[20:30]).to_bytes()
    monkeypatch.setattr(Model, "learn_checked", brittle)
    with opened(tmp_path) as store:
        store.submit("m", learn(ROWS[:10])).result()
        first, poison, last = store.submit("m", events.Learn(batch_of(rows), [events.Part(10)] * 3)).result()
        assert (first["version"], type(poison), last["version"]) == (20, BadInput, 30)
        assert bits(store) == wanted
    with opened(tmp_path) as store:
        assert bits(store) == wanted


def test_an_example_that_raises_in_recovery_does_not_wedge_it(killed, monkeypatch):
    real, fatal = Model.learn_checked, ROWS[35]["x"]["age"]
    wanted = answers(trained(ROWS[:30] + ROWS[40:]))
    monkeypatch.setattr(
        Model,
        "learn_checked",
        lambda self, batch, *rest: 1 / 0 if fatal in batch.x.values else real(self, batch, *rest),
    )
    with opened(killed) as store:
        assert answers(store.hosted("m").model) == wanted
        assert "left out" in damage(store)[0]


def test_the_journal_and_the_checkpoints_are_pruned(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "SEGMENT_BYTES", 20_000)
    with opened(tmp_path) as store:
        store.submit("m", learn(ROWS)).result()
        store.submit("m", events.Keep("20200101T000000-00000001", "requested")).result()
        for _ in range(60):
            store.submit("m", learn(ROWS)).result()
            assert store.writers["m"].folder.journal_bytes() < 50_000
        assert len(files(tmp_path, "checkpoint-*")) == 2 and len(files(tmp_path, "snapshots/*")) == 1


def test_only_the_latest_idempotency_keys_are_remembered(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "IDEMPOTENCY_KEYS", 3)
    with opened(tmp_path) as store:
        versions = [store.submit("m", learn(ROWS[:1], key)).result()[0]["version"] for key in "abcadca"]
    assert versions == [1, 2, 3, 1, 4, 3, 5]


def test_a_folder_has_one_owner(tmp_path):
    with opened(tmp_path), pytest.raises(Conflict, match="another server"):
        Store(tmp_path)


def test_names_that_differ_in_case_have_folders_that_differ_in_more(tmp_path):
    with opened(tmp_path) as store:
        for name in ("Ads", "ads"):
            store.submit(name, learn(ROWS)).result()
    assert len({path.name.lower() for path in (tmp_path / "models").iterdir()}) == 2
    with opened(tmp_path) as store:
        assert store.names() == ["Ads", "ads"]


def test_models_are_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MODELS", 2)
    with opened(tmp_path) as store:
        for name in "ab":
            store.submit(name, events.Create({})).result()
        with pytest.raises(Conflict, match="limit"):
            store.check_new("c")
        store.submit("a", events.Delete()).result()
        store.check_new("c")


def test_a_write_that_cannot_be_taken_back_is_not_said_to_be_lost(tmp_path):
    def failing(number):
        def fail(*_):
            raise OSError(number, os.strerror(number))

        return fail

    with opened(tmp_path / "live") as store:
        store.submit("m", learn(ROWS[:10])).result()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(durable, "sync", failing(errno.EIO))
            patch.setattr(os, "ftruncate", failing(errno.EROFS))
            first, second = (store.submit("m", learn(ROWS[10:], key)).exception() for key in "ab")
        assert "may or may not" in first.detail and "nothing was stored" in second.detail
        shutil.copytree(tmp_path / "live", tmp_path / "killed")
    for folder in ("live", "killed"):
        with opened(tmp_path / folder) as store:
            store.submit("m", learn(ROWS[10:], "a")).result()
            assert bits(store) == trained(ROWS).to_bytes()


DYING = """
import os, sys, pathlib
from passonce import Model
from passonce.store import Store
real = Model.learn_checked
Model.learn_checked = lambda self, batch, *rest: os._exit(9) if 13 in batch.weights else real(self, batch, *rest)
Store(pathlib.Path(sys.argv[1])).recover()
"""


def test_a_record_that_keeps_killing_recovery_is_set_aside(tmp_path):
    with opened(tmp_path / "live") as store:
        fatal = events.Streamed("redis", {"entry": "7-0"}, [learn([ROWS[0] | {"weight": 13}])])
        for name, event in [("m", learn(ROWS[:10])), ("m", fatal), ("m", learn(ROWS[10:])), ("other", learn(ROWS))]:
            store.submit(name, event).result()
        killed = shutil.copytree(tmp_path / "live", tmp_path / "killed")
    assert [subprocess.run([sys.executable, "-c", DYING, killed]).returncode for _ in range(3)] == [9, 9, 0]
    with opened(killed) as store:
        assert answers(store.hosted("m").model) == answers(store.hosted("other").model) == answers(trained(ROWS))
        assert "set aside; 1 examples were lost" in damage(store)[0] and files(killed, "journal-*.damaged")
        assert store.hosted("m").cursors["redis"].position == {"entry": "7-0"}


def test_all_that_is_stored_is_for_its_owner_alone(tmp_path):
    with opened(tmp_path / "data") as store:
        for event in (learn(ROWS), events.Keep("20200101T000000-00000001", "requested"), *[events.Checkpoint()] * 3):
            store.submit("m", event).result()
    assert {path.stat().st_mode & 0o077 for path in tmp_path.rglob("*")} == {0}


def test_saving_keeps_a_file_s_mode_and_writes_through_a_link(tmp_path):
    file, link = tmp_path / "model", tmp_path / "latest"
    Model().save(file)
    assert file.stat().st_mode & 0o777 == 0o600
    file.chmod(0o640)
    link.symlink_to("model")
    trained(ROWS).save(link)
    assert link.is_symlink() and (Model.load(file).version, file.stat().st_mode & 0o777) == (50, 0o640)


def test_where_fsync_stops_at_the_drive_s_cache_a_full_sync_is_asked_for(tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: asked.append(command))
    Model().save(tmp_path / "model")
    assert asked == [51]


def test_examples_whose_record_cannot_be_made_are_not_left_in_the_model(tmp_path):
    with opened(tmp_path) as store:
        store.submit("m", learn(ROWS[:10])).result()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(packing, "pack", lambda *_: bytes(2**62))
            assert isinstance(store.submit("m", learn(ROWS[10:40])).exception(), Unavailable)
        assert bits(store) == trained(ROWS[:10]).to_bytes()
