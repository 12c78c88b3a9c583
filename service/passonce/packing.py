"""A state as bytes: the container of snapshots and of journal records. See docs/reference/storage.md."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import xxhash

from passonce import migrations
from passonce.errors import BadSnapshot, NewerFormat
from passonce.state import State, Stored

DTYPES = {"F64": "<f8", "F32": "<f4", "I64": "<i8", "I32": "<i4", "I16": "<i2", "I8": "i1"} | {
    "U64": "<u8",
    "U32": "<u4",
    "U16": "<u2",
    "U8": "u1",
    "BOOL": "?",
}
DTYPE_NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}
CHECKSUM = b'{"__metadata__":{"checksum":"'
CHECKED_FROM = 8 + len(CHECKSUM) + 16  # the checksum covers all that follows it
SHARED_BYTES = 2**14  # a smaller array is quicker to copy than to view

Buffer = bytes | bytearray | memoryview


class Tensor(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


def pack(state: State, kind: str, version: int) -> list[Buffer]:
    """The pieces of a safetensors file. They share memory with the state's arrays: write or join them at once."""
    arrays: dict[str, np.ndarray] = {}
    tree = _without_arrays(state, "", arrays)
    metadata = {
        "checksum": "0" * 16,
        "format": kind,
        "version": str(version),
        "state": msgspec.json.encode(tree).decode(),
    }
    header: dict[str, Any] = {"__metadata__": metadata}
    pieces: list[Buffer] = []
    end = 0
    for name, array in sorted(arrays.items(), key=lambda item: -item[1].itemsize):  # widest first keeps all aligned
        pieces.append(array.tobytes() if array.nbytes < SHARED_BYTES else array.ravel().view(np.uint8).data)
        header[name] = Tensor(DTYPE_NAMES[array.dtype], array.shape, (end, end := end + array.nbytes))
    text = msgspec.json.encode(header)
    text += b" " * (-len(text) % 8)
    pieces.insert(0, text[CHECKED_FROM - 8 :])
    return [len(text).to_bytes(8, "little") + CHECKSUM + _checksum(iter(pieces)), *pieces]


def unpack(data: Buffer, kind: str, newest: int) -> tuple[Stored, int]:
    """The state in `data`, in today's format, and the version that it had. The arrays are views of `data`."""
    view = memoryview(data)
    check_start(view, kind)
    if view[CHECKED_FROM - 16 : CHECKED_FROM] != _checksum(iter([view[CHECKED_FROM:]])):
        raise BadSnapshot(f"this {kind} is damaged or cut short: its checksum does not match")
    try:
        start = 8 + int.from_bytes(view[:8], "little")
        header = msgspec.json.decode(view[8:start], type=dict[str, dict[str, Any]])
        metadata = header.pop("__metadata__")
        if metadata["format"] != kind:
            raise BadSnapshot(f"this is not a {kind}")
        if (version := int(metadata["version"])) > newest:
            raise NewerFormat(f"this {kind} has format {version}, and this release reads up to {newest}: upgrade")
        state, end = msgspec.json.decode(metadata["state"], type=dict), 0
        for name, tensor in msgspec.convert(header, dict[str, Tensor]).items():
            if tensor.data_offsets[0] != end:  # arrays that overlapped would let one write undo another's check
                raise ValueError("its arrays are not laid end to end")
            end = max(end, tensor.data_offsets[1])
            *parents, leaf = name.split("/")
            node = state
            for parent in parents:
                node = node[parent]
            items = np.frombuffer(view[start + tensor.data_offsets[0] : start + end], DTYPES[tensor.dtype])
            node[leaf] = items.reshape(tensor.shape)
        if version == 1:
            migrations.from_format_1(kind, state)
    except BadSnapshot:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise BadSnapshot(f"this {kind} is malformed: {error}") from None
    return Stored(state), version


def check_start(data: Buffer, kind: str) -> None:
    if data[8 : 8 + len(CHECKSUM)] != CHECKSUM:
        raise BadSnapshot(f"this is not a {kind}")


def _checksum(pieces: Iterator[Buffer]) -> bytes:
    digest = xxhash.xxh3_64()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest().encode()


def _without_arrays(state: State, path: str, arrays: dict[str, np.ndarray]) -> State:
    tree = {}
    for name, value in state.items():
        if isinstance(value, np.ndarray):
            arrays[path + name] = value
        elif isinstance(value, dict):
            tree[name] = _without_arrays(value, f"{path}{name}/", arrays)
        else:
            tree[name] = value.item() if isinstance(value, np.generic) else value
    return tree
