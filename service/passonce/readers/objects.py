"""Examples from Python: dicts and texts by way of JSON, so that they mean the same; arrays directly."""

import datetime
import decimal
import enum
import functools
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import msgspec
import numpy as np

from passonce import limits
from passonce.data.batch import Labels
from passonce.errors import BadInput, TooLarge, shown
from passonce.readers import matrices, text
from passonce.readers.reading import Parsed, Reading
from passonce_kernels.arrays import Floats

NUMBERS = (Real, np.bool_, decimal.Decimal, type(None))


def from_python(x: Any, y: Any, weight: Any, reading: Reading) -> Parsed:
    if hasattr(x, "__array__") and not isinstance(x, np.ndarray | np.generic):
        x = np.asarray(x)
    is_matrix = hasattr(x, "tocsr") or isinstance(x, np.ndarray) and x.dtype.kind in "biuf"
    if is_matrix and not reading.columns:
        parsed = matrices.read(x)
    else:
        examples, single = _examples(x.toarray() if hasattr(x, "tocsr") else x)
        parsed = _read(examples, reading, flat=reading.label is not None and (y is None or not reading.labelled))
        parsed.single = single
    return with_targets(parsed, y, weight, reading)


def with_targets(parsed: Parsed, y: Any, weight: Any, reading: Reading) -> Parsed:
    """Add the labels and weights that were given apart from the examples."""
    batch = parsed.batch
    if y is not None and reading.labelled:
        batch.y = labels_of(y, len(batch), parsed.single)
    if weight is not None:
        batch.weights = weights_of(weight, batch.weights)
    return parsed


def labels_of(y: Any, rows: int, single: bool) -> Labels:
    """One label for each row, from a sequence or an array of any type; for a single example, the label itself."""
    if isinstance(y, str | bytes | Mapping) or not isinstance(y, Iterable) or getattr(y, "ndim", 1) == 0:
        y = [y]
    column = np.asarray(y) if hasattr(y, "__array__") else list(y)
    if isinstance(column, np.ndarray):
        if column.ndim > 1 and column.size != len(column):
            raise BadInput(f"y must hold one label an example, but its shape is {column.shape}")
        column = np.ma.filled(y.astype(object), math.nan).ravel() if np.ma.is_masked(y) else column.ravel()
    if len(column) != rows:
        hint = " (a list of numbers is one example; for many, give a list of lists)" if single else ""
        raise BadInput(f"x has {rows:,} example{'s' * (rows != 1)} and y has {len(column):,} labels{hint}")
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        labels = Labels(column.astype(np.float64), np.full(rows, -1, np.int32), [])
    else:
        labels = Labels.of([_label(label, row) for row, label in enumerate(column, 1)])
    if math.isinf(labels.numbers[0]) if rows == 1 else np.isinf(labels.numbers).any():
        raise BadInput("a label must be finite", int(np.isinf(labels.numbers).argmax()) + 1)
    return labels


def weights_of(weight: Any, weights: Floats) -> Floats:
    """`weights` times one number, or times one for each row."""
    try:
        given = np.asarray(weight if isinstance(weight, Real) or hasattr(weight, "__array__") else list(weight), float)
    except (TypeError, ValueError, OverflowError):
        raise BadInput(f"weight must be a number, or one for each example, not {shown(weight)}") from None
    if given.ndim and (given.size != weights.size or len(given) != weights.size):
        raise BadInput(f"x has {weights.size:,} examples and weight has the shape {given.shape}")
    with np.errstate(over="ignore", invalid="ignore"):
        product = weights * given.ravel()
    if not (valid := (product < np.inf) & (given.ravel() >= 0)).all():
        raise BadInput("a weight must be a finite number, 0 or more", int(valid.argmin()) + 1)
    return product


def _label(label: Any, line: int) -> str | bool | float | None:
    try:
        plain = label if type(label) in (str, bool, int, float) or label is None else _plain(label)
        if isinstance(plain, str):
            return plain.encode().decode() or None
        return plain if plain is None or isinstance(plain, bool) else float(plain)
    except (TypeError, ValueError, OverflowError):
        raise BadInput(f"a label must be one string, finite number or boolean, not {shown(label)}", line) from None


def _examples(x: Any) -> tuple[list[Any], bool]:
    """The examples in x, and whether x is itself one."""
    if isinstance(x, dict | str | Mapping) or isinstance(x, NUMBERS) and x is not None:
        return [x], True
    if isinstance(x, bytes | bytearray) or not isinstance(x, Iterable) or getattr(x, "ndim", 1) == 0:
        raise BadInput(f"x must be a dict, a text, a vector or a collection of those, not {shown(x)}")
    items = list(x)
    is_vector = bool(items) and all(isinstance(item, NUMBERS) for item in items)
    return ([items], True) if is_vector else (items, False)


def _read(examples: list[Any], reading: Reading, flat: bool) -> Parsed:
    """Example n goes on line n. With `flat`, a dict is a record that may hold the label."""
    flat = flat and all(isinstance(example, Mapping) for example in examples)
    rows = examples if flat else [{"x": example} for example in examples]
    try:
        data = _ENCODER.encode_lines(rows)
        if b"null" in data:  # which is also how infinity has been written
            data = b"\n".join(_checked(line, row, n) for n, (line, row) in enumerate(zip(data.split(b"\n"), rows), 1))
    except RecursionError:
        raise TooLarge(f"lists and dicts may be nested at most {limits.NESTING} deep") from None
    except (TypeError, UnicodeError, OverflowError, msgspec.EncodeError) as error:
        raise BadInput(f"x cannot be read: {error}", _first_unwritable(rows)) from None
    return text.read(data, _as_lines(reading, flat))


@functools.lru_cache(64)
def _as_lines(reading: Reading, flat: bool) -> Reading:
    return replace(reading, format="ndjson", label=reading.label if flat else None, remembered=False, skip=False)


def _checked(written: bytes, row: Any, line: int) -> bytes:
    if b"null" in written and _holds_infinity(row):
        raise BadInput("numbers must be finite; a missing one is None or NaN", line)
    return written


def _holds_infinity(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return math.isinf(value)
    if value is None or isinstance(value, str | int):
        return False
    if isinstance(value, dict | list | tuple | set | frozenset):
        return any(map(_holds_infinity, value.values() if isinstance(value, dict) else value))
    return _holds_infinity(msgspec.to_builtins(value, enc_hook=_plain))


def _first_unwritable(rows: list[Any]) -> int | None:
    for line, row in enumerate(rows, 1):
        try:
            _ENCODER.encode(row)
        except (TypeError, UnicodeError, OverflowError, msgspec.EncodeError):
            return line
    return None


def _plain(value: Any) -> Any:
    """The nearest thing that JSON has."""
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value.astype("datetime64[us]"))
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat() if value == value else None
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, np.ndarray):
        return list(value) if value.ndim and value.dtype.kind in "mMS" else value.tolist()
    if isinstance(value, str | bytes):
        return value.decode() if isinstance(value, bytes) else str.__str__(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, np.bool_ | Integral):
        return bool(value) if isinstance(value, np.bool_) else int(value)
    if isinstance(value, Real | decimal.Decimal):
        return float(value)
    if isinstance(value, Mapping):
        return dict(value)
    if value is np.ma.masked or type(value).__name__ == "NAType":  # pandas' missing value
        return None
    raise TypeError(f"a {type(value).__name__} is not a number, a string, a date, a list or a dict")


_ENCODER = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number")
