"""The types of `simd` and `sparse_simd`, their operators, and what their intrinsics are made from."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from passonce_kernels.compiler.simd import LANES


class LanesType(types.Type):
    def __init__(self, dtype: Any, width: int = LANES) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype} x {width})")


SINGLES, DOUBLES, MASK = LanesType(types.float32), LanesType(types.float64), LanesType(types.boolean)
QUAD = LanesType(types.float64, 4)  # for sparse rows: see `sparse_simd`
VECTORS = {SINGLES: ir.FloatType(), DOUBLES: ir.DoubleType(), MASK: ir.IntType(1), QUAD: ir.DoubleType()}
VECTORS = {kind: ir.VectorType(item, kind.width) for kind, item in VECTORS.items()}
SUFFIXES = {SINGLES: f"v{LANES}f32", DOUBLES: f"v{LANES}f64", QUAD: "v4f64", types.float32: "f32"}
WHOLE = ir.VectorType(ir.IntType(32), LANES)


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, VECTORS[kind])


def operation(result: Any, operands: tuple[Any, ...], emit: Callable[..., Any], kinds: Any = None) -> Any:
    """What `intrinsic` wants, for `emit(builder, *operands)` with the operands converted to `kinds`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted = kinds or operands
        return emit(builder, *(_convert(context, builder, *each) for each in zip(values, operands, wanted)))

    return result(*operands), generate


def _convert(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if kind == wanted:
        return value
    if isinstance(kind, LanesType):
        return (builder.fpext if wanted == DOUBLES else builder.fptrunc)(value, VECTORS[wanted])
    item, empty = context.cast(builder, value, kind, wanted.dtype), VECTORS[wanted](ir.Undefined)
    firsts = ir.VectorType(WHOLE.element, wanted.width)(None)
    return builder.shuffle_vector(builder.insert_element(empty, item, ir.IntType(32)(0)), empty, firsts)


def call(builder: Any, name: str, kind: Any, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{SUFFIXES[kind]}")
    return builder.call(function, values)


def address(context: Any, builder: Any, kind: Any, array: Any, at: Any, width: int = LANES) -> Any:
    array = context.make_array(kind)(context, builder, array)
    for index in (at, builder.add(at, at.type(width - 1))):
        check_bounds(context, builder, index, array)
    vector = ir.VectorType(context.get_data_type(kind.dtype), width)
    return builder.bitcast(builder.gep(array.data, [at]), vector.as_pointer())


def check_bounds(context: Any, builder: Any, index: Any, array: Any) -> None:
    if config.BOUNDSCHECK:
        cgutils.do_boundscheck(context, builder, index, array.nitems)


def picked(builder: Any, left: Any, right: Any, *places: int) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(WHOLE.element, len(places))(list(places)))


def _define(function: Any, emit: Callable[..., Any], result: LanesType | None = None) -> None:
    """Give lanes a binary operator. The right operand takes the type of the left."""

    @type_callable(function)
    def typed(context: Any) -> Any:
        return lambda left, right: (result or left) if isinstance(left, LanesType) else None

    @lower_builtin(function, LanesType, LanesType)
    @lower_builtin(function, LanesType, types.Number)
    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, values[0], _convert(context, builder, values[1], signature.args[1], signature.args[0]))


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), MASK)
_define(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), MASK)
_define(operator.eq, lambda builder, a, b: builder.fcmp_ordered("==", a, b), MASK)
