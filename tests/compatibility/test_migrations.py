import pytest

from passonce import BadSnapshot, migrations, packing
from passonce.migrations import FORMAT, RECORD, SNAPSHOT


def opened(state, kind, version):
    return packing.unpack(b"".join(packing.pack(state, kind, version)), kind, FORMAT)[0].state


@pytest.fixture(autouse=True)
def steps(monkeypatch):
    for name in ("OF_MODEL", "OF_CHECKPOINT", "OF_RECORD"):
        monkeypatch.setattr(migrations, name, [lambda state, name=name: state["ran"].append(name)])


@pytest.mark.parametrize(
    ("kind", "state", "expected"),
    [
        (SNAPSHOT, {"spec": {}}, ["OF_MODEL"]),
        (SNAPSHOT, {"spec": {}, "slot": {}}, ["OF_MODEL", "OF_CHECKPOINT"]),
        (SNAPSHOT, {"slot": {}}, ["OF_CHECKPOINT"]),
        (RECORD, {"events": {}}, ["OF_RECORD"]),
    ],
)
def test_only_format_1_is_migrated(kind, state, expected):
    assert opened(state | {"ran": []}, kind, 1)["ran"] == expected
    assert opened(state | {"ran": []}, kind, FORMAT)["ran"] == []


@pytest.mark.parametrize("state", [{"spec": {}}, {"spec": {}, "ran": 3}])
def test_a_tree_that_a_migration_trips_on_is_a_bad_snapshot(state):
    with pytest.raises(BadSnapshot, match="malformed"):
        opened(state, SNAPSHOT, 1)
