"""Four entries of a sparse row at a time. Quads are lanes, and take `+ - * /` and `total` as those do.

A `table` is a matrix of floats, or of records of two. `rows[at : at + 4]` are the four of its rows that are meant.
"""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from passonce_kernels.compiler.simd import QUAD, VECTORS, address, call, operation

LANE, PAIR, ZEROS = ir.IntType(32), ir.VectorType(ir.DoubleType(), 2), VECTORS[QUAD]([0.0] * 4)


def _picked(builder: Any, left: Any, right: Any, *places: int) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(LANE, len(places))(list(places)))


def _pairs(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Pointers to `table[rows[at + n], column]`, for n from 0 to 3."""
    table, at, column = context.make_array(signature.args[0])(context, builder, values[0]), values[2], values[3]
    rows = builder.bitcast(address(context, builder, signature.args[1], values[1], at, 4), LANE.as_pointer())
    first, width = builder.gep(table.data, [column]), builder.extract_value(table.shape, 1)
    pointers = []
    for n in range(4):
        item = builder.mul(builder.zext(builder.load(cgutils.gep(builder, rows, n)), at.type), width)
        if config.BOUNDSCHECK:
            cgutils.do_boundscheck(context, builder, builder.add(item, column), table.nitems)
        pointers.append(builder.bitcast(builder.gep(first, [item]), PAIR.as_pointer()))
    return pointers


@intrinsic
def quad(typing: Any, number: Any) -> Any:
    return operation(QUAD, (number,), lambda builder, lanes: lanes, [QUAD])


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address(context, builder, array, values[0], values[1], 4), align=1)

    return QUAD(array, types.int64), generate


@intrinsic
def store(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], address(context, builder, array, values[0], values[1], 4), align=1)

    return types.none(array, types.int64, QUAD), generate


@intrinsic
def gather(typing: Any, table: Any, rows: Any, at: Any, column: Any) -> Any:
    """The two floats at `table[rows[at : at + 4], column]`: the four first ones, and the four second ones."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        a, b, c, d = (builder.load(pointer, align=8) for pointer in _pairs(context, builder, signature, values))
        ac, bd = _picked(builder, a, c, 0, 1, 2, 3), _picked(builder, b, d, 0, 1, 2, 3)
        both = _picked(builder, ac, bd, 0, 4, 2, 6), _picked(builder, ac, bd, 1, 5, 3, 7)
        return context.make_tuple(builder, signature.return_type, both)

    return types.UniTuple(QUAD, 2)(table, rows, types.int64, types.int64), generate


@intrinsic
def scatter(typing: Any, table: Any, rows: Any, at: Any, column: Any, firsts: Any, seconds: Any) -> Any:
    """The reverse of `gather`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        halves = _picked(builder, *values[4:], 0, 4, 2, 6), _picked(builder, *values[4:], 1, 5, 3, 7)
        for n, pointer in enumerate(_pairs(context, builder, signature, values)):
            builder.store(_picked(builder, halves[n % 2], halves[n % 2], n & 2, n | 1), pointer, align=8)

    return types.none(table, rows, types.int64, types.int64, QUAD, QUAD), generate


@intrinsic
def add_at(typing: Any, table: Any, rows: Any, at: Any, column: Any, lanes: Any) -> Any:
    """`table[rows[at : at + 4], column] += lanes`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for n, pair in enumerate(_pairs(context, builder, signature, values)):
            first = builder.bitcast(pair, PAIR.element.as_pointer())
            builder.store(builder.fadd(builder.load(first), builder.extract_element(values[4], LANE(n))), first)

    return types.none(table, rows, types.int64, types.int64, QUAD), generate


@intrinsic
def magnitudes(typing: Any, lanes: Any) -> Any:
    return operation(QUAD, (lanes,), lambda builder, x: call(builder, "fabs", QUAD, x.type, x))


@intrinsic
def any_negative(typing: Any, lanes: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        marks = builder.bitcast(builder.fcmp_ordered("<", x, ZEROS), ir.IntType(4))
        return builder.icmp_unsigned("!=", marks, marks.type(0))

    return operation(types.boolean, (lanes,), emit)


@intrinsic
def not_negative(typing: Any, lanes: Any) -> Any:
    """max(x, 0)"""
    return operation(QUAD, (lanes,), lambda builder, x: builder.select(builder.fcmp_ordered(">", x, ZEROS), x, ZEROS))
