"""A seeded few of the crashes that `benchmarks.service.crashes` tries by the thousand."""

import pytest

from tests.store.crashing import crash


@pytest.mark.parametrize("seed", range(3))
def test_a_crash_at_any_step_loses_nothing_that_was_acknowledged(tmp_path, seed):
    outcomes = crash(seed, tmp_path, most=40)
    assert outcomes.total() == 40 and len(outcomes) == 2, "the crashes must fall on both sides of a write"
