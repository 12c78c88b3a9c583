"""A random sample of the examples that a model has learned, which shows what its data is like.

It is the server's, as the journal is: no snapshot holds it, and no answer depends on it.
"""

import random

import numpy as np

from passonce.data.batch import Batch
from passonce.state import State, Stored

ROWS = 200
RUN = 4  # examples are drawn so many in a row, since copying any out of a batch costs as much as learning a hundred
LONGEST_GAP = 2**16  # examples, so that the sample of an endless stream follows it
ROW_BYTES = 2**19  # place n takes a row of 1/n of this at most, so long rows make a smaller sample


class Sample:
    """A reservoir. It draws the number of its next example in advance, so a batch that has none costs nothing."""

    def __init__(self) -> None:
        self.rows: dict[int, tuple[Batch, int]] = {}  # by place: rows that were drawn together, and which of them
        self.seen = self.due = 0

    def add(self, batch: Batch) -> None:
        first, self.seen, drawn = self.seen, self.seen + len(batch), {}
        if self.due >= self.seen:
            return
        sizes = np.diff(batch.x.indptr) * (1 if batch.input == "images" else 16)
        while (due := self.due) < self.seen:
            place, gap = _draw(due)
            if sizes[due - first] * (place + 1) <= ROW_BYTES:
                drawn[place] = due - first
            self.due += 1 + gap
        if drawn:
            taken = batch.take(np.array(list(drawn.values())))
            self.rows = self.rows | {place: (taken, row) for row, place in enumerate(drawn)}  # others may be reading

    def batch(self) -> Batch | None:
        if not (rows := [taken.slice(row, row + 1) for _, (taken, row) in sorted(self.rows.items())]):
            return None
        whole = Batch.join(rows).take(np.arange(len(rows)))
        whole.ids, whole.notices = None, []
        if names := getattr(features := getattr(whole.x, "rows", whole.x), "names", None):
            features.names = names.take(np.sort(np.unique(names.keys, return_index=True)[1]))  # a join repeats them
        return whole

    def state(self) -> State:
        return {"seen": self.seen, "due": self.due, "rows": (batch := self.batch()) and batch.state()}

    @classmethod
    def of(cls, rows: Batch | None, seen: int) -> "Sample":
        """From the rows of a sample of so many examples."""
        sample = cls()
        sample.rows = {row: (rows, row) for row in range(len(rows))} if rows else {}
        sample.seen = sample.due = seen
        return sample

    @classmethod
    def restored(cls, stored: Stored) -> "Sample":
        sample = cls.of(Batch.restored(stored.part("rows")) if "rows" in stored else None, stored.count("seen"))
        sample.due = max(stored.count("due"), sample.seen)
        return sample


def _draw(number: int) -> tuple[int, int]:
    """The place that this example takes, and how many to pass over next: about ROWS in `number` are drawn."""
    if number < ROWS:
        return number, 0
    run, step = divmod(number, RUN)
    chance, runs = random.Random(run), min(2 * number / ROWS - 1, LONGEST_GAP / RUN)
    return RUN * int(chance.random() * ROWS / RUN) + step, RUN * int(chance.random() * runs) * (step == RUN - 1)
