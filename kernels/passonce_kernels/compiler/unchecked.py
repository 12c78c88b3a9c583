"""numba takes microseconds to find the types of a kernel's arguments, which is more than one row's work."""

from collections.abc import Callable
from typing import Any


def unchecked(function: Any) -> Callable[..., Any]:
    """A kernel's machine code, only for arguments like those that it has just taken. Any other function as it is."""
    signatures = getattr(function, "signatures", [])
    return function.get_overload(signatures[0]) if len(signatures) == 1 else function
