"""A line of Vowpal Wabbit's `--cb` names only the action that was taken. The others are those that other lines name."""

import numpy as np

from passonce import limits
from passonce.data.inputs.decisions import FIRST_ACTIONS, Decisions
from passonce.data.inputs.features import Features
from passonce.state import State, Stored


class Actions:
    def __init__(self) -> None:
        self.rows = Features.none()

    def __len__(self) -> int:
        return self.rows.indptr.size - 1

    def complete(self, x: Decisions, learning: bool = False) -> Decisions:
        """Give each decision that has only the first actions all that are known by then."""
        if not (is_open := x.scopes == FIRST_ACTIONS).any():
            return x
        own, known = x.counts * is_open, self.rows
        counts = np.maximum(np.maximum.accumulate(own) if learning else own, len(self))
        if own.max() > len(self):
            longest = int(own.argmax())
            known = x.rows.take(np.arange(x.ends[longest] + 1, x.ends[longest + 1]))
        if learning:
            self.rows = _in_order(known)
        counts = np.where(is_open, counts, x.counts)
        ends, owners = np.append(0, (counts + 1).cumsum()), np.repeat(np.arange(counts.size), counts + 1)
        places = np.arange(ends[-1]) - ends[owners]
        at = np.where(is_open[owners] & (places > 0), x.ends[-1] + places - 1, x.ends[owners] + places)
        return Decisions(Features.join([x.rows, known]).take(at), ends, x.choices, x.probabilities, x.scopes)

    def state(self) -> State:
        return {"count": len(self), "rows": self.rows.state()}

    def restore(self, stored: Stored) -> None:
        self.rows = Features.restored(stored.part("rows"), stored.count("count", limits.CANDIDATES))


def _in_order(rows: Features) -> Features:
    """With each name once, whichever batch it came in."""
    once = rows.names.take(np.unique(rows.names.keys, return_index=True)[1])
    return Features(rows.indptr, rows.keys, rows.values, once, rows.sparse)
