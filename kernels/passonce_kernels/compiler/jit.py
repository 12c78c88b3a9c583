"""The three ways a function is compiled, and the disk cache that makes it happen once."""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from llvmlite.binding import parse_assembly, parse_bitcode
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

F = TypeVar("F", bound=Callable[..., Any])

PACKAGE = Path(__file__).parents[1]
IMPORTED = re.compile(rb"^from passonce_kernels([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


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
    dispatcher._cache = SourceCache(function)
    return dispatcher


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("PASSONCE_CACHE") or Path(home, "passonce"))


class SourceCache(NullCache):
    """One file for each function and signature, named by a hash of all that the machine code depends on.

    numba's own cache misses an edit to a callee in another file, is lost when the package moves, and keeps an index
    that two processes can corrupt.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            payload = pickle.loads(self._path(sig, target_context.codegen()).read_bytes())
        except (OSError, pickle.UnpicklingError, EOFError):
            return None
        rtsys.initialize(target_context)  # all that loading needs of `target_context.refresh()`, which is slow
        return _rebuild(target_context, *payload)

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        path = self._path(sig, cres.codegen)
        *payload, environments = cres._reduce()  # an empty one is never used, but would import much of the compiler
        with contextlib.suppress(OSError):  # a read-only or full disk costs only time
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                file.write(dumps((*payload, [callee for callee in environments if callee.consts])))
            os.chmod(file.name, 0o644)
            os.replace(file.name, path)

    def _path(self, sig: Any, codegen: Any) -> Path:
        name = f"{self.function.__module__}.{self.function.__qualname__}"
        sources = _sources_digest(Path(self.function.__code__.co_filename))
        toolchain = (sys.version_info[:2], numba.__version__, numba.config.BOUNDSCHECK, codegen.magic_tuple())
        digest = hashlib.sha256(repr((sources, toolchain, str(sig))).encode()).hexdigest()
        return cache_folder() / f"{name}-{digest[:24]}"


def _rebuild(target_context: Any, library: Any, function: Any, *rest: Any) -> CompileResult:
    """Load the machine code alone. Its bitcode takes as long again, and is wanted only if a caller gets compiled."""
    name, kind, (machine_code, bitcode) = library
    target_context.codegen()._engine._defined_symbols.add(function.llvm_cpython_wrapper_name)
    library = name, kind, (machine_code, parse_assembly("").as_bitcode())
    result = CompileResult._rebuild(target_context, library, function, *rest)
    result.library._get_module_for_linking = functools.cache(lambda: parse_bitcode(bitcode))
    return result


@functools.cache
def _sources_digest(path: Path) -> str:
    """A hash of a module and, recursively, of what it takes with `from passonce_kernels... import ...`."""
    source = path.read_bytes()
    digest = hashlib.sha256(source)
    for module, names in IMPORTED.findall(source):
        base = PACKAGE.joinpath(*module.decode().split("."))
        for candidate in (base, *(base / name for name in re.findall(r"\w+", names.decode()))):
            if candidate.with_suffix(".py").is_file():
                digest.update(_sources_digest(candidate.with_suffix(".py")).encode())
    return digest.hexdigest()
