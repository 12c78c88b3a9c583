"""Made-up worlds whose best choices are known."""

import numpy as np

from passonce import readers
from passonce.readers import decisions

ITEMS = [f"i{k}" for k in range(6)]


def chance(x, item):
    """Each of three segments likes one item."""
    return 0.6 if item == ITEMS[int(x["segment"][1:])] else 0.1


def contexts(count, seed=0):
    random = np.random.default_rng(seed)
    return [{"segment": f"s{random.integers(3)}", "hour": random.normal(12, 3)} for _ in range(count)]


def log(count, seed=0, chance=chance, xs=None, items=ITEMS):
    """Decisions of a policy that favours the later items."""
    random, shares = np.random.default_rng(seed + 100), (np.linspace(1, 3, len(items)) / (2 * len(items))).tolist()
    return [
        {"x": x, "candidates": items, "choice": k, "probability": shares[k], "y": random.random() < chance(x, items[k])}
        for x, k in zip(xs or contexts(count, seed), random.choice(len(items), count, p=shares).tolist())
    ]


def play(model, xs, candidates, reward, seed=0):
    """Choose 20 at a time, and then learn their rewards. Gives the candidates that were chosen."""
    random, chosen = np.random.default_rng(seed), []
    for start in range(0, len(xs), 20):
        asked = [{"id": f"r{n}", "x": x, "candidates": candidates} for n, x in enumerate(xs[start : start + 20])]
        batch = decisions.from_python(asked, model.reading({"task": "choice"}, labelled=False)).batch
        made = [
            {key: answer[key] for key in ("choice", "probability")} | request
            for answer, request in zip(model.chooser().choose(batch, model.version), asked)
        ]
        chosen += (latest := [candidates[each["choice"]] for each in made])
        model.learn_decisions([each | {"y": reward(each["x"], item, random)} for each, item in zip(made, latest)])
    return chosen


def clicks(chance):
    return lambda x, item, random: random.random() < chance(x, item)


def read(model, text, format="json", labelled=True, **options):
    return readers.read(text.encode(), model.reading({"format": format, **options}, labelled))
