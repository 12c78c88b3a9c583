"""The small kernels under a batch and a vocabulary, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from passonce import readers
from passonce.data.batch import Labels
from passonce.data.vocabulary import Vocabulary
from passonce_kernels.arrays import KINDS


@pytest.mark.parametrize("count", [0, 1, 2, 64, 1000])
def test_distinct_labels_are_listed_as_they_first_appear(count):
    choices = np.random.default_rng(count).integers(0, 1 + count // 3, count)
    firsts, places = Labels.of([f"c{n}" if n % 2 else n / 2 for n in choices.tolist()]).distinct()
    assert_array_equal(firsts, np.sort(np.unique(choices, return_index=True)[1]))
    assert_array_equal(choices[firsts][places], choices)


def test_sparse_rows_are_counted_once_whether_or_not_they_hold_zeros_or_new_indices():
    random = np.random.default_rng(0)
    indices = np.append(np.arange(1, 40), [5000, 10**12])
    values = random.integers(0, 30, (300, indices.size)) * (sent := random.random((300, indices.size)) < 0.1)
    lines = (
        " ".join(["1", *(f"{indices[j]}:{row[j]}" for j in np.flatnonzero(own))]) for row, own in zip(values, sent)
    )
    batch, vocabulary = readers.read("\n".join(lines).encode(), readers.Reading("libsvm")).batch, Vocabulary()
    rows = vocabulary.learn(batch.x, 1000)
    assert_array_equal(vocabulary.keys[rows.columns], indices[np.nonzero(values)[1]])
    assert_array_equal(vocabulary.find(batch.x).columns, rows.columns)
    seen = vocabulary.state()["sparse_seen"][KINDS:]
    assert_array_equal(seen[np.argsort(vocabulary.keys[KINDS:])], np.count_nonzero(values, axis=0))
