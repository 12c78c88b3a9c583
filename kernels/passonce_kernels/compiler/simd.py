"""Sixteen numbers at a time, as LLVM's portable vectors: each CPU gets the widest instructions that it has.

The compiler will not vectorise a sum or an arg-max of floats unless it may reorder them, which would change bits.
Here the order is spelled out. Lanes take `+ - * / < > == &`, with each other or with a number.
"""

from typing import Any

from passonce_kernels.compiler.deferred import intrinsic, types, vectors

LANES = 16
Lanes = Any  # in annotations; such values exist only inside compiled code


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """The items from `at` on, counted as if the array were flat. Booleans give a mask."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = builder.load(vectors.address(context, builder, array, *values), align=1)
        return builder.icmp_unsigned("!=", items, items.type(None)) if array.dtype == types.boolean else items

    return vectors.LanesType(array.dtype)(array, types.int64), generate


@intrinsic
def store(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], vectors.address(context, builder, array, *values[:2]), align=1)

    return types.none(array, types.int64, vectors.LanesType(array.dtype)), generate


@intrinsic
def singles(typing: Any, value: Any) -> Any:
    """Lanes of float32, from other lanes or from one number."""
    return vectors.operation(vectors.SINGLES, (value,), lambda builder, lanes: lanes, [vectors.SINGLES])


@intrinsic
def doubles(typing: Any, value: Any) -> Any:
    return vectors.operation(vectors.DOUBLES, (value,), lambda builder, lanes: lanes, [vectors.DOUBLES])


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, ..., 15, as float32."""
    return vectors.operation(
        vectors.SINGLES, (), lambda builder: vectors.VECTORS[vectors.SINGLES]([float(lane) for lane in range(LANES)])
    )


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c in the type of `a` (lanes, or one float32), rounded once on every CPU that can."""
    return vectors.operation(
        a, (a, b, c), lambda builder, *abc: vectors.call(builder, "fmuladd", a, abc[0].type, *abc), [a] * 3
    )


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    kinds = [vectors.MASK, chosen, chosen]
    return vectors.operation(chosen, (mask, chosen, otherwise), lambda builder, *values: builder.select(*values), kinds)


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum, from the first lane to the last."""
    item = vectors.VECTORS[lanes].element
    return vectors.operation(
        lanes.dtype, (lanes,), lambda b, v: vectors.call(b, "vector.reduce.fadd", lanes, item, item(0.0), v)
    )


@intrinsic
def largest(typing: Any, lanes: Any) -> Any:
    item = vectors.VECTORS[lanes].element
    return vectors.operation(lanes.dtype, (lanes,), lambda b, v: vectors.call(b, "vector.reduce.fmax", lanes, item, v))


@intrinsic
def two_to(typing: Any, powers: Any) -> Any:
    """2ⁿ as float32, for whole numbers n from -126 to 127."""

    def emit(builder: Any, n: Any) -> Any:
        exponents = builder.add(builder.fptosi(n, vectors.WHOLE), vectors.WHOLE([127] * LANES))
        return builder.bitcast(builder.shl(exponents, vectors.WHOLE([23] * LANES)), vectors.VECTORS[vectors.SINGLES])

    return vectors.operation(vectors.SINGLES, (powers,), emit)
