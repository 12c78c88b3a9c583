"""What the names of features tell: their field, and their order."""

import re

from passonce_kernels.arrays import CATEGORY, WORD


def field_of(feature: str, kind: int) -> str:
    """`town` for the category `town=Köln`, `text` for the word `text:free`, and a number's own name."""
    return feature.partition("=")[0] if kind == CATEGORY else feature.rpartition(":")[0] if kind == WORD else feature


def natural(name: str) -> list[str | int]:
    """A key that sorts `s9` before `s10`. Runs of digits are cut, since `int` refuses very long ones."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"([0-9]{1,18})", name))]
