"""Made-up examples for the tests of the store and the service."""

import json

import numpy as np

from passonce import Model, readers


def clicks(count, seed=0):
    rng = np.random.default_rng(seed)
    ages, ads = rng.normal(40, 12, count).round(1), rng.integers(12, size=count)
    clicked = (ages - 40) / 8 + (ads % 3 - 1) + rng.logistic(size=count) > 0
    return [{"x": {"age": a, "ad": f"a{d}"}, "y": y} for a, d, y in zip(ages.tolist(), ads.tolist(), clicked.tolist())]


def batch_of(examples, labelled=True):
    return readers.read(json.dumps(examples).encode(), readers.Reading(labelled=labelled)).batch


def trained(examples, **spec):
    """What a model that met no trouble would be."""
    model = Model(spec)
    model.learn_batch(batch_of(examples))
    return model
