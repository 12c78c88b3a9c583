"""Sentences in JSON: examples with "x" and "y", or flat records whose tags are in a named field."""

from collections.abc import Iterable, Iterator

from passonce import limits
from passonce.errors import BadInput, TooLarge
from passonce.readers.reading import Parsed
from passonce.readers.records import record_of
from passonce.readers.sequences.sentences import TOO_LONG, Collector
from passonce.readers.text.framing import frames


def read(blocks: Iterable[bytes], found: Collector) -> Iterator[Parsed]:
    for examples, framed in frames(blocks, found.reading):
        for example in examples:
            try:
                if len(example.text) > limits.SENTENCE_BYTES:
                    raise TooLarge(TOO_LONG)
                found.add(example.line, *record_of(example.text, found.reading, "the tokens"))
            except BadInput as error:
                found.refuse(error, example.line, example.place)
        parsed = found.take(framed.single)
        parsed.add_skipped(framed)
        yield parsed
