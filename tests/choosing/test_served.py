import numpy as np
import pytest

from passonce import Model
from passonce_client import BadInput, Client, Conflict, NotFound, Producer
from tests.choosing.games import ITEMS, chance, contexts, log
from tests.processes import until


def client_of(service, name):
    return Client(str(service.http.base_url), name)


def asked(count, start=0):
    return [{"id": f"r{n}", "x": x, "candidates": ITEMS} for n, x in enumerate(contexts(count, start), start)]


def rewards(requests, answers, seed=0):
    random = np.random.default_rng(seed)
    return [
        {"id": request["id"], "y": int(random.random() < chance(request["x"], ITEMS[answer["choice"]]))}
        for request, answer in zip(requests, answers)
    ]


def test_choices_and_their_rewards_survive_a_kill(serve):
    client, requests = client_of(service := serve(), "ads"), asked(300)
    answers = client.choose_many(requests)
    told = rewards(requests, answers)
    client.learn_many(told[:200])
    service.restart()
    assert client.choose_many(requests[200:]) == [answer | {"version": 200} for answer in answers[200:]]
    client.learn_many(told[200:])
    (model := Model()).learn_decisions(
        request | reward | {"choice": answer["choice"], "probability": answer["probability"]}
        for request, reward, answer in zip(requests, told, answers)
    )
    assert client.choose(requests[0]["x"], ITEMS) == model.choose(requests[0]["x"], ITEMS) | {"version": 300}
    assert client.describe()["pending"] == 0


def test_a_retry_gets_the_same_candidate(service, name):
    client, many = client_of(service, name), [f"i{k}" for k in range(3000)]
    with pytest.raises(NotFound):
        client.choose({}, many)
    first = client.choose({}, many, id="r")
    client.learn_many(log(50))
    again = client.choose({}, many[::-1], id="r")
    assert (2999 - again["choice"], again["probability"]) == (first["choice"], pytest.approx(1 / 3000))
    with pytest.raises(Conflict, match="an id of its own"):
        client.choose({}, ["other"], id="r")
    with pytest.raises(BadInput, match="/choose"):
        client.predict({"segment": "s0"})


@pytest.mark.parametrize("default", [0, False])
def test_no_click_is_a_reward_of_0(service, name, default):
    client = client_of(service, f"{name}")
    client.create(pending={"seconds": 1, "default": default})
    client.choose_many(asked(4))
    client.label("r2", True)
    until(lambda: client.describe()["version"] == 4)
    assert client.describe()["metrics"]["reward"] == 0.25


def test_a_challenger_is_judged_by_what_it_would_have_earned(service, name):
    live, blind = client_of(service, name), client_of(service, f"{name}_blind")
    live.create(task="choice")
    blind.create(follows=name, max_features=1)
    for start in range(0, 2000, 50):
        live.learn_many(rewards(requests := asked(50, start), live.choose_many(requests), start))
    until(lambda: blind.describe()["version"] == 2000)
    found = blind.describe()["comparison"]
    assert found["examples"] == 2000 and found["gain_interval"][0] < found["gain"] < 0
    assert found["live"]["value"] == pytest.approx(live.describe()["metrics"]["value"])
    assert found["live"]["value_interval"][0] > 0.45


def test_a_stream_of_decisions_makes_a_new_model_choose(serve, broker):
    client = client_of(serve("--redis", broker.url), "default")
    for start in range(0, 300, 10):
        Producer(broker.url).learn_many(log(300)[start : start + 10])
    until(lambda: client.describe()["version"] == 300)
    (model := Model()).learn_decisions(log(300))
    assert client.describe()["metrics"] == model.metrics


def test_replicas_give_one_choice(serve, broker):
    one, other = (client_of(serve("--redis", broker.url, "--shared"), "ads") for _ in range(2))
    one.learn_many(log(100))
    requests = asked(40)
    answers = other.choose_many(requests, min_version=100)
    one.learn_many(log(100, seed=1))
    assert one.choose_many(requests) == [answer | {"version": 200} for answer in answers]
    one.learn_many(rewards(requests, answers))
    assert one.choose({"segment": "s0"}, ITEMS) == other.choose({"segment": "s0"}, ITEMS, min_version=240)
