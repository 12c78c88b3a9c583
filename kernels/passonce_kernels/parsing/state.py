"""A reader's whole state, in one record: its options, its place in the input, and a page of rows.

A kernel returns when the page is full, and goes on from where it was once the caller has emptied it. The record is
large, for the largest row allowed, but memory that is never touched costs nothing.
"""

from typing import Any

import numpy as np

from passonce_kernels.compiler.jit import routine, step
from passonce_kernels.parsing.faults import INFINITE_SUM, TOO_MANY
from passonce_kernels.parsing.octets import U
from passonce_kernels.parsing.sorting import RUN, sort_features

Parser = Any
Parsers = Any  # an array of one, which numba takes from Python far faster than a record

PAGE_ROWS, PAGE_FEATURES = 2**14, 2**18
NAMES_RECALLED, LABELS_RECALLED, MOST_ROLES = 2**13, 2**11, 2**17
FOLDS_RECALLED, ANSWERS_RECALLED, ANSWER_BYTES, NOTED, ROLE_FILTER = 2**12, 2**12, 48, 2**14, 2**10
LIST_BYTES = 2**16  # of a list of labels
CHARACTERS = 0x20000  # the code points that the table of characters covers
MARGIN = 64  # items kept free at the end of an array, for whole words and vectors, and for short suffixes
TEXT_MARGIN = 8 * MARGIN  # `text` also needs room for a short string in lower case, or spelled anew
DONE, FULL, FAULT = range(3)  # why a kernel returned
BROKEN = 2**62  # a position past the end of any input, so that whatever reads on from it stops at once

# The record's whole numbers: where the parser is; how full the page is; the row being read; the field being read; a
# question for Python; how to read.
PLACE = ("at", "line", "body", "expected", "indented", "position", "values_read", "label_count", "skipped", "fatal")
PAGE = ("rows", "size", "named", "labels")
ROW = ("room", "fault", "fault_at", "fault_line", "broken", "stamp", "flat", "featured", "strict")
FIELD = ("name_end", "role", "holds")
QUESTION = ("callback", "question", "value_end", "answer")
OPTIONS = ("labelled", "exact", "commas", "by_line", "last", "shape", "role_count", "root_role", "reports", "recall")
MORE_OPTIONS = ("has_numbered_roles", "verbatim", "label_chars", "name_bytes")
HASHES = ("salt", "path", "case")


