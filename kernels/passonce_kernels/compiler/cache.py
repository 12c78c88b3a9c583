"""Machine code kept on disk, so that a kernel is compiled once.

numba's own cache runs a damaged file, misses an edit to a callee in another file, and keeps an index that two processes
can corrupt. It has no public way to mend those, so this takes its place through private names.
"""

import contextlib
import fcntl
import functools
import os
import pickle
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import llvmlite.binding as llvm
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from xxhash import xxh3_128_digest, xxh3_128_hexdigest

PACKAGE = Path(__file__).parents[1]
PATIENCE = 30.0  # seconds of waiting for another process to compile a kernel; it may have been suspended
IMPORTED = re.compile(rb"^from passonce_kernels([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def cache_folder() -> Path:
    if chosen := os.environ.get("PASSONCE_CACHE"):
        return Path(chosen)
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if caches.startswith("~"):
        raise FileNotFoundError("this user has no home folder to keep the kernels in: set PASSONCE_CACHE")
    return Path(caches, "passonce")


class SourceCache(NullCache):
    """One file for each function and signature, named by a hash of all that the machine code depends on."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.names = function, dict[Any, str]()
        self.sources = _sources_digest(Path(function.__code__.co_filename))  # now, before an upgrade replaces them

    def holds(self, sig: Any) -> bool:
        return self._read(sig) is not None

    @contextlib.contextmanager
    def locked(self, sig: Any) -> Iterator[None]:
        """Wait for any other process that is compiling this, so that its work can be loaded."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # a read-only or full disk costs only time
                (path := Path(f"{self._path(sig)}.lock")).parent.mkdir(parents=True, exist_ok=True)
                file, deadline = stack.enter_context(path.open("a")), time.monotonic() + PATIENCE
                stack.callback(path.unlink, missing_ok=True)
                while not _take_lock(file) and time.monotonic() < deadline:
                    time.sleep(0.05)
            yield

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (payload := self._read(sig)) is None:
            return None
        rtsys.initialize(target_context)  # all that loading needs of `target_context.refresh()`, which is slow
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            return
        payload = dumps(_essentials(cres))
        with contextlib.suppress(OSError):
            path = self._path(sig)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                file.write(xxh3_128_digest(payload) + payload)
            os.chmod(file.name, 0o644)
            os.replace(file.name, path)

    def _read(self, sig: Any) -> bytes | None:
        try:
            data = self._path(sig).read_bytes()
        except OSError:
            return None
        return payload if data[:16] == xxh3_128_digest(payload := data[16:]) else None

    def _path(self, sig: Any) -> Path:
        if sig not in self.names:
            digest = xxh3_128_hexdigest(repr((self.sources, _toolchain(), str(sig))).encode())
            self.names[sig] = f"{self.function.__module__}.{self.function.__qualname__}-{digest}"
        return cache_folder() / self.names[sig]


def _take_lock(file: IO[str]) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _essentials(cres: Any) -> tuple[Any, ...]:
    """What a call from Python needs. No other kernel links to this one, so its bitcode shrinks to the names of its
    entry points; and the empty environments of its callees would only have numba import their modules."""
    (name, kind, (machine_code, _)), description, *others, _, reload, environments = cres._reduce()
    symbols = description.llvm_func_name, description.llvm_cpython_wrapper_name
    bitcode = llvm.parse_assembly("".join(f'@"{symbol}" = global i8 0\n' for symbol in symbols)).as_bitcode()
    needed = [environment for environment in environments if environment.consts]
    return (name, kind, (machine_code, bitcode)), description, *others, "", reload, needed


@functools.cache
def _toolchain() -> tuple[Any, ...]:
    processor = cpu_target.target_context.codegen().magic_tuple()
    return sys.version_info[:2], numba.__version__, numba.config.BOUNDSCHECK, processor


@functools.cache
def _sources_digest(path: Path) -> bytes:
    """A hash of a module and, recursively, of what it takes with `from passonce_kernels... import ...`."""
    parts = [path.read_bytes()]
    for module, names in IMPORTED.findall(parts[0]):
        base = PACKAGE.joinpath(*module.decode().split("."))
        for candidate in [base / name for name in re.findall(r"\w+", names.decode())] if base.is_dir() else [base]:
            if candidate.with_suffix(".py").is_file():
                parts.append(_sources_digest(candidate.with_suffix(".py")))
    return xxh3_128_digest(b"".join(parts))
