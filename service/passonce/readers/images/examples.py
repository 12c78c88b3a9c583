"""Images in JSON, and telling whether what a new model is sent begins with one."""

import re
from collections.abc import Iterable, Iterator

from passonce import limits
from passonce.errors import BadInput, TooLarge
from passonce.readers.images.collector import Found
from passonce.readers.reading import Parsed, Reading
from passonce.readers.records import Record, first_tokens, record_of
from passonce.readers.text.framing import Example, frames

MARKS = (b'"data:image/', b'"data:image\\/')
IN_FIRST_ROW = re.compile(rb'(.*\n)?(.*[,;\t|])?"?data:image/')


def are_in(head: bytes, reading: Reading) -> bool:
    """Whether the first example's x, or a field of it that has been given no role, is a data URL."""
    if reading.format in ("csv", "tsv"):
        return not reading.columns and MARKS[0][1:] in head and bool(IN_FIRST_ROW.match(head))
    spoken_for = {b'"%b"' % name.encode(errors="replace") for name, _ in reading.columns} | {b'"y"', b'"id"'}
    name = b""
    for depth, text, is_key in first_tokens(head) if any(mark in head for mark in MARKS) else ():
        name = text if is_key else name
        if not is_key and depth <= 2 and text.startswith(MARKS) and name not in spoken_for:
            return True
    return False


def found_in(blocks: Iterable[bytes], reading: Reading) -> Iterator[Found | Parsed]:
    """Each block's examples, and then what else was learned of the block."""
    for examples, framed in frames(blocks, reading):
        for example in examples:
            try:
                record: Record | BadInput = _record(example, reading)
            except BadInput as error:
                record = error
            yield Found(record, example.line, example.place)
        yield framed


def _record(example: Example, reading: Reading) -> Record:
    if example.text.count(b",") > limits.LISTED_PIXELS:
        raise TooLarge(f"pixel rows may hold at most {limits.LISTED_PIXELS:,} numbers: send a data URL")
    return record_of(example.text, reading, "the image")
