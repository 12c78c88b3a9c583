"""The three ways a function is compiled."""

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from passonce_kernels.compiler.cache import SourceCache
from passonce_kernels.compiler.pipeline import pipeline
from passonce_kernels.compiler.subroutines import subroutine_type

F = TypeVar("F", bound=Callable[..., Any])

OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
REPORT_SECONDS = 5.0

log = logging.getLogger("passonce.compiler")
_may_compile = ContextVar("may_compile", default=True)


class NotCached(Exception):
    """A kernel was called under `cached_only`, and would have to be compiled."""


def kernel(function: F) -> F:
    """Compile a function that releases the GIL and may allocate arrays."""
    return _Kernel(function, allocates=True, inlined=False)


def step(function: F) -> F:
    """Compile a part of a kernel, to be inlined there. It counts no references, so it cannot allocate."""
    return _Kernel(function, allocates=False, inlined=True)


def routine(function: F) -> F:
    """Compile a step that is too large to be inlined in each of its callers."""
    return _Kernel(function, allocates=False, inlined=False)


@contextlib.contextmanager
def cached_only() -> Iterator[None]:
    """In this block, a kernel that is not in the cache raises `NotCached`."""
    token = _may_compile.set(False)
    try:
        yield
    finally:
        _may_compile.reset(token)


class _Kernel(CPUDispatcher):
    """Called from Python, it is machine code of its own, kept in the cache. To other kernels it is a subroutine."""

    reported = -REPORT_SECONDS  # when the user was last told of any

    def __init__(self, function: Callable[..., Any], allocates: bool, inlined: bool) -> None:
        super().__init__(function, targetoptions=OPTIONS | {"_nrt": allocates}, pipeline_class=pipeline(allocates))
        self._cache, self.allocates, self.inlined = SourceCache(function), allocates, inlined

    @functools.cached_property
    def _numba_type_(self) -> Any:
        return subroutine_type(self.py_func, self.inlined, self.allocates)

    def compile(self, sig: Any) -> Any:
        if self._cache.holds(sig):
            return super().compile(sig)
        if not _may_compile.get():
            raise NotCached(self.__name__)
        if time.monotonic() - _Kernel.reported >= REPORT_SECONDS:
            _Kernel.reported, name = time.monotonic(), f"{self.__module__.partition('.')[2]}.{self.__name__}"
            log.warning("compiling %s, once for this machine; `passonce compile` does it all in advance", name)
        with global_compiler_lock, self._cache.locked(sig):
            return super().compile(sig)
