"""Structured arrays, whose items compiled code reads and writes by field name."""

from typing import Any

import numpy as np

Record = Any  # one item of a structured array
Records = Any  # a structured array


def record(**fields: type) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)
