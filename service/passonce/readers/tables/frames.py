"""Tables whose cells have types: Parquet, and frames of pandas, Polars or Arrow. A value means what it does in JSON."""

import datetime
import decimal
import math
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import IO, Any

import msgspec
import numpy as np

from passonce import limits
from passonce.data.batch import Faults
from passonce.errors import BadInput, TooLarge, Unsupported, shown
from passonce.readers.reading import Reading
from passonce.readers.tables.block import BLOCK_CELLS, Block
from passonce.readers.tables.schema import Schema

NUMERIC = {float, int, bool, type(None)}
PANDAS_INDEX = "__index_level_"
WHOLE_CELLS, WHOLE_BYTES = limits.BODY_BYTES // 2, 4 * limits.BODY_BYTES  # Parquet can unpack to any size


def frame_blocks(frame: Any, reading: Reading) -> Iterator[Block]:
    names = getattr(frame, "column_names", None) or frame.columns  # Arrow's columns are not their names
    schema, step = Schema.of_header([str(name) for name in names], reading), BLOCK_CELLS // max(len(names), 1) + 1
    for start in range(0, len(frame), step):
        part = frame.iloc[start : start + step] if hasattr(frame, "iloc") else frame.slice(start, step)
        yield _block(schema, reading, _values_of(part), start, len(part))


def parquet_blocks(file: IO[bytes], reading: Reading, whole: bool) -> Iterator[Block]:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise Unsupported("Parquet needs an extra: in passonce's folder, pip install '.[frames]'") from None
    with ExitStack() as stack:
        if not file.seekable():  # the index is at the end
            shutil.copyfileobj(file, file := stack.enter_context(tempfile.TemporaryFile()))
        try:
            parquet = pyarrow.parquet.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
            yield from _parquet_blocks(parquet, reading, whole)
        except BadInput:
            raise
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise BadInput(f"this cannot be read as Parquet: {' '.join(str(error).split())[:200]}") from None


def _parquet_blocks(parquet: Any, reading: Reading, whole: bool) -> Iterator[Block]:
    names = ["" if name.startswith(PANDAS_INDEX) else name for name in parquet.schema_arrow.names]
    schema, start, size = Schema.of_header(names, reading), 0, 0
    for part in parquet.iter_batches(min(BLOCK_CELLS // max(len(names), 1) + 1, 2048), use_threads=False):
        size += part.nbytes
        if whole and (size > WHOLE_BYTES or parquet.metadata.num_rows * len(names) > WHOLE_CELLS):
            raise TooLarge("this Parquet unpacks to more than one request may hold: send it in parts")
        yield _block(schema, reading, _values_of(part), start, len(part))
        start += len(part)


def _values_of(part: Any) -> Callable[[int], list[Any]]:
    """A function from a column's number to its values."""
    if hasattr(part, "iloc"):
        return lambda at: part.iloc[:, at].tolist()
    if hasattr(part, "to_series"):
        return lambda at: part.to_series(at).to_list()
    return lambda at: _arrow_values(part.column(at))


def _arrow_values(column: Any) -> list[Any]:
    import pyarrow

    if pyarrow.types.is_timestamp(column.type):  # Python's own times stop at microseconds
        column = column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
    values = column.to_pylist()
    return [pairs and dict(pairs) for pairs in values] if pyarrow.types.is_map(column.type) else values


def _block(schema: Schema, reading: Reading, values: Callable[[int], list[Any]], start: int, rows: int) -> Block:
    """A row's line is its number, from 1."""
    faults: Faults = {}
    cells = {at: _as_json(values(at), schema.names[at], faults) for at in schema.used(reading)}
    return Block(schema, cells, range(start + 1, start + rows + 1), faults, schema.notices)


def _as_json(values: list[Any], name: str, faults: Faults) -> Sequence[str]:
    if set(map(type, values)) <= NUMERIC and math.inf not in values and -math.inf not in values:
        return msgspec.json.encode(values).decode()[1:-1].split(",")  # NaN is written as null
    texts = []
    for row, value in enumerate(values):
        try:
            texts.append(msgspec.json.encode(value if type(value) is str else _plain(value)).decode())
        except (ValueError, RecursionError) as error:
            faults.setdefault(row, f"in the column {shown(name)}, {error}")
            texts.append("null")
    return texts


def _plain(value: Any) -> Any:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, float | decimal.Decimal | np.floating):
        if math.isinf(value):
            raise ValueError(f"{value} is not a finite number")
        return float(value)
    if isinstance(value, str | uuid.UUID):
        return str(value)
    if isinstance(value, int):
        return value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        return _plain(value.item())
    raise ValueError(f"a value of the type {type(value).__name__} cannot be read: convert the column, or ignore it")
