"""Sixteen numbers at a time, as LLVM's portable vectors: each CPU gets the widest instructions that it has.

The compiler will not vectorise a sum or an arg-max of floats unless it may reorder them, which would change bits.
Here the order is spelled out. Lanes take `+ - * / < > == &`, with each other or with a number.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
Lanes = Any  # in annotations; such values exist only inside compiled code


class LanesType(types.Type):
    def __init__(self, dtype: Any, width: int = LANES) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype} x {width})")


SINGLES, DOUBLES, MASK = LanesType(types.float32), LanesType(types.float64), LanesType(types.boolean)
QUAD = LanesType(types.float64, 4)  # for sparse rows: see `quads`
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
    if config.BOUNDSCHECK:
        for index in (at, builder.add(at, at.type(width - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    vector = ir.VectorType(context.get_data_type(kind.dtype), width)
    return builder.bitcast(builder.gep(array.data, [at]), vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """The items from `at` on, counted as if the array were flat. Booleans give a mask."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = builder.load(address(context, builder, array, *values), align=1)
        return builder.icmp_unsigned("!=", items, items.type(None)) if array.dtype == types.boolean else items

    return LanesType(array.dtype)(array, types.int64), generate


@intrinsic
def store(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], address(context, builder, array, *values[:2]), align=1)

    return types.none(array, types.int64, LanesType(array.dtype)), generate


@intrinsic
def singles(typing: Any, value: Any) -> Any:
    """Lanes of float32, from other lanes or from one number."""
    return operation(SINGLES, (value,), lambda builder, lanes: lanes, [SINGLES])


@intrinsic
def doubles(typing: Any, value: Any) -> Any:
    return operation(DOUBLES, (value,), lambda builder, lanes: lanes, [DOUBLES])


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, ..., 15, as float32."""
    return operation(SINGLES, (), lambda builder: VECTORS[SINGLES]([float(lane) for lane in range(LANES)]))


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c in the type of `a` (lanes, or one float32), rounded once on every CPU that can."""
    return operation(a, (a, b, c), lambda builder, *abc: call(builder, "fmuladd", a, abc[0].type, *abc), [a] * 3)


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    kinds = [MASK, chosen, chosen]
    return operation(chosen, (mask, chosen, otherwise), lambda builder, *values: builder.select(*values), kinds)


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum, from the first lane to the last."""
    item = VECTORS[lanes].element
    return operation(lanes.dtype, (lanes,), lambda b, v: call(b, "vector.reduce.fadd", lanes, item, item(0.0), v))


@intrinsic
def largest(typing: Any, lanes: Any) -> Any:
    item = VECTORS[lanes].element
    return operation(lanes.dtype, (lanes,), lambda b, v: call(b, "vector.reduce.fmax", lanes, item, v))


@intrinsic
def two_to(typing: Any, powers: Any) -> Any:
    """2ⁿ as float32, for whole numbers n from -126 to 127."""

    def emit(builder: Any, n: Any) -> Any:
        exponents = builder.add(builder.fptosi(n, WHOLE), WHOLE([127] * LANES))
        return builder.bitcast(builder.shl(exponents, WHOLE([23] * LANES)), VECTORS[SINGLES])

    return operation(SINGLES, (powers,), emit)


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
