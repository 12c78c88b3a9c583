"""Four entries of a sparse row at a time. Quads are lanes, and take `+ - * /` and `total` as those do.

A `table` is a matrix of floats, or of records of two. `rows[at : at + 4]` are the four of its rows that are meant.
"""

from typing import Any

from passonce_kernels.compiler.deferred import intrinsic, ir, types, vectors


def _pairs(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Pointers to `table[rows[at + n], column]`, for n from 0 to 3."""
    table, at, column = context.make_array(signature.args[0])(context, builder, values[0]), values[2], values[3]
    rows = builder.bitcast(
        vectors.address(context, builder, signature.args[1], values[1], at, 4), ir.IntType(32).as_pointer()
    )
    first, width = builder.gep(table.data, [column]), builder.extract_value(table.shape, 1)
    pointers = []
    for n in range(4):
        item = builder.mul(builder.zext(builder.load(builder.gep(rows, [at.type(n)])), at.type), width)
        vectors.check_bounds(context, builder, builder.add(item, column), table)
        pointers.append(builder.bitcast(builder.gep(first, [item]), ir.VectorType(ir.DoubleType(), 2).as_pointer()))
    return pointers


@intrinsic
def quad(typing: Any, number: Any) -> Any:
    return vectors.operation(vectors.QUAD, (number,), lambda builder, lanes: lanes, [vectors.QUAD])


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(vectors.address(context, builder, array, values[0], values[1], 4), align=1)

    return vectors.QUAD(array, types.int64), generate


@intrinsic
def store(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], vectors.address(context, builder, array, values[0], values[1], 4), align=1)

    return types.none(array, types.int64, vectors.QUAD), generate


@intrinsic
def gather(typing: Any, table: Any, rows: Any, at: Any, column: Any) -> Any:
    """The two floats at `table[rows[at : at + 4], column]`: the four first ones, and the four second ones."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b, c, d = (builder.load(pointer, align=8) for pointer in _pairs(context, builder, signature, values))
        ac, bd = vectors.picked(builder, a, c, 0, 1, 2, 3), vectors.picked(builder, b, d, 0, 1, 2, 3)
        both = vectors.picked(builder, ac, bd, 0, 4, 2, 6), vectors.picked(builder, ac, bd, 1, 5, 3, 7)
        return context.make_tuple(builder, signature.return_type, both)

    return types.UniTuple(vectors.QUAD, 2)(table, rows, types.int64, types.int64), generate


@intrinsic
def scatter(typing: Any, table: Any, rows: Any, at: Any, column: Any, firsts: Any, seconds: Any) -> Any:
    """The reverse of `gather`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        halves = vectors.picked(builder, *values[4:], 0, 4, 2, 6), vectors.picked(builder, *values[4:], 1, 5, 3, 7)
        for n, pointer in enumerate(_pairs(context, builder, signature, values)):
            builder.store(vectors.picked(builder, halves[n % 2], halves[n % 2], n & 2, n | 1), pointer, align=8)

    return types.none(table, rows, types.int64, types.int64, vectors.QUAD, vectors.QUAD), generate


@intrinsic
def add_at(typing: Any, table: Any, rows: Any, at: Any, column: Any, lanes: Any) -> Any:
    """`table[rows[at : at + 4], column] += lanes`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for n, pair in enumerate(_pairs(context, builder, signature, values)):
            first = builder.bitcast(pair, ir.DoubleType().as_pointer())
            builder.store(
                builder.fadd(builder.load(first), builder.extract_element(values[4], ir.IntType(32)(n))), first
            )

    return types.none(table, rows, types.int64, types.int64, vectors.QUAD), generate


@intrinsic
def magnitudes(typing: Any, lanes: Any) -> Any:
    return vectors.operation(
        vectors.QUAD, (lanes,), lambda builder, x: vectors.call(builder, "fabs", vectors.QUAD, x.type, x)
    )


@intrinsic
def any_negative(typing: Any, lanes: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        marks = builder.bitcast(builder.fcmp_ordered("<", x, x.type(None)), ir.IntType(4))
        return builder.icmp_unsigned("!=", marks, marks.type(0))

    return vectors.operation(types.boolean, (lanes,), emit)


@intrinsic
def not_negative(typing: Any, lanes: Any) -> Any:
    """max(x, 0)"""
    return vectors.operation(
        vectors.QUAD,
        (lanes,),
        lambda builder, x: builder.select(builder.fcmp_ordered(">", x, x.type(None)), x, x.type(None)),
    )


@intrinsic
def at_most(typing: Any, lanes: Any, limit: Any) -> Any:
    def emit(builder: Any, x: Any, most: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", most, x), most, x)

    return vectors.operation(vectors.QUAD, (lanes, limit), emit, [vectors.QUAD] * 2)
