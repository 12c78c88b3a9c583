"""Functions that only compiled code calls.

numba optimises and assembles each function with all that it calls, so a leaf six calls deep is compiled six times,
and once more for every constant that it is handed. A part is typed once and becomes machine code only in its kernel.
That takes private names of numba's; with its public `register_jitable`, the JSON reader compiles in 80 s, not 10.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from numba.core import compiler, types
from numba.core.codegen import JITCodeLibrary
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.types.misc import VarArg, unliteral
from numba.core.typing.templates import AbstractTemplate, infer_global

F = TypeVar("F", bound=Callable[..., Any])


def part(function: F) -> F:
    """Make a function callable from kernels. It counts no references, so it cannot allocate."""
    return _register(function, forceinline=False)


def inlined(function: F) -> F:
    """A part that is always inlined."""
    return _register(function, forceinline=True)


class _Unassembled(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _register(function: F, forceinline: bool) -> F:
    @functools.cache
    def compiled(arguments: tuple[Any, ...]) -> Any:
        flags, target = compiler.Flags(), cpu_target.target_context
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
        flags.nrt, flags.error_model, flags.forceinline = False, "numpy", forceinline
        library = _Unassembled(target.codegen(), function.__qualname__)
        return compiler.compile_extra(cpu_target.typing_context, target, function, arguments, None, flags, {}, library)

    class Typing(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
            return compiled(tuple(map(unliteral, arguments))).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = compiled(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, VarArg(types.Any))(call)
    return function
