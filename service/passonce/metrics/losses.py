"""Each row's losses, of the answer that was served for it. The curve and the comparison of models are made of them."""

from collections.abc import Sequence

import numpy as np

from passonce_kernels.arrays import Floats

Losses = dict[str, Floats]  # by metric; the first is the one that models are compared by
BASELINE = "baseline"  # an optional last entry, for the learning curve alone: the loss of a guess that never looks at x


def joined(runs: Sequence[Losses]) -> Losses:
    return runs[0] if len(runs) == 1 else {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}
