"""Sentences in JSON and JSON Lines."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from passonce import limits
from passonce.errors import BadInput, TooLarge, shown
from passonce.readers.reading import Parsed
from passonce.readers.sequences.conll import line_blocks
from passonce.readers.sequences.examples import add_record, object_of
from passonce.readers.sequences.sentences import TOO_LONG, Sentences

SPACE = re.compile(r"[ \t\r\n\ufeff]*")
LONGEST_WORD = len("-Infinity")  # or escape. A fault this near the end of a block may be only a cut
OUTSIDE, FIRST, AFTER_ITEM, AFTER_COMMA = range(4)  # places in an array of examples


class CutOff(BadInput):
    """A fault that more text might mend."""


def read_lines(blocks: Iterable[bytes], found: Sentences) -> Iterator[Parsed]:
    before = 0
    for lines in line_blocks(blocks):
        for number, line in enumerate(lines, before + 1):
            try:
                if len(line) > limits.SENTENCE_BYTES:
                    raise TooLarge(TOO_LONG)
                if text := line.strip().decode(errors="surrogateescape"):
                    record, end = _decode(text, 0)
                    if end < len(text):
                        raise BadInput(f"JSON Lines has one example a line, and {shown(text[end:], 40)} follows it")
                    add_record(found, number, record)
            except BadInput as error:
                found.refuse(BadInput(error.detail) if error.line else error, number)
        before += len(lines)
        yield found.take()


def read_values(blocks: Iterable[bytes], found: Sentences) -> Iterator[Parsed]:
    """Examples and arrays of them, one after another."""
    reader, decoder = Values(found), codecs.getincrementaldecoder("utf-8")("surrogateescape")
    for block, last in chain(((block, False) for block in blocks), [(b"", True)]):
        reader.feed(decoder.decode(block, last), last)
        yield found.take(single=last and reader.examples == 1 and not reader.arrays)


class Values:
    def __init__(self, found: Sentences) -> None:
        self.found, self.text, self.at, self.line = found, "", 0, 1
        self.place, self.position = OUTSIDE, 0  # and the examples that the present array has had
        self.examples = self.arrays = 0

    def feed(self, more: str, last: bool) -> None:
        self.text, self.at = self.text[self.at :] + more, 0
        try:
            while mark := self._next_mark():
                if not self._punctuation(mark):
                    self._example(last)
            if last and self.place != OUTSIDE:
                raise BadInput("the JSON is cut off: the array's closing bracket is missing", self.line)
        except CutOff:
            if len(self.text) - self.at > limits.SENTENCE_BYTES:
                raise TooLarge(TOO_LONG, self.line) from None

    def _next_mark(self) -> str:
        self._advance(SPACE.match(self.text, self.at).end())  # type: ignore[union-attr]
        return self.text[self.at : self.at + 1]

    def _punctuation(self, mark: str) -> bool:
        if mark == "[" and self.place == OUTSIDE:
            self.place, self.position, self.arrays = FIRST, 0, self.arrays + 1
        elif mark == "]" and self.place in (FIRST, AFTER_ITEM):
            self.place = OUTSIDE
        elif self.place != AFTER_ITEM:
            return False
        elif mark == ",":
            self.place = AFTER_COMMA
        else:
            raise BadInput(f"this is not JSON: expected a comma or a closing bracket, not {shown(mark)}", self.line)
        self.at += 1
        return True

    def _example(self, last: bool) -> None:
        place = "" if self.place == OUTSIDE else f"at example {self.position + 1} of the array: "
        try:
            record, end = _decode(self.text, self.at)
        except BadInput as error:
            if isinstance(error, CutOff) and not last:
                raise
            end = self.text.find("\n{", self.at) + 1 or len(self.text)
            if self.found.reading.skip and not place and end == len(self.text) and not last:
                raise CutOff(error.detail) from None  # the rest of the broken example is still to come
            fault = BadInput(place + error.detail, self.line + (error.line or 1) - 1)
            if place:  # where the array goes on is anyone's guess
                raise fault from None
            self.found.refuse(fault, self.line)
        else:
            try:
                add_record(self.found, self.line, record)
            except BadInput as error:
                self.found.refuse(error, self.line, place)
        self._advance(end)
        self.place = OUTSIDE if self.place == OUTSIDE else AFTER_ITEM
        self.position, self.examples = self.position + 1, self.examples + 1

    def _advance(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to


def _decode(text: str, at: int) -> tuple[Any, int]:
    """The value that starts here, and its end. A fault's line counts from its start."""
    try:
        return _DECODER.raw_decode(text, at)
    except json.JSONDecodeError as error:
        rest = text[error.pos : error.pos + 40].partition("\n")[0]
        line = text.count("\n", at, error.pos) + 1
        if error.msg.startswith("Unterminated") or error.pos + len(rest) == len(text) and len(rest) <= LONGEST_WORD:
            raise CutOff("the JSON is cut off or broken: a quote or a closing bracket is missing", line) from None
        hint = "; for CoNLL text, add format=conll" if error.pos == at and text[at] not in "]}," else ""
        raise BadInput(
            f"this is not JSON: {error.msg.removesuffix(' at').lower()} at {shown(rest)}{hint}", line
        ) from None
    except (RecursionError, ValueError):
        raise BadInput("this JSON is nested too deeply, or holds a number that is too long") from None


_DECODER = json.JSONDecoder(object_pairs_hook=object_of)
