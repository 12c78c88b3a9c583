"""The order of names."""

import re


def natural(name: str) -> list[str | int]:
    """A key that sorts `s9` before `s10`. Runs of digits are cut, since `int` refuses very long ones."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"([0-9]{1,18})", name))]
