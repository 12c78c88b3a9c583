import numpy as np
import pytest

from passonce.data.batch import Batch
from passonce.data.vocabulary import Vocabulary
from passonce.state import Stored
from passonce_kernels.arrays import KINDS
from tests.examples import batch_of
from tests.learners.streams import records

EXAMPLES = [example | ({"id": f"r{n}"} if n % 3 else {}) for n, example in enumerate(records(120))]


def rows_of(batch):
    x, names = batch.x, batch.x.names.as_dict()
    features = list(zip((names[key] for key in x.keys.tolist()), x.values.tolist()))
    ids = batch.ids or [None] * len(batch)
    return [(features[x.indptr[n] : x.indptr[n + 1]], batch.y[n], batch.weights[n], ids[n]) for n in range(len(batch))]


@pytest.mark.parametrize("seed", range(5))
def test_cutting_and_joining_agree_with_lists(seed):
    rng, batch = np.random.default_rng(seed), batch_of(EXAMPLES)
    rows, chosen, (start, stop) = rows_of(batch), rng.integers(120, size=30), np.sort(rng.integers(120, size=2))
    joined = Batch.join([batch.take(chosen), batch.slice(start, stop), batch_of(EXAMPLES[:1])])
    wanted = [rows[n] for n in chosen] + rows[start:stop] + rows[:1]
    assert rows_of(joined) == rows_of(Batch.restored(Stored(joined.state()))) == wanted


def test_the_vocabulary_agrees_with_a_dict():
    vocabulary, twin = Vocabulary(), {}
    for start in range(0, 120, 7):
        x = batch_of(EXAMPLES[start : start + 7]).x
        wanted = [twin.setdefault(key, KINDS + len(twin)) for key in x.keys.tolist()]
        assert vocabulary.learn(x, 10**6).columns.tolist() == vocabulary.find(x).columns.tolist() == wanted
        assert [vocabulary.name(column) for column in wanted] == [x.names.as_dict()[key] for key in x.keys.tolist()]
