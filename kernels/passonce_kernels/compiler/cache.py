"""Machine code kept on disk, so that a kernel is compiled once.

numba's own cache runs a damaged file, misses an edit to a callee in another file, and keeps an index that two processes
can corrupt. It has no public way to mend those, so this takes its place through private names.
"""

import contextlib
import functools
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from xxhash import xxh3_128_digest, xxh3_128_hexdigest

PACKAGE = Path(__file__).parents[1]
IMPORTED = re.compile(rb"^from passonce_kernels([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def cache_folder() -> Path:
    if chosen := os.environ.get("PASSONCE_CACHE"):
        return Path(chosen)
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if caches.startswith("~"):
        raise FileNotFoundError("this user has no home folder to keep the kernels in: set PASSONCE_CACHE")
    return Path(caches, "passonce")


def enable(dispatcher: Any) -> None:
    dispatcher._cache = SourceCache(dispatcher.py_func)


class SourceCache(NullCache):
    """One file for each function and signature, named by a hash of all that the machine code depends on."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            data = self._path(sig, target_context.codegen()).read_bytes()
        except OSError:
            return None
        if data[:16] != xxh3_128_digest(payload := data[16:]):
            return None
        rtsys.initialize(target_context)  # all that loading needs of `target_context.refresh()`, which is slow
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        payload = dumps(cres._reduce())
        with contextlib.suppress(OSError):  # a read-only or full disk costs only time
            path = self._path(sig, cres.codegen)
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                file.write(xxh3_128_digest(payload) + payload)
            os.chmod(file.name, 0o644)
            os.replace(file.name, path)

    def _path(self, sig: Any, codegen: Any) -> Path:
        name = f"{self.function.__module__}.{self.function.__qualname__}"
        sources = _sources_digest(Path(self.function.__code__.co_filename))
        toolchain = (sys.version_info[:2], numba.__version__, numba.config.BOUNDSCHECK, codegen.magic_tuple())
        return cache_folder() / f"{name}-{xxh3_128_hexdigest(repr((sources, toolchain, str(sig))).encode())}"


@functools.cache
def _sources_digest(path: Path) -> bytes:
    """A hash of a module and, recursively, of what it takes with `from passonce_kernels... import ...`."""
    parts = [path.read_bytes()]
    for module, names in IMPORTED.findall(parts[0]):
        base = PACKAGE.joinpath(*module.decode().split("."))
        for candidate in (base, *(base / name for name in re.findall(r"\w+", names.decode()))):
            if candidate.with_suffix(".py").is_file():
                parts.append(_sources_digest(candidate.with_suffix(".py")))
    return xxh3_128_digest(b"".join(parts))
