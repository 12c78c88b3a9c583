import math
import random

import pytest

from passonce import Model, limits
from passonce.state import Stored
from passonce.store import events
from passonce.store.hosted.waiting import Waiting
from tests.examples import batch_of, clicks, trained
from tests.store.stores import learn, opened

ROWS = clicks(900)
ASKED = [{"id": f"r{n}", "x": row["x"]} for n, row in enumerate(ROWS)]
TOLD = [{"id": f"r{n}", "y": row["y"]} for n, row in enumerate(ROWS)]


def same_answers(service, name, rows, **spec):
    return service.predict(name, ROWS[:20])["predictions"] == trained(rows, **spec).predict(
        [row["x"] for row in ROWS[:20]]
    )


def test_a_label_is_learned_once_and_survives_a_kill(serve):
    service = serve()
    service.predict("default", ASKED)
    service.learn("default", TOLD[:400])
    service.restart()
    for labels in ([TOLD[500], TOLD[0]], [TOLD[500], TOLD[500]], [TOLD[500], {"id": "nobody", "y": True}]):
        assert service.http.post("/learn", json=labels).status_code == 422
    assert service.describe("default")["pending"] == 500
    service.learn("default", TOLD[:399:-1])
    assert same_answers(service, "default", ROWS[:400] + ROWS[:399:-1])


def test_ids_expire_to_the_default_oldest_first(service, name):
    service.create(name, {"pending": {"seconds": 0.2, "default": False}, "horizon": 400})
    service.learn(name, ROWS[:100])
    service.predict(name, ASKED[100:])
    service.reach(name, len(ROWS))
    assert same_answers(service, name, ROWS[:100] + [row | {"y": False} for row in ROWS[100:]], horizon=400)
    assert service.http.post(f"/learn?model={name}", json=TOLD[100]).status_code == 422


def test_the_metrics_score_what_was_served(service, name):
    service.learn(name, ROWS[:20])
    served = service.predict(name, ASKED[0])["proba"]["true"]
    service.learn(name, ROWS[20:])
    before = service.describe(name)["metrics"]["log_loss"] * len(ROWS)
    service.learn(name, {"id": "r0", "y": True})
    assert service.describe(name)["metrics"]["log_loss"] * (len(ROWS) + 1) - before == pytest.approx(-math.log(served))


def test_waiting_takes_bounded_space(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PENDING_BYTES", 100_000)
    with opened(tmp_path) as store:
        store.submit("m", events.Create({})).result()
        store.submit("m", events.Remember(batch_of(ASKED, labelled=False), [{"y": None}] * len(ASKED), 0.0)).result()
        hosted = store.hosted("m")
        assert 50 < len(hosted.waiting) < 100 and list(hosted.waiting.entries)[-1] == "r899"
        assert (hosted.model.version, hosted.model.warnings[0]["kind"]) == (0, "pending")


def test_the_waiting_room_agrees_with_a_dict():
    rng, waiting, twin = random.Random(0), Waiting(), {}
    for _ in range(40):
        rows = [{"id": f"r{rng.randrange(700)}", "x": rng.choice(ROWS)["x"]} for _ in range(rng.choice([1, 30, 400]))]
        waiting.add(batch_of(rows, labelled=False), [{"y": None}] * len(rows), [0.0] * len(rows), [0] * len(rows))
        for row in rows:
            twin.pop(row["id"], None)
            twin[row["id"]] = row
        gone = rng.sample(list(twin), rng.randrange(len(twin)))
        waiting.remove(gone, 0)
        twin = {id_: row for id_, row in twin.items() if id_ not in gone}
        if rng.random() < 0.3:
            state, waiting = waiting.state(), Waiting()
            waiting.restore(Stored(state))
        found, wanted = waiting.rows(list(waiting.entries)), batch_of(list(twin.values()), labelled=False)
        assert (found.ids, found.x.values.tolist()) == (wanted.ids, wanted.x.values.tolist())
        assert found.x.keys.tolist() == wanted.x.keys.tolist()


def test_the_learner_is_told_how_late_each_label_is_through_a_restart(tmp_path, monkeypatch):
    real, told = Model.learn_checked, []

    def watched(self, batch, served=None, task=None, delays=None):
        told.extend([] if delays is None else delays.tolist())
        return real(self, batch, served, task, delays)

    with opened(tmp_path) as store:
        store.submit("m", learn(ROWS[:10])).result()
        for asked, version in ((ASKED[:2], 7), (ASKED[2:3], 10)):
            store.submit(
                "m", events.Remember(batch_of(asked, False), [{"y": None}] * len(asked), 0.0, version)
            ).result()
    monkeypatch.setattr(Model, "learn_checked", watched)
    with opened(tmp_path) as store:
        store.submit("m", learn([TOLD[2], ROWS[20], TOLD[0], TOLD[1]])).result()
    assert told == [1, 0, 6, 7]
