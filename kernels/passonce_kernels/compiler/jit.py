"""The three ways a function is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

from passonce_kernels.compiler import cache

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function that releases the GIL and may allocate arrays."""
    return _compile(function)


def step(function: F) -> F:
    """Compile a part of a kernel, to be inlined there. It counts no references, so it cannot allocate."""
    return _compile(function, forceinline=True, _nrt=False)


def routine(function: F) -> F:
    """Compile a step that is too large to be inlined in each of its callers."""
    return _compile(function, _nrt=False)


def _compile(function: F, **options: bool) -> F:
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    cache.enable(dispatcher)
    return dispatcher
