"""Quantiles and sets of labels over HTTP, through a stream, with the client and on the command line."""

import json

import pytest

from passonce import Model
from passonce_client import BadInput, Client, Producer
from tests.cli.test_commands import run

CSV = "text,topics\n" + 'wheat crop,"grain,wheat"\ncorn crop,corn|grain\nbank rate,\nwheat price,"wheat, grain"\n' * 20


def test_late_sets_are_scored_as_served_and_survive_a_kill(serve):
    service = serve()
    service.learn("news", [{"x": "wheat crop", "y": ["grain", 7]}, {"x": "bank rate", "y": []}] * 20)
    service.http.delete("/models/news/metrics")
    assert set(service.predict("news", {"id": "r1", "x": "wheat crop"})["y"]) == {"grain", 7}
    service.learn("news", [{"x": "wheat crop", "y": []}] * 60)
    service.restart()
    assert service.predict("news", {"x": "wheat crop"})["y"] == []
    service.http.delete("/models/news/metrics")
    service.learn("news", {"id": "r1", "y": [7, "grain"]})
    assert service.describe("news")["metrics"]["micro_f1"] == 1
    service.http.patch("/models/news", json={"threshold": 0})
    assert len(service.predict("news", {"x": "bank rate"})["y"]) == 2


def test_train_send_and_a_stream_give_one_model(serve, broker, tmp_path):
    service, path, out = serve("--redis", broker.url), tmp_path / "news.csv", tmp_path / "news.passonce"
    path.write_text(CSV)
    options = f"{path} --label topics --task multilabel"
    run(f"train {options} --out {out}")
    run(f"send {options} --url {service.url} --model sent")
    service.create("streamed", {})
    run(f"send {options} --redis {broker.url} --model streamed")
    service.reach("streamed", 80)
    wanted = Model.load(out).predict({"text": "wheat crop"})
    assert set(wanted["y"]) == {"grain", "wheat"}
    for name in ("sent", "streamed"):
        assert service.predict(name, {"x": {"text": "wheat crop"}}) == wanted | {"version": 80}
    assert json.loads(run(f"test {out} {path}").stdout)["micro_f1"] == 1
    run(f"send {path} --url {service.url} --model sent")
    Producer(broker.url, "streamed").learn({"text": "oat crop"}, {"grain"})
    service.reach("streamed", 81)


def test_quantiles_are_the_same_by_every_road(service, name, tmp_path):
    path, out = tmp_path / "rents.csv", tmp_path / "rents.passonce"
    path.write_text("rooms,y\n" + "".join(f"{n % 5},{n % 5 * 300 + n * 37 % 101 + 0.5}\n" for n in range(300)))
    run(f"train {path} --out {out}")
    run(f"send {path} --url {service.url} --model {name}")
    wanted = Model.load(out).predict({"rooms": 0}, quantiles=[0.05, 0.95])
    assert [*wanted["quantiles"]] == ["0.05", "0.95"]
    assert json.loads(run(f"predict {out} {path} --quantiles 0.05,0.95").stdout.splitlines()[0]) == wanted
    with Client(service.url, name) as client:
        assert client.predict({"rooms": 0}, quantiles=[0.95, 0.05]) == wanted | {"version": 300}
        assert client.predict_many([{"rooms": 0}], quantiles="0.05,0.95") == [wanted | {"version": 300}]
        with pytest.raises(BadInput, match="between 0 and 1"):
            client.predict({"rooms": 0}, quantiles=95)
