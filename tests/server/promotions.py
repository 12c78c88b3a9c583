"""One story of a promotion and two roll-backs, to be told on servers of each kind while a stream feeds them."""

import json

from tests.examples import clicks, trained
from tests.processes import ok, until

ROWS = clicks(600)
RIVAL = {"learner": "sgd", "task": "classification"}


def promote_and_roll_back(servers, broker, name, bits):
    """The first server is asked for the changes, and the last for what came of them. `bits` gives the live model's."""
    asked, other, rival = servers[0], servers[-1], f"{name}.2"

    def produce(start, stop):
        for at in range(start, stop, 20):
            broker.client.xadd(f"passonce:learn:{name}", {"data": json.dumps(ROWS[at : at + 20])})

    def compared(examples):
        return until(lambda: (found := other.describe(rival)["comparison"])["examples"] == examples and found)

    def restore(snapshot):
        return ok(asked.http.post(f"/models/{name}/restore", params={"snapshot": snapshot["id"]}))["rollback"]

    asked.create(name, {})
    produce(0, 200)
    for server in servers:
        server.reach(name, 200)
    other.create(rival, RIVAL | {"follows": name})
    refused = asked.http.post(f"/models/{rival}/promote")
    assert refused.status_code == 409 and "learned nothing" in refused.text
    assert bits() == trained(ROWS[:200]).to_bytes()

    produce(200, 400)
    assert compared(200)["offset"] == 200
    promotion = ok(asked.http.post(f"/models/{rival}/promote"))["rollback"]
    compared(0)
    produce(400, 500)
    twins = compared(100)
    assert twins["offset"] == 0 and twins["challenger"] == twins["live"]
    assert bits() == trained(ROWS[200:500], **RIVAL).to_bytes()

    undoing = restore(promotion)
    compared(0)
    produce(500, 600)
    assert compared(100)["offset"] == 100
    assert bits() == trained(ROWS[:400] + ROWS[500:]).to_bytes()  # the stream is not read again
    restore(undoing)
    assert bits() == trained(ROWS[200:500], **RIVAL).to_bytes()
