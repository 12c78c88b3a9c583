"""Python values as request bodies, and options as text. A value means what it does to `passonce.Model`."""

import csv
import io
import json
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from passonce_client.errors import BadInput, PassonceError
from passonce_client.values import plain

Json = dict[str, Any]

BATCH_BYTES = 2**19  # below any server's limit, and large enough for a request's own cost to vanish
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")


class Chunk(NamedTuple):
    data: bytes  # JSON Lines
    before: int  # how many examples came before it


def example(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def encode(value: Any, line: int | None = None) -> bytes:
    """As JSON on one line. NaN is missing."""
    try:
        try:
            text = _ENCODER.encode(value)
        except (TypeError, ValueError):  # for NaN, or for a key of a type that JSON lacks
            text = _ENCODER.encode(plain(value))
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"this cannot be sent: {error}", line) from None
    return text.encode()


def many(examples: Iterable[Any]) -> Iterable[Any]:
    """Refuse what would be walked a character, a key or a column's name at a time."""
    if isinstance(examples, str | bytes | Mapping) or hasattr(examples, "columns"):
        raise BadInput(f"expected a list or an iterator of examples, not one {type(examples).__name__}")
    return examples


def batches(examples: Iterable[Any], size: int) -> Iterator[Chunk]:
    """Of `size` examples, or fewer if they are large."""
    lines: list[bytes] = []
    before = held = 0
    for number, each in enumerate(many(examples), 1):
        try:
            lines.append(encode(each, number))
        except BadInput as error:
            error.sent = before
            raise
        held += len(lines[-1])
        if len(lines) >= size or held >= BATCH_BYTES:
            yield Chunk(b"\n".join(lines), before)
            lines, before, held = [], number, 0
    if lines:
        yield Chunk(b"\n".join(lines), before)


@contextmanager
def placed(batch: Chunk, key: str | None = None) -> Iterator[None]:
    """Make an error speak of the whole call, and not of one batch."""
    try:
        yield
    except PassonceError as error:
        error.line, error.sent, error.key = error.line and error.line + batch.before, batch.before, key
        raise


def spelled(options: Mapping[str, Any]) -> dict[str, str]:
    """As a query or a stream entry has them. A list of columns is a row of CSV."""
    return {name: _spelled(value) for name, value in options.items() if value is not None}


def checked_key(key: str | None) -> str:
    """An idempotency key: this one, or a new one."""
    if key is not None and not re.fullmatch(r"[!-~]+", key):
        raise BadInput(f"an idempotency key is made of ASCII letters, digits and punctuation, not {key!r}")
    return key or secrets.token_urlsafe(16)


def checked_name(name: str) -> str:
    """In a path, a name such as `..` would reach another route."""
    if not NAME.fullmatch(name):
        raise BadInput(f"a name is made of ASCII letters, digits and _ . -, and starts with no . or -, not {name!r}")
    return name


def _spelled(value: Any) -> str:
    if not isinstance(value, list | tuple):
        return str(value)
    row = io.StringIO()
    csv.writer(row).writerow(value)
    return row.getvalue().removesuffix("\r\n")


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=plain, allow_nan=False)
