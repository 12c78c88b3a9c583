"""Predictions that wait for their labels, oldest first."""

import dataclasses
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from passonce.data.batch import Batch, Faults
from passonce.errors import shown
from passonce.state import Json, State, Stored
from passonce_kernels.arrays import Ints

GROUP = 256  # rows kept in one batch, so that taking one out costs the same however many wait


class Group:
    """Rows that share arrays. `left` of them still wait."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.left = batch, len(batch)


class Entry(NamedTuple):
    group: Group
    row: int
    served: Json
    time: float
    fed: int  # how many examples had been learned when it was predicted
    cost: int  # in bytes, roughly


class Waiting:
    def __init__(self) -> None:
        self.entries: OrderedDict[str, Entry] = OrderedDict()
        self.bytes = 0
        self.oldest = np.inf  # the time of the first entry

    def __len__(self) -> int:
        return len(self.entries)

    def add(self, batch: Batch, served: Sequence[Json], times: Sequence[float], fed: Sequence[int]) -> None:
        """Remember these rows, which all have ids. One that waits already is replaced."""
        if len(batch) > GROUP:  # by halves, since each `take` goes through all the names
            for rows in np.array_split(np.arange(len(batch)), 2):
                half = slice(rows[0], rows[-1] + 1)
                self.add(batch.take(rows), served[half], times[half], fed[half])
            return
        if self.entries and next(iter(self.entries.values())).group.batch.input != batch.input:
            self.remove(list(self.entries), 0)  # they were asked of a new model, which has since settled on this input
        group = Group(batch)
        costs = (1000 + (2 if batch.input == "images" else 50) * np.diff(batch.x.indptr)).tolist()
        replaced = []
        for row, id_ in enumerate(batch.ids or ()):
            assert id_ is not None
            if id_ in self.entries:
                replaced.append(self.entries.pop(id_))
            cost = costs[row] + sum(80 * len(part) for part in served[row].values() if isinstance(part, dict | list))
            cost += sum(len(part) for part in served[row].values() if isinstance(part, str))
            self.entries[id_] = Entry(group, row, served[row], times[row], fed[row], cost)
            self.bytes += cost
        self._release(replaced)

    def fill(self, batch: Batch) -> tuple[Batch, Faults]:
        """The batch with the remembered x in its bare rows, and the bare rows that have none. Changes nothing."""
        if batch.bare is None or batch.ids is None:
            return batch, {}
        faults: Faults = {}
        found: dict[int, Entry] = {}
        used: set[str | None] = set()
        for row, (id_, bare) in enumerate(zip(batch.ids, batch.bare.tolist())):
            entry = self.entries.get(id_) if bare and id_ is not None and id_ not in used else None
            if entry and entry.group.batch.input == batch.input:
                found[row] = entry
            elif bare:
                faults[row] = f"the id {shown(id_)} waits for no label: it is unknown, labelled already or expired"
            used.add(id_)
        if not found:
            return batch, faults
        order = np.arange(len(batch))
        order[list(found)] = len(batch) + np.arange(len(found))
        x = type(batch.x).join([batch.x, _gather(list(found.values())).x]).take(order)
        return dataclasses.replace(batch, x=x, bare=None), faults

    def remove(self, ids: Sequence[str | None], fed: int) -> tuple[list[Json | None], Ints]:
        """Stop waiting for these ids, which are learned next. Gives what was served for each, and with what delay."""
        entries = [None if id_ is None else self.entries.pop(id_, None) for id_ in ids]
        self._release([entry for entry in entries if entry])
        delays = [max(fed + row - entry.fed, 0) + 1 if entry else 0 for row, entry in enumerate(entries)]
        return [entry and entry.served for entry in entries], np.array(delays, np.int64)

    def rows(self, ids: Sequence[str]) -> Batch:
        return _gather([self.entries[id_] for id_ in ids])

    def older_than(self, time: float, most: int) -> list[str]:
        return list(islice(takewhile(lambda id_: self.entries[id_].time <= time, self.entries), most))

    def past(self, budget: int) -> list[str]:
        """The oldest ids, without which the rest would fit in this many bytes."""
        ids, over = [], self.bytes - budget
        for id_, entry in self.entries.items():
            if over <= 0:
                break
            ids.append(id_)
            over -= entry.cost
        return ids

    def state(self) -> State:
        return {
            str(n): {"batch": _gather(run).state(), "served": [e.served for e in run], "times": [e.time for e in run]}
            | {"fed": [e.fed for e in run]}
            for n, run in enumerate(self._runs())
        }

    def restore(self, stored: Stored) -> None:
        for n in range(len(stored.state)):
            run = stored.part(str(n))
            batch = Batch.restored(run.part("batch"))
            self.add(
                batch, run.value("served", list[Json]), run.value("times", list[float]), run.value("fed", list[int])
            )

    def _runs(self) -> Iterator[list[Entry]]:
        entries = iter(self.entries.values())
        while run := list(islice(entries, GROUP)):
            yield run

    def _release(self, entries: list[Entry]) -> None:
        for entry in entries:
            entry.group.left -= 1
            self.bytes -= entry.cost
        for group in {entry.group for entry in entries}:
            if 0 < group.left <= len(group.batch) // 4:
                self._shrink(group)
        self.oldest = next((entry.time for entry in self.entries.values()), np.inf)

    def _shrink(self, group: Group) -> None:
        """Let go of the rows that have left, so that one slow label does not keep a whole group in memory."""
        ids = [id_ for id_ in dict.fromkeys(group.batch.ids or ()) if id_ is not None and id_ in self.entries]
        ids = [id_ for id_ in ids if self.entries[id_].group is group]
        group.batch = self.rows(ids)
        for row, id_ in enumerate(ids):
            self.entries[id_] = self.entries[id_]._replace(row=row)


def _gather(entries: list[Entry]) -> Batch:
    """The entries' rows, in this order."""
    places: dict[Group, list[int]] = defaultdict(list)
    for place, entry in enumerate(entries):
        places[entry.group].append(place)
    parts = []
    for group, chosen in places.items():
        rows = [entries[place].row for place in chosen]
        parts.append(group.batch if rows == list(range(len(group.batch))) else group.batch.take(np.array(rows)))
    order = [place for chosen in places.values() for place in chosen]
    return Batch.join(parts) if order == sorted(order) else Batch.join(parts).take(np.argsort(order))
