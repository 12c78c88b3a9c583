"""Structured arrays: how they grow, and how they are stored, which is as one plain array a field."""

from typing import Any

import numpy as np

from passonce.state import State, Stored
from passonce_kernels.structured import Records


def filled(shape: int | tuple[int, ...], dtype: np.dtype, **fields: Any) -> Records:
    records = np.zeros(shape, dtype)
    for name, value in fields.items():
        records[name] = value
    return records


def enlarged(array: Records, *shape: int, **blank: Any) -> Records:
    """`array` itself if its first axes are as long as `shape`, or else a copy with room to spare."""
    if all(have >= need for have, need in zip(array.shape, shape)):
        return array
    sizes = [have if have >= need else max(need, have * 5 // 4) for have, need in zip(array.shape, shape)]
    larger = filled((*sizes, *array.shape[len(shape) :]), array.dtype, **blank)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def widened(array: Records, axis: int, more: int) -> Records:
    """A copy with `more` zeros at the end of an axis."""
    shape = list(array.shape)
    shape[axis] += more
    wider = np.zeros(shape, array.dtype)
    wider[tuple(map(slice, array.shape))] = array
    return wider


def fields_of(records: Records) -> State:
    return {name: records[name] for name in records.dtype.names}


def restored(stored: Stored, dtype: np.dtype, *shape: int | None) -> Records:
    records = None
    for name in dtype.names or ():
        field = stored.array(name, dtype[name], *(shape if records is None else records.shape))
        records = np.zeros(field.shape, dtype) if records is None else records
        records[name] = field
    return records


def within(values: Any, low: float, high: Any = np.inf) -> bool:
    return bool(np.all((low <= values) & (values < high)))
