"""Feature templates in CRF++'s language, with more macros than its `%x`."""

import re
from collections.abc import Sequence

import numpy as np
import xxhash

from passonce import limits
from passonce.data.inputs.tokens import Tokens
from passonce.errors import BadInput, shown
from passonce.learners.crf.alphabet import alphabet
from passonce_kernels.arrays import Ints, Keys
from passonce_kernels.crf import templates as compiled
from passonce_kernels.crf.templates import AS_SENT, LOWER, PREFIX, SHAPE, SPACE, SUFFIX

MOST_TEMPLATES, MOST_MACROS = 256, 8
KINDS = {"x": AS_SENT, "lower": LOWER, "shape": SHAPE, "prefix": PREFIX, "suffix": SUFFIX}
MACRO = re.compile(r"%(x|lower|shape|(?:prefix|suffix)[1-9])\[ *([-+]?[0-9]{1,3}) *, *([0-9]{1,3}) *\]")


class Templates:
    """`U` lines make features of a token. A `B` line adds a weight for each pair of neighbouring tags."""

    def __init__(self, lines: str | Sequence[str]) -> None:
        text = lines if isinstance(lines, str) else "\n".join(lines)
        self.lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
        for line in self.lines:
            _check(line)
        self.unigrams = [line for line in self.lines if line.startswith("U")]
        self.linked = len(self.unigrams) < len(self.lines)
        if not 0 < len(self.unigrams) <= MOST_TEMPLATES:
            raise BadInput(f"templates needs 1 to {MOST_TEMPLATES} lines such as U00:%x[0,0]")
        found = [[_macro(*macro) for macro in MACRO.findall(line)] for line in self.unigrams]
        views = sorted({view for macros in found for _, view in macros})
        self.columns = views[-1][0] + 1 if views else 1  # that a token must have
        if self.columns > limits.TOKEN_COLUMNS:
            raise BadInput(f"a template's column counts from 0 to at most {limits.TOKEN_COLUMNS - 1}")
        self.views = np.array(views, np.int64).reshape(-1, 3)
        macros = [(offset, views.index(view)) for macros in found for offset, view in macros]
        self.macros = np.array(macros, np.int64).reshape(-1, 2)
        self.macro_ends = np.cumsum([0, *map(len, found)])
        # As in CRF++, lines that differ only in their macros share their features.
        seeds = [xxhash.xxh3_64_intdigest(MACRO.sub("%", line).encode()) for line in self.unigrams]
        self.seeds = np.array(seeds, np.uint64)

    def __len__(self) -> int:
        return len(self.unigrams)

    def keys(self, x: Tokens) -> Keys:
        """(tokens, templates). Every token must have `columns` cells or more."""
        hashes = compiled.hash_views(x.cells, x.ends, x.text, self.views, alphabet())
        return compiled.combine(x.indptr, hashes, self.seeds, self.macro_ends, self.macros)

    def spellings(self, x: Tokens, origins: Ints) -> bytes:
        """What `name` needs to know of the features at these flat places in `keys(x)`, a line each."""
        tokens = (x.indptr, x.cells, x.ends, x.text)
        chars = compiled.name(origins, *tokens, self.macro_ends, self.macros, self.views, alphabet())
        return chars.tobytes().decode("utf-32-le", "replace").encode()

    def name(self, spelling: bytes) -> str:
        """A feature's template, with values in the place of its macros."""
        number, *values = spelling.decode(errors="replace").split("\t")
        line = self.unigrams[(ord(number[:1] or " ") - SPACE) % len(self)]
        return MACRO.sub(lambda _: values.pop(0) if values else "", line).removeprefix("U:")


def _check(line: str) -> None:
    if not line.startswith(("U", "B")):
        fault = "must start with U, or be B"
    elif re.search("[\ud800-\udfff]", line):
        fault = "is not valid text"
    elif line.startswith("B") and "%" in line:
        fault = "makes transitions depend on the tokens, which is not supported: use U lines, and a plain B"
    elif "%" in MACRO.sub("", line):
        fault = "has a macro that is none of %x[row,column], %lower[..], %shape[..], %prefix3[..] and %suffix3[..]"
    elif line.count("%") > MOST_MACROS or len(line) > 512:
        fault = f"has more than {MOST_MACROS} macros or 512 characters"
    else:
        return
    raise BadInput(f"the template {shown(line)} {fault}")


def _macro(kind: str, offset: str, column: str) -> tuple[int, tuple[int, int, int]]:
    length = int(kind[-1]) if kind[-1].isdigit() else 0
    return int(offset), (int(column), KINDS[kind.removesuffix(str(length))], length)
