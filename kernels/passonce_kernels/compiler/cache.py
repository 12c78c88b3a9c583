"""Machine code kept on disk, so that a kernel is compiled once: a file for each function and signature."""

import contextlib
import fcntl
import functools
import os
import pickle
import platform
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import llvmlite.binding as llvm
from xxhash import xxh3_128_digest, xxh3_128_hexdigest

from passonce_kernels.compiler.linker import NUMBA, Code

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


def symbol_for(name: str, sources: bytes, signature: str) -> str:
    """It names the file too, and has a hash of all that the machine code depends on."""
    return f"{name}-{xxh3_128_hexdigest(repr((sources, _toolchain(), signature)).encode())}"


def read(symbol: str) -> Code | None:
    """None if it is missing or damaged."""
    try:
        data = (cache_folder() / symbol).read_bytes()
    except OSError:
        return None
    return pickle.loads(payload) if data[:16] == xxh3_128_digest(payload := data[16:]) else None


def write(code: Code) -> None:
    payload = pickle.dumps(code)
    with contextlib.suppress(OSError):  # a read-only or full disk costs only time
        with tempfile.NamedTemporaryFile(dir=cache_folder(), delete=False) as file:
            file.write(xxh3_128_digest(payload) + payload)
        os.chmod(file.name, 0o644)
        os.replace(file.name, cache_folder() / code.symbol)


@contextlib.contextmanager
def locked(symbol: str) -> Iterator[None]:
    """Wait for any other process that is compiling this, so that its work can be read."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            (path := cache_folder() / f"{symbol}.lock").parent.mkdir(parents=True, exist_ok=True)
            file, deadline = stack.enter_context(path.open("a")), time.monotonic() + PATIENCE
            stack.callback(path.unlink, missing_ok=True)
            while not _take_lock(file) and time.monotonic() < deadline:
                time.sleep(0.05)
        yield


@functools.cache
def sources_digest(path: str) -> bytes:
    """A hash of a module and, recursively, of what it takes with `from passonce_kernels... import ...`."""
    parts = [Path(path).read_bytes()]
    for module, names in IMPORTED.findall(parts[0]):
        base = f"{PACKAGE}{module.decode().replace('.', '/')}"
        files = [f"{base}/{name}" for name in re.findall(r"\w+", names.decode())] if os.path.isdir(base) else [base]
        parts += [sources_digest(f"{file}.py") for file in files if os.path.isfile(f"{file}.py")]
    return xxh3_128_digest(b"".join(parts))


def _take_lock(file: IO[str]) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


@functools.cache
def _toolchain() -> bytes:
    settings = [os.environ.get(f"NUMBA_{name}") for name in ("BOUNDSCHECK", "CPU_NAME", "CPU_FEATURES")]
    host = () if settings[1] == "generic" else (llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
    sources = [NUMBA / "_version.py", *sorted(Path(__file__).with_name("backend").glob("*.py"))]
    known = sys.version_info[:2], sys.abiflags, sys.platform, platform.machine(), settings, host
    return xxh3_128_digest(b"".join([repr(known).encode(), *map(Path.read_bytes, sources)]))
