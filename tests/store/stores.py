from contextlib import closing, contextmanager

import numpy as np

from passonce.store import Store, events
from tests.examples import batch_of


@contextmanager
def opened(folder):
    with closing(Store(folder)) as store:
        store.recover()
        yield store


def learn(examples, key=None):
    return events.Learn(batch_of(examples), [events.Part(len(examples), key)])


def restore(model):
    return events.Restore(np.frombuffer(model.to_bytes(), np.uint8))


def bits(store, name="m"):
    return store.hosted(name).model.to_bytes()
