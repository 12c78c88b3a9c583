"""Spans of tags such as B-PER I-PER, by conlleval's rules."""

import numpy as np

from passonce_kernels.arrays import Indices, Ints
from passonce_kernels.compiler.jit import kernel

LABEL, JOINS, STAYS_OPEN = range(3)  # a tag's span label, or -1; whether it may join the span before; and be joined


@kernel
def span_ends(indptr: Ints, tags: Indices, roles: Indices) -> Ints:
    """For each token, where the span that starts there ends, or 0. A tag that has nothing to join starts a span."""
    ends = np.zeros(tags.size, np.int64)
    for i in range(indptr.size - 1):
        start = -1
        for t in range(indptr[i], indptr[i + 1]):
            role = roles[tags[t]]
            if start < 0 or not role[JOINS] or role[LABEL] != roles[tags[start], LABEL]:
                start = t
            if role[LABEL] >= 0:
                ends[start] = t + 1
            if not role[STAYS_OPEN]:
                start = -1
    return ends
