"""How much more memory a learner would take for a batch, worked out before any is allocated."""

import numpy as np

from passonce import limits
from passonce.data.batch import Batch
from passonce.learners.base.protocol import Learner
from passonce.learners.base.supervised import Supervised

WEIGHT_BYTES = 28  # a weight, its variance or average, and room to grow
FEATURE_BYTES = 100  # its key, name and scale
SLIGHT = 2**24


def growth(learner: Learner, batch: Batch) -> int:
    """In bytes, roughly; 0 if it is slight. It only reads sizes and keys, so it needs no lock.

    What can grow far beyond the batch's own size is the table of features x classes. The rest is bounded by the spec.
    """
    if not isinstance(learner, Supervised) or batch.input != learner.input:
        return 0
    width, classes = learner.vocabulary.width, len(learner.classes)

    new = 0 if learner.task == "regression" else batch.y.distinct()[0].size

    def more(features: int, labels: int) -> int:
        outputs = learner.outputs(min(classes + labels, limits.CLASSES))
        wider = max(width, min(width + features, learner.spec.max_features))
        weights = min(wider * outputs, 2 * limits.WEIGHTS if labels else limits.WEIGHTS)
        return max(weights - width * learner.outputs(classes), 0) * WEIGHT_BYTES + (wider - width) * FEATURE_BYTES

    if more(batch.x.keys.size, new) < SLIGHT:  # even if all of it were new
        return 0
    keys = np.sort(batch.x.keys)  # np.unique would hash them, which is many times slower
    keys = np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))
    if more(keys.size, new) < SLIGHT:
        return 0
    if new and not learner.task and batch.y.numbers[0] % 1 > 0:  # the first label makes it a regression
        new = 0
    arrivals = len(learner.classes.encode(batch.y)[1]) if new else 0
    return more(np.setdiff1d(keys, learner.vocabulary.keys, assume_unique=True).size, arrivals)
