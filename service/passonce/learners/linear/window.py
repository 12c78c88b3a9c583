"""What `sag`, `gd` and `2gd` share: a bounded window of the latest examples, which they revisit."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from passonce.data.scaling import HUGE
from passonce.data.warmup import Examples
from passonce.errors import BadInput
from passonce.learners.linear.estimator import Linear, LinearSpec
from passonce.spec import Task
from passonce.state import State, Stored
from passonce_kernels.arrays import Rows
from passonce_kernels.linear.window import Kept, oldest, write

ENTRIES = 2**25  # the most non-zeros in a window, and the most rows times outputs
UNBOUNDED = 2**62
PRIOR = 0.05  # with no stated l2, it is this times the usual ‖x‖², over the number of rows


class WindowSpec(LinearSpec, frozen=True, kw_only=True, omit_defaults=True):
    # How many of the latest examples are kept and revisited.
    window: Annotated[int, Meta(ge=1, le=ENTRIES)] = 20_000


class Windowed(Linear):
    spec_type = WindowSpec
    revisits = True

    def __init__(self, spec: Any, task: Task) -> None:
        super().__init__(spec, task)
        self.keeps_all = False
        self.hold(Examples.none())

    @classmethod
    def tasks(cls, spec: Any) -> tuple[Task, ...]:
        if spec.loss == "hinge":
            raise BadInput(f"{spec.learner} needs a smooth loss: use squared_hinge, or the learner sgd")
        return super().tasks(spec)

    @property
    def count(self) -> int:
        return int(self.span[1] - self.span[0])

    @property
    def prior(self) -> float:
        return PRIOR * self.usual.square if self.spec.l2 is None else 0.0

    def keep_all(self) -> None:
        self.keeps_all = True

    def size(self) -> dict[str, int]:
        return {"kept_examples": max(int(self.span[1]) - self.saved_from(), self.warm_up.held)}

    def forget_examples(self) -> None:
        super().forget_examples()
        self.hold(Examples.none())

    def hold(self, examples: Examples) -> None:
        """Make these examples, which start at entry 0, the whole window."""
        self.store, self.span = examples, np.array([0, examples.y.size])

    def kept(self) -> Kept:
        return Kept(*self.store, self.span, *((UNBOUNDED, UNBOUNDED) if self.keeps_all else self._bounds()))

    def window(self) -> Examples:
        return self.store.slice(*self.span)

    def write(self, examples: Examples) -> int | None:
        """Put examples after the window, ready to arrive. If that moved the window, returns where it started."""
        (first, stop), indptr = self.span.tolist(), examples.rows.indptr
        rows, entries = examples.y.size, int(indptr[-1] - indptr[0])
        full = stop + rows > self.store.y.size or self.store.rows.indptr[stop] + entries > self.store.rows.values.size
        if full:
            self._move(rows, entries)
        write(self.kept(), int(self.span[1]), *examples)
        return first if full else None

    def saved_from(self) -> int:
        """The first row that is saved: after `keep_all`, the latest window's."""
        first, stop = self.span.tolist()
        return oldest(self.store.rows.indptr, first, stop, *self._bounds()) if self.keeps_all else first

    def state(self, width: int) -> State:
        saved = self.store.slice(self.saved_from(), self.span[1])
        return super().state(width) | {"window": saved.state(with_kinds=False)}

    def restore(self, stored: Stored, width: int) -> None:
        super().restore(stored, width)
        self.hold(window := Examples.restored(stored.part("window"), width, self.labels))
        largest = max(np.abs(numbers).max(initial=0) for numbers in (window.rows.values, window.y, window.weights))
        stored.require(self.count <= self.spec.window and largest <= HUGE, "window")

    def _bounds(self) -> tuple[int, int]:
        return min(self.spec.window, ENTRIES // self.outputs), ENTRIES

    def _move(self, more_rows: int, more_entries: int) -> None:
        """Copy the window to the start of new arrays, with room for these and more. Unused room costs no memory."""
        old = self.window()
        times = 8 if self.keeps_all and old.rows.values.size < ENTRIES else 2
        rows, entries = times * old.y.size + more_rows, times * old.rows.values.size + more_entries
        store = Rows(np.empty(rows + 1, np.int64), np.empty(entries, np.int32), np.empty(entries), old.rows.kinds)
        self.store, self.span = Examples(store, np.empty(rows), np.empty(rows)), np.array([0, old.y.size])
        store.indptr[0] = 0
        write(self.kept(), 0, *old)
