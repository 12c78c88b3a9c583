"""The filters on crosses: their table, which grows to a bound and then lets its least known half go."""

import numpy as np

from passonce.data.vocabulary import Vocabulary
from passonce.learners.base.keyed_sums import indexed
from passonce.state import Json, State, Stored, grown
from passonce_kernels.arrays import Floats, Indices, Ints, Keys, Singles
from passonce_kernels.choosing import crosses as compiled
from passonce_kernels.choosing.crosses import CLOCK, FILTERS, GAUGES, KNOWN, LEARNED, WEIGHT, Filters, Offers
from passonce_kernels.data.keyed_sums import MOST, USED

HALF_LIFE = 100_000  # decisions, after which a cross that was not learned counts half, in the choice of which to keep


class Crosses:
    def __init__(self, most: int) -> None:
        self.most, self.moments, self.gauges = max(most, 16), np.zeros((0, 2, 4)), np.zeros(GAUGES)
        self._hold(np.zeros(1, np.uint64), np.zeros(1, np.int32), np.zeros((1, 2, FILTERS), np.float32))

    def __len__(self) -> int:
        return int(self.table.counts[USED]) - 1

    @property
    def range(self) -> tuple[float, float]:
        """Of the rewards so far."""
        return self.gauges[compiled.LOW], self.gauges[compiled.HIGH]

    def score(self, offers: Offers) -> Floats:
        """(3, rows): each candidate's expected REWARD, its MARGIN, and the DOUBT about that."""
        return compiled.score(self._filters(offers), offers)

    def learn(self, offers: Offers, choices: Ints, y: Floats, weights: Floats) -> Floats:
        """Returns the reward that was expected of each row, just before its decision was learned."""
        self.moments = grown(self.moments, offers.rows.kinds.size)
        sizes, firsts = np.diff(offers.rows.indptr) + 1, offers.ends[:-1]
        wanted, found, done = sizes[firsts] * sizes[firsts + 1 + choices], np.zeros((3, sizes.size)), 0
        while done < y.size:
            self._make_room(int(wanted[done]))
            done = compiled.learn(self._filters(offers), offers, choices, y, weights, wanted, done, found)
        return found[compiled.REWARD]

    def largest(self, vocabulary: Vocabulary, top: int) -> list[Json]:
        """The weights that tell candidates apart, in log odds."""
        keys, _, values = self._entries()
        weights = np.where(keys >> np.uint64(32), values[:, WEIGHT, compiled.leader(self.gauges)], 0)
        listed = []
        for entry in np.argsort(-np.abs(weights), kind="stable")[: min(top, np.count_nonzero(weights))]:
            names = (vocabulary.name(id_ - 1) for id_ in reversed(divmod(int(keys[entry]), 2**32)) if id_)
            listed.append({"feature": " × ".join(names), "weight": float(weights[entry])})
        return listed

    def state(self, width: int) -> State:
        table = dict(zip(("keys", "stamps", "values"), self._entries()))
        return table | {"moments": grown(self.moments, width)[:width], "gauges": self.gauges}

    def restore(self, stored: Stored, width: int) -> None:
        keys = stored.array("keys", np.uint64, None)
        stored.require(0 < keys.size <= self.most and max(np.ravel(divmod(keys, 2**32))) <= width, "keys")
        values = stored.array("values", np.float32, keys.size, 2, FILTERS)
        stored.require(((values[:, KNOWN] >= 0) & (values[:, KNOWN] < 1)).all(), "values")
        self._hold(keys, stored.array("stamps", np.int32, keys.size), values)
        self.moments = stored.array("moments", np.float64, width, 2, 4)
        self.gauges = stored.array("gauges", np.float64, GAUGES, within=(-1e100, 1e100))
        stored.require(0 <= self.gauges[compiled.TWIN] < compiled.SPARE, "gauges")

    def _filters(self, offers: Offers) -> Filters:
        return Filters(self.table, grown(self.moments, offers.rows.kinds.size), self.gauges)

    def _entries(self) -> tuple[Keys, Indices, Singles]:
        used = len(self) + 1
        return self.table.keys[:used], self.table.epochs[:used], self.table.values[:used]

    def _make_room(self, wanted: int) -> None:
        keys, stamps, values = self._entries()
        if keys.size + wanted > self.most and 4 * keys.size > 3 * self.most:
            ages = (int(self.gauges[LEARNED]) - stamps.astype(np.int64)) & CLOCK
            worths = -np.log1p(-values[:, KNOWN, 0].astype(np.float64)) / (1 + ages / HALF_LIFE)
            worths[0] = np.inf
            kept = np.sort(np.argsort(-worths, kind="stable")[: self.most // 2])
            self._hold(keys[kept], stamps[kept], values[kept], wanted)
        elif self.table.counts[MOST] < min(keys.size + wanted, self.most):
            self._hold(keys, stamps, values, wanted)

    def _hold(self, keys: Keys, stamps: Indices, values: Singles, more: int = 0) -> None:
        room = min(1 << (keys.size + more).bit_length(), self.most)
        self.table = indexed(keys, stamps, values, room, room)
