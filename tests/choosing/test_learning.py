from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from passonce import BadInput, Model
from tests.choosing.games import ITEMS, chance, clicks, contexts, log, play
from tests.learners.test_contract import differences


def taught(decisions, **spec):
    (model := Model(spec)).learn_decisions(decisions)
    return model


def earned(xs, chosen, chance=chance):
    return np.mean([chance(x, item) for x, item in zip(xs, chosen, strict=True)])


def best(model, x, candidates=ITEMS):
    return candidates[model.choose(x, candidates)["choice"]]


def test_a_biased_log_teaches_what_suits_whom():
    model = taught(log(1500))
    assert model.task == "choice"
    answer = model.choose({"segment": "s1", "hour": 9.5}, ITEMS)
    assert (answer["choice"], answer["probability"], answer["ranking"][0]) == (1, 1.0, 1)
    assert answer["scores"] == pytest.approx([0.1, 0.6, 0.1, 0.1, 0.1, 0.1], abs=0.15)
    assert "segment=s1 × candidate=i1" in [each["feature"] for each in model.weights(5)["weights"]]


@pytest.mark.parametrize("learner", ["linear", "auto"])
@pytest.mark.parametrize("wild", [1e5, -1e5])
def test_one_wild_reward_does_not_blur_the_scores(learner, wild):
    made = log(2000)
    made[1000]["y"] = wild
    scores = taught(made, learner=learner).choose({"segment": "s1", "hour": 9.5}, ITEMS)["scores"]
    assert scores == pytest.approx([0.1, 0.6, 0.1, 0.1, 0.1, 0.1], abs=0.2)


def test_rewards_that_grow_for_good_are_followed():
    made = log(300) + [each | {"y": 1000 * each["y"]} for each in log(2500, seed=1)]
    scores = taught(made, learner="linear").choose({"segment": "s1", "hour": 9.5}, ITEMS)["scores"]
    assert scores == pytest.approx([100, 600, 100, 100, 100, 100], abs=150)


def test_candidates_never_seen_are_ranked_by_their_fields():
    random, made = np.random.default_rng(0), []
    for n, x in enumerate(contexts(2000)):
        price = random.uniform(1000, 3000)
        y = 50 + (price if x["segment"] == "s0" else -price) / 1000 + random.normal()
        made.append({"x": x, "candidates": [{"sku": f"k{n}", "price": price}], "choice": 0, "probability": 1, "y": y})
    model, fresh = taught(made), [{"sku": "new", "price": 1200.5}, {"sku": "newer", "price": 2800.5}]
    assert model.choose({"segment": "s0"}, fresh)["scores"] == pytest.approx([51.2, 52.8], abs=0.5)
    assert model.choose({"segment": "s1"}, fresh)["scores"] == pytest.approx([48.8, 47.2], abs=0.5)


def test_whole_numbers_name_candidates_too():
    items = [{"item": 1000 + k} for k in range(6)]
    model = taught(log(1500, items=items, chance=lambda x, item: chance(x, ITEMS[item["item"] - 1000])))
    assert [best(model, {"segment": f"s{k}"}, items) for k in range(3)] == items[:3]


def test_trees_learn_what_no_cross_can():
    def either(x, item):
        return 0.9 if (x["a"] * x["b"] > 0) == (item == "i0") else 0.1

    xs = [{"a": a, "b": b} for a, b in np.random.default_rng(0).normal(size=(4200, 2)).tolist()]
    made = log(4000, chance=either, xs=xs, items=ITEMS[:2])
    for learner, low, high in ("auto", 0.8, 1), ("linear", 0, 0.7):
        model = taught(made, learner=learner)
        assert low < earned(xs[4000:], [best(model, x, ITEMS[:2]) for x in xs[4000:]], either) < high


def test_it_finds_the_best_and_follows_tastes_that_change():
    def later(x, item):
        return chance(x, ITEMS[ITEMS.index(item) - 3])

    model, xs = Model(task="choice"), contexts(3000)
    assert earned(xs[1000:], play(model, xs, ITEMS, clicks(chance))[1000:]) > 0.55
    assert earned(xs[1500:], play(model, xs, ITEMS, clicks(later))[1500:], later) > 0.5


def test_a_new_candidate_gets_tried():
    model, xs = Model(task="choice"), contexts(3000)
    play(model, xs, ITEMS, clicks(chance))
    chosen = play(model, xs, [*ITEMS, "new"], clicks(lambda x, item: 0.9 if item == "new" else chance(x, item)))
    assert chosen[2000:].count("new") > 800


def test_stated_probabilities_are_the_true_ones():
    model = taught(log(40))
    answers = [model.choose({"segment": "s0", "hour": 12.5}, ITEMS, id=n) for n in range(4000)]
    stated, counts = {a["choice"]: a["probability"] for a in answers}, Counter(a["choice"] for a in answers)
    assert len(stated) == len(ITEMS) and sum(stated.values()) == pytest.approx(1)
    for choice, p in stated.items():
        assert abs(counts[choice] - 4000 * p) < 4 * (4000 * p * (1 - p)) ** 0.5


@pytest.mark.parametrize("spec", [{}, {"learner": "linear", "max_features": 40}], ids=["auto", "crowded"])
def test_cuts_snapshots_and_choices_change_no_bit(spec):
    xs = [x | {"user": f"u{n % 90}", "a": x["hour"] - 12, "b": n % 7 - 3} for n, x in enumerate(contexts(2400))]
    made = log(2400, xs=xs, items=ITEMS[:2], chance=lambda x, item: (x["a"] * x["b"] > 0) == (item == "i0"))
    whole, model = taught(made, **spec), Model(spec)
    for start, stop in pairwise([0, 1, 2, 3, 255, 256, 257, 700, 1025, 2000, 2001, 2400]):
        model.learn_decisions(made[start:stop])
        model.choose(xs[0], ["i0", "unheard of"], id="r")
        model = Model.from_bytes(model.to_bytes())
    assert differences(model, whole) == []
    assert whole.describe()["size"]["crosses"] < 40 if spec else whole.learner.trees.trust
    exported = whole.exported()
    assert exported.describe()["size"]["kept_examples"] == 0
    assert exported.choose(xs[5], ITEMS) == whole.choose(xs[5], ITEMS)


def test_a_model_does_one_thing():
    with pytest.raises(BadInput, match="call choose"):
        taught(log(5)).predict({"segment": "s0"})
    (classifier := Model()).learn("a", "b")
    for other in classifier, Model(learner="sgd"):
        with pytest.raises(BadInput, match="does not choose"):
            other.choose({}, ITEMS)
    with pytest.raises(BadInput, match="cannot choose"):
        Model(learner="sgd", task="choice")
