"""Sorts a row's features by key, and repeats by value, so that their sum does not depend on the order they came in."""

from typing import Any

import numpy as np

from passonce_kernels.compiler.deferred import intrinsic, ir, types
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.octets import U

RUN = 32  # features sorted by rank before any are merged


@intrinsic
def _count_below(typing: Any, heads: Any, bound: Any) -> Any:
    """Among `RUN` of them, in one vector comparison."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        run, data = ir.VectorType(ir.IntType(32), RUN), context.make_array(heads)(context, builder, values[0]).data
        first = builder.insert_element(run(None), values[1], run.element(0))
        all_heads = builder.load(builder.bitcast(data, run.as_pointer()), align=1)
        below = builder.icmp_signed("<", all_heads, builder.shuffle_vector(first, first, run(None)))
        return builder.zext(builder.ctpop(builder.bitcast(below, ir.IntType(RUN))), ir.IntType(64))

    return types.int64(heads, types.int32), emit


@step
def _precedes(key: np.uint64, value: float, other_key: np.uint64, other_value: float) -> bool:
    if key != other_key:
        return key < other_key
    return (value < other_value) | (value == value) & (other_value != other_value)


@routine
def sort_features(parser: Any, first: int, stop: int) -> None:
    start = first
    while start < stop:
        _sort_run(parser, start, min(RUN, stop - start))
        start += RUN
    width = RUN
    while width < stop - first:
        start = first
        while start + width < stop:
            _merge(parser, start, start + width, min(start + 2 * width, stop))
            start += 2 * width
        width *= 2


@step
def _set_aside(parser: Any, start: int, count: int) -> None:
    for k in range(count):
        parser.spare_keys[U(k)], parser.spare_values[U(k)] = parser.keys[U(start + k)], parser.values[U(start + k)]


@step
def _head(key: np.uint64) -> int:
    """31 bits that keep the keys' order and nearly always tell them apart: a hash's top ones, or a small index."""
    return np.int64(max(key >> U(33), min(key, U(2**28))))


@step
def _sort_run(parser: Any, start: int, count: int) -> None:
    """A key's place is the number of smaller ones. Counting them takes no branch, where hashes would foil any guess."""
    keys, values, heads = parser.keys, parser.values, parser.heads
    _set_aside(parser, start, count)
    for k in range(RUN):
        heads[U(k)] = _head(parser.spare_keys[U(k)]) if k < count else 2**31 - 1
    taken = 0
    for k in range(count):
        key, value, rank = parser.spare_keys[U(k)], parser.spare_values[U(k)], _count_below(heads, heads[U(k)])
        while taken >> rank & 1:  # by the same head
            at = U(start + rank)
            if _precedes(key, value, keys[at], values[at]):
                key, value, keys[at], values[at] = keys[at], values[at], key, value
            rank += 1
        keys[U(start + rank)], values[U(start + rank)] = key, value
        taken |= 1 << rank


@step
def _merge(parser: Any, start: int, middle: int, stop: int) -> None:
    keys, values = parser.keys, parser.values
    if keys[U(middle - 1)] < keys[U(middle)]:
        return
    _set_aside(parser, start, middle - start)
    left, right, out = 0, middle, start
    while out < right:
        key, value = parser.spare_keys[U(left)], parser.spare_values[U(left)]
        other_key, other_value = (keys[U(right)], values[U(right)]) if right < stop else (~U(0), 0.0)
        passed = _precedes(other_key, other_value, key, value)
        keys[U(out)], values[U(out)] = (other_key, other_value) if passed else (key, value)
        left, right, out = left + 1 - passed, right + passed, out + 1
