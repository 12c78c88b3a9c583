"""Arrays of numbers, dense or sparse. Column j is the feature "j", as in a JSON list."""

from typing import Any

import numpy as np

from passonce import limits
from passonce.data.batch import Batch, Labels
from passonce.data.inputs.features import Features, Names
from passonce.errors import BadInput, TooLarge
from passonce.readers.reading import Parsed
from passonce_kernels.parsing.naming import INDEX_DIGITS


def read(matrix: Any) -> Parsed:
    """A vector is one example, and each row of a matrix is one. The batch shares no memory with it."""
    if matrix.ndim not in (1, 2) or matrix.dtype.kind not in "biuf":
        raise BadInput(f"x must be a vector or a matrix of real numbers, not {matrix.dtype} of shape {matrix.shape}")
    single = matrix.ndim == 1
    x = (_sparse if hasattr(matrix, "tocsr") else _dense)(matrix.reshape((1, matrix.shape[0])) if single else matrix)
    if (infinite := np.isinf(x.values)).any():
        line = int(np.searchsorted(x.indptr, infinite.argmax(), "right"))
        raise BadInput("numbers must be finite; a missing one is NaN", line)
    rows = x.indptr.size - 1
    x.sparse = np.ones(rows, bool) if hasattr(matrix, "tocsr") else None
    unlabelled = Labels(np.full(rows, np.nan), np.full(rows, -1, np.int32), [])
    return Parsed(Batch(x, unlabelled, np.ones(rows), np.arange(1, rows + 1)), single)


def _dense(matrix: Any) -> Features:
    rows, width = matrix.shape
    _check_width(width, 1)
    keys = np.empty((rows, width), np.uint64)
    keys[:] = np.arange(width, dtype=np.uint64)
    values = np.array(matrix, np.float64, order="C")
    if isinstance(matrix, np.ma.MaskedArray):
        values[np.ma.getmaskarray(matrix)] = np.nan
    return Features(np.arange(rows + 1) * width, keys.ravel(), values.ravel(), Names.none())


def _sparse(matrix: Any) -> Features:
    matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.astype(np.float64, copy=True)
        matrix.sum_duplicates()
    indptr = matrix.indptr.astype(np.int64)
    if indptr[-1] > limits.ROW_FEATURES:
        widths = np.diff(indptr)
        _check_width(int(widths.max()), int(widths.argmax()) + 1)
    if matrix.shape[1] > 10**INDEX_DIGITS:
        raise TooLarge(f"a matrix may have at most 10^{INDEX_DIGITS} columns")
    keys, values = matrix.indices[: indptr[-1]], matrix.data[: indptr[-1]]
    return Features(indptr, keys.astype(np.uint64), values.astype(np.float64), Names.none())


def _check_width(width: int, line: int) -> None:
    if width > limits.ROW_FEATURES:
        raise TooLarge(f"an example may have at most {limits.ROW_FEATURES:,} features", line)
