"""Decides what each column becomes, and which features join the block."""

import threading

import numpy as np

from passonce.data.scaling import LARGEST, VECTOR_COLUMNS, fit_scales
from passonce.data.warmup import Examples
from passonce.learners.auto.filter.layout import blank_layout, layout_state, restored_layout
from passonce.learners.auto.filter.survey import Numbers, split_numeric, survey_numbers
from passonce.learners.base.member import Problem, Run
from passonce.learners.base.structured import enlarged, within
from passonce.state import State, Stored
from passonce_kernels.arrays import KINDS, NUMBER, WORD, Bytes, Floats, Indices, Ints
from passonce_kernels.auto.filter.design import (
    BIAS,
    BLOCK_ENTRY,
    DIRECTIONS,
    EVIDENCE,
    EXAMPLE,
    MOST_EVIDENCE,
    TAIL_ENTRY,
    Design,
)
from passonce_kernels.auto.filter.encoding import (
    CODES,
    INDICATOR,
    MOST_NUMBERS,
    NEVER,
    PLAIN,
    QUANTITY,
    SCALED,
    SPARSE,
    TEXT,
    UNSEEN,
    Layout,
    encode,
    mark_sparse,
)
from passonce_kernels.auto.filter.scaling import SAMPLES

YOUNG = 256  # examples, below which the block is kept small, and so is the model
OUTGROWN = 4.0  # the spread at which a number's scale is widened

_reused = threading.local()


