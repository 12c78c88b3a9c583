"""Asks the processor for memory that will soon be needed. It changes no result."""

from typing import Any

from passonce_kernels.compiler.deferred import intrinsic, ir, types
from passonce_kernels.compiler.jit import step

LINE, LEAD = 64, 2048  # bytes


@intrinsic
def prefetch(_: Any, array: Any, item: Any) -> Any:
    """Fetch the cache line of this item of the flattened array. An item out of range is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        read, keep_close, is_data = number(0), number(3), number(1)
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [address, read, keep_close, is_data])

    return types.void(array, types.int64), emit


@step
def prefetch_ahead(array: Any, start: int, stop: int) -> None:
    """For a loop that reads on through these items. The processor's own guesses stop at the end of each page."""
    lead, line = LEAD // array.itemsize, LINE // array.itemsize
    for item in range(start + lead, stop + lead, line):
        prefetch(array, item)
