"""Examples from Python: dicts and texts by way of JSON, so that they mean the same; arrays directly."""

import decimal
import math
import sys
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Annotated, Any

import msgspec
import numpy as np

from passonce import limits
from passonce.data.batch import Labels
from passonce.data.inputs.features import Features
from passonce.data.label_sets import storable
from passonce.errors import BadInput, TooLarge, shown
from passonce.readers import matrices, text
from passonce.readers.reading import NO_LATE_LABELS, Parsed, Reading
from passonce_client.values import is_named_row, plain
from passonce_kernels.arrays import VERBATIM, Floats

NUMBERS = (Real, np.bool_, decimal.Decimal, type(None))
SETS = (list, tuple, set, frozenset, np.ndarray)  # of labels
SCALAR: Any = str | bool | int | Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)] | None
INNER: Any = SCALAR | list[SCALAR] | dict[str, SCALAR]
ENCODER = msgspec.json.Encoder(enc_hook=plain)


class JsonAlready(msgspec.Struct, array_like=True):
    """Checking for these types, in C, is far quicker than `plain`."""

    examples: list[SCALAR | list[INNER] | dict[str, INNER]]


def read(x: Any, y: Any, reading: Reading) -> Parsed:
    if is_named_row(x) and _is_one_example(x, y, reading):
        x = dict(x.items())
    elif hasattr(x, "__array__") and not isinstance(x, np.ndarray | np.generic):
        x = np.asarray(x)
    if (hasattr(x, "tocsr") or isinstance(x, np.ndarray) and x.dtype.kind in "biuf") and not _has_roles(reading):
        return matrices.read(x)
    examples, single = _examples(x.toarray() if hasattr(x, "tocsr") else x)
    parsed = _read(examples, reading)
    parsed.single = single
    return parsed


def with_targets(parsed: Parsed, y: Any, weight: Any, reading: Reading) -> Parsed:
    """Add the labels and weights that were given apart from the examples."""
    batch = parsed.batch
    if batch.bare is not None:
        raise batch.fault(int(batch.bare.argmax()), NO_LATE_LABELS)
    if y is not None and reading.labelled:
        batch.y = labels_of([y] if parsed.single and _is_set(y, batch.x, reading) else y, len(batch), parsed.single)
    if weight is not None:
        batch.weights = weights_of(weight, batch.weights)
    return parsed


def _is_set(y: Any, x: Any, reading: Reading) -> bool:
    """Whether it is the labels of a lone example. Unless sets are expected, a list of one is a column of labels,
    and so is a list as long as a vector, which was meant for a column too."""
    if not isinstance(y, list | tuple):
        return isinstance(y, set | frozenset)
    if not isinstance(x, Features) or any(isinstance(item, SETS) for item in y):
        return False
    return reading.multilabel or len(y) != 1 and (bool(x.names.keys.size) or len(y) != x.keys.size)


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
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf" and not _are_long(column):
        labels = Labels(column.astype(np.float64), np.full(rows, -1, np.int32), [])
    else:
        labels = Labels.of([checked_label(label, row) for row, label in enumerate(column, 1)])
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


def _are_long(numbers: np.ndarray) -> bool:
    """Whether floats could not keep these apart."""
    return numbers.dtype.kind != "f" and bool((np.abs(numbers.astype(np.float64)) >= 2**53).any())


def checked_label(label: Any, line: int | None) -> Any:
    try:
        if isinstance(label, SETS) and isinstance(items := plain(label), list):
            return [*map(storable, items)]
        value = label if isinstance(label, float) else plain(label)
        if isinstance(value, str):
            return value.encode().decode() or None
        return value if value is None or isinstance(value, int) and abs(value) < 1e40 else float(value)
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


def _is_one_example(series: Any, y: Any, reading: Reading) -> bool:
    """A Series with names is a row, unless its labels, its values or the model show that it is a column or a vector."""
    if np.ndim(y) or all(isinstance(value, Mapping) for value in series):
        return False
    knows = reading.fields.spelling if reading.fields else lambda _: None
    return any(knows(str(name)) for name in series.index[:100]) or (knows("") is None and knows("0") is None)


def _has_roles(reading: Reading) -> bool:
    """For the positions of a vector."""
    return any(name.isdigit() for name, _ in reading.columns) or any(
        name.isdigit() and role > VERBATIM for name, role in reading.kept
    )


def _read(examples: list[Any], reading: Reading) -> Parsed:
    """Example n goes on line n. If the label has a name, a dict is a record that may hold it."""
    flat = reading.label is not None and all(isinstance(example, Mapping) for example in examples)
    try:
        msgspec.convert([examples], JsonAlready)
        data = ENCODER.encode_lines(examples if flat else [{"x": example} for example in examples])
    except (ValueError, TypeError, OverflowError, RecursionError, msgspec.MsgspecError):
        data = b"\n".join(_written(example, flat, line) for line, example in enumerate(examples, 1))
    label = reading.label if flat else None
    return text.read(data, reading.but(format="ndjson", label=label, remembered=False, skip=False))


def _written(example: Any, flat: bool, line: int) -> bytes:
    try:
        return ENCODER.encode(plain(example) if flat else {"x": plain(example)})
    except RecursionError:
        raise TooLarge(f"lists and dicts may be nested at most {limits.NESTING} deep", line) from None
    except (ValueError, OverflowError) as error:
        raise BadInput(str(error), line) from None