class Encoder:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.options = problem, problem.options
        self.layout = blank_layout(self.options)
        self.tally = self.layout.tally[0]
        self.block_size = 0
        self.ready_for = 0  # the width that there is room for
        self.scaled = np.zeros(0, np.int64)  # the columns that were numbers when `scales` last looked
        self.marked = 0  # the columns that have been asked what their absence means
        self.nominate(np.array([BIAS]))

    @property
    def slots(self) -> int:
        return int(self.tally["slots"])

    def fit(self, sample: Examples) -> Floats:
        """Lay out the sample's columns. Returns its numbers, standardised, if they are too many for the block."""
        _, columns, _, kinds = sample.rows
        own, sparse, self.tally["sparse_scale"] = split_numeric(sample, not self.options.full)
        self.tally["sparse"] = sparse.size > VECTOR_COLUMNS // 2
        self._make_room(kinds.size)
        numbers = survey_numbers(sample, own, self.layout.columns["zero_when_absent"])
        varied = numbers.deviations > 0
        projected = varied & (np.count_nonzero(varied) > self.options.numbers and self.options.rank > 0)
        rank = self.rank_for(sample.y.size) if projected.any() else 0
        self._new_slots(rank, NEVER)
        values, flags = self._add_numbers(numbers, projected)
        if self.problem.regression and not self.options.plain:
            self.layout.numbers["excess"][1 : 1 + values.size] = self._new_slots(2 * values.size, NEVER)[::2]

        counts = np.bincount(columns, minlength=kinds.size)
        others = np.flatnonzero((counts > 0) & (kinds > NUMBER))
        roles = np.where(kinds[others] == WORD, self.tally["word_role"], PLAIN)
        plain = others[roles == PLAIN]
        categories = self.admit(plain, PLAIN)
        self.admit(others[roles == TEXT], TEXT)
        self.admit(sparse, SPARSE)

        self.nominate(np.arange(DIRECTIONS, DIRECTIONS + rank))
        self._nominate_from(QUANTITY, values[varied & ~projected])
        raised = np.where(numbers.usual, sample.y.size - numbers.present, numbers.present) * numbers.flagged
        sightings = np.concatenate([raised, counts[plain]])
        most = self.options.indicators * 5 // 6  # the rest are for latecomers
        if sample.y.size < YOUNG and not self.options.full:
            most = min(most, sample.y.size // 4)
        order = np.argsort(-sightings, kind="stable")[:most]
        frequent = sightings[order] >= max(1, min(self.tally["patience"] / 2, sample.y.size / 64))
        self._nominate_from(INDICATOR, np.concatenate([flags, categories])[order[frequent]])
        return numbers.standardised()[:, projected] if rank else np.zeros((0, 0))

    def rank_for(self, rows: int) -> int:
        return min(self.options.rank, max(rows // 4, 1))

    def encode(self, run: Run, learning: bool) -> tuple[Design, bool]:
        """The rows' features, and whether any is a word. Unless on a tape, they last until this thread's next call."""
        rows = run.rows
        if rows.kinds.size > self.ready_for:
            self._make_room(rows.kinds.size)
        count, usual = rows.indptr.size - 1, int(self.tally["usual"])
        entries = rows.columns.size if run.replays else rows.indptr.item(-1) - rows.indptr.item(0)
        most = 4 * entries + count * (1 + MOST_EVIDENCE + usual)
        design = Design(np.empty(count, EXAMPLE), *(_entries if run.replays else _reused_entries)(most))
        return design, run.call(encode, self.layout, rows, design, np.empty(usual + 1, np.int64), learning)

    def admit(self, columns: Ints, role: int) -> Ints:
        """Give these columns a role, and return their slots, or their numbers if they are SCALED."""
        self._make_room(int(columns.max(initial=0)) + 1)
        if role == SCALED:
            indices = self.tally["numbers"] + np.arange(columns.size)
            self.tally["numbers"] += columns.size
        else:
            indices = self._new_slots(columns.size, INDICATOR if role == PLAIN else NEVER)
        self.layout.columns["role"][columns], self.layout.columns["index"][columns] = role, indices
        self.tally["columns"] += columns.size
        return indices

    def nominate(self, slots: Ints) -> None:
        """Promise these features a place in the block."""
        nominated = self.tally["nominated"]
        self.layout.positions[nominated : nominated + slots.size] = slots
        self.tally["nominated"] += slots.size

    def promote(self) -> Ints:
        """Put the features that were nominated into the block, and return their slots."""
        slots = self.layout.positions[self.block_size : self.tally["nominated"]]
        self.layout.features["position"][slots] = self.block_size + np.arange(slots.size)
        self.block_size += slots.size
        return slots

    def add_evidence(self, count: int) -> None:
        self.nominate(EVIDENCE + np.arange(self.tally["evidence"], count))
        self.tally["evidence"] = count

    def widen_scales(self) -> list[tuple[int, int, float]]:
        """Widen each scale that its number has outgrown, as a timestamp does. Returns slot, position and factor."""
        numbers, features, widened = self.layout.numbers[: self.tally["numbers"]], self.layout.features, []
        for n in np.flatnonzero(numbers["spread"] > OUTGROWN).tolist():
            slot, factor = int(numbers["slot"][n]), float(numbers["spread"][n]) ** 0.5
            if features["quota"][slot] == QUANTITY:  # and so not projected
                numbers["scale"][n], numbers["spread"][n] = min(float(numbers["scale"][n]) * factor, LARGEST), 1.0
                widened.append((slot, int(features["position"][slot]), factor))
                if excess := int(numbers["excess"][n]):
                    widened.append((excess, -1, factor))
        return widened

    def scales(self) -> tuple[Ints, Floats]:
        """The columns that have a scale of their own, and those scales."""
        if self.scaled.size != self.tally["numbers"] - 1:
            self.scaled = np.flatnonzero(self.layout.columns["role"] == SCALED)
        return self.scaled, self.layout.numbers["scale"][self.layout.columns["index"][self.scaled]]

    def refit(self, columns: Ints, table: Floats) -> list[tuple[int, int]]:
        """Scale these columns anew, by a table of their recent values. Returns each feature's slot and position."""
        if not columns.size:
            return []
        numbers, indices = self.layout.numbers, self.layout.columns["index"][columns]
        centred = (indices <= self.tally["usual"]) | numbers["flags_presence"][indices]
        centres, scales, counts = fit_scales(
            np.nonzero(table == table)[1].astype(np.int32), table[table == table], centred
        )
        for name, values in (
            ("centre", centres),
            ("scale", scales),
            ("spread", 1.0),
            ("deviations", np.maximum(counts, SAMPLES)),
        ):
            numbers[name][indices] = values
        excesses = numbers["excess"][indices]
        slots = np.concatenate([numbers["slot"][indices], excesses[excesses > 0], excesses[excesses > 0] + 1])
        return list(zip(slots.tolist(), self.layout.features["position"][slots].tolist()))

    def block_slots(self) -> Ints:
        return self.layout.positions[: self.block_size]

    def code_slots(self) -> Ints:
        firsts = self.layout.numbers["codes"].astype(np.int64)
        return (firsts[firsts > 0, None] + np.arange(CODES)).ravel()

    def slots_of(self, width: int) -> tuple[Ints, Ints]:
        """The slot of each column's value, and of the flag that it raises; UNKNOWN where there is none."""
        self._make_room(width)
        columns = self.layout.columns[:width]
        scaled = columns["role"] == SCALED
        numbers = self.layout.numbers[np.where(scaled, columns["index"], 0)]
        return np.where(scaled, numbers["slot"], columns["index"]).astype(np.int64), numbers["flag"].astype(np.int64)

    def settle(self) -> None:
        """Take each scale that has been started as final."""
        numbers = self.layout.numbers
        started = (numbers["scale"] > 0) & (numbers["deviations"] < SAMPLES)
        numbers["values"][started] = numbers["deviations"][started] = SAMPLES

    def absorb(self, parts: list[tuple["Encoder", Indices]], kinds: Bytes) -> list[Ints]:
        """Take on the columns that forks of this encoder met. Returns, for each fork, where its slots are now."""
        seeded, open_ = self.slots, self.layout.numbers["scale"][: self.tally["numbers"]] == 0
        self._make_room(kinds.size)
        settled: dict[int, list[tuple[float, float]]] = {}
        maps = []
        for part, columns in parts:
            theirs = part.layout.columns[: columns.size]
            self._admit_like(theirs["role"], columns)
            mine = self.layout.columns[columns]
            alike = (mine["role"] == theirs["role"]) & (columns >= KINDS)
            slots = np.zeros(part.slots, np.int64)
            for own, merged in zip(part.slots_of(columns.size), self.slots_of(kinds.size)):
                slots[own[alike]] = merged[columns[alike]]
            slots[:seeded] = np.arange(seeded)
            maps.append(slots)
            for j in np.flatnonzero(alike & (mine["role"] == SCALED)).tolist():
                n, number = int(mine["index"][j]), part.layout.numbers[theirs["index"][j]]
                if n >= open_.size or open_[n]:
                    settled.setdefault(n, []).append((number["scale"], number["centre"]))
        for n, found in settled.items():  # each fork settled a late number from its own first values: take the middle
            scales, centres = np.sort([pair for pair in found if pair[0]] or found, axis=0).T
            number = self.layout.numbers[n]
            number["scale"], number["centre"] = scales[scales.size // 2], centres[centres.size // 2]
            number["values"], number["deviations"] = SAMPLES, SAMPLES if number["scale"] else 0
        return maps

    def state(self, width: int) -> State:
        self._make_room(width)
        return layout_state(self.layout, width) | {"block_size": self.block_size}

    def restore(self, stored: Stored, width: int) -> None:
        self.layout, self.ready_for = restored_layout(stored, width, self.layout.positions.size), 0
        self.tally, self.block_size = (
            self.layout.tally[0],
            stored.count("block_size", self.layout.tally["nominated"][0]),
        )
        stored.require(within(self.layout.features["position"], -1, self.block_size), "features")

    def _add_numbers(self, found: Numbers, projected: np.ndarray) -> tuple[Ints, Ints]:
        """Returns the slots of their values and of their flags. Projected values come first, side by side."""
        values = np.zeros(found.columns.size, np.int64)
        values[projected] = self._new_slots(int(np.count_nonzero(projected)), NEVER)
        values[~projected] = self._new_slots(int(np.count_nonzero(~projected)), QUANTITY)
        flags = self._new_slots(values.size, INDICATOR)
        coded = found.coded & ~projected & (not self.options.plain)
        codes = self._new_slots(CODES * int(np.count_nonzero(coded)), NEVER)[::CODES]
        self.admit(found.columns, SCALED)
        self._make_room(0)
        numbers = self.layout.numbers[1 : 1 + values.size]
        numbers["slot"], numbers["flag"], numbers["codes"][coded] = values, flags, codes
        numbers["centre"], numbers["scale"] = found.centres, found.scales
        numbers["values"] = np.where((found.flagged | found.usual) & (found.present < SAMPLES), 0, SAMPLES)
        numbers["deviations"] = np.where(found.deviations < SAMPLES, 0, found.deviations)
        numbers["flags_presence"] = found.flagged & ~found.usual
        numbers["zero_when_absent"] = self.layout.columns["zero_when_absent"][found.columns]
        self.tally["usual"] = np.count_nonzero(found.usual)
        return values, flags

    def _admit_like(self, roles: Bytes, columns: Indices) -> None:
        for role in (SCALED, PLAIN, TEXT, SPARSE):
            new = columns[(roles == role) & (columns >= KINDS) & (self.layout.columns["role"][columns] == UNSEEN)]
            if role != SCALED:
                self.admit(new.astype(np.int64), role)
                continue
            added = self.admit(new[: MOST_NUMBERS + 1 - self.tally["numbers"]].astype(np.int64), SCALED)
            values, flags = self._new_slots(added.size, QUANTITY), self._new_slots(added.size, INDICATOR)
            self._make_room(0)
            self.layout.numbers["slot"][added], self.layout.numbers["flag"][added] = values, flags

    def _nominate_from(self, quota: int, slots: Ints) -> None:
        slots = slots[: self.layout.room[quota]]
        self.layout.room[quota] -= slots.size
        self.nominate(slots)

    def _new_slots(self, count: int, quota: int) -> Ints:
        slots = self.slots + np.arange(count)
        self.tally["slots"] += count
        self.layout = self.layout._replace(features=enlarged(self.layout.features, self.slots, position=-1))
        self.layout.features["quota"][slots], self.ready_for = quota, 0
        return slots

    def _make_room(self, width: int) -> None:
        """For all that the first `width` columns may become."""
        tally, columns, numbers, samples, features, positions, room = self.layout
        seen, scaled, _, slots, *_ = tally.item()
        unseen = max(width - KINDS - seen, 0)
        count = min(scaled + unseen, MOST_NUMBERS + 1)
        slots += unseen + count - scaled
        if width > len(columns) or count > min(len(numbers), len(samples)) or slots > len(features):
            numbers = enlarged(numbers, count, spread=1.0, flags_presence=True)
            columns, features = enlarged(columns, width), enlarged(features, slots, position=-1)
            self.layout = Layout(tally, columns, numbers, enlarged(samples, count), features, positions, room)
        if width > max(self.marked, KINDS):
            mark_sparse(columns, self.problem.fields.of_column, self.problem.fields.records, self.marked, width)
            self.marked = width
        self.ready_for = width


def _entries(count: int) -> list[np.ndarray]:
    """Room for all of a `Design` but its examples."""
    return [np.empty(count, dtype) for dtype in (BLOCK_ENTRY, TAIL_ENTRY, np.int32, np.float64, np.float64)]


def _reused_entries(count: int) -> list[np.ndarray]:
    """A thread's models share them: fresh pages cost more than learning."""
    if getattr(_reused, "room", -1) < count:
        _reused.room = count * 5 // 4
        _reused.entries = _entries(_reused.room)
    return _reused.entries
