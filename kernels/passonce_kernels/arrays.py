"""Names for the arrays that kernels exchange. All are C-contiguous and writable, so each kernel has one signature."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Indices = NDArray[np.int32]
Keys = NDArray[np.uint64]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]

# A feature's key is 64 bits: its kind in the top three, then its position (INDEX) or a hash of its name.
KIND_SHIFT = 61
INDEX = 0  # a number named by a whole number: a LIBSVM index, a list's position, {"17": ...}
NUMBER = 1  # any other number
CATEGORY = 2  # field=value; 1 unless repeated
WORD = 3  # 1 + ln(count), scaled to unit length in its field
SHARED = 4  # a slot for features past the vocabulary's budget; never in a batch
KINDS = 5
# Keys of spellings that differ only in case differ only in their lowest bits: two for a value's, four for a name's.
VALUE_CASE_BITS, CASE_BITS = 2, 6

NUMBERS, CATEGORIES, TEXT, DATES = range(4)  # what a field holds
# What a value is for. A field keeps the first four: VERBATIM is for fields stored before strings could be numbers.
AS_FEATURE, VERBATIM, AS_CATEGORY, AS_TEXT, IGNORED, AS_WEIGHT, AS_ID, AS_LABEL, AS_CLASS = range(9)
HOLDS, ROLE, LENGTH = range(3)  # what a batch says of a feature's field, beside its key. LENGTH is that of its name.


class Rows(NamedTuple):
    """Examples as a learner sees them: CSR, row i being `columns[indptr[i]:indptr[i + 1]]`. `indptr[0]` need not be 0.

    Values are finite. Columns are numbered in order of first appearance and do not repeat in a row, with one
    exception: column k < KINDS stands for every feature of kind k that was never learned, and only predictions have it.
    `kinds` gives each column's kind, which is INDEX for any number of a sparse field, and its length is the model's
    width. Both include columns that first appear in later rows, so no result may depend on them.
    """

    indptr: Ints
    columns: Indices
    values: Floats
    kinds: Bytes


class Listed(NamedTuple):
    """A batch's names. `index` is a hash table of their places, from 1; its last item says if it has been filled."""

    keys: Keys
    fields: Keys
    about: Bytes
    ends: Ints
    text: Bytes
    index: Indices
