"""Makes machine code into a built-in function of Python's, with no import of numba."""

import ctypes
import functools
import importlib.machinery
import importlib.util
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

from passonce_kernels.compiler.signatures import expected

NUMBA = Path(importlib.util.find_spec("numba").origin).parent  # type: ignore[union-attr]
METH_FASTCALL = 0x80

_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)
_lock = threading.Lock()
_addresses: dict[str, int] = {}
_kept: list[Any] = []  # all that machine code knows by its address


class Code(NamedTuple):
    symbol: str  # of its entry
    object_file: bytes
    results: tuple[np.dtype, ...]  # of the arrays that it returns


def linked(code: Code, arguments: tuple[Any, ...], otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """A function that runs this code for arguments like these, and passes any others on."""
    with _lock:
        if code.symbol not in _addresses:
            (engine := _engine()).add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
            engine.finalize_object()
            _addresses[code.symbol] = engine.get_function_address(code.symbol)
    items = otherwise, _raise, np.ndarray, *code.results, *list(expected(arguments))[1:]
    table = np.array([item if isinstance(item, int) else id(item) for item in items], np.uintp)
    name = ctypes.create_string_buffer(code.symbol.encode())
    method = np.array([ctypes.addressof(name), _addresses[code.symbol], METH_FASTCALL, 0], np.uintp)  # a PyMethodDef
    _kept.append((items, name, method))
    return _new_function(method.ctypes.data, table, None)


def provides(symbol: str) -> bool:
    """Whether machine code may call this: it is Python's, the C library's or one of numba's helpers."""
    return symbol in _helpers() or hasattr(ctypes.pythonapi, symbol)


def _raise(pickled: bytes) -> None:
    kind, arguments, _ = pickle.loads(pickled)
    raise kind(*arguments or ())


@functools.cache
def _engine() -> Any:
    for symbol, address in _helpers().items():
        llvm.add_symbol(symbol, address)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine()
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)


@functools.cache
def _helpers() -> dict[str, int]:
    """Compiled code calls two of numba's C libraries: its allocator, and some odds and ends."""
    runtime, symbols = _extension("numba.core.runtime._nrt_python"), {"_Py_NoneStruct": id(None)}
    runtime.memsys_use_cpython_allocator()
    for prefix, library in (("NRT_", runtime), ("numba_", _extension("numba._helperlib"))):
        symbols |= {name if name[0] == "_" else prefix + name: at for name, at in library.c_helpers.items()}
    return symbols


def _extension(name: str) -> Any:
    """Without the packages that hold it. If those are imported later, they get the same library."""
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.machinery.PathFinder.find_spec(name, [str(NUMBA.joinpath(*name.split(".")[1:-1]))])
    module = importlib.util.module_from_spec(spec)
    sys.modules.pop(name, None)
    return module
