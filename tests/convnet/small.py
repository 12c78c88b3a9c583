"""Nets with few maps and few rehearsals, for tests that train many."""

from contextlib import contextmanager

import numpy as np
import pytest

from passonce.learners.convnet import estimator, net


@contextmanager
def small_nets():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(net, "MAPS", (16, 16, 16))
        patch.setattr(net, "HIDDEN", 16)
        patch.setattr(estimator, "KEPT", 40)
        patch.setattr(estimator, "EXTRA_STEPS", np.bincount([0, 0, 1, 3, 9], minlength=estimator.YOUNG + 1))
        yield
