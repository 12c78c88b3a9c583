"""numba's names, for intrinsics. numba takes half a second to import, so that waits until something is compiled."""

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any


class _Module:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


class _Intrinsic:
    def __init__(self, definition: Callable[..., Any]) -> None:
        self.definition = definition

    @functools.cached_property
    def _numba_type_(self) -> Any:
        return subroutines.intrinsic_type(self.definition)


def intrinsic(definition: Callable[..., Any]) -> Any:
    """As `numba.extending.intrinsic`."""
    return _Intrinsic(definition)


ir, types = _Module("llvmlite.ir"), _Module("numba.types")
entry, subroutines, vectors = (_Module(f"{__package__}.backend.{name}") for name in ("entry", "subroutines", "vectors"))
