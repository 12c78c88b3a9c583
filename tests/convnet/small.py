"""Nets with few maps and few rehearsals, for tests that train many."""

from contextlib import contextmanager

import numpy as np
import pytest

from passonce.learners.convnet import estimator, layers, lighting, net


@contextmanager
def small_nets():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(net, "MAPS", (16, 16, 16))
        patch.setattr(net, "HIDDEN", 16)
        patch.setattr(layers, "RATE", 5e-3)
        patch.setattr(estimator, "KEPT", 40)
        patch.setattr(estimator, "YOUNG", 30)
        patch.setattr(lighting, "SURVEYED", 100)
        patch.setattr(
            estimator, "EXTRA_STEPS", np.bincount([0, 0, 1, 1, 2, 3, 5, 9, 20], minlength=estimator.YOUNG + 1)
        )
        yield
