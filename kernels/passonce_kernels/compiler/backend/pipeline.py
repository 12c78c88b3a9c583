"""A shorter way through numba's compiler, for functions that count no references, as most do.

They need no analysis of lifetimes, and use no closures, `with` blocks, generators or array expressions.
Like `subroutines`, it builds on private names of numba's.
"""

from collections import Counter
from typing import Any

from numba.core import ir, typed_passes, types, untyped_passes
from numba.core.compiler import Compiler, CompilerBase
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.lowering import Lower

_signatures: dict[Any, Any] = {}  # by function and types of arguments


def pipeline(allocates: bool) -> Any:
    return Compiler if allocates else _Short


class _Lower(Lower):
    def _find_singly_assigned_variable(self) -> None:
        """Keep off the stack what is set once, at the start. There, each use of a tuple would load all of it."""
        super()._find_singly_assigned_variable()
        targets = {at: [s.target.name for s in block.find_insts(ir.Assign)] for at, block in self.blocks.items()}
        counts = Counter(name for names in targets.values() for name in names)
        self._singly_assigned_vars.update(name for name in targets[min(targets)] if counts[name] == 1)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name, lowering_class = "passonce_lowering", _Lower


PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.InlineOverloads,
    _Lowering,
    typed_passes.NoPythonBackend,
)


class _Short(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = PassManager("passonce")
        for stage in PASSES:
            manager.add_pass(stage, stage.name())
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Any) -> Any:
        """numba tries every overload at every `+`. While this holds the compiler's lock, it remembers the outcomes."""
        context = self.state.typingctx
        if "resolve_function_type" in vars(context):
            return super().compile_extra(function)
        resolve = context.resolve_function_type

        def remembering(callee: Any, arguments: Any, keywords: Any) -> Any:
            if keywords or not all(isinstance(argument, types.Type) for argument in arguments):
                return resolve(callee, arguments, keywords)
            if _signatures.get(key := (callee, *arguments)) is None:
                _signatures[key] = resolve(callee, arguments, keywords)
            return _signatures[key]

        context.resolve_function_type = remembering
        try:
            return super().compile_extra(function)
        finally:
            del context.resolve_function_type
