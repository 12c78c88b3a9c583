"""What a kernel's machine code takes for granted about its arguments, and the table by which it checks that."""

from collections.abc import Iterator
from typing import Any

import numpy as np

C_ORDER, F_ORDER, WRITABLE = 0x1, 0x2, 0x400  # NumPy's flags

# The table holds numbers, and the addresses of objects: what to call instead if the arguments are not as expected;
# what raises a kernel's error; the class of arrays; and from EXPECTED on, the dtypes of its results and `expected`.
OTHERWISE, RAISE, ARRAY, EXPECTED = range(4)
CLASS, DTYPE, DIMENSIONS, MASK, FLAGS = range(5)  # what `expected` gives for an array


def expected(value: Any) -> Iterator[Any]:
    """The class of this value and of all within it. An array's flags are those of its mask."""
    yield type(value)
    if isinstance(value, np.ndarray):
        mask = C_ORDER | WRITABLE | F_ORDER * (not value.flags.c_contiguous)
        yield from (value.dtype, value.ndim, mask, value.flags.num & mask)
    elif isinstance(value, tuple):
        for item in value:
            yield from expected(item)


def signature(value: Any) -> str:
    """Values with one signature share their machine code, as do a float and NumPy's float64."""
    if isinstance(value, np.ndarray):
        _, dtype, *rest = expected(value)
        return f"{dtype.fields or dtype.str}{rest}"
    if isinstance(value, tuple):
        return f"{type(value).__qualname__}({', '.join(map(signature, value))})"
    return np.dtype(type(value)).str if isinstance(value, int | float | np.generic) else repr(type(value))
