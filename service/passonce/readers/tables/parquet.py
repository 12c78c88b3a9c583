"""Parquet files. `passonce send` also posts any table's blocks as Parquet, with a note of how they were read."""

import io
from collections.abc import Iterator
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from passonce.errors import BadInput
from passonce.readers import splitting
from passonce.readers.reading import Reading
from passonce.readers.tables import frames
from passonce.readers.tables.block import BLOCK_CELLS, Block
from passonce.readers.tables.schema import Schema, check_unpacked, check_width
from passonce_kernels.arrays import AS_FEATURE, Ints
from passonce_kernels.parsing.table import FLOATS, NESTED

NOTE = b"passonce"
FOOTER_COST = 16  # Arrow takes this many times a footer's bytes to read it


def blocks(file: IO[bytes], reading: Reading, whole: bool) -> Iterator[Block]:
    with splitting.seekable(file) as file:  # its index is at its end
        try:
            yield from _blocks(file, reading, whole)
        except BadInput:
            raise
        except (pa.ArrowException, OSError, ValueError, OverflowError, LookupError, TypeError, AttributeError) as error:
            raise BadInput(f"this cannot be read as Parquet: {' '.join(str(error).split())[:200]}") from None


def written(block: Block, rows: Ints, reading: Reading) -> bytes:
    """These rows, to be read as they are here, whatever the options."""
    columns = {at: block.columns[at] for at, _, _ in block.schema.used(reading)}
    table = pa.table({str(at): pa.array(column.values).take(rows) for at, column in columns.items()} or {"none": rows})
    note = msgspec.json.encode((block.schema, {at: column.form for at, column in columns.items()}))
    pq.write_table(table.replace_schema_metadata({NOTE: note}), file := io.BytesIO(), write_statistics=False)
    return file.getvalue()


def _blocks(file: IO[bytes], reading: Reading, whole: bool) -> Iterator[Block]:
    if (
        whole
        and file.seek(0, io.SEEK_END) > 8
        and file.seek(-8, io.SEEK_END)
        and (end := file.read()).endswith(b"PAR1")
    ):
        check_unpacked(int.from_bytes(end[:4], "little") * FOOTER_COST, reading)
    metadata = pq.read_metadata(file)
    check_width(metadata.num_columns)
    arrow = metadata.schema.to_arrow_schema()
    step, repeating = _plan(metadata, reading, whole)
    parquet = pq.ParquetFile(file, metadata=metadata, read_dictionary=repeating, buffer_size=2**16, pre_buffer=False)
    schema, forms = _schema(arrow, reading)
    rows = size = 0
    for part in parquet.iter_batches(step, use_threads=False):
        columns = [*part.columns, *(values for _, values in frames.ranges(arrow, rows, rows + len(part)))]
        if whole:
            check_unpacked(size := size + sum(map(frames.unpacked_size, columns)), reading)
        if forms is None:
            yield from frames.typed_blocks(schema, columns, rows, len(part), reading)
        else:
            found = {at: frames.column_of(part[str(at)], AS_FEATURE, {}) for at, _, _ in schema.used(reading)}
            if any(
                (column.form == FLOATS) != (forms[at] == FLOATS) or not 0 <= forms[at] <= NESTED
                for at, column in found.items()
            ):
                raise ValueError("its note does not fit its columns")
            yield Block(
                schema, {at: c._replace(form=forms[at]) for at, c in found.items()}, rows + 1 + np.arange(len(part))
            )
        rows += len(part)


def _schema(arrow: Any, reading: Reading) -> tuple[Schema, dict[int, int] | None]:
    if note := (arrow.metadata or {}).get(NOTE):
        schema, forms = msgspec.json.decode(note, type=tuple[Schema, dict[int, int]])
        check_width(len(schema.names))
        if len(schema.roles) != len(schema.names):
            raise ValueError("its note does not fit its columns")
        schema.dialect = ""  # its totals have been looked for
        return schema, forms
    noted = frames.pandas_notes(arrow).get("columns", ())  # a category of numbers is stored as plain numbers
    categories = [column["field_name"] for column in noted if column["pandas_type"] == "categorical"]
    categories += [column.name for column in arrow if pa.types.is_dictionary(column.type)]
    return frames.schema_of([*arrow.names, *dict(frames.ranges(arrow, 0, 0))], categories, reading), None


def _plan(metadata: Any, reading: Reading, whole: bool) -> tuple[int, list[int]]:
    """How many rows to unpack at once, and which columns to leave as dictionaries, in which a long string may repeat.

    The index tells what all other columns unpack to, but for strings that are stored by what they add to the last.
    """
    size, values, longest_row, repeating, unbounded = 0, 0, 1, set(), set()
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for at in range(metadata.num_columns):
            chunk = group.column(at)
            width = metadata.schema.column(at).length if chunk.physical_type == "FIXED_LEN_BYTE_ARRAY" else 0
            size, values = (
                size + max(chunk.total_uncompressed_size, max(8, width) * chunk.num_values),
                values + chunk.num_values,
            )
            if chunk.physical_type == "BYTE_ARRAY" and any(name.startswith("DELTA") for name in chunk.encodings):
                unbounded.add(at)
                if "DELTA_BYTE_ARRAY" in chunk.encodings:
                    longest_row = max(
                        longest_row, chunk.total_uncompressed_size * chunk.num_values // max(group.num_rows, 1)
                    )
            elif chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page:
                repeating.add(at)
    if whole:
        check_unpacked(max(size, longest_row), reading)
    rows = min(BLOCK_CELLS * metadata.num_rows // (values + 1), frames.BLOCK_BYTES * metadata.num_rows // (size + 1))
    return max(1, min(rows, 4 * frames.BLOCK_BYTES // longest_row)), sorted(repeating - unbounded)
