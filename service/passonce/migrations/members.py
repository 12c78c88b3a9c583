"""`auto` and `2sgd` were a pipeline, and are now members and a blend, whose first weights give the same answers."""

import numpy as np

from passonce.state import State

CLEAR_LEAD = 10.0  # the nats by which a tracker had to lead, to answer
SEEN, COUNT, MEAN, DEVIATION, TARGET = 0, 0, 1, 5, 2  # places in the metrics of format 1


def split_pipeline(state: State) -> None:
    learner, name = state["learner"], state["spec"]["learner"]
    if name not in ("auto", "2sgd") or "estimator" not in learner:
        return
    old, classes = learner["estimator"], len(learner["classes"])
    t, outputs = old["examples"] - old["repeats"], classes if classes > 2 else 1
    learner["estimator"] = new = {
        "warm_up": old["warm_up"],
        "delays": {"mean": 0.0, "count": 0, "new_sum": 0, "new_count": 0},
        "examples": t,
        "epoch": 0,
        "epoch_end": t,
        "horizon": 1,
        "blend": _blend(old, 8 if name == "auto" else 2, t),
        "base_rate": _base_rate(old, learner["metrics"], classes),
        "filter": _filter(old),
    }
    if not classes:
        learner["intervals"] = _intervals(new["base_rate"]["summary"], learner["vocabulary"]["keys"].size)
    if name == "auto":
        new["trackers"] = {"noises": old["trackers"]["trackers"]["noise"], "offsets": old["trackers"]["offsets"]}
        new["forests"] = {"forked": False, "due": 0}
        new["codes"] = {
            "fields": {"column": np.zeros(1, np.int64), "highest": np.zeros(1)},
            "savings": np.zeros((1, 7)),
            "precisions": np.zeros((3, 1)),
            "forked": False,
            "table": {
                "keys": np.zeros(1, np.uint64),
                "epochs": np.zeros(1, np.int32),
                "values": np.zeros((1, 3, 2 * min(outputs, 64)), np.float32),
            },
        }


def _blend(old: State, size: int, t: int) -> State:
    """The leader's temperature is the weight of the base rate, of the filter, and of the tracker that answered."""
    race, trackers, weights = old["race"], old["trackers"]["trackers"], np.zeros(size)
    leader = int(race["standing"]["leader"][0])
    weights[:2], noise = race["scores"]["temperature"][leader], race["runners"][str(leader)]["noise"]
    if trackers["lead"].max(initial=0) > CLEAR_LEAD:
        best = int(trackers["lead"].argmax())
        weights[2 + best] = weights[0]
        noise = trackers["noise"][[best]] * (1 + old["trackers"]["offsets"]["variance"][best, 0, 0])
    progress = {"age": np.array([t]), "loss": np.zeros(1), "noise": noise}
    sums = {"slopes": np.zeros(size), "curvatures": np.zeros((size, size)), "progress": progress}
    return {"weights": weights, "past": np.zeros((0, size)), **sums}


def _base_rate(old: State, metrics: State, classes: int) -> State:
    centre, scale, counts = old["units"]["centre"], old["units"]["scale"], np.zeros(0)
    summary = {"centre": centre, "scale": scale, "unit_weight": old["units"]["weight"], "ties": old["ties"]}
    summary |= {"usual_weight": old["race"]["standing"]["usual_weight"][0], "last": 0, "surprise": 0}
    if classes:
        counts = np.pad(metrics["classes"][:, SEEN].astype(float), (0, max(2 - classes, 0)))
        summary |= {"mass": counts.sum(), "mean": 0, "deviation": 1, "lowest": 0, "highest": 0}
    else:
        sums, latest = metrics["sums"].tolist(), metrics["tally"]["latest"][TARGET]
        forgotten, mean = sums[COUNT] > latest.size, (sums[MEAN] - centre) / scale
        summary |= {"mass": sums[COUNT], "mean": mean if abs(mean) < 100 else 0}
        summary |= {"deviation": min(max(sums[DEVIATION] / sums[COUNT] / scale, 1), 100)}
        summary |= {"lowest": -int(forgotten or latest.min() < 0), "highest": forgotten or latest.max() > 0}
    return {"summary": {name: np.array([value], float) for name, value in summary.items()}, "counts": counts}


def _intervals(summary: State, width: int) -> State:
    """No error has been counted: `std` is as it was, and the quantiles are those of a logistic curve."""
    gauges = {name: np.zeros(1) for name in ("usual_weight", "stretch", "slow", "fast")}
    gauges |= {"age": np.zeros(1, np.int64), "square": np.ones(1)}
    errors = np.sinh(np.linspace(-7.5, 7.5, 129)) / 8
    return {
        "gauges": gauges | {end: 1.7e308 * summary[end] for end in ("lowest", "highest")},
        "effects": {"mean": np.zeros(4096, np.float32), "variance": np.full(4096, 0.05, np.float32)},
        "scales": {name: np.zeros(min(width, 1024)) for name in ("count", "mean", "deviation")},
        "latest": np.zeros(128),
        "edges": np.zeros(15),
        "counts": np.zeros((8, 128)),
        "shares": np.tile(1 / (1 + np.exp(-errors * np.pi / 3**0.5)), (8, 1)),
        "tally": {"count": 0, "totals": np.zeros(2), "latest": np.zeros((2, 0))},
    }


def _filter(old: State) -> State:
    encoder, race = old["encoder"], old["race"]
    for part, was, now in [
        (encoder, "seats", "positions"),
        (encoder, "seated", "block_size"),
        (encoder["tally"], "called", "nominated"),
        (encoder["features"], "seat", "position"),
        (race, "labels", "counts"),
    ]:
        part[now] = part.pop(was)
    for part, any_field in (encoder["columns"], "role"), (encoder["numbers"], "slot"):
        part["zero_when_absent"] = np.zeros(part[any_field].size, bool)
    race["scores"] = race["scores"]["score"]
    race["standing"] |= {"probation": np.zeros(1, np.int64), "incumbent": np.ones(1)}
    shifts = {
        "columns": np.zeros(0, np.int64),
        "values": np.zeros((64, 0)),
        "earlier": np.zeros((2, 3, 0)),
        "found": [],
    }
    kept = {name: old.get(name) for name in ("repeats", "forked", "encoder", "projection", "words", "race")}
    return kept | {"shifts": shifts, "past": {"copied_at": 0}}
