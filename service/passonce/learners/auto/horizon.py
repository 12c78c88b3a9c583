"""How many examples are learned between a prediction and its label: as stated, as measured, or else a safe guess."""

from passonce.state import State, Stored
from passonce_kernels.arrays import Ints

DEFAULT = 1000  # safe for a frozen model too
PERIOD = 256  # examples between updates of the measure
LEAST, MEMORY = 32, 4096  # delays: that make a measure, and that it is the mean of
YOUTH, SHORTEST = 12, 8  # a young model's epochs are its age over this, and no shorter than this


class Horizon:
    def __init__(self, stated: int | None) -> None:
        self.stated = stated
        self.mean, self.count = 0.0, 0  # of the delays up to the last update
        self.new_sum, self.new_count = 0, 0

    @property
    def known(self) -> bool:
        return bool(self.stated) or self.count >= LEAST

    @property
    def measured(self) -> int:
        return round(self.mean) if self.count >= LEAST else DEFAULT

    @property
    def rows(self) -> int:
        return self.stated or self.measured

    def epoch(self, t: int) -> int:
        """The length p of an epoch. An answer as of the last one's start has missed from p to 2p - 1 examples."""
        return min((2 * self.rows - 1) // 3, max(t // YOUTH, SHORTEST))

    def add(self, delays: Ints) -> None:
        """0 is a row that was never predicted."""
        self.new_sum, self.new_count = self.new_sum + int(delays.sum()), self.new_count + int((delays > 0).sum())

    def update(self) -> None:
        if self.new_count:
            self.count = min(self.count + self.new_count, MEMORY)
            self.mean += (self.new_sum - self.new_count * self.mean) / self.count
            self.new_sum = self.new_count = 0

    def state(self) -> State:
        return {"mean": self.mean, "count": self.count, "new_sum": self.new_sum, "new_count": self.new_count}

    def restore(self, stored: Stored) -> None:
        self.mean, self.count = stored.value("mean", float), stored.count("count", MEMORY)
        self.new_sum, self.new_count = stored.count("new_sum"), stored.count("new_count", PERIOD)
        stored.require(self.mean >= (self.count > 0) * 0.99 and self.new_sum >= self.new_count, "mean")
