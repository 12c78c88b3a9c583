"""Holds the table of pairs: gives it room, prunes it when it is full, stores it and merges it."""

from collections.abc import Callable, Sequence

import numpy as np

from passonce.learners.base.structured import enlarged, fields_of, filled, restored, widened, within
from passonce.state import State, Stored
from passonce_kernels.arrays import KINDS, Flags, Floats, Indices, Ints, Rows
from passonce_kernels.pairs.table import COLUMN, FLOOR, LEAST_MASS, OUTPUT, PAIR, PRIOR, SMOOTHING, TOTALS, Table
from passonce_kernels.structured import Records

MOST_PAIRS = 2**23  # at 16 bytes each; past it, the half that has been met least goes
LARGEST = 1e30


class Pairs:
    def __init__(self, outputs: int) -> None:
        totals, columns, pairs = filled(1, TOTALS, most=MOST_PAIRS), np.zeros(KINDS, COLUMN), np.zeros(0, PAIR)
        self.table = Table(totals, columns, pairs, np.zeros(outputs, OUTPUT), np.zeros(outputs + 1, int), np.zeros(0))

    def __len__(self) -> int:
        return int(self.table.totals["pairs"][0])

    def add_output(self) -> None:
        outputs = widened(self.table.outputs, 0, 1)
        self.table = self.table._replace(outputs=outputs, joining=np.zeros(outputs.size + 1, int))

    def run(self, rows: Rows, kernel: Callable[[Table, int], int]) -> None:
        """`kernel` goes through the rows from the one that it is given, and returns the first that had no room."""
        self._widen(rows.kinds.size)
        if self.table.z.size < (longest := int(np.diff(rows.indptr).max(initial=0))):
            self.table = self.table._replace(z=np.zeros(2 * longest))
        start = 0
        while (start := kernel(self.table, start)) < rows.indptr.size - 1:
            if len(self) >= MOST_PAIRS:
                self._hold(*self.listed())
            else:
                room = int(self.table.totals["used"][0] + self.table.totals["wanted"][0])
                self.table = self.table._replace(pairs=enlarged(self.table.pairs, room))

    def listed(self) -> tuple[Ints, Records]:
        """Each pair's column, rising, and a copy of the pairs."""
        sizes, starts = self.table.columns["size"], self.table.columns["start"]
        columns = np.repeat(np.arange(sizes.size), sizes)
        return columns, self.table.pairs[(starts - sizes.cumsum() + sizes)[columns] + np.arange(columns.size)]

    def effects(self, scales: Floats, trust: Floats) -> tuple[Ints, Indices, Floats]:
        """Each pair's column and output, and about what it adds to a margin for each unit of its feature.

        `scales` are the weights of the outputs' margins, and `trust` those of their evidence.
        """
        (columns, pairs), (totals, known, _, outputs, *_) = self.listed(), self.table
        own, mass = pairs["output"], known["mass"][columns]
        smoothed = SMOOTHING * (mass + LEAST_MASS) / (totals["mass"] + 1)
        odds = ((totals["mass"] - outputs["mass"]).clip(0) + SMOOTHING) / (outputs["mass"] + SMOOTHING)
        ratios = (pairs["mass"] + smoothed) / ((mass - pairs["mass"]).clip(0) + smoothed) * odds[own]
        margins = pairs["weight"] * np.sqrt((FLOOR + np.abs(np.log(ratios))) / (1 + np.pi * PRIOR / 8))
        return columns, own, scales[own] * margins + trust[own] * np.log1p(pairs["mass"] / smoothed)

    def recount(self, columns: Ints, masses: Floats, rows: float) -> None:
        """Take these columns' sums, (columns, outputs), from a count of so many rows that began earlier."""
        at, outputs = np.nonzero(masses > 0)
        self._widen(int(columns.max(initial=0)) + 1)
        old_columns, old = self.listed()
        old["mass"][np.isin(old_columns, columns)] = 0
        new = filled(at.size, PAIR, output=outputs, mass=masses[at, outputs], variance=PRIOR)
        self._hold(*self._combined(np.append(old_columns, columns[at]), np.append(old, new), 1.0))
        known, totals, pairs = self.table.columns, self.table.totals, self.listed()[1]
        known["mass"][columns] = masses.sum(axis=1)
        totals["rows"], totals["mass"] = max(rows, totals["rows"][0]), known["mass"].sum()
        known["rows"][columns] = known["mass"][columns] * totals["mass"] / (totals["rows"] + 1)  # were values all alike
        self.table.outputs["mass"] = np.bincount(pairs["output"], pairs["mass"], self.table.outputs.size)

    def merge(self, forks: Sequence[tuple["Pairs", Indices, Indices]], width: int) -> None:
        """Add what each copy has learned. With it come the merged numbers of its columns and of its outputs."""
        self._widen(width)
        (totals, known, _, outputs, *_), others = self.table, 1.0 - len(forks)
        parts = [self.listed()]
        shares = [np.full(len(self), others)]
        for records, name in (totals, "rows"), (totals, "mass"), (known, "rows"), (known, "mass"), (outputs, "mass"):
            records[name] *= others
        for fork, column_of, output_of in forks:
            fork._widen(column_of.size)
            (columns, pairs), theirs = fork.listed(), fork.table
            pairs["output"], kept = output_of[pairs["output"]], column_of[columns] >= KINDS
            parts.append((column_of[columns][kept].astype(int), pairs[kept]))
            shares.append(np.ones(np.count_nonzero(kept)))
            outputs["mass"][output_of] += theirs.outputs["mass"]
            for name in ("rows", "mass"):
                totals[name] += theirs.totals[name]
                known[name][column_of] += theirs.columns[name][: column_of.size]
        known[:KINDS], outputs["mass"] = 0, outputs["mass"].clip(0)
        known["rows"], known["mass"] = known["rows"].clip(0), known["mass"].clip(0)
        columns, pairs = map(np.concatenate, zip(*parts))
        self._hold(*self._combined(columns, pairs, np.concatenate(shares)))

    def state(self, width: int) -> State:
        self._widen(width)
        totals, columns = self.table.totals, self.table.columns[:width]
        by_column = {name: columns[name] for name in ("size", "rows", "mass")}
        sums = {"rows": totals["rows"], "mass": totals["mass"], "masses": self.table.outputs["mass"]}
        return {"columns": by_column, "pairs": fields_of(self.listed()[1]), **sums}

    def restore(self, stored: Stored, width: int) -> None:
        self._widen(width)
        (totals, columns, _, outputs, *_), part = self.table, stored.part("columns")
        for name in ("rows", "mass"):
            totals[name] = stored.array(name, np.float64, 1, within=(0, LARGEST))
            columns[name][:width] = part.array(name, np.float64, width, within=(0, LARGEST))
        outputs["mass"] = stored.array("masses", np.float64, outputs.size, within=(0, LARGEST))
        sizes = part.array("size", np.int32, width, within=(0, outputs.size + 1))
        pairs = restored(stored.part("pairs"), PAIR, int(sizes.sum()))
        of_pairs = np.repeat(np.arange(width), sizes)
        sound = within(pairs["output"], 0, outputs.size) and within(pairs["mass"], 0) and within(pairs["variance"], 0)
        keys = np.sort(of_pairs * outputs.size + pairs["output"])
        stored.require(sound and pairs.size <= MOST_PAIRS and np.diff(keys).all(), "pairs")
        self._hold(of_pairs, pairs, pruned=False)

    def _widen(self, width: int) -> None:
        if width > self.table.columns.size:
            self.table = self.table._replace(columns=enlarged(self.table.columns, width))

    def _combined(self, columns: Ints, pairs: Records, shares: Floats | float) -> tuple[Ints, Records]:
        """One of each pair. Masses add, times their shares; the weights with a positive share are averaged."""
        count = self.table.outputs.size
        keys, places = np.unique(columns * count + pairs["output"], return_inverse=True)
        precisions = np.where(np.asarray(shares) > 0, 1 / pairs["variance"].astype(float), 1e-30)
        sums = (
            shares * pairs["mass"],
            precisions * pairs["weight"],
            precisions,
            shares * (1 / pairs["variance"] - 1 / PRIOR),
        )
        mass, pull, precision, gained = (np.bincount(places, each, keys.size) for each in sums)
        learned = {"mass": mass.clip(0), "weight": pull / precision, "variance": 1 / (1 / PRIOR + gained.clip(0))}
        return keys // count, filled(keys.size, PAIR, output=keys % count, **learned)

    def _hold(self, columns: Ints, pairs: Records, pruned: bool = True) -> None:
        if pruned and pairs.size >= MOST_PAIRS:
            kept: Flags = np.zeros(pairs.size, bool)
            kept[np.argsort(pairs["mass"] + 1 - pairs["variance"] / PRIOR, kind="stable")[-MOST_PAIRS // 2 :]] = True
            columns, pairs = columns[kept], pairs[kept]
        known, totals = self.table.columns, self.table.totals
        known["size"] = known["room"] = np.bincount(columns, minlength=known.size)
        known["start"], totals["pairs"], totals["used"] = known["size"].cumsum() - known["size"], pairs.size, pairs.size
        self.table = self.table._replace(pairs=pairs)
