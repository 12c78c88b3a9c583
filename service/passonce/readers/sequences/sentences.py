"""Collects checked sentences, and makes batches of them."""

from itertools import accumulate
from typing import Any

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Labels
from passonce.data.inputs.tokens import Tokens
from passonce.errors import BadInput, TooLarge, shown
from passonce.readers.reading import Parsed, Reading
from passonce.readers.records import NOT_UTF8, Refusals

TOO_LONG = f"a sentence may have at most {limits.SENTENCE_TOKENS:,} tokens, in {limits.SENTENCE_BYTES >> 20} MB of text"
SENTENCE = 'x is a list of tokens, each a string or a list of strings, such as ["Ada", "left"]'
TAGS = 'y is a list of strings, a tag for each token, such as ["B-PER", "O"]'


class Collector(Refusals):
    def __init__(self, reading: Reading) -> None:
        if any(role in ("category", "text") for _, role in reading.columns):
            raise BadInput("tokens are read as they are: leave out category= and text=")
        super().__init__(reading)
        self._turn()

    def add(self, line: int, x: Any, y: Any, weight: float = 1.0, id_: str | None = None) -> None:
        """A sentence as JSON has it. One with an id may have no x."""
        cells, columns = ([], 0) if x is None and id_ is not None else _cells(x)
        self.add_cells(line, cells, columns, y if self.reading.labelled else None, weight, id_)

    def add_cells(
        self, line: int, cells: list[bytes], columns: int, y: Any, weight: float = 1.0, id_: str | None = None
    ) -> None:
        """A sentence as the UTF-8 of each token's columns in turn."""
        if columns > limits.TOKEN_COLUMNS:
            raise TooLarge(f"a token may have at most {limits.TOKEN_COLUMNS} columns, not {columns:,}")
        tokens = len(cells) // max(columns, 1)
        self.rows.append((line, tokens, columns, None if y is None else self._tags(y), weight, id_))
        self.cells += cells

    def take(self, single: bool = False) -> Parsed:
        lines, tokens, columns, tags, weights, ids = zip(*self.rows) if self.rows else [()] * 6
        counts = np.array(tokens, np.int64)
        x = Tokens(
            np.append(0, counts.cumsum()),
            np.append(0, np.repeat(np.array(columns, np.int64), counts).cumsum()),
            np.fromiter(accumulate(map(len, self.cells), initial=0), np.int64, len(self.cells) + 1),
            np.frombuffer(bytearray().join(self.cells), np.uint8),
        )
        batch = Batch(x, Labels.of(tags), np.array(weights, np.float64), np.array(lines, np.int64))
        if any(ids):
            batch.ids, batch.bare = list(ids), None if counts.all() else counts == 0
        parsed = Parsed(batch, single, self.skipped, self.reasons)
        self._turn()
        return parsed

    def _turn(self) -> None:
        self.rows: list[tuple[int, int, int, list[str] | None, float, str | None]] = []
        self.cells: list[bytes] = []
        self.known_tags: dict[str, str] = {}  # so that each is checked, and held, once
        self.skipped, self.reasons = 0, []

    def _tags(self, y: Any) -> list[str]:
        if not isinstance(y, list | tuple):
            raise BadInput(f"{TAGS}, not {shown(y)}")
        try:
            return [self.known_tags[tag] for tag in y]
        except (KeyError, TypeError):
            checked = [_checked(tag) for tag in y]
        return [self.known_tags.setdefault(tag, tag) for tag in checked]


def _checked(tag: Any) -> str:
    if not isinstance(tag, str):
        raise BadInput(f"{TAGS}, and {shown(tag)} is no string")
    if not tag.strip() or len(tag) > limits.LABEL_CHARS:
        raise BadInput(f"the tag {shown(tag)} is blank, or longer than {limits.LABEL_CHARS} characters")
    return utf8([tag])[0].decode()


def _cells(x: Any) -> tuple[list[bytes], int]:
    """A sentence's cells, and how many make a token. A text is cut at its spaces."""
    tokens = x.split() if isinstance(x, str) else x
    if not isinstance(tokens, list | tuple):
        raise BadInput(f'there is no "x": {SENTENCE}' if x is None else f"{SENTENCE}, not {shown(x)}")
    if not tokens:
        raise BadInput("the sentence is empty")
    if len(tokens) > limits.SENTENCE_TOKENS:
        raise TooLarge(TOO_LONG)
    if not isinstance(tokens[0], list | tuple) or not tokens[0]:
        return utf8(tokens), 1
    columns = len(tokens[0])
    for token in tokens:
        if not isinstance(token, list | tuple) or len(token) != columns:
            raise BadInput(f"the tokens {shown(tokens[0])} and {shown(token)} must have the same number of columns")
    return utf8([cell for token in tokens for cell in token]), columns


def utf8(cells: Any) -> list[bytes]:
    try:
        return list(map(str.encode, cells))
    except TypeError:
        wrong = next(cell for cell in cells if not isinstance(cell, str))
        raise BadInput(f"{SENTENCE}, and {shown(wrong)} is no string") from None
    except UnicodeError:
        raise BadInput(NOT_UTF8) from None
