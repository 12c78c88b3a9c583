"""Which role a field of JSON has. A name in another case has it too, unless the row has both spellings."""

import numpy as np

from passonce_kernels.arrays import AS_FEATURE
from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.octets import U
from passonce_kernels.parsing.state import ROLE_FILTER, Parser

# The columns of `parser.role_table`: the field; its role in x, and in a flat record; the last row and case that had it.
PATH, CASE, IN_X, IN_RECORD, STAMP, CASE_MET = range(6)
LENIENT, CLASHING, STRICT = range(3)  # `parser.strict`. After a clash of spellings, the row is read again strictly.


@step
def may_have_role(parser: Parser) -> bool:
    return parser.role_filter[parser.path & U(ROLE_FILTER - 1)] != 0


@routine
def role_of(parser: Parser) -> int:
    """Of the field being read."""
    table, first, high = parser.role_table, 0, parser.role_count
    while first < high:
        middle = first + high >> 1
        first, high = (middle + 1, high) if table[U(middle), PATH] < parser.path else (first, middle)
    if first == parser.role_count or table[U(first), PATH] != parser.path:
        return AS_FEATURE
    at, found = first, -1 if parser.strict == STRICT else first
    if found >= 0 and table[U(first), STAMP] == U(parser.stamp) and table[U(first), CASE_MET] != parser.case:
        parser.strict = CLASHING
    table[U(first), STAMP], table[U(first), CASE_MET] = parser.stamp, parser.case
    while at < parser.role_count and table[U(at), PATH] == parser.path:
        found, at = at if table[U(at), CASE] == parser.case else found, at + 1
    return AS_FEATURE if found < 0 else np.int64(table[U(found), IN_RECORD if parser.flat else IN_X])
