"""The three ways a function is compiled."""

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

from passonce_kernels.compiler import cache
from passonce_kernels.compiler.deferred import entry, subroutines
from passonce_kernels.compiler.linker import Code, linked
from passonce_kernels.compiler.signatures import signature

F = TypeVar("F", bound=Callable[..., Any])

REPORT_SECONDS = 5.0

log = logging.getLogger("passonce.compiler")
_may_compile = ContextVar("may_compile", default=True)


class NotCached(Exception):
    """A kernel was called under `cached_only`, and would have to be compiled."""


def kernel(function: F) -> F:
    """Compile a function that may allocate arrays. Called from Python, it releases the GIL, as the next two do."""
    return _Kernel(function, allocates=True, inlined=False)


def step(function: F) -> F:
    """Compile a function that counts no references, and so cannot allocate. It is inlined in its callers."""
    return _Kernel(function, allocates=False, inlined=True)


def routine(function: F) -> F:
    """Compile a step that need not be inlined."""
    return _Kernel(function, allocates=False, inlined=False)


@contextlib.contextmanager
def cached_only() -> Iterator[None]:
    """In this block, a kernel that is not in the cache raises `NotCached`."""
    token = _may_compile.set(False)
    try:
        yield
    finally:
        _may_compile.reset(token)


class _Kernel(functools.partial[Any]):
    """Called from Python, it is machine code of its own, kept in the cache. To other kernels it is a subroutine.

    A `partial` calls its `func` with no Python in between. That is the code for the newest signature, which passes
    other arguments to the one before it, and so on back to `_learn_signature`.
    """

    reported = -REPORT_SECONDS  # when the user was last told of any

    def __new__(cls, function: Callable[..., Any], allocates: bool, inlined: bool) -> "_Kernel":
        self: _Kernel = super().__new__(cls, lambda *arguments: self._learn_signature(arguments))
        return self

    def __init__(self, function: Callable[..., Any], allocates: bool, inlined: bool) -> None:
        self.function, self.allocates, self.inlined = function, allocates, inlined
        self.name = f"{function.__module__}.{function.__qualname__}"
        self.sources = cache.sources_digest(function.__code__.co_filename)  # now, before an upgrade replaces them

    @functools.cached_property
    def _numba_type_(self) -> Any:
        return subroutines.subroutine_type(self.function, self.inlined, self.allocates)

    def _learn_signature(self, arguments: tuple[Any, ...]) -> Any:
        symbol = cache.symbol_for(self.name, self.sources, signature(arguments))
        function = linked(cache.read(symbol) or self._compile(symbol, arguments), arguments, self.func)
        self.__setstate__((function, (), None, vars(self)))  # type: ignore[attr-defined]
        return function(*arguments)

    def _compile(self, symbol: str, arguments: tuple[Any, ...]) -> Code:
        if not _may_compile.get():
            raise NotCached(self.name)
        if time.monotonic() - _Kernel.reported >= REPORT_SECONDS:
            _Kernel.reported, name = time.monotonic(), self.name.partition(".")[2]
            log.warning("compiling %s, once for this machine; `passonce compile` does it all in advance", name)
        with entry.global_compiler_lock, cache.locked(symbol):
            if (code := cache.read(symbol)) is None:
                cache.write(code := entry.compiled(self.function, self.allocates, arguments, symbol))
        return code
