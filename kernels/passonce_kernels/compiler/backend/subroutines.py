"""Functions as compiled code calls them.

numba optimises and assembles each function with all that it calls, so a leaf six calls deep is compiled six times,
and once more for every constant that it is handed. A subroutine is typed once, and assembled only in its kernel.
That takes private names of numba's; with its public `register_jitable`, the JSON reader compiles in 80 s, not 10.
"""

import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba.core import compiler, types
from numba.core.codegen import JITCodeLibrary
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.core.types.misc import VarArg, unliteral
from numba.core.typing.templates import AbstractTemplate, make_intrinsic_template

from passonce_kernels.compiler.backend import vectors  # noqa: F401 - it gives lanes their operators
from passonce_kernels.compiler.backend.pipeline import pipeline


class _Unassembled(JITCodeLibrary):
    """It lists the libraries that it calls, and leaves it to the kernel to link each once."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.callees: dict[Any, None] = {}

    def add_linking_library(self, library: Any) -> None:
        self.callees[library] = None

    def _optimize_functions(self, module: Any) -> None:
        """Only enough to make it small. The kernel's own passes do the rest."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@functools.cache
def subroutine(function: Any, arguments: tuple[Any, ...], inlined: bool, allocates: bool) -> Any:
    flags, target = compiler.Flags(), cpu_target.target_context
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model, flags.forceinline = allocates, "numpy", inlined
    library = _Unassembled(target.codegen(), function.__qualname__)
    known: Any = cpu_target.typing_context, target, library, arguments, None, flags, {}
    return pipeline(allocates)(*known).compile_extra(function)


def subroutine_type(function: Any, inlined: bool, allocates: bool) -> Any:
    class Typing(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
            kinds = tuple(map(unliteral, arguments))
            return None if keywords else subroutine(function, kinds, inlined, allocates).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = subroutine(function, signature.args, inlined, allocates)
        context.add_linking_libs([result.library, *result.library.callees])
        return context.call_internal(builder, result.fndesc, signature, values)

    lower_builtin(function, VarArg(types.Any))(call)
    return types.Function(Typing)


def intrinsic_type(definition: Callable[..., Any]) -> Any:
    return types.Function(make_intrinsic_template(definition, definition, definition.__name__, kwargs={}))
