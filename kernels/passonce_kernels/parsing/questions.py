"""What a kernel leaves to Python: Unicode's tables, and the rarer spellings of numbers and dates."""

from typing import Any

import numpy as np

from passonce_kernels.compiler.deferred import intrinsic, ir, types
from passonce_kernels.compiler.jit import routine
from passonce_kernels.parsing.faults import BAD_SPELLING
from passonce_kernels.parsing.state import Parser, refuse

# Fill `characters`; strip a string; strip and normalise it; say what it means.
FILL, STRIP, NORMALISE, INTERPRET = range(4)
# The sorts of value. A CELL is a string from CSV, and a MEMBER one in a list. REFUSED is only an answer.
STRING, CELL, MEMBER, NUMERAL, BOOLEAN, MISSING, REFUSED = range(7)


@intrinsic
def _call(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.call(builder.inttoptr(values[0], ir.FunctionType(ir.VoidType(), []).as_pointer()), [])

    return types.none(types.int64), emit


@routine
def ask(parser: Parser, question: int, end: int) -> int:
    """Of the value that ends here, which Python may write anew. Returns where it then ends.

    Its sort is left in `parser.answer`, and that of a NUMERAL in `parser.number`.
    """
    parser.question, parser.value_end, parser.answer = question, end, REFUSED
    _call(parser.callback)
    if parser.answer == REFUSED:
        refuse(parser, BAD_SPELLING, np.int64(parser.at))
    return parser.value_end