def layout(row_features: int, nesting: int, name_bytes: int, text_bytes: int, label_chars: int) -> np.dtype:
    """The record for these limits."""
    features, rows, levels = PAGE_FEATURES + row_features, PAGE_ROWS + 2, nesting + 1
    fields: list[Any] = [(name, np.int64) for name in PLACE + PAGE + ROW + FIELD + QUESTION + OPTIONS + MORE_OPTIONS]
    fields += [(name, np.uint64) for name in HASHES] + [("number", np.float64)]
    arrays = {
        # For each open level of the name being read: its hash and case, where it ends in `text`, and how it is read.
        "paths": (np.uint64, levels),
        "cases": (np.uint64, levels),
        "ends": (np.int64, levels),
        "roles": (np.int64, levels),
        "closers": (np.int64, levels),
        "counts": (np.int64, levels),
        "digits": (np.uint8, 832),
        # The page.
        "indptr": (np.int64, rows),
        "numbers": (np.float64, rows),
        "codes": (np.int32, rows),
        "weights": (np.float64, rows),
        "lines": (np.int64, rows),
        "bare": (np.uint8, rows),
        "spans": (np.int64, rows, 3),  # of a JSON example: its start, its end, and its place in an array or 0
        "id_ends": (np.int64, rows),
        "label_ends": (np.int64, rows),
        "id_text": (np.uint8, rows * 4 * label_chars),
        "label_text": (np.uint8, rows * 4 * label_chars),
        "keys": (np.uint64, features + MARGIN),
        "values": (np.float64, features),
        "name_keys": (np.uint64, features),
        "name_fields": (np.uint64, features),
        "name_about": (np.uint8, features, 3),
        "name_ends": (np.int64, features + 1),
        "name_text": (np.uint8, features * name_bytes + MARGIN),
        # What was met lately, by hash. All but the folds add `salt` to it, so a new salt empties them. Only the first
        # `recall` of the names' are used, a power of two, so that a short input stays in the processor's cache.
        "recent_names": (np.uint64, NAMES_RECALLED),
        "recent_labels": (np.uint64, LABELS_RECALLED),
        "recent_codes": (np.int32, LABELS_RECALLED),
        "recent_folds": (np.uint64, FOLDS_RECALLED, 3),
        "recent_answers": (np.uint64, ANSWERS_RECALLED, 4 + ANSWER_BYTES // 8),
        "noted": (np.uint64, NOTED),
        # The fields that have a role, by ascending path; and which low bits those paths have.
        "role_table": (np.uint64, MOST_ROLES, 6),
        "role_filter": (np.uint8, ROLE_FILTER),
        "characters": (np.int32, CHARACTERS),
        # Scratch. `text` spells the feature being read, such as `.user.town=Köln`.
        "heads": (np.int32, RUN),
        "spare_keys": (np.uint64, row_features),
        "spare_values": (np.float64, row_features),
        "wholes": (np.uint64, row_features + MARGIN),
        "fractions": (np.uint64, row_features + MARGIN),
        "text": (np.uint8, text_bytes + 2 * TEXT_MARGIN),
    }
    return np.dtype(fields + [(name, kind, tuple(shape)) for name, (kind, *shape) in arrays.items()], align=True)


@step
def is_full(parser: Parser) -> bool:
    crowded = parser.label_ends[U(parser.labels)] >= parser.label_text.size // 2
    return (max(parser.rows, parser.labels) >= PAGE_ROWS) | (max(parser.size, parser.named) >= PAGE_FEATURES) | crowded


@routine
def begin_row(parser: Parser) -> None:
    row = U(parser.rows)
    parser.size, parser.fault, parser.broken = parser.indptr[row], 0, 0
    parser.numbers[row], parser.codes[row], parser.weights[row], parser.bare[row] = np.nan, -1, 1.0, False
    parser.id_ends[row + U(1)] = parser.id_ends[row]
    parser.stamp, parser.featured = parser.stamp + 1, 0


@step
def has_id(parser: Parser) -> bool:
    return parser.id_ends[U(parser.rows + 1)] > parser.id_ends[U(parser.rows)]


@routine
def end_row(parser: Parser, line: int) -> bool:
    """Keep the row, or leave it out if it has a fault. Returns whether the caller wants to hear of that."""
    first = parser.indptr[U(parser.rows)]
    if not parser.fault:
        sum_repeats(parser, first)
    if parser.fault:
        parser.size, parser.fault_line = first, line
        parser.skipped += 1
        return parser.skipped <= parser.reports or parser.fatal != 0
    parser.lines[U(parser.rows)] = line
    parser.rows += 1
    parser.indptr[U(parser.rows)] = parser.size
    return False


@routine
def refuse(parser: Parser, fault: int, at: int) -> None:
    """Note the row's first fault. Reading can go on to the row's end."""
    if not parser.fault:
        parser.fault, parser.fault_at = fault, at


@routine
def give_up(parser: Parser, fault: int, at: int) -> int:
    """Note a fault that nothing can be read past, and return the position to go on from."""
    if not parser.broken:
        parser.fault, parser.fault_at, parser.broken = fault, at, 1
    return BROKEN


@step
def add(parser: Parser, key: np.uint64, value: float) -> bool:
    """Add a feature to the row, if it has room."""
    if parser.room == 0:
        refuse(parser, TOO_MANY, 0)
        return False
    size = parser.size
    parser.keys[U(size)], parser.values[U(size)] = key, value
    parser.size, parser.room = size + 1, parser.room - 1
    return True


@routine
def sum_repeats(parser: Parser, first: int) -> None:
    """Sort the features from `first` on, and sum those of one key. NaN counts only where it stands alone."""
    keys, values, size = parser.keys, parser.values, parser.size
    k = first + 1
    while k < size and keys[U(k - 1)] < keys[U(k)]:
        k += 1
    if k >= size:
        return
    sort_features(parser, first, size)
    last, k = U(first), first + 1
    while k < size:
        key, value = keys[U(k)], values[U(k)]
        if key != keys[last]:
            last += U(1)
            keys[last], values[last] = key, value
        elif value == value:
            values[last] = values[last] + value if values[last] == values[last] else value
            if abs(values[last]) == np.inf:
                refuse(parser, INFINITE_SUM, 0)
        k += 1
    parser.size = np.int64(last) + 1
