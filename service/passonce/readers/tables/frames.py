"""Tables whose values have types: frames of pandas, Polars or Arrow. A value means what it does in JSON."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from passonce.data.batch import Faults
from passonce.errors import BadInput, shown
from passonce.readers.reading import Reading
from passonce.readers.tables.block import BLOCK_CELLS, Block, Column, strings
from passonce.readers.tables.schema import Schema
from passonce_client.values import plain
from passonce_kernels.arrays import AS_CLASS, AS_LABEL, AS_WEIGHT, VERBATIM
from passonce_kernels.parsing.table import FLOATS, NESTED, STRINGS

UNNAMED_INDEX = "__index_level_"
BLOCK_BYTES = 2**26
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
DAYS = (-719_162, 2_932_897)  # from 1970 to the years 1 and 10000


def blocks(frame: Any, reading: Reading) -> Iterator[Block]:
    """A named index of pandas is a column, as it is once the frame is saved."""
    if hasattr(frame, "iloc"):
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        named = [*frame.items(), *((name, frame.index.get_level_values(name)) for name in levels)]
        columns = [(str(name), _from_pandas(values)) for name, values in named]
    elif hasattr(frame, "get_columns"):
        columns = [(s.name, s.to_list() if s.dtype.is_object() else s.to_arrow()) for s in frame.get_columns()]
    else:
        columns = [*zip(frame.column_names, frame.columns), *ranges(frame.schema, 0, len(frame))]
    categories = [name for name, values in columns if types.is_dictionary(getattr(values, "type", pa.null()))]
    schema = schema_of([name for name, _ in columns], categories, reading)
    yield from typed_blocks(schema, [values for _, values in columns], 0, len(frame), reading)


def schema_of(names: Sequence[str], categories: Iterable[str], reading: Reading) -> Schema:
    """The type `category` is believed, unless the column has a role, or the model has learned it otherwise."""
    schema = Schema.of_header(["" if name.startswith(UNNAMED_INDEX) else name for name in names], reading)
    believed = {name for name in categories if not (reading.fields and reading.fields.spelling(name.strip()))}
    schema.roles = [role or ("category" if name in believed else None) for name, role in zip(names, schema.roles)]
    return schema


def pandas_notes(schema: Any) -> dict[str, Any]:
    return json.loads((schema.metadata or {}).get(b"pandas", "{}"))


def ranges(schema: Any, start: int, stop: int) -> list[tuple[str, Any]]:
    """These rows of a named index that counts, which Arrow keeps as a note and not as a column."""
    notes = [note for note in pandas_notes(schema).get("index_columns", ()) if isinstance(note, dict) and note["name"]]
    return [(str(note["name"]), pa.array(note["start"] + note["step"] * np.arange(start, stop))) for note in notes]


def typed_blocks(schema: Schema, columns: Sequence[Any], before: int, rows: int, reading: Reading) -> Iterator[Block]:
    """From Arrow arrays, or lists of Python's values. A row's line is its number, from 1."""
    used, size = schema.used(reading), sum(unpacked_size(values) for values in columns if not isinstance(values, list))
    step = max(1, min(BLOCK_CELLS // max(len(used), 1), rows * BLOCK_BYTES // (size + 1)))
    for start in range(0, rows, step):
        block = Block(schema, {}, before + 1 + np.arange(start, min(start + step, rows)))
        for at, _, role in used:
            faults: Faults = {}
            block.columns[at] = column_of(columns[at][start : start + step], role, faults)
            for row in (row for row in faults if block.lines[row]):
                block.faults.append(
                    BadInput(f"in the column {shown(schema.names[at])}, {faults[row]}", int(block.lines[row]))
                )
                block.lines[row] = 0
        yield block


def unpacked_size(values: Any) -> int:
    """The bytes that an array takes once each entry of a dictionary is spelled out wherever it is used."""
    kind = values.type
    if isinstance(values, pa.ChunkedArray):
        return sum(map(unpacked_size, values.chunks))
    if types.is_dictionary(kind) and _is_text(kind.value_type):
        lengths = pc.binary_length(values.dictionary.cast(pa.large_binary()))
        return 8 * len(values) + (pc.sum(lengths.take(values.indices)).as_py() or 0)
    if types.is_struct(kind):
        return sum(map(unpacked_size, values.flatten()))
    return unpacked_size(values.values) if hasattr(values, "values") else max(values.nbytes, 8 * len(values))


def column_of(values: Any, role: int, faults: Faults) -> Column:
    """Only what is nested, or is of no one type, goes by way of JSON."""
    if isinstance(values, list):
        return _from_python(values, faults)
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    values = values.dictionary_decode() if types.is_dictionary(values.type) else values
    kind, is_feature = values.type, role <= VERBATIM
    takes_floats = is_feature or role in (AS_WEIGHT, AS_LABEL, AS_CLASS)
    if _is_text(kind):
        return _as_text(STRINGS, values)
    if types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind) and is_feature:
        floats = _floats(values)
        if takes_floats and not (types.is_integer(kind) and (np.abs(floats) >= 2**53).any()):
            return Column(FLOATS, floats)
    if types.is_integer(kind) or types.is_boolean(kind) or types.is_decimal(kind):
        return _as_text(NESTED, values.cast(pa.string()))
    if types.is_duration(kind) and takes_floats:
        return Column(FLOATS, _floats(values.cast(pa.int64())) / PER_SECOND[kind.unit])
    if types.is_timestamp(kind) or types.is_date(kind):
        values = _within_years(values, faults)
    if is_feature and (types.is_timestamp(kind) or types.is_date(kind) or types.is_time(kind)):
        return _as_text(STRINGS, values.cast(pa.string()))
    return _from_python(values, faults)


def _is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())


def _as_text(form: int, values: Any) -> Column:
    values = values.cast(pa.binary())
    return Column(form, values.fill_null(b"") if values.null_count else values)


def _floats(values: Any) -> np.ndarray:
    """With NaN for a gap. `to_numpy` would import pandas."""
    values = values.cast(pa.float64(), safe=False)
    values = values.fill_null(np.nan) if values.null_count else values
    return np.frombuffer(values.buffers()[1], np.float64, len(values), 8 * values.offset)


def _within_years(values: Any, faults: Faults) -> Any:
    """Dates, or moments to the microsecond, with a gap for each that is outside the calendar."""
    kind = values.type if types.is_timestamp(values.type) else pa.timestamp("ms")
    days = _floats(values.cast(kind).cast(pa.int64())) / (86_400 * PER_SECOND[kind.unit])
    if (outside := (days < DAYS[0]) | (days >= DAYS[1])).any():
        faults |= dict.fromkeys(np.flatnonzero(outside).tolist(), "the date is not within the years 1 to 9999")
        values = pc.if_else(outside, None, values)
    return values.cast(pa.timestamp("us", kind.tz), safe=False) if types.is_timestamp(values.type) else values


def _from_pandas(values: Any) -> Any:
    try:
        if values.dtype != object:
            return pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError):
        pass
    cells = [None if cell != cell else cell for cell in values.tolist()] if values.dtype != object else values.tolist()
    is_text = all(type(cell) is str and cell.isascii() or cell is None for cell in cells)
    return pa.array(cells, pa.string()) if is_text else list(map(_with_maps, cells))


def _with_maps(value: Any) -> Any:
    """pandas reads a map of Parquet as a list of pairs."""
    if isinstance(value, list) and value and all(type(pair) is tuple and len(pair) == 2 for pair in value):
        return {key: _with_maps(item) for key, item in value}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return list(map(_with_maps, value))
    return {key: _with_maps(item) for key, item in value.items()} if isinstance(value, dict) else value


def _from_python(values: Any, faults: Faults) -> Column:
    texts = []
    for row, value in enumerate(values):
        try:
            value = value.as_py(maps_as_pydicts="lossy") if isinstance(value, pa.Scalar) else value
            texts.append(msgspec.json.encode(plain(value)))
        except (ValueError, OverflowError, RecursionError) as error:
            faults[row] = str(error)
            texts.append(b"")
    return strings(NESTED, texts)
