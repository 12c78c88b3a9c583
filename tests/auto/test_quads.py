"""The operations on four entries at a time, against NumPy's indexing."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from passonce_kernels.compiler import sparse_simd
from passonce_kernels.compiler.jit import step


@step
def exercise(table, rows, x, out):
    firsts, seconds = sparse_simd.gather(table, rows, 1, 1)
    sparse_simd.store(out, 0, sparse_simd.magnitudes(firsts))
    sparse_simd.store(out, 4, sparse_simd.not_negative(seconds))
    sparse_simd.scatter(table, rows, 1, 1, seconds, firsts * sparse_simd.quad(2.0))
    sparse_simd.add_at(table, rows, 1, 0, sparse_simd.load(x, 2))
    return sparse_simd.any_negative(firsts)


@pytest.mark.parametrize("seed", range(8))
def test_quads_match_indexing(seed):
    random = np.random.default_rng(seed)
    table, x, out = random.normal(0.8, 1, (9, 3)), random.normal(size=6), np.zeros(8)
    rows = random.permutation(9).astype(np.int32)
    expected, (_, firsts, seconds) = table.copy(), table[rows[1:5]].T
    expected[rows[1:5]] = np.transpose([table[rows[1:5], 0] + x[2:], seconds, 2 * firsts])

    assert exercise(table, rows, x, out) == (firsts < 0).any()
    assert_array_equal(out, [*abs(firsts), *seconds.clip(0)])
    assert_array_equal(table, expected)
