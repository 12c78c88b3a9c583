"""A challenger's place in the stream of the model that it follows, and how the two score on the same examples."""

import msgspec
import numpy as np

from passonce.metrics.losses import Losses
from passonce.state import Json


class Comparison(msgspec.Struct):
    leader: str
    followed: int  # of the examples fed to the leader
    missed: int = 0  # because it fell too far behind
    refused: int = 0
    compared: int = 0
    own: dict[str, float] = {}  # sums of the losses that both models have
    live: dict[str, float] = {}

    def add(self, own: Losses, live: Losses) -> None:
        for name in sorted(own.keys() & live.keys()):
            for sums, losses in ((self.own, own), (self.live, live)):
                sums[name] = float(np.cumsum([sums.get(name, 0.0), *losses[name].tolist()])[-1])  # one by one, so uncut
        self.compared += len(next(iter(own.values()), ()))

    def report(self) -> Json:
        own, live = ({name: total / self.compared for name, total in sums.items()} for sums in (self.own, self.live))
        counts = {"examples": self.compared, "missed": self.missed, "refused": self.refused}
        return {"with": self.leader, **counts, "challenger": own, "live": live}
