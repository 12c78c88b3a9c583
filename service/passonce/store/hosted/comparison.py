"""A challenger's place in the stream of the model that it follows, and how the two score on the same examples."""

from collections.abc import Sequence
from itertools import takewhile

import msgspec
import numpy as np

from passonce.metrics.losses import Losses
from passonce.metrics.value import Contest
from passonce.state import Json
from passonce_kernels.arrays import Floats


class Comparison(msgspec.Struct):
    leader: str
    followed: int  # of the examples fed to the leader
    missed: int = 0  # because it fell too far behind
    refused: int = 0
    compared: int = 0
    weight: float = 0.0  # of those
    own: dict[str, float] = {}  # weighted sums of the losses that both models have
    live: dict[str, float] = {}
    asked: int = 0  # of the leader's predictions with an id
    answers: dict[str, tuple[float, Json]] = {}  # by id, oldest first: when it was asked, and what it said
    contest: Contest | None = None  # if they choose
    offset: int = 0  # the leader's version less the challenger's, at the same example

    def note_answers(self, ids: Sequence[str | None], answers: list[Json], time: float, oldest: float) -> None:
        """Keep what the challenger would have served, for as long as the leader waits for those labels."""
        for expired in list(takewhile(lambda id_: self.answers[id_][0] < oldest, self.answers)):
            del self.answers[expired]
        for id_, answer in zip(ids, answers):
            self.answers.pop(id_ or "", None)
            self.answers[id_ or ""] = time, answer

    def take_answers(self, ids: Sequence[str | None]) -> list[Json | None]:
        return [self.answers.pop(id_ or "", (0, None))[1] for id_ in ids]

    def add(self, own: Losses, live: Losses, weights: Floats) -> None:
        """Rows of weight 0 are left out."""
        for name in sorted(own.keys() & live.keys()):
            for sums, losses in ((self.own, own), (self.live, live)):
                sums[name] = _sum(sums.get(name, 0.0), weights * losses[name])
        if "value" in own and "value" in live:
            self.contest = self.contest or Contest()
            self.contest.add(own, live, weights)
        self.weight, self.compared = _sum(self.weight, weights), self.compared + int(np.count_nonzero(weights))

    def restart(self) -> None:
        self.compared, self.weight, self.own, self.live, self.contest = 0, 0.0, {}, {}, None

    def report(self) -> Json:
        own, live = ({k: v / self.weight for k, v in sums.items() if self.weight} for sums in (self.own, self.live))
        counts = {"examples": self.compared, "missed": self.missed, "refused": self.refused, "offset": self.offset}
        found = {"with": self.leader, **counts, "challenger": own, "live": live}
        return self.contest.completed(found) if self.contest else found


def _sum(total: float, more: Floats) -> float:
    """One by one, so that where the rows were cut changes no bit."""
    return float(np.cumsum(np.concatenate([[total], more]))[-1])
