"""Whether a stream is sorted by its label: its classes come in groups, or its quantities go one way."""

import numpy as np

from passonce_kernels.arrays import Floats
from passonce_kernels.compiler.jit import step
from passonce_kernels.structured import Record, Records, record

LEAST_ROWS = 32
STRAYS, STRAY_SHARE = 8, 1 / 50  # the steps out of order that a sorted stream may have
CLEARER = 8  # times fewer changes of class than a shuffle would have
GROWTH, RUN_GROWTH = 1 + 1 / 64, 1 + 1 / 4  # of the stream, or of its last class, that calls for a new shuffle

ORDER = record(
    count=np.int64,
    last=np.float64,
    rises=np.int64,  # or changes to a class that has come before
    falls=np.int64,  # or changes to a new class
    squares=np.float64,  # Σ count², over the classes
    run=np.int64,  # rows of the last class, in a row
    shuffled=np.int64,  # the first rows, which are to be learned in a shuffle; 0 while it does not look sorted
    shuffled_run=np.int64,  # those of the last run among them
)


@step
def see(order: Record, counts: Floats, y: float) -> tuple[bool, bool]:
    """Count a label. Returns whether the stream may yet prove sorted, and whether it looks so now."""
    changed = order.count > 0 and y != order.last
    order.count += 1
    if counts.size:
        order.rises += changed and counts[int(y)] > 0
        order.falls += changed and counts[int(y)] == 0
        order.squares += 2 * counts[int(y)] + 1
        counts[int(y)] += 1
        order.run, order.shuffled_run = (1, 0) if changed else (order.run + 1, order.shuffled_run)
        strays, expected = order.rises, order.count - order.squares / order.count
        clear = expected > CLEARER * (order.rises + order.falls) or (
            expected > LEAST_ROWS and 2 * order.falls < expected
        )
    else:
        order.rises += changed and y > order.last
        order.falls += changed and y < order.last
        strays, expected = min(order.rises, order.falls), float(order.count)
        clear = order.rises + order.falls > CLEARER * strays
    order.last = y
    return strays <= STRAYS + STRAY_SHARE * expected, clear and strays <= 2 + STRAY_SHARE * expected


@step
def follow_order(orders: Records, counts: Floats, y: Floats) -> int:
    """The rows up to and with the first that rules out a sorted stream, or -1. `counts` is empty for quantities."""
    order = orders[0]
    for i in range(y.size):
        possible, is_sorted = see(order, counts, y[i])
        if not possible:
            return i + 1
        due = order.count >= GROWTH * order.shuffled or order.run > RUN_GROWTH * order.shuffled_run
        if is_sorted and due and order.count >= LEAST_ROWS:
            order.shuffled, order.shuffled_run = order.count, order.run
    return -1
