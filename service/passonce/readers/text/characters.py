"""Which characters make words, for the compiled reader."""

import functools
import unicodedata

import numpy as np

from passonce_kernels.arrays import Indices
from passonce_kernels.parsing.characters import BLANK, PUNCTUATION

UNSPACED = [
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1000, 0x109F),  # Burmese
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x30FF),  # Hiragana, Katakana
    (0x3400, 0x9FFF),  # Chinese characters
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),  # half-width Katakana
]
# Where `str.lower` gives two characters, depends on the neighbours, or takes more bytes than the capital.
FOLDED = str.maketrans("İΣς", "iσσ")
KEPT_CAPITAL = {"ⱥ": "Ⱥ", "ⱦ": "Ⱦ"}
VARIATION_SELECTORS = slice(0xFE00, 0xFE10)  # marks, but those of emoji


@functools.cache
def table(count: int) -> Indices:
    """For the first code points, what the kernels expect. A word is made of letters, digits, _ and marks."""
    codes = np.arange(count, dtype="<i4")
    codes[0xD800:0xE000] = 0
    characters = codes.view("<U1")
    in_words, blank = np.strings.isalnum(characters), np.strings.isspace(characters)
    rest = np.flatnonzero(~in_words)
    in_words[rest] = [unicodedata.category(character)[0] == "M" for character in map(chr, rest.tolist())]
    in_words[ord("_")], in_words[VARIATION_SELECTORS] = True, False
    if count <= 128:
        return np.where(in_words, np.strings.lower(characters).view("<i4"), blank * BLANK).astype(np.int32)
    codes[list(FOLDED)] = list(FOLDED.values())
    lower = np.frombuffer(codes.tobytes().decode("utf-32-le").lower().encode("utf-32-le"), "<i4").copy()
    for small, capital in KEPT_CAPITAL.items():
        lower[ord(small)] = lower[ord(capital)] = ord(capital)
    for first, last in UNSPACED:
        lower[first : last + 1] *= -1
    return np.where(in_words, lower, np.where(blank, BLANK, PUNCTUATION)).astype(np.int32)
