"""Letters and their case, in any script."""

import numpy as np

from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.octets import U, decode, encode, is_digit, load_word
from passonce_kernels.parsing.questions import FILL, ask
from passonce_kernels.parsing.state import CHARACTERS, Parser

# An entry of `parser.characters` is a letter's lower case, negated if its script has no spaces; or else one of these:
PUNCTUATION, BLANK = 0, 1
IDEOGRAPHS_END = 0x40000  # planes 2 and 3, just past the table, are all Chinese characters
FINAL_SIGMA, UNDERSCORE, SMALL_E_ACUTE = map(ord, "ς_é")


@step
def character_at(parser: Parser, at: int) -> tuple[int, int, int]:
    """The code point here, its entry, and where the next starts. The table holds only ASCII until more is needed."""
    code, length = np.int64(parser.text[U(at)]), 1
    if code >= 0x80:
        code, length = decode(load_word(parser.text, at))
        if code >= CHARACTERS:
            return code, (-code if code < IDEOGRAPHS_END else PUNCTUATION), at + length
        if not parser.characters[SMALL_E_ACUTE]:
            ask(parser, FILL, at)
    return code, np.int64(parser.characters[U(code)]), at + max(length, 1)


@routine
def fold_case(parser: Parser, start: int, end: int, out: int) -> tuple[int, int]:
    """Copy `text[start:end]` to `text[out:]`, with words as people type them in lower case. Others may be ids.

    Returns where the copy ends, and which case was folded: 0 none, 1 a single capital, 2 all capitals, 3 any other.
    """
    capitals = smalls = 0
    while start < end:
        stop, is_typed = _word(parser, start, end)
        while start < stop:
            code, letter, start = character_at(parser, start)
            if is_typed and letter > BLANK and code != UNDERSCORE:
                is_capital, code = (letter != code) & (code != FINAL_SIGMA), letter
                capitals, smalls = capitals + is_capital, smalls + 1 - is_capital
            out = encode(parser.text, out, code)
    return out, capitals if capitals < 2 else 3 if smalls else 2


@step
def _word(parser: Parser, at: int, end: int) -> tuple[int, bool]:
    """Where the word ends, past its blank; and whether it has no digit, and is in lower, upper or title case."""
    is_typed, capitals, smalls, letter = True, 0, 0, PUNCTUATION
    while at < end and letter != BLANK:
        code, letter, at = character_at(parser, at)
        if letter <= BLANK or code == UNDERSCORE:
            capitals = smalls = 0
        elif letter == code or code == FINAL_SIGMA:
            is_typed, smalls = is_typed & (capitals < 2) & (not is_digit(code)), smalls + 1
        else:
            is_typed, capitals = is_typed & (smalls == 0), capitals + 1
    return at, is_typed
