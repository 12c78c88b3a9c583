"""Calling a kernel from Python: its entry reads NumPy's structs itself, so whatever it is handed must be checked."""

import gc
import os
import subprocess
import sys
import weakref
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from passonce_kernels.compiler.jit import kernel, step
from passonce_kernels.structured import record


class Pair(NamedTuple):
    left: np.ndarray
    right: np.ndarray


class Swapped(NamedTuple):
    right: np.ndarray
    left: np.ndarray


@step
def weighted_sum(values, weight):
    total = 0.0
    for n, value in enumerate(values.flat):
        total += (n + weight) * value
    return total


def test_each_layout_and_type_gets_code_of_its_own():
    square, frozen = np.arange(6.0).reshape(2, 3), np.arange(6.0)
    frozen.flags.writeable = False
    arrays = [square, square.T, square[:, ::2], square[0], frozen, square.astype(np.int32), square.view(np.matrix).A]
    for values, weight in [*((array, 1) for array in arrays), (square, 0.5), (square, np.int64(2))] * 2:
        assert weighted_sum(values, weight) == (np.arange(values.size) + weight) @ values.ravel()


def test_tuples_and_records_are_told_apart_by_their_fields():
    first = step(lambda pair: pair.left[0].a)
    ab, ba = np.array([(1, 2)], record(a=np.int64, b=np.int64)), np.array([(3, 4)], record(b=np.int64, a=np.int64))
    alike = np.array([(5, 6)], record(a=np.int64, b=np.int64))
    pairs = Pair(ab, ba), Swapped(ab, ba), Pair(ba, ab), Pair(alike, ba)
    assert [*map(first, pairs * 2)] == [1, 4, 4, 5] * 2


def test_a_number_too_large_and_a_wrong_count_are_errors():
    negate = step(lambda number: -number)
    assert negate(1) == -1
    with pytest.raises(OverflowError):
        negate(2**70)
    with pytest.raises(TypeError):
        negate(1, 2)


def test_an_error_in_a_kernel_is_raised():
    zeros = kernel(lambda count: np.zeros(count))
    with pytest.raises(ValueError, match="negative dimensions"):
        zeros(-1)
    assert_array_equal(zeros(2), [0, 0])


def test_results_keep_what_they_view_and_no_more():
    parts = kernel(lambda values: (values, values[1:], values + 1, values.size > 2))
    values = np.arange(4.0)
    same, view, new, flag = parts(values)
    assert same is values and flag is True
    given, made = weakref.ref(values), weakref.ref(new)
    assert_array_equal(new, [1, 2, 3, 4])
    del values, same, new
    gc.collect()
    assert given() is not None and made() is None
    assert_array_equal(view, [1, 2, 3])
    del view
    assert given() is None


def test_with_a_warm_cache_a_model_needs_neither_numba_nor_pillow_and_numba_still_works_after():
    program = """if True:
        import sys
        from passonce import Model
        Model().learn(["win a free prize", "see you at lunch"], ["spam", "ham"])
        print({"numba", "PIL"} & set(sys.modules))
        import numba, numpy
        assert numba.njit(lambda: numpy.ones(3))().sum() == 3
    """
    subprocess.run([sys.executable, "-c", program], check=True)
    assert subprocess.check_output([sys.executable, "-c", program]) == b"set()\n"


def test_a_step_may_call_a_kernel_that_counts_references(tmp_path):
    """In a process of its own, where no other kernel can have brought what this one lacks."""
    (program := tmp_path / "program.py").write_text("""if True:
        import numpy as np
        from passonce_kernels.compiler.jit import kernel, step
        doubled = kernel(lambda values: (values + values).sum())
        assert step(lambda values: max(1, 2) + doubled(values))(np.ones(3)) == 8
    """)
    subprocess.run([sys.executable, program], check=True, env=os.environ | {"PASSONCE_CACHE": str(tmp_path)})
