"""An ensemble for one row at a time, whose work is far less than the Python that leads to it.

So the calls made for one row are noted on a tape, and made again for the next, which is written into the same arrays.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from passonce.data.warmup import Examples
from passonce.learners.auto.base_rate import NO_LABELS
from passonce.learners.auto.ensemble import LATE_REVIEW, Ensemble
from passonce.learners.base.member import Run
from passonce.learners.base.protocol import Guess, OneByOne


class Tape(list[Callable[[], Any]]):
    def note(self, function: Callable[..., Any], *arguments: Any) -> Any:
        result = function(*arguments)
        self.append(partial(function, *arguments))
        return result


class Replay(OneByOne):
    def __init__(self, ensemble: Ensemble, example: Examples, guess: Guess) -> None:
        self.ensemble, self.example, self.guess = ensemble, example, guess
        self.learning, self.predicting = Tape(), Tape()
        self.run = Run(example.rows, NO_LABELS)  # that of the learning tape
        self.left = 0  # the rows that the learning tape still holds for

    def take(self, example: Examples) -> None:
        self.example, self.left = example, 0

    def learn(self) -> None:
        ensemble = self.ensemble
        if self.left:
            self.run.t = ensemble.t
            for call in self.learning:
                call()
            ensemble.t += 1
            self.left -= 1
            return
        self.learning.clear()
        self.predicting.clear()
        self.run = ensemble.learn(self.example, self.guess, self.learning.note, LATE_REVIEW)
        self.left = ensemble.steady_for() if ensemble.can_replay(self.example.rows.kinds.size) else 0

    def predict(self) -> None:
        rows = self.example.rows
        if self.predicting:
            for call in self.predicting:
                call()
        elif self.ensemble.can_replay(rows.kinds.size):
            self.ensemble.predict(rows, self.guess, (tape := Tape()).note, LATE_REVIEW)
            self.predicting = tape  # only once it is whole
        else:
            self.ensemble.predict(rows, self.guess)
